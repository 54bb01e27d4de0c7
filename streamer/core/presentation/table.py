"""Results as an Arrow table with a row for each forecast, as files and data frames show them."""

from collections.abc import Callable, Iterator
from itertools import product

import numpy as np
import pyarrow as pa

from streamer.arrays import Floats
from streamer.core.results import Results
from streamer.kernels.result_table import FIELDS, ResultField

# Tables of powers of ten, for rounding to a fixed number of significant digits.
_TENS, _SIZES = 10.0 ** np.arange(23), 10.0 ** np.arange(-8, 15)


def forecast_table(
    results: Results, write_times: Callable[[Floats], pa.Array], dt: float | None = None
) -> pa.Table:
    """Lay out the fields that are `in_files`, with rows by origin and then by horizon.

    `write_times` turns seconds into a column. `dt` is the interval for the stream's first sample,
    at which the stream cannot know it.
    """
    rows, horizon = len(results), results.layout.horizon
    origin, step = np.repeat(np.arange(rows), horizon), np.tile(np.arange(horizon), rows)
    dts = np.where(results.seq == 0, dt, results.dts) if dt else results.dts
    targets = (results.t[:, None] + np.arange(1, horizon + 1) * dts[:, None]).ravel()
    columns = {
        "seq": pa.array(results.seq[origin]),
        "t": write_times(results.t).take(origin),
        "horizon": pa.array(step + 1),
        "target_t": write_times(targets),
    }
    first_rows = pa.array(origin, mask=step > 0)
    for where, origins in (("every row", origin), ("first row", first_rows)):
        fields = [f for f in FIELDS if f.in_files == where and f.name not in columns]
        parts = [(field, *part) for field in fields for part in _split(results, field)]
        for field, _, name, values in sorted(parts, key=lambda part: part[1]):
            cells = _cells(values.ravel())
            columns[name] = cells if "horizon" in field.shape else cells.take(origins)
    return pa.table(columns)


def _split(results: Results, field: ResultField) -> Iterator[tuple[int, str, np.ndarray]]:
    """Yield the channel (-1 for none), the name and the values of each of a field's columns.

    Every name starts with a word of ours, so that no channel's name is a spreadsheet's formula.
    """
    values = np.asarray(getattr(results, field.name))
    if "horizon" in field.shape:
        values = np.moveaxis(values, 1 + field.shape.index("horizon"), 1)
    axes = [axis for axis in field.shape if axis != "horizon"]
    stem = "member" if field.name == "paths" else field.name
    names = product(*(getattr(results.layout, axis) for axis in axes))
    for index, labels in zip(
        np.ndindex(values.shape[values.ndim - len(axes) :]), names, strict=True
    ):
        channel = index[axes.index("channels")] if "channels" in axes else -1
        yield channel, "_".join([stem, *labels]), values[..., *index]


def _cells(values: np.ndarray) -> pa.Array:
    """NaN becomes an empty cell. A column with no NaN needs no mask, and is not copied."""
    return pa.array(values, from_pandas=values.dtype.kind == "f" and bool(np.isnan(values).any()))


def rounded_times(times: Floats, step: float) -> pa.Array:
    """Round away what adding and scaling left in the last digits: 0.3, not 0.30000000000000004."""
    size = np.maximum(np.abs(times), step)
    power = _TENS[np.clip(23 - np.searchsorted(_SIZES, size, "right"), 0, 22)]
    return pa.array(np.where(size < 1e9, np.rint(times * power) / power, times))
