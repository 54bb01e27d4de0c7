"""Finds a table's time: in which columns, in what unit, and at what interval."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from streamer.arrays import Floats
from streamer.errors import DataError
from streamer.formats.tables.numerals import seconds_in
from streamer.formats.tables.options import FileOptions
from streamer.formats.tables.spool import Spool
from streamer.formats.tables.stamps import DAY
from streamer.formats.tables.table import Column, Notes, find_columns

_TIME_WORD = re.compile(
    r"\w*(time|timestamp|zeit|zeitstempel)s?(ms|us|ns|s)?|date|datum|fecha|stamp|epoch|unix|utc"
    r"|elapsed|temps|tiempo|tempo|tijd|tid|aika|czas|čas|idő|zaman|время|дата|時間|時刻|时间|시간"
)
_TIME_NAMES = {"t", "ts", "tout", "tt", "x value", "x axis", "clock"}
_CALENDAR = (
    "year|yr|yyyy|yy|jahr",
    "month|mon|mo|monat",
    "day|dd|tag",
    "hour|hr|hh|stunde",
    "minute|min|mn",
    "second|sec|ss|sekunde",
    "ms|msec|millis|milliseconds?",
    "nsecs?|nanosecs?|nanoseconds?",
)
_PARTS = {3: (3600.0, 24), 4: (60.0, 59), 5: (1.0, 60), 6: (1e-3, 999), 7: (1e-9, 1e9)}
_UNITS = {1e-9: "ns", 1e-6: "µs", 1e-3: "ms", 1.0: "s", 60.0: "min", 3600.0: "h", DAY: "days"}
_SERIAL_DAYS = ((20_000, 80_000, 25_569), (712_000, 775_000, 719_529))  # spreadsheets', MATLAB's


@dataclass(frozen=True)
class Clock:
    """How the file writes a time: seconds are `(number - zero) * scale`, or a date."""

    kind: Literal["number", "date", "time of day"] = "number"
    scale: float = 1.0
    zero: float = 0.0
    offset: float | None = None  # of dates from UTC, in seconds


@dataclass
class Timeline:
    columns: list[int]
    read: Callable[[Floats], Floats]  # a chunk's times in seconds
    clock: Clock
    wrap: float = 0.0  # seconds after which it starts again, as a time of day does

    def unwrapped(self, chunk: Floats, before: float = np.nan) -> Floats:
        """A chunk's times, continuing from the time `before` it."""
        t = self.read(chunk)
        known = ~np.isnan(t)
        if self.wrap and known.any():
            t = t.copy()
            steps = np.diff(t[known], prepend=t[known][0] if np.isnan(before) else before)
            t[known] -= np.cumsum(np.rint(steps / self.wrap)) * self.wrap
        return t


def is_time_name(column: Column) -> bool:
    words = column.words
    if not words:
        return False
    if words[0] in ("t", "x") and seconds_in(words[-1] if len(words) == 2 else column.unit):
        return True
    if len(words) == 1 and len(words[0]) > 1 and seconds_in(words[0]):
        return words[0] not in ("min", "hr", "std")
    last = column.stem.rpartition(".")[2].lower()
    return " ".join(words) in _TIME_NAMES or last == "t" or any(map(_TIME_WORD.fullmatch, words))


def find_timeline(
    spool: Spool, options: FileOptions, taken: set[int], notes: Notes
) -> Timeline | None:
    """The best clock among the columns that the user has not `taken` for something else."""
    if options.time is not None:
        chosen = find_columns(spool.columns, options.time, "--time")
        if not chosen:
            return None
        for j in chosen:
            if spool.cells[j].kind in ("empty", "text"):
                name, example = spool.columns[j].name, spool.cells[j].example
                raise DataError(f"Column {name!r} holds no times. It starts with {example!r}.")
        lines = list(_candidates(spool, options, chosen, True))
        lines = [pair for pair in lines if set(pair[0].columns) == set(chosen)]
        if not lines:
            raise DataError(f"--time {options.time} is neither one column nor a date and a time.")
    else:
        free = [j for j in range(len(spool.columns)) if j not in taken and spool.filled[j]]
        lines = list(_candidates(spool, options, free, False))
        lines = [pair for pair in lines if _runs_one_way(pair[0].unwrapped(spool.head))]
        if not lines:
            return None
    # A clock that ticks on most rows beats a coarse one; then the leftmost is taken.
    shares = [
        np.mean(_steps(line.unwrapped(spool.head)) != 0) if spool.rows > 2 else 1
        for line, _ in lines
    ]
    line, said = next(
        pair for pair, share in zip(lines, shares, strict=True) if not share < 0.8 * max(shares)
    )
    notes.decisions += said.decisions
    notes.warnings += said.warnings
    steps = _steps(line.unwrapped(spool.head))
    if np.sum(steps < 0) > np.sum(steps > 0):
        spool.reverse()
        notes.decide("the newest row is first, so it is read from the end", "--time")
    return line


def _candidates(
    spool: Spool, options: FileOptions, free: list[int], chosen: bool
) -> Iterator[tuple[Timeline, Notes]]:
    """Each way to read a time, with what would be said of it: by name or as dates, then by form."""
    stamps = {j: s for j in free if (s := spool.cells[j].stamps)}
    times = [j for j, s in stamps.items() if not s.has_date]
    parts = _calendar_parts(spool, free)
    if {0, 1, 2} <= parts.keys():
        yield _with_parts(_from_calendar(parts), parts, 3), Notes()
    numbers = [j for j in free if spool.cells[j].kind == "number"]
    for j in free:
        notes, column = Notes(), spool.columns[j]
        if j in stamps:
            line = _from_stamps(spool, j, times, options, notes)
        elif spool.cells[j].kind == "instant":
            line = Timeline([j], _reader(j), Clock("date", offset=spool.cells[j].offset))
        elif j in numbers and (chosen or is_time_name(column)):
            if column.stem == "T" and not chosen and not is_steady(spool.head[j]):
                continue  # a temperature
            line = _from_numbers(spool, j, times, options, notes)
        else:
            continue
        resolution = _resolution(line.read(spool.head))
        finer = min((k for k, (size, _) in _PARTS.items() if size < resolution), default=8)
        if finer < 8 and (whole := _with_parts(line, parts, finer)).columns != line.columns:
            yield whole, notes
        yield line, notes
    for j in numbers if not chosen else ():
        if _has_the_form_of_time(spool, j, j == numbers[0]):
            yield _from_numbers(spool, j, [], options, notes := Notes()), notes


def _has_the_form_of_time(spool: Spool, j: int, is_first: bool) -> bool:
    column, values = spool.columns[j], spool.head[j]
    if len(values) < 4 or len(spool.columns) < 2 or is_counter(column, values):
        return False
    if re.fullmatch(r"[yu]\d*|x\d+|ch\d+", column.name.lower()) or not is_steady(values):
        return False
    steps = _steps(values)
    is_regular = (
        np.mean(np.abs(steps / np.median(steps) - 1) < 0.02) > 0.95 if np.median(steps) else False
    )
    has_unit = seconds_in(column.unit) is not None
    if column.unit and not has_unit:
        return False
    return bool(is_regular or has_unit or (is_first and not column.named) or _epoch_scale(values))


def _from_stamps(
    spool: Spool, j: int, times: list[int], options: FileOptions, notes: Notes
) -> Timeline:
    stamps = spool.cells[j].stamps
    assert stamps is not None
    if stamps.has_date:
        many_a_day = bool(np.mean(np.abs(_steps(spool.head[j])) < DAY) > 0.3)
        order = stamps.settle(options.date_order, many_a_day and (stamps.has_time or bool(times)))
        if order:
            notes.decide(f"dates in the order {order}", "--date-order")
        if not stamps.has_date:
            notes.warn(
                f"Its only date, {stamps.first_date!r}, could have the day or the month first, so "
                "times are given without it. --date-order dmy or mdy settles it."
            )
        elif stamps.unread:
            notes.warn(f"{stamps.unread[0]!r} in {spool.columns[j].name!r} is not a date.")
    line = Timeline(
        [j], lambda chunk: stamps.seconds(chunk[j]), Clock("date", offset=stamps.offset)
    )
    if stamps.is_duration or not stamps.has_date:
        line.clock = Clock("time of day")
        line.wrap = 0.0 if stamps.is_duration else 3600.0 if stamps.in_minutes else DAY
    return line if stamps.has_time else _with_time_of_day(spool, line, times)


def _with_time_of_day(spool: Spool, days: Timeline, times: list[int]) -> Timeline:
    if not times:
        return days
    k = min(times, key=lambda k: abs(k - days.columns[0] - 0.1))
    offset = getattr(spool.cells[k].stamps, "offset", None)
    clock = Clock(days.clock.kind, offset=offset)
    return Timeline([*days.columns, k], lambda chunk: days.read(chunk) + chunk[k], clock)


def _from_numbers(
    spool: Spool, j: int, times: list[int], options: FileOptions, notes: Notes
) -> Timeline:
    column, values = spool.columns[j], spool.head[j]
    low, high = spool.low[j], spool.high[j]
    if options.time_unit is None and 19_000_101 <= low <= high <= 21_001_231 and _are_dates(values):
        days = Timeline([j], lambda chunk: _compact_dates(chunk[j]), Clock("date"))
        return _with_time_of_day(spool, days, times)
    glued = re.fullmatch(r".*(?:time|stamp)(ms|us|ns)", "".join(column.words))
    spelt = [options.time_unit or "", column.unit, *column.words[::-1], glued[1] if glued else ""]
    scale = next((s for word in spelt if (s := seconds_in(word))), None)
    serial = next((zero for first, last, zero in _SERIAL_DAYS if first < low <= high < last), 0)
    if serial and (scale == DAY or (scale is None and _counts_days(column, values))):
        notes.decide(f"{column.name!r} counts days, as spreadsheets do", "--time-unit")
        # Ten decimals of a day are 9 µs, which would otherwise show as jitter.
        days = Timeline(
            [j], lambda c: np.round((c[j] - serial) * DAY, 3), Clock("number", DAY, serial)
        )
        return _with_time_of_day(spool, days, times) if _resolution(values) >= 1 else days
    scale = scale or _epoch_scale(values) or 1.0
    notes.decide(f"time in {_UNITS.get(scale, f'units of {scale} s')}", "--time-unit")
    return Timeline([j], _reader(j, scale), Clock("number", scale))


def _reader(j: int, scale: float = 1.0) -> Callable[[Floats], Floats]:
    per_second = round(1 / scale)  # dividing by 1000 is exact where multiplying by 0.001 is not
    return lambda chunk: chunk[j] / per_second if scale < 1 else chunk[j] * scale


def _counts_days(column: Column, values: Floats) -> bool:
    """Whether it is named as dates, or its steps are round in seconds only if they are days."""
    if re.search("date|datum|fecha", "".join(column.words)):
        return True
    step = abs(float(np.median(_steps(values)))) if len(_steps(values)) else 0.0
    whole_seconds = (
        step * DAY > 0.9 and abs(step * DAY - round(step * DAY)) < 0.02 + 0.001 * step * DAY
    )
    is_round = abs(float(f"{step:.2g}") - step) < 1e-4 * step
    return whole_seconds and not is_round and DAY % round(step * DAY) == 0


def _epoch_scale(values: Floats) -> float | None:
    """The unit in which the values are Unix times between 1995 and 2065."""
    middle = np.nanmedian(values)
    return next((s for s in (1.0, 1e-3, 1e-6, 1e-9) if 0.8e9 < middle * s < 3e9), None)


def _calendar_parts(spool: Spool, free: list[int]) -> dict[int, int]:
    """The columns that hold a year (0), a month (1) and so on, as numbers."""
    parts: dict[int, int] = {}
    for j in (j for j in free if spool.cells[j].kind == "number"):
        name = (spool.columns[j].words or [""])[-1] if len(spool.columns[j].words) < 3 else ""
        if name == "mm":  # the month, and then the minute
            name = "minute" if 1 in parts else "month"
        for k, pattern in enumerate(_CALENDAR):
            fits = (
                0 <= spool.low[j] <= spool.high[j] <= _PARTS.get(k, (0, (9999, 12, 31)[k % 3]))[1]
            )
            if (
                fits
                and re.fullmatch(pattern, name)
                and (k == 7 or len(spool.columns[j].words) == 1)
            ):
                parts.setdefault(k, j)
    return parts


def _from_calendar(parts: dict[int, int]) -> Timeline:
    columns = [parts[k] for k in range(3)]
    return Timeline(columns, lambda chunk: _midnights(*chunk[columns]), Clock("date"))


def _with_parts(line: Timeline, parts: dict[int, int], first: int) -> Timeline:
    """Add the columns of hours, minutes and so on, from part `first` down."""
    sizes = {j: _PARTS[k][0] for k, j in parts.items() if k >= first and j not in line.columns}

    def read(chunk: Floats) -> Floats:
        return sum((chunk[j] * size for j, size in sizes.items()), line.read(chunk))

    return Timeline([*line.columns, *sizes], read, line.clock, line.wrap)


def _midnights(year: Floats, month: Floats, day: Floats) -> Floats:
    year = np.where(year < 100, year + np.where(year < 69, 2000, 1900), year)
    months = np.nan_to_num((year - 1970) * 12 + month - 1).astype(np.int64).astype("M8[M]")
    seconds: Floats = (months.astype("M8[D]").astype(float) + day - 1 + 0 * (year + month)) * DAY
    return seconds


def _compact_dates(values: Floats) -> Floats:
    return _midnights(values // 10_000, values // 100 % 100, values % 100)


def _are_dates(values: Floats) -> bool:
    """Whether they are all like 20240131."""
    known = values[~np.isnan(values)]
    month, day = known // 100 % 100, known % 100
    return bool(np.all((month >= 1) & (month <= 12) & (day >= 1) & (day <= 31) & (known % 1 == 0)))


def _resolution(t: Floats) -> float:
    """The largest of a day, an hour, a minute and a second of which all are multiples."""
    known = t[~np.isnan(t)]
    return next((size for size in (DAY, 3600.0, 60.0, 1.0) if not np.any(known % size)), 0.0)


def _steps(values: Floats) -> Floats:
    return np.diff(values[~np.isnan(values)])


def _runs_one_way(t: Floats) -> bool:
    steps = _steps(t)
    up, down = np.sum(steps > 0), np.sum(steps < 0)
    if len(t) < 2:
        return not np.isnan(t).any()
    if 2 * len(steps) + 2 < len(t) or not up + down:
        return False
    return bool(min(up, down) <= 0.15 * (up + down)) or is_steady(t)


def is_steady(values: Floats) -> bool:
    """Whether the values rise at an even pace, but for jitter and a few jumps."""
    known = values[~np.isnan(values)]
    lag = min(max(len(known) // 8, 1), 32)
    spans = known[lag:] - known[:-lag]
    usual = np.median(spans) if len(spans) else 0
    return bool(usual > 0 and np.mean(np.abs(spans / usual - 1) < 0.2) > 0.8)


def is_counter(column: Column, values: Floats) -> bool:
    """Whether whole numbers count the rows. They may wrap, and by name they may skip."""
    steps = _steps(values)
    if not len(steps) or np.any(np.nan_to_num(values) % 1):
        return False
    named = set(column.words) & _COUNTER_WORDS or column.name == "#"
    if named and np.mean(steps >= 0) > 0.9 and np.any(steps):
        return True
    return len(steps) > 2 and bool(np.mean(steps == 1) > 0.85 or np.all(steps == -1))


_COUNTER_WORDS = {"index", "idx", "seq", "sequence", "record", "sample", "scan", "sweep", "row"} | {
    *("n", "no", "nr", "number", "id", "frame", "packet", "counter")
}


def interval_of(t: Floats) -> tuple[float | None, bool]:
    """The usual step between times, and whether nearly every step is close to it."""
    rows = np.flatnonzero(~np.isnan(t))
    steps = np.diff(t[rows]) / np.diff(rows)
    if not np.any(steps > 0):
        return None, False
    usual = np.median(steps)
    is_even = bool(usual > 0 and np.mean(np.abs(steps - usual) < 0.25 * usual) > 0.9)
    if is_even:
        dt = steps[np.abs(steps - usual) < 0.5 * usual].mean()
    else:  # bursts, or a clock coarser than the samples: average over all but the long gaps
        ticks = np.flatnonzero(steps)
        steps = steps[ticks[0] + 1 : ticks[-1] + 1] if len(ticks) > 2 else steps
        dt = steps[np.abs(steps) <= 5 * np.quantile(np.abs(steps[steps != 0]), 0.95)].mean()
    if not dt > 0:
        return float(np.median(steps[steps > 0])), False
    # Keep only the digits that the times can tell: 0.05, not 0.04999999999999.
    doubt = max(4 * np.spacing(np.abs(t[rows]).max()) / len(steps), 1e-12 * dt)
    return float(round(dt, int(-np.log10(doubt)))) or float(dt), is_even
