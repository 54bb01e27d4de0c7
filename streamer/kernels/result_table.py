"""Results as one table of floats, with a row for each. So a push allocates once."""

from typing import NamedTuple

# The first columns. SEQ holds an integer's bits. From TIME on, the order is that of the wire.
ROW, SEQ, DT, STATUS, PLANNED, SPLIT, REASON, TIME, VALUES = range(9)
BANDS = ("forecast", "lower", "upper")
TERMS = ("f", "gu", "gu_settled", "f_sd", "gu_sd")
F, GU, GU_SETTLED, F_SD, GU_SD = range(len(TERMS))


class Columns(NamedTuple):
    """Where each of the later parts begins."""

    bands: int  # (BANDS, horizon, channels)
    terms: int  # (TERMS, channels)
    g: int  # (channels, inputs)
    members: int  # (members, horizon, channels), to the end

    @classmethod
    def of(cls, horizon: int, channels: int, inputs: int) -> "Columns":
        bands = VALUES + channels + inputs
        terms = bands + len(BANDS) * horizon * channels
        g = terms + len(TERMS) * channels
        return cls(bands, terms, g, g + channels * inputs)
