"""Write a small checkpoint and journal in today's formats: python -m tests.formats.stored.write

Run it when a format's number rises. Never rewrite the files of a format that has been released.
"""

import gzip
import tempfile
from pathlib import Path

import numpy as np

from streamer.storage import checkpoint, journal
from tests.daemon.rig import Rig

HERE = Path(__file__).parent
ROWS = 600


def samples(start, stop):
    """(x, u, t) of a plant that needs no random numbers, whose stream could change."""
    k = np.arange(start, stop)[:, None]
    x = np.hstack([np.sin(0.11 * k), 20 + np.cos(0.11 * k) + 0.3 * np.sin(0.31 * k)])
    return x, np.cos(0.31 * k), 1.8e9 + 0.5 * k[:, 0]


def write():
    with tempfile.TemporaryDirectory() as folder:
        with Rig(state_dir=folder, effort="fast", horizon=5, window=512) as daemon:
            for start in range(0, ROWS, 50):
                x, u, t = samples(start, start + 50)
                x[10, 0] = np.nan if start == 100 else x[10, 0]
                daemon.learn("oven", x, u, t=t, names=["top", "base"], input_names=["heat"])
        number = journal.MAGIC.split()[-1].decode()
        for pattern, name in (
            ("checkpoint.npz", f"format-{checkpoint.FORMAT}.npz.gz"),
            ("*.journal", f"format-{number}.journal.gz"),
        ):
            (path,) = Path(folder).rglob(pattern)
            (HERE / name).write_bytes(gzip.compress(path.read_bytes(), mtime=0))


if __name__ == "__main__":
    write()
