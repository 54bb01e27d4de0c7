"""Send ten times what the daemon can learn, and watch its memory, its control and a quiet topic.

    python -m benchmarks.overload [--seconds 60] [--times 10]

The sustainable rate is measured first, on the same daemon. Linux only: memory is read from /proc.
"""

import argparse
import re
import threading
import time
from itertools import cycle
from pathlib import Path

import numpy as np

from sims import simulate
from streamer import Publisher, Subscriber
from streamer.sockets import FREE_PORT
from tests.daemon.rig import Process


def resident_mb(pid: int) -> float:
    return int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1e3


def run(seconds: float, times: float, rows: int) -> None:
    blocks = cycle(
        np.split(simulate("lorenz", rows * (200_000 // rows), noise=0.01).x, 200_000 // rows)
    )
    quiet_source = Publisher(FREE_PORT)
    with quiet_source, Process("--source", quiet_source.endpoint, listen=False) as daemon:
        daemon.subscriber = daemon.enter_context(Subscriber(daemon.endpoints["publish"]))
        daemon.control.request("health")
        time.sleep(0.5)
        for _ in range(2):  # the first pass includes the cold start
            start = time.monotonic()
            daemon.learn("flood", np.concatenate([next(blocks) for _ in range(40_000 // rows)]))
            sustainable = 40_000 / (time.monotonic() - start)

        sent, start = 0, time.monotonic()

        def flood() -> None:
            nonlocal sent
            while (elapsed := time.monotonic() - start) < seconds:
                if sent > times * sustainable * elapsed:
                    time.sleep(0.001)
                else:
                    daemon.publisher.send("flood", next(blocks))
                    sent += rows

        (sender := threading.Thread(target=flood)).start()
        memory, answers, round_trips, lags = [], [], [], []
        while sender.is_alive():
            asked = time.monotonic()
            lags.append(daemon.status("flood")["lag"])
            answers.append((answered := time.monotonic()) - asked)
            quiet_source.send("quiet", np.sin(len(lags) / 5))
            daemon.result("quiet", seq=len(lags) - 1)
            round_trips.append(time.monotonic() - answered)
            memory.append(resident_mb(daemon.process.pid))
            time.sleep(0.05)
        status = daemon.status("flood")

    peaks = ", ".join(f"{part.max():.0f}" for part in np.array_split(np.array(memory), 5))
    print(f"sustainable: {sustainable:,.0f} rows/s")
    print(f"sent: {sent / seconds / sustainable:.1f} times that; worst lag: {max(lags):.1f} s")
    print(f"rows sent: {sent:,}; learnt: {status['samples']:,}; skipped: {status['shed']:,}")
    print(f"peak memory in each fifth of the run: {peaks} MB")
    print(f"control: median {np.median(answers):.3f} s, slowest {max(answers):.3f} s")
    print(f"quiet topic: all {len(round_trips)} answered; slowest {max(round_trips):.3f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--times", type=float, default=10)
    parser.add_argument("--rows", type=int, default=100, help="in each message")
    run(**vars(parser.parse_args()))
