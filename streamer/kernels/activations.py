"""Activations that vectorise. libm's take thirty times as long, and were most of a forecast."""

from streamer.arrays import Floats
from streamer.kernels.jit import kernel


@kernel
def tanh_in_place(x: Floats) -> None:
    """The 7/6 Padé approximant, clamped where it reaches 1: within 1e-4 of tanh, and smooth."""
    for i in range(len(x)):
        z = min(max(x[i], -4.97), 4.97)
        q = z * z
        x[i] = (
            z
            * (135135 + q * (17325 + q * (378 + q)))
            / (135135 + q * (62370 + q * (3150 + 28 * q)))
        )


@kernel
def exp_in_place(x: Floats) -> None:
    """exp(x) for x ≤ 0, as a Taylor series of exp(x / 64) squared six times: within 1e-13."""
    for i in range(len(x)):
        z = max(x[i], -40.0) * (1 / 64)
        p = 1 / 720 + z * (1 / 5040 + z * (1 / 40320))
        p = 1 + z * (1 + z * (1 / 2 + z * (1 / 6 + z * (1 / 24 + z * (1 / 120 + z * p)))))
        p *= p
        p *= p
        p *= p
        p *= p
        p *= p
        x[i] = p * p
