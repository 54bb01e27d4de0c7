"""Recipes whose publisher is a stand-in."""

import json
import struct
import subprocess
import sys

import msgpack
import numpy as np
import pytest
import zmq
from numpy.testing import assert_allclose

from streamer.sockets import FREE_PORT
from streamer.testing import RunningDaemon
from tests.formats.decoders.messages import open_ephys
from tests.integrations.recipes import DOCS, PATIENCE, error_ratio, follow, signal


@pytest.fixture
def bound():
    """`bound(kind)`: a socket on a free port, and its endpoint."""
    context, sockets = zmq.Context(), []

    def bind(kind=zmq.XPUB):
        sockets.append(socket := context.socket(kind))
        socket.rcvtimeo, socket.sndhwm = 1000 * PATIENCE, 0
        socket.bind(FREE_PORT)
        return socket, socket.last_endpoint.decode()

    yield bind
    context.destroy(linger=0)


@pytest.fixture
def run(bound, tmp_path):
    def send_and_collect(title, messages, topic, count=700):
        socket, endpoint = bound()
        with follow(title, tmp_path, endpoint) as daemon:
            socket.recv()
            for frames in messages:
                socket.send_multipart(frames)
            rows = daemon.results(topic, count)
        assert error_ratio(rows) < 0.2
        return rows

    return send_and_collect


def test_json(run):
    trees = (
        {"stamp": 1710374340125 + 50 * k, "oven": {"temp": [a, b], "door": 0}, "heater": u}
        for k, (a, b, u) in enumerate(signal(700, 3).tolist())
    )
    last = run("JSON", ([b"kitchen", json.dumps(tree).encode()] for tree in trees), "kitchen")[-1]
    assert (last["names"], last["input_names"]) == (["top", "bottom"], ["heater"])
    assert last["t"] == pytest.approx(1710374340.125 + 699 * 0.05, abs=1e-6)


def test_msgpack_numpy(run):
    encode = pytest.importorskip("msgpack_numpy").encode
    x = signal(700, 2).astype("f4")
    messages = ([b"daq", msgpack.packb({"data": b.T}, default=encode)] for b in np.split(x, 7))
    rows = run("msgpack-numpy", messages, "daq")
    assert_allclose([row["x"] for row in rows], x)
    assert rows[-1]["dt"] == 0.001


def test_labview(run):
    x = signal(700)
    messages = ([struct.pack(">i", 100) + b.astype(">f8").tobytes()] for b in np.split(x, 7))
    assert_allclose([row["x"] for row in run("LabVIEW", messages, "rig")], x)


def test_matlab(run):
    x = signal(700, 2)
    rows = run("MATLAB", ([block.tobytes("F")] for block in np.split(x, 7)), "rig")
    assert_allclose([row["x"] for row in rows], x)


def test_open_ephys(run):
    x = signal(24_000, 3, step=0.2 / 30)
    hum = np.sin(0.9 * np.arange(24_000))[:, None]
    messages = (m for k in range(0, 24_000, 640) for m in open_ephys((x + hum)[k : k + 640], k))
    rows = run("Open Ephys", messages, "probe")
    assert (rows[-1]["names"], rows[-1]["dt"]) == (["CH1", "CH3"], pytest.approx(0.001))
    assert_allclose(
        [row["x"] for row in rows], [x[30 * row["seq"], ::2] for row in rows], atol=0.02
    )


def test_pupil_through_blinks_and_a_restart_on_another_port(bound, tmp_path):
    remote, endpoint = bound(zmq.ROUTER)
    gaze = 0.5 + 0.2 * signal(1400, 2)

    def serve(first):
        backbone, address = bound()
        while not backbone.poll(10):
            if remote.poll(0):
                *envelope, question = remote.recv_multipart()
                assert question == b"SUB_PORT"
                remote.send_multipart([*envelope, address.rpartition(":")[2].encode()])
        assert backbone.recv() == b"\1gaze"
        for k in range(first, first + 700):
            blinks = 200 <= k < 210
            datum = {"norm_pos": [9, 9] if blinks else gaze[k].tolist(), "timestamp": 4e3 + k / 120}
            datum |= {"confidence": 0.1 if blinks else 0.98, "base_data": [{"diameter": 30.5}]}
            topic = "gaze.3d.1." if blinks else "gaze.3d.01."
            backbone.send_multipart([topic.encode(), msgpack.packb(datum | {"topic": topic})])
        return backbone

    with follow("Pupil Core", tmp_path, endpoint) as daemon:
        backbone = serve(0)
        rows = daemon.results("gaze", 700)
        backbone.close()
        serve(700)
        rows += daemon.results("gaze", 700)
    assert rows[-1]["names"] == ["x", "y"]
    assert max(row["x"][0] for row in rows) < 1.5
    assert error_ratio(rows) < 0.2


def test_plotjuggler(tmp_path):
    section = (DOCS / "sources.md").read_text("utf-8").split("### PlotJuggler")[1]
    (path := tmp_path / "lab.toml").write_text(section.split("```")[1].removeprefix("toml"))
    with RunningDaemon(path, effort="fast") as daemon:
        socket = daemon.subscriber.socket
        socket.subscribe(b"flat/")
        socket.rcvtimeo = 1000 * PATIENCE
        series = {}
        # Subscriptions arrive in their own time, so send until 700 samples have been seen.
        for start in range(0, 5000, 100):
            daemon.send("oven", signal(100, first=start), dt=0.5, names=["temp"])
            seq = None
            while seq != start + 99:
                topic, payload = socket.recv_multipart()
                fields = json.loads(payload, parse_constant=pytest.fail)
                seq = fields.get("seq") if topic == b"forecast/oven" else None
                series.setdefault(topic, {})[fields["t"]] = fields
            if len(series.get(b"flat/oven/now", ())) >= 700:
                break
    now, ahead = series[b"flat/oven/now"], series[b"flat/oven/10"]
    times = list(now)[-100:]
    assert_allclose(
        [ahead[t]["forecast"]["temp"] for t in times],
        [now[t]["x"]["temp"] for t in times],
        atol=0.1,
    )


def test_every_output_form_holds_the_same_results():
    found = {}
    for output in ("msgpack", "json", "binary"):
        with RunningDaemon(output=output, horizon=3, members=True, effort="fast") as daemon:
            daemon.send("a", signal(120, 2), signal(120))
            found[output] = daemon.results("a", 120)
            assert daemon.event("started")["topic"] == "a"
    for k in (0, -1):
        plain, text, binary = (rows[k] | {"lag": 0} for rows in found.values())
        assert plain == text
        assert plain.keys() == binary.keys()
        for key in ("forecast", "lower", "upper"):
            assert_allclose(binary.pop(key), np.array(plain.pop(key), float), rtol=0)
        for name, values in plain.pop("members").items():
            assert_allclose(binary["members"][name], np.array(values, float), rtol=0)
        assert plain == {key: binary[key] for key in plain}


def test_inputs_from_another_source_in_another_format(bound):
    (plant, first), (driver, second) = bound(), bound()
    sources = [{"endpoint": first}, {"endpoint": second, "format": "json", "topic": "drive"}]
    with RunningDaemon(source=sources, join="plant=drive", effort="fast") as daemon:
        plant.recv(), driver.recv()
        for k in range(40):
            plant.send_multipart([b"plant", msgpack.packb({"x": np.sin(k), "t": float(k)})])
        for k in range(0, 41, 4):
            driver.send_json({"time": k, "volts": k / 4})
        rows = daemon.results("plant", 40)
    assert [row["u"] for row in rows] == [[k // 4] for k in range(40)]
    assert rows[-1]["input_names"] == ["volts"]


def test_the_fixture_as_the_docs_use_it(tmp_path):
    example = (DOCS / "testing.md").read_text("utf-8").split("```python\n")[1].split("```")[0]
    (tmp_path / "test_mine.py").write_text(example)
    command = [sys.executable, "-m", "pytest", "-q", "-p", "streamer.testing"]
    ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "1 passed" in ran.stdout, ran.stdout + ran.stderr
