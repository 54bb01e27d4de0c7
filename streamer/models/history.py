"""The sliding window of rows that every model reads.

Rows are numbered from 0 for the life of the stream and are one sample interval apart. Row i is
kept at position `i - base` of each array. Values are in the user's units and always finite.

A row whose `intact` is 0 is not to be learnt. It ends the run, except where short dropouts are so
frequent that nothing could be learnt otherwise. Recent rows may be corrected in hindsight, as when
a suspected spike proves to be a step; the stream reads every model just before it does so.
"""

from typing import NamedTuple

import numpy as np

from streamer.arrays import Floats, Ints
from streamer.models.state import stateful

MAX_APPEND = 512


class Rows(NamedTuple):
    """A block of rows on its way into the history."""

    values: Floats  # (rows, channels + inputs)
    f: Floats  # (rows, channels); NaN where f was not supplied
    t: Floats  # (rows,)
    seq: Ints  # (rows,) the user's index of the sample; -1 for a row that gets no result
    intact: Ints  # (rows,) rows in the unbroken run that ends here; 0 if a value was filled in


@stateful
class History:
    def __init__(self, channels: int, inputs: int, keep: int) -> None:
        self.channels, self.inputs, self.keep = channels, inputs, keep
        self.dt = 1.0
        self.base = 0
        self.count = 0  # models may read the rows below this
        self.stored = 0
        size = keep + max(2 * MAX_APPEND, keep // 4)
        self.values = np.zeros((size, channels + inputs))
        self.f = np.zeros((size, channels))
        self.t = np.zeros(size)
        self.seq = np.zeros(size, np.int64)
        self.intact = np.zeros(size, np.int64)

    @property
    def oldest(self) -> int:
        """The first row that models may read. Unlike `base`, it depends on `count` alone."""
        return self.count - self.keep if self.count > self.keep else 0

    def span(self, start: int, stop: int | None = None) -> slice:
        """Where rows `start` to `stop - 1` are kept; by default, up to the newest."""
        return slice(start - self.base, (self.count if stop is None else stop) - self.base)

    @property
    def arrays(self) -> Rows:
        return Rows(self.values, self.f, self.t, self.seq, self.intact)

    def make_room(self) -> None:
        """Make sure that MAX_APPEND more rows fit."""
        if self.stored + MAX_APPEND - self.base > len(self.t):
            kept = self.span(self.oldest, self.stored)
            for array in self.arrays:
                array[: kept.stop - kept.start] = array[kept]
            self.base = self.oldest

    def append(self, rows: Rows) -> None:
        """Store at most MAX_APPEND rows. The stream then reveals them by raising `count`."""
        self.make_room()
        place = self.span(self.stored, self.stored + len(rows.t))
        for array, new in zip(self.arrays, rows, strict=True):
            array[place] = new
        self.stored += len(rows.t)
