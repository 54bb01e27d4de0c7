import struct
import tracemalloc

import msgpack
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from streamer import DataError, Event, Stream
from streamer.formats.wire import samples as wire
from streamer.formats.wire.results import NUMBERS, encode_event, encode_results
from tests.daemon.rig import wave


def decode(**fields):
    return wire.decode_message([b"a", msgpack.packb(fields)])[1]


def binary(array):
    return {"dtype": array.dtype.str, "shape": list(array.shape), "data": array.tobytes()}


@pytest.mark.parametrize(
    ("x", "rows"),
    [
        (1.5, [[1.5]]),
        ([1, 2.5, None, True], [[1, 2.5, np.nan, 1]]),
        ([[1], [2]], [[1], [2]]),
        (binary(np.array([[1, 2], [3, 4]], "<f4")), [[1, 2], [3, 4]]),
        (binary(np.array([[-1], [2]], ">i2")), [[-1], [2]]),
        (binary(np.array([1.0, 2.0])), [[1, 2]]),
    ],
)
def test_every_form_of_x_becomes_writable_float_rows(x, rows):
    block = decode(x=x)
    assert_array_equal(block.x, np.array(rows, float), strict=True)
    assert block.x.flags.writeable


def test_optional_fields_are_read_and_unknown_ones_ignored():
    block = decode(
        x=[[1, 2], [3, 4]], u=[[5], [6]], t=7, dt=1, seq=8.0, run=9, names=["a", "b"],
        input_names="heat", f=None, true_f={"any": ["thing"]},
    )  # fmt: skip
    assert block[2:9] == (None, 7.0, 1.0, 8, "9", ("a", "b"), ("heat",))
    assert decode(end=True, seq=5) == wire.Block(seq=5, end=True)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"y": 1}, "no 'x'"),
        ({"x": []}, "no numbers"),
        ({"x": "1.5"}, "must be a number"),
        ({"x": [[1, 2], [3]]}, "differ in length"),
        ({"x": [[[1]]]}, "must be a number"),
        ({"x": {"dtype": "O", "shape": [1], "data": bytes(8)}}, "dtype"),
        ({"x": {"dtype": "<f8", "shape": [2, 2], "data": bytes(8)}}, "needs 32 bytes"),
        ({"x": {"dtype": "<f8", "shape": [-1, -1], "data": bytes(8)}}, "shape"),
        ({"x": [[1], [2]], "u": [1, 2]}, "A flat list is one sample"),
        ({"x": [[1], [2]], "t": [1, 2, 3]}, "one time or one per row"),
        ({"x": 1, "dt": 0}, "'dt'"),
        ({"x": 1, "seq": -1}, "'seq'"),
        ({"x": 1, "run": [1]}, "'run'"),
        ({"x": 1, "names": ["a", "b"]}, "2 names for 1 columns"),
    ],
)
def test_a_mistake_is_named(fields, cause):
    with pytest.raises(DataError, match=cause):
        decode(**fields)


def listed(count, item):
    return b"\xdd" + struct.pack(">I", count) + item * count


@pytest.mark.parametrize(
    "value",
    [
        listed(4_000_000, b"\x80"),
        listed(2_000, listed(2_000, b"\x90")),
        b"\xdd\x00\x0f\xff\xff" * 1_000 + bytes(2**20),
        b"\x91" * 100_000 + b"\0",
        msgpack.packb(["a" * 100_000] + [1] * 100_000),
    ],
    ids=["empty maps", "empty lists", "false lengths", "deep", "padded text"],
)
def test_a_message_cannot_expand_without_bound(value):
    tracemalloc.start()
    with pytest.raises(DataError):
        wire.decode_message([b"a", b"\x81\xa1x" + value])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6


def test_numpy_scalars_are_packed_and_nan_is_nil():
    assert msgpack.unpackb(wire.pack({"a": np.float32(0.5), "b": np.int64(2)})) == {
        "a": 0.5,
        "b": 2,
    }
    event = Event("k", "m", {"v": np.array([1, np.nan]), "w": np.float32("inf")}, np.int64(1), 2.0)
    assert msgpack.unpackb(encode_event(event))["data"] == {"v": [1, None], "w": None}


@pytest.mark.parametrize("members", [False, True])
def test_packed_results_are_what_plain_lists_would_give(members):
    x = wave(200, 3)
    results = Stream(2, 1, members=members, effort="fast", horizon=17).push(x[:, :2], x[:, 2:])
    payloads = list(encode_results(results, 0.25))
    assert list(encode_results(results[-1:], 0.25)) == payloads[-1:]
    for k, payload in enumerate(payloads):
        names = (*NUMBERS, "seq", "status", "assumed", "split", "reason")
        row = {name: getattr(results, name)[k] for name in names}
        row |= {"names": ["x1", "x2"], "input_names": ["u1"], "dt": 1.0, "lag": 0.25}
        if members:
            row["members"] = {name: own[k] for name, own in results.members.items()}
        assert msgpack.unpackb(payload) == wire.without_nan(row)
