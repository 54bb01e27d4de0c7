"""Blend the members' forecasts, and keep some of them to learn from.

Only forecasts from scored origins are learnt from. At some of those, the examined ones, resting
members forecast too and the weights move. Neither depends on which rows are wanted, so asking for
more or fewer forecasts changes no state. Sets of members are bit masks.
"""

import math

import numpy as np

from streamer.arrays import Codes, Floats, Ints
from streamer.kernels.jit import inner, kernel
from streamer.kernels.ledger import (
    ALARM,
    ALERT,
    EXCESS,
    LEAST,
    MOST,
    SPARSE,
    Ledger,
    mature,
)
from streamer.kernels.sheet import STATUS

WARMING, OK, GAP, DEGRADED = range(4)
WANTED, SCORED, EXAMINED = 1, 2, 4
RECENT = 16  # rows after a filled one that still count as a gap
STRETCH = 32  # rows whose origins are chosen together
DISPUTE = 30.0  # times a member's usual error, between it and the blend
UNEASY = 8.0  # the excess of errors at which every scored origin is examined


@inner
def take_stock(ledger: Ledger, row: int) -> None:
    """At the start of a stretch, note whether errors look like those of a change."""
    if row % STRETCH == 0:
        ledger.pace[ALERT] = 0
        for c in range(len(ledger.watch)):
            ledger.pace[ALERT] |= ledger.watch[c, EXCESS] > UNEASY or ledger.watch[c, ALARM] > 0


@kernel
def choose_origins(
    pace: Ints, seq: Ints, base: int, start: int, stop: int, every: int, origins: Ints, roles: Codes
) -> int:
    """Write the rows to forecast from and the role of each, and return how many there are.

    One row in LEAST is scored at first, and one in MOST later. A golden-ratio sequence picks
    them, so that no cycle is always met in one phase.
    """
    n, sparse = 0, 1 if pace[ALERT] else pace[SPARSE]
    for i in range(start, stop):
        stride = max(pace[LEAST], min(pace[MOST], i * pace[MOST] >> 11))
        draw, count = ((i & 0x7FFFFFFF) * 0x9E3779B9 & 0xFFFFFFFF) * stride, seq[i - base] + 1
        is_wanted = every > 0 and count > 0 and (every == 1 or count % every == 0)
        role = WANTED * is_wanted + SCORED * (draw < 1 << 32) + EXAMINED * (draw * sparse < 1 << 32)
        origins[n], roles[n] = i, role
        n += role > 0
    return n


@kernel
def blend_rows(
    ledger: Ledger, values: Floats, intact: Ints, base: int, start: int, stop: int,
    origins: Ints, roles: Codes, ready: int, awake: int, paths: Floats, sheet: Floats, bands: int,
) -> None:  # fmt: skip
    """Learn from rows start…stop − 1, and blend paths[:, k] at each origin k on the way.

    `ready` members have forecast at the examined origins, and `awake` ones at all. Wanted rows go
    to the sheet: their status, and from column `bands` on the forecast and its bounds.
    """
    M, room, H, C = paths.shape
    N, K, P = H * C, len(origins), len(ledger.waiting)
    flat, weight, waiting = paths.reshape(M, room, N), ledger.weight, ledger.waiting
    work, row, written = np.empty((4, N)), start, 0
    for k in range(K + 1):
        while row < (min(origins[k] + 1, stop) if k < K else stop):
            if intact[row - base]:
                mature(ledger, values, row - base, row, awake)
            row += 1
        if k == K:
            return
        at = origins[k] - base
        for h in range(H):
            for c in range(C):
                paths[0, k, h, c] = values[at, c]
        failed = _combine(weight, awake, flat, k, work)
        _settle_disputes(ledger.squares, ledger.votes, flat, k, work[0])
        if roles[k] & SCORED and intact[at]:
            slot = ledger.origin[P] % P
            ledger.origin[slot], ledger.examined[slot] = origins[k], roles[k] & EXAMINED > 0
            ledger.origin[P] += 1
            for a in range(M if roles[k] & EXAMINED else 1):
                is_ready, bad = ready >> a & 1, 0
                for j in range(N):
                    waiting[slot, a, j] = flat[a, k, j] if is_ready else np.nan
                    bad += not abs(waiting[slot, a, j]) < np.inf
                ledger.failed[a] |= is_ready and bad > 0
            for j in range(N):
                waiting[slot, M, j], waiting[slot, M + 1, j] = work[0, j], weight[M + 1, j]
        if roles[k] & WANTED:
            _write_bands(work[0], weight[M + 1], sheet[written, bands:])
            gap = intact[at] < min(RECENT, origins[k] + 1)
            sheet[written, STATUS] = (
                DEGRADED if failed else WARMING if ready == 1 else GAP if gap else OK
            )
            written += 1


@inner
def _write_bands(forecast: Floats, half: Floats, out: Floats) -> None:
    N = len(forecast)
    lower, upper = out[N:], out[2 * N :]
    for j in range(N):
        out[j] = forecast[j]
    for j in range(N):
        lower[j] = forecast[j] - half[j]
    for j in range(N):
        upper[j] = forecast[j] + half[j]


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
def _settle_disputes(squares: Floats, votes: Floats, paths: Floats, k: int, mean: Floats) -> None:
    """Where a member is wildly far from the blend, take the forecast that most members bear out.

    In a new state even the best member can run wild, and weights from the past say nothing of it.
    """
    M, _, N = paths.shape
    for disputant in range(M):
        disputes = 0
        for j in range(N if votes[disputant] else 0):
            off = paths[disputant, k, j] - mean[j]
            disputes += off * off > DISPUTE**2 * squares[disputant, j]
        for j in range(N if disputes else 0):
            if (paths[disputant, k, j] - mean[j]) ** 2 > DISPUTE**2 * squares[disputant, j]:
                least = _dissent(squares, votes, paths, k, j, mean[j]) - 3
                for a in range(M):
                    if votes[a] and abs(paths[a, k, j]) < 1e150:
                        dissent = _dissent(squares, votes, paths, k, j, paths[a, k, j])
                        if dissent < least:
                            least, mean[j] = dissent, paths[a, k, j]


@inner
def _dissent(squares: Floats, votes: Floats, paths: Floats, k: int, j: int, value: float) -> float:
    """−log likelihood of the members' forecasts, if `value` came true and errors were Cauchy's."""
    total = 0.0
    for a in range(len(votes)):
        if votes[a]:
            ratio = (paths[a, k, j] - value) ** 2 / (squares[a, j] + 1e-300)
            total += votes[a] * math.log(1 + min(ratio, 1e30)) if ratio > 0 else 0.0
    return total
