"""Play a recording onto the wire."""

import math
import signal
import sys
from pathlib import Path

from streamer import sockets
from streamer.cli.inspect import Seconds
from streamer.cli.reading import (
    FileFlags,
    Switch,
    console,
    print_choices,
    progress_bar,
    read_recording,
)
from streamer.errors import SettingsError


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
        Delimited text, .npy, .npz, .mat, .wav or Parquet; or a capture from streamer record.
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
    from streamer.client import Publisher
    from streamer.daemon.playback import play_recording
    from streamer.formats.wire import decode_topic

    speed = float(not lossless) if speed is None else speed
    if not 0 <= speed < math.inf:
        raise SettingsError(f"--speed must be 0 or more, not {speed}.")
    name = decode_topic((topic or file.stem).encode(errors="replace"))
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    screen = console(stderr=True)
    with read_recording(file, reading, dt) as recording, Publisher(bind, lossless=lossless) as out:
        screen.print(f"Publishing {name!r}, once someone subscribes, on {out.endpoint}")
        print_choices(recording.describe(), screen)
        if speed and (seconds := recording.rows * (recording.dt or 1) / speed) > 600:
            screen.print(
                f"At this pace it lasts {seconds / 3600:,.1f} hours. --speed 100 is faster."
            )
        out.wait(name)
        with progress_bar("Publishing") as progress:
            play_recording(recording, out, name, speed, progress)
            while loop:
                out.restart()
                play_recording(recording, out, name, speed, progress)
        out.end(name)
    screen.print(f"Sent {recording.rows:,} rows.")
