"""Settings of the f and g·u estimators."""

from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from streamer.settings.group import SettingsGroup

MAX_DELAY = 256
MAX_AVERAGING = 64


class DynamicsSettings(SettingsGroup):
    known_f: tuple[str, ...] | None = None
    """A formula for f per channel, in the channels' names and t."""
    order: Literal["auto", 1, 2] = "auto"
    """1 if the channels are the whole state, 2 if they are positions without velocities."""
    input_delay: tuple[Annotated[int, Field(ge=0, le=MAX_DELAY)], ...] | None = None
    """Samples before an input acts: one number for all, or one for each. Automatic if unset."""
    input_hold: Literal["auto", "held", "smooth"] = "auto"
    """Whether inputs stay constant between samples, as a converter's do, or move smoothly."""
    plant_size: Literal["auto", "linear", "constant-g", "full"] = "auto"
    """The learnt plant: linear, any f with a constant g, or any f and g."""
    averaging: int | None = Field(default=None, ge=1, le=MAX_AVERAGING)
    """Samples over which noise is averaged when seeking f and g. Automatic if unset."""

    @field_validator("known_f", "input_delay", mode="before")
    @classmethod
    def _one_is_a_list_of_one(cls, value: Any) -> Any:
        return (value,) if isinstance(value, str | int) else value
