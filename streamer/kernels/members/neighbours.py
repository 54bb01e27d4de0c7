"""Forecasts from what followed the nearest past states."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamer.arrays import EMPTY_2D, Floats, Ints
from streamer.kernels.jit import inner, kernel
from streamer.kernels.members.lags import NO_BANK, LagBank, cumulate, read_boxes, room_for_sums
from streamer.kernels.simd.matvec import LANES, PAGE, matvec, page_matvec
from streamer.kernels.simd.vector import (
    aligned_vectors,
    dot,
    exp,
    read,
    read_some,
    splat,
    total,
    write,
    write_some,
)

NEIGHBOURS = 3 * LANES  # more than the axes of v, so that a local linear fit is determined
RIDGE = 3e-3  # of the local fit, as a share of the neighbours' mean squared distance
GROUP = 32  # origins that meet each page while it is in the nearest cache
EMPTY = 1e30
FAR = 2**31 - 1
MOST_PAGES = 2048

Singles = NDArray[np.float32]
Keys = NDArray[np.int32]


class NeighbourIndex(NamedTuple):
    """Past states v = b·P, in single precision: they only have to be ranked."""

    project: Floats  # P: (boxes, k + 2, padded)
    pages: Singles  # (pages, k + 1, PAGE): −2v, then ‖v‖², or EMPTY
    states: Floats  # (pages · PAGE, k padded to 2·LANES) v in full, for the local fit
    row: Ints  # (pages · PAGE,) the row of each state


class NeighbourArguments(NamedTuple):
    bank: LagBank
    library: NeighbourIndex
    stored: int  # states, ever


NO_PAST = NeighbourArguments(
    NO_BANK,
    NeighbourIndex(EMPTY_2D, np.empty((0, 0, 0), np.float32), EMPTY_2D, np.empty(0, np.int64)),
    0,
)


@kernel
def shelve(library: NeighbourIndex, boxes: Floats, rows: Ints, stored: int) -> None:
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
    past: NeighbourArguments,
    values: Floats,
    base: int,
    oldest: int,
    origins: Ints,
    asked: Ints,
    out: Floats,
) -> None:
    """out[0] is the neighbours' mean future; out[1] fits their increments linearly in v."""
    bank, library, stored = past
    span, wide, n = bank.edges[-1], library.states.shape[1], NEIGHBOURS
    k = library.pages.shape[1] - 1
    pages = library.pages[: -(-stored // PAGE)]
    S, boxes = room_for_sums(bank, 1, span), np.empty((1, len(library.project)))
    room = min(GROUP, len(origins))
    v, probes = (
        np.zeros((room, max(wide, library.project.shape[1]))),
        np.ones((room, k + 2), np.float32),
    )
    gaps, keys = (
        aligned_vectors(PAGE // 16).reshape(-1).view(np.float32),
        np.empty((room + 1, PAGE), np.int32),
    )
    slot, weights, queue = np.zeros(n, np.int64), np.empty((3, n)), np.flatnonzero(asked)
    work = aligned_vectors((n + k + 1) * wide // LANES).reshape(n + k + 1, wide)
    sums = np.empty((2, out.shape[2] * values.shape[1]))
    for place, o in enumerate(queue):
        if place % room == 0:
            group = queue[place : place + room]
            for g in range(len(group)):
                cumulate(bank, values, oldest - base, origins[group[g]] - base, span, S[0])
                read_boxes(bank.edges, len(bank.centre), S, span, boxes, 0)
                matvec(library.project, boxes[0], v[g])
                square = 0.0
                for j in range(k):
                    probes[g, j] = v[g, j] = min(max(v[g, j], -1e12), 1e12)
                    square += v[g, j] * v[g, j]
                probes[g, k + 1] = square
            _scan(pages, probes[: len(group)], gaps, keys)
        _rank(keys[place % room], keys[room], len(pages), slot)
        _weigh_neighbours(library.states, slot, v[place % room], work, weights)
        _fit_locally(work, k, weights)
        for i in range(n):
            slot[i] = max(library.row[slot[i]], oldest) - base
        _follow(values, origins[o] - base, slot, weights, sums, out, int(o))


@inner
def _scan(pages: Singles, probes: Singles, gaps: Singles, keys: Keys) -> None:
    """The nearest state in each lane, for each probe: v, 1 and ‖v‖².

    Positive floats order as their bits do. A distance's last bits are given over to its page, so
    that one integer minimum finds both.
    """
    for g in range(len(probes)):
        for j in range(PAGE):
            keys[g, j] = FAR
    for page in range(len(pages)):
        for g in range(len(probes)):
            best, square = keys[g], probes[g, -1]
            page_matvec(pages[page], probes[g], gaps, 0)
            for j in range(PAGE):
                bits = np.float32(abs(gaps[j] + square)).view(np.int32)
                best[j] = min(best[j], np.int32(bits & -MOST_PAGES | page))


@inner
def _rank(best: Keys, ranked: Keys, pages: int, slot: Ints) -> None:
    """The best of each lane's nearest, in order. That is nine in ten of the true neighbours."""
    for j in range(PAGE):
        ranked[j] = best[j] & -PAGE | j
    last = np.int32(-1)
    for i in range(len(slot)):
        least = np.int32(FAR)
        for j in range(PAGE):
            least = min(least, ranked[j] if ranked[j] > last else np.int32(FAR))
        last, lane = least, least & PAGE - 1
        slot[i] = min(best[lane] & MOST_PAGES - 1, pages - 1) * PAGE + lane


@inner
def _weigh_neighbours(states: Floats, slot: Ints, v: Floats, work: Floats, weights: Floats) -> None:
    """work[:n] = offsets from v. weights = narrow Gaussian ones, wide ones, squared distances."""
    n, wide = len(slot), states.shape[1]
    least, typical = np.inf, 0.0
    for i in range(n):
        square = splat(0.0)
        for j in range(0, wide, LANES):
            offset = read(states, slot[i] * wide + j) - read(v, j)
            write(work, i * wide + j, offset)
            square += offset * offset
        weights[2, i] = total(square) + 1e-30
        least = min(least, weights[2, i])
        typical += weights[2, i] * (2 / n) * (i < n // 2)
    for row in range(2):
        rate, whole = 1 / (typical if row else least), splat(0.0)
        for i in range(0, n, LANES):
            weight = exp((least - read(weights, 2 * n + i)) * rate)
            write(weights, row * n + i, weight)
            whole += weight
        share = 1 / total(whole)
        for i in range(n):
            weights[row, i] *= share


@inner
def _fit_locally(work: Floats, k: int, weights: Floats) -> None:
    """Turn weights[1] from those of a mean into those of a ridge regression, read at offset zero.

    With m and Σ the offsets' weighted mean and covariance, w ← w (1 − (offset − m)ᵀ(Σ + λ)⁻¹m).
    """
    n, wide = weights.shape[1], work.shape[1]
    offset, A, y, weight, column = work[:n], work[n : n + k], work[n + k], weights[1], weights[2]
    matvec(offset, weight, y)
    ridge = 0.0
    for i in range(n):
        ridge += RIDGE * weight[i] * column[i]
        for j in range(0, wide, LANES):
            write(offset, i * wide + j, read(offset, i * wide + j) - read(y, j))
    for a in range(k):
        for i in range(n):
            column[i] = weight[i] * offset[i, a]
        matvec(offset, column, A[a])
        A[a, a] += ridge
    for a in range(k):  # Gauss-Jordan: the matrix is positive definite, so it needs no pivoting
        inverse = 1 / A[a, a]
        for b in range(k):
            if b != a:
                factor = A[b, a] * inverse
                y[b] -= factor * y[a]
                for j in range(a - a % LANES, wide, LANES):
                    write(A, b * wide + j, read(A, b * wide + j) - factor * read(A, a * wide + j))
    for a in range(k):
        y[a] /= A[a, a]
    for i in range(n):
        weight[i] *= 1 - dot(offset, i * wide, y, wide)


@inner
def _follow(
    values: Floats, at: int, rows: Ints, weights: Floats, sums: Floats, out: Floats, o: int
) -> None:
    """Weigh what followed each of the rows."""
    _, _, H, C = out.shape
    D = values.shape[1]
    for j in range(0, H * D, LANES):
        near, linear, some = splat(0.0), splat(0.0), H * D - j
        for i in range(len(rows)):
            future = read_some(values, (rows[i] + 1) * D + j, some)
            near, linear = near + weights[0, i] * future, linear + weights[1, i] * future
        write_some(sums, j, some, near)
        write_some(sums, H * D + j, some, linear)
    for c in range(C):
        start = 0.0
        for i in range(len(rows)):
            start += weights[1, i] * values[rows[i], c]
        for h in range(H):
            out[0, o, h, c] = sums[0, h * D + c]
            out[1, o, h, c] = values[at, c] + (sums[1, h * D + c] - start)
