"""Runge-Kutta loops. A field is called through a pointer, so one compiled loop serves them all."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numba import types

from sims.jit import compiled
from streamer.arrays import Floats

Field = Callable[[Floats, Floats, Floats, Floats], None]

_VECTOR, _MATRIX = types.float64[::1], types.float64[:, ::1]
_FIELD = types.FunctionType(types.void(_VECTOR, _VECTOR, _VECTOR, _VECTOR))
STIFF = 2.0  # step × local rate above which a step is cut up; RK4 is unstable from 2.78
MAX_PIECES = 4096  # into which one stiff step is cut, which bounds its cost


@cache
def _with_field(function: Callable[..., None], *arguments: Any) -> Callable[..., None]:
    return compiled(function, types.void(_FIELD, *arguments))


def evaluate(field: Field, x: Floats, p: Floats) -> tuple[Floats, Floats]:
    """f and g at each row of x."""
    f, g = np.zeros_like(x), np.zeros_like(x)
    _with_field(_evaluate, _MATRIX, _VECTOR, _MATRIX, _MATRIX)(field, x, p, f, g)
    return f, g


def _evaluate(field: Field, x: Floats, p: Floats, f: Floats, g: Floats) -> None:
    for row in range(len(x)):
        field(x[row], p, f[row], g[row])


def integrate(field: Field, x: Floats, p: Floats, u: Floats, dt: float) -> Floats:
    """The state at the start of each interval, leaving x at the end of the last one.

    u[row] is the input at every half step of that interval, both ends included.
    """
    out = np.empty((len(u), len(x)))
    loop = _with_field(_integrate, _VECTOR, _VECTOR, _MATRIX, types.float64, _MATRIX)
    loop(field, x, p, u, dt / (u.shape[1] // 2), out)
    return out


def _integrate(field: Field, x: Floats, p: Floats, u: Floats, step: float, out: Floats) -> None:
    n = len(x)
    k, f, g, probe = np.zeros((4, n)), np.zeros(n), np.zeros(n), np.zeros(n)
    for row in range(len(u)):
        for i in range(n):
            out[row, i] = x[i]
        for j in range(0, u.shape[1] - 1, 2):
            # The parabola through the step's three inputs, for a step that is cut up.
            slope = 4 * u[row, j + 1] - 3 * u[row, j] - u[row, j + 2]
            bend = 2 * (u[row, j] + u[row, j + 2]) - 4 * u[row, j + 1]
            done, pieces = 0, 1
            while done < pieces:
                h = step / pieces
                for stage in range(4):
                    ahead = (0.0, 0.5, 0.5, 1.0)[stage]
                    for i in range(n):
                        probe[i] = x[i] + ahead * h * k[stage - 1, i]
                    field(probe, p, f, g)
                    s = (done + ahead) / pieces
                    for i in range(n):
                        k[stage, i] = f[i] + g[i] * (u[row, j] + s * (slope + s * bend))
                # On x' = λx, |k₃ − k₂| / |k₂ − k₁| = |λ|h / 2.
                first, second, size = 0.0, 0.0, 0.0
                for i in range(n):
                    first += (k[1, i] - k[0, i]) ** 2
                    second += (k[2, i] - k[1, i]) ** 2
                    size += x[i] ** 2
                if 4 * second > STIFF**2 * first + 1e-20 * size and pieces < MAX_PIECES:
                    done, pieces = 4 * done, 4 * pieces
                    continue
                for i in range(n):
                    x[i] += h / 6 * (k[0, i] + 2 * k[1, i] + 2 * k[2, i] + k[3, i])
                done += 1


@compiled
def integrate_mackey_glass(
    past: Floats, first: int, p: Floats, h: float, steps: int, x: Floats, f: Floats
) -> None:
    """Fill x and x' = β x(t − τ) / (1 + x(t − τ)ⁿ) − γx, for samples `steps` steps apart.

    `past` is a ring of (x, x') by step, and the first sample is step `first`. Delayed values come
    from the cubic through both ends of their step, which keeps RK4's order.
    """
    beta, gamma, power, lag = p[0], p[1], p[2], p[3] / h
    size = len(past)
    fed = np.empty(3)
    for step in range(len(x) * steps):
        now = first + step
        for half in range(3):
            back = int(np.ceil(lag - 0.5 * half))
            s = back - (lag - 0.5 * half)
            a, b = (now - back) % size, (now - back + 1) % size
            delayed = past[a, 0]
            if now >= back:  # before the start the state is constant
                rise = past[b, 0] - delayed
                bow = (1 - s) * (h * past[a, 1] - rise) - s * (h * past[b, 1] - rise)
                delayed += s * (rise + (1 - s) * bow)
            fed[half] = beta * delayed / (1 + delayed**power)
        value = past[now % size, 0]
        k1 = past[now % size, 1] = fed[0] - gamma * value
        k2 = fed[1] - gamma * (value + h / 2 * k1)
        k3 = fed[1] - gamma * (value + h / 2 * k2)
        k4 = fed[2] - gamma * (value + h * k3)
        past[(now + 1) % size, 0] = value + h / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
        if step % steps == 0:
            x[step // steps, 0], f[step // steps, 0] = value, k1
