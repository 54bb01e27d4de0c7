"""Which options would read some messages: for `streamer inspect`, and for advice on a mistake."""

import re
import shlex
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from streamer.arrays import Floats
from streamer.errors import DataError
from streamer.formats.decoders import gnuradio_tags
from streamer.formats.decoders.payloads import packed_array, parse_json, parse_text, split_frames
from streamer.formats.decoders.raw import read_raw
from streamer.formats.wire import samples as wire

Frames = list[bytes]
Guess = dict[str, Any]
_ENOUGH_BYTES = 1 << 16  # bounds the cost, since they are read in every type and width
# Tried in this order: two float32s can pass for a float64, and any bytes for integers.
_KINDS = (("<f4", ">f4"), ("<f8", ">f8"), ("<i2", ">i2", "<i4", ">i4"))


def guess_options(messages: Sequence[Frames]) -> Guess:
    """Decoding options for the messages of one topic."""
    frames = messages[0]
    if frames[0] in (b"DATA\0", b"EVENT\0"):
        return {"format": "open-ephys"}
    payloads = [message[min(len(message), 2) - 1] for message in messages]
    if headers := _attempt(
        lambda: [gnuradio_tags.read_header(p) for p in payloads if gnuradio_tags.read_header(p)]
    ):
        payloads = [p[h.length :] for p, h in zip(payloads, headers, strict=False)]
        return {"format": "gnuradio"} | guess_numbers(payloads)
    trees = [_guess_tree(message) for message in messages[:5]]
    if all(tree and tree["format"] == trees[0]["format"] for tree in trees):
        return trees[0]
    return {"format": "raw"} | guess_numbers(payloads)


def _attempt(action: Callable[[], Any]) -> Any:
    try:
        return action()
    except DataError:
        return None


def _guess_tree(frames: Frames) -> Guess:
    topic, payload = _attempt(lambda: split_frames(frames, may_start_with_topic=True)) or ("", b"")
    tree = _attempt(lambda: wire.unpack_any(payload))
    if isinstance(tree, dict | list) and tree:
        if type(tree) is dict and "y" not in tree and _attempt(lambda: wire.decode_message(frames)):
            return {"format": "native"}
        if type(tree) is dict and re.match("gaze|pupil", topic) and "confidence" in tree:
            return {"format": "pupil"}
        is_numpy = b"\x02nd\xc3" in payload[:4096]
        return {"format": "msgpack-numpy" if is_numpy else "msgpack"} | _guess_shape(tree)
    if isinstance(tree := _attempt(lambda: parse_json(payload)), dict | list | float | int):
        return {"format": "json"} | _guess_shape(tree)
    if type(_attempt(lambda: wire.unpack_any(payload))) is float:
        return {"format": "msgpack"}
    return {"format": "text"} if _attempt(lambda: parse_text(payload)) else {}


def _guess_shape(tree: Any) -> Guess:
    is_map = type(tree) is dict and _attempt(lambda: packed_array(tree)) is None
    for key, value in tree.items() if is_map else [("", tree)]:
        if key and type(value) is list and len(value) > 1 and type(value[0]) is dict:
            return {"records": str(key)}
        array = _attempt(lambda: packed_array(value)) if type(value) is dict else None  # noqa: B023
        shape: tuple[int, ...] = () if array is None else array.shape
        if type(value) is list and value:
            shape = (len(value), len(value[0])) if type(value[0]) is list else (len(value),)
        if shape and shape[-1] >= 32 and (len(shape) == 1 or shape[0] < shape[-1]):
            return {"layout": "planar"}
    return {}


def guess_numbers(payloads: Sequence[bytes]) -> Guess:
    """The type, width and layout under which bare numbers look most like a signal."""
    sample, size = [], 0
    for payload in filter(None, payloads):
        if size < _ENOUGH_BYTES:
            sample.append(payload)
            size += len(payload)
    # LabVIEW puts the length of each dimension first.
    counted = (n for n in (8, 4) if sample and all(_states_its_length(p, n) for p in sample))
    skip = next(counted, 0)
    sample = [payload[skip:] for payload in sample]
    for dtypes in _KINDS:
        readings = [reading for dtype in dtypes for reading in _readings(sample, dtype)]
        if readings:
            least = min(score for score, _ in readings)
            best = next(guess for score, guess in readings if score <= 1.5 * least + 1e-12)
            return best | ({"header_bytes": skip} if skip else {})
    return {}


def _states_its_length(payload: bytes, skip: int) -> bool:
    counts = np.frombuffer(payload[: skip if len(payload) > skip else 0], ">i4").astype(float)
    return bool(len(counts)) and len(payload) - skip in [counts.prod() * size for size in (2, 4, 8)]


def _readings(payloads: list[bytes], dtype: str) -> list[tuple[float, Guess]]:
    size = np.dtype(dtype).itemsize
    if not payloads or any(not payload or len(payload) % size for payload in payloads):
        return []
    parts = [read_raw(payload, dtype).ravel() for payload in payloads]
    if "f" in dtype and not is_plausible(np.concatenate(parts)):
        return []
    if (
        "f4" in dtype
        and any(not np.any(np.hstack([p[k::2] for p in parts])) for k in (0, 1))
        and not any(len(part) % 2 for part in parts)
        and np.any(np.hstack(parts))
    ):
        return []  # every second number is zero, as when round float64s are read as float32s
    common = int(np.gcd.reduce([len(part) for part in parts]))
    readings = []
    for width in (w for w in range(1, 65) if common % w == 0):
        guess: Guess = {"dtype": dtype} | ({"width": width} if width > 1 else {})
        x = np.concatenate([part.reshape(-1, width)[:8192] for part in parts])
        if width == 1 or len(x) >= 16:
            readings.append((roughness(x), guess))
        if 1 < width < common and len(parts) > 1 and len(x) >= 16:
            x = np.concatenate([part.reshape(width, -1).T[:8192] for part in parts])
            readings.append((roughness(x), guess | {"layout": "planar"}))
    return readings


def is_plausible(numbers: Floats) -> bool:
    """Bytes read as the wrong kind of float give sizes that are spread over the whole range."""
    numbers = numbers.ravel()[:16_384]
    sizes = np.abs(numbers[np.isfinite(numbers) & (numbers != 0)])
    if not len(sizes):
        return True
    low, middle, high = np.log10(np.quantile(sizes, [0.2, 0.5, 0.9]))
    return bool(abs(middle) < 18 and high - low < 17 and sizes.max() < 1e25)


def roughness(x: Floats) -> float:
    """The mean square step over the variance: near 0 for a smooth signal, 2 for noise."""
    x = np.nan_to_num(x[:8192], nan=0, posinf=0, neginf=0).clip(-1e100, 1e100)
    spread = x.var(axis=0)
    if len(x) < 2 or not spread.any():
        return 2.0
    return float(np.mean(np.mean(np.diff(x, axis=0) ** 2, axis=0)[spread > 0] / spread[spread > 0]))


def as_flags(options: Guess) -> str:
    def flag(name: str, value: Any) -> str:
        text = ",".join(value) if isinstance(value, list | tuple) else str(value)
        return f"--{name.replace('_', '-')}" + ("" if value is True else f" {shlex.quote(text)}")

    return " ".join(flag(name, value) for name, value in options.items())
