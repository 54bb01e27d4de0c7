"""Activations that vectorise. libm's take thirty times as long, and were most of a forecast."""

from streamer.arrays import Floats
from streamer.kernels.jit import kernel
from streamer.kernels.simd.vector import exp, tanh


@kernel
def tanh_in_place(x: Floats) -> None:
    for i in range(len(x)):
        x[i] = tanh(x[i])


@kernel
def exp_in_place(x: Floats) -> None:
    for i in range(len(x)):
        x[i] = exp(x[i])
