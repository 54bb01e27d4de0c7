"""The job that finds a plant's structure: order, averaging, delays, hold and terms."""

from dataclasses import dataclass, replace

import numpy as np

from streamer.arrays import Floats
from streamer.models.contract import Job
from streamer.models.dynamics.autoregression import input_predictor
from streamer.models.dynamics.identify.affinity import bend, grip
from streamer.models.dynamics.identify.excitation import excitation
from streamer.models.dynamics.identify.library import NAMED
from streamer.models.dynamics.identify.refine import Refinement
from streamer.models.dynamics.identify.smoothing import (
    FEWEST,
    PlantWindow,
    SmoothedStates,
    choose_factor,
    noise_stride,
    time_scale,
)
from streamer.models.dynamics.identify.weak_form import Survey, survey
from streamer.models.dynamics.likelihood import Fitter, PlantModel
from streamer.models.dynamics.track.tracker import Tracker
from streamer.models.dynamics.verdict import GOOD_FIT, MAX_STATES, Evidence, slowness
from streamer.models.snapshot import stateful
from streamer.settings import Settings

WINDOW = {"fast": 1_024, "balanced": 2_048, "best": 4_096}  # rows, for a signal with no averaging
LONGEST, LONGEST_ASKED = 6_144, 32_768  # rows that a search can see: unasked, and with `window`
PROMISING = (0.9, 0.75)  # the fit in a survey that earns a refinement: with no input, and with
CONCLUSIVE = 0.99  # the fit at order 1 that ends the search
ASTRAY = 0.3  # squared error of a simulation, over the variance, at which a fit is disbelieved
SURVEY_WORK = 1_500  # per row
BRISK = 25  # the longest time scale, in rows, that the usual window suits
QUIETEST_ALARM = 50.0
ANCHOR = 1e-3  # weight of the search's rows for ever after, so a plant at rest is not forgotten


def window_for(settings: Settings, slowness: float = 1.0) -> int:
    if settings.window is not None:
        return max(settings.window, int(512 * min(slowness, 4)))
    return min(int(WINDOW[settings.effort] * slowness), LONGEST)


@stateful
@dataclass
class Finding:
    evidence: Evidence
    tracker: Tracker | None = None
    predictor: Floats | None = None  # continues the inputs when there is no plan
    miss: float = np.inf  # mean squared error of a simulation, less the sensors' noise
    is_beaten: bool = False  # the model in use simulates these very rows far better
    work: float = 0.0  # that it took; see `Fitter.work`


@stateful
@dataclass
class PlantSearch(Job):
    window: PlantWindow
    settings: Settings
    reach: int  # of the tracker's trail
    rival: PlantModel | None  # the model in use
    due: int

    def run(self) -> Finding:
        with np.errstate(all="ignore"):
            best = self._try_orders(1)
            doubtful = best.evidence.fit.min() < 0.999 and not best.evidence.cramped
            if doubtful and (stride := noise_stride(self.window.last(2_048))) > 1:
                other = self._try_orders(stride)
                best.work = other.work = best.work + other.work
                better = other.evidence.fit.min() > max(GOOD_FIT, best.evidence.fit.min())
                best = other if better or (other.evidence.cramped and not best.tracker) else best
            if best.tracker is not None:
                best.predictor = input_predictor(self.window, best.tracker.model.scaling)
            return best

    def _try_orders(self, stride: int) -> Finding:
        """Order 1, then order 2 unless the channels are a state or hold a velocity already."""
        m, order = self.window.channels, self.settings.order
        first = self._survey(1 if order == "auto" else order, stride)
        slow = slowness(first.motion.order, first.motion.factor) if first else 1.0
        has_velocity = (
            first is not None and m > 1 and first.fit.max() > 0.97 > 0.9 > first.fit.min()
        )
        if order != "auto" or 2 * m > MAX_STATES or has_velocity:
            return self._refine(first, slow, stride)
        second = self._survey(2, stride) if _fit(first) < 0.9 else None
        one = self._refine(first if _fit(second) <= GOOD_FIT else None, slow, stride)
        if one.evidence.fit.min() >= CONCLUSIVE or (m > 1 and one.evidence.fit.max() > 0.999):
            return one
        two = self._refine(second if _fit(first) < 0.9 else self._survey(2, stride), slow, stride)
        best = _choose(one, two)
        best.work = one.work + two.work
        best.evidence.cramped = not best.tracker and (one.evidence.cramped or two.evidence.cramped)
        return best

    def _survey(self, order: int, stride: int) -> Survey | None:
        factor, cramped = self.settings.averaging, False
        if factor is None:
            rows = self.window.last(2 * window_for(self.settings))
            factor, cramped = choose_factor(rows, order, stride)
        if factor is None or len(self.window.intact) < FEWEST * factor:
            return None
        slow = slowness(order, factor)
        if self.window.values.shape[1] > self.window.channels:  # excitation takes many cycles
            slow = max(slow, time_scale(self.window, factor) / BRISK)
        span = window_for(self.settings, slow)
        found = survey(SmoothedStates(self.window.last(span), order, factor), self.settings)
        if found is not None:
            found.span = span
            found.cramped = cramped and len(self.window.intact) < window_for(self.settings) - 64
        return found

    def _refine(self, found: Survey | None, slow: float, stride: int) -> Finding:
        m = self.window.channels
        if found is None:
            motion = SmoothedStates(self.window.last(window_for(self.settings)), 1, 1)
            shares = excitation(motion, motion.scaling.delays)
            rows, needed = len(self.window.intact), (FEWEST + 8) * (self.settings.averaging or 1)
            return Finding(Evidence(np.zeros(m), shares, rows=rows, cramped=rows < needed))
        motion = found.motion
        rows = len(motion.window.intact)
        evidence = Evidence(found.fit, found.excitation, motion.order, motion.factor, rows)
        evidence.swings = rows / (2 * np.pi * time_scale(motion.window, motion.factor))
        evidence.cramped, finding = found.cramped, Finding(evidence, work=SURVEY_WORK * rows)
        if found.cramped or not found.fit.min() >= PROMISING[bool(motion.v.size)]:
            return finding
        refinement = Refinement(found, self.settings, stride)
        if not refinement.start(int(20 * slow)):
            evidence.fit = np.minimum(found.fit, 0.0)
            return replace(finding, work=2 * finding.work)
        score = refinement.finish()
        fitter, model = refinement.fitter, score.model
        model = replace(
            model,
            noise=model.noise._replace(alarm=max(QUIETEST_ALARM, 1.5 * score.peak)),
            hold=ANCHOR * fitter.gram(model, model.field)[:-1, :-1],
            centre=model.field.weights,
        )
        miss = fitter.miss(model, int(20 * slow))
        tracker = Tracker(model, found.span, self.reach)
        tracker.drives_all = not evidence.unexcited
        tracker.train(motion.window, fitter.start)
        evidence.fit, evidence.doubt = tracker.fit, tracker.doubt
        library, columns = found.library, refinement.choice.columns
        evidence.kernels = bool(((library.group != NAMED) & ~library.of_g)[columns].any())
        if not miss < ASTRAY:
            evidence.fit = np.minimum(evidence.fit, 1 - miss)
        if model.scaling.delays.any():
            evidence.excitation = excitation(motion, model.scaling.delays)
        if motion.v.size:
            evidence.bend = bend(fitter, tracker)
            evidence.grip = grip(motion, model.field, model.scaling.delays)
        work = finding.work + fitter.work * rows
        beaten = False
        if self.rival is not None:
            trial = Fitter(fitter.window, fitter.start, self.rival.field.states)
            beaten = trial.miss(self.rival, int(20 * slow)) < (miss - 1e-4) / 2
        return Finding(evidence, tracker if evidence.fits else None, None, miss, beaten, work)


def _fit(found: Survey | None) -> float:
    return 0.0 if found is None else float(found.fit.min())


def _choose(first: Finding, second: Finding) -> Finding:
    """Order 2 must halve the error of a simulation, or fit where order 1 does not."""
    one, two = first.evidence.fit.min(), second.evidence.fit.min()
    if first.tracker is None or second.tracker is None:
        return second if first.tracker is None and (two > one or second.tracker) else first
    halves = second.miss < first.miss / 4
    return second if halves or (one < GOOD_FIT <= two and second.miss < first.miss) else first
