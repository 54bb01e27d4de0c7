"""Fills in what is missing, and corrects the history in hindsight.

It acts on one sample at a time, when every row before that sample's own has been served. So what
it reads and what it changes do not depend on how the samples were cut into blocks.
"""

from collections.abc import Callable

import numpy as np

from streamer.arrays import Floats, Ints
from streamer.core.caveats import Caveats
from streamer.core.conditioner import Conditioner
from streamer.core.explainer import Explainer
from streamer.core.forecaster import Forecaster
from streamer.core.runs import Runs
from streamer.kernels import admit, guard, levels
from streamer.kernels.sources import FILLED, MEASURED, TORN
from streamer.models.history import History
from streamer.models.state import stateful

UNTIMED = 64  # rows that may have been taken as even before the sampling proved uneven

Reveal = Callable[[int], None]


@stateful
class Mender:
    def __init__(
        self, conditioner: Conditioner, history: History, forecaster: Forecaster, caveats: Caveats
    ) -> None:
        self._conditioner, self._history = conditioner, history
        self._forecaster, self._caveats = forecaster, caveats
        self.runs = Runs(history, conditioner.tally)
        self.explainer = Explainer(conditioner, history, forecaster, self.runs)

    def mend(self, found: int, reveal: Reveal, read: Callable[[], object]) -> int:
        """Complete the rows of the newest sample. Returns the oldest row that was changed.

        `reveal` shows the models the rows below a count; the sample's last row is left unrevealed.
        `read` reads every model, so that none depends on whether it was read before a correction.
        """
        history, runs, explainer = self._history, self.runs, self.explainer
        verdicts, changed = self._conditioner.verdicts, history.count
        unusual = np.flatnonzero(verdicts & ~(guard.MISSING | guard.FILL)).tolist()
        if history.count and (unusual or explainer.is_busy):
            read()
        for column in unusual:
            changed = min(changed, self._correct(column, int(verdicts[column])))
        if found & admit.NEW_GRID and self._conditioner.is_uneven:
            runs.cut(history.count - UNTIMED, history.count)
        if found & admit.LOST:
            self._fill_gap(reveal)
        is_back = any(verdicts[column] & guard.BACK for column in unusual)
        is_break = is_back or bool(found & admit.BREAK)
        if history.count and (unusual or explainer.is_busy):
            changed = min(changed, explainer.take(unusual, self._expected()))
        if runs.filled == history.count - 1 >= 0 and history.count < history.stored:
            self._join_holes(is_break)
        if is_back or found & admit.TORN:
            self._tear()
        fills = np.flatnonzero(verdicts[: history.channels] & guard.FILL)
        for row in range(history.count, history.stored):
            reveal(row)
            if len(fills):
                self._fill(row, row + 1, fills, self._expected()[fills])
            runs.grade(row, is_break)
        self._note_caveats(fills)
        self._conditioner.tally[admit.IS_WATCHED] = explainer.is_busy or len(fills) > 0
        return changed

    def _tear(self) -> None:
        """The newest sample does not follow on from the last."""
        history = self._history
        self.runs.settle(history.count)
        self._forecaster.distrust(history.count)
        last = history.sources[history.span(max(history.count - 1, 0))]
        last[last == MEASURED] = TORN

    def _note_caveats(self, fills: Ints) -> None:
        history, caveats, conditioner = self._history, self._caveats, self._conditioner
        followed = self.explainer.followed
        for channel, reading in followed.items():
            history.readings[history.stored - 1 - history.base, channel] = reading
        caveats.ages[:] = 0
        caveats.ages[fills] = conditioner.guard[fills, guard.SINCE]
        caveats.followed, caveats.filled = list(followed), self.runs.filled
        caveats.is_idle = conditioner.is_idle
        caveats.update()

    def _expected(self) -> Floats:
        """The channels' one-step forecasts from the newest revealed row."""
        step: Floats = self._reined(self._forecaster.expected[None].copy())[0]
        return step

    def _reined(self, path: Floats) -> Floats:
        guard.rein_in(self._conditioner.guard, path)
        return path

    def _fill(self, first: int, stop: int, channels: Ints | slice, path: Floats) -> None:
        history, span = self._history, self._history.span(first, stop)
        history.values[span, channels] = path
        arrays = history.values, history.sources, history.readings
        levels.restate(self._conditioner.levels, *arrays, span.start, span.stop)

    def _fill_gap(self, reveal: Reveal) -> None:
        """Serve the rows of lost samples, a horizon at a time. Resampled ones have their values."""
        history = self._history
        while (first := history.count) < (stop := history.stored - 1):
            if not self._conditioner.is_uneven:
                path = self._reined(self._forecaster.read(history).forecast[0])[: stop - first]
                stop = first + len(path)
                self._fill(first, stop, slice(history.channels), path)
            for row in range(first, stop):
                self.runs.grade(row, is_break=False)
            reveal(stop)

    def _join_holes(self, is_break: bool) -> None:
        history, expected = self._history, self._forecaster.expected
        if not is_break and np.isfinite(expected).all():
            ages = np.minimum(self.runs.ages[: history.channels], history.count - history.oldest)
            at = history.count - history.base
            levels.join_holes(history.values, history.sources, at, ages, self._expected())

    def _correct(self, column: int, verdict: int) -> int:
        """Act on what a value tells of earlier ones. Returns the oldest row that was changed."""
        history, fields = self._history, self._conditioner.guard[column]
        caveats, changed = self._caveats, history.count
        if verdict & guard.FIRST:
            changed = history.oldest
            span = history.span(changed, history.stored)
            history.values[span, column] = history.readings[span, column] = fields[guard.LAST]
            caveats.unseen = [c for c in caveats.unseen if c != column]
        if verdict & guard.BACK:
            caveats.dead = [c for c in caveats.dead if c != column]
        if verdict & guard.DEAD and column < history.channels and column not in caveats.unseen:
            caveats.dead.append(column)
        if verdict & guard.EARLY:
            changed = min(changed, self._remove_early_spike(column, fields))
        if verdict & (guard.FIRST | guard.EARLY) and column < history.channels:
            self._forecaster.void_forecasts(column)
        return changed

    def _remove_early_spike(self, column: int, fields: Floats) -> int:
        history, odd = self._history, int(fields[guard.ODD])
        row = int(fields[odd + guard.OPENING])
        if not history.oldest <= row < history.count:
            return history.count
        until = min(int(fields[odd + guard.OPENING + 1]), history.count)
        since = history.oldest if odd == guard.VALUES else row  # a first value is copied back
        span = history.span(since, max(until, row + 1))
        history.values[span, column] = history.readings[span, column] = fields[odd + 1]
        history.sources[row - history.base, column] = FILLED
        self.runs.cut(row, row + 1)
        return since
