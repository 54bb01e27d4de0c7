"""A whole recording, as the published models' offline functions take it."""

import numpy as np
from numpy.typing import ArrayLike

from streamer.arrays import Floats
from streamer.errors import DataError


def as_columns(name: str, given: ArrayLike) -> Floats:
    """A finite (rows, columns) copy. A flat array is one column."""
    try:
        values = np.array(given, np.float64, order="C", ndmin=1)
    except (TypeError, ValueError) as error:
        raise DataError(f"{name} must be an array of numbers: {error}") from None
    if values.ndim > 2 or not values.size:
        raise DataError(f"{name} must be shaped (rows, columns). Found {values.shape}.")
    values = values.reshape(len(values), -1)
    if len(bad := np.flatnonzero(~np.isfinite(values).all(axis=1))):
        raise DataError(f"{name} is not finite in row {bad[0]}. A Stream can bridge such gaps.")
    return values


def spread(x: Floats) -> Floats:
    """Each column's standard deviation. A constant one has its size instead, or 1."""
    size = np.abs(x).max(axis=0)
    size[size == 0] = 1.0
    return np.asarray(np.where(np.ptp(x, axis=0) > 0, size * (x / size).std(axis=0), size))
