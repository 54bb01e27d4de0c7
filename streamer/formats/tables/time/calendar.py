"""Dates written as numbers: in a column for each part, or as 202401311200."""

import re
from dataclasses import replace

import numpy as np

from streamer.arrays import Floats
from streamer.formats.tables.spool import Spool
from streamer.formats.tables.time.dates import DAY
from streamer.formats.tables.time.timeline import Clock, Timeline

# The names of each part's column, its largest value and, below a day, its length in seconds.
_PARTS = {
    "year": ("year|yr|yyyy|yy|jahr", 9999, None),
    "month": ("month|mon|mo|monat", 12, None),
    "day": ("day|dd|tag", 31, None),
    "yearday": ("doy|day of year|julian day|jday", 366, None),
    "hour": ("hour|hr|hh|stunde", 24, 3600.0),
    "minute": ("minute|min|mn", 59, 60.0),
    "second": ("second|sec|ss|sekunde", 60, 1.0),
    "ms": ("ms|msec|millis|millitm|milliseconds?", 999, 1e-3),
    "ns": (r"(\w+ )*(nsecs?|nanosecs?|nanoseconds?)", 1e9, 1e-9),
}


def calendar_parts(spool: Spool, numbers: list[int]) -> dict[str, int]:
    """Which of these columns holds the year, which the month, and so on."""
    parts: dict[str, int] = {}
    for j in numbers:
        name = " ".join(spool.columns[j].words)
        if name == "mm":
            name = "minute" if "month" in parts else "month"
        for part, (names, largest, _) in _PARTS.items():
            if re.fullmatch(names, name) and 0 <= spool.low[j] <= spool.high[j] <= largest:
                parts.setdefault(part, j)
    return parts


def from_parts(parts: dict[str, int]) -> Timeline | None:
    if {"year", "month", "day"} <= parts.keys():
        columns = [parts["year"], parts["month"], parts["day"]]
        return Timeline(columns, lambda chunk: _midnights(*chunk[columns]), Clock("date"))
    if {"year", "yearday"} <= parts.keys():
        year, day = parts["year"], parts["yearday"]
        return Timeline(
            [year, day], lambda c: _midnights(c[year], c[day] * 0 + 1, c[day]), Clock("date")
        )
    return None


def with_finer_parts(line: Timeline, parts: dict[str, int], head: Floats) -> Timeline:
    """Add the parts that the time so far does not resolve, such as milliseconds."""
    coarse = resolution(line.read(head))
    lengths = {j: _PARTS[part][2] for part, j in parts.items() if j not in line.columns}
    finer = {j: length for j, length in lengths.items() if length and length < coarse}

    def read(chunk: Floats) -> Floats:
        return sum((chunk[j] * length for j, length in finer.items()), line.read(chunk))

    return replace(line, columns=[*line.columns, *finer], read=read)


def from_digits(spool: Spool, j: int) -> Timeline | None:
    digits = len(f"{spool.high[j]:.0f}")
    if digits not in (8, 10, 12, 14) or not _are_dates(spool.head[j], digits):
        return None
    return Timeline([j], lambda chunk: _compact_dates(chunk[j], digits), Clock("date"))


def _midnights(year: Floats, month: Floats, day: Floats) -> Floats:
    year = np.where(year < 100, year + np.where(year < 69, 2000, 1900), year)
    months = np.nan_to_num((year - 1970) * 12 + month - 1).astype(np.int64).astype("M8[M]")
    seconds: Floats = (months.astype("M8[D]").astype(float) + day - 1 + 0 * (year + month)) * DAY
    return seconds


def _fields(values: Floats, digits: int) -> list[Floats]:
    """Year, month, day, hour, minute and second of numbers such as 202401311200."""
    whole = values * 10.0 ** (14 - digits)
    return [whole // 1e10, *(whole // 100.0**k % 100 for k in range(4, -1, -1))]


def _compact_dates(values: Floats, digits: int) -> Floats:
    year, month, day, hour, minute, second = _fields(values, digits)
    return _midnights(year, month, day) + hour * 3600 + minute * 60 + second


def _are_dates(values: Floats, digits: int) -> bool:
    known = values[~np.isnan(values)]
    ranges = ((1900, 2100), (1, 12), (1, 31), (0, 24), (0, 59), (0, 60))
    fields = zip(_fields(known, digits), ranges, strict=True)
    return not np.any(known % 1) and all(np.all((a <= v) & (v <= b)) for v, (a, b) in fields)


def resolution(t: Floats) -> float:
    """The largest of a day, an hour, a minute and a second of which all are multiples."""
    known = t[~np.isnan(t)]
    return next((size for size in (DAY, 3600.0, 60.0, 1.0) if not np.any(known % size)), 0.0)
