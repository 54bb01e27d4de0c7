"""A digest of every result of a range of streams, to show that a change altered no number.

    python -m benchmarks.fingerprint > before.txt      and after the change,
    python -m benchmarks.fingerprint | diff before.txt -

Digests depend on the processor and on the libraries' versions, so none are kept.
"""

import hashlib
from collections.abc import Iterator

import numpy as np

import streamer
from benchmarks.happenings import mix
from sims import simulate

FIELDS = ("seq", "t", "x", "forecast", "lower", "upper", "status", "f", "gu", "g", "f_sd", "split")


def streams() -> Iterator[tuple[str, dict, dict]]:
    """Each stream's name, its settings and what is pushed."""
    plant, rng = simulate("duffing", 3000, noise=0.01), np.random.default_rng(0)
    driven = {"x": plant.x, "u": plant.u, "t": plant.t}
    yield "a driven plant", {"members": True}, driven | {"u_plan": np.ones(20)}
    yield "known f", {"known_f": ["x2", "x1 - 0.3*x2 - x1**3"], "effort": "fast"}, driven
    for model in ("ccelm-paper", "lssvm-paper"):
        yield model, {"model": model, "horizon": 3}, {k: v[:700] for k, v in driven.items()}
    yield "an old stream", {"every": 7}, {"x": simulate("lorenz", 9000, noise=0.01, drive=0).x}
    for name, kept in (("lost rows", 0.98), ("uneven sampling", 0.6)):
        rows = np.flatnonzero(rng.random(3000) < kept)
        yield name, {"effort": "fast"}, {k: v[rows] for k, v in driven.items()}
    t = np.append(plant.t[:1500], 1e4 + 2 * plant.t[1500:]) + 0.005 * rng.random(3000)
    yield "a clock that jumps", {"effort": "fast"}, driven | {"t": t}
    yield "a wrap", {"effort": "fast"}, {"x": np.cumsum(3 + plant.x, axis=0) % [360, 1234]}
    for seed in range(12):
        case, effort = mix(seed, 2000), "fast" if seed % 3 else "balanced"
        yield f"mix {seed}", {"effort": effort}, {"x": case.x, "u": case.u}


def main() -> None:
    for name, settings, samples in streams():
        out, digest = streamer.Stream(**settings).push(**samples), hashlib.sha256()
        for array in (*(getattr(out, field) for field in FIELDS), *(out.members or {}).values()):
            digest.update(repr(array.tolist()).encode())
        digest.update(repr([(event.kind, event.seq) for event in out.events]).encode())
        print(digest.hexdigest()[:16], name, flush=True)


if __name__ == "__main__":
    main()
