"""A decoder for each source, and the join that they share. The formats are in formats/decoders."""

import time

from streamer.daemon.options import Options
from streamer.formats.decoders.decoder import SourceDecoder, check_options
from streamer.formats.decoders.join import LOSSLESS_WAIT, Joiner, check_join
from streamer.formats.decoders.options import Decoded, Decoder, as_mapping
from streamer.formats.wire import samples as wire

_TOPIC_FRAME_FORMATS = ("json", "msgpack", "msgpack-numpy", "text", "raw", "gnuradio")


class Decoders:
    def __init__(self, options: Options) -> None:
        for source in options.sources:
            check_options(source)
        self.each: list[Decoder] = [SourceDecoder(source) for source in options.sources]
        self._joiner = None
        if options.join:
            check_join(options.join)
            wait = max(options.join_wait, LOSSLESS_WAIT if options.lossless else 0)
            self._joiner = joiner = Joiner(options.join, wait)
            self.each = [_joined(decode, joiner) for decode in self.each]

    def overdue(self, now: float) -> Decoded:
        """The rows that have waited long enough for their inputs."""
        return self._joiner.ready(now) if self._joiner else ()

    def missed(self) -> list[str]:
        """The input topics that a stream had to start without. Each is returned only once."""
        return self._joiner.take_missed() if self._joiner else []


class TopicSorter:
    """Names a message's stream without decoding it, so that only its own shard need do that."""

    def __init__(self, options: Options) -> None:
        self._sources = [(source.topic, source.format or "native") for source in options.sources]
        self._inputs = {topic for _, topic in as_mapping(options.join)}

    def stream_of(self, source: int, frames: list[bytes]) -> str | None:
        """Return None if every shard must read it, as an input or because it must be decoded."""
        name, kind = self._sources[source]
        if name is None and len(frames) > 1:
            if kind == "native":
                name = frames[0][: wire.MAX_NAME].decode(errors="replace")
            elif kind in _TOPIC_FRAME_FORMATS:
                name = frames[0][: wire.MAX_NAME].rstrip(b"\0").decode(errors="replace")
        return name if name and name not in self._inputs else None


def _joined(decode: Decoder, joiner: Joiner) -> Decoder:
    def decode_and_join(frames: list[bytes]) -> Decoded:
        now = time.monotonic()
        return [pair for topic, block in decode(frames) for pair in joiner.add(topic, block, now)]

    return decode_and_join
