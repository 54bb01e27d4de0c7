"""CPU time per sample learnt and forecast, beside the peers, in one run on one thread.

    python -m benchmarks.speed [FOLDER] [--samples N] [--only headline scaling …]

Times include refits, searches, intervals and f, g·u, spread over the samples, from a cold stream
with warm kernels. Each side is timed twice, peers on a tenth as many samples. NRMSE is that of
the last horizon, over the second half. With FOLDER, its recordings are timed too.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import streamer
from benchmarks import files_decoders, floor, papers_speed, peers, protocol, round_trip
from benchmarks.protocol import Case, recording, scored_origins
from benchmarks.round_trip import cpu_seconds, is_resting
from sims import simulate
from tests.daemon.rig import Process, until

BLOCK, BLOCK_LIVE = 1000, 25
PEERS: dict[str, Callable[[int], peers.Peer]] = {
    "reservoirpy": lambda channels: peers.esn_rls(channels, 0.3, 0.5),
    "river": lambda channels: peers.Snarimax(channels, 4, 0, bayes=False),
}


@cache
def signal(rows: int, channels: int = 3, name: str = "rossler", **options: float) -> Case:
    """At 1% noise. Three channels of the coupled Rössler system are only half of its state."""
    width = 6 if name == "rossler" else 3
    plants = [
        simulate(name, rows, noise=0.01, seed=i, **options) for i in range(-(-channels // width))
    ]
    x = np.hstack([plant.x for plant in plants])[:, :channels].copy()
    return Case(name, np.hstack([x, plants[0].u]), x)


def nrmse(last: np.ndarray, origins: np.ndarray, horizon: int, truth: np.ndarray) -> float:
    scored = (origins >= origins[-1] // 2) & (origins + horizon < len(truth))
    misses = last[scored] - truth[origins[scored] + horizon]
    return float((np.sqrt((misses**2).mean(axis=0)) / truth.std(axis=0)).mean())


def ours(case: Case, block: int = BLOCK, **settings: object) -> tuple[float, float]:
    """µs a sample, and NRMSE."""
    stream, x, u, kept = streamer.Stream(**settings), case.x.copy(), case.u, []
    start = time.process_time()
    for first in range(0, len(x), block):
        rows = slice(first, first + block)
        kept.append(stream.push(x[rows], None if u is None else u[rows]).forecast[:, -1].copy())
    seconds, chosen = time.process_time() - start, stream.settings
    origins = np.arange(chosen.every - 1, len(x), chosen.every)
    return 1e6 * seconds / len(x), nrmse(np.concatenate(kept), origins, chosen.horizon, case.truth)


def wired(case: Case, **settings: object) -> tuple[float, float]:
    """The same through a lossless daemon, in binary blocks. Another topic has loaded its code."""
    flags, kept = [f"--{name}={value}" for name, value in settings.items()], []
    with Process("--lossless", *flags) as daemon:
        for topic, x in (("first", case.x[:3000]), ("timed", case.x)):
            before = cpu_seconds(daemon.process.pid)
            for first in range(0, len(x), BLOCK):
                daemon.publisher.send(topic, x[first : first + BLOCK])
            daemon.publisher.end(topic)
            kept = daemon.results_to_end(topic)
        seconds = cpu_seconds(daemon.process.pid) - before
    origins, last = np.array([row["seq"] for row in kept]), [row["forecast"][-1] for row in kept]
    horizon = len(kept[0]["forecast"])
    return 1e6 * seconds / len(case.x), nrmse(np.array(last), origins, horizon, case.truth)


def theirs(name: str, case: Case, horizon: int) -> tuple[float, float]:
    rows = case.rows[: max(len(case.rows) // 10, min(len(case.rows), 2000))]
    rows, channels = (rows - rows.mean(axis=0)) / rows.std(axis=0), case.truth.shape[1]
    peer, last = PEERS[name](channels), []
    for row in rows[:10]:
        peer.learn(row)
    start = time.process_time()
    with np.errstate(all="ignore"):
        for row in rows[10:]:
            peer.learn(row)
            last.append(peer.forecast(horizon)[-1])
        seconds = time.process_time() - start
        error = nrmse(np.array(last), np.arange(10, len(rows)), horizon, rows[:, :channels])
    return 1e6 * seconds / len(last), error


def table(*header: str) -> Callable[..., None]:
    print("\n|", " | ".join(header), "|\n" + "|---" * len(header) + "|")

    def row(*cells: object) -> None:
        texts = (f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells)
        print("|", " | ".join(texts), "|", flush=True)

    return row


def compare(cases: list[tuple[str, Case, str, dict]]) -> None:
    row = table("Case", "µs", "NRMSE", "Peer", "µs", "NRMSE", "Times faster")
    for label, case, peer, settings in cases:
        horizon, run = settings.get("horizon", 20), settings.pop("host", ours)
        before, mine = theirs(peer, case, horizon), min(run(case, **settings) for _ in range(2))
        cost = min(before[0], theirs(peer, case, horizon)[0])
        row(label, *mine, peer, cost, before[1], cost / mine[0])


def headline(args: argparse.Namespace) -> None:
    fast = {"effort": "fast"}
    for case in (signal(args.samples), signal(args.samples, name="lorenz", drive=0)):
        print(f"\n{case.name}")
        compare(
            [
                ("Default, blocks", case, "reservoirpy", {}),
                ("Default, one sample a call", case, "reservoirpy", {"block": 1}),
                ("Default, one sample a call", case, "river", {"block": 1}),
                ("Default, H = 1, one sample a call", case, "river", {"block": 1, "horizon": 1}),
                ("Fast, blocks", case, "reservoirpy", fast),
                ("Fast, `every=64`, blocks", case, "reservoirpy", fast | {"every": 64}),
                ("The same, on the wire", case, "reservoirpy", fast | {"every": 64, "host": wired}),
            ]
        )


def arithmetic(args: argparse.Namespace) -> None:
    row = table(
        "Signal", "Multiply-adds: learning", "forecasting", "A µs", "Floor, µs", "Taken, µs"
    )
    for case in (signal(args.samples), signal(args.samples, name="lorenz", drive=0)):
        work, rate = floor.count(case.x), floor.peak_rate() / 1e6
        counts = (round(n) for n in (work["learning"], work["forecasting"], rate))
        row(case.name, *counts, work.total() / rate, ours(case)[0])


def wire(args: argparse.Namespace) -> None:
    round_trip.main("balanced")


def formats(args: argparse.Namespace) -> None:
    files_decoders.decoders_and_readers(table)


def papers(args: argparse.Namespace) -> None:
    papers_speed.main()


def recordings(args: argparse.Namespace) -> None:
    cases = [recording(path, None) for path in sorted(args.folder.glob("*.csv"))]
    compare([(f"{case.name}, {len(case.x):,} rows", case, "reservoirpy", {}) for case in cases])


def hosts(args: argparse.Namespace) -> None:
    """The recordings through `streamer replay`, and live through `streamer run` and its worker."""
    row = table(
        "Recording", "Host", "µs", "reservoirpy, µs", "Error over persistence, h = 1 / 5 / 20"
    )
    for path in (args.folder / f"{name}.csv" for name in ("santafe_laser", "silverbox")):
        case = recording(path, None)
        peer = min(theirs("reservoirpy", case, 20)[0] for _ in range(2))
        row(path.stem, "`replay`", replay_cost(path), peer, "")
        for host, rate in (("`run --lossless`", 0), ("`run`, 10 kHz", 1e4), ("`run`, 1 kHz", 1e3)):
            cost, ratios = live_cost(case, rate)
            row(path.stem, host, cost, peer, " / ".join(f"{ratio:.2f}" for ratio in ratios))


def replay_cost(path: Path) -> float:
    """µs a sample, less the time that the command takes on the file's first 200 rows."""
    lines = path.read_text().splitlines(keepends=True)
    with tempfile.TemporaryDirectory() as folder:
        (head := Path(folder, "head.csv")).write_text("".join(lines[:200]))
        short, whole = (
            min(seconds_of("-m", "streamer", "replay", str(file))[1] for _ in range(3))
            for file in (head, path)
        )
    return 1e6 * (whole - short) / (len(lines) - 200)


def live_cost(case: Case, rate: float) -> tuple[float, np.ndarray]:
    """Each block is answered once. With no rate it is lossless, and every row is answered."""
    every = BLOCK_LIVE if rate else 1
    with Process(*["--lossless"] * (not rate)) as daemon:
        pids = [daemon.process.pid]
        if rate:
            pids.append(until(lambda: daemon.status()["searches"]["worker"]))
        until(lambda: is_resting(pids[-1]))
        before, paths = sum(map(cpu_seconds, pids)), []
        for first in range(0, len(case.x) - BLOCK_LIVE + 1, BLOCK_LIVE):
            rows = np.arange(first, first + BLOCK_LIVE)
            daemon.publisher.send("a", case.x[rows], u=None if case.u is None else case.u[rows])
            paths += [daemon.result("a", seq=seq)["forecast"] for seq in rows[every - 1 :: every]]
            time.sleep(rate and BLOCK_LIVE / rate)
        seconds = sum(map(cpu_seconds, pids)) - before
    origins = np.arange(1, len(paths) + 1) * every - 1
    scored = np.isin(origins, scored_origins(len(case.x), 1))
    origins, paths = origins[scored], np.array(paths)[scored]
    held = np.repeat(case.x[origins, None], 20, axis=1)
    errors = [protocol.nrmse(p, origins, case.x) for p in (paths, held)]
    return 1e6 * seconds / len(case.x), errors[0] / errors[1]


def scaling(args: argparse.Namespace) -> None:
    row, n = table("Change from the default", "µs", "NRMSE", "MB held"), args.samples
    for label, case, settings in [
        ("None", signal(n), {}),
        *((f"{count} channel(s)", signal(n, count), {}) for count in (1, 8, 32)),
        ("An input", signal(n, name="lorenz"), {}),
        *((f"`horizon={horizon}`", signal(n), {"horizon": horizon}) for horizon in (1, 200)),
        ("Ten times the window", signal(n), {"window": 61_440}),
        ("Ten times the length", signal(10 * n), {}),
        *((f'`effort="{effort}"`', signal(n), {"effort": effort}) for effort in ("fast", "best")),
    ]:
        tracemalloc.start()
        stream = streamer.Stream(**settings)
        stream.push(
            case.x[:n][:12_000], None if case.u is None else case.u[:n][:12_000], report="none"
        )
        held = tracemalloc.get_traced_memory()[0] / 1e6
        tracemalloc.stop()
        row(label, *ours(case, **settings), held)


def latency(args: argparse.Namespace) -> None:
    x, stream, times = signal(args.samples).x, streamer.Stream(), []
    stream.push(x[:10_000], report="none")
    for sample in x[10_000:]:
        start = time.perf_counter()
        stream.push(sample)
        times.append(1e6 * (time.perf_counter() - start))
    row = table("One `push` once searches have ended, µs", "Median", "99%", "99.9%")
    row("Default", *np.percentile(times, [50, 99, 99.9]))


def seconds_of(*command: str, **environment: str) -> tuple[float, float]:
    """Wall and CPU time."""
    start, before = time.perf_counter(), sum(os.times()[2:4])
    subprocess.run(
        [sys.executable, *command], check=True, capture_output=True, env=os.environ | environment
    )
    return time.perf_counter() - start, sum(os.times()[2:4]) - before


def commands(args: argparse.Namespace) -> None:
    row, case = table("Start-up and the command line", "Measured"), signal(args.samples)
    first = "import streamer; streamer.Stream().push([1.0, 2.0, 3.0])"
    row("Importing numba and scipy.linalg, s", seconds_of("-c", "import numba, scipy.linalg")[0])
    row("The first forecast, s", seconds_of("-c", first)[0])
    with tempfile.TemporaryDirectory() as folder:
        warm_up = "import streamer; streamer.warm_up()"
        row("The first compile, s", seconds_of("-c", warm_up, STREAMER_CACHE_DIR=folder)[0])
        path = Path(folder, "signal.csv")
        pd.DataFrame(case.x).add_prefix("y").to_csv(path, index=False)
        row("`streamer replay` over `push`, less its start-up", replay_cost(path) / ours(case)[0])


def main() -> None:
    sections = (headline, arithmetic, recordings, hosts, scaling, latency, commands)
    parts = {part.__name__: part for part in (*sections, wire, formats, papers)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--samples", type=int, default=50_000)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    args = parser.parse_args()
    streamer.warm_up()
    with threadpool_limits(1):
        for name in args.only:
            if name not in ("recordings", "hosts") or args.folder:
                parts[name](args)


if __name__ == "__main__":
    main()
