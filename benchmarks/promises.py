"""The default forecaster on noise, in other units, after a change, from cold, and under a plan.

python -m benchmarks.promises [FOLDER]
"""

import argparse
from pathlib import Path

import numpy as np

import streamer
from benchmarks.protocol import HORIZONS, LONGEST, MAX_ROWS, Case, nrmse, recording, scored_origins
from sims import Simulator, simulate

SEEDS = range(3)
STRETCH, FROM_ROW = 200, 100


def scores(x: np.ndarray, seed: int, truth: np.ndarray | None = None) -> np.ndarray:
    origins = scored_origins(len(x), 1)
    paths = streamer.Stream(seed=seed).push(x).forecast[origins]
    return nrmse(paths, origins, x if truth is None else truth)


def noise(seed: int, walk: bool) -> float:
    x = np.random.default_rng(seed).normal(size=(MAX_ROWS, 1))
    x, origins = x.cumsum(axis=0) if walk else x, scored_origins(MAX_ROWS, 1)
    best = np.repeat(x[origins, None] * walk, LONGEST, axis=1)
    return (scores(x, seed) / nrmse(best, origins, x)).max()


def units(name: str, scale: float, offset: float) -> float:
    """The change in the error, as a share, when the first channel is rescaled and shifted."""
    x = simulate(name, MAX_ROWS, noise=0.01).x[:, :3]
    moved = x.copy()
    moved[:, 0] = scale * x[:, 0] + offset
    plain, other = (np.mean([scores(z, seed) for seed in SEEDS], axis=0) for z in (x, moved))
    return abs(other / plain - 1).max()


def jump(seed: int, noise: float) -> float:
    """The 10-step NRMSE of the 200 forecasts from 500 samples after ρ goes from 28 to 40."""
    plant = Simulator("lorenz", drive=0, dt=0.02, noise=noise, seed=seed)
    before = plant.take(3000)
    plant.set(rho=40)
    after = plant.take(710)
    out = streamer.Stream(seed=seed).push(np.vstack([before.x, after.x]))
    misses = (out.forecast[3500:3700, 9] - after.clean[510:]) / after.clean.std(axis=0)
    return np.sqrt((misses**2).mean(axis=0)).mean()


def stretches(case: Case, seed: int) -> np.ndarray:
    """The error over persistence's in every stretch, at every horizon."""
    x, out = case.x / case.x.std(axis=0), streamer.Stream(seed=seed).push(case.x, case.u)

    def size(forecast: np.ndarray, h: int) -> np.ndarray:
        squares = ((forecast[:-h] - x[h:]) ** 2).sum(axis=1)[FROM_ROW:]
        return np.sqrt(np.convolve(squares, np.ones(STRETCH), "valid"))

    paths = out.forecast / case.x.std(axis=0)
    return np.concatenate([size(paths[:, h - 1], h) / size(x, h) for h in HORIZONS])


def planned(case: Case, seed: int) -> float:
    stream, paths, origins = streamer.Stream(seed=seed), [], scored_origins(len(case.x))
    for first, origin in zip([-1, *origins], origins, strict=False):
        rows, plan = slice(first + 1, origin + 1), case.u[origin + 1 : origin + 1 + LONGEST]
        paths.append(
            stream.push(case.x[rows], case.u[rows], u_plan=plan, report="last").forecast[0]
        )
    return nrmse(np.array(paths), origins, case.truth)[-1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", nargs="?", type=Path)
    folder = parser.parse_args().folder
    for name, walk in (("White noise", False), ("A random walk", True)):
        print(f"{name}, over the best possible: {max(noise(seed, walk) for seed in SEEDS):.3f}")
    moves = [(1e-12, 0), (1e12, 0), (1, 1e9)]
    change = max(units(name, *move) for name in ("rossler", "mackey-glass") for move in moves)
    print(f"Other units change the error by at most {change:.1%}")
    for level in (0, 0.01):
        print(f"After ρ jumps, {level:.0%} noise: {max(jump(seed, level) for seed in SEEDS):.4f}")
    for case in map(recording, sorted(folder.glob("*.csv")) if folder else ()):
        ratios = np.concatenate([stretches(case, seed) for seed in SEEDS])
        line = f"{case.name}: worst stretch {ratios.max():.2f} of persistence"
        line += f", {(ratios > 1.5).mean():.2%} over 1.5"
        if case.u is not None:
            line += f"; 20 steps with the plan {np.mean([planned(case, s) for s in SEEDS]):.4f}"
        print(line, flush=True)


if __name__ == "__main__":
    main()
