"""What the daemon adds: its round trip beside a bare relay's, and its CPU beside `Stream.push`.

    python -m benchmarks.round_trip [--effort balanced]

The relay receives, unpacks, packs and sends. The two take turns, so that they share any noise.
Linux only: the CPU time of the daemon and its search worker is read from /proc.
"""

import argparse
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import msgpack
import numpy as np
import zmq

from sims import simulate
from streamer import Publisher, Stream, warm_up
from streamer.sockets import FREE_PORT
from tests.daemon.rig import Process, until

RELAY = """
import sys, msgpack, zmq
context = zmq.Context()
source, out = context.socket(zmq.SUB), context.socket(zmq.PUB)
source.subscribe(b""); source.connect(sys.argv[1]); out.bind("tcp://127.0.0.1:*")
print(out.last_endpoint.decode(), flush=True)
while source.poll():
    topic, payload = source.recv(), source.recv()
    out.send(b"forecast/" + topic, zmq.SNDMORE); out.send(msgpack.packb(msgpack.unpackb(payload)))
"""


def cpu_seconds(pid: int) -> float:
    threads = Path(f"/proc/{pid}/task").iterdir()
    return sum(int((thread / "schedstat").read_text().split()[0]) for thread in threads) / 1e9


def is_resting(pid: int) -> bool:
    before = cpu_seconds(pid)
    time.sleep(0.5)
    return cpu_seconds(pid) < before + 0.02


def round_trips(x: np.ndarray, effort: str) -> None:
    with ExitStack() as stack:
        daemon = stack.enter_context(Process("--effort", effort, listen=False))
        to_relay = stack.enter_context(Publisher(FREE_PORT))
        command = [sys.executable, "-c", RELAY, to_relay.endpoint]
        relay = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        stack.callback(relay.kill)
        context, links = stack.enter_context(zmq.Context()), {}
        for name, out, endpoint in [
            ("relay", to_relay, relay.stdout.readline().strip()),
            ("daemon", daemon.publisher, daemon.endpoints["publish"]),
        ]:
            back = stack.enter_context(context.socket(zmq.SUB))
            back.subscribe(b"forecast/")
            back.connect(endpoint)
            links[name] = out.socket, back
        time.sleep(3)  # for the subscriptions, and the worker's imports
        times = {"relay": [], "daemon": [], "daemon, searching": []}
        for part in np.array_split(x, len(x) // 100):
            for name, (out, back) in links.items():
                is_searching = name == "daemon" and daemon.status()["searches"]["waiting"]
                for payload in [msgpack.packb({"x": row}) for row in part.tolist()]:
                    start = time.perf_counter()
                    out.send(b"a", zmq.SNDMORE), out.send(payload), back.recv(), back.recv()
                    times[name + ", searching" * bool(is_searching)].append(
                        time.perf_counter() - start
                    )
    print(f"{'round trip, µs':20}{'median':>9}{'99%':>9}{'99.9%':>9}")
    for name, seconds in times.items():
        if seconds:
            print(
                f"{name:20}"
                + "".join(f"{1e6 * p:9.0f}" for p in np.percentile(seconds, [50, 99, 99.9]))
            )
    print(
        f"median over the relay's: {np.median(times['daemon']) / np.median(times['relay']):.2f}\n"
    )


def block_cost(x: np.ndarray, lossless: bool, **settings: object) -> None:
    blocks, stream = np.array_split(x, len(x) // 1_024), Stream(**settings)
    report = "every" if lossless or "every" in settings else "last"
    flags = [f"--{name}={value}" for name, value in settings.items()] + ["--lossless"] * lossless
    own = 0.0
    with Process(*flags) as daemon:
        pids = [daemon.process.pid]
        if not lossless:
            pids.append(until(lambda: daemon.status()["searches"]["worker"]))
        for number, block in enumerate(blocks):
            if number == 4:  # by now both have loaded their code
                until(lambda: is_resting(pids[-1]))
                own, before = 0.0, sum(map(cpu_seconds, pids))
            start = time.thread_time()
            last = stream.push(block, report=report).seq[-1]
            own += time.thread_time() - start
            daemon.publisher.send("a", block)
            daemon.result("a", seq=last)
        until(lambda: not daemon.status()["searches"]["waiting"])
        wired = sum(map(cpu_seconds, pids)) - before
    each = 1e6 / sum(map(len, blocks[4:]))
    print(f"{' '.join(flags):34}{own * each:9.2f}{wired * each:9.2f}{wired / own - 1:+9.0%}")


def main(effort: str) -> None:
    samples = simulate("lorenz", 51_200, noise=0.01).x
    warm_up()
    round_trips(samples[:20_000], effort)
    print(f"{'blocks of 1,024: CPU µs a sample':34}{'push':>9}{'daemon':>9}")
    block_cost(samples, False, effort=effort)
    block_cost(samples, False, effort=effort, every=64)
    block_cost(samples, True, effort=effort)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--effort", default="balanced")
    main(parser.parse_args().effort)
