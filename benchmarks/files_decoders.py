"""CPU time of each wire decoder and file reader, on small and large inputs, with three channels.

python -m benchmarks.files_decoders
"""

import gzip
import json
import tempfile
import time
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import get_args

import msgpack
import numpy as np
import pandas as pd
from scipy.io import savemat, wavfile

from streamer.formats.decoders.decoder import SourceDecoder
from streamer.formats.decoders.options import Decoding, Format
from streamer.formats.tables.recording import open_recording
from streamer.formats.wire import samples as wire
from tests.formats.decoders.messages import open_ephys, tagged

Messages = list[list[bytes]]
Encode = Callable[[np.ndarray, int], Messages]  # some rows, and the index of the first
SMALL, LARGE, WORKBOOK = 1_000, 1_000_000, 50_000  # rows of a file


def payload(write: Callable[[np.ndarray], bytes]) -> Encode:
    return lambda x, first: [[b"a", write(x)]]


def native(form: Callable[[np.ndarray], object]) -> Encode:
    return payload(lambda x: wire.pack({"x": form(x)}))


def binary(dtype: str) -> Encode:
    return native(lambda x: {"dtype": dtype, "shape": x.shape, "data": x.astype(dtype).tobytes()})


def named(x: np.ndarray) -> dict[str, object]:
    columns = x.T.tolist() if len(x) > 1 else x[0].tolist()
    return {
        "time": np.arange(len(x)).tolist() if len(x) > 1 else 0.5,
        "imu": dict(zip("abc", columns, strict=True)),
    }


def as_numpy(x: np.ndarray) -> bytes:
    """What msgpack-numpy writes."""
    fields = {b"nd": True, b"type": x.dtype.str, b"kind": b"", b"shape": x.shape}
    return msgpack.packb(fields | {b"data": x.tobytes()})


def as_text(x: np.ndarray) -> bytes:
    return "\n".join(",".join(f"{value:.6f}" for value in row) for row in x).encode()


def gaze(x: np.ndarray, first: int) -> Messages:
    datum = {"timestamp": first / 200, "confidence": 0.9, "norm_pos": x[0, :2].tolist()}
    return [[b"gaze.3d.01.", msgpack.packb(datum | {"gaze_point_3d": x[0].tolist()})]]


RAW = {"format": "raw", "dtype": "f8", "width": 3}
# The label, the options, the messages, and whether a message can hold many rows.
DECODERS: list[tuple[str, dict[str, object], Encode, bool]] = [
    ("`x` a number (one channel)", {"format": "native"}, native(lambda x: x[0, 0]), False),
    ("`x` a flat list", {"format": "native"}, native(lambda x: x[0]), False),
    ("`x` a list of rows", {"format": "native"}, native(lambda x: x), True),
    ("`x` binary, `<f8`", {"format": "native"}, binary("<f8"), True),
    ("`x` binary, `<f4`", {"format": "native"}, binary("<f4"), True),
    ("binary, `--channels`", {"format": "native", "channels": "x3,x1"}, binary("<f8"), True),
    ("", {"format": "json"}, payload(lambda x: json.dumps(named(x)).encode()), True),
    ("", {"format": "msgpack"}, payload(lambda x: msgpack.packb(named(x))), True),
    ("", {"format": "msgpack-numpy"}, payload(as_numpy), True),
    ("", {"format": "text"}, payload(as_text), True),
    ("", RAW, payload(np.ndarray.tobytes), True),
    ("`--decimate 10`", RAW | {"decimate": 10}, payload(np.ndarray.tobytes), True),
    (
        "with tags",
        {"format": "gnuradio", "dtype": "f4", "width": 3},
        lambda x, first: [[tagged(first, x.astype("f4"))]],
        True,
    ),
    ("", {"format": "open-ephys"}, lambda x, first: list(open_ephys(x, first)), True),
    ("two channels", {"format": "pupil"}, gaze, False),
]


def decoding_cost(options: dict[str, object], encode: Encode, rows: int) -> float:
    """µs a sample: the least of three runs."""
    x, count = np.random.default_rng(0).normal(size=(rows, 3)), 3_000 if rows == 1 else 100
    messages = [frames for k in range(count) for frames in encode(x, k * rows)]
    costs = []
    for _ in range(3):
        decode, began = SourceDecoder(Decoding(**options)), time.process_time()
        decoded = sum(block.rows for frames in messages for _, block in decode(frames))
        costs.append(time.process_time() - began)
        assert decoded >= 0.9 * count * rows / options.get("decimate", 1)
    return 1e6 * min(costs) / (count * rows)


def csv(**options: object) -> Callable[[pd.DataFrame, Path], object]:
    return lambda frame, path: frame.to_csv(path, index=False, float_format="%.9g", **options)


def with_dates(frame: pd.DataFrame, path: Path) -> None:
    csv()(frame.assign(t=pd.to_datetime(1.7e9 + frame["t"], unit="s").dt.round("ms")), path)


def gzipped(frame: pd.DataFrame, path: Path) -> None:
    csv(compression=None)(frame, path)
    path.write_bytes(gzip.compress(path.read_bytes(), 1))


READERS: list[tuple[str, str, Callable[[pd.DataFrame, Path], object]]] = [
    ("CSV", ".csv", csv()),
    ("CSV, decimal commas", ".csv", csv(sep=";", decimal=",")),
    ("CSV, quoted", ".csv", csv(quoting=1)),
    ("CSV, dates", ".csv", with_dates),
    ("CSV, gzipped", ".gz", gzipped),
    ("Text parted by spaces", ".txt", csv(sep=" ")),
    (
        f"Workbook (the large one {WORKBOOK:,} rows)",
        ".xlsx",
        lambda f, p: f.to_excel(p, index=False),
    ),
    ("Parquet", ".parquet", pd.DataFrame.to_parquet),
    ("`.npy`", ".npy", lambda frame, path: np.save(path, frame.to_numpy())),
    ("`.npz`", ".npz", lambda frame, path: np.savez(path, **frame)),
    (
        "`.mat`",
        ".mat",
        lambda frame, path: savemat(path, {k: v.to_numpy() for k, v in frame.items()}),
    ),
    ("`.wav`", ".wav", lambda frame, path: wavfile.write(path, 100, frame.to_numpy("f4")[:, 1:])),
]


def reading_seconds(path: Path) -> float:
    began = time.process_time()
    with open_recording(path) as recording:
        for _ in recording.blocks():
            pass
    return time.process_time() - began


def reading_cost(write: Callable[[pd.DataFrame, Path], object], suffix: str, rows: int) -> float:
    """Seconds for a time and three channels: the lesser of two runs, of which one imports."""
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(rows, 3)), columns=[*"abc"])
    frame.insert(0, "t", np.arange(rows) / 100)
    with tempfile.TemporaryDirectory() as folder:
        write(frame, path := Path(folder, f"signal{suffix}"))
        return min(reading_seconds(path) for _ in range(2))


def decoders_and_readers(table: Callable[..., Callable[..., None]]) -> None:
    """Two tables. `table(*header)` starts one, and returns a function that takes a row."""
    assert {options["format"] for _, options, _, _ in DECODERS} == set(get_args(Format))
    row = table("`--format`", "", "µs a sample, 1 row a message", "1,000 rows")
    for label, options, encode, has_blocks in DECODERS:
        large = decoding_cost(options, encode, 1_000) if has_blocks else ""
        row(f"`{options['format']}`", label, decoding_cost(options, encode, 1), large)
    row = table("File", f"ms for {SMALL:,} rows", f"µs a row, of {LARGE:,}")
    for label, suffix, write in READERS:
        if suffix != ".xlsx" or find_spec("openpyxl"):
            rows = WORKBOOK if suffix == ".xlsx" else LARGE
            small, large = (reading_cost(write, suffix, count) for count in (SMALL, rows))
            row(label, 1e3 * small, 1e6 * large / rows)


def plain_table(*header: str) -> Callable[..., None]:
    def row(*cells: object) -> None:
        print(*(f"{c:<24.3g}" if isinstance(c, float) else f"{c:<24}" for c in cells), flush=True)

    print()
    row(*header)
    return row


if __name__ == "__main__":
    decoders_and_readers(plain_table)
