"""Settings of the stages that put samples on a regular clock."""

from pydantic import Field

from streamer.settings.group import SettingsGroup


class SampleSettings(SettingsGroup):
    dt: float | None = Field(default=None, gt=0)
    """Seconds between samples. Taken from the times if unset, else 1."""
    spike_limit: float = Field(default=5.0, ge=0)
    """A lone value this many times more surprising than any recent one is a spike. 0 keeps all."""
