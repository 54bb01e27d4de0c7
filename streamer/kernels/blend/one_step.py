"""What each row tells of a channel: how large its one-step errors are, and whether that is new."""

import math

import numpy as np

from streamer.arrays import Floats
from streamer.kernels.jit import inner

(
    MODELS, SIMPLE, PUBLISHED,  # the forecasts from the newest row
    SEEN,  # errors so far, up to MEMORY
    USUAL,  # the published forecast's usual squared error
    FAST, MID, SLOW,  # its mean absolute error over about 3, 20 and MEMORY rows
    MEAN, VARIANCE,  # of the values
    PEAK,  # the largest squared error of the models that this signal is known for
    SHOCK,  # a recent one beyond that, over the usual one
    SHOCKED,  # the last row that had one
    ONE_STEP_FIELDS,
) = range(14)  # fmt: skip
MEMORY = 128  # rows
FEWEST = 8  # errors, before any is called unusual
OUTLIER = 25.0  # times the usual squared error: five standard deviations
UNHEARD_OF = 6.0  # times the peak: normal errors would have to reach seven standard deviations
PEAK_MEMORY = 0.997  # a row, so that a heartbeat every few hundred rows is no shock


def new_one_step(channels: int) -> Floats:
    one_step = np.zeros((channels, ONE_STEP_FIELDS))
    one_step[:, [MODELS, SIMPLE, PUBLISHED]], one_step[:, SHOCKED] = np.nan, -np.inf
    return one_step


@inner
def robust_mean(usual: float, square: float, count: float, peak: float = 0.0) -> float:
    """The next running mean of squared errors. A few wild ones, beyond `peak`, hardly move it."""
    if count > FEWEST and usual:
        square = min(square, max(OUTLIER * usual, peak))
    return usual + (square - usual) / count


@inner
def next_shock(shock: float, ratio: float) -> float:
    """A squared error over the usual one. It rises at once; its log falls by a quarter a row."""
    faded = math.sqrt(shock * math.sqrt(shock)) if shock > 1.5 else 1.0
    return max(faded, min(ratio, 1e100))


@inner
def follow_errors(own: Floats, x: float, row: int) -> bool:
    """Take a channel's value. Returns whether something new has begun.

    One shock may be just a hard moment. It takes two within three rows, or an UNHEARD_OF one.
    """
    miss, square, usual = abs(own[PUBLISHED] - x), (own[MODELS] - x) ** 2, own[USUAL]
    own[SEEN] = seen = min(own[SEEN] + 1, MEMORY)
    own[USUAL] = robust_mean(usual, miss * miss, seen, own[PEAK])
    own[FAST] += 0.3 * (miss - own[FAST])
    own[MID] += max(0.05, 1 / seen) * (miss - own[MID])
    own[SLOW] = robust_mean(own[SLOW], miss, seen, math.sqrt(own[PEAK]))
    offset, rate = x - own[MEAN], 1 / (seen if seen < MEMORY else 4 * MEMORY)
    own[MEAN] += rate * offset
    own[VARIANCE] += rate * (offset * (x - own[MEAN]) - own[VARIANCE])

    is_shock = seen > FEWEST and square > max(OUTLIER * usual, own[PEAK])
    own[SHOCK] = next_shock(own[SHOCK], square / (usual + 1e-300) if is_shock else 0.0)
    is_new = is_shock and (row <= own[SHOCKED] + 2 or square > UNHEARD_OF * own[PEAK])
    own[PEAK] = max(PEAK_MEMORY * own[PEAK], min(square, 2 * max(own[PEAK], usual)))
    own[SHOCKED] = row if is_shock else own[SHOCKED]
    return bool(is_new)
