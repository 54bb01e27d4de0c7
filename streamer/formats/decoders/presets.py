"""Open Ephys and Pupil Core."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from streamer.arrays import Floats
from streamer.errors import DataError
from streamer.formats.decoders.fields import Fields
from streamer.formats.decoders.options import MAX_FIELDS, ByTopic, Decoded, Decoding
from streamer.formats.decoders.payloads import parse_json, split_frames
from streamer.formats.decoders.raw import read_raw
from streamer.formats.wire import samples as wire
from streamer.formats.wire.samples import Block

_ROUNDS_TO_DROP = 8  # blocks that lack a channel before it counts as switched off, not as lost


@dataclass
class _Round:
    """The channels of one Open Ephys stream that have come for the newest block of samples."""

    seq: int = -1
    dt: float = 1.0
    rows: int = 0
    parts: dict[int, Floats] = field(default_factory=dict)
    names: dict[int, str] = field(default_factory=dict)  # of all the channels that are expected
    is_known: bool = False  # whether a whole round has been seen
    short_rounds: int = 0

    def take(self) -> Block:
        numbers = sorted(self.names)
        absent = np.full((self.rows, 1), np.nan)
        x = np.hstack([self.parts.get(number, absent) for number in numbers])
        self.parts = {}
        return Block(x, dt=self.dt, seq=self.seq, names=tuple(self.names[n] for n in numbers))


class OpenEphys:
    """The ZMQ Interface plugin sends one channel a message. They are joined on `sample_num`."""

    def __init__(self) -> None:
        self._rounds = ByTopic()

    def __call__(self, frames: list[bytes]) -> Decoded:
        if frames[0] in (b"EVENT\0", b"PARAM\0"):
            return ()
        if frames[0] != b"DATA\0" or len(frames) != 3:
            raise DataError("An Open Ephys message is three frames: DATA, a header and samples.")
        topic, number, name, seq, dt = _read_ephys_header(parse_json(frames[1]))
        samples = read_raw(frames[2], "<f4")
        if (now := self._rounds.get(topic)) is None:
            now = self._rounds[topic] = _Round()
        blocks = self._close(now, number) if seq != now.seq and now.parts else []
        if now.parts and len(samples) != now.rows:
            raise DataError(
                f"Channel {name} has {len(samples)} samples, and the others {now.rows}."
            )
        if len(now.parts) * len(samples) * 4 > wire.MAX_MESSAGE_BYTES:
            raise DataError("The channels of one block hold too many samples.")
        now.seq, now.dt, now.rows = seq, dt, len(samples)
        if number not in now.names:
            now.is_known = False
        now.parts[number], now.names[number] = samples, name
        if now.is_known and len(now.parts) == len(now.names):
            now.short_rounds = 0
            blocks.append(now.take())
        return [(topic, block) for block in blocks]

    def _close(self, now: _Round, next_number: int) -> list[Block]:
        """A new round has begun, so the last one is as whole as it will get."""
        if not now.is_known and next_number != next(iter(now.parts)):  # we joined it halfway
            now.parts = {}
            return []
        now.is_known = True
        now.short_rounds += len(now.parts) < len(now.names)
        if now.short_rounds >= _ROUNDS_TO_DROP:
            now.names, now.short_rounds = {n: now.names[n] for n in now.parts}, 0
        return [now.take()]


def _read_ephys_header(header: Any) -> tuple[str, int, str, int, float]:
    try:
        content = header["content"]
        number, seq = int(content["channel_num"]), int(content["sample_num"])
        name = str(content.get("channel_name") or f"CH{number + 1}")[:100]
        topic = wire.decode_topic(str(content.get("stream") or "").encode(errors="replace"))
        dt = 1 / float(content["sample_rate"])
        if 0 <= number < MAX_FIELDS and 0 <= seq < wire.MAX_SEQ and 0 < dt < 1e12:
            return topic, number, name, seq, dt
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError):
        pass
    raise DataError(
        "An Open Ephys header must give channel_num, sample_num and sample_rate, as the ZMQ "
        "Interface plugin of GUI 0.6 and later does."
    )


class Pupil:
    """Gaze moves to a one-eyed topic when confidence is low, so all of its topics are one."""

    def __init__(self, options: Decoding) -> None:
        usual = {"time": "timestamp", "valid": "confidence>=0.6"}
        unset = {name: value for name, value in usual.items() if getattr(options, name) is None}
        self._fields = Fields(options.model_copy(update=unset), wire.unpack_any)

    def __call__(self, frames: list[bytes]) -> Decoded:
        topic, payload = split_frames(frames, may_start_with_topic=False)
        if topic.startswith(("notify.", "logging.", "frame.", "annotation")):
            return ()
        topic, datum = "gaze" if topic.startswith("gaze") else topic, wire.unpack_any(payload)
        if type(datum) is dict:
            datum.pop("base_data", None)  # the pupil data that it was made from
        return ((topic, self._fields.read(topic, datum)),)
