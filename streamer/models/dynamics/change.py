"""After a surprise: has the plant changed, and what is it now?

The same terms are fitted again to the rows since the surprise alone. That needs far fewer rows
than a search, so a usable g is back within a few blocks.
"""

from dataclasses import replace

import numpy as np

from streamer.kernels.field import STENCIL, tabulate
from streamer.kernels.observer import DRIVE, MIDDLE
from streamer.models.dynamics.fitting import Fitter, Model
from streamer.models.dynamics.motion import Window
from streamer.models.dynamics.tracker import Tracker
from streamer.models.history import History

MATERIAL = 0.04  # change in the field, as a share of its size
NORMAL = 2.0  # mean squared whitened error of a model that still holds
LEEWAY = 0.5  # prior sd of a weight's change, as a share of the weight


class Refit:
    def __init__(self, former: Tracker, history: History, onset: int) -> None:
        old = former.model
        self.former = former
        lead = int(old.wiring.delays.max(initial=0)) + STENCIL
        self.fitter = Fitter(Window.of(history, onset - lead), onset, old.field.states)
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

    @property
    def is_change(self) -> bool:
        """Whether a different field explains the rows, and not merely more noise."""
        fitter, field = self.fitter, self.after.model.field
        fitter.score(self.after.model)
        rows = fitter.trail[fitter.slots[1:]]
        states = rows[:, MIDDLE, : field.states]
        if self.before.cost - self.after.cost < self.former.reading.alarm:
            return False
        parts = tabulate(field, np.hstack([states, rows[:, DRIVE, : field.inputs]]))
        drives = field.terms[:, :1] == np.arange(field.states)[-len(self.former.power) :]
        moved = (parts * (field.weights - self.former.model.field.weights)) @ drives
        return bool(((moved**2).mean(axis=0) > MATERIAL**2 * self.former.power).any())

    def tracker(self) -> Tracker:
        former = self.former
        tracker = Tracker(self.after.model, former.window, former.reach)
        tracker.known, tracker.power = former.known, former.power
        tracker.train(self.fitter.window, self.fitter.start)
        return tracker


def still_holds(model: Model, history: History, start: int) -> bool:
    """Whether the rows from `start` on are no surprise to a model."""
    lead = int(model.wiring.delays.max(initial=0)) + STENCIL
    fitter = Fitter(Window.of(history, start - lead), start, model.field.states)
    score = fitter.score(model)
    return bool(score.rows and score.level.max() < NORMAL and score.peak < model.noise.alarm)
