"""The time kernel of Zhang and Wang (2015), its derivatives, and their recency weights."""

import math

import numpy as np

from streamer.arrays import Floats
from streamer.kernels.jit import kernel

OLDEST_WEIGHT = 0.2  # of the newest sample's weight, as in the LS-SVM paper


def recency_weights(n: int, oldest: float = OLDEST_WEIGHT) -> Floats:
    """hᵢ = θ + (i − 1)(1 − θ)/(N − 1), oldest first."""
    return np.linspace(oldest, 1.0, n) if n > 1 else np.ones(n)


@kernel
def time_terms(d: float, s: float) -> tuple[float, float, float]:
    """k = exp(−d²/2s²) at d = a − b, with ∂k/∂a and ∂²k/∂a∂b."""
    rate = 1 / (s * s)
    k = math.exp(-0.5 * d * d * rate)
    return k, -d * rate * k, (1 - d * d * rate) * rate * k


@kernel
def time_kernels(a: Floats, b: Floats, s: float, bias: float) -> Floats:
    """K00 = k + λ², K10 and K11 as one (3, len(a), len(b)) array; K01 = −K10. `bias` is λ.

    A constant λ in the feature map stands in for the LS-SVM's bias row.
    """
    K = np.empty((3, len(a), len(b)))
    for i in range(len(a)):
        for j in range(len(b)):
            k, K[1, i, j], K[2, i, j] = time_terms(a[i] - b[j], s)
            K[0, i, j] = k + bias * bias
    return K
