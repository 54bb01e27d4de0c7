"""Dates and times of day in text.

Each cell is cut into a date and a time of day. pandas reads the dates. The times are read here,
since loggers write some that no date format allows: 24:00, 135:07:00, or 12:34.5 for minutes.

Whether 01/02/2024 is in January may show only at the end of a file. So a cell is first packed as
`code * _SPAN + seconds`, where the code numbers the distinct dates in order of appearance, and
those dates are read once the whole column has been seen.
"""

import re
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from streamer.arrays import Floats
from streamer.errors import DataError
from streamer.formats.tables.table import Column, translated

DAY = 86_400.0
_SPAN = 2.0**19  # seconds; over twice what a time of day and its offset can reach
_TENS = 10.0 ** np.arange(65)
_MONTH = r"[^\s\d,./:;-]{3,9}\.?"
_DATE = (
    r"(?:[A-Za-z]{3,9},? )?(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](?:\d{4}|\d\d)"
    rf"|\d\d?\.?[- /]?{_MONTH}[- /]?(?:\d{{4}}|\d\d)"
    rf"|{_MONTH} +\d\d?,? \d{{4}}|\d{{4}}-{_MONTH}-\d\d?"
    r"|\d{4}年\d\d?月\d\d?日|\d{4}-\d\d)"
)
# a:b:c is hours, minutes and seconds; a:b may also be minutes and seconds.
_TIME = (
    r"(?P<a>\d+):(?P<b>\d\d?)(?::(?P<c>\d\d?))?(?:[.,:](?P<fraction>\d+))?"
    r" ?(?P<am_pm>[AaPp]\.?[Mm]\.?)? ?(?P<zone>Z|(?:UTC|GMT)?[+-]\d\d(?::?\d\d)?|[A-Z]{3,4})?"
)
# Both Python's `re` and Arrow's RE2 read this pattern.
_DATE_TIME = rf"^['\[]*(?P<date>\d+ days?|{_DATE})?(?:(?:^['\[]*|[T_:-]|,? +)(?:{_TIME}))?['\]]*$"
_DATE_TIME_RE = re.compile(_DATE_TIME)
# Other spellings, each rewritten to the one above.
_DOTTED_TIME = (r"(^|[ T_])(\d\d?)[.-](\d\d)[.-](\d\d(?:[.,]\d+)?)$", r"\1\2:\3:\4")
_DOTTED_AFTER_DATE = (_DOTTED_TIME[0].replace("^|", ""), _DOTTED_TIME[1])
_COMPACT = (r"^(\d{4})(\d\d)(\d\d)[T_ -](\d\d):?(\d\d):?(\d\d)", r"\1-\2-\3 \4:\5:\6")
_YEAR_LAST = (r"^(\w{3} \w{3} +\d\d?) (\d\d:\S+(?: [A-Z]{3,4})?) (\d{4})$", r"\1 \3 \2")
_NARROW_SPACE = ("[\u202f\xa0]", " ")
_REWRITES = (_NARROW_SPACE, _DOTTED_AFTER_DATE, _COMPACT, _YEAR_LAST)
# How the names of the months begin in German, French, Spanish, Italian, Portuguese and Dutch.
_MONTHS = {"Jan": "j[aä]n|ene|gen", "Feb": "f[eé][bv]", "Mar": "m[aä]r|mrz|mrt|maa"}
_MONTHS |= {"Apr": "a[pvb]r", "May": "ma[iyg]|mei", "Jun": "jun|juin|giu", "Jul": "jul|juil|lug"}
_MONTHS |= {"Aug": "aug|ao[uû]|ago", "Sep": "se[pt]", "Oct": "o[cktu]t", "Dec": "d[eéi][cz]"}
_SUMMER_ZONE = re.compile(r"[A-Z]{1,2}DT|[CEW]EST|MESZ|BST")
_THREE_NUMBERS = re.compile(r"(?:[A-Za-z]+,? )?(\d\d?)([-/.])(\d\d?)[-/.](\d{4}|\d\d)")


def is_date_or_time(cell: str) -> bool:
    if not 4 <= len(cell) <= 64:
        return False
    for pattern, replacement in (*_REWRITES, _DOTTED_TIME):
        cell = re.sub(pattern, replacement, cell)
    return _DATE_TIME_RE.match(cell) is not None


def seconds_of_hhmmss(numbers: Floats) -> Floats:
    """Read numbers such as 235950 as times of day. Hour 24 and leap seconds are allowed."""
    hours, minutes, seconds = numbers // 10_000, numbers // 100 % 100, numbers % 100
    is_valid = (hours <= 24) & (minutes < 60) & (seconds <= 60)
    return np.where(is_valid, hours * 3600 + minutes * 60 + seconds, np.nan)


def clock_digits(cells: list[str]) -> int:
    """Return 6 if the cells are times such as 235950, 4 if such as 2350, and otherwise 0.

    They are times if most of their jumps, such as from 59 to 100, vanish when read as times.
    """
    if len(cells) < 3 or not all(re.fullmatch(r"\d{1,6}(\.\d+)?", cell) for cell in cells):
        return 0
    plain = np.array(cells, dtype=float)
    digits = 4 if all(re.fullmatch(r"\d{1,4}", c) for c in cells) and plain.max() <= 2400 else 6
    clock = seconds_of_hhmmss(plain)
    if np.isnan(clock).any() or np.any(plain % 100 >= 60) or plain.max() > 240_000:
        return 0
    as_plain, as_clock = np.diff(plain), np.diff(clock)
    usual = np.median(as_clock)
    jumps = as_plain - as_clock > np.median(as_plain - as_clock)
    is_smooth = np.abs(as_clock[jumps] - usual) < np.abs(as_plain[jumps] - np.median(as_plain)) / 4
    return digits if jumps.any() and np.median(as_plain) >= 0 and is_smooth.mean() > 0.7 else 0


class DateTimeReader:
    """Reads a column of dates, times of day or both, in the spelling that `sample` shows.

    `is_time` is true if the column's name says that it holds times of day, so that 12.30.05 is no
    date. `digits` is the result of `clock_digits`, for times that have no colons.
    """

    def __init__(self, sample: list[str], is_time: bool, column: Column, digits: int = 0) -> None:
        dotted = [found for cell in sample if (found := re.fullmatch(_DOTTED_TIME[0], cell))]
        no_date = any(not 1 <= int(m[3]) <= 31 or not m[4].isdecimal() for m in dotted)
        rewrites = (*_REWRITES, _DOTTED_TIME) if no_date or is_time else _REWRITES
        self._rewrites = [r for r in rewrites if any(re.search(r[0], cell) for cell in sample)]
        if digits:
            pairs, colons = r"(\d\d)" * (digits // 2), r"\1:\2:\3"[: 3 * digits // 2 - 1]
            self._rewrites = [(r"^(\d)", "0" * digits + r"\1"), (rf"^0*{pairs}\b", colons)]
        self._codes: dict[str, int] = {}
        self._first_summer: float | None = None
        self._days = np.empty(0)
        self.offset: float | None = None  # of the first cell from UTC, in seconds, if it has one

        parts = self._parts(pa.array(sample, pa.string())).to_pylist()
        parts = [part for part in parts if part]
        self.has_date = any(part["date"] for part in parts)
        self.has_time = any(part["a"] for part in parts)
        self.is_duration = any("day" in part["date"].split(" ")[-1] for part in parts)
        # Spreadsheets show 12:34.5 for minutes and seconds. Plain 12:34 is hours and minutes.
        short = [part for part in parts if part["a"] and not part["c"]]
        is_named_so = bool(re.search(r"(?i)(?<![:\w])m(m|in)?:s", f"{column.name} {column.unit}"))
        self.in_minutes = not self.has_date and any(
            part["fraction"] or int(part["a"]) > 24 or is_named_so for part in short
        )
        # A count of milliseconds with no padding: 7.40 comes between 7.5 and 7.300.
        fractions = {part["fraction"] for part in parts} - {"", "0"}
        self._counts_millis = (
            {2, 3} <= set(map(len, fractions)) <= {1, 2, 3}
            and not any(fraction[0] == "0" for fraction in fractions)
            and any(len(fraction) == 2 and fraction[-1] == "0" for fraction in fractions)
        )

    def _parts(self, cells: pa.Array) -> pa.StructArray:
        for pattern, replacement in self._rewrites:
            cells = pc.replace_substring_regex(cells, pattern, replacement)
        if not _have_one_layout(cells) or not (found := _DATE_TIME_RE.match(cells[0].as_py())):
            return pc.extract_regex(cells, _DATE_TIME)
        # Cutting at the first cell's places is several times faster than matching each.
        names, data = list(found.groupdict()), cells.cast(pa.binary())
        spans = ([max(end, 0) for end in found.span(name)] for name in names)
        parts = [pc.binary_slice(data, *span).cast(pa.string()) for span in spans]
        return pa.StructArray.from_arrays(parts, names)

    def read(self, cells: pa.Array) -> Floats:
        """Pack each cell into a number. It is NaN if the cell is not a date or a time."""
        parts = self._parts(cells)
        date, a, b, c, fraction, am_pm, zone = parts.flatten()
        first, second, third = (_map_distinct(p, lambda s: float(s or "nan")) for p in (a, b, c))
        valid = ~(second >= 60) & ~(third > 60) & parts.is_valid().to_numpy(zero_copy_only=False)
        afternoon = _map_distinct(am_pm, lambda s: float(s[0] in "Pp") if s else np.nan)
        first = np.where(np.isnan(afternoon), first, first % 12 + 12 * afternoon)
        seconds = np.nan_to_num(first * 3600 + second * 60)
        seconds = np.where(
            np.isnan(third), seconds / (60 if self.in_minutes else 1), seconds + third
        )
        places = pc.binary_length(fraction.fill_null("")).to_numpy()
        if places.any():
            digits = pc.if_else(places > 0, fraction, "0").cast(pa.float64()).to_numpy()
            seconds += digits / (1e3 if self._counts_millis else _TENS[np.minimum(places, 64)])
        offsets = _map_distinct(zone, _offset)
        if self.offset is None and not np.isnan(offsets).all():
            self.offset = float(offsets[~np.isnan(offsets)][0])
        seconds -= np.nan_to_num(offsets) + self._summer_shift(zone)
        if self.has_date:
            valid &= ~(first > 24)
            seconds += _SPAN * _map_distinct(date, self._code)
        else:
            valid &= ~np.isnan(first)
        return np.where(valid, seconds, np.nan)

    def _summer_shift(self, zones: pa.Array) -> Floats:
        """Names of zones are not unique, so only a change such as from CET to CEST is applied."""
        summer = _map_distinct(zones, lambda zone: 3600.0 * bool(_SUMMER_ZONE.fullmatch(zone)))
        if self._first_summer is None:
            self._first_summer = float(summer[0])
        return summer - self._first_summer

    def _code(self, date: str) -> float:
        return self._codes.setdefault(date, len(self._codes)) if date else np.nan

    def seconds(self, packed: Floats) -> Floats:
        """Unpack to seconds from 1970, or from midnight with no dates. Call `read_dates` first."""
        if not self.has_date:
            return packed
        codes = np.rint(np.nan_to_num(packed) / _SPAN)
        return self._days[codes.astype(np.intp)] * DAY + (packed - codes * _SPAN)

    def read_dates(self, order: str | None, many_a_day: bool) -> str | None:
        """Read the dates, and return the order of their parts if that had to be decided.

        `many_a_day` is true if rows are often less than a day apart. In that case a lone date
        that reads both ways is dropped, and `has_date` becomes false.
        """
        dates = list(self._codes)
        if self.is_duration:
            self._days = _in_days(pd.to_timedelta(dates, errors="coerce"))
            return None
        triples = [_THREE_NUMBERS.fullmatch(date) for date in dates]
        clear = [None if t else _in_english(date) for date, t in zip(dates, triples, strict=True)]
        self._days = days_since_1970(clear, "mixed")
        if not any(triples):
            return None
        readings = {
            name: np.fmax(self._days, _read_triples(triples, name))
            for name in ([order] if order else ["dmy", "mdy", "ymd"])
        }
        dots = all(triple[2] == "." for triple in triples if triple)
        best = _likeliest(readings, many_a_day, dots)
        self._days = readings[best[0]]
        if len(best) > 1 and len(dates) == 1 and many_a_day:
            self.has_date = False  # the code of the only date is 0
            return None
        if len(best) > 1:
            first, second = (pd.Timestamp(readings[b][-1], unit="D") for b in best[:2])
            raise DataError(
                f"The date {dates[-1]!r} could be {first:%d %B %Y} or {second:%d %B %Y}, and no "
                f"other date settles it.\nGive --date-order {best[0]} or --date-order {best[1]}."
            )
        return best[0]

    @property
    def unread(self) -> list[str]:
        """The dates that do not exist or could not be read."""
        return [date for date, day in zip(self._codes, self._days, strict=True) if np.isnan(day)]

    @property
    def first_date(self) -> str:
        return next(iter(self._codes), "")


def _in_english(date: str) -> str:
    date = re.sub("[年月]", "-", date).rstrip("日")
    for english, others in _MONTHS.items():
        date = re.sub(rf"(?i)(?<![^\W\d])(?:{others})[^\W\d]*\.?", english, date)
    return date.replace(". ", " ")


def _have_one_layout(cells: pa.Array) -> bool:
    """Whether the cells differ only in their digits."""
    first = cells[0].as_py() if len(cells) and not cells.null_count else None
    if not first or not first.isascii():
        return False
    layouts = translated(cells, b"123456789", b"0" * 9)
    return bool(pc.all(pc.equal(layouts, layouts[0])).as_py())


def _likeliest(readings: dict[str, Floats], many_a_day: bool, dots: bool) -> list[str]:
    """Keep the orders that read most dates and, of those, space the days most evenly."""
    fewest = min(np.isnan(days).sum() for days in readings.values())
    left = {name: days for name, days in readings.items() if np.isnan(days).sum() == fewest}
    if dots and "dmy" in left:  # nobody writes the month first with dots
        left.pop("mdy", None)
    uneven = {}
    for name, days in left.items():
        steps = np.abs(np.diff(days[~np.isnan(days)]))
        usual = 1 if many_a_day or not len(steps) else max(np.median(steps), 1)
        uneven[name] = steps.max(initial=usual) / usual
    # Swapping day and month turns steps of a day into steps of a month, far over this factor.
    close = [name for name in left if uneven[name] < 3 * min(uneven.values())]
    first, *others = close
    return [first, *(n for n in others if not np.array_equal(left[n], left[first], equal_nan=True))]


def _read_triples(triples: list[re.Match[str] | None], order: str) -> Floats:
    texts = [triple and f"{triple[1]}/{triple[3]}/{triple[4]}" for triple in triples]
    form = "/".join(f"%{letter}" for letter in order)
    return np.fmax(days_since_1970(texts, form), days_since_1970(texts, form.replace("y", "Y")))


def days_since_1970(texts: Any, form: str) -> Floats:
    """Read dates in one of pandas' formats. Those that do not fit it are NaN."""
    dates = pd.to_datetime(texts, format=form, errors="coerce")
    return _in_days(dates - pd.Timestamp(0, unit="s"))


def _in_days(spans: Any) -> Floats:
    return np.asarray(spans / pd.Timedelta(days=1), dtype=float)


def _offset(zone: str) -> float:
    found = re.search(r"([+-])(\d\d):?(\d\d)?", zone)
    if found is None:
        return 0.0 if zone in ("Z", "UTC", "GMT") else np.nan
    return float(f"{found[1]}{int(found[2]) * 3600 + int(found[3] or 0) * 60}")


def _map_distinct(cells: pa.Array, read: Any) -> Floats:
    """Apply `read` once to each distinct cell."""
    if not pc.max(pc.binary_length(cells)).as_py():
        return np.full(len(cells), read(""))
    coded = cells.fill_null("").dictionary_encode()
    values = np.array([read(cell) for cell in coded.dictionary.to_pylist()], dtype=float)
    result: Floats = values[coded.indices.to_numpy()]
    return result
