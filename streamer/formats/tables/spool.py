"""A table's numbers in a temporary file, to be read as often as needed."""

import tempfile
from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamer.arrays import Floats
from streamer.errors import DataError
from streamer.formats.tables.numbers.cells import ColumnReader
from streamer.formats.tables.options import FileOptions
from streamer.formats.tables.table import Batch, Table, find_columns

_IN_MEMORY = 1 << 21  # bytes; a smaller table never touches the disk
# The size of `head`, from which the time and the roles are decided. 2²⁰ cells take 8 MiB.
_HEAD_CELLS, _HEAD_ROWS = 1 << 20, 100_000


class Spool:
    """Stores chunks shaped (columns, rows), NaN where missing. `head` holds the first rows."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115
        self._chunk_offsets: list[tuple[int, int]] = []  # the offset and rows of each chunk
        self.backwards = False
        self.rows = 0

    def fill(self, table: Table, options: FileOptions, progress: Callable[[float], None]) -> None:
        self.columns = table.columns
        is_forced = options.decimal is not None
        self.cells = [ColumnReader(c, table.decimal, is_forced) for c in table.columns]
        width = len(self.columns)
        self.low, self.high = np.full(width, np.nan), np.full(width, np.nan)
        self.filled = np.zeros(width, np.int64)
        for batch in table.batches:
            if options.where:
                batch = _select(batch, table, options.where)
            read = [c.read(a, batch.lines) for c, a in zip(self.cells, batch.cells, strict=True)]
            if len(batch.lines):
                self._append(np.array(read))
            progress(batch.done)
        if not self.rows:
            raise DataError(f"No row has {options.where}." if options.where else "It has no rows.")
        self._read_head()
        pa.default_memory_pool().release_unused()

    def _append(self, chunk: Floats) -> None:
        self._chunk_offsets.append((self._file.tell(), chunk.shape[1]))
        self._file.write(chunk.data)
        self.rows += chunk.shape[1]
        self.low = np.fmin(self.low, np.fmin.reduce(chunk, axis=1))
        self.high = np.fmax(self.high, np.fmax.reduce(chunk, axis=1))
        self.filled += chunk.shape[1] - np.isnan(chunk).sum(axis=1)

    def _read_head(self) -> None:
        parts = []
        for chunk in self.chunks():
            parts.append(chunk)
            if sum(part.size for part in parts) >= min(_HEAD_CELLS, _HEAD_ROWS * len(chunk)):
                break
        self.head = np.hstack(parts)[:, :_HEAD_ROWS]

    def reverse(self) -> None:
        self.backwards = True
        self._read_head()

    def chunks(self) -> Iterator[Floats]:
        for offset, rows in self._chunk_offsets[:: -1 if self.backwards else 1]:
            chunk = np.empty((len(self.columns), rows))
            self._file.seek(offset)
            self._file.readinto(chunk.data)
            yield chunk[:, ::-1] if self.backwards else chunk

    def close(self) -> None:
        self._file.close()


def _select(batch: Batch, table: Table, where: str) -> Batch:
    name, equals, value = where.partition("=")
    found = find_columns(table.columns, name, "--where") if equals else []
    if len(found) != 1:
        raise DataError(f"--where takes COLUMN=VALUE, such as sensor=A, not {where!r}.")
    texts = pc.utf8_trim_whitespace(batch.cells[found[0]].cast(pa.string()))
    keep = pc.equal(texts, value.strip()).fill_null(False).to_numpy(zero_copy_only=False)
    return Batch([cells.filter(keep) for cells in batch.cells], batch.lines[keep], batch.done)
