"""Both papers' results beside ours. Exits with 1 if a target is missed.

    python -m benchmarks.papers [ccelm] [units] [lssvm]

CC-ELM protocol: a sample every 0.01 s, 10,000 rows discarded, 5,000 to train on and 1,000 to test.
NMSE is mean error² over the variance of the series, and the median of five seeds. The published
model and the linear one are frozen for the test; the default is a stream, and goes on learning.
"""

import sys
from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

import streamer
from sims import Samples, simulate
from streamer.core.schedule import one_blas_thread
from streamer.models.papers.ccelm import fit_ccelm
from streamer.models.papers.lssvm import fit_lssvm

DISCARD, TRAIN, TEST = 10_000, 5_000, 1_000
SEEDS = range(5)
LAGS = 6  # of the linear model
AS_PUBLISHED, BY_DEFAULT, LSSVM_MSE = 4, 100, 1e-12  # the targets


class Case(NamedTuple):
    system: str
    units: int
    taps: dict[str, tuple[int, int]]  # m and τ of each channel
    paper: dict[int, tuple[float, ...]]  # NMSE of each channel, by steps ahead
    noise: float = 0.0  # variance


PAIR = {"x1": (5, 15), "x2": (3, 12)}
TRIPLE = {"x1": (1, 17), "x2": (4, 14), "y1": (2, 11)}
# Read from a damaged copy: the powers of ten are firm, and some leading digits are not.
CASES = (
    Case("rossler", 20, {"x1": (6, 17)}, {1: (1.9e-8,)}),
    Case("rossler", 20, {"x1": (4, 17), "x2": (3, 14)}, {1: (6.3e-7, 8.8e-7)}),
    Case("rossler", 20, TRIPLE, {1: (3.2e-5, 4.3e-5, 1.7e-5)}),
    Case("rossler", 20, {**TRIPLE, "y2": (1, 16)}, {1: (4.6e-5, 2.5e-5, 3.0e-5, 1.5e-5)}),
    Case(
        "hyper-rossler",
        50,
        {"x1": (3, 15), "x2": (5, 12), "w2": (1, 15), "y1": (1, 15)},
        {
            1: (1.0e-5, 1.0e-5, 4.9e-5, 1.1e-5),
            2: (2.6e-5, 2.0e-5, 2.1e-4, 2.9e-5),
            3: (4.7e-5, 4.1e-5, 3.8e-4, 5.8e-5),
        },
    ),
    Case("hyper-rossler", 30, PAIR, {1: (8.6e-7, 4.1e-6)}),
    Case("hyper-rossler", 30, PAIR, {1: (3.5e-5, 3.0e-5)}, noise=1e-3),
    Case("hyper-rossler", 30, PAIR, {1: (2.6e-4, 4.6e-5)}, noise=1e-2),
    Case("hyper-rossler", 30, PAIR, {1: (2.4e-3, 4e-4)}, noise=1e-1),
)

Model = Callable[[Case, np.ndarray, int], np.ndarray]  # (rows, steps, channels) from x and a seed


def published(case: Case, x: np.ndarray, seed: int, search: bool = True) -> np.ndarray:
    m, delay = zip(*case.taps.values(), strict=True)
    options = {"hidden_units": case.units, "seed": seed, "search": search}
    return fit_ccelm(x[:TRAIN], dimension=m, delay=delay, **options).forecast(x, max(case.paper))


def unsearched(case: Case, x: np.ndarray, seed: int) -> np.ndarray:
    return published(case, x, seed, search=False)


def default(case: Case, x: np.ndarray, seed: int) -> np.ndarray:
    return streamer.Stream(seed=seed).push(x).forecast


def persistence(case: Case, x: np.ndarray, seed: int) -> np.ndarray:
    return np.repeat(x[:, None], max(case.paper), axis=1)


def linear(case: Case, x: np.ndarray, seed: int) -> np.ndarray:
    taps = np.hstack([np.ones((len(x), 1)), *(np.roll(x, lag, axis=0) for lag in range(LAGS))])
    fits = (
        np.linalg.lstsq(taps[LAGS : TRAIN - h], x[LAGS + h : TRAIN], rcond=1e-15)[0]
        for h in range(1, max(case.paper) + 1)
    )
    return np.stack([taps @ weights for weights in fits], axis=1)


@cache
def trajectory(system: str) -> Samples:
    return simulate(system, DISCARD + TRAIN + TEST, dt=0.01)[DISCARD:]


def nmse(model: Model, case: Case) -> np.ndarray:
    """(steps, channels). A noisy case is scored against the noisy series, as in the paper."""
    s, scores = trajectory(case.system), []
    clean = s.x[:, [s.names.index(name) for name in case.taps]]
    for seed in SEEDS:
        x = clean + np.random.default_rng(seed).normal(0, np.sqrt(case.noise), clean.shape)
        paths = model(case, x, seed)
        errors = [paths[TRAIN - h : -h, h - 1] - x[TRAIN:] for h in case.paper]
        scores.append(np.mean(np.square(errors), axis=1) / x.var(axis=0))
    return np.median(scores, axis=0)


def ccelm_tables() -> Iterator[tuple[str, bool]]:
    print("CC-ELM (Gao and Jiang, 2012): NMSE")
    titles = "paper", "published", "÷ paper", "default", "paper ÷", "persist.", "linear"
    print(f"{'channel m/τ':14}{'steps':>5}" + "".join(f"{title:>11}" for title in titles))
    worst, least = 0.0, np.inf
    for case in CASES:
        noise = f", noise variance {case.noise:g}" if case.noise else ""
        print(f"{case.system}, J = {case.units}{noise}")
        ours, auto, held, line = (nmse(m, case) for m in (published, default, persistence, linear))
        paper = np.array(list(case.paper.values()))
        worst = np.maximum(worst, (ours / paper).max())
        least = least if case.noise else np.minimum(least, (paper / auto).min())
        for i, steps in enumerate(case.paper):
            for j, (name, (m, delay)) in enumerate(case.taps.items()):
                print(
                    f"  {f'{name} {m}/{delay}':12}{steps:5}{paper[i, j]:11.1e}{ours[i, j]:11.1e}"
                    f"{ours[i, j] / paper[i, j]:11.2f}{auto[i, j]:11.1e}"
                    f"{paper[i, j] / auto[i, j]:11.3g}{held[i, j]:11.1e}{line[i, j]:11.1e}",
                    flush=True,
                )
    yield (
        f"As published, NMSE is at most {worst:.2f} times the paper's (target {AS_PUBLISHED})",
        worst <= AS_PUBLISHED,
    )
    yield (
        f"Without noise, the default is at least {least:.3g} times better (target {BY_DEFAULT})",
        least >= BY_DEFAULT,
    )


def units_curve() -> Iterator[tuple[str, bool]]:
    print("CC-ELM: NMSE against hidden units (hyper-rossler, x1 5/15 and x2 3/12, their mean).")
    print("The paper's curve has its least near J = 40. A # is a quarter of a power of ten.")
    print(f"{'J':>4}{'no search':>11}{'published':>11}")
    for units in (10, 15, 20, 25, 30, 35, 40, 45, 50, 75, 100):
        case = Case("hyper-rossler", units, PAIR, {1: ()})
        plain, searched = (nmse(model, case).mean() for model in (unsearched, published))
        bar = "#" * round(4 * (9 + np.log10(searched)))
        print(f"{units:4}{plain:11.1e}{searched:11.1e}  {bar}", flush=True)
    yield from ()


def lssvm_tables() -> Iterator[tuple[str, bool]]:
    print("LS-SVM (Zhang and Wang, 2015): MSE of the worse state at 1,000 times off the grid,")
    print("tuned by leave-one-out. The paper's MSE of x falls from about 1e-7 to 1e-14 with N.")
    titles = [f"{times} {term}" for times in ("even", "uneven") for term in ("x", "f", "gu")]
    print(f"{'example':10}{'N':>4}" + "".join(f"{title:>11}" for title in titles))
    worst = 0.0
    for name in ("riccati", "affine"):
        fine = simulate(name, 2001)
        truth = fine[1::2]
        for N in (10, 20, 40, 100, 200):
            even, errors = simulate(name, N), []
            inner = np.random.default_rng(N).choice(np.arange(2, 2000, 2), N - 2, replace=False)
            rows = np.r_[0, np.sort(inner), 2000]
            for fit in (
                fit_lssvm(even.t, even.x, even.f),
                fit_lssvm(fine.t[rows], fine.x[rows], fine.f[rows]),
            ):
                for found, true in ((fit.x, truth.x), (fit.f, truth.f), (fit.gu, truth.gu)):
                    errors.append(np.square(found(truth.t) - true).mean(axis=0).max())
            print(f"{name:10}{N:4}" + "".join(f"{error:11.1e}" for error in errors), flush=True)
            worst = np.maximum(worst, errors[0]) if N >= 40 else worst
    yield (
        f"From N = 40 on, the LS-SVM's MSE of x is at most {worst:.1e} (target {LSSVM_MSE:g})",
        worst <= LSSVM_MSE,
    )


PARTS = {"ccelm": ccelm_tables, "units": units_curve, "lssvm": lssvm_tables}


def main(parts: list[str]) -> int:
    if not set(parts) <= set(PARTS):
        print(__doc__, file=sys.stderr)
        return 2
    checks = []
    with one_blas_thread():
        for part in parts or PARTS:
            checks += PARTS[part]()
            print()
    for words, met in checks:
        print(f"{'met   ' if met else 'MISSED'}  {words}")
    return 0 if all(met for _, met in checks) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
