"""Sends what a file holds at the pace at which it was recorded."""

import time
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from streamer.client import Publisher
from streamer.formats.capture import Capture

if TYPE_CHECKING:
    from streamer.formats.tables.recording import Recording

_CELLS_IN_A_MESSAGE = 8_192  # values, so that a message at full speed is about 64 KiB
_SHORTEST_SLEEP = 0.001  # seconds; rows that fall due sooner travel together


class Pace:
    """Maps seconds of a recording to the clock. At speed 0 everything is due at once."""

    def __init__(self, speed: float) -> None:
        self._speed, self._began = speed, time.monotonic()

    def wait_for(self, elapsed: float) -> float:
        """Sleep until that much of the recording has passed, and return how much really has."""
        if not self._speed:
            return float("inf")
        while (left := self._began + elapsed / self._speed - time.monotonic()) > 0:
            time.sleep(min(max(left, _SHORTEST_SLEEP), 60))
        return max((time.monotonic() - self._began) * self._speed, elapsed)


def play_recording(
    recording: "Recording",
    publisher: Publisher,
    topic: str,
    speed: float,
    progress: Callable[[float], None],
) -> None:
    pace, dt = Pace(speed), recording.dt or 1.0
    elapsed, last, sent = 0.0, None, 0
    width = len(recording.channels) + len(recording.inputs)
    for block in recording.blocks(max(_CELLS_IN_A_MESSAGE // width, 1)):
        t = (sent + np.arange(block.rows)) * dt if block.t is None else np.asarray(block.t)
        steps = np.diff(t, prepend=t[0] if last is None else last)
        due = elapsed + np.cumsum(np.where(steps < 0, dt, steps))
        elapsed, last, start = due[-1], t[-1], 0
        while start < block.rows:
            end = int(np.searchsorted(due, pace.wait_for(due[start]), side="right"))
            x, u, f, times = (
                a[start:end] if isinstance(a, np.ndarray) else None for a in block[:4]
            )
            assert x is not None
            names = {"names": block.names, "input_names": block.input_names}
            publisher.send(topic, x, u, times, f, dt=block.dt, **names)  # type: ignore[arg-type]
            sent, start = sent + end - start, end
            progress(sent / recording.rows)
    pace.wait_for(elapsed + dt if recording.rows > 1 else 0)


def play_capture(
    capture: Capture, publisher: Publisher, speed: float, progress: Callable[[float], None]
) -> int:
    """Returns how many messages were sent."""
    pace, count = Pace(speed), 0
    for count, (elapsed, frames) in enumerate(capture, 1):  # noqa: B007
        pace.wait_for(elapsed)
        publisher.socket.send_multipart(frames)
        progress(capture.done)
    return count
