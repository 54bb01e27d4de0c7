"""The CC-ELM paper's search, composite chaos in shrinking boxes, on a unit cube."""

from collections.abc import Callable, Sequence

import numpy as np

from streamer.arrays import Floats
from streamer.kernels.members.chaos import advance_orbits

SHRINK = 0.6  # each box's width over the last; above a half, so that it still reaches past the best


def chaos_search(
    error: Callable[[Floats], float],
    starts: Sequence[Sequence[float]],
    draws: Sequence[int],
    rng: np.random.Generator,
) -> Floats:
    """The best of the starts, draws[0] points anywhere, and draws[i] in ever smaller boxes."""
    points = [np.array(start, float) for start in starts]
    errors = [error(point) for point in points]
    x, y = rng.uniform(0.05, 0.95, (2, len(points[0])))
    for shrunk, count in enumerate(draws):
        width = SHRINK**shrunk
        for _ in range(count):
            low = np.clip(points[np.argmin(errors)] - width / 2, 0, 1 - width)
            advance_orbits(x, y, 3)
            # The orbits crowd towards 0 and 1; this flattens their density.
            points.append(low + width * 2 / np.pi * np.arcsin(np.sqrt(x)))
            errors.append(error(points[-1]))
    return points[np.argmin(errors)]


def log_between(share: float, low: float, high: float) -> float:
    return float(low * (high / low) ** share)
