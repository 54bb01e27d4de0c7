"""The terminal view: a panel that answers keys on a terminal, and plain lines elsewhere."""

import time
from collections.abc import Callable
from contextlib import suppress

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.text import Text

from streamer.text import printable
from streamer.views.data.picture import Picture, round_steps
from streamer.views.data.subscriber import LiveData
from streamer.views.data.topic import ViewRequest, ViewSnapshot
from streamer.views.terminal.keyboard import keyboard, no_keys
from streamer.views.terminal.panel import line, panel

FRAME_SECONDS, LINE_SECONDS = 0.125, 1.0
KEYS = "s stream   c channel   h horizon   + - zoom   space pause   q quit"


class Terminal:
    """`footer` is a line of the caller's under the panel."""

    def __init__(self, board: LiveData, footer: str = "") -> None:
        self._board, self._footer = board, footer
        self._console = Console(highlight=False, markup=False, emoji=False)
        self._topic: str | None = None
        self._wish = ViewRequest(samples=240, points=600)
        self._paused: ViewSnapshot | None = None
        self._picture: Picture | None = None

    def run(self, is_done: Callable[[], bool]) -> None:
        """Until then, Ctrl-C or q. The last panel is left on the screen."""
        console = self._console
        with suppress(KeyboardInterrupt):
            if console.file.isatty() and not console.is_dumb_terminal:
                self._run_panel(is_done)
            else:
                self._run_lines(is_done)
        if self._board.moment(self._topic) is not None:
            console.print(self._panel(min(console.height - 2, 28)))

    def _run_panel(self, is_done: Callable[[], bool]) -> None:
        console = self._console
        with keyboard() as read, Live(console=console, auto_refresh=False, screen=True) as live:
            while not is_done():
                hint = ("PAUSED   " if self._paused else "") + (KEYS if read else "")
                feet = [
                    Text(a, "dim", no_wrap=True, overflow="crop") for a in (self._footer, hint) if a
                ]
                live.update(Group(self._panel(console.height - len(feet)), *feet), refresh=True)
                keys = (read or no_keys)(FRAME_SECONDS)
                if "q" in keys:
                    return
                for key in "" if keys.startswith("\x1b") else keys:
                    self._press(key)

    def _panel(self, height: int) -> RenderableType:
        moment = self._paused or self._board.moment(self._topic)
        self._picture = picture = None if moment is None else moment.picture(self._wish)
        if picture is not None and "stretch" in picture:
            self._topic = picture["topic"]
        size, ascii_only = (self._console.width, height), self._console.options.ascii_only
        return panel(self._board.overview(), picture, size, ascii_only)

    def _press(self, key: str) -> None:
        picture, wish = self._picture, self._wish
        if picture is None:
            return
        if key in "s\t":
            topics = [stream["topic"] for stream in self._board.overview()["streams"]]
            self._topic = next(
                (t for t in topics if t > picture["topic"]), min(topics, default=None)
            )
            self._wish, self._paused = wish._replace(channel=0), None
        elif "stretch" not in picture:
            return
        elif key == "c":
            self._wish = wish._replace(channel=(wish.channel + 1) % len(picture["names"]))
        elif key == "h":
            steps = round_steps(picture["horizon"])
            self._wish = wish._replace(ahead=next((h for h in steps if h > picture["ahead"]), 1))
        elif key in "+=-":
            samples = round((wish.samples or 0) * (2 if key == "-" else 0.5))
            self._wish = wish._replace(samples=min(max(samples, 15), 240 << 12))
        elif key in " p":
            self._paused = None if self._paused else self._board.moment(self._topic)

    def _run_lines(self, is_done: Callable[[], bool]) -> None:
        """Each event once, and each second a line for every stream that has news."""
        notice, told, lines = "", dict[str, int](), dict[str, object]()
        due = time.monotonic() + LINE_SECONDS
        while not is_done():
            time.sleep(0.05)
            if time.monotonic() < due:
                continue
            due, overview = time.monotonic() + LINE_SECONDS, self._board.overview()
            if overview["notice"] != notice:
                print((notice := overview["notice"]) or "Receiving results.", flush=True)
            for topic in (stream["topic"] for stream in overview["streams"]):
                if (moment := self._board.moment(topic, is_viewed=False)) is None:
                    continue
                picture = moment.summary()
                for event in picture["events"]:
                    if event["number"] > told.get(topic, -1):
                        told[topic] = event["number"]
                        print(
                            printable(f"{topic}: {event['kind']}: {event['message']}"), flush=True
                        )
                news = picture["seq"], picture["state"]
                if picture["seq"] is not None and lines.get(topic) != news:
                    lines[topic] = news
                    print(line(picture), flush=True)
