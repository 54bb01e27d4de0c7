"""What f and g·u add to a stream, in µs of CPU time per sample over 50,000, searches included.

python -m benchmarks.dynamics_speed
"""

import time
from collections import Counter
from contextlib import ExitStack
from unittest.mock import patch

import numpy as np

import streamer
from sims import simulate
from streamer.models import dynamics
from streamer.models.dynamics.identify.job import PlantSearch
from streamer.models.dynamics.track.estimator import LearntPlant

ROWS = 50_000
PARTS = {"run": PlantSearch, **dict.fromkeys(("adopt", "tick", "split", "forecast"), LearntPlant)}


def measure(x: np.ndarray, u: np.ndarray | None, effort: str) -> tuple[Counter, str]:
    spent = Counter()

    def timed(name, method):
        def call(*arguments):
            start = time.thread_time()
            result = method(*arguments)
            spent[name] += (time.thread_time() - start) / len(x) * 1e6
            return result

        return call

    with ExitStack() as stack:
        for name, owner in PARTS.items():
            stack.enter_context(patch.object(owner, name, timed(name, getattr(owner, name))))
        stream = streamer.Stream(effort=effort)
        return spent, stream.push(x, u).split[-1]


def main() -> None:
    driven, gain = (simulate(name, ROWS, noise=0.01) for name in ("lorenz", "vanderpol"))
    rossler, noise = simulate("rossler", ROWS, noise=0.01).x, np.random.default_rng(0).normal
    cases = {
        "Lorenz": (simulate("lorenz", ROWS, noise=0.01, drive=0).x, None),
        "Lorenz, driven": (driven.x, driven.u),
        "Van der Pol, driven": (gain.x, gain.u),
        "Rössler, 6 states": (rossler, None),
        "Rössler, 3 of them": (rossler[:, [0, 1, 3]], None),
        "White noise": (noise(size=(ROWS, 3)), None),
        "Random walks": (noise(size=(ROWS, 3)).cumsum(axis=0), None),
    }
    dynamics.warm_up(streamer.Stream().settings)
    for effort in ("balanced", "fast"):
        print(f"\n{effort:22}{'total':>9}", *(f"{name:>8}" for name in PARTS))
        for label, (x, u) in cases.items():
            spent, split = measure(x, u, effort)
            print(f"{label:22}{spent.total():9.2f}", *(f"{spent[k]:8.2f}" for k in PARTS), split)


if __name__ == "__main__":
    main()
