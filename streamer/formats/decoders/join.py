"""Gives a stream the samples of other topics as its inputs, matched by time.

An input holds its value until its next sample. So a row waits until each input has reached its
time, or for `wait` seconds, and then takes the newest value that is not later than itself.
"""

from collections import deque
from collections.abc import Sequence
from typing import Any

import numpy as np
from pydantic import TypeAdapter, ValidationError

from streamer.arrays import Floats
from streamer.errors import SettingsError
from streamer.formats.decoders.options import Pairs, as_mapping
from streamer.formats.wire.samples import Block

MAX_HELD_CELLS = 1 << 22  # floats (32 MiB) of each input's past and each stream's waiting rows
FIRST_WAIT = 2.0  # seconds, since a stream's first rows fix its inputs
LOSSLESS_WAIT = 10.0  # seconds; in lossless mode, a late input must not change the results


def check_join(given: object) -> tuple[str, ...]:
    """Pairs `stream=topic`, from a list of them or from text with commas."""
    items: Any = given if isinstance(given, list | tuple) else [given]
    try:
        pairs: tuple[str, ...] = TypeAdapter(Pairs).validate_python(",".join(items) or ())
    except (ValidationError, TypeError):
        raise SettingsError(f"--join takes STREAM=TOPIC, not {given!r}.") from None
    if any(stream == topic for stream, topic in as_mapping(pairs)):
        raise SettingsError("A topic cannot be its own input. Choose fields with `inputs`.")
    return pairs


def times_of(block: Block) -> Floats | None:
    """The time of each row, if the block tells."""
    if isinstance(block.t, np.ndarray):
        return block.t
    steps: Floats = np.arange(block.rows, dtype=np.float64)
    if block.t is not None:
        return block.t + steps * (block.dt or 0.0)
    if block.seq is None or block.dt is None:
        return None
    return np.asarray((block.seq + steps) * block.dt)


class _Input:
    def __init__(self, topic: str) -> None:
        self.topic, self.has_ended = topic, False
        self.names: tuple[str, ...] = ()
        self._t, self._values = np.empty(0), np.empty((0, 0))
        self._count = 0  # rows in use; with no times there is only the newest, at -inf

    def add(self, block: Block) -> None:
        self.has_ended = block.end
        if block.x is None:
            return
        width, t, values = block.x.shape[1], times_of(block), block.x
        names = block.names or tuple(
            f"{self.topic}{j + 1 if width > 1 else ''}" for j in range(width)
        )
        if block.u is not None:
            values, names = np.hstack([values, block.u]), (*names, *_input_names(block))
        if t is None:
            t, values, self._count = np.array([-np.inf]), values[-1:], 0
        t, values = t[~np.isnan(t)], values[~np.isnan(t)]
        if not len(t):
            return
        if names != self.names:
            self.names, self._t, self._values, self._count = names, t[:0], values[:0], 0
        # After a restart or a step back of its clock, what was later no longer holds.
        self._count = int(np.searchsorted(self._t[: self._count], t[0], side="right"))
        if self._count + len(t) > len(self._t):
            kept = slice(max(self._count - MAX_HELD_CELLS // (2 * len(names) + 2), 0), self._count)
            self._count = kept.stop - kept.start
            room = (0, self._count + len(t))
            self._t, self._values = (
                np.pad(self._t[kept], room),
                np.pad(self._values[kept], (room, (0, 0))),
            )
        new = slice(self._count, self._count + len(t))
        self._t[new], self._values[new], self._count = np.maximum.accumulate(t), values, new.stop

    def has_reached(self, t: Floats | None) -> bool:
        if not self._count:
            return False
        newest = self._t[self._count - 1]
        return t is None or self.has_ended or newest == -np.inf or bool(newest >= t[-1])

    def at(self, t: Floats | None, rows: int) -> Floats:
        if t is None:
            return np.repeat(self._values[self._count - 1 : self._count], rows, axis=0)
        # The same time, computed in two ways, may differ in its last digits.
        index = np.searchsorted(self._t[: self._count], t + 4 * np.abs(np.spacing(t)), "right") - 1
        return np.where(index[:, None] < 0, np.nan, self._values[index])


class Joiner:
    """`pairs` are `stream=topic`. A topic that gives inputs is no stream of its own."""

    def __init__(self, pairs: Sequence[str], wait: float) -> None:
        self._wait = wait
        self._inputs = {topic: _Input(topic) for _, topic in as_mapping(pairs)}
        self._inputs_of: dict[str, list[_Input]] = {}
        for stream, topic in as_mapping(pairs):
            self._inputs_of.setdefault(stream, []).append(self._inputs[topic])
        self._waiting = {stream: deque[tuple[Block, float]]() for stream in self._inputs_of}
        self._cells = dict.fromkeys(self._inputs_of, 0)
        self._missed: set[str] = set()
        self._reported: set[str] = set()

    def add(self, topic: str, block: Block, now: float) -> list[tuple[str, Block]]:
        """The blocks that are ready now, of any topic."""
        if topic in self._inputs:
            self._inputs[topic].add(block)
        if topic in self._waiting:
            self._waiting[topic].append((block, now))
            self._cells[topic] += _cells(block)
        elif topic not in self._inputs:
            return [(topic, block)]
        return self.ready(now)

    def ready(self, now: float) -> list[tuple[str, Block]]:
        done = []
        for stream, queue in self._waiting.items():
            inputs = self._inputs_of[stream]
            wait = self._wait if all(i.names for i in inputs) else max(self._wait, FIRST_WAIT)
            while queue:
                block, since = queue[0]
                t = times_of(block)
                is_due = now >= since + wait or self._cells[stream] > MAX_HELD_CELLS
                if block.x is not None and not is_due and not all(i.has_reached(t) for i in inputs):
                    break
                queue.popleft()
                self._missed |= {i.topic for i in inputs if not i.names}
                self._cells[stream] -= _cells(block)
                done.append((stream, _joined(block, t, [i for i in inputs if i.names])))
        return done

    def take_missed(self) -> list[str]:
        """The topics that rows have waited for in vain, and that have not been reported before."""
        new = sorted(self._missed - self._reported)
        self._reported |= self._missed
        return new


def _input_names(block: Block) -> tuple[str, ...]:
    count = 0 if block.u is None else block.u.shape[1]
    return block.input_names or tuple(f"u{j + 1}" for j in range(count))


def _cells(block: Block) -> int:
    return 100 + (0 if block.x is None else block.x.size)


def _joined(block: Block, t: Floats | None, inputs: list[_Input]) -> Block:
    if block.x is None or not inputs:
        return block
    own = [] if block.u is None else [block.u]
    names = list(_input_names(block))
    channels = block.names or tuple(f"x{j + 1}" for j in range(block.x.shape[1]))
    for source in inputs:
        clashes = set(source.names) & {*names, *channels}
        names += [f"{source.topic}.{name}" if clashes else name for name in source.names]
    u = np.hstack([*own, *(source.at(t, block.rows) for source in inputs)])
    return block._replace(u=u, input_names=tuple(names), u_plan=None)
