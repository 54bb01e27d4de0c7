"""What the commands that read a recording share: its flags, a progress bar, and what is printed."""

import json
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Group, Parameter
from rich.console import Console
from rich.progress import Progress, TextColumn

from streamer.formats.tables.options import FileOptions

if TYPE_CHECKING:
    from streamer.formats.tables.recording import Recording

FileFlags = Annotated[
    FileOptions | None,
    Parameter(name="*", group=Group("Reading the file", sort_key=1), show_default=False),
]
Switch = Annotated[bool, Parameter(negative=(), show_default=False)]
_PLAIN_SECONDS = 5.0


def console(*, stderr: bool = False) -> Console:
    """Prints names from files as they are, never as markup."""
    screen = Console(stderr=stderr, markup=False, highlight=False, emoji=False, soft_wrap=True)
    if not screen.is_terminal:
        screen.width = 200
    return screen


@contextmanager
def progress_bar(doing: str) -> Iterator[Callable[[float], None]]:
    """Gives a function to call with the share done. In a log it writes a line now and then."""
    screen = console(stderr=True)
    if screen.is_terminal:
        label = TextColumn("{task.description}", markup=False)
        columns = (label, *Progress.get_default_columns()[1:])
        with Progress(*columns, console=screen, transient=True, refresh_per_second=4) as bar:
            task = bar.add_task(doing, total=1)
            yield lambda done: bar.update(task, completed=done)
        return
    said_at = time.monotonic()

    def say(done: float) -> None:
        nonlocal said_at
        if time.monotonic() > said_at + _PLAIN_SECONDS:
            said_at = time.monotonic()
            print(f"{doing} [{'#' * int(20 * done):<20}] {done:.0%}", file=sys.stderr)

    yield say


@contextmanager
def read_recording(
    path: Path, options: FileOptions | None, dt: float | None
) -> Iterator["Recording"]:
    from streamer.formats.tables.recording import open_recording

    with ExitStack() as stack:
        with progress_bar("Reading") as progress:
            recording = stack.enter_context(open_recording(path, options, dt, progress))
        yield recording


def print_choices(about: dict[str, Any], screen: Console) -> None:
    """The roles of the columns and the other decisions, in a few lines."""
    screen.print(f"{about['file']}: {about['rows']:,} rows")
    for role, flag in (("time", "--time"), ("channel", "--channels"), ("input", "--inputs")):
        names = [column["name"] for column in about["columns"] if column["role"] == role]
        screen.print(f"  {flag[2:]}: {', '.join(names) or 'none'}")
    reasons: dict[str, list[str]] = {}
    for column in about["columns"]:
        if column["why"]:
            reasons.setdefault(column["why"], []).append(column["name"])
    for why, names in reasons.items():
        screen.print(f"  ignored ({why}): {', '.join(names)}")
    screen.print(f"  read as: {'; '.join(d['what'] for d in about['decisions'])}")
    print_warnings(about)


def print_warnings(about: dict[str, Any]) -> None:
    for warning in about["warnings"]:
        print(f"Warning: {about['file']}: {warning}", file=sys.stderr)


def print_json(value: Any) -> None:
    from streamer.formats.wire import without_nan

    print(json.dumps(without_nan(value), indent=2))
