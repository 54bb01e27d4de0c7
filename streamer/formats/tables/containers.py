"""Tables inside something else: a pipe, a gzip file or a workbook. They are copied out first."""

import csv
import gzip
import re
import shutil
import zipfile
import zlib
from collections.abc import Callable
from datetime import date, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any

from streamer.errors import DataError
from streamer.formats.names import listed
from streamer.formats.tables.options import FileOptions
from streamer.formats.tables.table import Notes


def unwrap(path: Path, options: FileOptions, notes: Notes, scratch: Callable[[], Path]) -> Path:
    """The file itself, or a copy of its content in a folder that `scratch` makes."""
    if path.is_dir():
        raise DataError("It is a folder.")
    if path.is_fifo():
        with path.open("rb") as pipe, (path := scratch() / "piped").open("wb") as file:
            shutil.copyfileobj(pipe, file)
    if _starts_with(path, b"\x1f\x8b"):
        try:
            with gzip.open(path) as packed, (path := scratch() / "unpacked").open("wb") as file:
                shutil.copyfileobj(packed, file)
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise DataError(f"It is a gzip file, but truncated or damaged ({error}).") from None
    if _is_workbook(path):
        rows = _sheet(path, options.sheet, notes)
        with (path := scratch() / "sheet").open("w", encoding="utf-8", newline="") as text:
            csv.writer(text, delimiter="\t").writerows(map(_as_text, row) for row in rows)
    if not path.stat().st_size:
        raise DataError("It is empty.")
    return path


def _starts_with(path: Path, magic: bytes) -> bool:
    with path.open("rb") as file:
        return file.read(len(magic)) == magic


def _is_workbook(path: Path) -> bool:
    if not _starts_with(path, b"PK\x03\x04"):
        return _starts_with(path, b"\xd0\xcf\x11\xe0")  # Excel before 2007
    try:
        with zipfile.ZipFile(path) as archive:
            return not {"xl/workbook.xml", "content.xml"}.isdisjoint(archive.namelist())
    except zipfile.BadZipFile:
        return False


def _sheet(path: Path, wanted: str | None, notes: Notes) -> list[list[Any]]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with (
            path.open("rb") as file,
            CalamineWorkbook.from_filelike(file) as book,
        ):
            names = book.sheet_names
            if wanted is not None and wanted not in names:
                raise DataError(f"It has no sheet {wanted!r}. Its sheets are {listed(names)}.")
            sheet = partial(book.get_sheet_by_name, load_merged_cells=False)
            name = wanted or max(names, key=lambda name: sheet(name).height)
            notes.decide(f"the sheet {name!r} of a workbook", "--sheet")
            return sheet(name).to_python(skip_empty_area=False)
    except CalamineError as error:
        raise DataError(f"It is a workbook, but damaged or locked ({error}).") from None


def _as_text(cell: Any) -> str:
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(cell.total_seconds(), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}"
    if type(cell) is date:  # how a workbook gives midnight
        return str(datetime(cell.year, cell.month, cell.day))
    if isinstance(cell, float):  # 1.234 could be read as 1234, and 1.2340 cannot
        return re.sub(r"\.\d{3}$", r"\g<0>0", str(cell).removesuffix(".0"))
    return str(cell)
