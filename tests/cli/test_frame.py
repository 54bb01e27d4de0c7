import subprocess
import sys
from typing import Any

import pytest
from cyclopts import App

from streamer.cli import _commands, main
from streamer.command_line import run_app
from streamer.console.flags import with_settings


def test_no_help_page_imports_numba():
    pages = [["--help"], *([name, "--help"] for name, _ in _commands())]
    script = f"""
import sys, streamer.cli, streamer.client
assert not any(streamer.cli.main(page) for page in {pages})
assert "numba" not in sys.modules
"""
    shown = subprocess.run([sys.executable, "-c", script], capture_output=True, encoding="utf-8")
    assert shown.returncode == 0, shown.stderr
    assert "--refit-every" in shown.stdout


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ([], {}),
        (
            ["--horizon", "5", "--order", "2", "--members"],
            {"horizon": 5, "order": 2, "members": True},
        ),
        (["--known-f", "-x2, min(x1, 0)"], {"known_f": ("-x2", "min(x1, 0)")}),
        (["--known-f", "x2", "--known-f", "0"], {"known_f": ("x2", "0")}),
        (["--known-f", '["x2", "-x1"]'], {"known_f": ("x2", "-x1")}),
    ],
)
def test_flags_give_only_the_settings_that_were_typed(flags, expected):
    seen = []

    @with_settings
    def command(*, settings: dict[str, Any]) -> None:
        seen.append(settings)

    assert run_app(App(default_command=command), flags) == 0
    assert seen == [expected]


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["rum"], "run"),
        (["run", "--horizn", "3"], "--horizon"),
        (["run", "--horizon", "0"], "greater than or equal to 1"),
        (["run", "no-such.toml"], "Cannot read no-such.toml"),
        (["ctl", "what-if"], "--u"),
    ],
)
def test_a_mistake_gives_status_2_and_advice(arguments, advice, capsys):
    assert main(arguments) == 2
    assert advice in capsys.readouterr().err
