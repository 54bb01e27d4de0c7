"""CPU time of each decoder, for one sample a message and for blocks, with three channels.

python -m benchmarks.files_decoders
"""

import json
import time
from collections.abc import Callable

import msgpack
import numpy as np

from streamer.formats import wire
from streamer.formats.decoders.options import Decoding
from streamer.formats.decoders.pipeline import Pipeline


def named(x: np.ndarray) -> dict[str, object]:
    columns = x.T.tolist() if len(x) > 1 else x[0].tolist()
    return {
        "time": np.arange(len(x)).tolist() if len(x) > 1 else 0.5,
        "imu": dict(zip("abc", columns, strict=True)),
    }


RAW = {"format": "raw", "dtype": "f8", "width": 3}
CASES: dict[str, tuple[dict[str, object], Callable[[np.ndarray], bytes]]] = {
    "native": ({}, lambda x: wire.pack({"x": wire.write_rows(x)})),
    "native, chosen": ({"channels": "x3,x1"}, lambda x: wire.pack({"x": wire.write_rows(x)})),
    "json": ({"format": "json"}, lambda x: json.dumps(named(x)).encode()),
    "msgpack": ({"format": "msgpack"}, lambda x: msgpack.packb(named(x))),
    "raw": (RAW, np.ndarray.tobytes),
    "raw, decimated": (RAW | {"decimate": 10}, np.ndarray.tobytes),
}


def main() -> None:
    print(f"{'µs a sample':<16}{'1 row':>8}{'1,000 rows':>12}")
    for name, (options, encode) in CASES.items():
        costs = []
        for rows, messages in ((1, 20_000), (1_000, 300)):
            decode = Pipeline(Decoding(**options))
            frames = [b"a", encode(np.random.default_rng(0).normal(size=(rows, 3)))]
            decode(frames)
            began = time.process_time()
            for _ in range(messages):
                decode(frames)
            costs.append(1e6 * (time.process_time() - began) / (rows * messages))
        print(f"{name:<16}{costs[0]:8.2f}{costs[1]:12.3f}")


if __name__ == "__main__":
    main()
