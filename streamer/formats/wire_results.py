"""Results and events in the native format, as bytes. See docs/wire.md.

Packing a row's two hundred numbers as Python lists costs more than forecasting them. But rows with
the same shapes and the same nils differ only in their floats, each of which is eight bytes at a
fixed place. So such a row is packed once, and later ones are written into it.
"""

import struct
from collections.abc import Iterator
from functools import lru_cache
from math import prod
from typing import Any

import numpy as np

from streamer.arrays import Floats
from streamer.core.results import Results
from streamer.formats.wire import pack, without_nan
from streamer.models.contract import Event

NUMBERS = (
    "t",
    "x",
    "u",
    "forecast",
    "lower",
    "upper",
    "f",
    "gu",
    "gu_settled",
    "f_sd",
    "gu_sd",
    "g",
)
_SLOT = b"\xcb\x7f\xef\xff\xff\xff\xff\xff\xff"  # the largest float; no UTF-8 text holds 0xff
_SLOT_VALUE = struct.unpack(">d", _SLOT[1:])[0]


def encode_results(results: Results, lag: float) -> Iterator[bytes]:
    """A msgpack map for each row. `lag` is how long its sample waited in the daemon."""
    rows, members = len(results), results.members or {}
    columns = [getattr(results, name) for name in NUMBERS] + list(members.values())
    shapes, names = tuple([column.shape[1:] for column in columns]), tuple(members)
    if rows == 1:
        numbers = np.concatenate(columns, axis=None)[None]
    else:
        numbers = np.concatenate([column.reshape(rows, -1) for column in columns], axis=1)
    finite = np.isfinite(numbers)
    words = zip(
        results.seq.tolist(),
        results.status.tolist(),
        results.assumed.tolist(),
        results.split.tolist(),
        results.reason,
        strict=True,
    )
    for k, (seq, status, assumed, split, reason) in enumerate(words):
        head = {
            "seq": seq,
            "dt": results.dt,
            "names": results.channels,
            "input_names": results.inputs,
            "status": status,
            "assumed": assumed,
            "split": split,
            "reason": reason,
            "lag": lag,
        }
        body = _template(shapes, names, finite[k].tobytes()).fill(numbers[k])
        # Both are maps of under 16 keys, whose first byte holds their length.
        yield b"".join((b"\xde\0", _BYTES[len(head) + (body[0] & 15)], pack(head)[1:], body[1:]))


_BYTES = [bytes([n]) for n in range(32)]


class _Template:
    def __init__(
        self, shapes: tuple[tuple[int, ...], ...], members: tuple[str, ...], finite: bytes
    ) -> None:
        self._given = np.flatnonzero(np.frombuffer(finite, np.bool_))
        cells = np.full(len(finite), None)
        cells[self._given] = _SLOT_VALUE
        pieces = np.split(cells, np.cumsum([prod(shape) for shape in shapes])[:-1])
        lists = [piece.reshape(shape).tolist() for piece, shape in zip(pieces, shapes, strict=True)]
        fields: dict[str, Any] = dict(zip(NUMBERS, lists, strict=False))
        if members:
            fields["members"] = dict(zip(members, lists[len(NUMBERS) :], strict=True))
        self._packed = pack(fields)
        between = [len(part) + len(_SLOT) for part in self._packed.split(_SLOT)[:-1]]
        self._places = np.cumsum(between, dtype=np.intp) - 8

    def fill(self, numbers: Floats) -> bytearray:
        packed = bytearray(self._packed)
        float_at_each_byte = np.ndarray(len(packed) - 7, ">f8", packed, strides=1)
        float_at_each_byte[self._places] = numbers[self._given]
        return packed


_template = lru_cache(maxsize=64)(_Template)


def encode_event(event: Event) -> bytes:
    fields = {"kind": event.kind, "message": event.message, "seq": event.seq, "t": event.t}
    return pack(without_nan({**fields, "data": event.data}))
