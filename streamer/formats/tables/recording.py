"""A file as samples: what `replay`, `publish` and `inspect` read."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from streamer.arrays import Floats
from streamer.errors import DataError
from streamer.formats.tables.binary import read_binary
from streamer.formats.tables.containers import unwrap
from streamer.formats.tables.numbers.decimal_mark import check_doubts
from streamer.formats.tables.numbers.missing_codes import missing_codes
from streamer.formats.tables.options import FileOptions
from streamer.formats.tables.roles import find_roles, typed_roles
from streamer.formats.tables.spool import Spool
from streamer.formats.tables.table import Notes, Table
from streamer.formats.tables.text.read import read_text
from streamer.formats.tables.time.find import find_timeline
from streamer.formats.tables.time.steps import interval_of
from streamer.formats.tables.time.timeline import Clock
from streamer.formats.wire.samples import Block


@contextmanager
def open_recording(
    path: Path,
    options: FileOptions | None = None,
    dt: float | None = None,
    progress: Callable[[float], None] = lambda done: None,
) -> Iterator["Recording"]:
    """Read a file. `dt` overrules its interval, and `progress` is told the share read so far."""
    options, notes = options or FileOptions(), Notes()
    with ExitStack() as stack:
        spool = stack.enter_context(closing(Spool()))

        def scratch() -> Path:
            return Path(stack.enter_context(tempfile.TemporaryDirectory()))

        try:
            source = unwrap(path, options, notes, scratch)
            table = read_binary(source, options, notes) or read_text(source, options, notes)
            spool.fill(table, options, progress)
            with np.errstate(over="ignore", invalid="ignore"):  # a cell may hold 1e308
                recording = Recording(path, table, spool, options, notes, dt)
        except DataError as error:
            raise DataError("\n".join([f"Cannot read {path}. {error}", *notes.warnings])) from None
        except OSError as error:
            raise DataError(f"Cannot read {path}. {error.strerror}.") from None
        yield recording


class Recording:
    """The samples of a file, and what was decided to get them.

    `dt` is None if the file neither has times nor states an interval.
    """

    def __init__(
        self,
        path: Path,
        table: Table,
        spool: Spool,
        options: FileOptions,
        notes: Notes,
        dt: float | None,
    ) -> None:
        self.path, self.notes, self.rows, self._spool = path, notes, spool.rows, spool
        for column in spool.columns:  # `temp:21.5` names its own column
            if (
                not column.named
                and column.stem
                and all(column.stem != c.name for c in spool.columns)
            ):
                column.name, column.named = column.stem, True
        typed = typed_roles(spool, options)
        taken = {*typed.channels, *typed.inputs, *typed.f}
        self._time = find_timeline(spool, options, taken, table.dt, notes)
        self._roles = roles = find_roles(spool, options, typed, self._time, notes)
        self._used = [*roles.channels, *roles.inputs, *roles.f]
        decimals = [cells.decimal_mark for cells in spool.cells]
        timed = self._time.columns if self._time else []
        check_doubts([decimals[j] for j in (*timed, *self._used)], decimals, notes)
        self._codes = missing_codes(spool, self._used, options.missing, notes)
        self.channels = tuple(spool.columns[j].name for j in roles.channels)
        self.inputs = tuple(spool.columns[j].name for j in roles.inputs)
        self.clock = self._time.clock if self._time else Clock()
        self._start = table.start or 0.0
        self._find_interval(table.dt, dt)
        self._scan()

    def _find_interval(self, stated: float | None, given: float | None) -> None:
        seen, is_even = None, False
        if self._time is not None:
            seen, is_even = interval_of(self._time.unwrapped(self._spool.head))
        self.dt: float | None
        if given:
            self.dt, source = given, "as given"
        elif stated and (not seen or (not is_even and abs(seen / stated - 1) < 0.05)):
            self.dt, source = stated, "as the file states"
        else:
            self.dt, source = seen, "from its times" if is_even else "the mean of uneven steps"
        if self.dt:
            self.notes.decide(f"{self.dt:.9g} s between samples, {source}", "--dt")
        else:
            self.notes.decide("no times and no interval, so time counts rows", "--dt")
        # With even times, the stream estimates the interval itself, as it does in `Stream.push`.
        self._block_dt = None if is_even and not given else self.dt

    def _scan(self) -> None:
        """Pass over all rows once, for the means and for warnings that should come first."""
        spool = self._spool
        sums, counts = np.zeros(len(spool.columns)), np.zeros(len(spool.columns), np.int64)
        untimed = backward = 0
        last = np.nan
        for chunk in self._chunks():
            sums += np.nansum(chunk / spool.rows, axis=1)
            counts += np.sum(~np.isnan(chunk), axis=1)
            if self._time is not None:
                t = self._time.unwrapped(chunk, last)
                known = t[~np.isnan(t)]
                untimed += len(t) - len(known)
                backward += int(np.sum(np.diff(known, prepend=last) < -2 * (self.dt or 0)))
                last = known[-1] if len(known) else last
        with np.errstate(invalid="ignore", divide="ignore"):
            self._means, self._missing = sums * (spool.rows / counts), spool.rows - counts
        for j in [*self._used, *(self._time.columns if self._time else ())]:
            if (cells := spool.cells[j]).unread:
                line, text = cells.first_unread
                self.notes.warn(
                    f"{cells.unread:,} cell(s) of {cells.column.name!r} cannot be read and count "
                    f"as missing. The first is {text!r} on line {line:,}."
                )
        if len(self.channels) > max(2 * self.rows, 20):
            self.notes.warn("It has far more columns than rows. Samples must run down the page.")
        if untimed:
            self.notes.warn(
                f"{untimed:,} row(s) have no time, and were placed between their neighbours."
            )
        if backward:
            self.notes.warn(f"Its time steps back {backward:,} time(s). --time none ignores it.")

    def _chunks(self) -> Iterator[Floats]:
        for chunk in self._spool.chunks():
            for j, codes in self._codes.items():
                if codes:
                    chunk[j, np.isin(chunk[j], codes)] = np.nan
            yield chunk

    def blocks(self, rows: int = 4096) -> Iterator[Block]:
        """All samples in order, at most `rows` at a time. Missing values are NaN."""
        roles, seq, last = self._roles, 0, np.nan
        for chunk in self._chunks():
            t = self._times(chunk, seq, last)
            for start in range(0, chunk.shape[1], rows):
                part = slice(start, start + rows)
                x, u, f = (
                    np.ascontiguousarray(chunk[columns, part].T) if columns else None
                    for columns in (roles.channels, roles.inputs, roles.f)
                )
                yield Block(
                    x,
                    u,
                    f,
                    None if t is None else t[part],
                    self._block_dt,
                    seq + start,
                    names=self.channels,
                    input_names=self.inputs or None,
                )
            seq, last = seq + chunk.shape[1], np.nan if t is None else t[-1]

    def _times(self, chunk: Floats, seq: int, last: float) -> Floats | None:
        index = np.arange(chunk.shape[1])
        if self._time is None:
            return self._start + (seq + index) * self.dt if self.dt and self._start else None
        t: Floats = np.array(self._time.unwrapped(chunk, last))
        known = np.flatnonzero(~np.isnan(t))
        if len(known) == len(t):
            return t
        line = index * (self.dt or 1.0)
        if not len(known):
            return np.asarray(line + np.nan_to_num(last + (self.dt or 1.0)))
        np.copyto(t, line + np.interp(index, known, (t - line)[known]), where=np.isnan(t))
        return t

    def describe(self) -> dict[str, Any]:
        """What `streamer inspect --json` prints."""
        roles, spool = self._roles, self._spool
        role = dict.fromkeys(self._time.columns if self._time else (), "time")
        role |= dict.fromkeys(roles.channels, "channel") | dict.fromkeys(roles.inputs, "input")
        why = roles.ignored | dict.fromkeys(roles.f, "samples of f")
        columns = [
            {
                "name": column.name,
                "role": role.get(j, "ignored"),
                "mean": self._means[j] if spool.cells[j].kind == "number" else None,
                "unit": column.unit or None,
                "missing": self._missing[j] if j in role else None,
                "why": why.get(j),
            }
            for j, column in enumerate(spool.columns)
            if column.named or why.get(j) != "empty"
        ]
        return {
            "file": str(self.path),
            "rows": self.rows,
            "dt": self.dt or 1.0,
            "columns": columns,
            "decisions": [
                {"what": what, "flag": flag or None} for what, flag in self.notes.decisions
            ],
            "warnings": self.notes.warnings,
        }
