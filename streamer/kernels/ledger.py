"""What the blend learns from a forecast once its outcome is known: weights, intervals, change.

Every horizon and channel (a cell) learns for itself. Member 0 is persistence.
"""

import math
from typing import NamedTuple

import numpy as np

from streamer.arrays import Flags, Floats, Ints
from streamer.kernels.packs import inner
from streamer.kernels.simd import LANES
from streamer.kernels.spans import read, write

LOSS_MEMORY = 0.5 ** (1 / 100)  # these count scored forecasts
ERROR_MEMORY = 0.98
WIDTH_MEMORY = 0.92
NORMAL_MEMORY = 0.5 ** (1 / 128)
ABSENT = 1.5  # a member with no forecast is taken to be this much worse than the blend
WORST = 40.0  # losses stop at this many times the least, so that a mended member soon returns
WILD = 30.0  # an error this many times the blend's, or no forecast, leaves a member out…
PROBATION = 3  # …until this many forecasts in a row were not wild
STACKED = 0.6  # the share of the weights that comes from stacking
FEWEST_FOR_BOUNDS = 4
LOWEST_ALARM = 24.0
YOUNG = 256  # rows before any alarm: until then searches come often anyway

COUNT, WIDTH_COUNT, WIDTH, LOG_FACTOR, LOSS_COUNT = range(5)  # of a cell
NORMAL, NORMAL_COUNT, EXCESS, CREST, PEAK, ONSET, ALARM = range(7)  # of a channel's watch


class Ledger(NamedTuple):
    """M members, H steps, C channels, and P forecasts that wait for their outcomes."""

    waiting: Floats  # (P, M + 2, H·C) the members' forecasts, the blend, its half-width
    origin: Ints  # (P + 1,) of each; the last entry counts them
    weight: Floats  # (M + 2, H·C) the weights, the blend's mean squared error, its half-width
    loss: Floats  # (H·C, M + 4, M padded) see `mature`
    cell: Floats  # (H·C, 5)
    watch: Floats  # (C, 7)
    failed: Flags  # (M,) gave a value that is not finite
    coverage: float
    normal_factor: float  # half-width over mean absolute error, were the errors Gaussian


@inner
def mature(ledger: Ledger, values: Floats, at: int, row: int) -> None:
    """Learn from every waiting forecast that was made for this row, which is values[at].

    A cell's `loss` holds S, the running products of the members' errors; then their mean squared
    errors, the stacking variables, the newest errors, and how long each is still left out.
    """
    waiting, weight, loss, cell = ledger.waiting, ledger.weight, ledger.loss, ledger.cell
    M, C = len(weight) - 2, len(ledger.watch)
    for slot in range(len(waiting)):
        h = row - ledger.origin[slot] - 1
        if not 0 <= h * C < len(cell):
            continue
        for c in range(C):
            j, truth = h * C + c, values[at, c]
            miss = waiting[slot, M, j] - truth
            most = max(100 * math.sqrt(weight[M, j]), 10 * abs(waiting[slot, 0, j] - truth))
            missed = abs(miss) > waiting[slot, M + 1, j]
            miss = min(abs(miss), most, 1e150) * math.copysign(1, miss)
            cell[j, COUNT] = ERROR_MEMORY * cell[j, COUNT] + 1
            rate = 1 / cell[j, COUNT]
            weight[M, j] += rate * (miss * miss - weight[M, j])
            # Errors count in units of the blend's, so that no one stretch rules the weights.
            scale = 1 / math.sqrt(0.2 * miss * miss + weight[M, j] + 1e-300)
            is_calm = cell[j, LOSS_COUNT] > 64 and (row + j) * 0x9E3779B9 >> 16 & 3 > 0
            for a in range(M):
                error = waiting[slot, a, j] - truth
                if abs(error) < 1e150:
                    square = loss[j, M, a]
                    loss[j, M, a] = (
                        square + rate * (error * error - square) if square >= 0 else error * error
                    )
                else:
                    error, loss[j, M, a] = ABSENT * miss, np.nan
                loss[j, M + 2, a] = min(max(error * scale, -WILD), WILD)
                is_trusted = loss[j, M, a] >= 0 and (a == 0 or abs(error * scale) < WILD)
                is_calm &= is_trusted or weight[a, j] == 0
                loss[j, M + 3, a] = loss[j, M + 3, a] - 1 if is_trusted else PROBATION
            cell[j, LOSS_COUNT] = LOSS_MEMORY * cell[j, LOSS_COUNT] + 1
            _add_products(loss, j, M)
            if not is_calm:  # settled weights move slowly, so one outcome in four updates them
                _weigh(loss, j, 0.03 + 1 / cell[j, LOSS_COUNT], weight)
            was_bounded = waiting[slot, M + 1, j] > 0 or missed
            weight[M + 1, j] = ledger.normal_factor * _half_width(
                cell,
                j,
                abs(miss),
                was_bounded * (missed - 1 + ledger.coverage) * _pace(ledger.coverage, h),
            )
            if h == 0:
                _watch(ledger.watch, c, abs(miss), row)


@inner
def _add_products(loss: Floats, j: int, M: int) -> None:
    wide = loss.shape[2]
    first = j * loss.shape[1] * wide
    for b in range(first, first + wide, LANES):
        errors = read(loss, b + (M + 2) * wide)
        for a in range(M):
            write(
                loss,
                b + a * wide,
                LOSS_MEMORY * read(loss, b + a * wide) + loss[j, M + 2, a] * errors,
            )


@inner
def _weigh(loss: Floats, j: int, shrink: float, weight: Floats) -> None:
    """Mix weights ∝ loss⁻³ with the least-squares weights on the simplex.

    The second are z / Σz for the z ≥ 0 that minimises ½ zᵀSz − Σz. One sweep of coordinate
    descent is enough to follow S, and `shrink` raises its diagonal.
    """
    M = len(weight) - 2
    Z = M + 1
    least = np.inf
    for a in range(M):
        loss[j, a, a] += 1e-9
        least = min(least, loss[j, a, a] if loss[j, M + 3, a] <= 0 else np.inf)
    for a in range(M):
        if loss[j, a, a] > 2 * WORST * least:
            factor = math.sqrt(WORST * least / loss[j, a, a])
            for b in range(M):
                loss[j, a, b] *= factor
                loss[j, b, a] *= factor
    stacked = ranked = 1e-300
    for a in range(M):
        own = loss[j, a, a]
        loss[j, Z, a] = weight[a, j] = 0.0
        if own < 0.5 * WORST * least and loss[j, M + 3, a] <= 0:
            pull, inverse = 1.0, 1 / own
            for b in range(M):
                pull -= loss[j, a, b] * loss[j, Z, b]
            loss[j, Z, a] = max(0.0, pull * inverse / (1 + shrink))
            weight[a, j] = (least * inverse) ** 3
            stacked, ranked = stacked + loss[j, Z, a], ranked + weight[a, j]
    stacked, ranked = STACKED / stacked, (1 - STACKED) / ranked
    for a in range(M):
        weight[a, j] = ranked * weight[a, j] + stacked * loss[j, Z, a]


@inner
def _pace(coverage: float, h: int) -> float:
    """How far one outcome moves the log of an interval's factor. Late feedback must be gentler."""
    return 0.012 / (coverage * (1 - coverage)) ** 0.5 * (1 + 2 / math.sqrt(h + 1))


@inner
def _half_width(cell: Floats, j: int, size: float, step: float) -> float:
    """The recent mean absolute error, times a factor that grows on each miss and shrinks between."""
    cell[j, WIDTH_COUNT] = WIDTH_MEMORY * cell[j, WIDTH_COUNT] + 1
    cell[j, WIDTH] += (size - cell[j, WIDTH]) / cell[j, WIDTH_COUNT]
    cell[j, LOG_FACTOR] = min(max(cell[j, LOG_FACTOR] + step, -6.0), 4.0)
    if cell[j, COUNT] < FEWEST_FOR_BOUNDS - 0.5:
        return np.nan
    return math.exp(cell[j, LOG_FACTOR]) * cell[j, WIDTH]


@inner
def _watch(watch: Floats, c: int, size: float, row: int) -> None:
    """A CUSUM of how far one-step errors exceed their normal size, on a log scale.

    Some signals are hard at times by nature, so the alarm level is also twice any past excess.
    """
    normal, count = watch[c, NORMAL], NORMAL_MEMORY * watch[c, NORMAL_COUNT] + 1
    is_young = count < 32
    watch[c, NORMAL] += ((size if is_young else min(size, 8 * normal)) - normal) / count
    watch[c, NORMAL_COUNT] = count
    if is_young or row < YOUNG:
        return
    excess = watch[c, EXCESS] + math.log(min(0.1 + size / (normal + 1e-300), 12.0)) - 0.6
    if watch[c, EXCESS] == 0:
        watch[c, PEAK] = max(watch[c, PEAK], watch[c, CREST])
        watch[c, ONSET], watch[c, CREST] = row, 0.0
    watch[c, EXCESS], watch[c, CREST] = max(excess, 0.0), max(excess, watch[c, CREST])
    watch[c, PEAK] *= 0.9998
    if excess > max(LOWEST_ALARM, 2 * watch[c, PEAK]):
        watch[c, ALARM] = watch[c, ONSET]
        watch[c, EXCESS] = watch[c, NORMAL_COUNT] = 0.0
