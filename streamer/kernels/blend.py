"""Blend the members' forecasts, and keep some of them to learn from.

Only forecasts from scored origins are learnt from. Those origins depend on the row number alone,
so asking for more or fewer forecasts changes no state. Sets of members are bit masks.
"""

import numpy as np

from streamer.arrays import Codes, Floats, Ints
from streamer.kernels.jit import inner, kernel
from streamer.kernels.ledger import SQUARES, Ledger, mature

WARMING, OK, GAP, DEGRADED = range(4)
WANTED, SCORED = 1, 2
RECENT = 16  # rows after a filled one that still count as a gap


@kernel
def choose_origins(
    seq: Ints, base: int, start: int, stop: int, every: int, least: int, most: int
) -> tuple[Ints, Codes, int, int]:
    """The rows to forecast from, the role of each, and how many are wanted and scored.

    One row in `least` is scored at first, and one in `most` later. A golden-ratio sequence picks
    them, so that no cycle is always met in one phase.
    """
    origins, roles = np.empty(stop - start, np.int64), np.empty(stop - start, np.uint8)
    n = wanted = scored = 0
    for i in range(start, stop):
        stride = max(least, min(most, i * most >> 11))
        is_scored = ((i & 0x7FFFFFFF) * 0x9E3779B9 & 0xFFFFFFFF) * stride < 1 << 32
        is_wanted = every > 0 and seq[i - base] >= 0 and (seq[i - base] + 1) % every == 0
        origins[n], roles[n] = i, WANTED * is_wanted + SCORED * is_scored
        n += is_wanted or is_scored
        wanted += is_wanted
        scored += is_scored
    return origins[:n], roles[:n], wanted, scored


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
    ready: int,
    awake: int,
    paths: Floats,
    bands: Floats,
    codes: Codes,
) -> None:
    """Learn from rows start…stop − 1, and blend paths[:, k] at each origin k on the way.

    `ready` members have forecast at the scored origins, and `awake` ones at all. Wanted rows go to
    bands (forecast, lower, upper) and their status to codes[0]. With start = stop it only reads.
    """
    M, K, H, C = paths.shape
    N, P = H * C, len(ledger.waiting)
    flat, out = paths.reshape(M, K, N), bands.reshape(3, bands.shape[1], N)
    weight, waiting, work = ledger.weight, ledger.waiting, np.empty((4, N))
    row, written = start, 0
    for k in range(K + 1):
        while row < (min(origins[k] + 1, stop) if k < K else stop):
            if intact[row - base]:
                mature(ledger, values, row - base, row)
            row += 1
        if k == K:
            return
        at = origins[k] - base
        for h in range(H):
            for c in range(C):
                paths[0, k, h, c] = values[at, c]
        failed = _combine(weight, awake, flat, k, work)
        first, second = ledger.witnesses[0], ledger.witnesses[1]
        if second and awake >> first & awake >> second & 1:
            _overrule(ledger.loss, flat, first, second, k, work[0])
        if roles[k] & SCORED and intact[at]:
            slot = ledger.origin[P] % P
            ledger.origin[slot] = origins[k]
            ledger.origin[P] += 1
            for a in range(M):
                is_ready, bad = ready >> a & 1, 0
                for j in range(N):
                    waiting[slot, a, j] = flat[a, k, j] if is_ready else np.nan
                    bad += not abs(waiting[slot, a, j]) < np.inf
                ledger.failed[a] |= is_ready and bad > 0
            for j in range(N):
                waiting[slot, M, j], waiting[slot, M + 1, j] = work[0, j], weight[M + 1, j]
        if roles[k] & WANTED:
            for j in range(N):
                out[0, written, j] = work[0, j]
            for j in range(N):
                out[1, written, j] = work[0, j] - weight[M + 1, j]
            for j in range(N):
                out[2, written, j] = work[0, j] + weight[M + 1, j]
            gap = intact[at] < min(RECENT, origins[k] + 1)
            codes[0, written] = (
                DEGRADED if failed else WARMING if ready == 1 else GAP if gap else OK
            )
            written += 1


@inner
def _combine(weight: Floats, awake: int, paths: Floats, k: int, work: Floats) -> bool:
    """work[0] = a weighted mean of the finite forecasts. True if any was not finite.

    A forecast far from the plain weighted mean, beside the blend's usual error and the members'
    present spread, then counts for less: so one member's wild guess does little harm.
    """
    M, _, N = paths.shape
    mean, total, spread, second = work[0], work[1], work[2], work[3]
    held, usual = paths[0, k], weight[M]
    for j in range(N):
        mean[j] = spread[j] = second[j] = 0.0
        total[j] = 1e-300
    bad = 0
    for a in range(M):
        if awake >> a & 1:
            for j in range(N):
                move = paths[a, k, j] - held[j]
                finite = abs(move) < 1e150
                bad += not abs(paths[a, k, j]) < np.inf
                share, move = (weight[a, j], move) if finite else (0.0, 0.0)
                total[j] += share
                mean[j] += share * move
    for j in range(N):
        mean[j] /= total[j]
    for a in range(M):
        if awake >> a & 1:
            for j in range(N):
                off = paths[a, k, j] - held[j] - mean[j]
                spread[j] += weight[a, j] * off * off if abs(off) < 1e150 else 0.0
    for j in range(N):
        spread[j] = 1 / (3 * usual[j] + spread[j] / total[j] + 1e-300)
        total[j] = 1e-300
    for a in range(M):
        if awake >> a & 1:
            for j in range(N):
                off = paths[a, k, j] - held[j] - mean[j]
                share, off = (weight[a, j], off) if abs(off) < 1e150 else (0.0, 0.0)
                share /= 1 + off * off * spread[j]
                total[j] += share
                second[j] += share * off
    for j in range(N):
        mean[j] = held[j] + (mean[j] + second[j] / total[j])
    return bad > 0


@inner
def _overrule(loss: Floats, paths: Floats, first: int, second: int, k: int, mean: Floats) -> None:
    """Take the first witness's path, if the two agree and the blend is far from both.

    A member that leads by far has no rival to check it, and in a new state it can run wild.
    """
    M, _, N = paths.shape
    away = apart = 0.0
    for j in range(N):
        unit = 1 / (loss[j, M + SQUARES, first] + loss[j, M + SQUARES, second] + 1e-300)
        away += (mean[j] - paths[first, k, j]) ** 2 * unit
        apart += (paths[first, k, j] - paths[second, k, j]) ** 2 * unit
    if away > 25 * (apart + N):
        for j in range(N):
            mean[j] = paths[first, k, j]
