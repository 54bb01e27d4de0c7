"""The job that finds a plant's structure: order, averaging, delays, hold and terms."""

from dataclasses import dataclass, replace

import numpy as np

from streamer.arrays import Floats
from streamer.models.contract import Job
from streamer.models.dynamics.autoregression import input_predictor
from streamer.models.dynamics.excitation import excitation
from streamer.models.dynamics.motion import Motion, Window, choose_factor
from streamer.models.dynamics.refinement import Refinement
from streamer.models.dynamics.survey import Survey, survey
from streamer.models.dynamics.tracker import Tracker
from streamer.models.dynamics.verdict import GOOD_FIT, MAX_STATES, Evidence, slowness
from streamer.models.state import stateful
from streamer.settings import Settings

WINDOW = {"fast": 1_024, "balanced": 2_048, "best": 4_096}  # rows, for a signal with no averaging
LONGEST = 6_144  # rows that a search can see
PROMISING = (0.9, 0.75)  # the fit in a survey that earns a refinement: with no input, and with
CONCLUSIVE = 0.99  # the fit at order 1 that ends the search
ASTRAY = 0.3  # squared error of a simulation, over the variance, at which a fit is disbelieved
QUIETEST_ALARM = 50.0
ANCHOR = 1e-3  # weight of the search's rows for ever after, so a plant at rest is not forgotten


def window_for(settings: Settings, slowness: float = 1.0) -> int:
    if settings.window is not None:
        return max(settings.window, int(512 * slowness))
    return min(int(WINDOW[settings.effort] * slowness), LONGEST)


@stateful
@dataclass
class Finding:
    evidence: Evidence
    tracker: Tracker | None = None
    predictor: Floats | None = None  # continues the inputs when there is no plan
    miss: float = np.inf  # mean squared error of a simulation, less the sensors' noise


@stateful
@dataclass
class Search(Job):
    window: Window
    settings: Settings
    reach: int  # of the tracker's trail
    due: int

    def run(self) -> Finding:
        with np.errstate(all="ignore"):
            wanted = (1, 2) if self.settings.order == "auto" else (self.settings.order,)
            orders = [order for order in wanted if order * self.window.channels <= MAX_STATES]
            surveys = [self._survey(orders[0])]
            if len(orders) > 1 and _fit(surveys[0]) < 0.9:
                surveys.append(self._survey(2))
                if _fit(surveys[1]) > GOOD_FIT:
                    del surveys[0]
            slow = max(slowness(s.motion.order, s.motion.factor) if s else 1.0 for s in surveys)
            findings = [self._refine(one, slow) for one in surveys]
            last = findings[-1].evidence
            if len(findings) == 1 and last.order < orders[-1] and last.fit.min() < CONCLUSIVE:
                findings.append(self._refine(self._survey(2), slow))
            best = _choose(*findings)
            best.evidence.cramped = best.tracker is None and any(
                f.evidence.cramped for f in findings
            )
            if best.tracker is not None:
                best.predictor = input_predictor(self.window, best.tracker.model.wiring)
            return best

    def _survey(self, order: int) -> Survey | None:
        factor, cramped = self.settings.averaging, False
        if factor is None:
            rows = self.window.last(2 * window_for(self.settings))
            factor, cramped = choose_factor(rows, order)
        if factor is None:
            return None
        motion = Motion(
            self.window.last(window_for(self.settings, slowness(order, factor))), order, factor
        )
        found = survey(motion, self.settings)
        if found is not None:
            found.cramped = cramped and len(self.window.intact) < window_for(self.settings) - 64
        return found

    def _refine(self, found: Survey | None, slow: float) -> Finding:
        m = self.window.channels
        if found is None:
            motion = Motion(self.window.last(window_for(self.settings)), 1, 1)
            shares = excitation(motion, motion.wiring.delays)
            return Finding(Evidence(np.zeros(m), shares, rows=len(self.window.intact)))
        motion = found.motion
        rows = len(motion.window.intact)
        evidence = Evidence(found.fit, found.excitation, motion.order, motion.factor, rows)
        evidence.cramped = found.cramped
        if found.cramped or not found.fit.min() >= PROMISING[bool(motion.v.size)]:
            return Finding(evidence)
        refinement = Refinement(found, self.settings, 1)
        if not refinement.start(int(20 * slow)):
            return Finding(replace(evidence, fit=np.minimum(found.fit, 0.0)))
        score = refinement.finish()
        fitter, model = refinement.fitter, score.model
        model = replace(
            model,
            noise=model.noise._replace(alarm=max(QUIETEST_ALARM, 1.5 * score.peak)),
            hold=ANCHOR * fitter.gram(model, model.field)[:-1, :-1],
            centre=model.field.weights,
        )
        miss = fitter.miss(model, int(20 * slow))
        tracker = Tracker(model, window_for(self.settings, evidence.slowness), self.reach)
        tracker.drives_all = not evidence.unexcited
        tracker.train(motion.window, fitter.start)
        evidence.fit, evidence.doubt = tracker.fit, tracker.doubt
        if not miss < ASTRAY:
            evidence.fit = np.minimum(evidence.fit, 1 - miss)
        if model.wiring.delays.any():
            evidence.excitation = excitation(motion, model.wiring.delays)
        return Finding(evidence, tracker if evidence.fits else None, None, miss)


def _fit(found: Survey | None) -> float:
    return 0.0 if found is None else float(found.fit.min())


def _choose(first: Finding, second: Finding | None = None) -> Finding:
    """Order 2 must halve the error of a simulation, or fit where order 1 does not."""
    if second is None:
        return first
    one, two = first.evidence.fit.min(), second.evidence.fit.min()
    if first.tracker is None or second.tracker is None:
        return second if first.tracker is None and (two > one or second.tracker) else first
    halves = second.miss < first.miss / 4
    return second if halves or (one < GOOD_FIT <= two and second.miss < first.miss) else first
