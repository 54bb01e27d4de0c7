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
_MOST_CODES = 4  # at each end of a column; each costs a pass over the file


def missing_codes(
    spool: Spool, columns: list[int], typed: str | None, notes: Notes
) -> dict[int, list[float]]:
    """The codes of each column: those typed, or else those that can be nothing but codes.

    A code is among the least or greatest of a column, further from all its other values than
    they are from each other, and either a usual code or a round negative one that columns share.
    """
    if typed is not None:
        try:
            codes = [float(code) for code in typed.split(",")] if typed.lower() != "none" else []
        except ValueError:
            raise DataError(f"--missing takes numbers, such as -200,9999, not {typed!r}.") from None
        return dict.fromkeys(columns, codes)

    ends, others = [], {}
    for j in columns:
        codes, others[j] = _split_off_extremes(spool, j)
        ends += [(j, code) for code in codes]
    apart = [(j, code) for j, code in ends if _gap(code, others[j]) > others[j][1] - others[j][0]]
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
        holders = [
            j for j in holders if (j, code) in apart or not _gap(code, others[j]) < abs(code) / 2
        ]
        for j in holders:
            found.setdefault(j, []).append(code)
        where = listed([spool.columns[j].name for j in holders], 3)
        notes.decide(f"{code:g} stands for a missing value in {where}", "--missing")
    return found


def _is_usual(code: float) -> bool:
    return _USUAL.fullmatch(f"{code:.12g}") is not None


def _is_round_and_negative(code: float) -> bool:
    return code <= -100 and float(f"{code:.1g}") == code


def _split_off_extremes(spool: Spool, j: int) -> tuple[list[float], tuple[float, float]]:
    """The values at a column's ends that may be codes, and the range of all its others."""
    codes: list[float] = []
    ends = float(spool.low[j]), float(spool.high[j])
    for depth in range(_MOST_CODES):
        new = [c for c in ends if _is_usual(c) or (not depth and _is_round_and_negative(c))]
        if not new or _is_a_switch(spool.head[j], codes + new):
            break
        codes += dict.fromkeys(new)
        low = high = np.nan
        for chunk in spool.chunks():
            rest = chunk[j][~np.isin(chunk[j], codes)]
            low, high = np.fmin.reduce(rest, initial=low), np.fmax.reduce(rest, initial=high)
        ends = float(low), float(high)
    return codes, ends


def _is_a_switch(values: Floats, codes: list[float]) -> bool:
    rest = np.unique(values[~np.isin(values, codes) & ~np.isnan(values)])
    return 0 < len(rest) < 4


def _gap(code: float, others: tuple[float, float]) -> float:
    return min(abs(code - end) for end in others)
