import os
import subprocess
import sys
import time

import psutil
import pytest

from streamer import SettingsError
from streamer.child_process import ChildError, ChildProcess, report_progress
from tests.daemon.rig import until

ACT = "tests.daemon.test_child_process:act"


def act(what):
    print("a stray line")
    os.write(1, b"and another\n")
    report_progress(what)
    if what == "mistake":
        raise SettingsError("Mend it.")
    if what == "bug":
        raise KeyError(3)
    if what == "exit":
        sys.exit("It had to.")
    if what == "crash":
        os._exit(7)
    if what == "hang":
        time.sleep(3_600)
    return os.getpid()


def test_a_child_reports_progress_and_errors_and_outlives_them():
    child, seen = ChildProcess(ACT), []
    for what, message in (("mistake", "Mend it."), ("bug", "KeyError: 3")):
        with pytest.raises(ChildError) as raised:
            child.call(what)
        assert (str(raised.value), raised.value.status) == (message, None)
    assert (child.call("pid", on_progress=seen.append), seen) == (child.pid, ["pid"])
    with pytest.raises(ChildError, match="ended with status 7"):
        child.call("crash")
    with pytest.raises(ChildError, match="ended with status 7"):
        child.call("pid")


def test_a_child_that_exits_says_why():
    child = ChildProcess(ACT)
    child.send("exit")
    until(lambda: not child.is_running)
    assert child.end() == "It had to."


def test_a_busy_child_ends_when_its_parent_is_killed():
    script = f"""
from streamer.child_process import ChildProcess
child = ChildProcess({ACT!r})
child.call("hang", on_progress=lambda _: print(child.pid, flush=True))
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        child = psutil.Process(int(parent.stdout.readline()))
        parent.kill()
    until(lambda: not child.is_running() or child.status() == "zombie")
