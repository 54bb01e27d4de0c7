"""A column's cells to numbers: vectorised where they are plain, one by one where they are not."""

import math
import zlib
from collections import Counter
from contextlib import suppress
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamer.arrays import Floats, Ints
from streamer.errors import DataError
from streamer.formats.tables.numbers.decimal_mark import DecimalMark
from streamer.formats.tables.numbers.numerals import (
    PREFIXES,
    has_bare_prefixes,
    is_missing,
    read_numeral,
    unit_factor,
)
from streamer.formats.tables.table import Column, sample_of, translated
from streamer.formats.tables.time.dates import DateTimeReader, clock_digits, is_date_or_time
from streamer.formats.time_units import seconds_in

Kind = Literal["empty", "number", "date text", "instant", "text"]
_PLAIN = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
_TICKS = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_TIME_OF_DAY = {"time", "zeit", "uhrzeit", "ora", "hora", "heure", "aika"}


class ColumnReader:
    """Reads one column, whose kind is decided by the first cells that hold anything.

    An `instant` becomes seconds from 1970, and `date text` is packed by `DateTimeReader`. Other
    text becomes a checksum, in the first batch only, which is enough to detect interleaved series.
    """

    def __init__(self, column: Column, decimal: str | None, forced: bool) -> None:
        self.column = column
        self.kind: Kind = "empty"
        self.dates: DateTimeReader | None = None
        self.offset: float | None = None  # from UTC, of instants that have a time zone
        self.example = ""
        self.unread = 0  # cells that hold something other than a number
        self.first_unread = (0, "")  # its line and text
        self.decimal_mark = DecimalMark(column, decimal, forced)
        self._label, self._has_prefixes = "", False

    def read(self, cells: pa.Array, lines: Ints) -> Floats:
        if pa.types.is_dictionary(cells.type):
            cells = cells.dictionary_decode()
        if self.kind == "text" or self.column.aside or not len(cells):
            return np.full(len(cells), np.nan)
        values = self._read_typed(cells)
        if values is None and self.kind == "number" and self.decimal_mark.proved:
            with suppress(pa.ArrowInvalid):  # nearly always, nothing needs trimming or a look
                values = _floats(self._with_points(cells.cast(pa.string())))
        if values is None:
            values = self._read_text(pc.utf8_trim_whitespace(cells.cast(pa.string())), lines)
        return np.where(np.isfinite(values), values, np.nan)

    def _read_typed(self, cells: pa.Array) -> Floats | None:
        kind, types = cells.type, pa.types
        if types.is_date(kind):
            cells = cells.cast(kind := pa.timestamp("s"))
        if types.is_timestamp(kind) or types.is_duration(kind):
            self.kind = "instant" if types.is_timestamp(kind) else "number"
            self.offset = 0.0 if getattr(kind, "tz", None) else None
            self.column.unit = "s"
            return _floats(cells.cast(pa.int64())) / _TICKS[kind.unit]
        if types.is_nested(kind) or types.is_binary(kind) or types.is_large_binary(kind):
            self.kind = "text"
            return np.full(len(cells), np.nan)
        numeric = (types.is_integer, types.is_floating, types.is_boolean, types.is_decimal)
        if not any(test(kind) for test in numeric):
            return None
        self.kind = "number"
        return _floats(cells)

    def _read_text(self, cells: pa.Array, lines: Ints) -> Floats:
        cells = pc.if_else(pc.equal(cells, ""), None, cells)
        if self.kind == "empty":
            self._decide_kind(cells)
        if self.kind == "number":
            return self._read_numbers(cells, lines)
        if self.dates is not None:
            values = self.dates.read(cells)
            self._count_unread(cells, values, lines)
            return values
        if self.kind == "text":
            return np.array([zlib.crc32(c.encode()) if c else np.nan for c in cells.to_pylist()])
        return np.full(len(cells), np.nan)

    def _decide_kind(self, cells: pa.Array) -> None:
        sample = [cell for cell in sample_of(cells) if not is_missing(cell)]
        if not sample:
            return
        self.example = sample[0]
        numerals = [numeral for cell in sample if (numeral := read_numeral(cell))]
        dated = [cell for cell in sample if is_date_or_time(cell)]
        words = set(self.column.words)
        is_time = "date" not in words and not words.isdisjoint(_TIME_OF_DAY)
        if 2 * len(dated) > len(sample):
            self.kind, self.dates = "date text", DateTimeReader(dated, is_time, self.column)
            return
        may_be_clock = is_time or not words.isdisjoint({"utc", "hhmmss", "hhmm"})
        may_be_clock &= not any(map(seconds_in, [self.column.unit, *words]))
        if may_be_clock and (digits := clock_digits(cells.drop_null()[:2_000].to_pylist())):
            self.kind = "date text"
            self.dates = DateTimeReader(sample, is_time, self.column, digits)
            return
        if 2 * len(numerals) > len(sample) and has_bare_prefixes(numerals):
            self.kind, self._has_prefixes = "number", True
            return
        # A word beside most numbers is their unit or name only if it is always much the same.
        unit = Counter(n.unit for n in numerals).most_common(1)[0][0] if numerals else ""
        alike = [n for n in numerals if not n.unit or not math.isnan(unit_factor(n.unit, unit))]
        if 2 * len(alike) < len(sample) and len({n.digits for n in alike}) < 10:
            self.kind = "text"
            return
        self.kind = "number"
        self.column.unit = unit or self.column.unit
        self._take_label(Counter(n.label for n in alike))

    def _take_label(self, labels: Counter[str]) -> None:
        """A cell such as `temp:21.5` belongs only among others of its label."""
        (label, count), *others = labels.most_common() or [("", 0)]
        if not label:
            return
        self._label = label
        if self.column.named:
            return
        self.column.stem = label
        if others and others[0][0] and others[0][1] > 0.3 * count:
            raise DataError(
                f"{label!r} and {others[0][0]!r} take turns in one column.\n"
                "Print all the values of a sample on one line, always in the same order."
            )

    def _read_numbers(self, cells: pa.Array, lines: Ints) -> Floats:
        self.decimal_mark.observe(cells)
        plain = self._with_points(cells)
        try:
            return _floats(plain)
        except pa.ArrowInvalid:
            is_plain = pc.match_substring_regex(plain, _PLAIN).fill_null(True)
        values = _floats(pc.if_else(is_plain, plain, None)).copy()
        odd = np.flatnonzero(~is_plain.to_numpy(zero_copy_only=False))
        coded = cells.take(odd).dictionary_encode()
        read = [self._read_odd(cell) for cell in coded.dictionary.to_pylist()]
        values[odd] = np.array(read)[coded.indices.to_numpy()]
        self.decimal_mark.check_mixture(cells, values)
        self._count_unread(cells, values, lines)
        return values

    def _with_points(self, cells: pa.Array) -> pa.Array:
        """Among decimal commas a point is no longer plain: 1.234 may be a thousand and more."""
        return translated(cells, b".,", b"_.") if self.decimal_mark.decimal == "," else cells

    def _read_odd(self, cell: str) -> float:
        numeral = read_numeral(cell)
        if numeral is None or (numeral.label and self._label not in ("", numeral.label)):
            return math.nan
        factor = unit_factor(numeral.unit, self.column.unit) if numeral.unit else 1
        if self._has_prefixes:
            factor = PREFIXES.get(numeral.unit, factor)
        return self.decimal_mark.value(numeral) * factor

    def _count_unread(self, cells: pa.Array, values: Floats, lines: Ints) -> None:
        lost = np.flatnonzero(np.isnan(values) & cells.is_valid().to_numpy(zero_copy_only=False))
        coded = cells.take(lost).dictionary_encode()
        meant = np.array([is_missing(cell) for cell in coded.dictionary.to_pylist()], bool)
        lost = lost[~meant[coded.indices.to_numpy()]]
        if len(lost) and not self.unread:
            self.first_unread = (int(lines[lost[0]]), cells[lost[0]].as_py()[:40])
        self.unread += len(lost)


def _floats(cells: pa.Array) -> Floats:
    values: Floats = cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    return values
