"""Play a recording onto the wire."""

import math
import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from streamer import sockets
from streamer.console.files import (
    FileFlags,
    Seconds,
    Switch,
    console,
    print_choices,
    progress_bar,
    read_recording,
    say,
)
from streamer.errors import SettingsError

if TYPE_CHECKING:
    from streamer.formats.tables.recording import Recording


def command(
    file: Path,
    *,
    bind: str = sockets.SOURCE,
    topic: str | None = None,
    speed: float | None = None,
    loop: Switch = False,
    lossless: Switch = False,
    dt: Seconds | None = None,
    reading: FileFlags = None,
) -> None:
    """Play a recording onto the wire, from the moment that someone subscribes.

    Parameters
    ----------
    file
        Text, a workbook, .npy, .npz, .mat, .wav or Parquet; or a capture from streamer record.
    bind
        The endpoint to publish on.
    topic
        The stream's name. Default: the file's stem.
    speed
        Times the original pace; 0 is as fast as possible. Default: 1, or 0 with --lossless.
    loop
        Play it again and again, each time as a new run.
    lossless
        Wait for a slow subscriber instead of dropping messages.
    dt
        Seconds between samples.
    """
    from streamer.formats.capture import is_capture

    speed = float(not lossless) if speed is None else speed
    if not 0 <= speed < math.inf:
        raise SettingsError(f"--speed must be 0 or more, not {speed}.")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    if is_capture(file):
        _publish_capture(file, bind, topic, speed, loop, lossless)
        return
    with read_recording(file, reading, dt) as recording:
        _publish_recording(recording, bind, topic or file.stem, speed, loop, lossless)


def _publish_recording(
    recording: "Recording", bind: str, topic: str, speed: float, loop: bool, lossless: bool
) -> None:
    from streamer.client import Publisher
    from streamer.formats.wire.samples import decode_topic
    from streamer.replay.playback import play_recording

    topic = decode_topic(topic.encode(errors="replace"))
    with Publisher(bind, lossless=lossless) as publisher:
        say(f"Publishing {topic!r}, once someone subscribes, on {publisher.endpoint}")
        print_choices(recording.describe(), console(stderr=True))
        if speed and (hours := recording.rows * (recording.dt or 1) / speed / 3600) > 0.2:
            say(f"At this pace it lasts {hours:,.1f} hours. Raise --speed to shorten that.")
        publisher.wait(topic)
        with progress_bar("Publishing") as progress:
            play_recording(recording, publisher, topic, speed, progress)
            while loop:
                publisher.restart()
                play_recording(recording, publisher, topic, speed, progress)
        publisher.end(topic)
    say(f"Sent {recording.rows:,} rows.")


def _publish_capture(
    file: Path, bind: str, topic: str | None, speed: float, loop: bool, lossless: bool
) -> None:
    from streamer.client import Publisher
    from streamer.formats.capture import Capture
    from streamer.replay.playback import play_capture

    if topic is not None:
        raise SettingsError("A capture is sent byte for byte, with its own topics. Drop --topic.")
    capture = Capture(file)
    with Publisher(bind, lossless=lossless) as publisher:
        say(f"Publishing the capture, once someone subscribes, on {publisher.endpoint}")
        publisher.socket.poll()  # for a subscription
        with progress_bar("Publishing") as progress:
            while (count := play_capture(capture, publisher, speed, progress)) and loop:
                pass
    say(f"Sent {count:,} messages." + " The capture is truncated." * capture.is_cut)
