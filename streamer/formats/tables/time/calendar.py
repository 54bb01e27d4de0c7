"""Dates written as numbers: in a column for each part, or as 202401311200."""

import re
from dataclasses import replace

import numpy as np

from streamer.arrays import Floats
from streamer.formats.tables.spool import Spool
from streamer.formats.tables.time.dates import DAY, days_since_1970, seconds_of_hhmmss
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
    """Find which of these columns holds the year, which the month, and so on."""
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
    """Read dates from the columns of year, month and day, or of year and day of the year."""
    names = ("year", "month", "day") if {"month", "day"} <= parts.keys() else ("year", "yearday")
    if not parts.keys() >= set(names):
        return None
    columns = [parts[name] for name in names]

    def read(chunk: Floats) -> Floats:
        year, *month, day = chunk[columns]
        year = year + np.select([year < 69, year < 100], [2000, 1900])  # as POSIX reads %y
        # The day is added afterwards, since it may have a fraction or count through the year.
        first = _midnights(year * 10_000 + (month[0] if month else 1) * 100 + 1)
        return np.asarray(first + (day - 1) * DAY)

    return Timeline(columns, read, Clock("date"))


def with_finer_parts(line: Timeline, parts: dict[str, int], head: Floats) -> Timeline:
    """Add the parts that the time so far does not resolve, such as milliseconds."""
    coarse = resolution(line.read(head))
    lengths = {j: _PARTS[part][2] for part, j in parts.items() if j not in line.columns}
    finer = {j: length for j, length in lengths.items() if length and length < coarse}

    def read(chunk: Floats) -> Floats:
        return sum((chunk[j] * length for j, length in finer.items()), line.read(chunk))

    return replace(line, columns=[*line.columns, *finer], read=read)


def from_digits(spool: Spool, j: int) -> Timeline | None:
    """Read a column of numbers such as 20240131 or 202401311200, if they all are dates."""
    digits, known = len(f"{spool.high[j]:.0f}"), spool.head[j][~np.isnan(spool.head[j])]
    if digits not in (8, 10, 12, 14) or np.any(known % 1):
        return None

    def read(values: Floats) -> Floats:
        date, time = np.divmod(values * 10.0 ** (14 - digits), 1e6)
        return _midnights(date) + seconds_of_hhmmss(time)

    years = known // 10.0 ** (digits - 4)
    if np.any((years < 1900) | (years > 2100)) or np.isnan(read(known)).any():
        return None
    return Timeline([j], lambda chunk: read(chunk[j]), Clock("date"))


def _midnights(yyyymmdd: Floats) -> Floats:
    dates, inverse = np.unique(yyyymmdd, return_inverse=True)
    return days_since_1970([f"{date:08.0f}" for date in dates], "%Y%m%d")[inverse] * DAY


def resolution(t: Floats) -> float:
    """Return the largest of a day, an hour, a minute and a second that divides every time."""
    known = t[~np.isnan(t)]
    return next((size for size in (DAY, 3600.0, 60.0, 1.0) if not np.any(known % size)), 0.0)
