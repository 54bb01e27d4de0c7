"""Results as a pandas DataFrame."""

from typing import Any

import numpy as np

from streamer.core.results import Results
from streamer.errors import SettingsError
from streamer.formats.result_files import result_table
from streamer.formats.tables.time.timeline import Clock
from streamer.views.data.recent import meets


def to_frame(results: Results, horizon: int | None = None) -> Any:
    """The columns of `streamer replay --out`, filled in on every row, and what then happened."""
    steps = results.forecast.shape[1]
    dt = float(results.dts[1]) if len(results) > 1 else None
    frame = result_table(results, Clock(), dt).to_pandas()
    if horizon is not None:
        check_horizon(horizon, steps)
    rows = np.arange(len(frame)) if horizon is None else np.arange(horizon - 1, len(frame), steps)
    origin, step = np.divmod(rows, steps)
    split = frame.columns.get_loc("split")
    parts = frame.iloc[rows, :split], frame.iloc[origin * steps, split:]
    frame = parts[0].reset_index(drop=True).join(parts[1].reset_index(drop=True))
    place = places(results)
    target = place[origin] + step + 1
    later = np.minimum(np.searchsorted(place, target), len(place) - 1)
    is_met = place[later] == target
    times = frame["target_t"].to_numpy(), results.t[later], results.dts[later]
    is_met[is_met.copy()] = meets(*(column[is_met] for column in times))
    actual = np.where(is_met[:, None], results.x[later], np.nan)
    added = {f"actual_{name}": actual[:, c] for c, name in enumerate(results.channels)}
    added |= {f"x_{name}": results.x[origin, c] for c, name in enumerate(results.channels)}
    added |= {f"u_{name}": results.u[origin, i] for i, name in enumerate(results.inputs)}
    return frame.join(type(frame)(added))


def places(results: Results) -> np.ndarray:
    """`seq`, made to run on where it begins again, with a hole that no forecast reaches across."""
    steps = np.diff(results.seq, prepend=results.seq[:1] - 1)
    return np.cumsum(np.where(steps > 0, steps, results.forecast.shape[1] + 1))


def check_horizon(horizon: int, most: int) -> None:
    if not isinstance(horizon, int | np.integer) or not 1 <= horizon <= most:
        raise SettingsError(f"horizon is a whole number from 1 to {most}, not {horizon!r}.")
