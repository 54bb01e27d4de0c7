"""Samples as they came, to finite rows on a regular clock."""

import numpy as np

from streamer.core.intake import Block
from streamer.models.contract import Event, Setup
from streamer.models.history import Rows
from streamer.models.state import stateful


@stateful
class Conditioner:
    """Numbers the rows, gives them times, and holds the last value in place of a missing one."""

    def __init__(self, setup: Setup) -> None:
        self.dt = setup.settings.dt or 1.0
        self.dt_known = setup.settings.dt is not None
        self.last = np.zeros(len(setup.channels) + len(setup.inputs))
        self.last_t = np.nan
        self.seq = 0
        self.intact = 0
        self.counters = {"restarts": 0}

    def restart(self) -> None:
        self.counters["restarts"] += 1
        self.seq = self.intact = 0

    def process(self, block: Block, events: list[Event]) -> Rows:
        values = np.hstack([block.x, block.u])
        steps = np.arange(len(values))
        seq = (self.seq if block.seq is None else block.seq) + steps
        t = seq * self.dt if block.t is None else block.t
        if len(t) < len(values):
            t = t + steps * self.dt
        if not self.dt_known:
            gaps = np.diff(t, prepend=self.last_t)
            if (gaps > 0).any():
                self.dt, self.dt_known = float(gaps[gaps > 0][0]), True
        bad = ~np.isfinite(values).all(axis=1)
        for k in np.flatnonzero(bad):
            values[k] = np.where(
                np.isfinite(values[k]), values[k], values[k - 1] if k else self.last
            )
        intact = steps - np.maximum.accumulate(np.where(bad, steps, -1 - self.intact))
        self.last, self.last_t = values[-1].copy(), t[-1]
        self.seq, self.intact = int(seq[-1]) + 1, int(intact[-1])
        f = np.full_like(block.x, np.nan) if block.f is None else block.f
        return Rows(values, f, t, seq, intact)
