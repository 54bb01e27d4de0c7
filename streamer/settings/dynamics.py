"""Settings of the f and g·u estimators."""

from typing import Literal

from streamer.settings.group import Group


class DynamicsSettings(Group):
    known_f: tuple[str, ...] | None = None
    """A formula for f per channel, in the channels' names and t."""
    order: Literal["auto", 1, 2] = "auto"
    """1 if the channels are the whole state, 2 if they are positions without velocities."""
