"""Fills in what is missing, corrects the history in hindsight, and says which rows are intact.

It acts on one sample at a time, when every row before that sample's own has been served. So what
it reads and what it changes do not depend on how the samples were cut into blocks.
"""

from collections.abc import Callable

import numpy as np

from streamer.arrays import Floats
from streamer.core.caveats import Caveats
from streamer.core.conditioner import Conditioner
from streamer.core.forecaster import Forecaster
from streamer.kernels import admit, guard
from streamer.kernels.blend import RECENT
from streamer.models.history import History
from streamer.models.state import stateful

SHORT = 4  # filled rows in a row that can be learnt across, once dropouts are frequent
FREQUENT = 4.0  # dropouts, each counted for half as much after…
PATIENCE = 256  # …this many rows
SETTLING = 64  # rows after a break whose forecasts still look back across it
UNTIMED = 64  # rows that may have been taken as even before the sampling proved uneven
_HINDSIGHT = guard.REAL | guard.EARLY | guard.FIRST

Reveal = Callable[[int], None]


@stateful
class Mender:
    def __init__(
        self, conditioner: Conditioner, history: History, forecaster: Forecaster, caveats: Caveats
    ) -> None:
        self._conditioner, self._history, self._tally = conditioner, history, conditioner.tally
        self._forecaster, self._caveats = forecaster, caveats
        self._held: list[tuple[int, int, float]] = []  # row, column, value
        self._doubt: tuple[int, int] | None = None  # the first row spoilt only by holds; the run
        self._streak = 0  # filled rows in a row
        self._burden = 0.0  # recent dropouts
        self._broke = 0  # the newest row of a break or a long fill

    def mend(self, found: int, measured: Floats, reveal: Reveal, read: Callable[[], object]) -> int:
        """Complete the rows of the newest sample. Returns the oldest row that was changed.

        `reveal` shows the models the rows below a count; the sample's last row is left unrevealed.
        `read` reads every model, so that none depends on whether it was read before a correction.
        """
        history, caveats, is_resampled = self._history, self._caveats, self._conditioner.is_uneven
        verdicts = self._conditioner.verdicts.tolist() if found & admit.VALUES else []
        changed = history.count
        if history.count and any(verdict & _HINDSIGHT for verdict in verdicts):
            read()
        for column, verdict in enumerate(verdicts):
            if verdict & ~(guard.MISSING | guard.FILL | guard.HELD):
                changed = min(changed, self._correct(column, verdict))
        if found & admit.NEW_GRID and is_resampled:
            history.intact[history.span(max(history.oldest, history.count - UNTIMED))] = 0
        if found & admit.LOST:
            self._fill_gap(reveal)

        fills = [c for c, v in enumerate(verdicts[: history.channels]) if v & guard.FILL]
        is_back = any(verdict & guard.BACK for verdict in verdicts)
        is_break = is_back or bool(found & admit.BREAK)
        for row in range(history.count, history.stored):
            if is_back or found & admit.TORN:
                self._settle(row)
            reveal(row)
            caveats.ages[:] = 0
            if fills or caveats.checks:
                self._fill_or_check(row, fills)
            self._hold(row, verdicts, measured, is_break or is_resampled)
            self._grade(row, bool(self._tally[admit.IS_SPOILT]), is_break)
        self._tally[admit.IS_WATCHED] = caveats.checks > 0
        caveats.is_idle = self._conditioner.is_idle
        caveats.update()
        return changed

    def _path(self) -> Floats:
        """(horizon, channels): the forecast from the newest revealed row."""
        path: Floats = self._forecaster.read(self._history).forecast[0]
        guard.rein_in(self._conditioner.guard, path)
        return path

    def _fill_or_check(self, row: int, fills: list[int]) -> None:
        history, caveats = self._history, self._caveats
        values, expected = history.values[row - history.base, : history.channels], self._path()[0]
        is_measured = self._conditioner.guard[: history.channels, guard.SINCE] == 0
        if caveats.checks and not self._tally[admit.IS_SPOILT]:
            caveats.check(np.where(is_measured, values - expected, np.nan))
        if fills:
            if not caveats.is_distrusted:
                values[fills] = expected[fills]
            caveats.ages[fills] = self._conditioner.guard[fills, guard.SINCE]

    def _fill_gap(self, reveal: Reveal) -> None:
        """Serve the rows of lost samples, a horizon at a time. Resampled ones have their values."""
        history = self._history
        while (first := history.count) < (stop := history.stored - 1):
            if not self._conditioner.is_uneven and not self._caveats.is_distrusted:
                path = self._path()[: stop - first]
                stop = first + len(path)
                history.values[history.span(first, stop), : history.channels] = path
            for row in range(first, stop):
                self._grade(row, is_filled=True, is_break=False)
            self._doubt = None
            reveal(stop)

    def _correct(self, column: int, verdict: int) -> int:
        """Act on what a value tells of earlier ones. Returns the oldest row that was changed."""
        history, fields = self._history, self._conditioner.guard[column]
        changed = history.count
        if verdict & guard.FIRST:
            changed = history.oldest
            history.values[history.span(changed, history.stored), column] = fields[guard.LAST]
            self._caveats.unseen = [c for c in self._caveats.unseen if c != column]
        if verdict & guard.BACK:
            self._caveats.dead = [c for c in self._caveats.dead if c != column]
        if (
            verdict & guard.DEAD
            and column < history.channels
            and column not in self._caveats.unseen
        ):
            self._caveats.dead.append(column)
            self._caveats.is_distrusted = self._caveats.checks > 0  # it jumps to its last value
        if verdict & (guard.REAL | guard.SPIKE):
            for row, _, value in (held for held in self._held if held[1] == column):
                if verdict & guard.REAL and row >= history.oldest:
                    history.values[row - history.base, column] = value
                    changed = min(changed, row)
            self._held = [held for held in self._held if held[1] != column]
            if verdict & guard.SPIKE:
                self._doubt = None
        if verdict & guard.EARLY:
            changed = min(changed, self._remove_early_spike(column, fields))
        return changed

    def _remove_early_spike(self, column: int, fields: Floats) -> int:
        history, odd = self._history, int(fields[guard.ODD])
        row = int(fields[odd + guard.OPENING])
        if not history.oldest <= row < history.count:
            return history.count
        until = min(int(fields[odd + guard.OPENING + 1]), history.count)
        since = history.oldest if odd == guard.VALUES else row  # a first value is copied back
        history.values[history.span(since, max(until, row + 1)), column] = fields[odd + 1]
        runs = history.intact[history.span(row)]
        np.minimum(runs, np.arange(len(runs)), out=runs)
        self._tally[admit.RUN], self._doubt = min(self._tally[admit.RUN], len(runs) - 1), None
        return since

    def _hold(self, row: int, verdicts: list[int], measured: Floats, is_final: bool) -> None:
        """Keep the values that are held back; once all have proved real, their rows are intact."""
        history, tally = self._history, self._tally
        held = [(row, c, float(measured[c])) for c, v in enumerate(verdicts) if v & guard.HELD]
        if is_final or tally[admit.IS_SPOILT] & admit.BY_DROPOUT:
            self._doubt = None
        elif held and not self._held and self._doubt is None:
            self._doubt = row, int(tally[admit.RUN])
        if not is_final:
            self._held += held
        if self._doubt is not None and not self._held:
            first, run = self._doubt
            runs = run + 1 + np.arange(row - first)
            history.intact[history.span(first, row)] = np.maximum(runs, 0)
            tally[admit.RUN], self._doubt, self._caveats.filled = runs[-1], None, first - RECENT

    def _grade(self, row: int, is_filled: bool, is_break: bool) -> None:
        """A filled row is never learnt. It ends the run too, unless runs would be too short."""
        if is_filled:
            self._streak = self._streak + 1 if row == self._caveats.filled + 1 else 1
            self._burden *= 0.5 ** ((row - self._caveats.filled) / PATIENCE)
            self._burden += self._streak == 1
            self._caveats.filled = row
            if self._streak > SHORT:
                self._settle(row)
            is_break |= self._burden < FREQUENT or self._streak > SHORT
        run = int(self._tally[admit.RUN])
        self._tally[admit.RUN] = run = min(run, 0) if is_break else run + 1
        self._history.intact[row - self._history.base] = 0 if is_filled else max(run, 0)

    def _settle(self, row: int) -> None:
        """Learn nothing for a while after the signal was torn, at a cost of an eighth at most.

        Forecasts that look back across the tear are poor, and would mislead the blend for long.
        """
        if not self._tally[admit.IS_RAW]:
            rows = min(SETTLING, (row - self._broke) // 8)
            if row > self._broke + 1 or not self._caveats.checks:
                self._caveats.begin_checks(self._forecaster.scores())
            self._tally[admit.RUN], self._broke = min(self._tally[admit.RUN], -rows), row
