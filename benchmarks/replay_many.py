"""Wall time of `streamer replay FOLDER` with one worker and with more, start-up included.

    python -m benchmarks.replay_many [FOLDER] [--workers 2] [--files 12] [--rows 60000]

Without FOLDER it simulates one, whose files are from half to one and a half times --rows long.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from sims import simulate


def write(folder: Path, files: int, rows: int) -> None:
    for k, length in enumerate(np.linspace(rows / 2, 3 * rows / 2, files).astype(int).tolist()):
        system = ("duffing", "lorenz", "rossler")[k % 3]
        plant = simulate(system, length, noise=0.01, seed=k)
        columns = {"t": plant.t} | {f"x{j + 1}": x for j, x in enumerate(plant.x.T[:3])}
        columns |= {f"u{j + 1}": u for j, u in enumerate(plant.u.T)}
        pd.DataFrame(columns).to_csv(folder / f"{system}{k}.csv", index=False, float_format="%.9g")


def replay(folder: Path, workers: int) -> tuple[float, list[dict]]:
    command = [sys.executable, "-m", "streamer", "replay", folder, "--json", f"--workers={workers}"]
    began = time.perf_counter()
    printed = subprocess.run(command, check=True, capture_output=True).stdout
    return time.perf_counter() - began, json.loads(printed)["files"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--files", type=int, default=12)
    parser.add_argument("--rows", type=int, default=60_000)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        write(tiny := Path(scratch), 1, 100)
        replay(tiny, 1)  # compiles, if need be
        start_up, _ = replay(tiny, 1)
        if args.folder is None:
            write(tiny, args.files, args.rows)
        (one, alone), (many, shared) = (replay(args.folder or tiny, n) for n in (1, args.workers))
    print(f"{len(alone)} files, {sum(file['rows'] for file in alone):,} rows")
    print(f"start-up    {start_up:6.1f} s\n1 worker    {one:6.1f} s")
    print(f"{args.workers} workers   {many:6.1f} s, {one / many:.2f} times as fast")
    if alone != shared:
        sys.exit("The scores differ.")


if __name__ == "__main__":
    main()
