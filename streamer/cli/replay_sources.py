"""A recording, a capture or a journal, as the steps of a stream."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from streamer.cli.compiling import load_models
from streamer.cli.reading import print_warnings, read_capture, read_recording
from streamer.core.stream import Stream
from streamer.errors import DataError, SettingsError
from streamer.formats.capture import Capture, is_capture
from streamer.formats.decoders.options import Decoding
from streamer.formats.decoders.pipeline import Pipeline
from streamer.formats.journal import Step, is_journal, push_block, replay_journal
from streamer.formats.names import listed
from streamer.formats.tables.options import FileOptions
from streamer.formats.tables.recording import Recording
from streamer.formats.tables.timeline import Clock
from streamer.formats.wire import Block

__all__ = ["Source", "Step", "open_steps"]
_CELLS_IN_A_PUSH = 1 << 18  # rows × horizon × channels


class Source(NamedTuple):
    about: dict[str, Any]  # as `streamer inspect --json` prints it
    steps: Iterator[Step]
    clock: Clock = Clock()


@contextmanager
def open_steps(
    path: Path, reading: FileOptions | None, settings: dict[str, Any], topic: str | None
) -> Iterator[Source]:
    about: dict[str, Any]
    if is_journal(path):
        if settings or reading not in (None, FileOptions()):
            raise SettingsError("A journal is replayed with the settings that it was run with.")
        about = {"file": str(path), "rows": 0, "columns": [], "decisions": [], "warnings": []}
        yield Source(about, replay_journal(path))
    elif is_capture(path):
        about, options = read_capture(path, reading)
        about |= _chosen_stream(about, topic) | {"warnings": []}  # told at the end, of all of it
        yield Source(about, _capture_steps(Capture(path), options, about["topic"], settings))
    else:
        with read_recording(path, reading, settings.get("dt")) as recording:
            stream = _new_stream(next(recording.blocks(1)), settings)
            yield Source(recording.describe(), _recording_steps(recording, stream), recording.clock)


def _new_stream(first: Block, settings: dict[str, Any]) -> Stream:
    """As the daemon would make it for these samples."""
    told: dict[str, Any] = {"dt": first.dt}
    stream = Stream(first.names, first.input_names, **told | settings)
    load_models(settings)
    return stream


def _recording_steps(recording: Recording, stream: Stream) -> Iterator[Step]:
    settings, done = stream.settings, 0
    cells = settings.horizon * len(recording.channels) * (8 if settings.members else 1)
    for block in recording.blocks(min(max(_CELLS_IN_A_PUSH // cells, 1), 4096)):
        done += block.rows
        results = push_block(stream, block, "every")
        yield Step(recording.path.stem, stream, block, results, None, done / recording.rows)


def _chosen_stream(about: dict[str, Any], topic: str | None) -> dict[str, Any]:
    streams = {stream["topic"]: stream for stream in about["streams"]}
    if topic is None and len(streams) == 1:
        (topic,) = streams
    if topic not in streams:
        advice = ["Choose one with --topic."] if streams else about["warnings"]
        raise DataError("\n".join([f"{about['file']} holds {listed(list(streams))}.", *advice]))
    return dict(streams[topic])


def _capture_steps(
    capture: Capture, options: Decoding, wanted: str, settings: dict[str, Any]
) -> Iterator[Step]:
    decode, stream, run = Pipeline(options), None, None
    refused, why = 0, ""
    for _, frames in capture:
        try:
            blocks = [b for topic, b in decode(frames) if topic == wanted and b.x is not None]
        except DataError as error:
            blocks, refused, why = [], refused + 1, str(error)
        for block in blocks:
            stream = stream or _new_stream(block, settings)
            if None not in (run, block.run) and block.run != run:
                stream.restart()
            run = block.run or run
            try:
                results = push_block(stream, block, "every")
            except DataError as error:
                refused, why = refused + 1, str(error)
            else:
                yield Step(wanted, stream, block, results, None, capture.done)
    warnings = [f"{refused:,} message(s) were left out. The last: {why}"] if refused else []
    warnings += ["It is truncated, and its last message is left out."] if capture.is_cut else []
    print_warnings({"file": str(capture.path), "warnings": warnings})
