"""The ways in which ZeroMQ loses messages or hangs, each provoked over real sockets.

msgpack's traps are in tests/formats/test_wire.py.
"""

import os
import socket
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import numpy as np
import pytest
import zmq

from streamer import SettingsError, sockets
from streamer.client import Publisher, Subscriber
from streamer.formats.wire import samples as wire
from streamer.sockets import FREE_PORT
from tests.daemon.rig import PATIENCE, Process, until, wave

needs_ipc = pytest.mark.skipif(not zmq.has("ipc") or os.name != "posix", reason="needs ipc")


@pytest.fixture
def context():
    with zmq.Context() as context:
        yield context
        context.destroy(linger=0)


@pytest.fixture
def ipc():
    with tempfile.TemporaryDirectory() as folder:  # pytest's own are too long for a socket's path
        yield f"ipc://{folder}/socket"


def stalled_subscriber(context, endpoint, prefix=b""):
    stalled = context.socket(zmq.SUB)
    stalled.rcvhwm, stalled.rcvbuf = 1, 4_096
    stalled.subscribe(prefix)
    stalled.connect(endpoint)
    return stalled


@pytest.mark.parametrize("kind", [zmq.SUB, zmq.XPUB, zmq.ROUTER])
def test_dead_links_are_found_by_keepalive_and_nothing_is_conflated(context, kind):
    with sockets.new_socket(context, kind) as new:
        assert (new.heartbeat_ivl, new.conflate, new.tcp_keepalive) == (0, 0, 1)
        assert 0 < new.tcp_keepalive_idle + new.tcp_keepalive_intvl * new.tcp_keepalive_cnt < 10


def test_the_source_reconnects_after_an_oversized_frame(rig):
    daemon = rig()
    daemon.publisher.send_frames("a", bytes(wire.MAX_MESSAGE_BYTES + 1))
    assert "frame over" in daemon.event("source-error")["message"]
    until(lambda: daemon.status()["events"]["connected"] == 2)
    until(lambda: daemon.publisher.send("a", 1.0) or daemon.status("a").get("results"))


def test_the_source_reconnects_after_a_socket_of_the_wrong_type(rig):
    with zmq.Context() as context, context.socket(zmq.PUSH) as wrong:
        endpoint = sockets.attach(wrong, FREE_PORT, bind=True)
        daemon = rig(source=endpoint)
        assert "not a PUB socket" in daemon.event("source-error")["message"]
    with Publisher(endpoint) as daemon.publisher:
        assert daemon.publisher.wait("a", PATIENCE)
        assert daemon.learn("a", 1.0)["seq"] == 0


def test_thousands_of_subscriptions_survive_a_restart_of_the_publisher(rig):
    topics = [f"{n}-topic" for n in range(2_500)]
    with Publisher(FREE_PORT) as first:
        rig(publisher=first, subscribe=topics)
        assert first.wait(topics[-1], PATIENCE)
    with Publisher(first.endpoint) as second:
        assert all(second.wait(topic, PATIENCE) for topic in topics)


def test_a_publisher_that_waits_loses_nothing_to_a_slow_joiner():
    with Publisher(FREE_PORT) as publisher:
        assert not publisher.wait("forecast/a", timeout=0)
        with Subscriber(publisher.endpoint, "a") as subscriber:
            assert publisher.wait("forecast/a", PATIENCE)
            for k in range(500):
                publisher.send("forecast/a", k)
            assert [subscriber.receive(PATIENCE).data["x"] for _ in range(500)] == [*range(500)]


def test_the_end_marker_shows_a_lost_tail(rig):
    daemon = rig()
    daemon.learn("a", wave(40))
    daemon.publisher.send_fields("a", {"end": True, "seq": 100})
    assert daemon.event("end")["data"] == {"total": 100, "lost": 60}


@pytest.mark.parametrize("transport", ["tcp", pytest.param("ipc", marks=needs_ipc)])
def test_lossless_outlasts_every_queue_and_its_publishers_exit(rig, ipc, transport, monkeypatch):
    monkeypatch.setattr("streamer.daemon.topics.table.LOSSLESS_BACKLOG_BYTES", 10_000)
    rows = 12_000
    publisher = Publisher(ipc if transport == "ipc" else FREE_PORT, lossless=True)
    daemon = rig(publisher=publisher, lossless=True, effort="fast", horizon=40)

    def publish():
        with publisher:
            for value in wave(rows):
                publisher.send("a", value)
            publisher.end("a")

    (thread := threading.Thread(target=publish, daemon=True)).start()
    until(lambda: daemon.status("a").get("results", 0) > 5_000)  # more than ZeroMQ queues
    assert [row["seq"] for row in daemon.results_to_end("a")] == list(range(rows))
    thread.join()


def test_a_backlog_is_all_learnt_and_forecast_from_its_newest_message(rig):
    daemon = rig(effort="fast", max_lag=PATIENCE)
    payloads = [wire.pack({"x": value}) for value in wave(900)]
    for payload in payloads:
        daemon.publisher.send_frames("a", payload)
    daemon.publisher.end("a")
    rows = daemon.results_to_end("a")
    assert rows[-1]["seq"] == 899
    assert rows[-1]["lag"] > 0
    assert len(rows) < 900 == daemon.status("a")["learnt"]


def test_a_topic_is_not_a_prefix(rig):
    daemon = rig(subscribe=["a", "b*"])
    assert daemon.publisher.wait("a", PATIENCE) and daemon.publisher.wait("b", PATIENCE)
    with Subscriber(daemon.endpoints["publish"], "b", events=False) as only_b:
        while (message := only_b.receive(0.05)) is None:
            for topic in ("ab", "a", "bc", "b"):
                daemon.publisher.send(topic, 1.0)
        assert message.topic == "b"
    assert daemon.status()["streams"].keys() == {"a", "bc", "b"}


@pytest.mark.parametrize("lossless", [False, True])
def test_a_stalled_subscriber_cannot_hang_the_exit(rig, context, lossless):
    daemon = rig(lossless=lossless, listen=False, every=1, effort="fast", horizon=60)
    with stalled_subscriber(context, daemon.endpoints["publish"]):
        until(lambda: daemon.status()["listening"])
        daemon.publisher.send("a", wave(8_000))
        until(lambda: daemon.status("a").get("results", 0) >= 4_096)
        daemon.stop()


def test_a_stalled_subscriber_holds_up_nobody(rig, context):
    daemon = rig(listen=False, every=1, effort="fast", horizon=60)
    with stalled_subscriber(context, daemon.endpoints["publish"]):
        until(lambda: daemon.status()["listening"])
        daemon.publisher.send("a", wave(8_000))
        until(lambda: daemon.status("a").get("results") == 8_000)
        daemon.listen()
        while (message := daemon.subscriber.receive(0.05)) is None:
            daemon.publisher.send("b", 1.0)
        assert message.topic == "b"


@needs_ipc
def test_a_second_bind_on_an_ipc_path_is_refused_but_a_stale_path_is_taken(ipc):
    with socket.socket(socket.AF_UNIX) as dead:
        dead.bind(ipc.removeprefix("ipc://"))
    with Publisher(ipc), pytest.raises(SettingsError, match="already in use"):
        Publisher(ipc)


@needs_ipc
def test_binding_an_ipc_path_does_not_delete_a_file(ipc):
    (path := Path(ipc.removeprefix("ipc://"))).write_text("data")
    with pytest.raises(SettingsError):
        Publisher(ipc)
    assert path.read_text() == "data"


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_the_worker_holds_no_socket_and_dies_with_the_daemon():
    with Process(stdin=subprocess.DEVNULL) as daemon:
        worker = until(lambda: daemon.status()["searches"]["worker"])
        held = [os.path.realpath(fd) for fd in Path(f"/proc/{worker}/fd").iterdir()]
        assert not [name for name in held if "socket:" in name]
        daemon.kill()
        Publisher(daemon.endpoints["publish"]).close()
        until(lambda: not is_running(worker))


def test_a_long_flat_spell_does_no_harm(rig):
    daemon = rig(effort="fast", max_lag=PATIENCE)
    assert np.array_equal(daemon.learn("a", np.zeros((80_000, 1)))["forecast"], np.zeros((20, 1)))
    assert np.isfinite(np.array(daemon.learn("a", wave(600, 1))["forecast"], float)).all()
    assert daemon.status("a")["failures"] == 0
