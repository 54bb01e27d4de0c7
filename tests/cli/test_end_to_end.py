"""The commands as users run them, each in a process of its own."""

import os
import re
import shutil
import site
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from sims import simulate
from streamer.cli import main
from streamer.sockets import FREE_PORT
from tests.daemon.rig import PATIENCE, STREAMER, Process, streamer, wave

ROOT = Path(__file__).parents[2]
NOBODY = 65534


def assert_demo_beats_persistence(output):
    assert "Compiling" in output
    rows = re.findall(r"^ +(1|5|20) +(\S+) +(\S+) +\S+ +\S+ *$", output, re.MULTILINE)
    assert [steps for steps, _, _ in rows] == ["1", "5", "20"], output
    assert all(float(ours) < float(persistence) for _, ours, persistence in rows), output


def test_the_demo_shows_forecasts_beating_persistence():
    demo = streamer("demo", "--seconds", 4)
    assert (demo.returncode, demo.stderr) == (0, "")
    assert_demo_beats_persistence(demo.stdout)


def test_the_demo_passes_on_a_mistake_that_its_simulator_finds(capsys, monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *_: None)
    assert main(["demo", "dufing"]) == 2
    assert "duffing" in capsys.readouterr().err


def test_publish_through_run_gives_exactly_the_numbers_of_replay(rig, tmp_path):
    data, file, out = (
        simulate("duffing", 1_500, noise=0.01),
        tmp_path / "a.csv",
        tmp_path / "out.csv",
    )
    columns = {"t": data.t, "x": data.x[:, 0], "v": data.x[:, 1], "u": data.u[:, 0]}
    pd.DataFrame(columns).to_csv(file, index=False)
    assert main(["replay", str(file), "--out", str(out)]) == 0
    replayed = pd.read_csv(out, dtype=str)

    daemon = rig(lossless=True)
    daemon.publisher.close()  # which leaves the daemon waiting on a free port
    published = streamer("publish", file, "--bind", daemon.publisher.endpoint, "--lossless")
    assert published.returncode == 0, published.stderr
    rows = daemon.results_to_end("a")
    for name in ("forecast", "lower", "upper"):
        live = np.array([row[name] for row in rows], float)[:, :, 1].ravel()
        np.testing.assert_array_equal(live, [float(text) for text in replayed[f"{name}_v"]])


def test_a_port_in_use_is_explained_and_other_ports_clash_on_nothing(rig):
    first, second = rig(), rig()
    assert first.endpoints["control"] != second.endpoints["control"]
    third = streamer(
        "run", "--source", first.publisher.endpoint, "--publish", first.endpoints["publish"]
    )
    assert third.returncode == 2
    assert "already in use" in third.stderr and "Traceback" not in third.stderr


@pytest.mark.skipif(os.name != "posix", reason="sends SIGTERM")
def test_sigterm_during_the_first_compile_ends_it_cleanly(tmp_path):
    command = [*STREAMER, "run", "--source", FREE_PORT, "--bind-source", "--publish", FREE_PORT]
    env = os.environ | {"STREAMER_CACHE_DIR": str(tmp_path)}
    with subprocess.Popen(command, env=env, stderr=subprocess.PIPE, text=True) as daemon:
        said = daemon.stderr.readline()
        daemon.terminate()
        assert (daemon.wait(PATIENCE), daemon.stderr.read()) == (0, "")
    assert "compiles" in said


def unprivileged_python(user):
    """An interpreter of this version that the user may run, with our packages on its path."""
    name = "python{}.{}".format(*sys.version_info)
    path = os.pathsep.join(site.getsitepackages())
    for python in filter(None, (sys.executable, shutil.which(name, path=os.defpath))):
        try:
            check = [python, "-c", "import zmq"]
            subprocess.run(check, env={"PYTHONPATH": path}, cwd="/", check=True, **user)
            return python, path
        except (OSError, subprocess.CalledProcessError):
            continue
    return pytest.skip("no other user may run this Python")


@pytest.mark.skipif(os.name != "posix", reason="needs Unix users")
def test_it_starts_unprivileged_from_a_read_only_install_with_no_home():
    user = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}
    python, libraries = unprivileged_python(user)
    with tempfile.TemporaryDirectory() as name:
        install, ignored = Path(name), shutil.ignore_patterns("__pycache__")
        shutil.copytree(ROOT / "streamer", install / "streamer", ignore=ignored)
        for path in (*install.rglob("*"), install):
            path.chmod(0o555)
        env = {"PYTHONPATH": f"{install}{os.pathsep}{libraries}", "HOME": str(install)}
        env["NUMBA_OPT"] = "0"  # with no cache it compiles everything, so compile quickly
        command, settings = [python, "-m", "streamer"], ["--model", "lssvm-paper"]
        with Process(*settings, command=command, env=env, cwd=install, **user) as daemon:
            assert daemon.learn("a", wave(5))["seq"] == 4
            assert daemon.terminate() == 0


@pytest.mark.skipif(not os.environ.get("STREAMER_TEST_INSTALL"), reason="needs uv and PyPI")
@pytest.mark.timeout(900)
@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_the_demo_runs_when_installed_outside_the_checkout(tmp_path, origin):
    def run(*command):
        env = os.environ | {"STREAMER_CACHE_DIR": str(tmp_path / "cache"), "PYTHONPATH": ""}
        return subprocess.check_output(command, cwd=tmp_path, env=env, text=True)

    package = f"git+{ROOT.as_uri()}"
    if origin == "wheel":
        run(sys.executable, "-m", "uv", "build", "--wheel", "--out-dir", tmp_path, ROOT)
        (package,) = tmp_path.glob("*.whl")
    run(sys.executable, "-m", "uv", "venv", "--python", sys.executable, "env")
    run(sys.executable, "-m", "uv", "pip", "install", "--python", "env", package)
    program = shutil.which(
        "streamer", path=tmp_path / "env" / ("bin" if os.name == "posix" else "Scripts")
    )
    assert_demo_beats_persistence(run(program, "demo", "--seconds", "10"))
