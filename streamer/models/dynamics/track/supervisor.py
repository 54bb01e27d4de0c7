"""What happens to a learnt plant on ticks: it is followed, doubted, relearnt or replaced.

calm ──surprise──▶ doubted ──it lasts, at known states──▶ relearning ──▶ calm
                      └──it passes, or the states are new──▶ a search that keeps the old rows
"""

from dataclasses import replace

import numpy as np

from streamer.kernels.dynamics.field import STENCIL
from streamer.models.contract import NEVER, Event, Learner, Setup
from streamer.models.dynamics.autoregression import INPUT_LAGS
from streamer.models.dynamics.equations import Equations, describe
from streamer.models.dynamics.identify.excitation import excitation
from streamer.models.dynamics.identify.job import LONGEST_ASKED, Finding, PlantSearch, window_for
from streamer.models.dynamics.identify.smoothing import PlantWindow, SmoothedStates
from streamer.models.dynamics.track.agenda import BLOCK, Agenda, next_multiple
from streamer.models.dynamics.track.change import Refit, Surprise, still_holds
from streamer.models.dynamics.track.tracker import Tracker
from streamer.models.dynamics.verdict import (
    FEWEST_ROWS,
    GOOD_FIT,
    WARMING,
    Evidence,
    judge,
    too_large,
)
from streamer.models.history import History
from streamer.settings.dynamics import MAX_DELAY

PACE = {"fast": 256, "balanced": 96, "best": 32}  # rows between ticks while a model is followed
IDLE_PACE = 512
ROUSED = 4.0  # growth in a column's range that is worth another look
LEAD_IN = MAX_DELAY + STENCIL + INPUT_LAGS  # rows that a step may read before its own


class Supervisor(Learner):
    def __init__(self, setup: Setup) -> None:
        settings = setup.settings
        self.setup, self.agenda = setup, Agenda(settings.effort)
        self.ready: bool = False
        self.verdict = too_large(setup) or WARMING
        self.evidence = Evidence(np.zeros(len(setup.channels)), np.zeros(len(setup.inputs)))
        self.tracker: Tracker | None = None
        self.former: Tracker | None = None  # the model from before a change, while relearning
        self.surprise: Surprise | None = None
        self.suspected: tuple[int, float] | None = None  # an onset left to a search; the fit then
        self.predictor = np.zeros((len(setup.inputs), 1, 1))
        self.announced = Equations(*self.verdict)
        self.calm_since = 0  # the end of the last surprise that was more than a jolt
        self.refitted = self.checked = 0  # row counts at which each was last done
        self.ranges = np.zeros(len(setup.channels) + len(setup.inputs))  # when last checked
        self.pace = PACE[settings.effort] if setup.inputs else min(256, 3 * PACE[settings.effort])
        self.reach = self.pace + max(settings.horizon, BLOCK) + 1  # of the observer's trail
        self.seen = min(window_for(settings, 4.0), LONGEST_ASKED)  # by a search
        if self.verdict is WARMING:
            self.keep = max(self.seen, self.reach + LEAD_IN)
            self.next_tick = self.agenda.due

    def describe(self, history: History) -> Equations:
        if self.tracker is None or not self.verdict.gives_numbers:
            return Equations(*self.verdict)
        return describe(self.tracker, self.setup, self.verdict, history)

    def forget(self, since: int, history: History) -> None:
        """A model that is followed has its own alarm, so only the user's request moves it."""
        agenda = self.agenda
        if self.next_tick == NEVER:
            return
        if since <= history.oldest:
            agenda.bring_forward(history.count)
        elif self.tracker is None:
            self._start_afresh(since, history.count)
        self.next_tick = min(self.next_tick, self._search_tick(history.count))

    def tick(self, history: History, events: list[Event]) -> PlantSearch | None:
        count, agenda, job = history.count, self.agenda, None
        with np.errstate(all="ignore"):
            if self.tracker is not None:
                self._follow(self.tracker, history, events)
            if self.former is not None and count - agenda.since > self.evidence.relearning:
                self._end_relearning(self.former, history, events)
            self._check_signals(history)
        if self.verdict.is_sound and self.surprise is None:
            agenda.trusted = count
        elif agenda.last and self.former is None and count - agenda.trusted > IDLE_PACE:
            self._await_more()
        undecided = self.surprise and count - self.surprise.onset < self.evidence.lasting
        if count >= agenda.due and not agenda.running and not undecided:
            window = PlantWindow.of(history, max(agenda.since, count - self.seen))
            self.checked, self.ranges = count, np.ptp(window.values, axis=0)
            agenda.start(count)
            rival = self.tracker.model if self.tracker and self.tracker.drives_all else None
            job = PlantSearch(window, self.setup.settings, self.reach, rival, count + BLOCK)
        self._plan(count)
        return job

    def adopt(self, result: Finding, history: History, events: list[Event]) -> None:
        agenda, count = self.agenda, history.count
        agenda.finish(result.work)
        suspected, self.suspected = self.suspected, None
        if agenda.last <= agenda.since:  # the plant changed while the search ran
            agenda.hasten(agenda.since + FEWEST_ROWS)
        elif suspected and result.evidence.fit.min() < min(GOOD_FIT, suspected[1] - 0.03):
            # No one model explains the rows before the surprise and after it.
            self._declare_change(suspected[0], history, events)
            self.tracker, self.former, self.evidence.rows = None, None, 0
            agenda.bring_forward(agenda.since + FEWEST_ROWS)
        else:
            with np.errstate(all="ignore"):
                self._take_finding(result, history)
            self._judge()
            enough = self.tracker and count - agenda.since >= 0.9 * min(
                self.tracker.window, self.seen
            )
            if not (enough and self.verdict.is_sound):
                self._await_more()
        self._judge()
        self._plan(count)
        self._announce(history, events)

    def abandon(self, history: History) -> bool:
        self.agenda.finish(0)
        self.suspected = None
        self._await_more()
        self._plan(history.count)
        return True

    def _await_more(self) -> None:
        hopeful = self.tracker is not None or bool(self.evidence.excitation.any())
        full = self.seen if self.setup.inputs else 0
        self.agenda.await_more(self.evidence.rows_needed, full, self.verdict.is_sound, hopeful)

    def _start_afresh(self, since: int, count: int) -> None:
        """Search on the rows from `since` alone, unless one such is awaited or unaffordable."""
        agenda = self.agenda
        if agenda.since < min(since, agenda.last) and agenda.solvent <= count:
            agenda.since = since
            agenda.hasten(since + FEWEST_ROWS)

    def _take_finding(self, result: Finding, history: History) -> None:
        """A plant at rest or under bare feedback teaches nothing, so a good model outlasts it."""
        current, found, evidence = self.tracker, result.tracker, result.evidence
        proven = self.former is not None or self.evidence.rows >= FEWEST_ROWS
        healthy = current and current.drives_all and current.fit.min() >= GOOD_FIT
        if current and self._stays_unexcited(history, history.count - current.window):
            evidence.excitation = self.evidence.excitation  # the search also saw older rows
        barren = evidence.fit.min() < GOOD_FIT or evidence.unexcited
        if proven and healthy and (barren or result.is_beaten) and self.surprise is None:
            self.evidence.excitation, self.evidence.rows = evidence.excitation, evidence.rows
            return
        if self.surprise is not None:
            self.calm_since = history.count
        self.evidence, self.tracker, self.surprise = evidence, found, None
        if found is None or result.predictor is None:
            self.former = None
            return
        self.predictor = result.predictor
        if found.cursor < _earliest(history):
            found.restart(history.count - self.reach)
        found.learn(history, history.count)

    def _follow(self, tracker: Tracker, history: History, events: list[Event]) -> None:
        count, age = history.count, history.count - self.agenda.since
        if self.former and age <= self.evidence.relearning and count - self.refitted >= age // 5:
            self._take_refit(Refit(self.former, history, self.agenda.since), count)
            return
        tracker.advance(history, count)
        if (onset := tracker.take_alarm()) is not None:
            self._doubt(tracker, onset, history, events)
            return
        if self.surprise is not None:
            tracker.forgive()
            if self.surprise.rows >= BLOCK:
                self.agenda.hasten(count)
                self.calm_since = count
            self.surprise = None
        if self.evidence.unexcited and tracker.drives_all:
            tracker.skip()
            return
        tracker.learn(history, count)
        if tracker.unsolved >= (self.setup.settings.refit_every or min(age // 8, 5 * self.pace)):
            tracker.solve()
            self._judge()

    def _doubt(self, tracker: Tracker, onset: int, history: History, events: list[Event]) -> None:
        count, onset = history.count, max(onset, self.agenda.since, _earliest(history))
        surprise = self.surprise = self.surprise or Surprise(onset)
        surprise.update(tracker, onset)
        tracker.skip()
        if not surprise.wants_judging(count, self.evidence.lasting):
            return
        # A young, middling or often startled model is surprised by its own faults.
        old = self.verdict.gives_numbers and onset - self.agenda.since >= tracker.window // 2
        calm = onset - self.calm_since >= self.evidence.relearning
        credible = self.former is not None or (calm and (self.verdict.is_sound or old))
        if still_holds(tracker.model, history, (onset + count) // 2):
            credible = False  # the observer is merely slow to recover from a jolt
        if credible and surprise.at_known_states(count):
            refit = Refit(tracker, history, onset)
            if refit.is_change(self.evidence.kernels):
                self.former = self.former or tracker
                self._declare_change(onset, history, events)
                self._take_refit(refit, count)
                return
        if credible and self.suspected is None:
            self.suspected = (onset, float(self.evidence.fit.min()))
        self.agenda.hasten(count)
        tracker.assess()
        self._judge()

    def _declare_change(self, onset: int, history: History, events: list[Event]) -> None:
        self.agenda.since, self.surprise, self.suspected = onset, None, None
        seq = int(history.seq[max(onset, history.oldest) - history.base])
        message = f"The plant changed about {history.count - onset} samples ago. Learning it again."
        events.append(Event("plant-change", message, {"since": seq}))

    def _take_refit(self, refit: Refit, count: int) -> None:
        """If the old terms explain the changed plant, no search on so few rows would do better."""
        self.tracker, self.refitted, self.agenda.due = refit.tracker(), count, NEVER
        if refit.explains:
            self.agenda.hasten(self.agenda.since + min(self.tracker.window, self.seen))
        else:
            self.agenda.hasten(self.agenda.since + self.evidence.relearning)
        self._judge()

    def _end_relearning(self, former: Tracker, history: History, events: list[Event]) -> None:
        count, agenda = history.count, self.agenda
        middle = max((agenda.since + count) // 2, _earliest(history))
        if still_holds(former.model, history, middle):
            self.tracker, self.former, self.surprise = former, None, None
            agenda.since, agenda.due = middle, NEVER
            former.restart(middle)
            former.forgive()
            former.learn(history, count)
            events.append(Event("plant-restored", "The plant behaves as it did before the change."))
        elif count - agenda.since >= self.evidence.rows_needed:
            self.former, self.evidence.rows = None, count - agenda.since
        self._judge()
        self._announce(history, events)

    def _check_signals(self, history: History) -> None:
        """Look again when a still signal starts to move, and keep the excitation up to date."""
        count, evidence, tracker = history.count, self.evidence, self.tracker
        roused = False
        if self.agenda.last and (tracker is None or evidence.unexcited):
            recent = history.values[history.span(max(history.oldest, count - IDLE_PACE))]
            roused = bool((np.ptp(recent, axis=0) > ROUSED * self.ranges).any())
        if roused and not (tracker and tracker.drives_all):
            self._start_afresh(count - IDLE_PACE, count)
        if (
            tracker is None
            or not history.inputs
            or count - self.agenda.since < evidence.rows_needed
        ):
            return
        wait = max(tracker.window, 16 * self.pace) // (4 if evidence.unexcited else 1)
        if wait // 2 <= count - self.checked < wait // 2 + self.pace:  # has an input gone still?
            recent = history.values[history.span(max(history.oldest, count - tracker.window))]
            roused |= bool((ROUSED * np.ptp(recent, axis=0) < self.ranges).any())
        if roused or count - self.checked >= wait:
            if self._stays_unexcited(history, self.checked):
                self.checked = count
                return
            window = PlantWindow.of(history, max(self.agenda.since, count - tracker.window))
            self.checked, self.ranges = count, np.ptp(window.values, axis=0)
            motion = SmoothedStates(window, evidence.order, evidence.factor)
            now = replace(evidence, excitation=excitation(motion, tracker.model.scaling.delays))
            if tracker.drives_all:
                self.evidence = now
                self._judge()
            elif not now.unexcited:
                self.agenda.hasten(count)

    def _stays_unexcited(self, history: History, since: int) -> bool:
        """Inputs that have not moved since a row cannot have become exciting."""
        inputs = history.values[history.span(max(history.oldest, since)), history.channels :]
        return bool(self.evidence.unexcited and not np.ptp(inputs, axis=0).any())

    def _plan(self, count: int) -> None:
        pace = self.pace if self.tracker is not None else IDLE_PACE
        if self.surprise is not None or self.former is not None:
            pace = next_multiple(pace // 4, BLOCK)
        self.next_tick = min(next_multiple(count, pace), self._search_tick(count))

    def _search_tick(self, count: int) -> int:
        return next_multiple(max(count, self.agenda.due - 1), BLOCK)

    def _judge(self) -> None:
        tracker, evidence = self.tracker, self.evidence
        if tracker is not None:
            evidence.fit, evidence.doubt = tracker.fit, tracker.doubt
        self.verdict = judge(evidence, self.setup, relearning=self.former is not None)
        self.ready = tracker is not None and evidence.fits and self.setup.settings.effort != "fast"

    def _announce(self, history: History, events: list[Event]) -> None:
        if self.former is None and self.verdict.gives_numbers:
            now = self.describe(history)
            if not now.resembles(self.announced):
                self.announced = now
                events.append(Event("equations", str(now), now.as_dict()))


def _earliest(history: History) -> int:
    """The first row from which a model can still be run."""
    return history.oldest + LEAD_IN if history.oldest else 0
