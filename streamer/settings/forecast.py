"""Settings of the forecaster."""

from typing import Literal

from pydantic import Field

from streamer.settings.group import SettingsGroup

MAX_HORIZON = 2_000
MAX_WINDOW = 200_000
MAX_COLUMNS = 256  # channels and inputs together
MAX_CELLS = 32_000  # channels × horizon


class ForecastSettings(SettingsGroup):
    horizon: int = Field(default=20, ge=1, le=MAX_HORIZON)
    """Steps ahead."""
    window: int | None = Field(default=None, ge=4, le=MAX_WINDOW)
    """Samples remembered. Automatic if unset."""
    refit_every: int | None = Field(default=None, ge=1)
    """Samples between retrainings. Automatic if unset."""
    model: Literal["auto", "ccelm", "lssvm", "ccelm-paper", "lssvm-paper"] = "auto"
    """The blend of all members, or one model alone."""
    members: bool = False
    """Also return each member's own forecast."""
    effort: Literal["fast", "balanced", "best"] = "balanced"
    """How much CPU time to trade for accuracy."""
    every: int = Field(default=1, ge=1, le=2**31)
    """Return a result only where (seq + 1) % every == 0. All samples are learnt."""
    coverage: float = Field(default=0.9, gt=0, lt=1)
    """The share of outcomes that the intervals should hold."""
    seed: int = Field(default=0, ge=0, lt=2**63)
    """Seeds the random weights and the searches."""
