"""Results for samples that have no row of their own: uneven ones, and those of an idle stream."""

import numpy as np

from streamer.arrays import Floats, Ints
from streamer.core.results import Results
from streamer.kernels.ingest.resample import retime


def for_samples(rows: Results, seq: Ints, t: Floats, values: Floats, is_idle: bool) -> Results:
    """Turn the result of each sample's newest row into the result for that sample's own time."""
    if not is_idle:
        _move(rows, np.clip((t - rows.t) / rows.dt, 0, 1))
    rows.seq[:], rows.t[:], rows.dts[:] = seq, t, rows.dt
    np.copyto(rows.values, values, where=~np.isnan(values))
    return rows


def _move(rows: Results, lead: Floats) -> None:
    start, old = rows.x.copy(), rows.forecast.copy()
    for path in (rows.forecast, *rows.paths.swapaxes(0, 1)):
        path[:] = retime(path.copy(), start, lead)
    later = np.minimum(np.arange(old.shape[1]) + 1, old.shape[1] - 1)
    for bound in (rows.lower, rows.upper):
        bound[:] = rows.forecast + (bound - old)[:, later]
