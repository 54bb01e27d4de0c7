"""Results and events in the native format, as bytes. See docs/wire.md.

Packing a row's two hundred numbers as Python lists costs more than forecasting them. But rows with
the same shapes and the same nils differ only in their floats, each of which is eight bytes at a
fixed place. So such a row is packed once, and later ones are written into a copy of it.
"""

import struct
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from math import prod

import numpy as np

from streamer.arrays import Floats
from streamer.core.results import STATUSES, ResultLayout, Results
from streamer.formats.wire.samples import pack, without_nan
from streamer.kernels.result_table import BANDS, DT, TERMS, TIME
from streamer.models.contract import SPLITS, Event

NUMBERS = ("t", "x", "u", *BANDS, *TERMS, "g")
_SLOT = b"\xcb\x7f\xef\xff\xff\xff\xff\xff\xff"  # the largest float; no UTF-8 text holds 0xff
_SLOT_VALUE = struct.unpack(">d", _SLOT[1:])[0]
_LAG_AND_SEQ = struct.Struct(">5sd5sq").pack


def encode_results(results: Results, lag: float) -> Iterator[bytes]:
    """A msgpack map for each row. `lag` is how long its sample waited in the daemon."""
    layout, sheet = results.layout, results.sheet
    size = (layout.horizon, len(layout.channels), len(layout.inputs), layout.members)
    bodies: Sequence[bytearray | memoryview] = []
    if len(sheet) == 1:
        numbers = sheet[0, TIME:]
        bodies = [_template(size, np.isfinite(numbers).tobytes()).fill_one(numbers)]
    elif len(sheet):
        bodies = _fill_many(size, sheet[:, TIME:])
    rows = zip(
        results.seq.tolist(), results.reasons, sheet[:, DT:TIME].tolist(), bodies, strict=True
    )
    for seq, reasons, said, body in rows:
        end = _LAG_AND_SEQ(b"\xa3lag\xcb", lag, b"\xa3seq\xd3", seq)
        yield b"".join((_head(layout, reasons, *said), body, end))


@lru_cache(maxsize=4_096)
def _head(
    layout: ResultLayout,
    reasons: tuple[str, ...],
    dt: float,
    status: float,
    planned: float,
    split: float,
    reason: float,
) -> bytes:
    """The header of the whole map, and its words."""
    words = {
        "status": STATUSES[int(status)],
        "assumed": "plan" if planned else "forecast" if layout.inputs else "none",
        "split": SPLITS[int(split)],
        "reason": reasons[int(reason)],
        "names": layout.channels,
        "input_names": layout.inputs,
        "dt": dt,
    }
    keys = len(words) + len(NUMBERS) + bool(layout.members) + 2
    return struct.pack(">BH", 0xDE, keys) + pack(words)[1:]  # under 16 keys, a header is one byte


Size = tuple[int, int, int, tuple[str, ...]]  # horizon, channels, inputs; the members' names


class _Template:
    """The keys and values of a row's numbers, with nil where they are not finite."""

    def __init__(self, size: Size, finite: bytes) -> None:
        horizon, channels, inputs, members = size
        band, term = (horizon, channels), (channels,)
        shapes = [(), term, (inputs,), *[band] * len(BANDS), *[term] * len(TERMS)]
        shapes += [(channels, inputs), *[band] * len(members)]
        self._given = np.flatnonzero(np.frombuffer(finite, np.bool_))
        cells = np.full(len(finite), None)
        cells[self._given] = _SLOT_VALUE
        pieces = np.split(cells, np.cumsum([prod(shape) for shape in shapes])[:-1])
        lists = [piece.reshape(shape).tolist() for piece, shape in zip(pieces, shapes, strict=True)]
        fields = dict(zip(NUMBERS, lists, strict=False))
        if members:
            fields["members"] = dict(zip(members, lists[len(NUMBERS) :], strict=True))
        self._packed = pack(fields)[1:]
        between = [len(part) + len(_SLOT) for part in self._packed.split(_SLOT)[:-1]]
        self._places = np.cumsum(between, dtype=np.intp) - 8

    def fill_one(self, numbers: Floats) -> bytearray:
        packed = bytearray(self._packed)
        float_at_each_byte = np.ndarray(len(packed) - 7, ">f8", packed, 0, 1)
        float_at_each_byte[self._places] = numbers[self._given]
        return packed

    def fill(self, rows: Floats) -> list[memoryview]:
        size, packed = len(self._packed), bytearray(self._packed) * len(rows)
        float_at_each_byte = np.ndarray((len(rows), size - 7), np.uint64, packed, 0, (size, 1))
        big_endian = rows.take(self._given, axis=1).astype(">f8").view(np.uint64)
        for start in range(0, len(rows), 16):  # numpy goes down columns, so stay in the cache
            float_at_each_byte[start : start + 16, self._places] = big_endian[start : start + 16]
        whole = memoryview(packed)
        return [whole[start : start + size] for start in range(0, len(packed), size)]


_template = lru_cache(maxsize=128)(_Template)


def _fill_many(size: Size, numbers: Floats) -> list[memoryview]:
    finite = np.isfinite(numbers)
    changes = np.flatnonzero((finite[1:] != finite[:-1]).any(axis=1)) + 1
    return [
        body
        for start, stop in pairwise([0, *changes.tolist(), len(numbers)])
        for body in _template(size, finite[start].tobytes()).fill(numbers[start:stop])
    ]


def encode_event(event: Event) -> bytes:
    fields = {"kind": event.kind, "message": event.message, "seq": event.seq, "t": event.t}
    return pack(without_nan({**fields, "data": event.data}))
