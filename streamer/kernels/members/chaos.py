"""The composite chaos generator of Gao and Jiang (2012)."""

import math

from streamer.arrays import Floats
from streamer.kernels.jit import kernel


@kernel
def advance_orbits(x: Floats, y: Floats, steps: int) -> None:
    """Advance each search variable's own orbit (x[i], y[i]) in place. x stays inside (0, 1).

        I = lowbit(⌊157 y⌋ mod 6) XOR lowbit(⌊213 y⌋ mod 8)
        x ← 4x(1 − x) if I = 1, else sin²(4x − 2.5)
        y ← 4 sin²(y − 2.5)

    The paper applies 4 sin²(x − 2.5) to x, which leaves [0, 1]; this is that map rescaled.
    """
    for i in range(len(x)):
        for _ in range(steps):
            # Both moduli are even, so they leave the low bit as it is.
            logistic = (int(157 * y[i]) ^ int(213 * y[i])) & 1
            new = 4 * x[i] * (1 - x[i]) if logistic else math.sin(4 * x[i] - 2.5) ** 2
            y[i] = 4 * math.sin(y[i] - 2.5) ** 2
            stuck = new == x[i] or not 0 < new < 1
            x[i] = 0.1 + 0.2 * y[i] if stuck else new
