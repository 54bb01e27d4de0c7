"""How forecasts are scored, for Streamer and its peers alike.

The first 6,000 rows of a case are streamed from cold. Forecasts from its second half are scored:
NRMSE is RMSE over the standard deviation of the scored target, averaged over the channels.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

HORIZONS = (1, 5, 20)
LONGEST = max(HORIZONS)
MAX_ROWS = 6000


class Case(NamedTuple):
    name: str
    rows: np.ndarray  # the channels as measured, then the inputs
    truth: np.ndarray  # the channels that forecasts are scored against

    @property
    def x(self) -> np.ndarray:
        return self.rows[:, : self.truth.shape[1]]

    @property
    def u(self) -> np.ndarray | None:
        inputs = self.rows[:, self.truth.shape[1] :]
        return inputs if inputs.size else None


def recording(path: Path, rows: int | None = MAX_ROWS) -> Case:
    """A CSV file whose channels are named y… and whose inputs are named u…."""
    frame = pd.read_csv(path, nrows=rows)
    y, u = frame.filter(regex="^y").to_numpy(float), frame.filter(regex="^u").to_numpy(float)
    return Case(path.stem, np.hstack([y, u]), y)


def scored_origins(rows: int, stride: int | None = None) -> range:
    return range(rows // 2, rows - LONGEST, stride or (5 if rows > 2000 else 1))


def nrmse(paths: np.ndarray, origins: range, truth: np.ndarray) -> np.ndarray:
    """For each of HORIZONS, of paths (origins, LONGEST, channels); inf if they diverged."""
    target = truth[np.add.outer(origins, HORIZONS)]
    error = paths[:, np.array(HORIZONS) - 1] - target
    scores = np.sqrt(np.mean(error**2, axis=0)) / target.std(axis=0)
    return np.where(np.isfinite(scores), scores, np.inf).mean(axis=1)
