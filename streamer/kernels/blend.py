"""Blend the members' forecasts, and learn weights and intervals as forecasts mature.

Only forecasts from scored origins are learnt from. Those origins depend on the row number alone,
so asking for more or fewer forecasts changes no state. Member 0 is persistence.
"""

import math
from typing import NamedTuple

import numpy as np

from streamer.arrays import Codes, Flags, Floats, Ints
from streamer.kernels.jit import kernel

WARMING, OK, GAP, DEGRADED = range(4)
RECENT = 16  # rows after a filled one that still count as a gap


class Ledger(NamedTuple):
    """M members, H steps, C channels, P forecasts waiting to mature."""

    waiting: Floats  # (P, M + 2, H, C) the members' forecasts, the blend, its half-width
    origin: Ints  # (P + 1,) of each; the last entry counts them
    weight: Floats  # (M, H, C) not normalised
    half: Floats  # (H, C)
    loss: Floats  # (H, C, M)
    square: Floats  # (H, C, M + 1) running squared errors, the blend's last
    cell: Floats  # (H, C, 6)
    failed: Flags  # (M,) gave a value that is not finite
    coverage: float


@kernel
def choose_origins(
    seq: Ints, base: int, start: int, stop: int, every: int, least: int, most: int
) -> tuple[Ints, Codes, int]:
    """The rows to forecast from, whether each is wanted (1) or scored (2), and how many wanted.

    A golden-ratio sequence picks the scored rows, so that no cycle is always met in one phase.
    """
    origins, roles = np.empty(stop - start, np.int64), np.empty(stop - start, np.uint8)
    n = wanted = 0
    for i in range(start, stop):
        stride = max(least, min(most, i >> 8))
        role = 2 * (((i & 0x7FFFFFFF) * 0x9E3779B9 & 0xFFFFFFFF) * stride < 1 << 32)
        if every and seq[i - base] >= 0 and (seq[i - base] + 1) % every == 0:
            role += 1
            wanted += 1
        origins[n], roles[n] = i, role
        n += role > 0
    return origins[:n], roles[:n], wanted


@kernel
def blend_rows(
    ledger: Ledger,
    values: Floats,
    intact: Ints,
    base: int,
    start: int,
    stop: int,
    origins: Ints,
    roles: Codes,
    active: Flags,
    paths: Floats,
    bands: Floats,
    status: Codes,
) -> None:
    """Learn from rows start…stop − 1, and blend paths[:, k] at each origin k on the way.

    Wanted rows go to bands (forecast, lower, upper) and status. With start = stop it only reads.
    """
    M, _, H, C = paths.shape
    P = len(ledger.waiting)
    mean, total = np.empty((H, C)), np.empty((H, C))
    row, out = start, 0
    for k in range(len(origins) + 1):
        until = min(origins[k] + 1, stop) if k < len(origins) else stop
        while row < until:
            if intact[row - base]:
                for slot in range(P):
                    h = row - ledger.origin[slot] - 1
                    if 0 <= h < H:
                        _mature(ledger, slot, h, values[row - base])
            row += 1
        if k == len(origins):
            return
        at = origins[k] - base
        for h in range(H):
            for c in range(C):
                paths[0, k, h, c] = values[at, c]
        failed = _combine(ledger.weight, active, paths, k, mean, total)
        if roles[k] & 2 and intact[at]:
            slot = ledger.origin[P] % P
            ledger.origin[slot] = origins[k]
            ledger.origin[P] += 1
            for a in range(M):
                for h in range(H):
                    for c in range(C):
                        value = paths[a, k, h, c] if active[a] else np.nan
                        ledger.waiting[slot, a, h, c] = value
                        ledger.failed[a] |= active[a] and not abs(value) < np.inf
            for h in range(H):
                for c in range(C):
                    ledger.waiting[slot, M, h, c] = mean[h, c]
                    ledger.waiting[slot, M + 1, h, c] = ledger.half[h, c]
        if roles[k] & 1:
            for h in range(H):
                for c in range(C):
                    bands[0, out, h, c] = mean[h, c]
                    bands[1, out, h, c] = mean[h, c] - ledger.half[h, c]
                    bands[2, out, h, c] = mean[h, c] + ledger.half[h, c]
            ready = False
            for a in range(1, M):
                ready |= active[a]
            gap = intact[at] < min(RECENT, origins[k] + 1)
            status[out] = DEGRADED if failed else WARMING if not ready else GAP if gap else OK
            out += 1


@kernel
def _combine(
    weight: Floats, active: Flags, paths: Floats, k: int, mean: Floats, total: Floats
) -> bool:
    """The weighted mean of the finite forecasts, and whether any was not."""
    m, s, held = mean.reshape(-1), total.reshape(-1), paths[0, k].reshape(-1)
    w = weight[0].reshape(-1)
    for j in range(len(m)):
        m[j], s[j] = 0.0, w[j] + 1e-300
    bad = 0
    for a in range(1, len(paths)):
        if active[a]:
            w, p = weight[a].reshape(-1), paths[a, k].reshape(-1)
            for j in range(len(m)):
                move = p[j] - held[j]
                finite = abs(move) < np.inf
                bad += not finite
                m[j] += w[j] * move if finite else 0.0
                s[j] += w[j] if finite else 0.0
    for j in range(len(m)):
        m[j] = held[j] + m[j] / s[j]
    return bad > 0


@kernel
def _mature(ledger: Ledger, slot: int, h: int, truth: Floats) -> None:
    M, _, C = ledger.weight.shape
    for c in range(C):
        cell, loss, square = ledger.cell[h, c], ledger.loss[h, c], ledger.square[h, c]
        b = ledger.waiting[slot, M, h, c] - truth[c]
        cell[0] = 0.98 * cell[0] + 1
        square[M] += (b * b - square[M]) / cell[0]
        scale = 1 / (0.2 * b * b + square[M] + 1e-300)
        least = np.inf
        for a in range(M):
            e = ledger.waiting[slot, a, h, c] - truth[c]
            if not abs(e) < np.inf:
                e = ledger.waiting[slot, 0, h, c] - truth[c]
            square[a] += (e * e - square[a]) / cell[0]
            loss[a] = 0.986 * loss[a] + min(e * e * scale, 1e3) + 1e-12
            least = min(least, loss[a])
        for a in range(M):
            ledger.weight[a, h, c] = (least / loss[a]) ** 3
        cell[1] = 0.9 * cell[1] + 1
        cell[2] += (abs(b) - cell[2]) / cell[1]
        miss = abs(b) > ledger.waiting[slot, M + 1, h, c]
        cell[3] = min(3, max(-3, cell[3] + 0.05 / math.sqrt(h + 1) * (miss - 1 + ledger.coverage)))
        ledger.half[h, c] = 2.2 * math.exp(cell[3]) * cell[2]
