"""Bring the learnt state of a released version's checkpoint up to today's, whole.

Networks, plant, window, weights, counters and users' members are kept as they are. What the release
did not have starts from what it did: the size of each interval, and each channel's usual errors.
"""

from typing import Any

import numpy as np

from streamer.arrays import Floats
from streamer.core.blend import Blend
from streamer.core.caveats import Caveats
from streamer.core.conditioner import Conditioner
from streamer.core.faults import FaultLog
from streamer.core.mender import Mender
from streamer.core.stream import Stream
from streamer.kernels import admit, change, fallback, guard, intervals, one_step, origins
from streamer.kernels.sources import FILLED
from streamer.models.contract import Setup
from streamer.models.dynamics.search import Finding
from streamer.models.dynamics.supervisor import Supervisor
from streamer.models.forecast.contest import Contest
from streamer.models.forecast.fit import Fit
from streamer.models.forecast.pacing import Pacing
from streamer.models.forecast.window import Window
from streamer.models.gram import GramRing
from streamer.models.history import History
from streamer.models.state import rebuild

RELEASED_CODE = "54fe8a50ed25f95d"  # the `code_digest` of 0.1.0

# Where 0.1.0 kept things: the entries of a blend's cell, and the fields of a column's guard.
_COUNT, _SQUARE, _WIDTH_COUNT, _WIDTH, _LOG_FACTOR, _LOSS_COUNT, _LAST_ROW = range(7)
_SAME = 22


def migrate(tree: Any, arrays: list[np.ndarray], *, defer_jobs: bool) -> Stream:
    built: dict[int, Any] = {}
    stream: Stream = rebuild(_without_ledgers(tree), arrays, built)
    for part in built.values():
        _add_fields(part)
    for part in built.values():
        if isinstance(part, Fit):  # after its ring
            part.contest = Contest(part.ring, part.horizon, part.channels)
    _rebuild_stages(stream)
    stream.rehost(defer_jobs)
    return stream


def _without_ledgers(node: Any) -> Any:
    """A ledger had other fields, so it is read as a plain dict."""
    if isinstance(node, list):
        return [_without_ledgers(item) for item in node]
    if not isinstance(node, dict):
        return node
    if node.get("class") == "streamer.kernels.ledger:Ledger":
        return {"dict": node["fields"]}
    return {key: _without_ledgers(item) for key, item in node.items()}


def _add_fields(part: Any) -> None:
    fields = getattr(part, "__dict__", {})
    match part:
        case History():
            fresh = History(part.channels, part.inputs, part.keep)
            fresh.readings[:], fresh.run[:] = part.values, part.intact
            fresh.sources[part.intact == 0] = FILLED
            fields |= vars(fresh) | fields
        case FaultLog():
            for name in ("counters", "_spent"):
                fields[name] = getattr(FaultLog(), name) | fields[name]
        case GramRing():
            part.fading = 1.0
        case Pacing():
            part.haste = 1
        case Fit():
            part.unjudged = fields.pop("unused")
        case Window():
            part.run = fields.pop("intact")
        case Supervisor() | Finding() if part.predictor is not None:
            part.predictor = _for_every_order(part.predictor)


def _for_every_order(predictor: Floats) -> Floats:
    """An input is held until all the lags of its one autoregression have been measured."""
    orders = np.zeros((*predictor.shape, predictor.shape[1]))
    orders[:, :, 0], orders[:, -1] = 1.0, predictor
    return orders


def _rebuild_stages(stream: Stream) -> None:
    pipeline = stream._pipeline
    forecaster, old = pipeline.forecaster, pipeline.conditioner
    setup = Setup(stream.channels, stream.inputs, stream.settings, bool(old.tally[admit.HAS_F]))
    pipeline.conditioner = _conditioner(old, setup)
    caveats, pipeline._is_shifted = Caveats(setup), False
    for name in ("unseen", "dead", "filled", "ages", "is_idle"):
        setattr(caveats, name, getattr(pipeline._caveats, name))
    caveats.update()
    free = forecaster.free = _blend(forecaster.free, setup, None)
    if forecaster.planned is not None:
        forecaster.planned = _blend(forecaster.planned, setup, free)
    pipeline._caveats = caveats
    pipeline._mender = Mender(pipeline.conditioner, stream.history, forecaster, caveats)
    _start_watch(free, stream.history)


def _conditioner(old: Conditioner, setup: Setup) -> Conditioner:
    new = Conditioner(setup, old.log)
    for array, stored in zip(new._state, (*old._state[:6], *old._state[8:]), strict=True):
        array[:] = stored
    new.tally[admit.IS_WATCHED] = 0
    new.guard[:, : guard.IS_HOLDING] = old.guard[:, : guard.IS_HOLDING]
    new.guard[:, guard.SAME :] = old.guard[:, _SAME:]
    new.guard[:, guard.ODD] = 0
    new.readings[:] = new.knots[:, : len(new.names)]
    return new


def _blend(old: Blend, setup: Setup, unplanned: Blend | None) -> Blend:
    stored, members = vars(old)["ledger"], [seat.member for seat in old.seats]
    new = Blend(setup, members, old.splitter, int(stored["pace"][origins.MOST]), unplanned)
    new.resting, ledger, cell = old.resting, new.ledger, stored["cell"]
    new.state.pace[origins.SPARSE] = stored["pace"][origins.SPARSE]
    for name in ("weight", "squares", "loss", "failed"):
        getattr(ledger, name)[:] = stored[name][: len(getattr(ledger, name))]
    ledger.cell[:] = cell[:, [_COUNT, _SQUARE, _LOSS_COUNT, _LAST_ROW]]
    sizes = new.state.intervals.cell
    sizes[intervals.COUNT] = cell[:, _COUNT].round()
    sizes[[intervals.USUAL, intervals.RECENT]] = cell[:, _WIDTH]
    sizes[intervals.FACTOR] = stored["normal_factor"] * np.exp(cell[:, _LOG_FACTOR])
    return new


def _start_watch(blend: Blend, history: History) -> None:
    watch, C = blend.state.watch, history.channels
    if not history.count:
        return
    squares, held = blend.ledger.weight[-1], np.nan_to_num(blend.ledger.squares[0])
    sizes = blend.state.intervals.cell[intervals.USUAL, :C]
    values = history.values[history.span(history.oldest), :C]
    own, cell = watch.one_step, watch.fallback.cell
    own[:, one_step.SEEN], own[:, one_step.USUAL] = min(history.count, one_step.MEMORY), squares[:C]
    own[:, [one_step.FAST, one_step.MID, one_step.SLOW]] = sizes[:, None]
    own[:, one_step.MEAN], own[:, one_step.VARIANCE] = values.mean(axis=0), values.var(axis=0)
    cell[[fallback.USUAL_PUBLISHED, fallback.RECENT_MODELS]] = squares
    cell[[fallback.USUAL_HELD, fallback.RECENT_SIMPLE]] = held
    watch.fallback.channel[:, fallback.STEP_SIMPLE] = held[:C]
    change.await_relearning(watch.change, history.count, was_false=False)
