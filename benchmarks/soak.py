"""Push millions of samples with every kind of fault, and watch the memory and the error.

    python -m benchmarks.soak [--samples 10000000] [--effort balanced]

The signal is the driven Duffing oscillator with 1% noise. Errors are against the clean signal, in
its standard deviations, 1 and 10 steps ahead, over all rows. Linux only: memory is read from /proc.
"""

import argparse
import os
import sys
import time

import numpy as np

from benchmarks.overload import resident_mb
from sims import Simulator
from sims.faults import Faults, spoil_samples, spoil_traffic
from sims.outputs import first_rows
from streamer import DataError, Stream, warm_up

ROWS = 64  # in a message
STEPS = np.array([1, 10])
FAULTS = Faults(
    nan=5e-4, huge=1e-4, spikes=2e-4, stuck=1e-5, jitter=0.02, clock_steps=2e-5, unix_time=True,
    lose=5e-3, gaps=1e-3, repeat=5e-3, late=2e-3, restarts=1e-3, reshape=1e-3, malformed=1e-3,
)  # fmt: skip
MEMORY_GROWTH, ERROR_GROWTH = 1.05, 1.2


def traffic(samples, seed):
    blocks = first_rows(Simulator("duffing", noise=0.01, seed=seed).blocks(64 * ROWS), samples)
    parts = (
        block[start : start + ROWS]
        for block in spoil_samples(blocks, FAULTS, seed)
        for start in range(0, len(block), ROWS)
    )
    messages = ({"x": p.x, "u": p.u, "t": p.t, "seq": p.seq, "run": 0, "truth": p} for p in parts)
    return spoil_traffic(messages, FAULTS, seed)


def soak(stream, samples, seed):
    """Yield the most memory, the RMS error, the typical error and the coverage of each tenth."""
    spread = Simulator("duffing", seed=seed).take(20_000).clean.std(axis=0)
    sums, run, tenth, memory = np.zeros((4, len(STEPS))), 0, 1, 0.0
    for message in traffic(samples, seed):
        if message["run"] != run:
            run = message["run"]
            stream.restart()
        try:
            out = stream.push(message["x"], message["u"], message["t"], seq=message["seq"])
        except DataError:
            continue
        assert np.isfinite(out.forecast).all(), "A forecast was not finite."
        truth, memory = message["truth"], max(memory, resident_mb(os.getpid()))
        if len(out) == ROWS:
            later = np.arange(ROWS - STEPS[-1])[:, None] + STEPS
            pick = (slice(len(later)), STEPS - 1)
            size = np.abs(out.forecast[pick] - truth.clean[later]) / spread
            x = truth.x[later]
            terms = size**0, size**2, np.log(size), (out.lower[pick] <= x) & (x <= out.upper[pick])
            sums += np.sum(terms, axis=(1, 3))
        if truth.seq >= tenth * samples // 10 and tenth < 10:
            yield [memory, *summary(sums)]
            sums[:], tenth, memory = 0, tenth + 1, 0.0
    yield [memory, *summary(sums)]


def summary(sums):
    _, square, log, inside = sums / sums[0]
    return [*np.sqrt(square), *np.exp(log), *inside]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--samples", type=int, default=10_000_000)
    parser.add_argument("--effort", default="balanced")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    warm_up(effort=arguments.effort)
    stream, tenths, start = Stream(2, 1, effort=arguments.effort), [], time.process_time()
    print(f"{'tenth':>5}{'MB':>9}{'RMS error':>18}{'geometric mean':>18}{'coverage':>18}")
    for row in soak(stream, arguments.samples, arguments.seed):
        tenths.append(row)
        print(f"{len(tenths):5}{row[0]:9.1f}" + "".join(f"{v:9.4f}" for v in row[1:]), flush=True)
    table = np.array(tenths)
    memory = table[1:, 0].max() / table[0, 0]
    drift = (table[-3:, 3:5].mean(axis=0) / table[:3, 3:5].mean(axis=0)).max()
    print("Faults:", ", ".join(f"{n:,} {name}" for name, n in stream.counters.items() if n))
    print(f"CPU time: {time.process_time() - start:.0f} s, the simulator's included")
    print(f"Most memory, over that of the first tenth: {memory:.3f} (limit {MEMORY_GROWTH})")
    print(f"Mean error, last three tenths over first three: {drift:.3f} (limit {ERROR_GROWTH})")
    return int(memory > MEMORY_GROWTH or drift > ERROR_GROWTH)


if __name__ == "__main__":
    sys.exit(main())
