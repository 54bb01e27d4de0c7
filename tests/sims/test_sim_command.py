import subprocess
import sys
from contextlib import contextmanager

import msgpack
import numpy as np
import pytest
import zmq
from numpy.testing import assert_array_equal

from sims import simulate
from sims.cli import main
from streamer import Publisher
from streamer.formats.wire import samples as wire
from tests.daemon.rig import FakeClock


@contextmanager
def running(*arguments):
    """A simulator process on a free loopback port, and a function that reads its next message."""
    command = [sys.executable, "-m", "sims", *arguments, "--bind", "tcp://127.0.0.1:*"]
    with (
        subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process,
        zmq.Context() as context,
        context.socket(zmq.SUB) as socket,
    ):
        try:
            socket.rcvtimeo, socket.linger = 60_000, 0
            socket.subscribe(b"")
            socket.connect(process.stderr.readline().split()[-1])

            def receive():
                topic, payload = socket.recv_multipart()
                return {"topic": topic, **msgpack.unpackb(payload)}

            yield process, receive
        finally:
            process.kill()


def test_a_late_subscriber_gets_every_sample_with_its_truth():
    options = ["--samples", "30", "--rate", "100", "--noise", "0.01", "--seed", "2"]
    with running("duffing", *options) as (process, receive):
        *rows, end = (receive() for _ in range(31))
        assert process.wait(60) == 0
    s = simulate("duffing", 30, noise=0.01, seed=2)
    for key, expected in {"x": s.x, "u": s.u, "true_f": s.f, "true_gu": s.gu}.items():
        assert_array_equal([row[key][0] for row in rows], expected)
    assert [row["seq"] for row in rows] == list(range(30))
    assert (end["topic"], end["end"], end["seq"]) == (b"duffing", True, 30)
    assert "f" not in rows[0]


def test_samples_are_sent_at_the_rate(monkeypatch):
    clock, sent_at = FakeClock(), []
    monkeypatch.setattr("sims.outputs.time", clock)
    monkeypatch.setattr(Publisher, "wait", lambda *_: True)
    monkeypatch.setattr(Publisher, "send", lambda *_, **__: sent_at.append(clock.now))
    assert main(["duffing", "--samples", "30", "--rate", "100", "--bind", "tcp://127.0.0.1:*"]) == 0
    assert sent_at == pytest.approx(np.arange(30) / 100)


def test_a_finite_example_sends_f_and_restarts_until_it_is_terminated():
    with running("riccati", "--dt", "0.25", "--topic", "one") as (process, receive):
        rows = [receive() for _ in range(6)]
        process.terminate()
        assert process.wait(60) == 0
    assert [row["t"] for row in rows] == [0, 0.25, 0.5, 0.75, 1, 0]
    assert rows[0]["run"] == rows[4]["run"] != rows[5]["run"]
    assert rows[3]["f"] == rows[3]["true_f"] and rows[3]["topic"] == b"one"


def test_a_file_holds_the_truth_only_on_request(tmp_path):
    path = tmp_path / "out.csv"
    arguments = ["lorenz", "--samples", "5000", "--set", "rho=35", "--out", str(path)]
    assert main(arguments) == 0
    s = simulate("lorenz", 5000, rho=35)
    assert path.read_text().startswith("t,x1,x2,x3,u\n")
    assert_array_equal(np.loadtxt(path, delimiter=",", skiprows=1), np.c_[s.t, s.x, s.u])

    assert main([*arguments, "--truth", "--channels", "x3"]) == 0
    assert path.read_text().startswith("t,x3,u,true_x_x3,true_f_x3,true_gu_x3\n")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["rosler"], "Did you mean 'rossler'"),
        (["lorenz", "--set", "rho"], "NAME=NUMBER"),
        (["lorenz", "--set", "seed=1"], "sigma, rho"),
        (["lorenz", "--channels", "y"], "x1, x2, x3"),
        (["lorenz", "--rate", "-1"], "--rate must"),
        (["lorenz", "--out", "."], "Cannot write"),
    ],
)
def test_a_mistake_exits_with_2_and_its_cause(arguments, words, capsys):
    assert main(arguments) == 2
    assert words in capsys.readouterr().err


def test_fault_switches_reach_the_wire():
    switches = ["--nan", "0.2", "--jitter", "0.1", "--lose", "0.2", "--block", "2"]
    with running("duffing", "--samples", "200", "--rate", "0", *switches) as (_, receive):
        blocks = []
        while "end" not in (message := receive()):
            blocks.append(wire.decode_message([message.pop("topic"), msgpack.packb(message)])[1])
    assert 60 < len(blocks) < 95
    assert 0.1 < np.isnan([block.x for block in blocks]).mean() < 0.3
    assert all(block.dt is None and len(block.t) == 2 for block in blocks)


def test_a_file_takes_faults_of_samples_but_not_of_messages(tmp_path, capsys):
    path = str(tmp_path / "uneven.csv")
    assert main(["duffing", "--out", path, "--samples", "300", "--uneven"]) == 0
    steps = np.diff(np.loadtxt(path, delimiter=",", skiprows=1)[:, 0])
    assert len(steps) == 299
    assert steps.mean() == pytest.approx(0.05, rel=0.1)
    assert steps.std() > 0.02
    assert main(["duffing", "--out", path, "--lose", "0.1"]) == 2
    assert "--lose acts on messages" in capsys.readouterr().err
