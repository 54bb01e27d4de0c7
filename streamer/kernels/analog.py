"""Forecasts from what followed the nearest past states."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamer.arrays import Floats, Ints
from streamer.kernels.jit import kernel
from streamer.kernels.lags import Bank, cumulate, read_boxes
from streamer.kernels.simd import PAGE, matvec, page_matvec

NEIGHBOURS = 24
RIDGE = 3e-3  # of the local fit, as a share of the neighbours' mean squared distance
EMPTY = 1e30

Singles = NDArray[np.float32]


class Library(NamedTuple):
    """Past states v = b·P, in single precision: they only have to be ranked."""

    project: Floats  # P: (boxes, k + 2, padded)
    pages: Singles  # (pages, k + 1, PAGE): −2v, then ‖v‖², or EMPTY
    states: Floats  # (pages · PAGE, k, padded) v in full, for the local fit
    row: Ints  # (pages · PAGE,) the row of each state


@kernel
def shelve(library: Library, boxes: Floats, rows: Ints, stored: int) -> None:
    """Put the states of some rows over the oldest, when `stored` have been put before them."""
    pages, k = len(library.pages), library.pages.shape[1] - 1
    v = np.empty(library.project.shape[1])
    for i in range(len(rows)):
        page = (stored + i) // PAGE % pages
        # Each page is turned, so that like phases of a cycle seldom share a lane.
        lane = (stored + i + (page * page * 0x9E3779B9 >> 16)) % PAGE
        matvec(library.project, boxes[i], v)
        square = 0.0
        for j in range(k):
            state = min(max(v[j], -1e12), 1e12)
            library.states[page * PAGE + lane, j] = state
            library.pages[page, j, lane] = -2 * state
            square += state * state
        library.pages[page, k, lane] = square
        library.row[page * PAGE + lane] = rows[i]


@kernel
def forecast_analogs(
    bank: Bank,
    library: Library,
    stored: int,
    values: Floats,
    base: int,
    oldest: int,
    origins: Ints,
    out: Floats,
) -> None:
    """out[0] is the neighbours' mean future; out[1] fits their increments linearly in v."""
    _, _, H, C = out.shape
    span, D, n = bank.edges[-1], values.shape[1], min(NEIGHBOURS, stored)
    k, wide = library.pages.shape[1] - 1, library.states.shape[1]
    S, boxes = np.empty((span + 1, len(bank.columns))), np.empty(len(library.project))
    v, probe = np.empty(library.project.shape[1]), np.ones(k + 1, np.float32)
    slot, offset, work = np.zeros(n, np.int64), np.zeros((n, wide)), np.empty((k + 3, max(n, wide)))
    distance, near, linear = np.empty(n), np.empty(n), np.empty(n)
    levels, moves, flat = np.empty(H * D), np.empty(H * D), values.reshape(-1)
    for o in range(len(origins)):
        at = origins[o] - base
        cumulate(bank, values, oldest - base, at, span, S)
        read_boxes(bank.edges, S, span, boxes)
        matvec(library.project, boxes, v)
        for j in range(k):
            probe[j] = v[j] = min(max(v[j], -1e12), 1e12)
        _find_nearest(library.pages[: -(-stored // PAGE)], probe, slot)
        least, mean = np.inf, 0.0
        for i in range(n):
            distance[i] = 1e-30
            for j in range(k):
                offset[i, j] = library.states[slot[i], j] - v[j]
                distance[i] += offset[i, j] * offset[i, j]
            least = min(least, distance[i])
            mean += distance[i] * (i < (n + 1) // 2) / ((n + 1) // 2)
        _kernel_weights(distance, least, least, near)
        _kernel_weights(distance, least, mean, linear)
        _fit_locally(offset, distance, k, work, linear)
        for j in range(H * D):
            levels[j] = moves[j] = 0.0
        for i in range(n):
            then = max(library.row[slot[i]], oldest) - base
            future = flat[(then + 1) * D : (then + 1 + H) * D]
            for j in range(H * D):
                levels[j] += near[i] * future[j]
                moves[j] += linear[i] * future[j]
        for c in range(C):
            start = 0.0
            for i in range(n):
                start += linear[i] * values[max(library.row[slot[i]], oldest) - base, c]
            for h in range(H):
                out[0, o, h, c] = levels[h * D + c]
                out[1, o, h, c] = values[at, c] + (moves[h * D + c] - start)


@kernel
def _find_nearest(pages: Singles, probe: Singles, slot: Ints) -> None:
    """The best of each lane's nearest, in order. That is nine in ten of the true neighbours."""
    gaps, best = np.empty(PAGE, np.float32), np.full(PAGE, np.inf, np.float32)
    where = np.zeros(PAGE, np.int32)
    for page in range(len(pages)):
        page_matvec(pages[page], probe, gaps, 0)
        for j in range(PAGE):
            nearer = gaps[j] < best[j]
            where[j] = page if nearer else where[j]
            best[j] = gaps[j] if nearer else best[j]
    # Floats order as these integers do. The lane replaces their last bits, so that none tie.
    keys = best.view(np.int32)
    for j in range(PAGE):
        keys[j] = (keys[j] ^ (keys[j] >> 31 & 0x7FFFFFFF)) & -PAGE | j
    last = np.int32(-(2**31))
    for i in range(len(slot)):
        least = np.int32(2**31 - 1)
        for j in range(PAGE):
            least = min(least, keys[j] if keys[j] > last else np.int32(2**31 - 1))
        last = least
        slot[i] = where[least & PAGE - 1] * PAGE + (least & PAGE - 1)


@kernel
def _kernel_weights(distance: Floats, least: float, width: float, out: Floats) -> None:
    total = 0.0
    for i in range(len(out)):
        out[i] = math.exp((least - distance[i]) / width)
        total += out[i]
    for i in range(len(out)):
        out[i] /= total


@kernel
def _fit_locally(offset: Floats, distance: Floats, k: int, work: Floats, weight: Floats) -> None:
    """Turn the weights of a mean into those of a ridge regression, read at offset zero.

    With m and Σ the offsets' weighted mean and covariance, w ← w (1 − (offset − m)ᵀ(Σ + λ)⁻¹m).
    """
    n = len(weight)
    y, column = work[k], work[k + 1]
    matvec(offset, weight, y)
    ridge = 0.0
    for i in range(n):
        ridge += RIDGE * weight[i] * distance[i]
        for a in range(k):
            offset[i, a] -= y[a]
    for a in range(k):
        for i in range(n):
            column[i] = weight[i] * offset[i, a]
        matvec(offset, column, work[a])
        work[a, a] += ridge
    for a in range(k):  # Gauss-Jordan: the matrix is positive definite, so it needs no pivoting
        inverse = 1 / work[a, a]
        for b in range(k):
            if b != a:
                factor = work[a, b] * inverse if b > a else work[b, a] * inverse
                y[b] -= factor * y[a]
                for j in range(max(a + 1, b), k):
                    work[b, j] -= factor * work[a, j]
    for a in range(k):
        y[a] /= work[a, a]
    for i in range(n):
        slope = 0.0
        for a in range(k):
            slope += offset[i, a] * y[a]
        weight[i] *= 1 - slope
