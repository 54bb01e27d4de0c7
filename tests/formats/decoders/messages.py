"""Messages as other programs send them, and a way to decode a run of them."""

import json
import struct
from types import SimpleNamespace

import numpy as np

from streamer.formats.decoders.decoder import SourceDecoder
from streamer.formats.decoders.options import Decoding


def decode(messages, **options):
    """All the rows of the last topic."""
    pipeline = SourceDecoder(Decoding(**options))
    pairs = [pair for frames in messages for pair in pipeline(frames)]
    topic, last = pairs[-1]
    blocks = [block for name, block in pairs if name == topic]
    x, u = (None if last[k] is None else np.vstack([b[k] for b in blocks]) for k in (0, 1))
    t = None if last.t is None else np.hstack([block.t for block in blocks])
    seq = [block.seq for block in blocks]
    names = {"names": last.names, "input_names": last.input_names}
    return SimpleNamespace(topic=topic, x=x, u=u, t=t, dt=last.dt, seq=seq, **names)


def tagged(first, samples, *tags):
    """GNU Radio's header. Each tag is its serialised key and value."""
    head = struct.pack("<HBQQ", 0x5FF0, 1, first, len(tags))
    return head + b"".join(bytes(8) + tag + b"\x01" for tag in tags) + samples.tobytes()


def open_ephys(samples, first=0, rate=30_000.0, stream="probe"):
    """As the ZMQ Interface plugin's `sendData` sends a block, shaped (rows, channels)."""
    for channel, values in enumerate(samples.T):
        content = {"stream": stream, "channel_num": channel, "num_samples": len(values)}
        content |= {"sample_num": first, "sample_rate": rate}
        header = {"message_num": 1, "type": "data", "content": content, "timestamp": 1710374340125}
        header["data_size"] = 4 * len(values)
        yield [b"DATA\0", json.dumps(header).encode(), values.astype("<f4").tobytes()]
