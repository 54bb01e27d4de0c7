"""A member that refits a searched network on the sliding window."""

import numpy as np

from streamer.arrays import Floats, Ints
from streamer.kernels.lags import lag_boxes
from streamer.kernels.network import DIRECT, RECURSIVE, Net, Readout, hidden_rows
from streamer.kernels.simd import pad_columns
from streamer.models.contract import Compiled, Event, Job, Setup
from streamer.models.forecast.design import Design
from streamer.models.forecast.pacing import Pacing
from streamer.models.forecast.recipe import EFFORTS, Recipe
from streamer.models.forecast.search import FEWEST_ROWS, NetworkSearch
from streamer.models.forecast.window import LEAD, Window, increments, scaled_range, usable
from streamer.models.gram import GramRing, solve_ridge
from streamer.models.history import History
from streamer.models.state import stateful

SHORTEST_SEARCH = 64
STALE = 3  # the range has grown this many times, or shrunk its square, since the search


@stateful
class Fit:
    """A design, and the least-squares sums from which its readouts are solved.

    The ring holds rows whose whole horizon is known. Its targets are one step of the inputs, then
    every step of the channels. The one-step readout learns from the newer rows as well.
    """

    def __init__(self, design: Design, history: History, horizon: int, window: int) -> None:
        self.design, self.layer, self.horizon = design, design.hidden.layer(), horizon
        self.channels = int((design.bank.columns < history.channels).sum())
        self.inputs = len(design.bank.columns) - self.channels
        norm = design.hidden.norm()
        self.step_ridge = design.linear.penalty(design.step_prior, norm)
        self.direct_ridge = design.linear.penalty(design.direct_prior, norm)
        self.ring = GramRing(len(self.step_ridge), self.inputs + horizon * self.channels, window)
        self.learnt = max(design.start + LEAD, history.count - window - horizon)
        self.direct = self.settled = np.empty((0, 0))
        self.unused = 0  # rows in the ring that those two have not learnt from

    def refit(self, history: History, thorough: bool) -> Readout | None:
        """New readouts. Unless `thorough`, the costly direct one waits for an eighth more rows."""
        design, ring, H, C, U = self.design, self.ring, self.horizon, self.channels, self.inputs
        bank, values, one = design.bank, history.values, np.ones(1, int)
        mature = max(self.learnt, history.count - H)
        start, self.learnt = max(self.learnt, history.oldest), mature
        rows, features = self._rows(history, start, mature, H)
        moves = increments(bank, values, rows, np.arange(1, H + 1), C)
        if U:
            moves = np.hstack([increments(bank, values, rows, one, C + U)[:, C:], moves])
        ring.add(features, moves)
        self.unused += len(rows)
        rows, features = self._rows(history, mature, history.count - 1, 1)
        if ring.weight + len(rows) < min(FEWEST_ROWS, ring.window) / 2:
            return None
        total = ring.total
        gram, moments = total[:, : len(total)], total[:, len(total) :]
        first = np.hstack([moments[:, U : U + C], moments[:, :U]])
        newest = features.T @ increments(bank, values, rows, one, C + U)
        beta = solve_ridge(gram + features.T @ features, first + newest, self.step_ridge)
        if design.hold_inputs:
            beta[:, C:] = 0
        step = design.linear.step_readout(beta)
        if ring.weight >= FEWEST_ROWS and (thorough or 8 * self.unused >= ring.weight):
            beta = solve_ridge(gram, moments[:, U:], self.direct_ridge)
            self.direct, self.unused = pad_columns(design.linear.fold(beta)), 0
            if U:
                self.settled = design.linear.step_readout(solve_ridge(gram, first, self.step_ridge))
        settled = self.settled if len(self.settled) else step
        return Readout(step, settled, self.direct, self._range(history), history.count)

    def _rows(self, history: History, start: int, stop: int, ahead: int) -> tuple[Ints, Floats]:
        """The usable rows of a span, and their features."""
        bank, units, base = self.design.bank, self.design.hidden.units, history.base
        rows = usable(history.intact, np.arange(start - base, stop - base), ahead)
        boxes = lag_boxes(bank, history.values, history.oldest - base, rows)
        features = np.empty((len(rows), len(self.step_ridge)))
        np.matmul(boxes, self.design.linear.whiten, out=features[:, units:])
        v = np.empty((len(rows), self.layer.project.shape[1]))
        hidden_rows(self.layer, boxes, np.ones(len(rows)), v, features)
        return rows, features

    def _range(self, history: History) -> Floats:
        """That of the window, with room for a steady rise to go on for the whole horizon."""
        bank, C = self.design.bank, self.channels
        start = max(self.design.start, history.count - max(self.ring.window, SHORTEST_SEARCH))
        values = history.values[history.span(start)]
        seen = scaled_range(bank, values)
        drift = (
            (values[-1] - values[0])[bank.columns[:C]]
            * bank.gain[:C]
            * (self.horizon / len(values))
        )
        seen[:, :C] += np.minimum(drift, 0), np.maximum(drift, 0)
        return seen


@stateful
class Network(Compiled):
    """Offers two forecasts: step by step, which follows a plan, and direct."""

    follows_plan = (True, False)

    def __init__(self, setup: Setup, recipe: Recipe) -> None:
        settings, effort = setup.settings, EFFORTS[setup.settings.effort]
        self.recipe, self.horizon, self.seed = recipe, settings.horizon, settings.seed
        self.names = (recipe.name, f"{recipe.name}-direct")
        self.columns = np.arange(len(setup.channels) + len(setup.inputs))
        self.window = settings.window or max(effort.window, 8 * self.horizon)
        self.searched = max(self.window, SHORTEST_SEARCH)
        self.pacing = Pacing(self.searched, settings.refit_every, effort, recipe.growth)
        if recipe.units:
            self.pacing.next_search = SHORTEST_SEARCH
        self.keep = self.searched + 4 * self.horizon + 1024
        self.next_tick = self.pacing.next_search
        self.ticks = 0
        self.fit: Fit | None = None
        self.readout: Readout | None = None

    def tick(self, history: History, events: list[Event]) -> Job | None:
        count, pacing = history.count, self.pacing
        self.ticks += 1
        last = None if self.fit is None else self.fit.design
        if self.fit is not None:
            with np.errstate(all="ignore"):
                self.readout = self.fit.refit(history, bool(pacing.refit_every)) or self.readout
            if self._is_stale(self.fit.design):
                pacing.search_soon(count)
        self.ready = self.readout is not None
        due = pacing.search_due(count)
        self.next_tick = pacing.next_tick(count)
        if due is None:
            return None
        window = Window.copy(history, max(count - self.searched, 0))
        return NetworkSearch(
            window, self.columns, self.recipe, self.horizon, self.seed, last,
            pacing.since, pacing.afresh, due,
        )  # fmt: skip

    def _is_stale(self, design: Design) -> bool:
        if self.readout is None or self.pacing.searching:
            return False
        (low, high), (then_low, then_high) = self.readout.range, design.range
        then = then_high - then_low
        grown = np.maximum(high, then_high) - np.minimum(low, then_low) > STALE * then
        return bool((grown | (STALE**2 * (high - low) < then)).any())

    def adopt(self, result: list[Design], history: History, events: list[Event]) -> None:
        self.pacing.adopted(result[0].start if result else None)
        for design in result:
            memory = min(self.window, 2 * (history.count - design.start))
            self.fit, self.readout = Fit(design, history, self.horizon, memory), None
        self.next_tick = history.count

    def forget(self, since: int, history: History) -> None:
        self.pacing.restart(since, history.count)
        self.next_tick = min(self.next_tick, self.pacing.next_tick(history.count))

    def parts(self) -> Net:
        assert self.fit is not None and self.readout is not None
        return Net(self.fit.design.bank, self.fit.layer, self.readout)

    def costs(self) -> dict[int, float]:
        _, layer, readout = self.parts()
        step = layer.project.size + 2 * layer.hidden.size + readout.step.size + 2_000
        return {RECURSIVE: self.horizon * step, DIRECT: 2 * step + readout.direct.size}
