"""Decides what each column is: time, channel, input, a known f, or something to ignore."""

from dataclasses import dataclass

import numpy as np

from streamer.errors import DataError
from streamer.formats.names import INPUT_NAME, listed
from streamer.formats.tables.options import FileOptions
from streamer.formats.tables.spool import Spool
from streamer.formats.tables.table import Notes, find_columns
from streamer.formats.tables.time.find import is_time_name
from streamer.formats.tables.time.steps import is_counter, is_steady, share, steps_of
from streamer.formats.tables.time.timeline import Timeline

_LABEL_WORDS = {"id", "label", "class", "marker", "annotation", "comment", "event", "tag", "note"}
_LABEL_WORDS |= {"flag", "flags", "status", "qc", "trial", "subject", "run", "session", "segment"}
_SOURCE_WORDS = {"id", "sensor", "channel", "device", "node", "station", "probe", "name", "topic"}
# Columns that are ignored for these reasons become channels if there are no others.
_LAST_RESORTS = ("constant", "a counter", "a label")


@dataclass
class Roles:
    channels: list[int]
    inputs: list[int]
    f: list[int]
    ignored: dict[int, str]  # with the reason


def typed_roles(spool: Spool, options: FileOptions) -> Roles:
    """The columns that the user named."""
    typed = {"--channels": options.channels, "--inputs": options.inputs}
    typed |= {"--f-columns": options.f_columns, "--time": options.time}
    found = {flag: find_columns(spool.columns, text or "", flag) for flag, text in typed.items()}
    owners: dict[int, str] = {}
    for flag, columns in found.items():
        for j in columns:
            name, cells = spool.columns[j].name, spool.cells[j]
            if owners.setdefault(j, flag) != flag:
                raise DataError(f"Column {name!r} is in both {owners[j]} and {flag}.")
            if flag != "--time" and (cells.kind != "number" or not spool.filled[j]):
                shown = f"starts with {cells.example!r}" if cells.example else "is empty"
                raise DataError(f"Column {name!r} in {flag} holds no numbers. It {shown}.")
    return Roles(found["--channels"], found["--inputs"], found["--f-columns"], {})


def find_roles(
    spool: Spool, options: FileOptions, typed: Roles, time: Timeline | None, notes: Notes
) -> Roles:
    taken = {*typed.channels, *typed.inputs, *typed.f, *(time.columns if time else ())}
    why = {j: _why_not(spool, j, time) for j in range(len(spool.columns)) if j not in taken}
    inputs, channels = typed.inputs, typed.channels
    if options.inputs is None:
        usable = [j for j in why if why[j] in ("", *_LAST_RESORTS)]
        inputs = [j for j in usable if _is_input_name(spool, j)]
        for j in (j for j in why if why[j] == "text" and _is_input_name(spool, j)):
            name, example = spool.columns[j].name, spool.cells[j].example
            notes.warn(f"{name!r} is named as an input, but holds text such as {example[:40]!r}.")
    if not channels:
        channels = [j for j in why if not why[j] and j not in inputs]
    if not channels and options.inputs is None:  # a lone U is a voltage
        channels, inputs = [j for j in inputs if not why[j]], [j for j in inputs if why[j]]
    for reason in _LAST_RESORTS:
        channels = channels or [j for j in why if why[j] == reason and j not in inputs]
    if not channels:
        found = [f"{spool.columns[j].name} ({why[j] or 'input'})" for j in why]
        others = f"Beside the time it has {listed(found)}." if found else "It has only a time."
        raise DataError(f"It has no column to forecast. {others}")
    if typed.f and len(typed.f) != len(channels):
        raise DataError(f"--f-columns names {len(typed.f)} columns for {len(channels)} channels.")
    ignored = {j: why[j] or "not asked for" for j in why if j not in (*channels, *inputs)}
    if time is not None and options.where is None:
        _refuse_interleaved(spool, time, channels)
        _warn_of_other_clocks(spool, time, [j for j in why if why[j] == "another clock"], notes)
    return Roles(channels, inputs, typed.f, ignored)


def _is_input_name(spool: Spool, j: int) -> bool:
    """True of u, u1, U2 and `u (V)`, but not of `U (V)`, which is a voltage."""
    column = spool.columns[j]
    return bool(INPUT_NAME.fullmatch(column.name.lower()) or INPUT_NAME.fullmatch(column.stem))


def _why_not(spool: Spool, j: int, time: Timeline | None) -> str:
    """Say why a column is not a signal, or return an empty text if it is one."""
    column, kind, values = spool.columns[j], spool.cells[j].kind, spool.head[j]
    if column.aside:
        return "settings beside the table"
    if kind in ("text", "date text", "instant"):
        return "text" if kind == "text" else "another clock"
    if not spool.filled[j]:
        return "empty"
    if spool.filled[j] < (0.002 if column.named else 0.02) * spool.rows:
        return "nearly empty"
    if spool.low[j] == spool.high[j]:
        return "constant"
    if is_counter(column, values):
        return "a counter"
    is_copy = time is not None and np.array_equal(
        values, spool.head[time.columns[0]], equal_nan=True
    )
    if (is_time_name(column) or (is_copy and not column.named)) and is_steady(values):
        return "another clock"
    is_whole = not np.any(np.nan_to_num(values) % 1)
    is_unnamed = not column.named and sum(not other.named for other in spool.columns) == 1
    if is_whole and is_unnamed and len(spool.columns) > 1 and np.all(steps_of(values) > 0):
        return "a counter"  # a data frame's index, after some rows were dropped
    if is_whole and set(column.words) & _LABEL_WORDS and share(steps_of(values) != 0) < 0.2:
        return "a label"
    return ""


def _warn_of_other_clocks(spool: Spool, time: Timeline, clocks: list[int], notes: Notes) -> None:
    """Some programs save each channel beside its own times, all under one name."""
    first = time.columns[0]
    for j in (j for j in clocks if spool.columns[j].stem == spool.columns[first].stem):
        own, other = spool.head[first], spool.head[j]
        if (
            spool.cells[j].kind == "number"
            and share(np.abs(other - own) > 2 * np.nanmedian(np.abs(np.diff(own)))) > 0.5
        ):
            names = spool.columns[j].name, spool.columns[first].name
            notes.warn(
                f"{names[0]!r} differs from {names[1]!r}, which is used for every column. "
                "Replay each with its own --time and --channels."
            )


def _refuse_interleaved(spool: Spool, time: Timeline, channels: list[int]) -> None:
    """Refuse a table in which several sensors share a column, which would read as one signal."""
    steps = np.diff(time.unwrapped(spool.head)[:2000])
    for j, column in enumerate(spool.columns):
        values = spool.head[j, : len(steps) + 1]
        is_source = not _SOURCE_WORDS.isdisjoint(column.words)
        is_text = spool.cells[j].kind == "text"
        if (
            np.isnan(values).any()
            or j in time.columns
            or not (is_source or is_text or not np.any(values % 1))
        ):
            continue
        count, turns = len(np.unique(values)), np.diff(values) != 0
        if not 1 < count <= len(values) / 4:
            continue
        in_cycle = share(values[count:] == values[:-count]) > 0.95 and share(turns) > 0.9
        if not is_source and in_cycle:  # then the rows must look interleaved, too
            others = spool.head[[k for k in channels if k != j], : len(values)]
            near, far = (np.nansum(np.abs(others[:, n:] - others[:, :-n]), 1) for n in (1, count))
            is_calendar = count in (4, 7, 12) or not is_text
            in_cycle = bool(np.any(near > 3 * far)) and (not is_calendar or share(steps == 0) > 0.3)
        if not (is_source or is_text or in_cycle):
            continue
        in_turn = in_cycle or (share(turns) > 0.9 and share(steps <= 0) > 0.3)
        if in_turn or np.all(steps[turns] < 0):  # or one whole series after another
            value = spool.cells[j].example or f"{values[0]:g}"
            raise DataError(
                f"Its rows belong to {count} series, which column {column.name!r} tells apart.\n"
                f"Choose one, such as --where {column.name + '=' + value!r}."
            )
