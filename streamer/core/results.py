"""What a stream returns: one row for each sample that was asked about."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib import import_module
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamer.arrays import Codes, Floats, Ints
from streamer.models.contract import SPLITS, Event, Terms
from streamer.models.state import stateful

Words = NDArray[np.str_]
STATUSES = ("warming", "ok", "gap", "degraded")
_STATUS_WORDS, _SPLIT_WORDS = np.array(STATUSES), np.array(SPLITS)


class Forecasts(NamedTuple):
    """The forecaster's part of some rows of results."""

    forecast: Floats  # (rows, horizon, channels)
    lower: Floats
    upper: Floats
    members: Floats  # (rows, members, horizon, channels); no members unless asked for
    status: Codes  # (rows,) indices into STATUSES
    planned: Codes  # (rows,) 1 where the inputs were planned


@stateful
class Layout(NamedTuple):
    """The names along the axes of results."""

    channels: tuple[str, ...]
    inputs: tuple[str, ...]
    members: tuple[str, ...]


@dataclass(slots=True, eq=False, repr=False)
class Results:
    """`forecast[k, h - 1]` was made after sample `seq[k]`, for the time `times[k, h - 1]`."""

    layout: Layout
    dt: float  # the newest
    seq: Ints
    t: Floats
    values: Floats  # (rows, channels + inputs)
    forecasts: Forecasts
    terms: Terms
    events: list[Event] = field(default_factory=list)
    _dts: Floats | None = None  # of each row, if the interval changed among them

    @classmethod
    def empty(cls, layout: Layout, dt: float, horizon: int) -> "Results":
        shape = (horizon, len(layout.channels))
        band, codes = np.empty((0, *shape)), np.empty(0, np.uint8)
        members = np.empty((0, len(layout.members), *shape))
        terms = Terms.withheld(0, len(layout.channels), len(layout.inputs), "")
        forecasts = Forecasts(band, band, band, members, codes, codes)
        values = np.empty((0, len(layout.channels) + len(layout.inputs)))
        return cls(layout, dt, np.empty(0, np.int64), np.empty(0), values, forecasts, terms)

    @classmethod
    def join(cls, parts: Sequence["Results"]) -> "Results":
        """Consecutive results of one stream, as one."""
        if len(parts) == 1:
            return parts[0]
        events = [event for part in parts for event in part.events]
        dt, parts = parts[-1].dt, [part for part in parts if len(part)] or parts[-1:]
        is_mixed = any(part.dt != dt or part._dts is not None for part in parts)
        *arrays, reasons = zip(*(part.terms for part in parts), strict=True)
        forecasts = zip(*(part.forecasts for part in parts), strict=True)
        return cls(
            parts[-1].layout,
            dt,
            np.concatenate([part.seq for part in parts]),
            np.concatenate([part.t for part in parts]),
            np.concatenate([part.values for part in parts]),
            Forecasts._make(map(np.concatenate, forecasts)),
            Terms._make([*map(np.concatenate, arrays), list(chain.from_iterable(reasons))]),
            events,
            np.concatenate([part.dts for part in parts]) if is_mixed else None,
        )

    def __len__(self) -> int:
        return len(self.seq)

    def __getitem__(self, rows: int | slice | Ints) -> "Results":
        """Some of the rows, without the events."""
        rows = np.array([rows]) if isinstance(rows, int | np.integer) else rows
        forecasts = Forecasts._make(column[rows] for column in self.forecasts)
        arrays, reasons = self.terms[:-1], self.terms.reason
        reasons = (
            reasons[rows]
            if isinstance(rows, slice)
            else [reasons[k] for k in np.arange(len(self))[rows]]
        )
        terms = Terms._make([*(column[rows] for column in arrays), reasons])
        dts = None if self._dts is None else self._dts[rows]
        samples = self.seq[rows], self.t[rows], self.values[rows]
        return Results(self.layout, self.dt, *samples, forecasts, terms, [], dts)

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
    def dts(self) -> Floats:
        """(rows,): the interval that each row's steps are in."""
        return np.full(len(self), self.dt) if self._dts is None else self._dts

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

    @property
    def forecast(self) -> Floats:
        return self.forecasts.forecast

    @property
    def lower(self) -> Floats:
        return self.forecasts.lower

    @property
    def upper(self) -> Floats:
        return self.forecasts.upper

    @property
    def status(self) -> Words:
        return _STATUS_WORDS[self.forecasts.status]

    @property
    def assumed(self) -> Words:
        """What was assumed of future inputs: `plan`, `forecast`, or `none` if there are none."""
        return np.array(["forecast" if self.inputs else "none", "plan"])[self.forecasts.planned]

    @property
    def members(self) -> dict[str, Floats] | None:
        """Each member's own forecast by name, with the `members` setting."""
        own = self.forecasts.members
        return {name: own[:, i] for i, name in enumerate(self.layout.members)} or None

    @property
    def f(self) -> Floats:
        return self.terms.f

    @property
    def gu(self) -> Floats:
        return self.terms.gu

    @property
    def gu_settled(self) -> Floats:
        return self.terms.gu_settled

    @property
    def f_sd(self) -> Floats:
        return self.terms.f_sd

    @property
    def gu_sd(self) -> Floats:
        return self.terms.gu_sd

    @property
    def g(self) -> Floats:
        return self.terms.g

    @property
    def split(self) -> Words:
        return _SPLIT_WORDS[self.terms.split]

    @property
    def reason(self) -> list[str]:
        return self.terms.reason

    # Conveniences that the views provide. They are imported on use, as the core needs neither.

    def to_frame(self, horizon: int | None = None) -> Any:
        """A pandas DataFrame with a row for each origin and step ahead, or for one `horizon`."""
        return import_module("streamer.views.frame").to_frame(self, horizon)

    def plot(self, channels: str | Sequence[str] | None = None, horizon: int | None = None) -> Any:
        """A matplotlib Figure of the forecasts made `horizon` steps earlier, over what happened."""
        return import_module("streamer.views.figure").plot(self, channels, horizon)
