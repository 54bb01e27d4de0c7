"""What is learnt from every row, whether or not a forecast for it was kept."""

from typing import NamedTuple

import numpy as np

from streamer.arrays import Codes, Floats
from streamer.kernels.blend.change import CHANGE_FIELDS, watch_for_change
from streamer.kernels.blend.fallback import (
    Fallback,
    become_wary,
    is_troubled,
    judge_step,
    new_fallback,
    startle,
)
from streamer.kernels.blend.one_step import (
    MODELS,
    OUTLIER,
    PUBLISHED,
    SHOCK,
    follow_errors,
    new_one_step,
)
from streamer.kernels.blend.saturation import follow_saturation, new_saturation
from streamer.kernels.blend.trends import Trends, follow_trends, new_trends, restart_trends
from streamer.kernels.blend.trust import LATEST, follow_members, new_trust
from streamer.kernels.jit import inner
from streamer.kernels.provenance import MEASURED


class RowStatistics(NamedTuple):
    """The blend for plans reads that of the other blend."""

    one_step: Floats  # (C, ONE_STEP_FIELDS)
    trust: Floats  # (C, M, TRUST_FIELDS)
    trends: Trends
    fallback: Fallback
    saturation: Floats  # (C, 2, SATURATION_FIELDS)
    change: Floats  # (C, 2, CHANGE_FIELDS) at one step, and at a later one


def new_statistics(horizon: int, channels: int, members: int) -> RowStatistics:
    return RowStatistics(
        new_one_step(channels),
        new_trust(channels, members),
        new_trends(horizon, channels),
        new_fallback(horizon, channels),
        new_saturation(channels),
        np.zeros((channels, 2, CHANGE_FIELDS)),
    )


@inner
def follow_row(
    statistics: RowStatistics, values: Floats, sources: Codes, is_in_run: bool, row: int
) -> bool:
    """Learn from one row's values. Returns whether their one-step errors call for an alert."""
    fallback, calls = statistics.fallback, False
    for c in range(len(statistics.one_step)):
        own, x, is_measured = statistics.one_step[c], values[c], sources[c] == MEASURED
        size, move = abs(own[MODELS] - x), abs(statistics.trust[c, 0, LATEST] - x)
        if is_measured:
            follow_saturation(statistics.saturation, c, x, row)
        if is_measured and size + abs(own[PUBLISHED] - x) < 1e150:
            judge_step(fallback, c, own, x, row)
            follow_members(statistics.trust, c, x)
            if follow_errors(own, x, row):
                restart_trends(statistics.trends, c)
                startle(fallback, c, row)
            if is_in_run:
                become_wary(
                    fallback, c, row + watch_for_change(statistics.change[c, 0], size, move, row)
                )
        follow_trends(statistics.trends, c, x, is_measured)
        calls |= own[SHOCK] > OUTLIER or is_troubled(fallback, c, row)
    return calls
