"""`streamer watch` in tmux, and into a pipe."""

import re
import shlex
import subprocess

import pytest

from streamer.client import Publisher
from streamer.sockets import FREE_PORT
from tests.daemon.rig import STREAMER, until, wave
from tests.views.browser import free_endpoints, program, running, simulator

HOSTILE = "a\x1b]0;taken\x07\x1b[2J\r\nb[red]"
SHOWN = r"a\x1b]0;taken\x07\x1b[2J\r\nb[red]"


class Tmux:
    """A server of its own, with one pane."""

    def __init__(self, folder):
        self._command = [program("tmux"), "-u", "-f", "/dev/null", "-S", "socket"]
        self._folder = folder

    def __call__(self, *arguments):
        command = [*self._command, *map(str, arguments)]
        return subprocess.check_output(command, cwd=self._folder, encoding="utf-8")

    def start(self, *arguments, encoding="utf-8"):
        env = ["env", "-u", "COLUMNS", "-u", "LINES", f"PYTHONIOENCODING={encoding}"]
        command = shlex.join([*env, *STREAMER, *arguments])
        script = f"trap : INT; {command}; echo status $?; stty -a | grep -o ' .\\?echo '; sleep 300"
        self("new-session", "-d", "-x", 80, "-y", 24, "sh", "-c", script)

    @property
    def screen(self):
        return self("capture-pane", "-p")

    def shows(self, *patterns):
        def found():
            screen = self.screen
            return all(re.search(pattern, screen) for pattern in patterns) and screen

        return until(found)


@pytest.fixture
def tmux(tmp_path):
    terminal = Tmux(tmp_path)
    yield terminal
    terminal("kill-server")


def test_the_panel_draws_answers_keys_and_gives_the_terminal_back(tmux, rig):
    (source,) = free_endpoints(1)
    daemon = rig(source=source)
    tmux.start("watch", daemon.endpoints["publish"], "--control", daemon.endpoints["control"])
    tmux.shows("Waiting for samples")
    with simulator("duffing", source, "--rate", 500):
        scores = r"\n +20 +\S+ +\S+ +\S+ +\d+%"
        first = tmux.shows("duffing +ok", r"\d/s +lag", "[⠁-⣿]{3}", scores, "x2' = ", "q quit")
        assert re.search(r"f and g\*u: (ok|weak)", first)
        until(lambda: tmux.screen != first)
        tmux("send-keys", "c", "h", "Space")
        paused = tmux.shows("x2 +━ forecast 1 before", "PAUSED")
        tmux("resize-window", "-x", 120, "-y", 40)
        larger = tmux.shows("─{100}", "q quit")
        assert len({re.search(r"sample \S+", screen)[0] for screen in (paused, larger)}) == 1
        tmux("send-keys", "Space")
        daemon.stop()
        tmux.shows("Disconnected from the daemon")
    tmux("send-keys", "q")
    assert "times better" in tmux.shows("status 0\n +echo")


def test_control_characters_in_names_stay_text_on_an_ascii_terminal(tmux, rig):
    daemon = rig()
    tmux.start("watch", daemon.endpoints["publish"], encoding="ascii")
    until(lambda: daemon.wants_samples)
    for topic in (HOSTILE, "z"):
        daemon.learn(topic, wave(300), names=[HOSTILE, "y"])
    screen = tmux.shows("1 of 2 streams", "sample 299", "ooo")
    assert screen.count(SHOWN) >= 3 and screen.isascii()
    assert "taken" not in tmux("display-message", "-p", "#{pane_title}")
    tmux("send-keys", "s")
    tmux.shows("2 of 2 streams")
    tmux("send-keys", "C-c")
    tmux.shows("status 0\n +echo")


def test_a_pipe_gets_plain_lines(rig):
    daemon = rig()
    with running(*STREAMER, "watch", daemon.endpoints["publish"], stdout=subprocess.PIPE) as watch:
        until(lambda: daemon.wants_samples)
        for row in wave(60):
            daemon.learn(HOSTILE, row)
        lines = []
        for line in watch.stdout:
            lines.append(line)
            if "sample 59" in line:
                break
        watch.terminate()
        output = "".join(lines) + watch.stdout.read()
        assert watch.wait() == 0
    assert f"{SHOWN}: started: A new stream" in output
    assert re.search(r"1 ahead \S+ against \S+", lines[-1])
    assert "\x1b" not in output and "\x07" not in output


def test_an_endpoint_that_is_not_a_daemons_is_named():
    with (
        Publisher(FREE_PORT) as other,
        running(*STREAMER, "watch", other.endpoint, stdout=subprocess.PIPE) as watch,
    ):
        assert other.wait("forecast/a", 120)
        other.send("forecast/a", 1.0)
        assert any("is not a daemon's results" in line for line in watch.stdout)
