"""The tutorial works from start to end, but for the install of the service."""

import re
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest import mock

import pytest

import sims.cli
import streamer.cli
from streamer import Controller
from tests.docs.pages import ROOT, code_blocks, run_python, shell_commands
from tests.docs.ports import free_endpoints, redirected

PAGE = ROOT / "docs" / "tutorial.md"
PATIENCE = 240
NUMBER = re.compile(r"(?<![\w.])-?\d+(?:\.\d+)?")


@contextmanager
def process(words, endpoints, **options):
    """`streamer run` takes over the signals, so it gets a process of its own."""
    command = [sys.executable, str(Path(__file__).with_name("ports.py")), ",".join(endpoints)]
    with subprocess.Popen([*command, *words[1:]], **options) as child:
        try:
            yield child
        finally:
            child.terminate()


def run_command(words, endpoints, stack):
    if words[:2] != ["streamer", "run"]:
        main = {"streamer": streamer.cli.main, "streamer-sim": sims.cli.main}[words[0]]
        assert main(words[1:]) == 0, words
    elif "--check" in words:
        with process(words, endpoints, stdout=subprocess.PIPE, text=True) as child:
            print(child.communicate(timeout=PATIENCE)[0])
        assert child.returncode == 0
    else:
        stack.enter_context(process(words, endpoints))
        with Controller(timeout=PATIENCE) as daemon:
            daemon.request("health")


def is_among(shown, printed):
    """Whether a line was printed with the same words, and with numbers within 5%."""

    def parts(line):
        return NUMBER.sub("#", line).split(), [float(number) for number in NUMBER.findall(line)]

    words, numbers = parts(shown)
    return (words, pytest.approx(numbers, rel=0.05)) in map(parts, printed.splitlines())


def test_every_step_runs_and_prints_what_is_shown(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "120")
    endpoints, printed, is_live = free_endpoints(), "", False
    with redirected(endpoints), ExitStack() as stack:
        for block in code_blocks(PAGE):
            if block.language == "sh" and "systemctl" not in block.code:
                for words in shell_commands(block.code):
                    run_command(words, endpoints, stack)
            elif block.language == "python":
                with mock.patch("time.sleep"):  # it waits for each result, so it needs no pace
                    run_python(PAGE, block, {})
                is_live = True
            elif block.language == "toml":
                Path("streamer.toml").write_text(block.code, "utf-8")
                is_live = False
            elif block.language == "text" and is_live:
                assert printed  # what a live daemon has learnt depends on when its searches end
            elif block.language == "text":
                shown = filter(None, block.code.splitlines())
                assert [line for line in shown if not is_among(line, printed)] == [], printed
            printed = capsys.readouterr().out
    assert "The members' weights" in Path("pendulum.html").read_text("utf-8")
