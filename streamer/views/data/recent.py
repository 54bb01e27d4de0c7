"""The recent past of one stream, in bounded memory: its samples, and what was said after each."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from streamer.arrays import Floats, Ints
from streamer.core.results import Results
from streamer.core.scoring import Scorer
from streamer.views.data.curves import Curve, Tape


class SampleColumns(NamedTuple):
    seq: Ints
    values: Floats  # (rows, channels + inputs)


class ResultColumns(NamedTuple):
    """The part of some results that is drawn."""

    seq: Ints
    t: Floats
    dts: Floats
    forecast: Floats  # (rows, horizon, channels)
    lower: Floats
    upper: Floats
    f: Floats  # (rows, channels)
    gu: Floats

    @classmethod
    def of(cls, results: Results) -> "ResultColumns":
        bands = results.forecast, results.lower, results.upper
        return cls(results.seq, results.t, results.dts, *bands, results.f, results.gu)


class TraceShape(NamedTuple):
    channels: tuple[str, ...]
    inputs: tuple[str, ...]
    horizon: int


class RecentCurves(NamedTuple):
    """A trace at one moment. Each curve that it gives has its columns kind by kind."""

    shape: TraceShape
    samples: Curve  # channels, then inputs
    said: Curve  # dt, f, gu, then forecast, lower and upper for each step ahead
    is_uneven: bool  # the sampling is, so a step ahead is not the next sample

    @property
    def dt(self) -> float:
        return float(self.said.values[-1, 0])

    def signal(self, channels: list[int], start: float, stop: float) -> Curve:
        return self.samples.between(start, stop).columns(channels)

    def inputs(self, start: float, stop: float) -> Curve:
        curve = self.samples.between(start, stop)
        return curve._replace(values=curve.values[:, len(self.shape.channels) :])

    def terms(self, channels: list[int], start: float, stop: float) -> Curve:
        """f and g·u."""
        return self.said.between(start, stop).columns(self._columns((0, 1), channels))

    def earlier(self, channels: list[int], ahead: int, start: float, stop: float) -> Curve:
        """Forecast, lower, upper and error of what was said `ahead` steps before each sample."""
        said = self.said.between(start - ahead, min(stop, self.end) - ahead)
        bands = said.values[:, self._bands(ahead, channels)]
        place, error = said.place + ahead, np.full((len(bands), len(channels)), np.nan)
        t = said.t + ahead * said.values[:, 0]
        samples = self.signal(channels, start - 2 * ahead, stop + 2 * ahead)
        if self.is_uneven and len(samples.t):
            for k, values in enumerate(samples.values.T):
                error[:, k] = bands[:, k] - np.interp(t, samples.t, values, np.nan, np.nan)
        else:
            _, mine, theirs = np.intersect1d(place, samples.place, True, return_indices=True)
            is_met = meets(t[mine], samples.t[theirs], said.values[mine, 0])
            mine, theirs = mine[is_met], theirs[is_met]
            error[mine] = bands[mine, : len(channels)] - samples.values[theirs]
            t[mine] = samples.t[theirs]
        # A stream's first forecast may not know the interval yet, and so reach past later ones.
        in_order = t <= np.minimum.accumulate(t[::-1])[::-1]
        return Curve(place[in_order], t[in_order], np.hstack([bands, error])[in_order])

    def fan(self, channels: list[int], stop: float) -> Curve:
        """Forecast, lower and upper from the newest result before `stop`, if there is one."""
        place, t, rows = (column[-1:] for column in self.said.between(-np.inf, stop))
        steps = np.arange(1, self.shape.horizon + 1)[: len(place) * self.shape.horizon]
        bands = rows[:, [column for h in steps for column in self._bands(h, channels)]]
        return Curve(place + steps, t + steps * rows[:, 0], bands.reshape(-1, 3 * len(channels)))

    @property
    def start(self) -> float:
        return float(self.samples.place[0]) if len(self.samples.place) else self.end - 1

    @property
    def end(self) -> float:
        """The place after the newest sample."""
        return float(max([*self.samples.place[-1:], self.said.place[-1]])) + 1

    def _bands(self, ahead: int, channels: list[int]) -> list[int]:
        return self._columns(range(3 * ahead - 1, 3 * ahead + 2), channels)

    def _columns(self, groups: Iterable[int], channels: list[int]) -> list[int]:
        return [1 + group * len(self.shape.channels) + c for group in groups for c in channels]


class Trace:
    """Samples and results are matched by `seq`; rows that do not carry it on are left out.

    Samples take their times from the results around them. Where the clock steps back, the axis
    runs on, and `shift` says how far ahead of the clock it then is.
    """

    def __init__(self, shape: TraceShape) -> None:
        self.shape, self.shift, self.is_uneven = shape, 0.0, False
        channels = len(shape.channels)
        self._widths = channels + len(shape.inputs), 1 + (2 + 3 * shape.horizon) * channels
        self._samples, self._said = map(Tape, self._widths)

    @property
    def past(self) -> RecentCurves | None:
        past = RecentCurves(self.shape, self._samples.curve, self._said.curve, self.is_uneven)
        return past if len(past.said.place) else None

    def add(
        self,
        samples: SampleColumns,
        said: ResultColumns | None,
        *,
        cells: int = 0,
        rows: int = 16,
        scorer: Scorer | None = None,
    ) -> None:
        """Keep as many of the newest rows as fit in `cells` numbers, and at least `rows`."""
        keep = [max(rows, cells // 2 // (2 + width)) for width in self._widths]
        before = self._said.curve.between(self._said.end, np.inf)
        known = Curve(before.place, before.t, before.values[:, :1])
        if said is not None and (new := _carries_on(said.seq, self._said.end)).any():
            said = ResultColumns._make(column[new] for column in said)
            bands = np.stack([said.forecast, said.lower, said.upper], axis=2)
            values = np.column_stack([said.dts, said.f, said.gu, bands.reshape(len(bands), -1)])
            values[np.isinf(values)] = np.nan
            curve = Curve(said.seq.astype(float), self._running_on(said, before), values)
            self._said.add(curve, keep[1])
            known = Curve.join(known, curve.columns([0]))
            if scorer is not None:
                scorer.add_results(said)
        new = _carries_on(samples.seq, self._samples.end)
        if len(known.place) and new.any():
            place, values = samples.seq[new].astype(float), samples.values[new]
            beyond = place - np.clip(place, known.place[0], known.place[-1])
            t = np.interp(place, known.place, known.t) + beyond * known.values[-1, 0]
            t = np.maximum.accumulate(np.append(self._samples.curve.t[-1:], t))[-len(t) :]
            self._samples.add(Curve(place, t, np.where(np.isinf(values), np.nan, values)), keep[0])
            if scorer is not None:
                scorer.is_uneven = self.is_uneven
                _score(scorer, samples.seq[new], t, values[:, : len(self.shape.channels)])

    def _running_on(self, said: ResultColumns, before: Curve) -> Floats:
        t = said.t + self.shift
        steps = np.diff(t, prepend=before.t if len(before.t) else t[:1])
        shifts = np.cumsum(np.where(steps < 0, said.dts - steps, 0))
        self.shift += float(shifts[-1])
        return np.asarray(t + shifts)


def meets(target: Floats, t: Floats, dt: Floats) -> np.ndarray:
    """Whether each sample came, but for jitter, at the time that its forecast was for."""
    miss = np.abs(t - target)
    return np.asarray(miss <= np.maximum(dt / 2, 4 * np.median(miss) if len(miss) else 0))


def _score(scorer: Scorer, seq: Ints, t: Floats, x: Floats) -> None:
    """The scorer takes runs of rows. Short holes are filled with NaN, so that runs are few."""
    starts = np.flatnonzero(np.diff(seq) > 256) + 1
    for run, known in zip(np.split(seq, starts), np.split(np.c_[t, x], starts), strict=True):
        rows = np.full((run[-1] - run[0] + 1, known.shape[1]), np.nan)
        rows[run - run[0]] = known
        scorer.add_samples(int(run[0]), rows[:, 1:], rows[:, 0])


def _carries_on(seq: Ints, end: float) -> np.ndarray:
    return np.asarray(seq > np.maximum.accumulate(np.append(end, seq))[:-1])
