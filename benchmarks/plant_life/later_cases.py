"""Cases that were written, with their limits, after the design was settled.

Four of them showed faults, which were then mended: loose_wire, sensor_freezes, code_in_an_input
and garbled_frames.
"""

import numpy as np

from benchmarks.happenings import drift, lag, ripple, steps
from benchmarks.plant_life.scoring import (
    count,
    error,
    missed,
    noise,
    over_persistence,
    over_undisturbed,
    rms,
    run,
    simulated,
)


def load_cell_is_tared(rng):
    """A driven plant whose sensor is set to zero. f and g·u must carry on."""
    u, tau, at = steps(rng, 5000), rng.uniform(10, 30), rng.integers(3000, 4000)
    whole = 40 + lag(u, tau, 3) + noise(rng, 5000, 0.01)
    x, rows = whole - whole[at] * (np.arange(5000) >= at), at + np.arange(4, 500)
    out, plain = run(x, u), run(whole, u)
    return {
        "over undisturbed": (error(out, x, rows, 5) / error(plain, whole, rows, 5), 1.2),
        "error of f": (rms(out.f[rows] - plain.f[rows]) / plain.f[rows].std(), 0.1),
        "events but one": (abs(count(out, "level-shift") - 1) + count(out, "plant-change"), 0),
    }


def encoder_turns(rng):
    """A 12-bit shaft encoder, whose speed varies and at times reverses."""
    angle = np.round(np.cumsum(rng.uniform(8, 20) + 15 * ripple(rng, 4000)))
    x, rows = angle % 4096, np.arange(2000, 3980)
    out = run(x)
    off = rms((out.forecast[rows, 9, 0] - x[rows + 10] + 2048) % 4096 - 2048)
    return {
        "over unwrapped": (off / error(run(angle), angle, rows, 10), 1.5),
        "forecasts out of range": (np.mean(abs(out.forecast[rows] - 2048) > 2048), 0),
    }


def phase_in_radians(rng):
    phase = np.cumsum(rng.uniform(0.05, 0.3) + 0.03 * ripple(rng, 3000)) + noise(rng, 3000, 0.005)
    x, rows = np.angle(np.exp(1j * phase)), np.arange(1500, 2980)
    off = rms(np.angle(np.exp(1j * (run(x).forecast[rows, 9, 0] - x[rows + 10]))))
    return {"over unwrapped": (off / error(run(phase), phase, rows, 10), 1.5)}


def loose_wire(rng):
    """The sensor reads about zero, with its own noise, for a few dozen samples at a time."""
    whole = 8 + ripple(rng, 6000) + noise(rng, 6000, 0.02)
    x, starts = whole.copy(), 3000 + 900 * np.arange(3) + rng.integers(0, 200, 3)
    for start in starts:
        x[start : start + rng.integers(5, 40)] *= 0.001
    rows = (starts[:, None] + np.arange(100, 600)).ravel()
    return {"over undisturbed": (over_undisturbed(x, whole, whole, rows, 10), 1.5)}


def code_in_an_input(rng):
    u, at = steps(rng, 5000) + noise(rng, 5000, 0.002), rng.integers(3000, 4000)
    x, sent = lag(u, rng.uniform(5, 20), 2) + noise(rng, 5000, 0.01), u.copy()
    sent[at : at + rng.integers(3, 30)] = -9999
    rows = at + np.arange(50, 900)
    return {
        "over undisturbed": (error(run(x, sent), x, rows, 1) / error(run(x, u), x, rows, 1), 1.2)
    }


def garbled_frames(rng):
    whole = simulated(rng, "mackey-glass", 6000, noise=0.01).x
    x, at, rows = whole.copy(), rng.integers(4000, 4800), rng.integers(3, 20)
    x[at : at + rows, 0] = rng.uniform(-3e4, 3e4, rows)
    return {
        "over undisturbed": (over_undisturbed(x, whole, whole, at + np.arange(80, 1000), 10), 1.5)
    }


def totaliser_is_reset(rng):
    """After each batch, at no fixed amount."""
    total = np.cumsum(5 + 2 * ripple(rng, 6000) + noise(rng, 6000, 0.3))
    x, resets = total.copy(), np.cumsum(rng.integers(500, 1100, 5))
    for reset in resets:
        x[reset:] -= x[reset]
    rows = (resets[2:, None] + np.arange(10, 400)).ravel()
    ratio = error(run(x), x, rows, 10) / error(run(total), total, rows, 10)
    return {"over undisturbed": (ratio, 1.5)}


def valve_saturates(rng):
    """It keeps resting at 100%, until a limit is lifted."""
    demand = 90 + 12 * ripple(rng, 4000) + 3 * drift(rng, 4000)
    x = np.minimum(demand, np.where(np.arange(4000) < 3000, 100, np.inf))
    out = run(x)
    return {
        "upper bounds over 100": (np.mean(~(out.upper[1000:3000] <= 100)), 0),
        "over persistence, lifted": (over_persistence(out, x, np.arange(3100, 3980), (1, 10)), 1),
    }


def rare_rejects(rng):
    x = 1.0 * rng.poisson(rng.uniform(0.01, 0.05), 6000)
    out = run(x)
    return {
        "counts left out": (np.mean(out.x[:, 0] != x), 0),
        "bias of the mean": (abs(out.forecast[3000:].mean() / x[3000:].mean() - 1), 0.5),
    }


def night_and_day_noise(rng):
    """The noise swells and falls smoothly, by a factor of twenty."""
    size = 0.1 * np.exp(1.5 * np.sin(np.arange(8000) / rng.uniform(40, 100)))
    x, rows = ripple(rng, 8000) + noise(rng, 8000, size), np.arange(3000, 7980)
    out, loud, calm = run(x), rows[size[rows] > 0.25], rows[size[rows] < 0.04]
    width = (out.upper - out.lower)[:, 4, 0]
    return {
        "missed while loud": (missed(out, x, loud, 5), 0.2),
        "calm width over loud": (width[calm].mean() / width[loud].mean(), 0.3),
    }


def one_sensor_is_serviced(rng):
    """Another channel of the same plant is missing for 30 rows in each 300."""
    plant = simulated(rng, "lorenz", 6000, noise=0.01, drive=0)
    x, rows = plant.x.copy(), np.arange(4000, 5980)
    x[(np.arange(6000) + rng.integers(300)) % 300 < 30, 2] = np.nan
    return {"over undisturbed": (over_undisturbed(x, plant.x, plant.x, rows, 10), 1.5)}


def cooling_after_a_trip(rng):
    """An oscillating process stops, and decays to a level that it has never had."""
    k, at = np.arange(6000), rng.integers(4000, 5000)
    x = np.where(k < at, 300 + 5 * ripple(rng, 6000), 0.0)
    x[at:] = 20 + (x[at - 1] - 20) * np.exp((at - 1 - k[at:]) / rng.uniform(100, 400))
    x += noise(rng, 6000, 0.1)
    return {"over persistence": (over_persistence(run(x), x, at + k[4:600], (1, 10)), 1)}


def sensor_freezes(rng):
    """It repeats its last value for a while, and then catches up."""
    whole = 50 + 5 * ripple(rng, 6000) + noise(rng, 6000, 0.05)
    x, at = whole.copy(), rng.integers(4000, 4800)
    x[at : at + rng.integers(10, 50)] = x[at]
    rows = at + np.arange(150, 1000)
    return {"over undisturbed": (over_undisturbed(x, whole, whole, rows, 10), 1.5)}


def two_channels_fail_together(rng):
    whole = simulated(rng, "rossler", 7000, noise=0.01).x[:, :3]
    x, at = whole.copy(), rng.integers(5000, 5800)
    x[at : at + rng.integers(3, 25), :2] = 65535
    rows = at + np.arange(60, 1000)
    return {"over undisturbed": (over_undisturbed(x, whole, whole, rows, 10), 1.5)}


def recipe_steps(rng):
    """A set-point moves to a new level every few hundred rows, and the plant follows with a lag."""
    changes = np.cumsum(rng.integers(300, 700, 9))
    levels = rng.uniform(20, 200, 10)[np.searchsorted(changes, np.arange(6500), "right")]
    x = lag(levels, rng.uniform(10, 40)) + noise(rng, 6500, 0.2)
    rows = (changes[2:, None] + np.arange(4, 250)).ravel()
    return {"over persistence": (over_persistence(run(x), x, rows, (1, 10)), 1)}


CASES = (
    load_cell_is_tared, encoder_turns, phase_in_radians, loose_wire, code_in_an_input,
    garbled_frames, totaliser_is_reset, valve_saturates, rare_rejects, night_and_day_noise,
    one_sensor_is_serviced, cooling_after_a_trip, sensor_freezes, two_channels_fail_together,
    recipe_steps,
)  # fmt: skip
