"""After a surprise: has the plant changed, and what is it now?

The same terms are fitted again to the rows since the surprise alone. That needs far fewer rows
than a search, so a usable g is back within a few blocks.
"""

from dataclasses import dataclass, replace

import numpy as np

from streamer.kernels.dynamics.field import STENCIL, tabulate
from streamer.kernels.dynamics.observer import DRIVE, MIDDLE, NOTES, STATE, SURPRISE
from streamer.models.dynamics.identify.smoothing import PlantWindow
from streamer.models.dynamics.likelihood import Fitter, PlantModel
from streamer.models.dynamics.track.tracker import Tracker
from streamer.models.history import History
from streamer.models.snapshot import stateful

MATERIAL = 0.04  # change in the field, as a share of its size
KNOWN = 0.25  # sd beyond the landmarks' reach within which a surprise is not mere novelty
NORMAL = 2.0  # mean squared whitened error of a model that still holds
LEEWAY = 0.5  # prior sd of a weight's change, as a share of the weight


@stateful
@dataclass
class Surprise:
    """A spell in which the observer's errors have set off its alarm."""

    onset: int
    rows: int = 0  # above the alarm
    known: int = 0  # those of them at known states
    judged: int = 0  # the row count at which it was last judged

    def update(self, tracker: Tracker, onset: int) -> None:
        """Count the rows that the tracker has filtered and not learnt."""
        if onset > self.onset and not self.judged:  # it died down, and has begun again
            self.rows = self.known = 0
        rows = tracker.trail[np.arange(tracker.learnt, tracker.cursor) % len(tracker.trail)]
        above = rows[:, NOTES, SURPRISE] > tracker.model.noise.alarm
        states = rows[above, STATE, : tracker.model.field.states]
        distances = np.linalg.norm(states[:, None] - tracker.known, axis=2).min(axis=1)
        self.onset, self.rows = onset, self.rows + len(states)
        self.known += int(np.count_nonzero(distances < KNOWN + tracker.reading.margin))

    def wants_judging(self, count: int, lasting: int) -> bool:
        """Once it has lasted, and then each time that it has grown by half."""
        age = count - self.onset
        if age < lasting or count - self.judged < age // 3:
            return False
        self.judged = count
        return True

    def at_known_states(self, count: int) -> bool:
        return self.known >= 0.3 * (count - self.onset)


class Refit:
    def __init__(self, former: Tracker, history: History, onset: int) -> None:
        old = former.model
        self.former = former
        lead = int(old.scaling.delays.max(initial=0)) + STENCIL
        self.fitter = Fitter(PlantWindow.of(history, onset - lead), onset, old.field.states)
        weights = old.field.weights
        variance = (LEEWAY * weights) ** 2 + former.reading.covariance.diagonal() + 1e-300
        model = replace(old, hold=np.diag(1 / variance), centre=weights)
        self.before = self.fitter.score(model)
        # An observer that trusts a wrong field loses the state, so trust is restored by degrees.
        scores = [self.before]
        for share in (1e-1, 1e-3, 0.0):
            process = np.maximum(old.noise.process, share * former.power)
            scores.append(
                self.fitter.fit(replace(model, noise=old.noise._replace(process=process)), 3)
            )
            model = scores[-1].model
        self.explains = bool(scores[-1].level.max() < NORMAL)
        self.after = scores[-1] if self.explains else min(scores, key=lambda score: score.cost)

    def is_change(self, kernels: bool) -> bool:
        """Whether a different field explains the rows, and not more noise or a better-known field.

        If the old rows and the new can be fitted together, the model was merely incomplete. A
        kernel's weights are local, so there a small gain from the joint fit is enough to say so.
        """
        fitter, field, old = self.fitter, self.after.model.field, self.former.model
        gain = self.before.cost - self.after.cost
        both = replace(
            old, hold=old.hold + self.former.ring.total[:, :-1], centre=old.field.weights
        )
        joint = self.before.cost - fitter.fit(both, 2).cost
        if gain < old.noise.alarm or joint > (0.2 if kernels else 0.6) * gain:
            return False
        # Any short stretch flatters a rough model: it fits far better than the model ever did.
        if self.after.level.max() < 1 / NORMAL and self.before.level.max() < 3 * NORMAL:
            return False
        fitter.score(self.after.model)
        rows = fitter.trail[fitter.slots[1:]]
        states = rows[:, MIDDLE, : field.states]
        parts = tabulate(field, np.hstack([states, rows[:, DRIVE, : field.inputs]]))
        drives = field.terms[:, :1] == np.arange(field.states)[-len(self.former.power) :]
        moved = (parts * (field.weights - self.former.model.field.weights)) @ drives
        return bool(((moved**2).mean(axis=0) > MATERIAL**2 * self.former.power).any())

    def tracker(self) -> Tracker:
        former = self.former
        tracker = Tracker(self.after.model, former.window, former.reach)
        tracker.known, tracker.power = former.known, former.power
        tracker.drives_all = former.drives_all
        tracker.train(self.fitter.window, self.fitter.start)
        return tracker


def still_holds(model: PlantModel, history: History, start: int) -> bool:
    """Whether the rows from `start` on are no surprise to a model."""
    lead = int(model.scaling.delays.max(initial=0)) + STENCIL
    fitter = Fitter(PlantWindow.of(history, start - lead), start, model.field.states)
    score = fitter.score(model)
    return bool(score.rows and score.level.max() < NORMAL and score.peak < model.noise.alarm)
