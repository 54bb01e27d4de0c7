import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from streamer.cli import main
from streamer.errors import SettingsError
from streamer.replay import pool
from streamer.replay.find_files import ReplayTask, find_files, tasks_for
from tests.daemon.rig import PATIENCE, STREAMER, until, wave

QUICK = ["--effort", "fast", "--horizon", "3"]
ODD = "=[red]{name}<b>\x1b[2J.csv"
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def write(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    x = wave(rows)
    pd.DataFrame({"t": np.arange(rows) / 4, "u": x[:, 1], "y": x[:, 0]}).to_csv(path, index=False)


def touch(*names):
    for path in map(Path, names):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("1\n")


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_each_file_gets_what_it_would_alone_and_a_bad_one_its_cause(capsys):
    good = [f"runs/{ODD}", "runs/a.csv", "runs/day2/a.csv"]
    for name, rows in zip(good, (300, 500, 400), strict=True):
        write(Path(name), rows)
    Path("runs/bad.csv").write_text("no numbers\n")
    flags = ["--json", "--out", "runs/out/{name}.parquet", "--report", "pages", *QUICK]

    assert main(["replay", "runs", "absent.csv", "--workers", "2", *flags]) == 2

    files = {each.pop("file"): each for each in json.loads(capsys.readouterr().out)["files"]}
    assert list(files) == [*good[:2], "runs/bad.csv", good[2], "absent.csv"]
    assert files["runs/bad.csv"]["error"].startswith("Cannot read runs/bad.csv. It has no rows")
    assert "No such file" in files["absent.csv"]["error"]
    for name in good:
        assert main(["replay", name, "--json", "--out", "alone.parquet", *QUICK]) == 0
        alone = json.loads(capsys.readouterr().out) | {"error": None}
        assert {"file": name} | files[name] == alone
        own = Path(name).relative_to("runs")
        written = Path("runs/out", own).with_suffix(".parquet")
        assert written.read_bytes() == Path("alone.parquet").read_bytes()
        assert Path("pages", own).with_suffix(".html").exists()

    write(Path("runs/a.csv"), 499)
    Path("runs/bad.csv").unlink()
    again = ["replay", "runs", "--workers", "1", "--expect", "runs/out/{name}.parquet", *QUICK]
    assert main(again) == 1
    out, err = capsys.readouterr()
    lines = [line for line in out.splitlines() if line.startswith("runs")]
    assert ["Failed a check" in line for line in lines] == [False, True, False]
    assert lines[0].startswith("runs/=[red]{name}<b>\\x1b[2J.csv")
    assert "runs/a.csv: The results differ from runs/out/a.parquet" in err


def test_folders_and_patterns_give_each_recording_once():
    touch("d/run10.csv", "d/run2.csv", "d/in/x.npy", "d/.hidden", "d/~$open.xlsx", "d/README.md")
    touch("d/[1].csv", "d/state/.locks/0", "d/state/streams/b/topic.txt", "d/state/streams/b/c.npz")
    touch(*(f"d/state/streams/a/{name}" for name in ("1.journal", "2.journal", "checkpoint.npz")))
    Path("d/old.csv").write_text('"seq","t","horizon","target_t"\n')
    Path("d/in/back").symlink_to("..")

    def names(*arguments):
        return [path.as_posix() for path in find_files(list(map(Path, arguments))).files]

    runs = ["d/run2.csv", "d/run10.csv"]
    assert names("d") == ["d/[1].csv", "d/in/x.npy", *runs, "d/state/streams/a"]
    assert find_files([Path("d")]).left_out == [Path("d/README.md"), Path("d/old.csv")]
    assert names("d/run*.csv", "d/in/../run2.csv", "d/[1].csv") == [*runs, "d/[1].csv"]
    assert find_files([Path("d/*.wav")]).refused == {
        Path("d/*.wav"): "No recording matches d/*.wav."
    }
    ones = [find_files([Path(name)]).is_one for name in ("d/run2.csv", "d/state", "d/run2*", "d")]
    assert ones == [True, True, False, False]


def test_no_result_overwrites_another_or_an_input():
    touch(*(names := ["d/a.csv", "d/a.npy", "d/A.csv", "d/a.csv.gz", "d/b.csv", "d/e/b.csv"]))
    files = list(map(Path, names))

    def outs(out, **more):
        return [
            task.out.as_posix()
            for task in tasks_for(files, ReplayTask(Path(), out=Path(out), **more))
        ]

    assert len({name.lower() for name in outs("o")}) == len(files)
    assert outs("o")[-2:] == ["o/b.csv", "o/e/b.csv"]
    for words, out, more in [
        ("is an input", "d", {}),
        ("such as --out 'all/{name}.csv'", "all.csv", {}),
        ("written twice", "o/{name}", {"report": Path("o/{name}")}),
        ("is an input", "d/{name}.x", {"expect": Path("d/{name}.x")}),
    ]:
        with pytest.raises(SettingsError, match=words):
            outs(out, **more)


@pytest.fixture
def ctrl_c():
    """A shell ignores SIGINT in a background job. Children inherit that, but not a handler."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def children(pid):
    tasks = Path(f"/proc/{pid}/task").iterdir()
    return [int(child) for task in tasks for child in (task / "children").read_text().split()]


@on_linux
def test_a_worker_that_dies_loses_only_its_own_file():
    write(Path("long.csv"), 20_000)
    write(Path("short.csv"), 300)
    tasks = [
        ReplayTask(Path(f"{name}.csv"), settings={"effort": "fast"}, out=Path(f"{name}.parquet"))
        for name in ("long", "short")
    ]

    def kill_the_first(index, share):
        for part in Path().glob(".long.*.part"):
            os.kill(int(part.name.split(".")[-2]), signal.SIGKILL)

    first, second = pool.replay_here(tasks, 1, kill_the_first)
    assert "ended with status -9" in first["error"]
    assert second["rows"] == 300
    assert sorted(os.listdir()) == ["long.csv", "short.csv", "short.parquet"]  # noqa: PTH208


@on_linux
@pytest.mark.usefixtures("ctrl_c")
def test_no_process_or_half_written_file_is_left_behind():
    np.save("a.npy", wave(1_000_000))
    command = [*STREAMER, "replay", "*.npy", "--out", "o", "--every", "1000"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            until(lambda: list(Path().glob("o/.*.part")))
            (worker,) = children(process.pid)
        finally:
            process.send_signal(signal.SIGINT)
        assert process.wait(PATIENCE) == 130
        assert not Path(f"/proc/{worker}").exists()
        assert "Traceback" not in process.stderr.read()
    assert not list(Path("o").iterdir())


@on_linux
@pytest.mark.usefixtures("ctrl_c")
def test_a_cluster_gives_the_same_results_and_is_left_idle(dask_cluster, tmp_path, capsys):
    write(Path("runs/a.csv"), 500)
    Path("runs/bad.csv").write_text("no numbers\n")
    there = ["replay", "--scheduler", dask_cluster.address, "--json", "--out", "o"]
    done = dask_cluster.streamer(*there, "runs", *QUICK, cwd=tmp_path)

    good, bad = json.loads(done.stdout)["files"]
    assert (done.returncode, bad["error"][:26]) == (2, "Cannot read runs/bad.csv. ")
    assert main(["replay", "runs/a.csv", "--json", "--out", "alone.csv", *QUICK]) == 0
    assert good == json.loads(capsys.readouterr().out) | {"error": None}
    assert Path("o/a.csv").read_bytes() == Path("alone.csv").read_bytes()

    np.save("long.npy", wave(2_000_000))
    process = dask_cluster.start(*STREAMER, *there, "long.npy", "--every", 1000, cwd=tmp_path)
    until(lambda: list(Path().glob("o/.*.part")))
    process.send_signal(signal.SIGINT)
    assert process.wait(PATIENCE) == 130
    until(lambda: not any(children(worker.pid) for worker in dask_cluster.workers))
    assert [path.name for path in Path("o").iterdir()] == ["a.csv"]
