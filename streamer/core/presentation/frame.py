"""Results as a pandas DataFrame."""

from typing import Any

import numpy as np

from streamer.core.presentation.table import forecast_table, rounded_times
from streamer.core.results import Results
from streamer.core.scoring import time_tolerance
from streamer.errors import SettingsError


def to_frame(results: Results, horizon: int | None = None) -> Any:
    """Give the columns of `streamer replay --out`, filled in on every row, and the outcomes."""
    steps = results.forecast.shape[1]
    dt = float(results.dts[1]) if len(results) > 1 else None
    frame = forecast_table(results, lambda t: rounded_times(t, results.dt), dt).to_pandas()
    if horizon is not None:
        check_horizon(horizon, steps)
    rows = np.arange(len(frame)) if horizon is None else np.arange(horizon - 1, len(frame), steps)
    origin, step = np.divmod(rows, steps)
    split = frame.columns.get_loc("split")
    parts = frame.iloc[rows, :split], frame.iloc[origin * steps, split:]
    frame = parts[0].reset_index(drop=True).join(parts[1].reset_index(drop=True))
    position = positions(results)
    target = position[origin] + step + 1
    later = np.minimum(np.searchsorted(position, target), len(position) - 1)
    step_errors = (np.diff(results.t) - results.dts[1:])[np.diff(position) == 1]
    miss = np.abs(results.t[later] - frame["target_t"].to_numpy())
    has_outcome = (position[later] == target) & (
        miss <= time_tolerance(results.dts[later], step_errors)
    )
    actual = np.where(has_outcome[:, None], results.x[later], np.nan)
    added = {f"actual_{name}": actual[:, c] for c, name in enumerate(results.channels)}
    added |= {f"x_{name}": results.x[origin, c] for c, name in enumerate(results.channels)}
    added |= {f"u_{name}": results.u[origin, i] for i, name in enumerate(results.inputs)}
    return frame.join(type(frame)(added))


def positions(results: Results) -> np.ndarray:
    """Renumber `seq` so that it always rises. A restart becomes a gap longer than the horizon."""
    steps = np.diff(results.seq, prepend=results.seq[:1] - 1)
    return np.cumsum(np.where(steps > 0, steps, results.forecast.shape[1] + 1))


def check_horizon(horizon: int, most: int) -> None:
    if not isinstance(horizon, int | np.integer) or not 1 <= horizon <= most:
        raise SettingsError(f"horizon is a whole number from 1 to {most}, not {horizon!r}.")
