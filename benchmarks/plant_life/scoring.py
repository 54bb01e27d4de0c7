"""What the cases share: streams with default settings, and ways to score their first channel."""

import numpy as np

import streamer
from sims import simulate


def rms(error):
    return float(np.sqrt(np.mean(np.square(error))))


def column(values):
    return None if values is None else np.reshape(values, (len(values), -1))


def run(x, u=None, **settings):
    return streamer.Stream(**settings).push(column(x), u=column(u))


def error(out, truth, rows, h):
    """Of the first channel."""
    return rms(out.forecast[rows, h - 1, 0] - column(truth)[rows + h, 0])


def over_persistence(out, x, rows, horizons):
    return max(error(out, x, rows, h) / rms(x[rows] - x[rows + h]) for h in horizons)


def over_undisturbed(x, whole, truth, rows, h):
    return error(run(x), truth, rows, h) / error(run(whole), truth, rows, h)


def missed(out, x, rows, h):
    """The share of outcomes outside the interval. No bounds count as a miss."""
    came = x[rows + h]
    return 1 - np.mean((out.lower[rows, h - 1, 0] <= came) & (came <= out.upper[rows, h - 1, 0]))


def count(out, kind):
    return sum(event.kind == kind for event in out.events)


def noise(rng, rows, size):
    return size * rng.normal(size=rows)


def simulated(rng, name, rows, **options):
    return simulate(name, rows, seed=int(rng.integers(1000)), **options)
