"""Builds today's ingest and blend from the state that 0.1.0 kept of its own."""

import numpy as np

from streamer.core.blend.blend import Blend
from streamer.core.ingest.amend_results import ResultAmendments
from streamer.core.ingest.fault_log import FaultLog
from streamer.core.ingest.repair import Repair
from streamer.core.ingest.stage import Ingest
from streamer.core.stream import Stream
from streamer.kernels.blend import change, fallback, intervals, one_step, origins
from streamer.kernels.ingest import loop, screening
from streamer.models.contract import Setup
from streamer.models.history import History

# Where 0.1.0 kept things: the entries of a blend's cell, and the fields of a column's guard.
_COUNT, _SQUARE, _WIDTH_COUNT, _WIDTH, _LOG_FACTOR, _LOSS_COUNT, _LAST_ROW = range(7)
_SAME = 22


def migrate_stages(stream: Stream) -> None:
    pipeline = stream._pipeline
    for name in ("counters", "_spent"):
        setattr(pipeline.log, name, getattr(FaultLog(), name) | getattr(pipeline.log, name))
    forecaster, old = pipeline.forecaster, pipeline.ingest
    setup = Setup(stream.channels, stream.inputs, stream.settings, bool(old.tally[loop.HAS_F]))
    pipeline.ingest = _ingest(old, setup)
    amendments, pipeline._is_shifted = ResultAmendments(setup), False
    for name in ("unseen", "dead", "filled", "ages", "is_idle"):
        setattr(amendments, name, getattr(pipeline._amendments, name))
    amendments.update()
    free = forecaster.free = _blend(forecaster.free, setup, None)
    if forecaster.planned is not None:
        forecaster.planned = _blend(forecaster.planned, setup, free)
    pipeline._amendments = amendments
    pipeline._repair = Repair(pipeline.ingest, stream.history, forecaster, amendments)
    _start_statistics(free, stream.history)


def _ingest(old: Ingest, setup: Setup) -> Ingest:
    new = Ingest(setup, old.log)
    for array, stored in zip(new._state, (*old._state[:6], *old._state[8:]), strict=True):
        array[:] = stored
    new.tally[loop.IS_WATCHED] = 0
    new.guard[:, : screening.IS_HOLDING] = old.guard[:, : screening.IS_HOLDING]
    new.guard[:, screening.SAME :] = old.guard[:, _SAME:]
    new.guard[:, screening.ODD] = 0
    new.readings[:] = new.knots[:, : len(new.names)]
    return new


def _blend(old: Blend, setup: Setup, unplanned: Blend | None) -> Blend:
    stored, members = vars(old)["ledger"], [slot.member for slot in old.slots]
    new = Blend(setup, members, old.estimator, int(stored["pace"][origins.MOST]), unplanned)
    new.resting, weighting, cell = old.resting, new.weighting, stored["cell"]
    new.state.pace[origins.SPARSE] = stored["pace"][origins.SPARSE]
    for name in ("weight", "squares", "loss", "failed"):
        getattr(weighting, name)[:] = stored[name][: len(getattr(weighting, name))]
    weighting.cell[:] = cell[:, [_COUNT, _SQUARE, _LOSS_COUNT, _LAST_ROW]]
    sizes = new.state.intervals.cell
    sizes[intervals.COUNT] = cell[:, _COUNT].round()
    sizes[[intervals.USUAL, intervals.RECENT]] = cell[:, _WIDTH]
    sizes[intervals.FACTOR] = stored["normal_factor"] * np.exp(cell[:, _LOG_FACTOR])
    return new


def _start_statistics(blend: Blend, history: History) -> None:
    statistics, C = blend.state.statistics, history.channels
    if not history.count:
        return
    squares, held = blend.weighting.weight[-1], np.nan_to_num(blend.weighting.squares[0])
    sizes = blend.state.intervals.cell[intervals.USUAL, :C]
    values = history.values[history.span(history.oldest), :C]
    own, cell = statistics.one_step, statistics.fallback.cell
    own[:, one_step.SEEN], own[:, one_step.USUAL] = min(history.count, one_step.MEMORY), squares[:C]
    own[:, [one_step.FAST, one_step.MID, one_step.SLOW]] = sizes[:, None]
    own[:, one_step.MEAN], own[:, one_step.VARIANCE] = values.mean(axis=0), values.var(axis=0)
    cell[[fallback.USUAL_PUBLISHED, fallback.RECENT_MODELS]] = squares
    cell[[fallback.USUAL_HELD, fallback.RECENT_SIMPLE]] = held
    statistics.fallback.channel[:, fallback.STEP_SIMPLE] = held[:C]
    change.await_relearning(statistics.change, history.count, was_false=False)
