"""Numbers that stand for a missing value, such as -9999."""

import re

import numpy as np

from streamer.arrays import Floats
from streamer.errors import DataError
from streamer.formats.names import listed
from streamer.formats.tables.spool import Spool
from streamer.formats.tables.table import Notes

# Nines, the ends of 16- and 32-bit ranges, and the overload readings of SCPI and netCDF.
_USUAL = re.compile(r"-99(\.9+)?|-?9{3,}(\.9+)?|-[67]999|-?3276[78]|-?9\.9\d*e\+3[67]|-2147483648")


def missing_codes(
    spool: Spool, columns: list[int], typed: str | None, notes: Notes
) -> dict[int, list[float]]:
    """The codes of each column: those typed, or else those that can be nothing but codes.

    A code is the least or greatest value of a column, further from all its other values than
    they are from each other, and either a usual code or a round negative one that columns share.
    """
    if typed is not None:
        try:
            codes = [float(code) for code in typed.split(",")] if typed.lower() != "none" else []
        except ValueError:
            raise DataError(f"--missing takes numbers, such as -200,9999, not {typed!r}.") from None
        return dict.fromkeys(columns, codes)

    ends = [(j, float(end[j])) for j in columns for end in (spool.low, spool.high)]
    ends = [(j, code) for j, code in ends if _is_usual(code) or _is_round_and_negative(code)]
    ends = [(j, code) for j, code in ends if not _is_a_switch(spool.head[j], code)]
    apart = _standing_apart(spool, ends)
    found: dict[int, list[float]] = {}
    for code in dict.fromkeys(code for _, code in apart):
        names = [spool.columns[j].name for j, other in apart if other == code]
        if not _is_usual(code) and len(names) < 2:
            notes.warn(
                f"{code:g} lies far from all else in {names[0]!r}. If it stands for a missing "
                f"value, give --missing={code:g}."
            )
            continue
        holders = [j for j, other in ends if other == code]
        # It is a reading where the column's other values reach it.
        holders = [j for j in holders if (j, code) in apart or _never_near(spool, j, code)]
        for j in holders:
            found.setdefault(j, []).append(code)
        where = listed([spool.columns[j].name for j in holders], 3)
        notes.decide(f"{code:g} stands for a missing value in {where}", "--missing")
    return found


def _is_usual(code: float) -> bool:
    return _USUAL.fullmatch(f"{code:.12g}") is not None


def _is_round_and_negative(code: float) -> bool:
    return code <= -100 and float(f"{code:.1g}") == code


def _is_a_switch(values: Floats, code: float) -> bool:
    return 0 < len(np.unique(values[(values != code) & ~np.isnan(values)])) < 4


def _other_values(spool: Spool, j: int, code: float) -> tuple[float, float]:
    low = high = np.nan
    for chunk in spool.chunks():
        others = chunk[j][chunk[j] != code]
        low, high = np.fmin.reduce(others, initial=low), np.fmax.reduce(others, initial=high)
    return low, high


def _standing_apart(spool: Spool, ends: list[tuple[int, float]]) -> list[tuple[int, float]]:
    apart = []
    for j, code in ends:
        low, high = _other_values(spool, j, code)
        if min(abs(code - low), abs(code - high)) > high - low:
            apart.append((j, code))
    return apart


def _never_near(spool: Spool, j: int, code: float) -> bool:
    low, high = _other_values(spool, j, code)
    return not min(abs(code - low), abs(code - high)) < abs(code) / 2
