"""Delimited text, in batches of whole lines."""

import codecs
import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import chardet
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamer.arrays import Flags, Ints
from streamer.errors import DataError
from streamer.formats.names import listed
from streamer.formats.tables.options import FileOptions
from streamer.formats.tables.table import Batch, Column, Notes, Table
from streamer.formats.tables.text import layout as layouts
from streamer.formats.tables.text.first_rows import take_in_first_rows
from streamer.formats.tables.text.header import check_names, read_header, stated_timing
from streamer.formats.tables.text.layout import SEPARATORS, SUMMARY, TextLayout, kind_of, split_line
from streamer.formats.tables.time.dates import is_date_or_time
from streamer.formats.tables.time.find import is_time_name

MAX_LINE = 100_000  # characters; bounds the memory that a file with no line ends takes
HEAD_LINES = 3_000  # the table must begin in the first third of these
_BATCH = 1 << 19  # characters parsed at a time, so that memory does not grow with the file
_ENCODINGS = "utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 cp1252 cp1251 cp932 gb18030".split()  # noqa: SIM905
_ARDUINO_PREFIX = r"(?m)^\d\d:\d\d:\d\d\.\d{3} -> "
_STARTS_WITH_NUMBER = r"^\s*[+-]?\.?\d"
_MOST_OTHER_ROWS = 8  # under other names, such as a summary, that are skipped; more are refused


def read_text(path: Path, options: FileOptions, notes: Notes) -> Table:
    encoding = options.encoding or _encoding(path)
    try:
        "".encode(encoding)
    except LookupError:
        raise DataError(f"There is no text encoding {encoding!r}. Try utf-8 or cp1252.") from None
    lines: list[str] = []
    for text, _ in itertools.islice(_texts(path, encoding, Notes()), 8):
        lines += text.removesuffix("\n").split("\n")[: HEAD_LINES - len(lines)]
        if len(lines) == HEAD_LINES:
            break
    if len(re.findall(r"[\x00-\x08\x0e-\x19]", "".join(lines[:50]))) > 8:
        raise DataError("It is binary, not text, and not a .npy, .npz, .mat, .wav or Parquet file.")
    if not any(line.strip() for line in lines):
        raise DataError("It is empty: it holds only blank lines.")
    if re.match(r"\s*(\[\s*)?\{|\s*<(\?|!|html|table)", "".join(lines[:2])):
        raise DataError("It is JSON, XML or HTML, not a table. Save it as CSV.")
    layout = layouts.find_layout(lines, options)
    columns, header_line = read_header(lines, layout, options.header_line)
    if options.separator is None:
        check_names(layout, columns, header_line, notes)
    if options.data_line is None:
        take_in_first_rows(layout, header_line, notes)
    notes.decide(f"text in {codecs.lookup(encoding).name}", "--encoding")
    if len(columns) > 1:
        parts = SEPARATORS.get(layout.separator, repr(layout.separator))
        notes.decide(f"cells parted by {parts}", "--separator")
    notes.decide(f"decimal {'comma' if layout.decimal == ',' else 'point'}", "--decimal")
    notes.decide(f"names on line {header_line}" if header_line else "no names", "--header-line")
    notes.decide(f"data from line {layout.start + 1}", "--data-line")
    batches = _SampleRows(layout, columns, notes).batches(_texts(path, encoding, notes))
    return Table(columns, batches, *stated_timing(lines, layout), layout.decimal)


def _encoding(path: Path) -> str:
    with path.open("rb") as file:
        head = file.read(65_536).rstrip(b"\0")
    # Given a whole table and all its encodings, chardet takes `°C` in cp1252 for Thai: the rows of
    # digits say nothing of a code page, and outweigh the few words that do.
    words = b"\n".join([line for line in head.splitlines() if not line.isascii()][:2])
    sample = head if b"\0" in head else words  # no words at all gives UTF-8
    return chardet.detect(sample, include_encodings=_ENCODINGS)["encoding"] or "latin-1"


def _texts(path: Path, encoding: str, notes: Notes) -> Iterator[tuple[str, float]]:
    """Yield pieces of whole lines, each with the share of the file read so far."""
    size = path.stat().st_size
    with path.open("rb") as raw, io.TextIOWrapper(raw, encoding, errors="replace") as file:
        while text := file.read(_BATCH):
            text += (rest := file.readline(MAX_LINE))
            for _ in range(12):  # finish a quoted cell that holds line ends
                if text.count('"') % 2 == 0:
                    break
                text += file.readline(MAX_LINE)
            if text.endswith("\0\0"):
                notes.warn("It ends in zero bytes, as a file does when its writer lost power.")
                text = text.rstrip("\0")
            elif len(rest) == MAX_LINE:
                raise DataError(_LONG_LINE)
            if re.search(_ARDUINO_PREFIX, text[:1000]):  # an arrow between time and data
                text = text.replace(" -> ", next((s for s in "\t;," if s in text[-200:]), " "))
            yield text.replace("\ufeff", "").rstrip("\x1a"), raw.tell() / size


_LONG_LINE = f"It has a line of over {MAX_LINE:,} characters. Save one sample on each line."


class _SplitLines:
    """Lines cut into cells. They need not all have as many."""

    def __init__(self, lines: pa.Array, separator: str, quoted: bool) -> None:
        if quoted and _has_only_plain_quotes(lines, separator):
            rows = pc.split_pattern(pc.replace_substring(lines, '"', ""), separator)
        elif quoted:
            rows = pa.array(_split_quoted(lines.to_pylist(), separator), pa.list_(pa.string()))
        elif separator == " ":
            rows = pc.utf8_split_whitespace(pc.utf8_trim_whitespace(lines))
        else:
            rows = pc.split_pattern(lines, separator)
        offsets = rows.offsets.to_numpy()
        self._rows, self._starts, self.lengths = rows, offsets[:-1], np.diff(offsets)

    def row(self, k: int) -> list[str]:
        return [cell.strip() for cell in self._rows[k].as_py()]

    def column(self, j: int, blank: Flags | bool = False) -> pa.Array:
        return self._rows.values.take(pa.array(self._starts + j, mask=(self.lengths <= j) | blank))

    def match(self, j: int, pattern: str) -> Flags:
        found = pc.match_substring_regex(self.column(j), pattern).fill_null(False)
        return np.array(found.to_numpy(zero_copy_only=False))


class _SampleRows:
    """Splits lines into cells, and leaves out the lines that are not samples."""

    def __init__(self, layout: TextLayout, columns: list[Column], notes: Notes) -> None:
        self._layout, self._width, self._notes = layout, len(columns), notes
        self._names = [columns[j].name.lower() for j in layout.shape if columns[j].named]
        self._other_table: str | None = None  # its line of names, while we are in one
        self._other_rows, self._blank_at = 0, -9
        above = layout.rows[: layout.start]
        self._labels = {row[0] for row in above if row and kind_of(row[0]) == "text"}
        self._seen_above = {_lowered(row, layout.shape) for row in above}
        self._counts: Counter[str] = Counter()
        self._firsts: dict[str, str] = {}

    def batches(self, texts: Iterator[tuple[str, float]]) -> Iterator[Batch]:
        count = 0
        for text, done in texts:
            lines = pc.split_pattern(pa.array([text.removesuffix("\n")]), "\n").flatten()
            if (pc.max(pc.binary_length(lines)).as_py() or 0) > MAX_LINE:
                raise DataError(_LONG_LINE)
            numbers = np.arange(count, count := count + len(lines)) + 1
            keep = numbers > self._layout.start
            if not text.endswith("\n") and self._is_cut(lines[-30:].to_pylist()):
                self._notes.warn(
                    f"It is truncated: line {count:,} stops short, at "
                    f"{lines[-1].as_py()[-30:]!r}. That line was left out."
                )
                keep[-1] = False
            if keep.any():
                yield self._batch(lines.filter(keep), numbers[keep], '"' in text, done)
        for what, times in self._counts.items():
            self._notes.warn(f"{times:,} line(s) {what}. The first is line {self._firsts[what]}.")

    def _is_cut(self, lines: list[str]) -> bool:
        """Whether a last line that has no line end is shorter than all those before it."""
        separator, shape = self._layout.separator, self._layout.shape
        *rows, last = (split_line(line, separator) for line in lines)
        rows = [row for row in rows if len(row) > shape[-1] and kind_of(row[shape[-1]]) == "value"]
        if not rows or not any(last) or not re.search(r"^\W*\d|^-?$", last[0]):
            return False
        if len(last) <= shape[-1] or lines[-1].count('"') % 2:
            return True
        tails = {re.sub(r"^[^.,]*|[-+\d]", _mask, row[shape[-1]]) for row in rows}
        tail = re.sub(r"^[^.,]*|[-+\d]", _mask, last[shape[-1]])
        return len(rows) > 20 and len(tails) == 1 and len(tail) < len(tails.pop())

    def _batch(self, lines: pa.Array, numbers: Ints, quoted: bool, done: float) -> Batch:
        rows, last = _SplitLines(lines, self._layout.separator, quoted), self._layout.shape[-1]
        keep = self._surely_samples(rows)
        since = 0
        for k in np.flatnonzero(~keep).tolist():
            keep[k] = self._is_sample(lines[k].as_py(), row := rows.row(k), numbers[k])
            if not any(row):
                self._blank_at = numbers[k]
            elif not keep[k]:
                self._leave_other_table(keep[since:k], numbers[since:k], lines[since:k])
                self._follow_names(row, numbers[k])
                since = k
        self._leave_other_table(keep[since:], numbers[since:], lines[since:])
        # With spaces as separators, a short row does not show which of its cells is missing.
        misaligned = (rows.lengths <= last) & (self._layout.separator == " ")
        if rows.lengths.max() > self._width:
            misaligned |= rows.match(self._width, _STARTS_WITH_NUMBER)
        for k in np.flatnonzero(misaligned & keep).tolist():
            what = "have too many or too few cells to tell which is which, and count as missing"
            self._report(what, numbers[k], lines[k].as_py())
        cells = [rows.column(j, misaligned) for j in range(self._width)]
        if not keep.all():
            cells, numbers = [array.filter(keep) for array in cells], numbers[keep]
        return Batch(cells, numbers, done)

    def _follow_names(self, row: list[str], number: int) -> None:
        """Note where another table begins, and where ours does again."""
        cells = _lowered(row, self._layout.shape)
        if len(cells) < 2 or len(cells) != len(self._names) or set(map(kind_of, cells)) != {"text"}:
            return
        if layouts.filled_width(row) > self._width:
            return
        if list(cells) == self._names:
            self._other_table = None
        elif cells not in self._seen_above and max(len(cell.split()) for cell in cells) <= 3:
            # A remark may have as many commas or words as the table has columns.
            is_apart = number - self._blank_at <= 2 and len(cells) > 2
            is_apart &= self._layout.separator != " "
            if is_apart or is_time_name(Column(cells[0])) or not set(cells).isdisjoint(self._names):
                self._other_table = f"line {number:,}, under the names {listed(row, 6)}"

    def _leave_other_table(self, keep: Flags, numbers: Ints, lines: pa.Array) -> None:
        for k in np.flatnonzero(keep).tolist() if self._other_table else ():
            keep[k], self._other_rows = False, self._other_rows + 1
            self._report("are under other names and were left out", numbers[k], lines[k].as_py())
            if self._other_rows > _MOST_OTHER_ROWS:
                raise DataError(
                    f"Another table begins on {self._other_table}.\nSave each in a file of its own."
                )

    def _surely_samples(self, rows: "_SplitLines") -> Flags:
        """Nearly all lines start with a number, and need no closer look."""
        lead, last = self._layout.shape[0], self._layout.shape[-1]
        sure: Flags = rows.match(lead, _STARTS_WITH_NUMBER) & (rows.lengths > last)
        if lead > 0:
            sure &= ~rows.match(0, rf"(?i)^\s*(?:[#%/]|{SUMMARY.pattern}$)")
            labels = pa.array(self._labels, pa.string())
            sure &= ~pc.is_in(rows.column(0), labels).to_numpy(zero_copy_only=False)
        if self._width > last + 1:
            sure &= rows.match(last, r"\S")
        return sure

    def _is_sample(self, line: str, row: list[str], number: int) -> bool:
        filled = [cell for cell in row if re.search(r"\w", cell)]
        if not filled:  # a lone - or ? stands for a sample, and an empty row or a ruler does not
            return self._width == 1 and line.strip() in ("-", "?", '""')
        if row[0] in self._labels or layouts.is_comment(row[0]):
            return False
        shape = self._layout.shape
        cells = {j: row[j] for j in shape if j < len(row) and row[j]}
        kinds = set(map(kind_of, cells.values()))
        # A time and a remark, as loggers note that a button was pressed.
        if (
            cells
            and is_date_or_time(cells[max(cells)])
            and max(cells) < shape[-1]
            and any(row[shape[-1] :])
        ):
            return False
        is_reading = self._width == 1 and len(filled[0].split()) == 1  # such as OVER
        if not SUMMARY.fullmatch(filled[0]) and (
            "value" in kinds or is_reading or kinds == {"missing"}
        ):
            return True
        self._report("hold no sample and were left out", number, " ".join(filled))
        return False

    def _report(self, what: str, number: int, text: str) -> None:
        self._counts[what] += 1
        self._firsts.setdefault(what, f"{number:,}: {text[:60]!r}")


def _lowered(row: list[str], shape: tuple[int, ...]) -> tuple[str, ...]:
    return tuple(Column(row[j]).name.lower() for j in shape if j < len(row))


def _mask(found: re.Match[str]) -> str:
    """Keeps of a number only the pattern of what follows its decimal mark."""
    return "0" if found.start() else ""


def _has_only_plain_quotes(lines: pa.Array, separator: str) -> bool:
    """Whether every quote just wraps a cell that needed none."""
    mark = f"\\x{{{ord(separator):x}}}"
    cell = f'(?:"[^"{mark}]*"|[^"{mark}]*)'
    plain = pc.match_substring_regex(lines, f"^{cell}(?:{mark}{cell})*$")
    return separator != " " and bool(pc.all(plain).as_py())


def _split_quoted(lines: list[str], separator: str) -> list[list[str]]:
    """One row for each line. Lines that only continue a quoted cell get an empty one."""
    try:
        rows = list(layouts.read_rows(lines, separator))
    except csv.Error:  # an open quote has run past the limit on a cell's length
        rows = []
    return rows if len(rows) == len(lines) else layouts.split_lines(lines, separator)
