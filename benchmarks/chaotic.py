"""Chaotic systems from the `dysts` package (Gilpin, 2021), as cases.

Of its bounded, undelayed flows in alphabetical order, every fifth from the first is held out, and
every fifth from the third was used in designing the forecaster. The simulators' own families are
in neither set.
"""

import zlib

import dysts.flows
import numpy as np
from dysts.systems import get_attractor_list
from scipy.integrate import odeint

from benchmarks.protocol import MAX_ROWS, Case

SAMPLES_PER_PERIOD = 30


def names(held_out: bool = True) -> list[str]:
    usable = [
        name
        for name in sorted(get_attractor_list("continuous_no_delay"))
        if not getattr(dysts.flows, name)().unbounded_indices
        and not any(family in name for family in ("Lorenz", "Rossler", "Duffing"))
    ]
    return usable[0 if held_out else 2 :: 5]


def trajectory(name: str, per_period: int = SAMPLES_PER_PERIOD, rows: int = MAX_ROWS) -> np.ndarray:
    system = getattr(dysts.flows, name)()
    times = np.arange(rows) * system.period / per_period
    return odeint(system.rhs, system.ic, times, rtol=1e-11, atol=1e-11, mxstep=100_000)


def case(name: str, clean: np.ndarray, noise: float) -> Case:
    """Noise is a share of each channel's spread. Forecasts are scored against the clean signal."""
    draws = np.random.default_rng(zlib.crc32(name.encode())).normal(size=clean.shape)
    return Case(f"{name} {noise:.0%}", clean + noise * clean.std(axis=0) * draws, clean)
