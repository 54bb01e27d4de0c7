"""Scores forecasts against the samples that came later, beside persistence.

Samples and results are matched by `seq` and may be handed over in either order, in blocks of any
size. Memory is bounded: the scorer keeps only the newest `reach` samples and pending results.

Given the samples' times and the results' `dts`, a forecast is not scored against a sample that a
hole in the times has moved away from the time it was for.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from streamer.arrays import Flags, Floats, Ints

Arrays = TypeVar("Arrays", bound=tuple[Any, ...])
# What is summed for each horizon and channel. Outcomes are taken from the channel's first value,
# so that a large offset does not swallow their variance.
_COUNT, _ERROR, _PERSISTENCE, _OUTCOME, _SQUARE, _BOUNDED, _COVERED = range(7)
_CELLS_AT_ONCE = 16_384  # numbers; keeps the temporary arrays in the processor's cache


class Forecasts(Protocol):
    """The part of `Results` that is scored."""

    @property
    def seq(self) -> Any: ...
    @property
    def forecast(self) -> Any: ...
    @property
    def lower(self) -> Any: ...
    @property
    def upper(self) -> Any: ...


class _Unscored(NamedTuple):
    seq: Ints
    forecast: Floats
    lower: Floats
    upper: Floats
    dt: Floats  # NaN if the results do not say

    def select(self, rows: Any) -> "_Unscored":
        return _Unscored(*(array[rows] for array in self))


@dataclass(frozen=True)
class HorizonScores:
    """Each array is (horizon, channels), and NaN where nothing could be scored."""

    count: Floats  # forecasts whose outcome is known
    rmse: Floats
    persistence_rmse: Floats
    spread: Floats  # the standard deviation of the outcomes
    coverage: Floats  # the share of outcomes inside their interval, where one was given

    @property
    def nrmse(self) -> Floats:
        """(horizon,): RMSE over the spread, averaged over the channels that vary."""
        return _channel_mean(_ratio(self.rmse, self.spread))

    @property
    def persistence_nrmse(self) -> Floats:
        """(horizon,): the same for repeating the newest sample."""
        return _channel_mean(_ratio(self.persistence_rmse, self.spread))

    @property
    def ratio(self) -> Floats:
        """(horizon,): our NRMSE over that of persistence. Under 1 is better than persistence."""
        return _ratio(self.nrmse, self.persistence_nrmse)

    @property
    def mean_coverage(self) -> Floats:
        """(horizon,): coverage, averaged over the channels that vary."""
        return _channel_mean(np.where(self.spread > 0, self.coverage, np.nan))


class Scorer:
    """Running error by horizon and channel. Shapes are taken from the first samples and results.

    Forecasts made before sample `skip` are left out. With a `half_life`, in samples, old errors
    fade. `reach` is how many samples the results may run behind or ahead of the samples.
    """

    def __init__(self, skip: int = 0, half_life: float = math.inf, reach: int = 8192) -> None:
        self.skip, self.half_life, self.reach = skip, half_life, reach
        self._x = np.empty((0, 0))  # the samples from seq `_first` on, NaN where none came
        self._t = np.empty(0)  # their times, NaN where none was given
        self._first = 0
        self.is_uneven = False  # set it, and outcomes are interpolated to the forecasts' times
        self._offset = np.empty(0)
        self._pending: _Unscored | None = None
        self._sums = np.zeros((7, 0, 0))
        self._summed_at = 0  # the seq to which the sums have been faded

    def add_samples(self, seq: int, x: ArrayLike, t: ArrayLike | None = None) -> None:
        """Take rows (rows, channels) from sample `seq` on. Rows already seen are ignored."""
        rows = np.asarray(x, dtype=float)
        rows = np.where(np.isfinite(rows), rows, np.nan)
        times = np.full(len(rows), np.nan)
        if t is not None and np.size(t) == len(rows):
            times[:] = t
        keep = self.reach + self._sums.shape[1]
        if not self._offset.size:
            self._offset = np.full(rows.shape[1], np.nan)
        if not self._x.size or seq - self._end > keep:
            self._sum_due(everything=True)
            self._x, self._t, self._first = rows[:0], times[:0], seq
        lost = np.full((max(seq - self._end, 0), rows.shape[1]), np.nan)
        rows, times = (new[max(self._end - seq, 0) :] for new in (rows, times))
        self._first += max(len(self._x) - keep, 0)
        self._x = np.concatenate([self._x[-keep:], lost, rows])
        self._t = np.concatenate([self._t[-keep:], lost[:, 0], times])
        if len(rows) and np.isnan(self._offset).any():
            first = rows[np.isfinite(rows).argmax(axis=0), np.arange(rows.shape[1])]
            self._offset = np.where(np.isnan(self._offset), first, self._offset)
        self._sum_due()

    def add_results(self, results: Forecasts) -> None:
        """Take forecasts. Each is scored at every horizon whose outcome arrives."""
        seq = np.asarray(results.seq, dtype=np.int64)
        dts = getattr(results, "dts", np.full(len(seq), np.nan))
        numbers = (results.forecast, results.lower, results.upper, dts)
        new = _Unscored(seq, *(np.asarray(array, dtype=float) for array in numbers))
        if not len(new.seq):
            return
        if new.seq.min() < self.skip:
            new = new.select(new.seq >= self.skip)
        held = self._pending
        if held is None:
            self._sums = np.zeros((7, *new.forecast.shape[1:]))
            held = new.select(slice(0))
        self._pending = join_rows(held, self._not_due(new))
        self._sum_due()

    def restart(self) -> None:
        """The samples that follow are numbered afresh, and none of them is skipped."""
        self._sum_due(everything=True)
        if self._pending is not None:
            self._pending = self._pending.select(slice(0))
        self._x, self._t = self._x[:0], self._t[:0]
        self._first = self._summed_at = self.skip = 0

    def scores(self) -> HorizonScores:
        """The scores so far, counting forecasts of which only the first steps are known."""
        sums = self._sums
        if self._pending is not None:
            sums = self._faded() + self._sum(self._pending)
        mean = _ratio(sums, sums[_COUNT])
        return HorizonScores(
            count=sums[_COUNT],
            rmse=np.sqrt(mean[_ERROR]),
            persistence_rmse=np.sqrt(mean[_PERSISTENCE]),
            spread=np.sqrt(np.maximum(mean[_SQUARE] - mean[_OUTCOME] ** 2, 0)),
            coverage=_ratio(sums[_COVERED], sums[_BOUNDED]),
        )

    @property
    def _end(self) -> int:
        return self._first + len(self._x)

    def _sum_due(self, everything: bool = False) -> None:
        """Move the forecasts whose last outcome is in, or will never come, into the sums."""
        if self._pending is not None:
            self._pending = self._not_due(self._pending, everything)

    def _not_due(self, results: _Unscored, everything: bool = False) -> _Unscored:
        """Sum those that are due, and return those that are still worth waiting for."""
        seq = results.seq
        # With uneven sampling, the last outcome may be many more than `horizon` samples later.
        steps = self._sums.shape[1] * (1 + 2 * self.is_uneven) + 16 * self.is_uneven
        due = seq < self._end - (0 if everything else steps)
        if count := int(due.sum()):
            rows = slice(count) if due[:count].all() else due  # a slice copies nothing
            self._sums = self._faded() + self._sum(results.select(rows))
            self._summed_at = self._end
        return results.select(~due & (seq > seq.max(initial=0) - self.reach - self._sums.shape[1]))

    def _faded(self) -> Floats:
        faded: Floats = self._sums * 0.5 ** (max(self._end - self._summed_at, 0) / self.half_life)
        return faded

    def _tolerance(self, dt: float, t: Floats) -> float | None:
        """Return `time_tolerance`, or None if `t` is so regular that it need not be checked."""
        if not np.any(np.abs(np.diff(t) - dt) > 0.25 * dt):
            return None
        return float(time_tolerance(dt, np.diff(self._t) - dt)) + dt * self.is_uneven

    def _sum(self, results: _Unscored) -> Floats:
        sums = np.zeros_like(self._sums)
        _, horizon, channels = sums.shape
        held = (results.seq >= self._first) & (results.seq < self._end)
        if not held.any():
            return sums
        if not held.all():
            results = results.select(held)
        oldest = int(results.seq.min())
        x = np.concatenate([self._x[oldest - self._first :], np.full((horizon, channels), np.nan)])
        t = np.concatenate([self._t[oldest - self._first :], np.full(horizon, np.nan)])
        tolerance = self._tolerance(float(results.dt[-1]), t)
        # A row holds all horizons and channels, so that every loop below is long and contiguous.
        width = horizon * channels
        futures = sliding_window_view(x.ravel()[channels:], width)[::channels]
        offset, step = np.tile(self._offset, horizon), max(_CELLS_AT_ONCE // width, 1)
        for start in range(0, len(results.seq), step):
            seq, *bands, dt = results.select(slice(start, start + step))
            at = seq - oldest
            outcome = futures[at]
            if tolerance is not None:
                ahead = np.arange(1, horizon + 1)
                targets = t[at, None] + dt[:, None] * ahead
                if self.is_uneven:
                    outcome = _interpolate(t, x, targets, tolerance).reshape(-1, width)
                else:
                    moved = np.abs(t[at[:, None] + ahead] - targets) > tolerance
                    outcome[np.repeat(moved, channels, axis=1)] = np.nan
            weight = 0.5 ** ((self._end - seq) / self.half_life)
            newest = x[at].take(np.arange(width) % channels, axis=1)
            flat = (band.reshape(-1, width) for band in bands)
            sums += _column_sums(outcome, newest, offset, weight, *flat).reshape(sums.shape)
        return sums


def join_rows(*parts: Arrays) -> Arrays:
    """Concatenate named tuples of arrays, field by field."""
    return type(parts[0])(*map(np.concatenate, zip(*parts, strict=True)))


def time_tolerance(dt: Floats | float, step_errors: Floats) -> Floats:
    """Return the seconds by which a sample may miss a forecast's time and still be its outcome.

    `step_errors` are the times between consecutive samples, less `dt`. Within half an interval no
    other sample is nearer. Their 90th percentile measures jitter while ignoring a few holes.
    """
    errors = np.abs(step_errors[~np.isnan(step_errors)])
    return np.asarray(np.maximum(0.5 * dt, 3 * np.quantile(errors, 0.9) if len(errors) else 0.0))


def _column_sums(
    outcome: Floats,
    newest: Floats,
    offset: Floats,
    weight: Floats,
    forecast: Floats,
    lower: Floats,
    upper: Floats,
) -> Floats:
    """Compute the seven sums down the rows, in the order of _COUNT to _COVERED."""
    is_even = weight[0] == weight[-1] == 1

    def total(*factors: Any) -> Any:
        factors += () if is_even else (weight[:, None],)
        return np.einsum(",".join(["rk"] * len(factors)) + "->k", *factors)

    def count(flags: Flags) -> Any:
        if is_even:  # short integers add fastest, and there are at most _CELLS_AT_ONCE rows
            return np.add.reduce(flags.view(np.uint8), axis=0, dtype=np.uint16)
        return total(flags)

    with np.errstate(over="ignore", invalid="ignore"):
        error, change, centred = forecast - outcome, newest - outcome, outcome - offset
        bounded, covered = lower <= upper, (lower <= outcome) & (outcome <= upper)
        squares = total(error, error), total(change, change)
        counts = np.full(len(offset), weight.sum())
        if not np.isfinite(squares).all():
            known = np.isfinite(error * error + change * change)
            error, change, centred = (np.where(known, a, 0) for a in (error, change, centred))
            squares, counts = (total(error, error), total(change, change)), count(known)
            bounded, covered = bounded & known, covered & known
        outcome_sums = total(centred), total(centred, centred)
    return np.array([counts, *squares, *outcome_sums, count(bounded), count(covered)])


def _interpolate(t: Floats, x: Floats, targets: Floats, longest: float) -> Floats:
    """Interpolate at other times: NaN past the last sample and in steps over `longest`."""
    known = ~np.isnan(t)
    t, x = np.maximum.accumulate(t[known]), x[known]
    after = np.clip(np.searchsorted(t, targets), 1, len(t) - 1)
    span = t[after] - t[after - 1]
    share = _ratio(targets - t[after - 1], span)
    share[(share > 1) | (span > longest)] = np.nan
    return np.asarray(x[after - 1] + share[..., None] * (x[after] - x[after - 1]))


def _ratio(top: Floats, bottom: Floats) -> Floats:
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.where(bottom > 0, top / bottom, np.nan)


def _channel_mean(values: Floats) -> Floats:
    known = ~np.isnan(values)
    return _ratio(np.where(known, values, 0).sum(axis=1), known.sum(axis=1))
