"""A decoder for each source, and the join that they share. The formats are in formats/decoders."""

import time

from streamer.daemon.options import Options
from streamer.errors import SettingsError
from streamer.formats.decoders.join import Joiner
from streamer.formats.decoders.options import Decoded, Decoder, as_mapping
from streamer.formats.decoders.pipeline import Pipeline, check_options

_LOSSLESS_WAIT = 10.0  # seconds; there, a late input must not change the results


class Decoders:
    def __init__(self, options: Options) -> None:
        for source in options.sources:
            check_options(source)
        self.each: list[Decoder] = [Pipeline(source) for source in options.sources]
        self._joiner = None
        if options.join:
            if any(stream == topic for stream, topic in as_mapping(options.join)):
                raise SettingsError("A topic cannot be its own input. Choose fields with `inputs`.")
            wait = max(options.join_wait, _LOSSLESS_WAIT if options.lossless else 0)
            self._joiner = joiner = Joiner(options.join, wait)
            self.each = [_joined(decode, joiner) for decode in self.each]

    def overdue(self, now: float) -> Decoded:
        """The rows that have waited long enough for their inputs."""
        return self._joiner.ready(now) if self._joiner else ()

    def missed(self) -> list[str]:
        """Each topic of inputs that a stream has had to start without, once."""
        return self._joiner.take_missed() if self._joiner else []


def _joined(decode: Decoder, joiner: Joiner) -> Decoder:
    def decode_and_join(frames: list[bytes]) -> Decoded:
        now = time.monotonic()
        return [pair for topic, block in decode(frames) for pair in joiner.add(topic, block, now)]

    return decode_and_join
