"""The cases that were in view during the design."""

import numpy as np

import streamer
from benchmarks.happenings import daylight, lag, ripple
from benchmarks.plant_life.scoring import (
    column,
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


def set_point_step(rng):
    k, at = np.arange(8000), rng.integers(6500, 7500)
    x = 20 + noise(rng, 8000, 0.05) + rng.uniform(10, 100) * (k >= at)
    return {"over persistence": (over_persistence(run(x), x, at + k[4:300], (1, 10)), 1.2)}


def heating_up(rng):
    k, at = np.arange(8000), rng.integers(6500, 7500)
    x = 20 + 0.2 * ripple(rng, 8000) + noise(rng, 8000, 0.05)
    x += lag(k >= at, rng.uniform(20, 60), 60)
    return {"over persistence": (over_persistence(run(x), x, at + k[4:300], (1, 10)), 1.2)}


def ramp_begins(rng):
    k, at = np.arange(5000), rng.integers(2500, 3500)
    x = 60 + rng.uniform(0.008, 0.02) * np.maximum(k - at, 0) + noise(rng, 5000, 0.2)
    ratio = over_persistence(run(x, horizon=200), x, at + k[300:1200], (200,))
    return {"over persistence": (ratio, 0.3)}


def error_codes(rng):
    whole = simulated(rng, "lorenz", 9000, noise=0.01).x
    x, at = whole.copy(), rng.integers(6500, 7500)
    x[at : at + rng.integers(3, 13), 0] = rng.choice([-9999, 32767, 850])
    rows = at + np.arange(40, 1000)
    return {"over undisturbed": (over_undisturbed(x, whole, whole, rows, 10), 1.5)}


def meter_rolls_over(rng):
    total = np.cumsum(12 + 4 * ripple(rng, 3500) + noise(rng, 3500, 1))
    at = rng.integers(2000, 3000)
    x, rows = total % total[at], at + np.arange(20, 400)
    ratio = error(run(x), x, rows, 20) / error(run(total), total, rows, 20)
    return {"over undisturbed": (ratio, 2)}


def heading_wraps(rng):
    swing = rng.uniform(20, 60) * ripple(rng, 3000) + noise(rng, 3000, 0.2)
    rows = np.arange(1500, 2990)
    north, south = (
        rms((run(x).forecast[rows, 4, 0] - x[rows + 5] + 180) % 360 - 180)
        for x in (swing % 360, swing + 180)
    )
    return {"about north over about south": (north / south, 1.5)}


def product_changes(rng):
    k, stream, ratios, noticed = np.arange(2000), streamer.Stream(), [], []
    for batch in range(16):
        x = np.sin(k / rng.uniform(2, 9)) * np.tanh(3 * np.sin(k / rng.uniform(10, 30)))
        x += noise(rng, 2000, 0.01)
        out = stream.push(column(x))
        noticed.append(count(out, "change"))
        if batch >= 12:
            ratios.append(error(out, x, k[500:-20], 10) / error(run(x), x, k[500:-20], 10))
    return {
        "over a new stream": (np.mean(ratios), 1.2),
        "changes missed": (np.mean(np.equal(noticed[1:], 0)), 0.15),
        "events too many": (np.maximum(np.subtract(noticed, 1), 0).sum(), 3),
    }


def other_channels_drop_out(rng):
    whole = np.column_stack([ripple(rng, 4000) for _ in range(16)]) + noise(rng, (4000, 16), 0.01)
    x = np.where(rng.random(whole.shape) < 0.2, np.nan, whole)
    x[:, 0] = whole[:, 0]
    return {"over undisturbed": (over_undisturbed(x, whole, whole, np.arange(3000, 3980), 10), 1.5)}


def lossy_link(rng):
    truth = simulated(rng, "lorenz", 6000, drive=0).x
    whole = truth + noise(rng, truth.shape, 0.01 * truth.std(axis=0))
    x = np.where(rng.random(truth.shape) < 0.05, np.nan, whole)
    return {"over undisturbed": (over_undisturbed(x, whole, truth, np.arange(4000, 5980), 20), 1.3)}


def dosing_pulses(rng):
    doses = 1.0 * (rng.random(6000) < 0.01)
    x = lag(doses, rng.uniform(10, 30), 20) + noise(rng, 6000, 0.01)
    out = run(x, doses + noise(rng, 6000, 0.002))
    return {"over persistence": (over_persistence(out, x, np.arange(3000, 5990), (1,)), 0.3)}


def rain_gauge(rng):
    x = (rng.random(6000) < 0.03) * rng.exponential(2, 6000)
    return {"bias of the mean": (abs(run(x).forecast[3000:].mean() / x[3000:].mean() - 1), 0.5)}


def solar_power(rng):
    return {"lower bounds under 0": (np.mean(~(run(daylight(rng, 4000)).lower[1500:] >= 0)), 0)}


def gusts(rng):
    wild, rows = np.repeat(rng.random(240) < 0.2, 50), np.arange(4000, 11990)
    x = ripple(rng, 12000) + noise(rng, 12000, np.where(wild, 0.3, 0.02))
    return {"missed in gusts": (missed(run(x), x, rows[wild[rows + 1]], 1), 0.2)}


def after_an_outage(rng):
    plant, k = simulated(rng, "duffing", 15000, noise=0.01), np.arange(15000)
    kept = np.flatnonzero((k < 2000) | (k % 2300 >= 100))
    x, rows = plant.x[kept, 0], (np.flatnonzero(np.diff(kept) > 1)[:, None] + k[10:90]).ravel()
    out = streamer.Stream().push(plant.x[kept], u=plant.u[kept], t=plant.t[kept])
    off = np.abs(out.forecast[rows, 19, 0] - x[rows + 20]) / (out.upper - out.lower)[rows, 19, 0]
    return {
        "over persistence": (over_persistence(out, x, rows, (20,)), 0.4),
        "worst error, in interval widths": (off.max(), 5),
    }


CASES = (
    set_point_step, heating_up, ramp_begins, error_codes, meter_rolls_over, heading_wraps,
    product_changes, other_channels_drop_out, lossy_link, dosing_pulses, rain_gauge, solar_power,
    gusts, after_an_outage,
)  # fmt: skip
