"""f, g and g·u learnt from the stream, and forecasts from them. Everything here is a read."""

import numpy as np

from streamer.arrays import Floats, Ints
from streamer.errors import StreamerError
from streamer.kernels.field import simulate
from streamer.kernels.observer import LOST, read_terms
from streamer.models.contract import SPLITS, Member, Splitter, Terms
from streamer.models.dynamics.equations import Equations
from streamer.models.dynamics.plant import Plant
from streamer.models.dynamics.supervisor import Supervisor
from streamer.models.dynamics.verdict import ROW_VERDICTS
from streamer.models.history import History
from streamer.models.state import stateful


@stateful
class LearntPlant(Supervisor, Splitter, Member):
    names, follows_plan = ("dynamics",), (True,)

    def split(self, history: History, origins: Ints) -> Terms:
        verdict, tracker, rows = self.verdict, self.tracker, len(origins)
        out = np.empty((5, rows, history.channels))
        g, codes = np.empty((rows, history.channels, history.inputs)), np.empty(rows, np.uint8)
        terms = Terms(out[0], out[1], out[2], out[3], out[4], g, codes, [verdict.reason] * rows)
        out.fill(np.nan)
        codes.fill(SPLITS.index(verdict.split))
        if tracker is None or not verdict.gives_numbers:
            g.fill(np.nan)
            return terms
        tracker.advance(history, history.count)
        model, grades = tracker.model, np.empty(rows, np.uint8)
        flawed = read_terms(
            tuple(model.field), tuple(model.wiring), tuple(tracker.reading), tracker.trail,
            history.values, history.base, history.dt, origins, out, g, grades,
        )  # fmt: skip
        for k in grades.nonzero()[0].tolist() if flawed else ():
            if grades[k] == LOST:
                out[:, k] = g[k] = np.nan
            elif verdict.split == "weak":
                continue
            split, terms.reason[k] = ROW_VERDICTS[grades[k] - 1]
            codes[k] = SPLITS.index(split)
        return terms

    def forecast(self, history: History, origins: Ints, plans: Floats, out: Floats) -> None:
        tracker = self.tracker
        if tracker is None or (len(plans) and not tracker.drives_all):  # it cannot answer a plan
            out.fill(np.nan)
            return
        tracker.advance(history, history.count)
        simulate(
            tuple(tracker.model.field), tuple(tracker.model.wiring), self.predictor, tracker.bounds,
            tracker.trail, history.values, history.base, origins, plans, out[0],
        )  # fmt: skip

    def equations(self, history: History) -> Equations:
        return self.describe(history.dt)

    def plant(self, history: History) -> Plant:
        if self.tracker is None or not self.verdict.gives_numbers:
            split, reason = self.verdict
            raise StreamerError(f"There is no plant to give: the split is {split!r}.\n{reason}")
        return Plant(self.tracker, self.setup, self.verdict, history.dt)
