"""Finds the table in the first lines of a text file: its separator, its columns, its first row.

The columns that hold values in the commonest kind of row are the table's *shape*. The table
starts where a long run of rows has that shape.
"""

import csv
import functools
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from streamer.errors import DataError
from streamer.formats.tables.numbers.numerals import decimal_mark, is_missing, read_numeral
from streamer.formats.tables.options import FileOptions
from streamer.formats.tables.table import check_width
from streamer.formats.tables.time.dates import is_date_or_time

SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
COMMENT = r"^\s*(#|%|//|!|@|```|~~~)"
SUMMARY = re.compile(
    r"(grand |sub)?(totals?|sum(me)?|gesamt|mean|average|avg|mittelwert|median|min(imum)?"
    r"|max(imum)?|std\.?( ?dev\.?)?|stdev|count|samples|standard ?(deviation|error|abweichung)"
    r"|sd|variance|range|rms|peak.to.peak|anzahl|moyenne|promedio)\W*",
    re.IGNORECASE,
)
_LONG_RUN = 40  # rows of one shape that are taken for data, even if a longer run follows
Row = list[str]


@dataclass
class TextLayout:
    separator: str
    decimal: str | None
    rows: list[Row]  # the first lines, split; a row that spans lines is followed by empty ones
    shape: tuple[int, ...]
    start: int  # the index of the first row of data
    width: int  # the cells of a row of data, up to the last that is ever filled


def find_layout(lines: list[str], options: FileOptions) -> TextLayout:
    skip = (options.data_line or (options.header_line or 0) + 1) - 1
    if not 0 <= skip < len(lines) or (options.header_line or 0) < 0:
        raise DataError(f"There is no line {skip + 1} to start from in its first {len(lines)}.")
    body = [line for line in lines[skip:] if line.strip() and not is_comment(line)]
    separator = _separator_named(options.separator) or _find_separator(body)
    rows = split_lines(lines, separator)
    sample = [split_line(line, separator) for line in _spread(body)]
    check_width(max(map(len, sample), default=0))
    shape = _commonest_shape(sample)
    if not shape:
        shown = f" Its last line of text is {body[-1][:60]!r}." if body else ""
        raise DataError(f"It has no rows of numbers.{shown}")
    data = [row for row in sample if _fits(row, shape)]
    start = skip if options.data_line else skip + _find_start(rows[skip:], shape)
    if not options.data_line and _is_only_a_header(rows[start:], shape):
        raise DataError(f"It has a header but no rows of numbers. It ends with {body[-1][:60]!r}.")
    decimal = decimal_mark(read_numeral(row[j]) for row in data for j in shape if j < len(row))
    if decimal is None and separator == ";" and any("," in "".join(row) for row in data):
        decimal = ","  # which is why the file has semicolons
    widths = sorted(map(filled_width, data))
    width = max(widths[len(widths) * 9 // 10], shape[-1] + 1)
    return TextLayout(separator, options.decimal or decimal, rows, shape, start, width)


def split_line(line: str, separator: str) -> Row:
    if '"' not in line:
        cells = line.split(None if separator == " " else separator)
    else:
        cells = next(read_rows([line], separator), [])
    return [cell.strip() for cell in cells]


def read_rows(lines: Iterable[str], separator: str) -> Iterator[Row]:
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def split_lines(lines: list[str], separator: str) -> list[Row]:
    """Each row, then an empty one for each further line that a quoted cell of it takes."""
    rows: list[Row] = []
    while (at := len(rows)) < len(lines):
        taken = _lines_of_row(lines, at, separator)
        rows += [split_line(" ".join(lines[at : at + taken]), separator)] + [[]] * (taken - 1)
    return rows


def _lines_of_row(lines: Sequence[str], at: int, separator: str) -> int:
    """How many lines the row at `at` takes. A quote that is never closed takes no more."""
    if lines[at].count('"') % 2 == 0:
        return 1
    mark = re.escape(separator)
    closes = re.compile(rf'(?:[^"]|"")*"\s*(?:{mark}|$)')
    for taken in range(2, min(len(lines) - at, 12) + 1):
        line = lines[at + taken - 1]
        if '"' in line and not closes.match(line):
            break
        if '"' in line and sum(text.count('"') for text in lines[at : at + taken]) % 2 == 0:
            return taken
    return 1


@functools.lru_cache(maxsize=4096)
def kind_of(cell: str) -> Literal["value", "missing", "text"]:
    if is_missing(cell):
        return "missing"
    return "value" if read_numeral(cell) or is_date_or_time(cell) else "text"


def filled_width(row: Row) -> int:
    return max((j + 1 for j, cell in enumerate(row) if re.search(r"\w", cell)), default=0)


def _separator_named(typed: str | None) -> str | None:
    words = {word.rstrip("s"): mark for mark, word in SEPARATORS.items()} | {"\\t": "\t"}
    separator = typed and words.get(typed.lower().rstrip("s"), typed)
    if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
        raise DataError(f"--separator is one character, tab or space, not {typed!r}.")
    return separator


def _spread(lines: list[str], most: int = 100) -> list[str]:
    """Sample the last two thirds of the lines, where any preamble is likely to have ended."""
    wordless = [line for line in lines if not re.match(r"[\"'*]*[^\W\d]", line)]
    if len(set(lines[-20:]) & set(wordless[-20:])) >= 10:  # the table's lines begin with numbers
        lines = wordless
    later = lines[len(lines) // 3 :] if len(lines) > 6 else lines
    most = min(most, max(200_000 // (1 + len(later[-1])), 4)) if later else most
    return later[:: -(-len(later) // most) or 1]


def _find_separator(lines: list[str]) -> str:
    """The separator that leaves most digits in cells that are values."""
    sample = _spread(lines, 40)
    scores = {}
    for separator in SEPARATORS:
        rows = [split_line(line, separator) for line in sample]
        digits = sum(
            len(re.findall(r"\d", cell)) for row in rows for cell in row if kind_of(cell) == "value"
        )
        parted = 2 * sum(len(row) > 1 for row in rows) > len(rows)
        scores[separator] = (digits, parted)
    # Spaces come last, so they win only by reading more; and they may be inside one cell.
    if scores[" "][0] <= 1.1 * max(scores[mark][0] for mark in SEPARATORS if mark != " "):
        whole = [read_numeral(line.strip()) for line in sample]
        if 2 * sum(bool(numeral and numeral.unit) for numeral in whole) > len(sample):
            del scores[" "]
    best = max(scores, key=lambda separator: scores[separator])
    for mark in "\t;|,":
        if best == " " and scores[mark][1] and scores[mark][0] >= 0.5 * scores[" "][0]:
            cells = Counter(len(split_line(line, mark)) for line in sample)
            if mark != "," or (len(cells) == 1 and _has_header_with(lines, ",")):
                best = mark  # the spaces are inside cells of text
    return "\t" if best == "," and _is_one_column_of_decimal_commas(lines) else best


def _has_header_with(lines: list[str], separator: str) -> bool:
    cells = len(split_line(lines[-1], separator))
    rows = (split_line(line, separator) for line in lines[:100])
    return any(len(r) == cells and not any(re.search(r"\d$", c) for c in r[:1]) for r in rows)


def _is_one_column_of_decimal_commas(lines: list[str]) -> bool:
    """Whether lines such as `12,5` are one number. Under two names they are two."""
    sample = [line.strip() for line in _spread(lines)]
    numbers = [line for line in sample if re.fullmatch(r"[+-]?\d+([,.]\d+)?([eE][+-]?\d+)?", line)]
    if len(numbers) < 0.8 * len(sample):
        return False
    first = next(k for k, line in enumerate(lines) if kind_of(line.strip()) == "value")
    if first and len(split_line(lines[first - 1], ",")) == 2:
        return False
    wholes = [int(re.split("[,.eE]", line)[0]) for line in numbers]
    if len(set(wholes)) == len(wholes) and wholes == sorted(wholes):  # a time or a counter
        return False
    if any(re.search(r",0\d|^-0,|[eE]|^[^,]*$", line) for line in numbers):
        return True
    return bool(first) and all(re.search(r",\d$", line) for line in numbers)


def _commonest_shape(rows: list[Row]) -> tuple[int, ...]:
    """Later rows count for more, since a short table may follow a long list of settings."""
    votes: Counter[tuple[int, ...]] = Counter()
    for weight, row in enumerate(rows, 1):
        shape = tuple(j for j, cell in enumerate(row) if kind_of(cell) == "value")
        votes[shape] += weight * len(shape)
    return max(votes, key=lambda shape: votes[shape], default=())


def _kinds(row: Row, shape: tuple[int, ...]) -> list[str]:
    return [kind_of(row[j]) if j < len(row) else "missing" for j in shape]


def _fits(row: Row, shape: tuple[int, ...]) -> bool:
    kinds = _kinds(row, shape)
    return kinds.count("value") >= max(kinds.count("text"), 1)


def is_blank(row: Row) -> bool:
    return all(map(is_missing, row)) or is_comment(row[0])


def is_comment(text: str) -> bool:
    """Whether a line or first cell is a comment. A spreadsheet's #N/A is not."""
    return re.match(COMMENT, text) is not None and not re.match(r"#(N/?[AV]\b|[A-Z/0]+[!?])", text)


def _find_start(rows: list[Row], shape: tuple[int, ...]) -> int:
    runs: list[list[int]] = [[]]
    for at, row in enumerate(rows):
        if is_blank(row):
            continue
        if not _fits(row, shape):
            runs.append([])
            continue
        runs[-1].append(at)
        if len(runs[-1]) >= 5 * _LONG_RUN and "text" not in _kinds(row, shape):
            break
    runs = [run for run in (_without_settings(run, rows, shape) for run in runs) if run]
    if not runs:
        return next((at for at, row in enumerate(rows) if _fits(row, shape)), 0)
    enough = min(max(map(len, runs)), _LONG_RUN)
    k = next(k for k, run in enumerate(runs) if len(run) >= enough)
    while k and _is_interrupted(rows, runs[k - 1], runs[k][0], shape):
        k -= 1
    start = runs[k][0]
    while start and _is_all_missing(rows[start - 1], shape):
        start -= 1
    return start


def _is_only_a_header(rows: list[Row], shape: tuple[int, ...]) -> bool:
    """Whether the few rows with numbers are settings: each has a key, or only names follow."""
    filled = [row for row in rows if not is_blank(row)]
    fitting = [row for row in filled if _fits(row, shape)]
    keys = {row[0] for row in fitting if kind_of(row[0]) == "text"}
    kinds = [kind_of(cell) for cell in filled[-1]] if filled else []
    ends_in_names = kinds.count("text") > 1 and "value" not in kinds
    return len(fitting) < 8 and (ends_in_names or len(keys) == len(fitting))


def _is_all_missing(row: Row, shape: tuple[int, ...]) -> bool:
    """True of a sample such as NaN,NaN, but not of a ruler or of units such as -,-."""
    return len(row) > shape[-1] and all(
        is_missing(row[j]) and re.search(r"\w", row[j]) for j in shape
    )


def _without_settings(run: list[int], rows: list[Row], shape: tuple[int, ...]) -> list[int]:
    """Drop the rows at the top of a run that hold numbers but are settings."""
    usual = rows[run[len(run) * 2 // 3]] if run else []
    return list(itertools.dropwhile(lambda at: _is_setting(rows[at], usual, shape), run))


def _is_setting(row: Row, usual: Row, shape: tuple[int, ...]) -> bool:
    kinds = _kinds(row, shape)
    texts = [row[j] for j, kind in zip(shape, kinds, strict=True) if kind == "text"]
    if len(row) <= shape[-1] and kinds.count("value") < 2 + len(texts):
        return True
    if len(texts) == 1 and re.fullmatch(r"[^:=]*\s[+-]?\d[\d.,]*", texts[0]):
        return False  # a sample with a word typed before one number
    has_key = kind_of(row[0]) == "text" and (shape[0] == 0 or (shape[0] == 1 and not usual[0]))
    has_units = count_units(row, shape) - count_units(usual, shape) > len(shape) / 2
    return has_key or has_units or 2 * len(texts) > len(shape) or _is_numbering(row, usual)


def count_units(row: Row, shape: tuple[int, ...]) -> int:
    return sum(bool(n.unit) for j in shape if j < len(row) and (n := read_numeral(row[j])))


def _is_numbering(row: Row, usual: Row) -> bool:
    """Whether the row is 0,1,2: names that pandas gives, over numbers that are not whole."""
    cells = row[1:] if not row[0] else row
    counts = len(row) > 1 and cells == [str(j) for j in range(len(cells))]
    return counts and not any(cell.isdecimal() for cell in usual[len(row) - len(cells) :])


def _is_interrupted(
    rows: list[Row], earlier: list[int], later: int, shape: tuple[int, ...]
) -> bool:
    """Whether an earlier run is data too, cut off by a remark or a repeat of the header."""
    width = filled_width(rows[later])
    if any(filled_width(rows[at]) != width for at in earlier[:1] + earlier[-1:]):
        return False
    above = [row for row in rows[: earlier[0]] if not is_blank(row)]
    between = [row for row in rows[earlier[-1] + 1 : later] if not is_blank(row)]
    labels = {row[0] for row in above}
    is_new_header = any(
        row[0] not in labels and len(shape) > 1 and _kinds(row, shape).count("text") == len(shape)
        for row in between
    )
    if is_new_header:
        return False
    return len(earlier) > 1 or any(filled_width(row) >= width for row in above[-1:])
