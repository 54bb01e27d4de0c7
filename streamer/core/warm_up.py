"""Compile ahead of time, so that no live sample waits for numba."""

from typing import Any

import numpy as np

from streamer.core.stream import Stream
from streamer.settings import check_settings

ROWS = 320


def warm_up(**settings: Any) -> None:
    """Run a small driven oscillator through the kernels that a stream so set would use."""
    chosen = check_settings(settings)
    noise = np.random.default_rng(0).normal(size=(ROWS, 1))
    x = np.zeros((ROWS, 2))
    for k in range(1, ROWS):
        x[k] = x[k - 1] @ [[0.97, -0.2], [0.2, 0.97]] + [0, 0.1 * noise[k - 1, 0]]
    known_f = chosen.known_f and ("x2", "-x1")
    stream = Stream(2, 1, horizon=2, model=chosen.model, effort="fast", known_f=known_f)
    stream.push(x, noise, u_plan=noise[:2])
