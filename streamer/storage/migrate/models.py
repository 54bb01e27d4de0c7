"""Gives the models and the history of 0.1.0 the fields that they have today."""

from typing import Any

import numpy as np

from streamer.arrays import Floats
from streamer.kernels.provenance import FILLED
from streamer.models.dynamics.identify.job import Finding
from streamer.models.dynamics.track.supervisor import Supervisor
from streamer.models.gram import GramRing
from streamer.models.history import History
from streamer.models.members.memory_contest import MemoryContest
from streamer.models.members.pacing import Pacing
from streamer.models.members.readout import Fit
from streamer.models.members.training_rows import TrainingRows


def migrate_models(parts: list[Any]) -> None:
    """`parts` are all the objects of a stream, as they were stored."""
    for part in parts:
        _add_fields(part)
    for part in parts:
        if isinstance(part, Fit):  # its ring must be up to date first
            part.contest = MemoryContest(part.ring, part.horizon, part.channels)


def _add_fields(part: Any) -> None:
    fields = getattr(part, "__dict__", {})
    match part:
        case History():
            fresh = History(part.channels, part.inputs, part.keep)
            fresh.readings[:], fresh.run[:] = part.values, part.intact
            fresh.sources[part.intact == 0] = FILLED
            fields |= vars(fresh) | fields
        case GramRing():
            part.fading = 1.0
        case Pacing():
            part.haste = 1
        case Fit():
            part.unjudged = fields.pop("unused")
        case TrainingRows():
            part.run = fields.pop("intact")
        case Supervisor() | Finding() if part.predictor is not None:
            part.predictor = _for_every_order(part.predictor)


def _for_every_order(predictor: Floats) -> Floats:
    """An input is held until all the lags of its one autoregression have been measured."""
    orders = np.zeros((*predictor.shape, predictor.shape[1]))
    orders[:, :, 0], orders[:, -1] = 1.0, predictor
    return orders
