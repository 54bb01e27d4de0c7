"""What the lines above a table say: the names and units of its columns, and its interval."""

import itertools
import re
from collections.abc import Iterator

import numpy as np

from streamer.errors import DataError
from streamer.formats.tables.numbers.numerals import is_missing, read_numeral
from streamer.formats.tables.table import Column, Notes
from streamer.formats.tables.text.layout import (
    COMMENT,
    Row,
    TextLayout,
    is_comment,
    kind_of,
    split_line,
)
from streamer.formats.tables.text.stated_rate import Stated, read_stated
from streamer.formats.tables.time.find import is_time_name
from streamer.formats.tables.time.steps import is_counter_name, is_steady
from streamer.formats.time_units import seconds_in

_ROWS_ABOVE = 30  # lines above the data that are searched for names
_FAULT = re.compile(r"\W*(OVER|UNDER|OVE?R?(LOAD|FLOW|RANGE)|OVLD?|OVF|O\.?L|ERR|TIMEOUT)\W*")
_UNIT = re.compile(
    r"\(.*\)|\[.*\]|.*[°º%²³].*|\w{1,6}/[\w^]{1,6}|-+|units?:?|deg ?[CF]?|degrees?|TS|RN|sequence"
    r"|volts?|amp(ere)?s?|watts?|newtons?|ohms?|rad|rpm|ppm|ppb|psi|m?bar|counts?|a\.?u\.?"
    r"|(?-i:[pnuµμmckMh]?(V|A|W|Ω|Hz|Pa|N|Nm|g|m|K|C|F|dB|dBm))|[hdy]{2,4}[:/.-].*",
    re.IGNORECASE,
)


def read_header(
    lines: list[str], layout: TextLayout, header_line: int | None
) -> tuple[list[Column], int]:
    """The columns, and the line of their names (0 if there is none)."""
    if (header_line or 0) > layout.start:
        raise DataError(f"Line {header_line} cannot hold names: data starts at {layout.start + 1}.")
    first = min(max(layout.start - _ROWS_ABOVE, 0), (header_line or layout.start + 1) - 1)
    above = {at: _cells(lines[at], layout.rows[at], layout) for at in range(first, layout.start)}
    above = {at: row for at, row in above.items() if not all(map(is_missing, row))}
    if header_line is None:
        # Any sentence splits into words, so a comment gives names only from just above the data.
        far = list(above)[: -2 if layout.separator == " " else -1]
        prose = [at for at in far if is_comment(lines[at]) and not _is_split(lines[at], layout)]
        above = {at: row for at, row in above.items() if at not in prose and lines[at][:1] != "@"}
        nearness = {at: -0.03 * k for k, at in enumerate(reversed(above))}
        scores = {at: _header_score(row, layout) + nearness[at] for at, row in above.items()}
        best = max(scores, key=lambda at: scores[at], default=-1)
        header_line = best + 1 if scores.get(best, 0) > 0.5 else 0
    names = above.get(header_line - 1, [])
    shift = [""] * _lacks_first_name(names, layout)
    names = shift + names
    others = [row for at, row in above.items() if at >= header_line]
    others += [row for at, row in above.items() if at < header_line - 1 and _is_units(row[:1])]
    units = next((row for row in others if is_units_row(row, layout)), [])
    units = shift * (len(units) < layout.width) + units
    named_width = max((j + 1 for j, name in enumerate(names) if re.search(r"\w", name)), default=0)
    columns = []
    for j in range(max(layout.width, named_width)):
        name, unit = (row[j] if j < len(row) else "" for row in (names, units))
        aside = not name and j < layout.shape[0] and _holds_labels(layout, j)
        columns.append(Column(name, "" if read_numeral(unit) else unit, aside))
    return columns, header_line


def _lacks_first_name(names: Row, layout: TextLayout) -> bool:
    """Whether the names are one short, over rows that begin with their own name, count or time."""
    if not names or len(names) != layout.width - 1 or not names[0] or _has_split_numbers(layout):
        return False
    firsts = [row[0] for row in layout.rows[layout.start :][:50] if row]
    values = [n.value(layout.decimal or ".") for cell in firsts if (n := read_numeral(cell))]
    is_rising = len(values) > 3 and is_steady(np.array(values))
    first = Column(names[0])
    return (is_rising or not values) and not (is_time_name(first) or is_counter_name(first))


def _has_split_numbers(layout: TextLayout) -> bool:
    """Whether the separator cuts numbers such as 20,05 or -0,5: no integer is 05 or -0."""
    rows = layout.rows[layout.start :][:500] if layout.separator == "," else []
    pairs = (f"{a},{b}" for row in rows for a, b in itertools.pairwise(row))
    return any(re.fullmatch(r"-?(0|[1-9]\d*),0\d+|-0,\d+", pair) for pair in pairs)


def check_names(layout: TextLayout, columns: list[Column], header_line: int, notes: Notes) -> None:
    """Rows that are wider than their names may hold numbers that the separator has cut in two."""
    above = [row for row in layout.rows[: layout.start] if any(row)]
    names = layout.rows[header_line - 1] if header_line else above[-1] if above else []
    is_names = header_line or (len(names) > 1 and "value" not in map(kind_of, names))
    if not is_names or len(names) >= layout.width or columns[layout.width - 1].named:
        return
    mismatch = f"It has {len(names)} names over rows of {layout.width} cells"
    if _has_split_numbers(layout):
        raise DataError(
            f"{mismatch}: commas seem to be both between the numbers and inside them.\n"
            "Save it with semicolons or decimal points. If the cells are right, give --separator ,"
        )
    if header_line and layout.shape[-1] >= len(names):
        notes.warn(f"{mismatch}. The names were given to the first.")


def stated_timing(lines: list[str], layout: TextLayout) -> Stated:
    """The interval and first time, from settings above the table or beside it."""
    return read_stated(_statements(lines, layout))


def _statements(lines: list[str], layout: TextLayout) -> Iterator[str]:
    above = layout.rows[: layout.start]
    beside = [row[: layout.shape[0]] for row in layout.rows[layout.start :][:50]]
    for line, row in zip(lines, above, strict=False):
        if re.match(COMMENT, line) or layout.separator == " " or len(row) == 1:
            yield from re.split(r"[;,]\s+(?=\D)", line)
    for row in above + beside:
        yield from (" ".join(row[j : j + 3]) for j, cell in enumerate(row) if cell)
    for upper, lower in itertools.pairwise(above):
        yield from map(" ".join, zip(upper, lower, strict=False))


def _holds_labels(layout: TextLayout, j: int) -> bool:
    """Whether the column is part of a list of settings that runs down the table's left side."""
    rows = layout.rows[layout.start :][:10]
    return (
        layout.shape[0] > 1
        and any(len(r) > j and kind_of(r[0]) == "text" for r in rows)
        and (all(not r[layout.shape[0] - 1] for r in rows if len(r) >= layout.shape[0]))
    )


def _cells(line: str, row: Row, layout: TextLayout) -> Row:
    """Split a line into names. They may be in a comment, hold spaces or use another separator."""
    bare = re.sub(COMMENT + r"+\s*((columns?|fields):\s*)?", "", line, flags=re.IGNORECASE)
    as_wide = layout.separator != "\t" or len(row) <= len(layout.rows[layout.start])
    if row[:1] in (["#"], ["%"]) and layout.separator != " " and as_wide:
        bare = line  # a column named #
    elif bare != line:
        row = split_line(bare, layout.separator)
    if layout.separator != " " and len(row) >= layout.width:
        return row
    readings = [
        row,
        re.split(r"\s{2,}|\t", bare.strip()),
        re.findall(r"\S+?(?:\s*[(\[][^)\]]*[)\]])?(?=\s|$)", bare),
        *(split_line(bare, separator) for separator in ",;"),
    ]
    if layout.separator != " ":  # a title must not pass for names
        readings = [row, *readings[3:]] if bare == line else readings
    fitting = next((cells for cells in readings if len(cells) == layout.width), None)
    if fitting is None and layout.separator == " ":
        # Row names have no name, and neither has the first half of a date and time.
        return ["", *row] if len(row) == layout.width - 1 and _has_row_names(layout) else []
    return [cell.rstrip(",") for cell in fitting] if fitting else row


def _is_split(line: str, layout: TextLayout) -> bool:
    return layout.separator != " " and layout.separator in line


def _has_row_names(layout: TextLayout) -> bool:
    first = layout.rows[layout.start][0]
    return first == "1" or read_numeral(first) is None


def _over_values(row: Row, layout: TextLayout) -> Row:
    return [row[j] for j in layout.shape if j < len(row) and row[j]]


def _is_unit(cell: str) -> bool:
    return _UNIT.fullmatch(cell) is not None or seconds_in(cell) is not None


def _is_units(cells: Row) -> bool:
    return bool(cells) and 2 * sum(map(_is_unit, cells)) >= len(cells)


def is_units_row(row: Row, layout: TextLayout) -> bool:
    return _is_units(_over_values(row, layout))


def is_fault(cell: str) -> bool:
    """Whether it is what an instrument shows in place of a reading."""
    return _FAULT.fullmatch(cell) is not None


def _header_score(row: Row, layout: TextLayout) -> float:
    """Score a row as names: one for each column, all different, and not units or numbers."""
    cells, count = _over_values(row, layout), len(layout.shape)
    is_short = len(row) <= layout.shape[-1]
    if not cells or (is_short and (2 * len(cells) <= count or len(cells) < count - 1)):
        return 0
    if all(map(is_fault, cells)):
        return 0
    values = [cell for cell in cells if kind_of(cell) == "value"]
    numbering = all(cell.isdecimal() and int(cell) <= len(row) for cell in values)
    has_time = any(is_time_name(Column(cell)) and not _is_unit(cell) for cell in row)
    keys = row if layout.separator == " " else row[:1]
    is_setting = any(re.search(r"\w\s*=|[:=]$", cell) for cell in keys)
    is_setting |= re.match(r"\W*\w[\w ]*:( |\w*$)", row[0]) is not None
    is_setting &= not re.match(r"\W*channel.?title", row[0], re.IGNORECASE)
    score = (len(cells) + len(set(cells))) / (2 * count) + 0.5 * (has_time and not is_setting)
    score -= 0.45 * sum(map(_is_unit, cells)) / count + is_setting * (
        0.4 if all("=" in c for c in cells) and count > 1 else 0.6
    )
    if values and not numbering:
        score -= 0.8 if has_time and len(values) > 1 else 1.5
    return score
