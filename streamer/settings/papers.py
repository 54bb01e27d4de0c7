"""Settings of the two published models."""

from typing import Annotated

from pydantic import Field

from streamer.settings.group import SettingsGroup

MAX_DIMENSION = 64
MAX_HIDDEN_UNITS = 1_000

Dimension = Annotated[int, Field(ge=1, le=MAX_DIMENSION)]
Delay = Annotated[int, Field(ge=1)]


class PaperSettings(SettingsGroup):
    embedding_dimension: Dimension | tuple[Dimension, ...] | None = None
    """ccelm-paper: taps m, for all or for each channel and input. By Cao's method if unset."""
    embedding_delay: Delay | tuple[Delay, ...] | None = None
    """ccelm-paper: samples τ between taps, likewise. By mutual information if unset."""
    hidden_units: int | None = Field(default=None, ge=1, le=MAX_HIDDEN_UNITS)
    """ccelm-paper: the size of the network. 50 if unset, or more for a wide embedding."""
    retrain_error: float = Field(default=1e-4, ge=0)
    """lssvm-paper: retrain when a sample is missed by over this share of a channel's spread."""
