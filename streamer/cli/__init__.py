"""The `streamer` command. Each file here that defines `command` is a subcommand of its name.

A file is imported only when its command is asked for, and the first line of its docstring is its
entry in `streamer --help`. It imports numba inside `command`, so that its own help is quick too.
`command` returns None or an exit status; a StreamerError is printed and gives status 2.
"""

import ast
import io
import os
import sys
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from pathlib import Path

from cyclopts import App, CycloptsError

from streamer.errors import StreamerError


def main(arguments: Sequence[str] | None = None) -> int:
    app = App(
        name="streamer",
        help="Live forecasts, f(x) and g(x)u from sample streams. Start with: streamer demo",
        version=lambda: version("streamer-forecast"),
    )
    for name, summary in _commands():
        app.command(f"{__name__}.{name}:command", name=name, help=summary)
    return run_app(app, arguments)


def run_app(app: App, arguments: Sequence[str] | None = None) -> int:
    """Run a command line and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # not every console can show ρ
    try:
        status = app(arguments, exit_on_error=False, result_action="return_value")
        sys.stdout.flush()
    except CycloptsError:  # which has printed it
        return 2
    except StreamerError as error:
        print(error, file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # `streamer ... | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    return int(status or 0)


def _commands() -> Iterator[tuple[str, str]]:
    for path in sorted(Path(__file__).parent.glob("[a-z]*.py")):
        source = path.read_text(encoding="utf-8")
        if "\ndef command(" in source or "\ncommand = " in source:
            yield path.stem, (ast.get_docstring(ast.parse(source)) or "").partition("\n")[0]
