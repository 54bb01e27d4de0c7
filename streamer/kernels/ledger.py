"""What the blend learns from a forecast once its outcome is known: weights, intervals, change.

Every horizon and channel (a cell) learns for itself. Member 0 is persistence.
"""

import math
from typing import NamedTuple

import numpy as np

from streamer.arrays import Flags, Floats, Ints
from streamer.kernels.jit import inner, kernel
from streamer.kernels.packs import read, write
from streamer.kernels.simd import LANES

LOSS_MEMORY, SHORT_MEMORY = 0.5 ** (1 / 100), 0.5 ** (1 / 20)  # these count scored forecasts
ERROR_MEMORY = 0.98
WIDTH_MEMORY = 0.92
NORMAL_MEMORY = 0.5 ** (1 / 128)
ABSENT = 1.5  # a member with no forecast is taken to be this much worse than the blend
WORST = 40.0  # losses stop near this many times the least, so that a mended member soon returns,
GRUDGE = 2.0  # …or near this many times what its latest errors, beside the leader's, would give
WILD = 30.0  # an error this many times the blend's, or no forecast, leaves a member out…
PROBATION = 3  # …until this many forecasts in a row were not wild
STREAK = 24  # rows, and two horizons, with a third of the blend's error show its past to be stale
STACKED = 0.6  # the share of the weights that comes from stacking
FEWEST_FOR_BOUNDS = 4
LOWEST_ALARM = 24.0
YOUNG = 1024  # rows before any alarm: until then much is new, and searches come often anyway
SLIGHT = 3e-3  # errors below this share of persistence's raise no alarm, however they have grown

# The entries of a cell; the rows of its `loss` below the first M; the entries of a channel's watch.
COUNT, SQUARE, WIDTH_COUNT, WIDTH, LOG_FACTOR, LOSS_COUNT, LAST_ROW, CELL_SIZE = range(8)
STACKING, ERRORS, LEFT_OUT, STREAKS, LATELY, EXTRA_ROWS = range(6)
NORMAL, NORMAL_COUNT, EXCESS, CREST, PEAK, ONSET, ALARM, WATCH_SIZE = range(8)
# The entries of the pace. One scored origin in SPARSE is examined, or all while ALERT is set.
LEAST, MOST, SPARSE, ALERT = range(4)


class Ledger(NamedTuple):
    """M members, H steps, C channels, and P forecasts that wait for their outcomes."""

    waiting: Floats  # (P, M + 2, H·C) the members' forecasts, the blend, its half-width
    origin: Ints  # (P + 1,) of each; the last entry counts them
    examined: Flags  # (P,) whether it holds every member's forecast, or only persistence's
    pace: Ints
    weight: Floats  # (M + 2, H·C) the weights, the blend's usual squared error, its half-width
    squares: Floats  # (M, H·C) each member's recent squared error
    loss: Floats  # (H·C, M + EXTRA_ROWS, M padded) S, the running products of members' errors
    cell: Floats  # (H·C, CELL_SIZE)
    watch: Floats  # (C, WATCH_SIZE)
    failed: Flags  # (M,) gave a value that is not finite
    votes: Floats  # (M,) in a dispute. The awake forecasts of a member share one
    coverage: float
    normal_factor: float  # half-width over mean absolute error, to start from


@inner
def mature(ledger: Ledger, values: Floats, at: int, row: int, awake: int) -> None:
    """Learn from every waiting forecast that was made for this row, which is values[at]."""
    waiting, weight, loss, cell = ledger.waiting, ledger.weight, ledger.loss, ledger.cell
    M, C, coverage, squares = len(weight) - 2, len(ledger.watch), ledger.coverage, ledger.squares
    for slot in range(len(waiting)):
        h = row - ledger.origin[slot] - 1
        if not 0 <= h * C < len(cell):
            continue
        for c in range(C):
            j, truth = h * C + c, values[at, c]
            miss, half = abs(waiting[slot, M, j] - truth), waiting[slot, M + 1, j]
            # Late feedback must be gentler. Errors grow by nature while the first models arrive.
            pace = 0.04 * (1 + 2 / math.sqrt(h + 1)) * (half > 0 or miss > half) * (row - h > 64)
            step = pace * ((miss > half) - 1 + coverage)
            if step > 0 and miss < (1 - 10 * (1 - coverage)) * weight[M + 1, j]:
                step = 0.0  # already made up for; at a high coverage a step takes long to undo
            # One absurd forecast must not widen the intervals for thousands of rows.
            most = max(100 * math.sqrt(weight[M, j]), 10 * abs(waiting[slot, 0, j] - truth))
            miss = min(miss, most, 1e150)
            cell[j, COUNT] = ERROR_MEMORY * cell[j, COUNT] + 1
            rate = 1 / cell[j, COUNT]
            cell[j, SQUARE] += rate * (miss * miss - cell[j, SQUARE])
            weight[M, j] += rate * (miss * miss - weight[M, j])
            weight[M + 1, j] = ledger.normal_factor * _half_width(cell, j, miss, step)
            if h == 0:
                _watch(ledger.watch, c, miss, SLIGHT * math.sqrt(squares[0, j]), row)
            if not ledger.examined[slot]:
                square = min(abs(waiting[slot, 0, j] - truth), 1e150) ** 2
                squares[0, j] += rate * (square - squares[0, j])
                continue
            rows, cell[j, LAST_ROW] = min(row - cell[j, LAST_ROW], 5.0), row
            is_calm, streak = _score_members(
                waiting, slot, j, truth, miss, rate, rows, weight, squares, loss
            )
            if (
                streak < 0 and cell[j, LOSS_COUNT] == 0
            ):  # there is nothing yet to compare with persistence
                continue
            is_stale = streak >= STREAK + 2 * min(h, 32)
            memory = 0.5 if is_stale else LOSS_MEMORY
            if is_stale:
                weight[M, j] += 0.5 * (miss * miss - weight[M, j])
            cell[j, LOSS_COUNT] = memory * cell[j, LOSS_COUNT] + 1
            _add_products(loss, j, M, memory)
            # Settled weights move slowly, so one outcome in four updates them.
            if not (is_calm and cell[j, LOSS_COUNT] > 64 and (row + j) * 0x9E3779B9 >> 16 & 3):
                _weigh(loss, j, h, cell[j, LOSS_COUNT], awake, weight)


@kernel
def reweigh(ledger: Ledger, awake: int) -> None:
    """Share the weights out among other forecasts."""
    for j in range(len(ledger.cell)):
        if ledger.cell[j, LOSS_COUNT]:
            h = j // len(ledger.watch)
            _weigh(ledger.loss, j, h, ledger.cell[j, LOSS_COUNT], awake, ledger.weight)


@kernel
def foresee(ledger: Ledger, cells: Ints, awake: int) -> Floats:
    """The log of the recent error in some cells, had only these forecasts been blended."""
    M, C = len(ledger.failed), len(ledger.watch)
    errors, weight = np.empty(len(cells)), np.empty((M + 2, 1))
    for i, j in enumerate(cells):
        loss = ledger.loss[j : j + 1].copy()
        for _ in range(3):
            _weigh(loss, 0, j // C, max(ledger.cell[j, LOSS_COUNT], 1.0), awake, weight)
        square = total = 1e-300
        for a in range(M):
            weight[a, 0] *= awake >> a & 1
            total += weight[a, 0]
            for b in range(a + 1):
                square += (1 + (b < a)) * weight[a, 0] * weight[b, 0] * loss[0, a, b]
        errors[i] = math.log(abs(square)) / 2 - math.log(total)
    return errors


@inner
def _score_members(
    waiting: Floats,
    slot: int,
    j: int,
    truth: float,
    miss: float,
    rate: float,
    rows: float,
    weight: Floats,
    squares: Floats,
    loss: Floats,
) -> tuple[bool, float]:
    """Note each member's error. Are all with weight trusted, and what is the best streak?"""
    M = len(weight) - 2
    # Errors count in units of the blend's, so that no one stretch rules the weights.
    scale = 1 / math.sqrt(0.2 * miss * miss + weight[M, j] + 1e-300)
    is_calm, streak = True, -1.0
    for a in range(M):
        error, square = waiting[slot, a, j] - truth, squares[a, j]
        is_present = abs(error) < 1e150
        if is_present:
            square = square + rate * (error * error - square) if square >= 0 else error * error
        else:
            error, square = math.copysign(ABSENT * miss, waiting[slot, M, j] - truth), np.nan
        is_trusted = is_present and (a == 0 or abs(error * scale) < WILD)
        # A member that copies a flat stretch exactly has no streak: persistence does as much.
        is_ahead = 3 * abs(error) < miss and waiting[slot, 0, j] != truth
        squares[a, j] = square
        loss[j, M + ERRORS, a] = scaled = min(max(error * scale, -WILD), WILD)
        loss[j, M + LATELY, a] = SHORT_MEMORY * loss[j, M + LATELY, a] + scaled * scaled
        loss[j, M + LEFT_OUT, a] = loss[j, M + LEFT_OUT, a] - 1 if is_trusted else PROBATION
        loss[j, M + STREAKS, a] = (loss[j, M + STREAKS, a] + rows) * is_ahead
        is_calm &= is_trusted or weight[a, j] < 1e-15
        if a and is_present:
            streak = max(streak, loss[j, M + STREAKS, a])
    return is_calm, streak


@inner
def _doubt(h: int, outcomes: float) -> float:
    """How much better than persistence luck alone can make a member look, as a share of its loss.

    Errors h steps ahead overlap, so there are fewer independent ones.
    """
    return min(1.0, 2 * math.sqrt(min(h + 1, 32) / outcomes))


@inner
def _add_products(loss: Floats, j: int, M: int, memory: float) -> None:
    wide = loss.shape[2]
    first = j * loss.shape[1] * wide
    for b in range(first, first + wide, LANES):
        errors = read(loss, b + (M + ERRORS) * wide)
        for a in range(M):
            write(
                loss,
                b + a * wide,
                memory * read(loss, b + a * wide) + loss[j, M + ERRORS, a] * errors,
            )


@inner
def _weigh(loss: Floats, j: int, h: int, outcomes: float, awake: int, weight: Floats) -> None:
    """Mix weights ∝ loss⁻³ with the least-squares weights on the simplex.

    The second are z / Σz for the z ≥ 0 that minimises ½ zᵀSz − Σz. One sweep of coordinate
    descent is enough to follow S, `shrink` raises its diagonal, and `doubt` favours persistence.
    """
    M, shrink, doubt = len(weight) - 2, 0.03 + 1 / outcomes, _doubt(h, outcomes)
    Z = M + STACKING
    least, recent = np.inf, 0.0
    for a in range(M):
        loss[j, a, a] += 1e-9
        if loss[j, a, a] < least and loss[j, M + LEFT_OUT, a] <= 0 and awake >> a & 1:
            least, recent = loss[j, a, a], loss[j, M + LATELY, a]
    for a in range(M):
        lately = GRUDGE * loss[j, M + LATELY, a] / recent
        most = least * (max(lately, 1.0) if lately < WORST else WORST)
        if loss[j, a, a] > 2 * most:
            factor = math.sqrt(most / loss[j, a, a])
            for b in range(M):
                loss[j, a, b] *= factor
                loss[j, b, a] *= factor
    stacked = ranked = 1e-300
    doubt *= min(1.0, least / loss[j, 0, 0]) ** 3  # a member that is far ahead is not just lucky
    for a in range(M):
        own = loss[j, a, a]
        loss[j, Z, a] = weight[a, j] = 0.0
        if loss[j, M + LEFT_OUT, a] > 0:
            continue
        if own >= 0.5 * WORST * least or not awake >> a & 1:  # ranked, in case all the rest fail
            weight[a, j] = 1e-15 * min(least / own, 1.0) ** 3
        else:
            pull, inverse = 1.0 + (a == 0) * doubt / 2, 1 / own
            for b in range(M):
                pull -= loss[j, a, b] * loss[j, Z, b]
            loss[j, Z, a] = max(0.0, pull * inverse / (1 + shrink))
            weight[a, j] = (least * inverse * (1.0 + (a == 0) * doubt)) ** 3
            stacked, ranked = stacked + loss[j, Z, a], ranked + weight[a, j]
    stacked, ranked = STACKED / stacked, (1 - STACKED) / ranked
    for a in range(M):
        weight[a, j] = ranked * weight[a, j] + stacked * loss[j, Z, a]


@inner
def _half_width(cell: Floats, j: int, size: float, step: float) -> float:
    """The recent mean absolute error, times a factor that a miss raises and a hit lowers."""
    cell[j, WIDTH_COUNT] = WIDTH_MEMORY * cell[j, WIDTH_COUNT] + 1
    cell[j, WIDTH] += (size - cell[j, WIDTH]) / cell[j, WIDTH_COUNT]
    cell[j, LOG_FACTOR] = min(max(cell[j, LOG_FACTOR] + step, -6.0), 4.0)
    if cell[j, COUNT] < FEWEST_FOR_BOUNDS - 0.5:
        return np.nan
    return float(math.exp(cell[j, LOG_FACTOR]) * cell[j, WIDTH])


@inner
def _watch(watch: Floats, c: int, size: float, slight: float, row: int) -> None:
    """A CUSUM of how far one-step errors exceed their normal size, on a log scale.

    Some signals are hard at times by nature, so the alarm level is also twice any past excess.
    """
    normal, count = watch[c, NORMAL], NORMAL_MEMORY * watch[c, NORMAL_COUNT] + 1
    is_young = count < 32
    watch[c, NORMAL] += ((size if is_young else min(size, 8 * normal)) - normal) / count
    watch[c, NORMAL_COUNT] = count
    if is_young:
        return
    excess = watch[c, EXCESS] + math.log(min(0.1 + size / (normal + slight + 1e-300), 12.0)) - 0.6
    if watch[c, EXCESS] == 0:
        watch[c, PEAK] = max(watch[c, PEAK], watch[c, CREST])
        watch[c, ONSET], watch[c, CREST] = row, 0.0
    watch[c, EXCESS], watch[c, CREST] = max(excess, 0.0), max(excess, watch[c, CREST])
    watch[c, PEAK] *= 0.9998
    if row >= YOUNG and excess > max(LOWEST_ALARM, 2 * watch[c, PEAK]):
        watch[c, ALARM] = watch[c, ONSET]
        watch[c, EXCESS] = watch[c, NORMAL_COUNT] = 0.0
