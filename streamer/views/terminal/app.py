"""The terminal view: a panel that answers keys on a terminal, and plain lines elsewhere."""

import time
from collections.abc import Callable
from contextlib import suppress

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.text import Text

from streamer.core.display.drawing import Picture, round_steps
from streamer.text import printable
from streamer.views.data.subscriber import LiveData
from streamer.views.data.topic import ViewRequest, ViewSnapshot
from streamer.views.terminal.keyboard import keyboard, no_keys
from streamer.views.terminal.panel import line, panel

FRAME_SECONDS, LINE_SECONDS = 0.125, 1.0  # between redraws of the panel, and plain lines
KEYS = "s stream   c channel   h horizon   + - zoom   space pause   q quit"


class Terminal:
    """Shows live data in the terminal. `footer` is a line of text to put under the panel."""

    def __init__(self, data: LiveData, footer: str = "") -> None:
        self._data, self._footer = data, footer
        self._console = Console(highlight=False, markup=False, emoji=False)
        self._topic: str | None = None
        self._request = ViewRequest(samples=240, points=600)
        self._paused: ViewSnapshot | None = None
        self._picture: Picture | None = None

    def run(self, is_done: Callable[[], bool]) -> None:
        """Run until `is_done()`, Ctrl-C or q. The last panel is left on the screen."""
        console = self._console
        with suppress(KeyboardInterrupt):
            if console.file.isatty() and not console.is_dumb_terminal:
                self._run_panel(is_done)
            else:
                self._run_lines(is_done)
        if self._data.snapshot(self._topic) is not None:
            console.print(self._panel(min(console.height - 2, 28)))

    def _run_panel(self, is_done: Callable[[], bool]) -> None:
        console = self._console
        with keyboard() as read, Live(console=console, auto_refresh=False, screen=True) as live:
            while not is_done():
                hint = ("PAUSED   " if self._paused else "") + (KEYS if read else "")
                texts = filter(None, (self._footer, hint))
                below = [Text(text, "dim", no_wrap=True, overflow="crop") for text in texts]
                live.update(Group(self._panel(console.height - len(below)), *below), refresh=True)
                keys = (read or no_keys)(FRAME_SECONDS)
                if "q" in keys:
                    return
                for key in "" if keys.startswith("\x1b") else keys:
                    self._press(key)

    def _panel(self, height: int) -> RenderableType:
        snapshot = self._paused or self._data.snapshot(self._topic)
        self._picture = picture = None if snapshot is None else snapshot.picture(self._request)
        if picture is not None and "stretch" in picture:
            self._topic = picture["topic"]
        size, ascii_only = (self._console.width, height), self._console.options.ascii_only
        return panel(self._data.overview(), picture, size, ascii_only)

    def _press(self, key: str) -> None:
        picture, request = self._picture, self._request
        if picture is None:
            return
        if key in "s\t":
            topics = [stream["topic"] for stream in self._data.overview()["streams"]]
            self._topic = next(
                (t for t in topics if t > picture["topic"]), min(topics, default=None)
            )
            self._request, self._paused = request._replace(channel=0), None
        elif "stretch" not in picture:
            return
        elif key == "c":
            self._request = request._replace(channel=(request.channel + 1) % len(picture["names"]))
        elif key == "h":
            steps = round_steps(picture["horizon"])
            ahead = next((h for h in steps if h > picture["ahead"]), 1)
            self._request = request._replace(ahead=ahead)
        elif key in "+=-":
            samples = round((request.samples or 0) * (2 if key == "-" else 0.5))
            self._request = request._replace(samples=min(max(samples, 15), 240 << 12))
        elif key in " p":
            self._paused = None if self._paused else self._data.snapshot(self._topic)

    def _run_lines(self, is_done: Callable[[], bool]) -> None:
        """Print each event once, and each second a line for every stream that has changed."""
        notice, last_event, lines = "", dict[str, int](), dict[str, object]()
        due = time.monotonic() + LINE_SECONDS
        while not is_done():
            time.sleep(0.05)
            if time.monotonic() < due:
                continue
            due, overview = time.monotonic() + LINE_SECONDS, self._data.overview()
            if overview["notice"] != notice:
                print((notice := overview["notice"]) or "Receiving results.", flush=True)
            for topic in (stream["topic"] for stream in overview["streams"]):
                if (snapshot := self._data.snapshot(topic, is_viewed=False)) is None:
                    continue
                picture = snapshot.summary()
                for event in picture["events"]:
                    if event["number"] > last_event.get(topic, -1):
                        last_event[topic] = event["number"]
                        print(
                            printable(f"{topic}: {event['kind']}: {event['message']}"), flush=True
                        )
                progress = picture["seq"], picture["state"]
                if picture["seq"] is not None and lines.get(topic) != progress:
                    lines[topic] = progress
                    print(line(picture), flush=True)
