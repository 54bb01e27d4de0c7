"""Columns of numbers over time, and how they are thinned without losing a peak."""

from typing import NamedTuple

import numpy as np

from streamer.arrays import Floats


class Curve(NamedTuple):
    place: Floats  # (rows,) rising; counts samples, lost ones too
    t: Floats  # (rows,) never falling
    values: Floats  # (rows, columns)

    @classmethod
    def join(cls, *parts: "Curve") -> "Curve":
        return cls._make(map(np.concatenate, zip(*parts, strict=True)))

    def between(self, start: float, stop: float) -> "Curve":
        """The rows with start ≤ place < stop."""
        rows = slice(*np.searchsorted(self.place, [start, stop]))
        return Curve(self.place[rows], self.t[rows], self.values[rows])

    def columns(self, chosen: list[int]) -> "Curve":
        return self._replace(values=self.values[:, chosen])

    @property
    def step(self) -> float:
        """The usual number of samples from one row to the next."""
        return float(np.median(np.diff(self.place[-200:]))) if len(self.place) > 1 else 1.0


def bin_width(samples: float, points: int) -> int:
    """A power of two, so that wider bins hold whole narrower ones, and a moving view is steady."""
    return 1 if samples <= points else 1 << int(np.ceil(np.log2(2 * samples / points)))


def thin(curve: Curve, width: int) -> Curve:
    """For every `width` samples, the least and the greatest value of each column."""
    if width <= 2 or not len(curve.place):
        return curve
    first = np.flatnonzero(np.diff(curve.place // width, prepend=-np.inf))
    last = np.append(first[1:], len(curve.place)) - 1
    low, high = (extreme.reduceat(curve.values, first) for extreme in (np.fmin, np.fmax))
    falls = curve.values[first] > curve.values[last]
    pairs = np.stack([np.where(falls, high, low), np.where(falls, low, high)], axis=1)
    rows = np.column_stack([first, last]).ravel()
    values = pairs.reshape(len(rows), curve.values.shape[1])
    distinct = np.diff(rows, prepend=-1) > 0
    return Curve(curve.place[rows[distinct]], curve.t[rows[distinct]], values[distinct])


def with_breaks(curve: Curve, longest: float) -> Curve:
    """A row of NaN in each hole of over `longest` samples, so that no line is drawn across it."""
    after = np.flatnonzero(np.diff(curve.place) > longest) + 1
    place, t = (np.insert(a, after, (a[after - 1] + a[after]) / 2) for a in curve[:2])
    return Curve(place, t, np.insert(curve.values, after, np.nan, axis=0))


class Tape:
    """The newest rows of a curve: those that `add` is told to keep, and up to half as many more."""

    def __init__(self, columns: int) -> None:
        self._rows = np.empty((0, 2 + columns))
        self._count = 0

    def add(self, new: Curve, keep: int) -> None:
        rows = np.column_stack(new)[-keep:]
        if self._count + len(rows) > len(self._rows) or len(self._rows) > 2 * keep:
            kept = self._rows[max(0, self._count + len(rows) - keep) : self._count]
            self._rows = np.empty(((len(kept) + len(rows)) * 3 // 2, rows.shape[1]))
            self._rows[: len(kept)], self._count = kept, len(kept)
        self._rows[self._count : self._count + len(rows)] = rows
        self._count += len(rows)

    @property
    def curve(self) -> Curve:
        """Rows are never written twice, so this stays as it is while the tape runs on."""
        rows = self._rows[: self._count]
        return Curve(rows[:, 0], rows[:, 1], rows[:, 2:])

    @property
    def end(self) -> float:
        """The newest row's place."""
        return float(self._rows[self._count - 1, 0]) if self._count else -np.inf
