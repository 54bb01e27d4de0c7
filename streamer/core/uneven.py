"""Results for samples that have no row of their own: uneven ones, and those of an idle stream."""

import numpy as np

from streamer.arrays import Floats, Ints
from streamer.core.results import Forecasts, Results
from streamer.kernels.resample import retime


def for_samples(rows: Results, seq: Ints, t: Floats, values: Floats, is_idle: bool) -> Results:
    """Given the result of each sample's newest row, the result for that sample's own time."""
    values = np.where(np.isnan(values), rows.values, values)
    forecasts = rows.forecasts if is_idle else _moved(rows, t)
    return Results(rows.layout, rows.dt, seq, t, values, forecasts, rows.terms)


def _moved(rows: Results, t: Floats) -> Forecasts:
    lead, start = np.clip((t - rows.t) / rows.dt, 0, 1), np.ascontiguousarray(rows.x)
    old = rows.forecasts
    forecast = retime(old.forecast, start, lead)
    members = np.empty_like(old.members)
    for i in range(members.shape[1]):
        members[:, i] = retime(np.ascontiguousarray(old.members[:, i]), start, lead)
    later = np.minimum(np.arange(forecast.shape[1]) + 1, forecast.shape[1] - 1)
    lower, upper = (forecast + (bound - old.forecast)[:, later] for bound in (old.lower, old.upper))
    return old._replace(forecast=forecast, lower=lower, upper=upper, members=members)
