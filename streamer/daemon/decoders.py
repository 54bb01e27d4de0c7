"""The formats that `--format` can name.

A decoder turns the frames of one message into the rows that it holds, by topic: none, if it is
waiting for more. It raises DataError for a message that it cannot read. Each source has its own.
"""

from collections.abc import Callable, Sequence

from streamer.daemon.options import SourceOptions
from streamer.errors import SettingsError
from streamer.formats import wire

Decoder = Callable[[list[bytes]], Sequence[tuple[str, wire.Block]]]


def _native(source: SourceOptions) -> Decoder:
    return lambda frames: (wire.decode_message(frames),)


FORMATS: dict[str, Callable[[SourceOptions], Decoder]] = {"native": _native}


def new_decoder(source: SourceOptions) -> Decoder:
    if source.format not in FORMATS:
        raise SettingsError(f"There is no format {source.format!r}. Choose {', '.join(FORMATS)}.")
    return FORMATS[source.format](source)
