"""What a stream returns: one row for each sample that was asked about."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib import import_module
from itertools import chain
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamer.arrays import Floats, Ints
from streamer.kernels import result_table as at
from streamer.models.contract import SPLITS, Event, Terms
from streamer.models.snapshot import stateful

Words = NDArray[np.str_]
STATUSES = ("warming", "ok", "gap", "degraded", "adapting")
_STATUS_WORDS, _SPLIT_WORDS = np.array(STATUSES), np.array(SPLITS)


@stateful
class ResultLayout(NamedTuple):
    """The names along the axes of results, and where each part lies in their sheet."""

    channels: tuple[str, ...]
    inputs: tuple[str, ...]
    members: tuple[str, ...]
    horizon: int
    columns: at.Columns

    @property
    def width(self) -> int:
        return self.columns.members + len(self.members) * self.horizon * len(self.channels)


@dataclass(slots=True, eq=False, repr=False)
class Results:
    """`forecast[k, h - 1]` was made after sample `seq[k]`, for the time `times[k, h - 1]`.

    The arrays of numbers are views of one table, `sheet`.
    """

    layout: ResultLayout
    dt: float  # the newest
    sheet: Floats
    reasons: list[tuple[str, ...]]  # for each row, those that its column REASON picks from
    events: list[Event] = field(default_factory=list)

    @classmethod
    def empty(cls, layout: ResultLayout, dt: float) -> "Results":
        return cls(layout, dt, np.empty((0, layout.width)), [])

    @classmethod
    def join(cls, parts: Sequence["Results"]) -> "Results":
        """Consecutive results of one stream, as one."""
        if len(parts) == 1:
            return parts[0]
        events = [event for part in parts for event in part.events]
        dt, parts = parts[-1].dt, [part for part in parts if len(part)] or parts[-1:]
        sheet = np.concatenate([part.sheet for part in parts])
        reasons = list(chain.from_iterable(part.reasons for part in parts))
        return cls(parts[-1].layout, dt, sheet, reasons, events)

    def __len__(self) -> int:
        return len(self.sheet)

    def __getitem__(self, rows: int | slice | Ints) -> "Results":
        """Some of the rows, without the events."""
        if isinstance(rows, slice):
            return Results(self.layout, self.dt, self.sheet[rows], self.reasons[rows])
        rows = np.arange(len(self))[rows].reshape(-1)
        return Results(self.layout, self.dt, self.sheet[rows], [self.reasons[k] for k in rows])

    def __repr__(self) -> str:
        rows, horizon, _ = self.forecast.shape
        return f"<Results: {rows} row(s), {horizon} step(s) ahead, channels {self.channels}>"

    @property
    def channels(self) -> tuple[str, ...]:
        return self.layout.channels

    @property
    def inputs(self) -> tuple[str, ...]:
        return self.layout.inputs

    @property
    def origins(self) -> Ints:
        """The rows of the stream's history that the forecasts were made from."""
        return self.sheet[:, at.ROW].astype(np.int64)

    @property
    def seq(self) -> Ints:
        return self.sheet[:, at.SEQ].view(np.int64)

    @property
    def t(self) -> Floats:
        return self.sheet[:, at.TIME]

    @property
    def dts(self) -> Floats:
        """(rows,): the interval that each row's steps are in."""
        return self.sheet[:, at.DT]

    @property
    def values(self) -> Floats:
        """(rows, channels + inputs)"""
        return self.sheet[:, at.VALUES : self.layout.columns.bands]

    @property
    def times(self) -> Floats:
        """(rows, horizon): the time that each forecast is for."""
        return self.t[:, None] + self.dts[:, None] * np.arange(1, self.forecast.shape[1] + 1)

    @property
    def x(self) -> Floats:
        """The newest sample as it was used: a missing or rejected value is filled in."""
        return self.values[:, : len(self.channels)]

    @property
    def u(self) -> Floats:
        return self.values[:, len(self.channels) :]

    def _part(self, start: int, *shape: int) -> Floats:
        return self.sheet[:, start : start + prod(shape)].reshape(len(self.sheet), *shape)

    def _band(self, number: int) -> Floats:
        channels, _, _, horizon, columns = self.layout
        size, sheet = horizon * len(channels), self.sheet
        start = columns.bands + number * size
        return sheet[:, start : start + size].reshape(len(sheet), horizon, len(channels))

    @property
    def forecast(self) -> Floats:
        return self._band(0)

    @property
    def lower(self) -> Floats:
        return self._band(1)

    @property
    def upper(self) -> Floats:
        return self._band(2)

    @property
    def status(self) -> Words:
        return _STATUS_WORDS.take(self.sheet[:, at.STATUS].astype(np.intp))

    @property
    def assumed(self) -> Words:
        """What was assumed of future inputs: `plan`, `forecast`, or `none` if there are none."""
        return np.where(self.sheet[:, at.PLANNED], "plan", "forecast" if self.inputs else "none")

    @property
    def paths(self) -> Floats:
        """(rows, members, horizon, channels)"""
        channels, _, members, horizon, columns = self.layout
        return self._part(columns.members, len(members), horizon, len(channels))

    @property
    def members(self) -> dict[str, Floats] | None:
        """Each member's own forecast by name, with the `members` setting."""
        return dict(zip(self.layout.members, self.paths.swapaxes(0, 1), strict=True)) or None

    @property
    def terms(self) -> Floats:
        """(rows, TERMS, channels)"""
        return self._part(self.layout.columns.terms, len(at.TERMS), len(self.channels))

    @property
    def f(self) -> Floats:
        return self.terms[:, at.F]

    @property
    def gu(self) -> Floats:
        return self.terms[:, at.GU]

    @property
    def gu_settled(self) -> Floats:
        return self.terms[:, at.GU_SETTLED]

    @property
    def f_sd(self) -> Floats:
        return self.terms[:, at.F_SD]

    @property
    def gu_sd(self) -> Floats:
        return self.terms[:, at.GU_SD]

    @property
    def g(self) -> Floats:
        return self._part(self.layout.columns.g, len(self.channels), len(self.inputs))

    @property
    def split(self) -> Words:
        return _SPLIT_WORDS.take(self.sheet[:, at.SPLIT].astype(np.intp))

    @property
    def reason(self) -> list[str]:
        picks = self.sheet[:, at.REASON].tolist()
        return [reasons[int(pick)] for reasons, pick in zip(self.reasons, picks, strict=True)]

    def take_terms(self, terms: Terms) -> None:
        self.terms.swapaxes(0, 1)[:] = terms[: len(at.TERMS)]
        self.g[:], self.sheet[:, at.SPLIT] = terms.g, terms.split
        self.reasons = list(zip(terms.reason))

    # Conveniences that the views provide. They are imported on use, as the core needs neither.

    def to_frame(self, horizon: int | None = None) -> Any:
        """A pandas DataFrame with a row for each origin and step ahead, or for one `horizon`."""
        return import_module("streamer.views.frame").to_frame(self, horizon)

    def plot(self, channels: str | Sequence[str] | None = None, horizon: int | None = None) -> Any:
        """A matplotlib Figure of the forecasts made `horizon` steps earlier, over what happened."""
        return import_module("streamer.views.figure").plot(self, channels, horizon)
