"""Kill a busy daemon at random moments, and see that it always restarts from a whole checkpoint.

    python -m benchmarks.crashes [--kills 50]

It saves as often as it can, so that most kills land in or near a write. After each, the newest
checkpoint must open, hold exactly the rows that were sent up to its count, and be the one that the
next daemon resumes. At the end the whole journal, cut short by every kill, must replay exactly.
"""

import argparse
import random
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np

import streamer
from streamer.storage.journal import replay_journal
from tests.daemon.rig import Process, wave


def run(kills: int, seed: int = 0) -> Counter:
    x, chance, seen = wave(3_000 * (kills + 1)), random.Random(seed), Counter()
    with tempfile.TemporaryDirectory() as name:
        folder, saved = Path(name), 0
        for kill in range(kills + 1):
            with Process("--state-dir", folder, "--checkpoint-every", 0.001) as daemon:
                sent = daemon.learn("a", x[saved : saved + 20], seq=saved, run="one")["seq"] + 1
                if saved:
                    assert daemon.event("resumed")["data"]["rows"] == saved
                    seen["resumed"] += 1
                assert not [e for e in daemon.events if e["kind"].startswith("checkpoint")]
                if kill == kills:
                    assert daemon.terminate() == 0
                    break
                if not saved:
                    daemon.control.request("checkpoint")
                kill_at = time.monotonic() + chance.uniform(0, 0.5)
                while time.monotonic() < kill_at:
                    daemon.publisher.send("a", x[sent : sent + 10], seq=sent, run="one")
                    sent += 10
                    time.sleep(0.002)
                daemon.kill()
            seen["killed in a write"] += bool(list(folder.rglob("*.partial")))
            files = [*folder.rglob("checkpoint.npz"), *folder.rglob("previous.npz")]
            stream, *_ = map(streamer.load, files)
            assert saved <= stream.count <= sent
            saved, history = stream.count, stream.history
            held = history.values[history.span(history.oldest)]
            assert np.array_equal(held, x[history.oldest : saved])
        for step in replay_journal(folder):
            assert step.matches
            seen["pushes replayed exactly"] += 1
    return seen


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--kills", type=int, default=50)
    for what, count in run(parser.parse_args().kills).items():
        print(f"{what}: {count:,}")
