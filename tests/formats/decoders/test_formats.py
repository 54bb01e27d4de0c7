import json
import pickle
import random
import struct

import msgpack
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from streamer.errors import DataError, SettingsError
from streamer.formats.decoders.decoder import SourceDecoder, check_options
from streamer.formats.decoders.guess import guess_options
from streamer.formats.decoders.options import Decoding
from tests.formats.decoders.messages import decode, open_ephys, tagged

NAN = np.nan
X = np.sin(np.arange(512)[:, None] * [0.05, 0.08, 0.03] + [0, 1, 2]) * [1, 2, 3]


def sent(*trees, pack=lambda tree: json.dumps(tree).encode()):
    return [[b"oven", pack(tree)] for tree in trees]


def numpy_map(array):
    fields = {"nd": True, "type": array.dtype.str, "kind": b"", "shape": array.shape}
    return {key.encode(): value for key, value in (fields | {"data": array.tobytes()}).items()}


@pytest.mark.parametrize(
    ("tree", "options", "names", "x"),
    [
        (21.5, {}, ("x1",), [[21.5]]),
        ([1, None], {}, ("x1", "x2"), [[1, NAN]]),
        ([[1, 2], [3, 4]], {}, ("x1", "x2"), [[1, 2], [3, 4]]),
        ([[1, 2], [3, 4]], {"layout": "planar"}, ("x1", "x2"), [[1, 3], [2, 4]]),
        ({"v": [1, 2], "gain": 5}, {"layout": "planar"}, ("v",), [[1], [2]]),
        ({"time": [0, 1], "a": [5, 6], "b": [7, 8]}, {}, ("a", "b"), [[5, 7], [6, 8]]),
        ({"x": 1, "y": "2.5", "id": 7, "site": "roof"}, {}, ("x", "y"), [[1, 2.5]]),
        ({"x": [1, 2], "names": ["a", "b"], "seq": 3}, {}, ("a", "b"), [[1, 2]]),
        ({"a": {"b": [1, 2]}, "c": 3}, {"channels": "c,a.b"}, ("c", "a.b.0", "a.b.1"), [[3, 1, 2]]),
        ({"a": 1, "b": 2, "c": 3}, {"channels": [3, 1]}, ("c", "a"), [[3, 1]]),
        (
            {"ch1": 1, "ch2": 2, "v": 3},
            {"channels": "ch*", "rename": "ch2=z"},
            ("ch1", "z"),
            [[1, 2]],
        ),
        ([{"v": 1}, {"w": 2}], {}, ("v", "w"), [[1, NAN], [NAN, 2]]),
        ({"n": 2, "rows": [{"v": 1}, {"v": 2}]}, {"records": "rows"}, ("v",), [[1], [2]]),
        ({"v": 1, "q": 0.2}, {"channels": "v", "valid": "q>=0.6"}, ("v",), [[NAN]]),
    ],
)
@pytest.mark.parametrize("format", ["json", "msgpack"])
def test_fields(format, tree, options, names, x):
    messages = sent(tree) if format == "json" else sent(tree, pack=msgpack.packb)
    found = decode(messages, format=format, **options)
    assert (found.topic, found.names) == ("oven", names)
    assert_array_equal(found.x, x)


def test_the_first_message_fixes_the_fields_whatever_their_order():
    found = decode(sent({"a": 1, "b": 2, "u": 0}, {"u": 1, "b": 4, "c": 9}), format="json")
    assert_array_equal(np.hstack([found.x, found.u]), [[1, 2, 0], [NAN, 4, 1]])


@pytest.mark.parametrize(
    "time",
    [
        {"ts": 1710374340.5},
        {"timestamp": 1710374340500},
        {"head": {"stamp": 1710374340500000000}},
        {"time": "2024-03-14T00:59:00.5+01:00"},
        {"time_ms": "1710374340500"},
    ],
)
def test_times(time):
    found = decode(sent(time | {"v": 1, "seq": 9}), format="json")
    assert (found.t.tolist(), found.seq, found.names) == ([1710374340.5], [9], ("v",))


@pytest.mark.parametrize(
    ("frame", "format", "topic"),
    [
        (b'lab/oven {"a": 1, "b": 2}', "json", "lab/oven"),
        (b"oven 1 2", "text", "oven"),
        (b"1;2\r\n", "text", "text"),
    ],
)
def test_one_frame(frame, format, topic):
    found = decode([[frame]], format=format)
    assert (found.topic, found.x.tolist()) == (topic, [[1, 2]])


def test_native_messages_can_be_rearranged():
    tree = {"x": [1, 2, 3], "u": [4], "f": [7, 8, 9]}
    ((_, block),) = SourceDecoder(Decoding(channels="x3", inputs="x1,u1"))(
        sent(tree, pack=msgpack.packb)[0]
    )
    assert (block.x.tolist(), block.u.tolist(), block.f.tolist()) == ([[3]], [[1, 4]], [[9]])


def test_a_pickled_array_is_refused():
    tree = {b"nd": True, b"type": "|O", b"kind": b"O", b"shape": [1], b"data": pickle.dumps([1])}
    with pytest.raises(DataError, match="plain numbers"):
        decode(sent(tree, pack=msgpack.packb), format="msgpack-numpy")


@pytest.mark.parametrize("dtype", ["<f4", ">f8", ">i2", "int32"])
@pytest.mark.parametrize("layout", ["interleaved", "planar"])
def test_raw(dtype, layout):
    x = (100 * X).astype(dtype)
    payload = b"head" + x.tobytes("C" if layout == "interleaved" else "F")
    found = decode(
        [[payload]], format="raw", dtype=dtype, width=3, layout=layout, header_bytes=4, rate=50
    )
    assert_array_equal(found.x, x)
    assert found.dt == 0.02


# What GNU Radio 3.10's `pmt.serialize_str` gives for each kind of value.
PMTS = [
    *("00", "06", "0300000002", "0d0000010000000000", "08000000020606", "0a00000000030100010203"),
    *("053ff00000000000004000000000000000", "0c000000020b0000000000000003043fe0000000000000"),
    *("090702000162030000000209070200016103000000 0106", "0a0a0000000101003f80000000000000"),
]


def test_gnuradio_tags_are_walked_and_give_the_rate():
    z = (X[:, 0] + 1j * X[:, 1]).astype("c8")
    tags = [b"\x02\x00\x01k" + bytes.fromhex(value) for value in PMTS]
    rate = b"\x02\x00\x07rx_rate\x04" + struct.pack(">d", 1e6)
    messages = [[b"iq", tagged(40, z[:100], *tags, rate)], [b"iq", tagged(140, z[100:])]]
    found = decode(messages, format="gnuradio", dtype="complex")
    assert (found.names, found.seq, found.dt) == (("re", "im"), [40, 140], 1e-6)
    assert_allclose(found.x, X[:, :2], atol=1e-6)
    with pytest.raises(DataError, match="unknown type 0x63"):
        decode([[tagged(0, z, b"\x63")]], format="gnuradio", dtype="c8")


def test_open_ephys_channels_are_joined_after_a_late_start_and_a_loss():
    messages = [m for k in range(0, 400, 100) for m in open_ephys(X[k : k + 100], k)]
    messages[7] = [b"EVENT\0", b"{}"]
    found = decode(messages[1:], format="open-ephys")
    expected = X[100:400].copy()
    expected[100:200, 1] = NAN
    assert (found.topic, found.names, found.seq) == (
        "probe",
        ("CH1", "CH2", "CH3"),
        [100, 200, 300],
    )
    assert_allclose(found.x, expected, atol=1e-6)


def blocks(array):
    return np.split(array, 4)


SOURCES = {
    "native": (sent({"x": [1, 2], "t": 3.0}, pack=msgpack.packb), {"format": "native"}),
    "json": (sent({"temp": 21.55, "hum": 40}), {"format": "json"}),
    "records": (sent({"rows": [{"v": 1}, {"v": 2}]}), {"format": "json", "records": "rows"}),
    "msgpack": (sent({"temp": 21.5, "hum": 40.5}, pack=msgpack.packb), {"format": "msgpack"}),
    "numpy": (
        sent({"v": numpy_map(X.T.copy())}, pack=msgpack.packb),
        {"format": "msgpack-numpy", "layout": "planar"},
    ),
    "text": ([[b"1.5,2.25,3.125,4.0625"]], {"format": "text"}),
    "f4": (
        [[b.tobytes()] for b in blocks(X[:, 0].astype("<f4"))],
        {"format": "raw", "dtype": "<f4"},
    ),
    "f8": ([[b.tobytes()] for b in blocks(X)], {"format": "raw", "dtype": "<f8", "width": 3}),
    "f4 pairs": (
        [[b.tobytes()] for b in blocks(X[:, :2].astype("<f4"))],
        {"format": "raw", "dtype": "<f4", "width": 2},
    ),
    "planar": (
        [[b.tobytes("F")] for b in blocks(X.astype(">f4"))],
        {"format": "raw", "dtype": ">f4", "width": 3, "layout": "planar"},
    ),
    "i2": (
        [[b.tobytes()] for b in blocks((3000 * X[:, 0]).astype("<i2"))],
        {"format": "raw", "dtype": "<i2"},
    ),
    "labview": (
        [[struct.pack(">i", len(b)) + b.tobytes()] for b in blocks(X[:, 0].astype(">f8"))],
        {"format": "raw", "dtype": ">f8", "header_bytes": 4},
    ),
    "gnuradio": ([[tagged(0, X[:, 0].astype("<f4"))]], {"format": "gnuradio", "dtype": "<f4"}),
    "open-ephys": (list(open_ephys(X)) + list(open_ephys(X, 512)), {"format": "open-ephys"}),
    "pupil": (
        [
            [
                b"gaze.3d.01.",
                msgpack.packb({"norm_pos": [0.1, 0.2], "confidence": 1.0, "timestamp": 5.0}),
            ]
        ],
        {"format": "pupil"},
    ),
}


@pytest.mark.parametrize("source", SOURCES)
def test_the_options_of_a_source_are_guessed_and_read_it(source):
    messages, options = SOURCES[source]
    assert guess_options(messages) == options
    assert np.isfinite(decode(messages, **options).x).all()


@pytest.mark.parametrize(
    ("source", "wrong"),
    [
        *((source, "native") for source in SOURCES if source not in ("native", "i2")),
        *((source, "raw") for source in ("native", "json", "msgpack", "gnuradio", "open-ephys")),
        *(("json", "msgpack"), ("msgpack", "json"), ("f4", "json"), ("json", "open-ephys")),
    ],
)
def test_a_wrong_format_names_the_likely_one(source, wrong):
    messages, options = SOURCES[source]
    with pytest.raises(DataError, match=f"looks like --format {options['format']}"):
        decode(messages, format=wrong)


@pytest.mark.parametrize(
    ("source", "advice"), [("f8", "--dtype '<f8'"), ("planar", "'>f4'"), ("f4 pairs", "--width 2")]
)
def test_bare_numbers_of_another_kind_are_not_forecast_as_noise(source, advice):
    with pytest.raises(DataError, match=advice):
        decode(SOURCES[source][0], format="raw")


def test_an_option_that_the_format_would_ignore_is_a_mistake():
    with pytest.raises(SettingsError, match="dtype has no meaning in the format json"):
        check_options(Decoding(format="json", dtype="f4"))


@pytest.mark.parametrize(
    ("payload", "cause"),
    [
        (b"[" * 100_000, "not JSON"),
        (b'{"a":' * 20 + b"1" + b"}" * 20, "16 deep"),
        (str([0] * 5000).encode(), "planar"),
        (b" " * 5_000_000, "at most"),
    ],
    ids=["deep", "nested", "wide", "long"],
)
def test_limits(payload, cause):
    with pytest.raises(DataError, match=cause):
        decode([[b"oven", payload]], format="json")


ODD = [
    None,
    True,
    "",
    "text",
    1.5,
    10**400,
    -1,
    [],
    {},
    [[]],
    [1, [2]],
    [[1], 2],
    [{"t": []}],
    {"v": {}},
]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("source", SOURCES)
def test_damaged_messages_are_read_or_refused(source):
    messages, options = SOURCES[source]
    rng, pipeline = random.Random(0), SourceDecoder(Decoding(**options, decimate=2))
    for _ in range(200):
        frames = [bytearray(frame[:600]) for frame in rng.choice(messages)]
        frame = rng.choice(frames)
        at = rng.randrange(min(len(frame), 80))
        frame[at : at + rng.randrange(3)] = rng.randbytes(rng.randrange(3))
        if options["format"] == "json":
            keys = rng.sample(["t", "seq", "dt", "v", "rows", "x"], 3)
            frames[-1] = json.dumps({key: rng.choice(ODD) for key in keys}).encode()
        try:
            found = pipeline([bytes(frame) for frame in frames])
        except DataError:
            continue
        assert all(block.x.ndim == 2 and block.x.size for _, block in found if not block.end)
