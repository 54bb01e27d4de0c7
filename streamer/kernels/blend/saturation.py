"""A floor or ceiling at which a channel keeps coming to rest, such as zero for solar power.

The extreme of a signal that merely passes by is never met again exactly. So an extreme counts once
the channel has come back to that very value several times, from well away, and until it is crossed.
"""

import numpy as np

from streamer.arrays import Floats
from streamer.kernels.jit import inner

EXTREME, VISITS, IS_AWAY, VISITED, LIMIT, SATURATION_FIELDS = range(6)
FLOOR, CEILING = range(2)  # the ceiling is kept as the floor of −x
FEWEST_VISITS = 3  # a coarse sensor's noise can touch the same extreme twice by chance
AWAY = 0.1  # of the range, so that flickering between two steps of a sensor is a single visit
FORGOTTEN = 4096  # rows after which an extreme that was never confirmed gives way to a newer one


def new_saturation(channels: int) -> Floats:
    saturation = np.zeros((channels, 2, SATURATION_FIELDS))
    saturation[:, :, EXTREME], saturation[:, :, LIMIT] = np.inf, -np.inf
    return saturation


@inner
def follow_saturation(saturation: Floats, c: int, x: float, row: int) -> None:
    span = -saturation[c, FLOOR, EXTREME] - saturation[c, CEILING, EXTREME]
    for side in range(2):
        own, z = saturation[c, side], -x if side else x
        if z < own[EXTREME] or (own[VISITS] < FEWEST_VISITS and row > own[VISITED] + FORGOTTEN):
            own[EXTREME], own[VISITS], own[IS_AWAY], own[VISITED], own[LIMIT] = (
                z,
                1,
                0,
                row,
                -np.inf,
            )
        elif z == own[EXTREME]:
            own[VISITS], own[IS_AWAY], own[VISITED] = own[VISITS] + own[IS_AWAY], 0, row
            own[LIMIT] = z if own[VISITS] >= FEWEST_VISITS else -np.inf
        elif z > own[EXTREME] + AWAY * span:
            own[IS_AWAY] = 1


@inner
def saturate(saturation: Floats, path: Floats) -> None:
    """Keep a path of cells within each channel's floor and ceiling. NaN stays NaN."""
    for c in range(len(saturation)):
        low, high = saturation[c, FLOOR, LIMIT], -saturation[c, CEILING, LIMIT]
        if low > -np.inf or high < np.inf:
            for j in range(c, len(path), len(saturation)):
                path[j] = low if path[j] < low else high if path[j] > high else path[j]
