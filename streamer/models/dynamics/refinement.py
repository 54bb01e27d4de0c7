"""From a survey to the most likely model: its noise, delays, hold, terms and weights."""

import math
from dataclasses import replace

import numpy as np

from streamer.kernels.field import STENCIL, Wiring
from streamer.kernels.observer import Noise
from streamer.models.dynamics.fitting import Fitter, Model, Score
from streamer.models.dynamics.library import NAMED, Choice
from streamer.models.dynamics.motion import sensor_noise
from streamer.models.dynamics.selection import Selector, prices
from streamer.models.dynamics.survey import VARYING_G, Survey
from streamer.settings import Settings

EXACT = 1e-6  # process noise, as a share of the slope's power, below which nothing is sought
ROUNDS = {"fast": 1, "balanced": 2, "best": 4}


class Refinement:
    def __init__(self, survey: Survey, settings: Settings, stride: int) -> None:
        self.survey, self.settings, self.choice = survey, settings, survey.choice
        motion, power = survey.motion, survey.power
        window, m = motion.window, motion.window.channels
        lead = survey.longest_delay + STENCIL if motion.v.size else 0
        self.fitter = Fitter(window, window.base + lead, survey.library.states)
        seen = power * (motion.rates**2 if motion.order == 2 else 1)
        pole = 1 - 1 / max(5, 2 * motion.factor)
        self.least = Noise(EXACT * seen, EXACT * power, 0.03 * power, stride, pole, math.inf)
        sensor = sensor_noise(window) / motion.wiring.scale[:m] ** 2 + self.least.sensor
        process = (1 - survey.fit + EXACT) * power * motion.factor
        noise = self.least._replace(sensor=sensor, process=process)
        self.paid = np.full(m, np.inf)  # the price of each channel's terms
        self.best = self.fitter.score(self._model(self.choice, survey.wiring, noise))

    def run(self) -> Score:
        self._settle((30.0,))
        for _ in range(ROUNDS[self.settings.effort]):
            moved = self._shift_inputs()
            if not self._reselect() and not moved:
                break
            self._settle((10.0,))
        self._settle((3.0,))
        return self.best

    def _model(self, choice: Choice, wiring: Wiring, noise: Noise) -> Model:
        size, field = len(choice.columns), self.survey.library.field(choice)
        return Model(field, wiring, noise, choice.ridge, np.zeros((size, size)), np.zeros(size))

    def _settle(self, ratios: tuple[float, ...]) -> None:
        fitter = self.fitter
        tuned = fitter.tune(fitter.fit(self.best.model, 2).model, self.least, ratios)
        self.best = fitter.fit(tuned.model, 2)

    def _shift_inputs(self) -> bool:
        """Climb in half samples: a held input acts half a sample later than a smooth one."""
        driving = np.unique(self.best.model.field.terms[:, 4])
        driving = driving[driving > 0] - 1 - self.survey.library.states
        each = 2 * np.eye(len(self.best.model.wiring.delays), dtype=np.int64)[driving]
        moves = [each.sum(axis=0) // 2] * (self.settings.input_hold == "auto" and len(each) > 0)
        if self.settings.input_delay is None and (len(each) > 1 or not moves):
            moves += list(each)
        before = self.best
        for move in moves:
            for sign in (-1, 1):
                start, length = self.best, 1
                while length:
                    length = 2 * length if self._try_shift(sign * length * move) else length // 4
                if self.best is not start:
                    self._try_shift(-sign * move)
                    break
        return self.best is not before

    def _try_shift(self, move: np.ndarray) -> bool:
        model = self.best.model
        old = model.wiring.delays
        halves = 2 * old + (not model.wiring.smooth) + move
        delays, smooth = halves // 2, model.wiring.smooth ^ bool((move % 2).any())
        if delays.min() < 0 or delays.max() > self.survey.longest_delay:
            return False
        if self.settings.input_delay is not None and (delays != old).any():
            return False
        wiring = model.wiring._replace(delays=delays, smooth=smooth)
        trial = self.fitter.fit(replace(model, wiring=wiring), 1)
        toll = 2 * math.log(trial.count + 2) * (np.count_nonzero(delays) - np.count_nonzero(old))
        if trial.cost + toll >= self.best.cost:
            return False
        self.best = trial
        return True

    def _reselect(self) -> bool:
        changed = False
        for channel in range(self.best.model.channels):
            self.choice = self.choice._replace(weights=self.best.model.field.weights)
            choice, price = self._select(channel)
            if np.array_equal(choice.columns, self.choice.columns):
                self.paid[channel] = price
                continue
            model = self.best.model
            trial = self.fitter.fit(self._model(choice, model.wiring, model.noise), 2)
            if trial.cost + price < self.best.cost + min(self.paid[channel], price + 100):
                self.paid[channel] = price
                self.best, self.choice, changed = trial, choice, True
        return changed

    def _select(self, channel: int) -> tuple[Choice, float]:
        """The best terms for one channel beside the others', and their price."""
        library, model, rows = self.survey.library, self.best.model, max(self.best.count, 2)
        driven = library.states - model.channels + channel
        own = self.choice.where(self.choice.driven == driven)
        offered = self.survey.allowed.copy()
        exact = model.noise.process[channel] < 30 * self.least.process[channel]
        if exact and library.monomial[own.columns].all():
            offered &= library.monomial & ~library.varies_g
        offered[own.columns] = True
        columns = np.flatnonzero(offered)
        weights = np.zeros(len(offered))
        weights[own.columns] = own.weights
        mine = Choice(np.full(len(columns), driven), columns, weights[columns], 0.0 * columns)
        parts = (self.choice.where(self.choice.driven < driven), mine)
        parts += (self.choice.where(self.choice.driven > driven),)
        pool = Choice(*map(np.concatenate, zip(*parts, strict=True)))

        fixed, columns = pool.driven != driven, pool.columns
        gram = self.fitter.gram(model, library.field(pool))
        news = rows * self.fitter.bandwidth(model)[channel]
        count, price = rows * model.channels, prices(library, columns, rows, news)
        group = np.where(fixed, NAMED, library.group[columns])
        selector = Selector(gram, group, price, count, 0.1 * count, fixed, pool.ridge)
        linear, varying = library.linear[columns], library.varies_g[columns]
        starts = [np.isin(columns, own.columns), linear, library.monomial[columns] & ~varying]
        margin = VARYING_G * news * (self.settings.plant_size != "full")
        best = selector.best(varying, margin, starts, linear)
        chosen = Choice(pool.driven, columns, best.weights, best.ridge).where(best.inside)
        return chosen, best.price
