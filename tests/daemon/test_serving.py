"""Samples in and results out, over real sockets."""

import subprocess
import sys
from itertools import pairwise

import msgpack
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from streamer import Stream
from streamer.daemon.sources.schemes import SOURCES
from streamer.daemon.sources.threaded import ThreadedSource
from streamer.formats.wire import samples as wire
from tests.daemon.rig import PATIENCE, Process, until, wave


def column(rows, name):
    return np.array([row[name] for row in rows], float)


def test_each_topic_is_a_stream_with_its_own_settings(rig, tmp_path):
    config = tmp_path / "streamer.toml"
    config.write_text('horizon = 3\n[topics."long*"]\nhorizon = 7\n')
    daemon = rig(config=config)
    short = daemon.learn("short", wave(5), names=["a", "b"], dt=0.5, seq=100)
    long = daemon.learn("longer", 1.5, t=12.0)
    assert np.shape(short["forecast"]) == (3, 2)
    assert (short["seq"], short["names"], short["dt"]) == (104, ["a", "b"], 0.5)
    assert np.shape(long["forecast"]) == (7, 1)
    assert (long["seq"], long["t"], long["x"], long["names"]) == (0, 12.0, [1.5], ["x1"])


def test_lossless_gives_the_numbers_of_push_however_the_rows_are_cut(rig):
    data, daemon = wave(2_500, 3), rig(lossless=True)
    x, u, t = data[:, :2], data[:, 2:], 0.1 * np.arange(len(data))
    cuts = [0, *range(1, 60), 61, 300, 2_000, len(x)]
    for start, stop in pairwise(cuts):
        daemon.publisher.send("a", x[start:stop], u[start:stop], t[start:stop], dt=0.1)
    daemon.publisher.end("a")
    rows, expected = daemon.results_to_end("a"), Stream(dt=0.1).push(x, u, t)
    for name in ("seq", "t", "forecast", "lower", "upper", "f", "gu", "g"):
        assert_array_equal(column(rows, name), getattr(expected, name))
    assert [row["status"] for row in rows] == expected.status.tolist()
    assert daemon.next(lambda message: True) == {"end": True, "seq": len(x)}


def test_an_error_code_and_a_shift_are_named_on_the_wire(rig):
    x, daemon = wave(1_500), rig(lossless=True)
    x[900:910, 0] = -9999
    x[1_200:, 1] += 50
    daemon.publisher.send("a", x)
    daemon.publisher.end("a")
    rows = daemon.results_to_end("a")
    assert daemon.event("retracted")["data"]["samples"] == 10
    assert daemon.event("level-shift")["data"]["channel"] == "x2"
    assert {row["status"] for row in rows[902:910]} == {"adapting"}
    assert np.abs(column(rows, "forecast")[1_204:-1, 0] - x[1_205:]).max() < 0.1


def test_lossless_learns_nothing_until_it_has_a_subscriber(rig):
    daemon = rig(lossless=True, listen=False)
    daemon.publisher.send("a", wave(10))
    daemon.publisher.send_frames("a", b"\xc1")
    daemon.publisher.end("a")
    until(lambda: daemon.status("a").get("messages") == 3)
    assert daemon.status("a")["samples"] == 0
    daemon.listen()
    assert [row["seq"] for row in daemon.results_to_end("a")] == list(range(10))
    assert daemon.event("malformed")["topic"] == "a"


def test_every_picks_rows_by_the_publishers_count(rig):
    daemon = rig(every=4)
    daemon.publisher.send("a", wave(10), seq=5)
    daemon.publisher.end("a")
    assert [row["seq"] for row in daemon.results_to_end("a")] == [7, 11]


def test_a_malformed_message_is_counted_and_reported_and_the_next_is_served(rig):
    daemon = rig()
    daemon.learn("a", [1, 2])
    for payload in (b"\xc1", b'{"x": 1}', msgpack.packb({"x": "text"})):
        daemon.publisher.send_frames("a", payload)
        assert daemon.event("malformed")["topic"] == "a"
    daemon.publisher.socket.send(b"a frame alone")
    assert "two frames" in daemon.event("malformed")["message"]
    assert daemon.learn("a", [3, 4])["seq"] == 1
    assert daemon.status("a")["malformed"] == 3
    assert daemon.status()["totals"]["malformed"] == 4


def test_a_bad_plan_costs_the_plan_and_not_the_samples(rig):
    daemon = rig(horizon=4)
    assert daemon.learn("a", 1, 0, u_plan=np.zeros((4, 1)))["assumed"] == "plan"
    result = daemon.learn("a", 2, 0, u_plan=np.zeros((4, 3)))
    assert (result["seq"], result["assumed"]) == (1, "forecast")
    assert "plan" in daemon.event("malformed")["message"]


def test_a_stray_message_of_another_width_costs_the_stream_nothing(rig):
    daemon = rig()
    daemon.learn("a", wave(50))
    daemon.publisher.send_fields("a", {"x": [1, 2, 3]})
    assert "3 channels" in daemon.event("shape")["message"]
    assert daemon.learn("a", [0, 0])["seq"] == 50
    status = daemon.status("a")
    assert (status["learnt"], status["malformed"]) == (51, 1)


@pytest.mark.parametrize(
    "changed", [{"x": [1, 2, 3]}, {"names": ["b", "a"]}, {"dt": 0.2}, {"u": 1.0}], ids=str
)
def test_a_lasting_change_of_shape_starts_a_stream_and_the_old_one_can_return(rig, changed):
    daemon, usual = rig(), {"x": [0, 0], "names": None, "dt": 0.1}
    daemon.learn("a", wave(50), names=["a", "b"], dt=0.1)
    for _ in range(3):
        daemon.publisher.send("a", **usual | changed)
    daemon.result("a", seq=52)
    daemon.event("replaced")
    assert daemon.status("a")["learnt"] == 3
    daemon.learn("a", wave(20), names=["a", "b"], dt=0.1)
    assert daemon.status("a")["learnt"] >= 70


def test_a_message_without_its_inputs_has_missing_inputs(rig):
    daemon = rig()
    daemon.learn("a", wave(20), np.ones(20))
    assert daemon.learn("a", wave(20))["input_names"] == ["u1"]


def test_a_new_run_restarts_the_stream(rig, monkeypatch):
    restarts, restart = [], Stream.restart
    monkeypatch.setattr(
        Stream, "restart", lambda self: (restarts.append(self.count), restart(self))
    )
    daemon = rig()
    daemon.learn("a", wave(30))
    daemon.learn("a", wave(10))
    daemon.publisher.restart()
    assert daemon.learn("a", wave(5))["seq"] == 4
    assert restarts == [40]


def test_a_fault_in_one_stream_leaves_the_others_running(rig, monkeypatch):
    daemon, push = rig(), Stream.push
    daemon.learn("good", 1)
    monkeypatch.setattr(
        Stream, "push", lambda self, x, *a, **k: 1 / 0 if x[0, 0] == 13 else push(self, x, *a, **k)
    )
    daemon.publisher.send("bad", 13)
    assert "ZeroDivisionError" in daemon.event("failed")["message"]
    assert daemon.learn("good", 2)["seq"] == 1
    assert daemon.learn("bad", 1)["seq"] == 1


def test_a_new_transport_needs_only_a_class_and_a_row_in_the_table(rig, monkeypatch):
    class Counting(ThreadedSource):
        def __init__(self, options, network):
            super().__init__(options.endpoint, network)

        def work(self):
            for k in range(5):
                self.send([b"count", wire.pack({"x": k})])
            self.stopping.wait()

    monkeypatch.setitem(SOURCES, "count", Counting)
    assert rig(source="count://", lossless=True).result("count", seq=4)["seq"] == 4


TEN_LINES = """
import math, sys, msgpack, zmq
out, back = zmq.Context.instance().socket(zmq.XPUB), zmq.Context.instance().socket(zmq.SUB)
back.subscribe(b"forecast/wave"); back.connect(sys.argv[2])
out.connect(sys.argv[1]); out.recv()
for k in range(300):
    out.send_multipart([b"wave", msgpack.packb({"x": math.sin(k / 9)})])
    result = msgpack.unpackb(back.recv_multipart()[1]) if back.poll(1000) else None
print(result["seq"], result["forecast"][4][0] - math.sin(304 / 9))
"""


def test_ten_lines_of_pyzmq_get_forecasts_from_the_command_and_sigterm_ends_it():
    with Process("--bind-source", source="tcp://127.0.0.1:*", listen=False) as daemon:
        endpoints = daemon.endpoints["sources"][0], daemon.endpoints["publish"]
        command = [sys.executable, "-c", TEN_LINES, *endpoints]
        seq, error = subprocess.check_output(command, timeout=PATIENCE).split()
        assert int(seq) == 299
        assert abs(float(error)) < 0.05  # persistence is out by 0.3
        assert daemon.terminate() == 0
        assert daemon.logged("stopped")["data"]["samples"] == 300
