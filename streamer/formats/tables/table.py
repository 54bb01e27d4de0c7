"""What every kind of file is turned into: named columns, and their cells in batches."""

import difflib
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from streamer.arrays import Ints
from streamer.errors import DataError
from streamer.formats.names import listed

MAX_FILE_COLUMNS = 2_048  # a wider table most likely has its samples across the page
_MAX_NAME = 200  # characters; leaves room for a suffix within the limit of the wire
_UNIT_IN_NAME = re.compile(r"(.*?\S)\s*(?:\(([^()]*)\)|\[([^\[\]]*)\]|(?:/|\sin\s)\s*(\S+))")


@dataclass
class Column:
    name: str  # empty in a file that gives none, until the table numbers it
    unit: str = ""
    aside: bool = False  # settings or remarks beside the table
    named: bool = field(init=False)

    def __post_init__(self) -> None:
        printable = "".join(c if c.isprintable() else " " for c in self.name)
        self.name = re.sub(r"^'(.*)'$", r"\1", " ".join(printable.split()))[:_MAX_NAME]
        self.named = bool(self.name)
        found = _UNIT_IN_NAME.fullmatch(self.name)
        self.stem = found[1] if found else self.name  # `Time` of `Time (ms)`
        self.unit = self.unit.strip("()[]' ") or (found[found.lastindex or 0] if found else "")

    @property
    def words(self) -> list[str]:
        """The name in lower case, cut at punctuation and at the capitals of camelCase."""
        return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", self.stem).lower())


class Batch(NamedTuple):
    cells: list[pa.Array]  # one array for each column, of text or of any other type
    lines: Ints  # where each row is in the file, from 1
    done: float  # the share of the file read so far


@dataclass
class Notes:
    """What the reader tells the user."""

    decisions: list[tuple[str, str]] = field(default_factory=list)  # with the flag that overrules
    warnings: list[str] = field(default_factory=list)

    def decide(self, what: str, flag: str = "") -> None:
        self.decisions.append((what, flag))

    def warn(self, what: str) -> None:
        self.warnings.append(what)


@dataclass
class Table:
    columns: list[Column]
    batches: Iterator[Batch]
    dt: float | None = None  # the interval and the first time that the file states, in seconds
    start: float | None = None
    decimal: str | None = None  # the mark that the file's numbers show, if they do

    def __post_init__(self) -> None:
        check_width(len(self.columns))
        taken = {column.name for column in self.columns}
        seen: Counter[str] = Counter()
        for number, column in enumerate(self.columns, 1):
            base = column.name = column.name or f"col{number}"
            seen[base] += 1
            if seen[base] > 1:
                while (name := f"{base}_{seen[base]}") in taken:
                    seen[base] += 1
                column.name = name
            taken.add(column.name)


def sample_of(cells: pa.Array, most: int = 200) -> list[str]:
    """Some cells from all over a batch."""
    filled = cells.drop_null()
    spread = np.linspace(0, len(filled) - 1, min(most, len(filled))).astype(np.int64)
    return list(filled.take(spread).to_pylist())


def translated(cells: pa.Array, old: bytes, new: bytes) -> pa.Array:
    """Text with some ASCII characters replaced, in one pass over its bytes."""
    valid, offsets, data = cells.buffers()
    text = pa.py_buffer(bytes(data or b"").translate(bytes.maketrans(old, new)))
    return pa.Array.from_buffers(
        cells.type, len(cells), [valid, offsets, text], offset=cells.offset
    )


def check_width(columns: int) -> None:
    if columns > MAX_FILE_COLUMNS:
        raise DataError(
            f"It has {columns:,} columns, and the limit is {MAX_FILE_COLUMNS:,}. "
            "Save it with one row for each sample and one column for each channel."
        )


def find_columns(columns: Sequence[Column], typed: str, flag: str) -> list[int]:
    """The columns of an option, by number or by name: in any case, with or without unit."""
    names = [column.name for column in columns]
    if typed in names:
        return [names.index(typed)]
    if typed.strip().lower() in ("", "none"):
        return []
    parts = re.split(r",(?![^(\[]*[)\]])", typed)
    return list(dict.fromkeys(_find(columns, part.strip(), flag) for part in parts if part.strip()))


def _find(columns: Sequence[Column], wanted: str, flag: str) -> int:
    names = [column.name for column in columns]
    if wanted in names:
        return names.index(wanted)
    alike = [i for i, c in enumerate(columns) if wanted.lower() in (c.name.lower(), c.stem.lower())]
    if len(alike) == 1:
        return alike[0]
    if wanted.isdecimal() and 1 <= int(wanted) <= len(columns):
        return int(wanted) - 1
    near = [names[i] for i in alike] or difflib.get_close_matches(wanted, names, n=1)
    hint = f"\nDid you mean {flag} {near[0]!r}?" if near else ""
    raise DataError(f"There is no column {wanted!r}.\nIts columns are {listed(names)}.{hint}")
