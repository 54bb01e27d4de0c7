"""A table's time: how to read it from the columns, and how to write it as the file does."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from streamer.arrays import Floats
from streamer.formats.tables.table import Notes


@dataclass(frozen=True)
class Clock:
    """How the file writes a time: seconds are `(number - zero) * scale`, or a date."""

    kind: Literal["number", "date", "time of day"] = "number"
    scale: float = 1.0
    zero: float = 0.0
    offset: float | None = None  # of dates from UTC, in seconds


@dataclass
class Timeline:
    columns: list[int]
    read: Callable[[Floats], Floats]  # a chunk's times in seconds
    clock: Clock
    wrap: float = 0.0  # seconds after which it starts again, as a time of day does
    notes: Notes = field(default_factory=Notes)  # told to the user if this one is chosen

    def unwrapped(self, chunk: Floats, before: float = np.nan) -> Floats:
        """A chunk's times, continuing from the time `before` it."""
        t = self.read(chunk)
        known = np.abs(t) < 1e18  # seconds; beyond that it is an error code or a typing mistake
        t = np.where(known, t, np.nan)
        if self.wrap and known.any():
            steps = np.diff(t[known], prepend=t[known][0] if np.isnan(before) else before)
            t[known] -= np.cumsum(np.rint(steps / self.wrap)) * self.wrap
        return t
