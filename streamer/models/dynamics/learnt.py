"""f, g and g·u learnt from the stream: when to search, to solve, to doubt and to start again."""

from dataclasses import replace

import numpy as np

from streamer.arrays import Floats, Ints
from streamer.errors import StreamerError
from streamer.kernels.field import STENCIL, simulate
from streamer.kernels.observer import LOST, read_terms
from streamer.models.contract import NEVER, SPLITS, Event, Member, Setup, Splitter, Terms
from streamer.models.dynamics.autoregression import INPUT_LAGS
from streamer.models.dynamics.change import Refit, still_holds
from streamer.models.dynamics.equations import Equations, describe
from streamer.models.dynamics.excitation import excitation
from streamer.models.dynamics.motion import Motion, Window
from streamer.models.dynamics.plant import Plant
from streamer.models.dynamics.search import LONGEST, Finding, Search, window_for
from streamer.models.dynamics.tracker import Tracker
from streamer.models.dynamics.verdict import (
    FEWEST_ROWS,
    GOOD_FIT,
    ROW_VERDICTS,
    WARMING,
    Evidence,
    judge,
    too_large,
)
from streamer.models.history import History
from streamer.models.state import stateful
from streamer.settings.dynamics import MAX_DELAY

BLOCK = 32  # ticks fall on multiples of this, and a search is due this long after it starts
PACE = {"fast": 256, "balanced": 64, "best": 32}  # rows between ticks while a model is followed
IDLE_PACE = 512
LONGEST_WAIT = 65_536  # rows between searches while there is no verdict to rest on
ROUSED = 4.0  # growth in a column's spread that is worth a new search


@stateful
class LearntPlant(Splitter, Member):
    names = ("dynamics",)

    def __init__(self, setup: Setup) -> None:
        settings = setup.settings
        self.setup, self.pace = setup, PACE[settings.effort]
        self.follows_plan, self.ready = (False,), False
        self.verdict = too_large(setup) or WARMING
        self.evidence = Evidence(np.zeros(len(setup.channels)), np.zeros(len(setup.inputs)))
        self.tracker: Tracker | None = None
        self.former: Tracker | None = None  # the model from before a change, while relearning
        self.predictor = np.zeros((len(setup.inputs), 1))
        self.announced = Equations(*self.verdict)
        self.since = 0  # the first row of the plant as it is now
        self.onset: int | None = None  # of a surprise that has not passed
        self.surprises = (0, 0)  # its rows above the alarm, and those of them at known states
        self.suspected: int | None = None  # the onset of a surprise left to the next search
        self.soundest = 0.0  # the fit that the last search found
        self.searching = False
        self.searched = self.checked = self.examined = 0  # row counts at which each was last done
        self.patience = 4 * BLOCK  # rows to wait before errors may start a search
        self.spread = np.zeros(len(setup.channels) + len(setup.inputs))  # at the last search
        self.next_search = FEWEST_ROWS if settings.effort == "fast" else 7 * BLOCK
        self.reach = max(self.pace + settings.horizon + 1, 128)
        if self.verdict is WARMING:
            self.seen = min(window_for(settings, 4.0), LONGEST)
            self.keep = max(self.seen, self.reach + MAX_DELAY + STENCIL + INPUT_LAGS)
            self.next_tick = self.next_search

    def split(self, history: History, origins: Ints) -> Terms:
        verdict, tracker, rows = self.verdict, self.tracker, len(origins)
        out = np.full((5, rows, history.channels), np.nan)
        g, codes = (
            np.full((rows, history.channels, history.inputs), np.nan),
            np.empty(rows, np.uint8),
        )
        reasons = [verdict.reason] * rows
        if tracker is None or not verdict.gives_numbers:
            codes.fill(SPLITS.index(verdict.split))
            return Terms(out[0], out[1], out[2], out[3], out[4], g, codes, reasons)
        tracker.advance(history, history.count)
        model, grades = tracker.model, codes
        read_terms(
            model.field, model.wiring, tracker.reading, tracker.trail,
            history.values, history.base, history.dt, origins, out, g, grades,
        )  # fmt: skip
        verdicts = (verdict, *ROW_VERDICTS)
        codes = np.full(rows, SPLITS.index(verdict.split), np.uint8)
        for k in grades.nonzero()[0].tolist():
            if grades[k] == LOST:
                out[:, k] = g[k] = np.nan
            elif verdict.split == "weak":
                continue
            split, reasons[k] = verdicts[grades[k]]
            codes[k] = SPLITS.index(split)
        return Terms(out[0], out[1], out[2], out[3], out[4], g, codes, reasons)

    def forecast(self, history: History, origins: Ints, plans: Floats, out: Floats) -> None:
        if self.tracker is not None:
            self.tracker.advance(history, history.count)
            model = self.tracker.model
            simulate(
                model.field, model.wiring, self.predictor, self.tracker.trail,
                history.values, history.base, origins, plans, out[0],
            )  # fmt: skip

    def equations(self, history: History) -> Equations:
        if self.tracker is None or not self.verdict.gives_numbers:
            return Equations(*self.verdict)
        return describe(self.tracker, self.setup, self.verdict, history.dt)

    def plant(self, history: History) -> Plant:
        if self.tracker is None or not self.verdict.gives_numbers:
            split, reason = self.verdict
            raise StreamerError(f"There is no plant to give: the split is {split!r}.\n{reason}")
        return Plant(self.tracker, self.setup, self.verdict, history.dt)

    def forget(self, since: int, history: History) -> None:
        """A model that is followed has its own alarm, so only the user's request moves it."""
        if self.next_tick == NEVER:
            return
        if since <= history.oldest:
            self.next_search = min(self.next_search, max(history.count, self.since + 7 * BLOCK))
        elif self.tracker is None and since > self.since:
            self.since = since
            self._hasten(since + FEWEST_ROWS)
        self.next_tick = min(
            self.next_tick, _after(max(self.next_search - 1, history.count), BLOCK)
        )

    def tick(self, history: History, events: list[Event]) -> Search | None:
        count, job = history.count, None
        with np.errstate(all="ignore"):
            if self.tracker is not None:
                self._follow(self.tracker, history, events)
            if self.former is not None and count - self.since > self._relearning:
                self._end_relearning(self.former, history, events)
            if count - self.checked >= IDLE_PACE and self.searched:
                self._check_signals(history)
        undecided = self.onset is not None and count - self.onset < self._lasting
        if count >= self.next_search and not self.searching and not undecided:
            job = self._search(history)
        self._plan(count)
        return job

    def adopt(self, result: Finding, history: History, events: list[Event]) -> None:
        self.searching = False
        if self.searched <= self.since:  # the plant changed while the search ran
            return
        current, found = self.tracker, result.tracker
        suspected, self.suspected = self.suspected, None
        if suspected is not None and result.evidence.fit.min() < min(
            GOOD_FIT, self.soundest - 0.03
        ):
            # No one model explains the rows before the surprise and after it.
            self._declare_change(suspected, history, events)
            self.tracker = self.former = None
            self.evidence.rows, self.next_search = 0, suspected + FEWEST_ROWS
            self._judge()
            return
        self.soundest = float(result.evidence.fit.min())
        if current is not None and self._prefers_current(current, result):
            self.evidence.excitation = np.minimum(
                self.evidence.excitation, result.evidence.excitation
            )
            self.evidence.rows = result.evidence.rows
        else:
            self.evidence, self.tracker, self.onset = result.evidence, found, None
            if found is not None and result.predictor is not None:
                self.predictor = result.predictor
                if found.cursor < history.oldest + MAX_DELAY and history.oldest:
                    found.restart(history.count - self.reach)
                with np.errstate(all="ignore"):
                    found.learn(history, history.count)
        if self.evidence.rows >= self.evidence.rows_needed or self.tracker is None:
            self.former = None
        self._judge()
        self._plan_search()
        self._plan(history.count)
        self._announce(history, events)

    def _prefers_current(self, current: Tracker, result: Finding) -> bool:
        """A plant at rest or under bare feedback teaches nothing, so a good model outlasts it."""
        healthy = self.onset is None and current.fit.min() >= GOOD_FIT
        barren = result.evidence.fit.min() < GOOD_FIT or result.evidence.unexcited
        return bool(
            healthy
            and barren
            and current.drives_all
            and self.evidence.rows >= FEWEST_ROWS * (self.former is None)
        )

    def _follow(self, tracker: Tracker, history: History, events: list[Event]) -> None:
        count = history.count
        age = count - self.since
        if self.former and age <= self._relearning and count - self.examined >= age // 5:
            self._take(Refit(self.former, history, self.since), count)
            return
        tracker.advance(history, count)
        onset = tracker.take_alarm()
        if onset is not None:
            self._doubt(tracker, onset, history, events)
            return
        if self.onset is not None and self.surprises[0] >= BLOCK:
            self._hasten(count)
        self.onset = None
        if self.evidence.unexcited and tracker.drives_all:
            tracker.skip()
            return
        tracker.learn(history, count)
        if tracker.unsolved >= self._solve_every(count):
            tracker.solve()
            self._judge()

    def _doubt(self, tracker: Tracker, onset: int, history: History, events: list[Event]) -> None:
        """A surprise that lasts at known states is a change. Any other calls for a search."""
        count, before = history.count, self.surprises if self.onset is not None else (0, 0)
        above, known = tracker.count_surprises(tracker.learnt)
        self.surprises = (before[0] + above, before[1] + known)
        tracker.skip()
        self.onset = onset = max(
            onset, self.since, history.oldest + MAX_DELAY * bool(history.oldest)
        )
        if count - onset < self._lasting or count - self.examined < (count - onset) // 4:
            return
        self.examined = count
        if self._is_established(tracker, onset) and self.surprises[1] >= 0.3 * (count - onset):
            refit = Refit(tracker, history, onset)
            if refit.is_change:
                self.former = self.former or tracker
                self._declare_change(onset, history, events)
                self._take(refit, count)
                return
        if self.verdict.gives_numbers and self.suspected is None:
            self.suspected = onset
        self._hasten(count)
        tracker.assess()
        self._judge()

    def _declare_change(self, onset: int, history: History, events: list[Event]) -> None:
        self.since, self.onset, self.suspected = onset, None, None
        seq = int(history.seq[max(onset, history.oldest) - history.base])
        message = f"The plant changed about {history.count - onset} samples ago. Learning it again."
        events.append(Event("plant-change", message, {"since": seq}))

    def _is_established(self, tracker: Tracker, row: int) -> bool:
        """Whether a surprise says more about the plant than about a young or middling model."""
        if self.verdict.split in ("ok", "no-input") or self.former is not None:
            return True
        return self.verdict.gives_numbers and row - self.since >= tracker.window // 2

    def _take(self, refit: Refit, count: int) -> None:
        """If the old terms explain the changed plant, no search on so few rows would do better."""
        self.tracker, self.examined = refit.tracker(), count
        wait = min(self.tracker.window, self.seen) if refit.explains else self._relearning
        self.next_search = self.since + wait
        self._judge()

    def _end_relearning(self, former: Tracker, history: History, events: list[Event]) -> None:
        count, middle = history.count, (self.since + history.count) // 2
        if still_holds(former.model, history, middle):
            self.tracker, self.former, self.since, self.next_search = former, None, middle, NEVER
            former.restart(max(middle, count - self.reach))
            former.advance(history, count)
            former.skip()
            events.append(Event("plant-restored", "The plant behaves as it did before the change."))
        elif count - self.since >= self.evidence.rows_needed:
            self.former, self.evidence.rows = None, count - self.since
        self._judge()
        self._announce(history, events)

    def _check_signals(self, history: History) -> None:
        """Search when a still signal starts to move, and keep the excitation up to date."""
        count, evidence, tracker = history.count, self.evidence, self.tracker
        if tracker is None or evidence.unexcited:
            recent = history.values[history.span(max(history.oldest, count - IDLE_PACE))]
            if (np.ptp(recent, axis=0) > ROUSED * self.spread).any():
                self.patience = 4 * BLOCK
                self._hasten(count)
        if tracker is None or not history.inputs:
            self.checked = count
        elif count - self.checked >= tracker.window // (4 if evidence.unexcited else 2):
            self.checked = count
            window = Window.of(history, max(self.since, count - tracker.window))
            if len(window.intact) >= evidence.rows_needed:
                motion = Motion(window, evidence.order, evidence.factor)
                now = replace(evidence, excitation=excitation(motion, tracker.model.wiring.delays))
                if evidence.unexcited and not now.unexcited and not tracker.drives_all:
                    self._hasten(count)
                else:
                    self.evidence = now
                    self._judge()

    def _search(self, history: History) -> Search:
        count = history.count
        window = Window.of(history, max(self.since, count - self.seen))
        self.searching, self.searched, self.checked, self.next_search = True, count, count, NEVER
        self.spread = np.ptp(window.values, axis=0)
        return Search(window, self.setup.settings, self.reach, count + BLOCK)

    def _hasten(self, count: int) -> None:
        """Ask for a search. Each one asked for doubles the wait, and a calm spell resets it."""
        if count - self.searched > 8 * self.patience:
            self.patience = max(4 * BLOCK, self.patience // 8)
        wanted = max(count, self.searched + self.patience, self.since + 7 * BLOCK)
        if wanted < self.next_search and not self.searching:
            self.next_search, self.patience = wanted, min(2 * self.patience, LONGEST_WAIT)

    def _plan_search(self) -> None:
        """Search as the history doubles, until a full window has given a verdict to rest on."""
        age, tracker = self.searched - self.since + BLOCK, self.tracker
        sound = self.verdict.split in ("ok", "no-input")
        if tracker is not None and sound and age >= min(tracker.window, self.seen):
            return
        growth = 3 if self.setup.settings.effort == "fast" or (not tracker and age > 2_048) else 1
        wanted = self.searched + min(growth * age, LONGEST_WAIT)
        if self.evidence.rows < self.evidence.rows_needed:
            wanted = min(
                wanted, max(self.since + self.evidence.rows_needed, self.searched + 4 * BLOCK)
            )
        self.next_search = min(self.next_search, wanted)

    def _plan(self, count: int) -> None:
        pace = self.pace if self.tracker is not None else IDLE_PACE
        if self.onset is not None or self.former is not None:
            pace = max(BLOCK, pace // 2)
        self.next_tick = min(_after(count, pace), _after(max(count, self.next_search - 1), BLOCK))

    def _solve_every(self, count: int) -> int:
        return self.setup.settings.refit_every or min((count - self.since) // 8, 4 * self.pace)

    @property
    def _lasting(self) -> int:
        """Rows after which a surprise is no passing thing."""
        return int(72 * self.evidence.order * self.evidence.slowness)

    @property
    def _relearning(self) -> int:
        """Rows after a change in which all of them are fitted afresh."""
        return self._lasting + int(192 * self.evidence.slowness)

    def _judge(self) -> None:
        tracker, evidence = self.tracker, self.evidence
        if tracker is not None:
            evidence.fit, evidence.doubt = tracker.fit, tracker.doubt
        self.verdict = judge(evidence, self.setup, relearning=self.former is not None)
        useful = tracker is not None and evidence.fits
        self.ready = useful and self.setup.settings.effort != "fast"
        self.follows_plan = (self.ready and tracker is not None and tracker.drives_all,)

    def _announce(self, history: History, events: list[Event]) -> None:
        now = self.equations(history)
        if now.lines and self.former is None and not now.resembles(self.announced):
            self.announced = now
            events.append(Event("equations", str(now), now.as_dict()))


def _after(count: int, pace: int) -> int:
    return (count // pace + 1) * pace
