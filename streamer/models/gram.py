"""A sliding window of weighted least-squares statistics, from which nothing is subtracted.

Rows are summed into blocks, and the blocks are summed afresh with their recency weights whenever
one closes. So an outlier leaves no trace once its block has gone.
"""

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs

from streamer.arrays import Floats
from streamer.models.state import stateful

OLDEST_WEIGHT = 0.2  # θ of the LS-SVM paper


@stateful
class GramRing:
    """Σ weight · aᵀ[a | y] over rows a of features and y of targets."""

    def __init__(self, features: int, targets: int, window: int, blocks: int = 8) -> None:
        self.window, self.blocks = window, blocks
        self.closed: list[tuple[int, Floats]] = []  # (rows, sums), oldest first
        self.open = np.zeros((features, features + targets))
        self.open_rows = 0
        self.total = self.open.copy()  # of all blocks, weighted
        self.weight = 0.0  # of all rows

    @property
    def rows(self) -> int:
        return self.open_rows + sum(rows for rows, _ in self.closed)

    def add(self, features: Floats, targets: Floats) -> None:
        size = max(1, self.window // self.blocks)
        while len(features):
            room = size - self.open_rows
            a, y = features[:room], targets[:room]
            sums = np.hstack([a.T @ a, a.T @ y])
            self.open += sums
            self.total += sums
            self.open_rows += len(a)
            self.weight += len(a)
            if self.open_rows == size:
                self._close()
            features, targets = features[room:], targets[room:]

    def _close(self) -> None:
        self.closed = [*self.closed, (self.open_rows, self.open)][-self.blocks :]
        self.open, self.open_rows = np.zeros_like(self.open), 0
        self.total[:], self.weight = 0, 0.0
        weights = np.linspace(1, OLDEST_WEIGHT, len(self.closed), endpoint=False)[::-1]
        for weight, (rows, sums) in zip(weights, self.closed, strict=True):
            self.total += weight * sums
            self.weight += weight * rows


def solve_ridge(gram: Floats, moments: Floats, ridge: float | Floats) -> Floats:
    """(G + diag(ridge))⁻¹R. Where rounding leaves that indefinite, the ridge grows tenfold."""
    floor = np.finfo(float).eps * gram.diagonal()
    for _ in range(20):
        shifted = gram.copy()
        shifted.flat[:: len(gram) + 1] += ridge
        factor, failed = dpotrf(shifted.T, lower=1, overwrite_a=1, clean=0)
        if not failed:
            return np.asarray(dpotrs(factor, moments, lower=1)[0])
        ridge = 10 * np.maximum(ridge, floor)
    return np.zeros_like(moments)
