"""Members such as a user would write."""

import os
from dataclasses import dataclass

import numpy as np

import streamer

PERIOD = 37


def repeating(rows):
    """Noise that repeats, which only a member that knows the period forecasts exactly."""
    return np.resize(np.random.default_rng(0).normal(size=PERIOD), rows)[:, None]


@streamer.stateful
@dataclass
class FindPeriod(streamer.Job):
    due: int
    x: np.ndarray

    def run(self):
        errors = [np.abs(self.x[lag:] - self.x[:-lag]).mean() for lag in range(1, 50)]
        return 1 + int(np.argmin(errors)), os.getpid()


@streamer.stateful
class Seasonal(streamer.Member):
    names, follows_plan = ("seasonal",), (False,)

    def __init__(self, setup):
        self.keep = self.next_tick = 100
        self.period = 0

    def tick(self, history, events):
        self.next_tick = history.count + 20
        if self.period:
            return None
        self.period = -1
        return FindPeriod(history.count + 20, history.values[history.span(0), 0].copy())

    def adopt(self, result, history, events):
        self.period, self.ready = result[0], True
        events.append(streamer.Event("period", "Found it.", {"pid": result[1]}))

    def forecast(self, history, origins, plans, out):
        ahead = np.arange(out.shape[2]) % self.period + 1 - self.period
        out[0] = history.values[origins[:, None] + ahead - history.base, : history.channels]


class Unsaved(Seasonal):
    pass


@streamer.stateful
class Choosy(Seasonal):
    def __init__(self, setup):
        super().__init__(setup)
        self.column = setup.channels.index("temperature")
