"""The `streamer` command. Each file here that defines `command` is a subcommand of its name.

A file is imported only when its command is asked for, and the first line of its docstring is its
entry in `streamer --help`. It imports numba inside `command`, so that its own help is quick too.
`command` returns None or an exit status; a StreamerError is printed and gives status 2.
"""

import ast
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from pathlib import Path

from cyclopts import App

from streamer.command_line import run_app


def main(arguments: Sequence[str] | None = None) -> int:
    app = App(
        name="streamer",
        help="Live forecasts, f(x) and g(x)u from sample streams. Start with: streamer demo",
        version=lambda: version("streamer-forecast"),
    )
    for name, summary in _commands():
        app.command(f"{__name__}.{name}:command", name=name, help=summary)
    return run_app(app, arguments)


def _commands() -> Iterator[tuple[str, str]]:
    for path in sorted(Path(__file__).parent.glob("[a-z]*.py")):
        source = path.read_text(encoding="utf-8")
        if "\ndef command(" in source or "\ncommand = " in source:
            yield path.stem, (ast.get_docstring(ast.parse(source)) or "").partition("\n")[0]
