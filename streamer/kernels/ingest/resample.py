"""Put truly uneven samples on an even grid, and move forecasts from the grid to their own times.

`knots` is a ring of the newest samples: the channels, the inputs and f (NaN where not accepted),
then the time and the newest row of the grid.
"""

import math

import numpy as np

from streamer.arrays import Floats
from streamer.kernels.jit import kernel

KNOTS = 64
TIME, ROW = -2, -1
VOTES_KEPT = 128


@kernel
def vote(knots: Floats, newest: int, votes: Floats) -> float:
    """How much better the last three samples lie on a line by their times than by their order.

    Jittered stamps and uneven sampling look alike; only the values can tell them apart. `votes`
    holds each channel's running mean, from -1 to 1, and then their number. Returns the best.
    """
    a, b, c = (newest - 2) % KNOTS, (newest - 1) % KNOTS, newest % KNOTS
    share = (knots[b, TIME] - knots[a, TIME]) / (knots[c, TIME] - knots[a, TIME])
    votes[-1] = min(votes[-1] + 1, VOTES_KEPT)
    best = -1.0
    for j in range(len(votes) - 1):
        rise, whole = knots[b, j] - knots[a, j], knots[c, j] - knots[a, j]
        by_order, by_time = (rise - 0.5 * whole) ** 2, (rise - share * whole) ** 2
        if 0 < by_order + by_time < math.inf:
            votes[j] += ((by_order - by_time) / (by_order + by_time) - votes[j]) / votes[-1]
        best = max(best, votes[j])
    return best


@kernel
def interpolate(
    knots: Floats, newest: int, oldest: int, column: int, t: float, most: int, nodes: Floats
) -> float:
    """The value at a time t in the newest interval, through at most `most` knots.

    Knots much closer together than that interval are passed over, as they would magnify noise.
    """
    n, spacing = 0, 0.0
    for k in range(newest, max(oldest, newest - KNOTS + 1) - 1, -1):
        time, value = knots[k % KNOTS, TIME] - t, knots[k % KNOTS, column]
        if n < most and not math.isnan(value) and (n == 0 or nodes[0, n - 1] - time > spacing):
            nodes[0, n], nodes[1, n] = time, value
            spacing = 0.35 * (nodes[0, 0] - time) if n == 1 else spacing
            n += 1
            if n == most:
                break
    return _through(nodes, n) if n else math.nan


@kernel
def retime(paths: Floats, start: Floats, lead: Floats) -> Floats:
    """Paths (rows, horizon, channels) from the values `start`, each moved `lead` steps on."""
    rows, horizon, channels = paths.shape
    moved, nodes = np.empty((rows, horizon, channels)), np.empty((2, 4))
    for k in range(rows):
        for h in range(1, horizon + 1):
            n = min(4 if h < horizon else 3, horizon + 1)
            first = min(h - 1, horizon + 1 - n)
            for c in range(channels):
                for i in range(n):
                    nodes[0, i] = first + i - h - lead[k]
                    nodes[1, i] = paths[k, first + i - 1, c] if first + i else start[k, c]
                moved[k, h - 1, c] = _through(nodes, n)
    return moved


@kernel
def _through(nodes: Floats, n: int) -> float:
    """Lagrange's polynomial through the first n (time, value) columns, at time 0."""
    total = 0.0
    for i in range(1, n):
        term = nodes[1, i] - nodes[1, 0]
        for j in range(n):
            if j != i:
                term *= nodes[0, j] / (nodes[0, j] - nodes[0, i])
        total += term
    return float(nodes[1, 0] + total)
