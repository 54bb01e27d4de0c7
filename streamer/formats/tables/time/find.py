"""Finds a table's time: in which columns, in what unit, and at what interval."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from streamer.arrays import Floats
from streamer.errors import DataError
from streamer.formats.names import listed
from streamer.formats.tables.options import FileOptions
from streamer.formats.tables.spool import Spool
from streamer.formats.tables.table import Column, Notes, find_columns
from streamer.formats.tables.time import calendar
from streamer.formats.tables.time.dates import DAY, DateTimeReader
from streamer.formats.tables.time.steps import (
    interval_of,
    is_counter,
    is_steady,
    runs_one_way,
    share,
    steps_of,
)
from streamer.formats.tables.time.timeline import Clock, Timeline
from streamer.formats.time_units import epoch_scale, in_seconds, seconds_in

_TIME_WORD = re.compile(
    r"\w*(time|timestamp|zeit|zeitstempel)s?(ms|us|ns|s)?|date|datum|fecha|stamp|epoch|unix|utc"
    r"|elapsed|temps|tiempo|tempo|tijd|tid|aika|czas|čas|idő|zaman|время|дата|時間|時刻|时间|시간"
)
_TIME_NAMES = {"t", "ts", "tout", "tt", "x value", "x axis", "clock", "yyyymmdd"}
_UNITS = {
    1e-12: "ps",
    1e-9: "ns",
    1e-6: "µs",
    1e-3: "ms",
    1.0: "s",
    60.0: "min",
    3600.0: "h",
    DAY: "days",
}
# Days as spreadsheets and MATLAB count them: a range from about 1950 to 2120, and the day of 1970.
_SERIAL_DAYS = ((20_000, 80_000, 25_569), (712_000, 775_000, 719_529))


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


def _is_only_a_time_name(column: Column) -> bool:
    """True of `Time`, but not of `rise time`, or of `T`, which may be a temperature."""
    return column.stem.lower() in ("time", "timestamp", "zeit", "date", "datetime", "datum")


def find_timeline(
    spool: Spool, options: FileOptions, taken: set[int], stated: float | None, notes: Notes
) -> Timeline | None:
    """Choose the time among the columns that the user has not `taken` for something else."""
    if options.time is None:
        free = [j for j in range(len(spool.columns)) if j not in taken and spool.filled[j]]
        found = _TimelineFinder(spool, options, free, stated).candidates()
        timelines = [timeline for timeline in found if runs_one_way(timeline.unwrapped(spool.head))]
    else:
        chosen = find_columns(spool.columns, options.time, "--time")
        timelines = _from_chosen_columns(spool, options, chosen)
    if not timelines:
        dated = [c.column.name for c in spool.cells if c.kind in ("date text", "instant")]
        free_cells = [c for j, c in enumerate(spool.cells) if j not in taken and spool.filled[j]]
        dated += [c.column.name for c in free_cells if _is_only_a_time_name(c.column)]
        if (dated := list(dict.fromkeys(dated))) and options.time is None:
            notes.warn(f"The times in {listed(dated)} are unreadable or in no order, and not used.")
        return None
    # A time that advances on most rows is preferred to a coarse one. Then the first is taken.
    steps = [steps_of(timeline.unwrapped(spool.head)) for timeline in timelines]
    advancing = [share(step != 0) for step in steps]
    best = next(k for k, part in enumerate(advancing) if part >= 0.8 * max(advancing))
    notes.decisions += timelines[best].notes.decisions
    notes.warnings += timelines[best].notes.warnings
    if np.sum(steps[best] < 0) > np.sum(steps[best] > 0):
        spool.reverse()
        notes.decide("the newest row is first, so it is read from the end", "--time")
    return timelines[best]


def _from_chosen_columns(spool: Spool, options: FileOptions, chosen: list[int]) -> list[Timeline]:
    for j in chosen:
        if spool.cells[j].kind == "text" or not spool.filled[j]:
            name, example = spool.columns[j].name, spool.cells[j].example
            raise DataError(f"Column {name!r} holds no times. It starts with {example!r}.")
    found = _TimelineFinder(spool, options, chosen).candidates()
    timelines = [timeline for timeline in found if set(timeline.columns) == set(chosen)]
    if chosen and not timelines:
        raise DataError(f"--time {options.time} is neither one column nor a date and a time.")
    return timelines


class _TimelineFinder:
    """Lists the ways to read a time from some of the columns."""

    def __init__(
        self, spool: Spool, options: FileOptions, free: list[int], stated: float | None = None
    ) -> None:
        self._stated = stated  # the interval that the file states
        self._spool, self._options, self._free = spool, options, free
        self._numbers = [j for j in free if spool.cells[j].kind == "number"]
        self._times_of_day = [j for j in free if (s := spool.cells[j].dates) and not s.has_date]

    def candidates(self) -> Iterator[Timeline]:
        """Dates and columns named as times come before those that only look like a time."""
        parts = calendar.calendar_parts(self._spool, self._numbers)
        for timeline in (calendar.from_parts(parts), *map(self._declared, self._free)):
            if timeline is not None:
                yield calendar.with_finer_parts(timeline, parts, self._spool.head)
        yield from (self._from_numbers(j) for j in self._numbers if self._looks_like_a_time(j))

    def _declared(self, j: int) -> Timeline | None:
        cells, column = self._spool.cells[j], self._spool.columns[j]
        if cells.dates is not None:
            return self._from_text(j, cells.dates)
        if cells.kind == "instant":
            return Timeline([j], _reader(j), Clock("date", offset=cells.offset))
        if cells.kind != "number":
            return None
        is_temperature = column.stem == "T" and not is_steady(self._spool.head[j])
        if self._options.time or (is_time_name(column) and not is_temperature):
            return self._from_numbers(j)
        timeline = calendar.from_digits(self._spool, j)
        return timeline and self._with_time_of_day(timeline)

    def _looks_like_a_time(self, j: int) -> bool:
        column, values = self._spool.columns[j], self._spool.head[j]
        if len(values) < 4 or len(self._numbers) < 2 or is_counter(column, values):
            return False
        if re.fullmatch(r"[yu]\d*|x\d+|ch\d+", column.name.lower()) or not is_steady(values):
            return False
        if column.unit:
            return seconds_in(column.unit) is not None
        steps = steps_of(values)
        is_regular = share(np.abs(steps - np.median(steps)) < 0.02 * np.median(steps)) > 0.95
        leads = j == self._numbers[0] and not column.named
        return is_regular or leads or epoch_scale(np.nanmedian(values)) is not None

    def _from_text(self, j: int, dates: DateTimeReader) -> Timeline:
        notes = Notes()
        if dates.has_date:
            has_times = dates.has_time or bool(self._times_of_day)
            many_a_day = has_times and share(np.abs(steps_of(self._spool.head[j])) < DAY) > 0.3
            if order := dates.read_dates(self._options.date_order, many_a_day):
                notes.decide(f"dates in the order {order}", "--date-order")
            if not dates.has_date:
                notes.warn(
                    f"Its only date, {dates.first_date!r}, could have the day or the month "
                    "first, so times are given without it. --date-order dmy or mdy settles it."
                )
            elif dates.unread:
                notes.warn(f"{dates.unread[0]!r} in {self._spool.columns[j].name!r} is no date.")
        clock, wrap = Clock("date", offset=dates.offset), 0.0
        if dates.is_duration or not dates.has_date:
            clock = Clock("time of day")
            wrap = 0.0 if dates.is_duration else 3600.0 if dates.in_minutes else DAY
        timeline = Timeline([j], lambda chunk: dates.seconds(chunk[j]), clock, wrap, notes)
        return self._with_time_of_day(timeline) if j not in self._times_of_day else timeline

    def _with_time_of_day(self, days: Timeline) -> Timeline:
        """Add to whole days the time of day from the nearest column that has one."""
        if not self._times_of_day or calendar.resolution(days.read(self._spool.head)) < DAY:
            return days
        k = min(self._times_of_day, key=lambda k: abs(k - days.columns[0] - 0.1))
        clock = Clock(days.clock.kind, offset=getattr(self._spool.cells[k].dates, "offset", None))
        return replace(
            days, columns=[*days.columns, k], read=lambda c: days.read(c) + c[k], clock=clock
        )

    def _from_numbers(self, j: int) -> Timeline:
        spool, notes, typed = self._spool, Notes(), self._options.time_unit
        column, values = spool.columns[j], spool.head[j]
        if typed is None and (timeline := calendar.from_digits(spool, j)):
            return self._with_time_of_day(timeline)
        glued = re.findall(r"(?:time|stamp)(ms|us|ns)$", "".join(column.words))
        spelt = [typed or "", column.unit, *column.words[::-1], *glued]
        scale = next(filter(None, map(seconds_in, spelt)), None)
        zero = next((z for a, b, z in _SERIAL_DAYS if a < spool.low[j] <= spool.high[j] < b), 0)
        if zero and (scale == DAY or (scale is None and _counts_days(column, values))):
            notes.decide(f"{column.name!r} counts days, as spreadsheets do", "--time-unit")
            # The last decimal of a day would otherwise show as jitter.
            whole = np.all(np.abs((np.nan_to_num(values) * DAY + 0.5) % 1 - 0.5) < 0.05)

            def read(chunk: Floats) -> Floats:
                return np.asarray(np.round((chunk[j] - zero) * DAY, 0 if whole else 3))

            timeline = Timeline([j], read, Clock("number", DAY, zero), notes=notes)
            return self._with_time_of_day(timeline)
        scale = scale or epoch_scale(np.nanmedian(values)) or self._stated_scale(values)
        notes.decide(f"time in {_UNITS.get(scale, 'samples')}", "--time-unit")
        return Timeline([j], _reader(j, scale), Clock("number", scale), notes=notes)

    def _stated_scale(self, values: Floats) -> float:
        """Find the unit in which the steps equal the stated interval, or else take seconds."""
        step = interval_of(values)[0]
        if self._stated is None or step is None:
            return 1.0
        fits = (s for s in _UNITS if abs(step * s / self._stated - 1) < 0.02)
        return next(fits, self._stated if step == 1 else 1.0)


def _reader(j: int, scale: float = 1.0) -> Callable[[Floats], Floats]:
    return lambda chunk: in_seconds(chunk[j], scale)


def _counts_days(column: Column, values: Floats) -> bool:
    """Whether it is named as dates, or its steps are round in seconds only if they are days."""
    if re.search("date|datum|fecha", "".join(column.words)):
        return True
    step = abs(float(np.median(steps_of(values)))) if len(steps_of(values)) else 0.0
    whole_seconds = (
        step * DAY > 0.9 and abs(step * DAY - round(step * DAY)) < 0.02 + 0.001 * step * DAY
    )
    is_round = abs(float(f"{step:.2g}") - step) < 1e-4 * step
    return whole_seconds and not is_round and DAY % round(step * DAY) == 0
