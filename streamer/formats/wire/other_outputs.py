"""The other forms that results can go out in: JSON, binary arrays, and flat topics for plotters."""

import json
import math
from collections.abc import Iterator, Sequence

import msgpack
import numpy as np

from streamer.core.results import Results
from streamer.formats.wire import samples as wire
from streamer.formats.wire.results import NUMBERS
from streamer.kernels.result_table import BANDS, DT, FIELDS, TIME

FLAT = b"flat/"
_BINARY = [field.name for field in FIELDS if field.name in NUMBERS and "horizon" in field.shape]
_SINGLES = [field.name for field in FIELDS[DT + 1 : TIME] if field.on_wire]


def as_json(payload: bytes) -> bytes:
    """Convert one of our msgpack messages to JSON. They hold no NaN, which JSON lacks."""
    return json.dumps(msgpack.unpackb(payload), separators=(",", ":")).encode()


def encode_binary(results: Results, lag: float) -> Iterator[bytes]:
    """Yield a map for each row. Fields with a horizon are binary arrays, which keep their NaNs."""
    bands = {name: getattr(results, name) for name in _BINARY}
    small = {
        name: wire.without_nan(getattr(results, name)) for name in NUMBERS if name not in bands
    }
    small |= {name: list(getattr(results, name)) for name in _SINGLES}
    small |= {"seq": results.seq.tolist(), "dt": results.dts.tolist()}
    shared = {"names": results.channels, "input_names": results.inputs, "lag": lag}
    members = results.members

    def binary(array: np.ndarray) -> dict[str, object]:
        return {"dtype": "<f8", "shape": array.shape, "data": array.astype("<f8").tobytes()}

    for k in range(len(results)):
        row = shared | {name: column[k] for name, column in small.items()}
        row |= {name: binary(band[k]) for name, band in bands.items()}
        if members:
            row["members"] = {name: binary(band[k]) for name, band in members.items()}
        yield wire.pack(row)


def encode_flat(
    topic: str, results: Results, horizons: Sequence[int]
) -> Iterator[tuple[bytes, bytes]]:
    """`flat/<topic>/now` holds each sample, and `flat/<topic>/<h>` the forecast h steps on.

    A plotter gives a message one time, so each carries the time that its values are for.
    """
    channels, times = results.channels, results.times
    now = {"x": (channels, results.x), "u": (results.inputs, results.u)}
    now |= {"f": (channels, results.f), "gu": (channels, results.gu)}
    topics = {"now": (results.t, now)}
    for h in (h for h in horizons if h <= times.shape[1]):
        bands = {name: (channels, getattr(results, name)[:, h - 1]) for name in BANDS}
        topics[str(h)] = (times[:, h - 1], bands)
    for k in range(len(results)):
        for suffix, (t, groups) in topics.items():
            fields: dict[str, object] = {"t": float(t[k])}
            for group, (names, values) in groups.items():
                pairs = zip(names, values[k].tolist(), strict=True)
                if known := {name: value for name, value in pairs if math.isfinite(value)}:
                    fields[group] = known
            yield FLAT + f"{topic}/{suffix}".encode(), wire.pack(fields)
