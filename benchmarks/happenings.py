"""Signals of several kinds, with things happening to them at random.

A happening changes one channel, or all of them, from some row on. It returns the rows at which
the samples change abruptly, since no forecast made before such a row can foresee it.
"""

from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter

from sims import simulate

ROWS = 4000
FIRST, APART = 400, 30  # the earliest row of a happening, and the fewest between two


def ripple(rng, rows):
    k, phases = np.arange(rows), rng.uniform(0, 6, 2)
    slow, fast = k / rng.uniform(7, 12) + phases[0], k / rng.uniform(3, 5) + phases[1]
    return np.sin(slow) + 0.5 * np.sin(fast)


def drift(rng, rows, pole=0.98):
    return lfilter([np.sqrt(1 - pole**2)], [1, -pole], rng.normal(size=rows))


def steps(rng, rows, hold=20):
    return np.repeat(rng.uniform(-1, 1, rows // hold + 1), hold)[:rows]


def lag(u, tau, gain=1.0):
    pole = np.exp(-1 / tau)
    return lfilter([0, gain * (1 - pole)], [1, -pole], u)


def daylight(rng, rows):
    sun = np.maximum(np.sin(np.arange(rows) * 2 * np.pi / 96), 0)
    return sun * np.clip(600 + 150 * drift(rng, rows, 0.9), 50, None)


def _simulated(name, noise):
    def signal(rng, rows):
        plant = simulate(name, rows, noise=noise, seed=int(rng.integers(10_000)))
        return plant.x[:, :3], plant.u

    return signal


def _oven(rng, rows):
    u = steps(rng, rows, rng.integers(20, 80))
    return 150 + lag(u, rng.uniform(10, 40), 20) + 0.1 * rng.normal(size=rows), u


def _noisy(make, noise):
    return lambda rng, rows: (make(rng, rows) + noise * rng.normal(size=rows), np.empty((rows, 0)))


SIGNALS = {
    "ripple": _noisy(ripple, 0.02),
    "set-point": _noisy(lambda rng, rows: 20, 0.05),
    "drift": _noisy(lambda rng, rows: 5 + drift(rng, rows, rng.uniform(0.9, 0.998)), 0.03),
    "meter": _noisy(lambda rng, rows: np.cumsum(12 + 4 * ripple(rng, rows)), 1),
    "coarse": _noisy(lambda rng, rows: np.round(21 + lag(drift(rng, rows), 30, 3), 1), 0),
    "daylight": _noisy(daylight, 0),
    "oven": _oven,
    "lorenz": _simulated("lorenz", 0.01),
    "clean lorenz": _simulated("lorenz", 0),
    "duffing": _simulated("duffing", 0.01),
    "rossler": _simulated("rossler", 0.003),
    "mackey-glass": _simulated("mackey-glass", 0.01),
}


# Each happening gets the samples from its row on, one of their channels, and a size: between a
# third and thirty times the channel's usual spread, of either sign.


def step(rng, x, channel, size):
    channel += size
    return [0]


def settle(rng, x, channel, size):
    channel += lag(np.ones(len(x)), rng.uniform(5, 100), size)
    return [0]


def ramp(rng, x, channel, size):
    channel += size * np.minimum(np.arange(len(x)), rng.integers(100, 2000)) / 200
    return []


def dose(rng, x, channel, size):
    channel += size * np.exp(-np.arange(len(x)) / rng.uniform(3, 60))
    return [0]


def zeroed(rng, x, channel, size):
    channel -= np.nan_to_num(channel[0])
    return [0]


def gain(rng, x, channel, size):
    middle = np.nanmean(channel[:500])
    channel[:] = middle + (channel - middle) * rng.choice([0.2, 0.5, 2, 4])
    return [0]


def faster(rng, x, channel, size):
    rows = np.arange(len(x))
    pace = rng.choice([0.5, 0.7, 1.2, 1.4])
    for column in x.T:
        column[:] = np.interp(rows * pace, rows, column)
    return [0]


def gust(rng, x, channel, size):
    rows = rng.integers(20, 300)
    channel[:rows] += 0.1 * size * rng.normal(size=rows)
    return [0, rows]


def vibration(rng, x, channel, size):
    channel += 0.2 * size * np.sin(np.arange(len(x)) * rng.uniform(0.1, 1.5))
    return [0]


def saturate(rng, x, channel, size):
    rows = rng.integers(200, 1000)
    channel[:rows] = np.minimum(channel[:rows], np.nanquantile(channel[:rows], 0.7))
    return [0, rows]


def code(rng, x, channel, size):
    rows = rng.integers(1, 40)
    channel[:rows] = rng.choice([-9999, 32767, 850, 0])
    return [0, rows]


def stuck(rng, x, channel, size):
    rows = rng.integers(5, 300)
    channel[:rows] = channel[0]
    return [0, rows]


def hole(rng, x, channel, size):
    rows = rng.integers(1, 200)
    (x if rng.random() < 0.5 else channel)[:rows] = np.nan
    return [0, rows]


def dropouts(rng, x, channel, size):
    some = x[: rng.integers(200, 1500)]
    some[rng.random(some.shape) < rng.uniform(0.02, 0.2)] = np.nan
    return []


def skip(rng, x, channel, size):
    """The recording goes on from a later moment, and nothing says so."""
    rows = rng.integers(20, 200)
    x[:-rows] = x[rows:].copy()
    return [0]


# They are applied group by group, so that none moves or hides the rows of another.
HAPPENINGS = (
    (faster, skip),
    (step, settle, ramp, dose, zeroed, gain, gust, vibration),
    (saturate,),
    (stuck,),
    (code,),
    (hole, dropouts),
)


class Mix(NamedTuple):
    name: str
    x: np.ndarray
    u: np.ndarray
    undisturbed: np.ndarray
    abrupt: list[int]  # rows


def mix(seed: int, rows: int = ROWS, is_calm: bool = False) -> Mix:
    """A signal with two to five happenings. In a calm one, gusts have no noise."""
    rng = np.random.default_rng([seed, 13])
    name = list(SIGNALS)[seed % len(SIGNALS)]
    made = 3 * rows  # some happenings use the signal up faster
    x, u = (np.reshape(part, (made, -1)) for part in SIGNALS[name](rng, made))
    undisturbed, x, abrupt = x[:rows], x.copy(), []
    spread = np.median(x[: rows // 200 * 200].reshape(-1, 200, x.shape[1]).std(axis=1), axis=0)
    kinds = [(order, kind) for order, group in enumerate(HAPPENINGS) for kind in group]
    starts = rng.choice(np.arange(FIRST, rows - 400, APART), rng.integers(2, 6), replace=False)
    chosen = [(*kinds[rng.integers(len(kinds))], int(start)) for start in sorted(starts)]
    for _, kind, start in sorted(chosen, key=lambda happening: happening[0]):
        c = rng.integers(x.shape[1])
        size = spread[c] * rng.choice([-1, 1]) * 10 ** rng.uniform(-0.5, 1.5)
        size *= not (is_calm and kind is gust)
        abrupt += [start + row for row in kind(rng, x[start:], x[start:, c], size)]
    name += "".join(f", {kind.__name__} at {start}" for _, kind, start in chosen)
    return Mix(name, x[:rows], u[:rows], undisturbed, [row for row in abrupt if row < rows])
