"""Between readings, which jump and wrap as the sensor does, and values, which run on.

    reading = value + SHIFT + a whole number of times MODULUS

`levels` has a row of the fields below for each channel and input.
"""

import math

import numpy as np

from streamer.arrays import Codes, Floats, Ints
from streamer.kernels.jit import inner, kernel
from streamer.kernels.result_table import BANDS, TERMS, VALUES, Columns

# A reading that wraps is in BOTTOM + [0, MODULUS). One that equals CODE, if not 0, is missing.
SHIFT, MODULUS, BOTTOM, CODE, LEVEL_FIELDS = range(5)
OVERHANG = 0.05  # of the modulus: noise that is added after the wrap takes readings past its ends


@kernel
def value_of(levels: Floats, c: int, reading: float, near: float) -> float:
    """The value of a reading, in the turn nearest to the value `near`."""
    if levels[c, CODE] and abs(reading) < math.inf:
        if reading == levels[c, CODE]:
            return math.nan
        levels[c, CODE] = 0.0
    value, modulus = reading - levels[c, SHIFT], levels[c, MODULUS]
    if abs(reading - levels[c, BOTTOM] - modulus / 2) < 0.75 * modulus:  # not an error code
        value -= modulus * np.rint((value - near) / modulus)
    return float(value)


@kernel
def is_beyond(levels: Floats, c: int, reading: float) -> bool:
    """Whether a reading is outside the range in which its channel was thought to wrap."""
    modulus = levels[c, MODULUS]
    return bool(abs(reading - levels[c, BOTTOM] - modulus / 2) > (0.5 + OVERHANG) * modulus > 0)


@inner
def _turns(levels: Floats, c: int, reading: float) -> float:
    """What must be taken from a reading to bring it within the channel's range."""
    modulus = levels[c, MODULUS]
    return modulus * np.floor((reading - levels[c, BOTTOM]) / modulus) if modulus else 0.0


@kernel
def restate(
    levels: Floats, values: Floats, sources: Codes, readings: Floats, start: int, stop: int
) -> None:
    """Write the readings of the values that were not measured, at positions start…stop − 1."""
    for at in range(start, stop):
        for c in range(len(levels)):
            if sources[at, c]:
                reading = values[at, c] + levels[c, SHIFT]
                readings[at, c] = reading - _turns(levels, c, reading)


@kernel
def join_holes(values: Floats, sources: Codes, at: int, ages: Ints, expected: Floats) -> None:
    """Bend the `ages` values that filled a hole, so that they lead to the one measured at `at`."""
    for c in range(len(ages)):
        for back in range(1, 1 + ages[c] * (not sources[at, c])):
            if sources[at - back, c]:
                values[at - back, c] += (values[at, c] - expected[c]) * (1 - back / (ages[c] + 1))


@kernel
def to_readings(levels: Floats, readings: Floats, sheet: Floats, columns: Columns) -> None:
    """Put each row of results in the range of its own reading. Bounds turn with their forecast."""
    N, C = (columns.terms - columns.bands) // len(BANDS), (columns.g - columns.terms) // len(TERMS)
    for k in range(len(sheet)):
        row = sheet[k]
        for c in range(C):
            value, reading = row[VALUES + c], readings[k, c]
            if math.isnan(value) or (value == reading and not levels[c, MODULUS]):
                continue
            row[VALUES + c] = reading
            is_wrapped = not is_beyond(levels, c, reading)
            for j in range(columns.bands + c, columns.bands + N, C):
                turns = _turns(levels, c, reading + (row[j] - value)) * is_wrapped
                for band in range(j, columns.terms, N):
                    row[band] = reading + (row[band] - value) - turns
            for j in range(columns.members + c, len(row), C):
                row[j] = reading + (row[j] - value)
                row[j] -= _turns(levels, c, row[j]) * is_wrapped
