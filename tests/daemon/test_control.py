"""`streamer ctl`, metrics, logs and systemd's socket."""

import json
import logging
import os
import socket
import subprocess
import sys
import tempfile

import numpy as np
import pytest
import zmq
from prometheus_client.parser import text_string_to_metric_families

from streamer import StreamerError
from streamer.cli import main
from streamer.daemon.monitor.events import RateLimit
from streamer.daemon.monitor.log import LogWriter
from streamer.formats.wire import samples as wire
from tests.daemon.rig import PATIENCE, get, until, wave


@pytest.fixture
def ctl(capsys):
    def run(daemon, *arguments, status=0):
        endpoint = daemon.endpoints["control"]
        assert main(["ctl", *arguments, "--control", endpoint, "--timeout", "120"]) == status
        return "".join(capsys.readouterr())

    return run


def heated(rows):
    u = np.repeat(np.random.default_rng(0).normal(size=rows // 5), 5)
    x = np.zeros(rows)
    for k in range(1, rows):
        x[k] = 0.9 * x[k - 1] + 0.1 * u[k - 1]
    return x[:, None], u[:, None]


def test_every_command_answers(rig, ctl, tmp_path):
    daemon = rig(state_dir=tmp_path)
    daemon.learn("oven", *heated(1_500), names=["heat"])
    assert "1,500" in ctl(daemon, "status")
    assert json.loads(ctl(daemon, "status", "oven", "--json"))["streams"]["oven"]["seq"] == 1_499
    assert "serving" in ctl(daemon, "health")
    stream = daemon.daemon.table.topics["oven"].published.stream
    assert ctl(daemon, "equations").strip() == str(stream.equations()).strip()
    assert "persistence" in ctl(daemon, "scores")
    assert "heat" in ctl(daemon, "what-if", "--u", "-1,0,1")
    assert ctl(daemon, "checkpoint").strip().endswith(str(next(tmp_path.rglob("checkpoint.npz"))))
    assert "oven" in ctl(daemon, "search")
    ctl(daemon, "reset", "oven")
    assert daemon.learn("oven", 0.0, 0.0)["status"] == "warming"
    assert daemon.status("oven")["learnt"] == 1


def test_what_if_follows_the_plan(rig):
    daemon = rig()
    daemon.learn("oven", *heated(1_500))
    up, down = (daemon.control.request("what-if", u_plan=u)["forecast"][-1][0] for u in (1, -1))
    assert up - down == pytest.approx(2 * (1 - 0.9**19), rel=0.1)


def test_mistakes_are_explained(rig, ctl):
    daemon = rig()
    daemon.learn("oven", 1.0)
    daemon.learn("\x1b[2J", 1.0)
    assert "'oven'" in ctl(daemon, "equations", "ovn", status=2)
    assert "Name a stream" in ctl(daemon, "search", status=2)
    assert "no inputs" in ctl(daemon, "what-if", "oven", "--u", "1", status=2)
    assert "--state-dir" in ctl(daemon, "checkpoint", status=2)
    assert "\x1b" not in ctl(daemon, "status")
    with pytest.raises(StreamerError, match="The commands are"):
        daemon.control.request("shutdown")
    with zmq.Context() as context, context.socket(zmq.REQ) as raw:
        raw.connect(daemon.endpoints["control"])
        raw.send(b"status")
        assert raw.poll(1e3 * PATIENCE) and "not a msgpack map" in wire.unpack(raw.recv())["error"]
    daemon.stop()
    assert (
        main(["ctl", "status", "--control", daemon.endpoints["control"], "--timeout", "0.1"]) == 2
    )


def test_metrics_hold_any_topic_as_text_and_health_follows_the_loop(rig, monkeypatch):
    daemon, topic = rig(metrics=0), 'a"} 1\nfake_metric{b="\\'
    daemon.learn(topic, wave(7))
    until(lambda: "streamer_samples_total 7.0" in get(daemon, "/metrics")[1])
    families = text_string_to_metric_families(get(daemon, "/metrics")[1])
    samples = {sample.name: sample for family in families for sample in family.samples}
    assert samples["streamer_stream_samples_total"][1:3] == ({"topic": topic}, 7)
    assert "fake_metric" not in samples
    assert get(daemon, "/health") == (200, "ok\n")
    monkeypatch.setattr("streamer.daemon.monitor.metrics.HEALTHY_SECONDS", 0)
    assert get(daemon, "/health") == (503, "stalled\n")


def test_a_flood_of_faults_is_counted_in_full_and_logged_in_part(rig, caplog):
    daemon = rig()
    for _ in range(900):
        daemon.publisher.send_frames("a", b"\xc1")
    daemon.learn("a", 1.0)
    assert daemon.status()["totals"]["malformed"] == 900
    assert 0 < len(caplog.records) < 30
    assert 0 < len(daemon.events) < 300


def test_the_rate_limit_says_what_it_skipped_and_bounds_many_keys():
    limit = RateLimit(burst=2, per_second=1)
    assert [limit.allow("a", now) for now in (0, 0, 0, 0, 1)] == [0, 0, None, None, 2]
    assert sum(limit.allow(key, 100) is not None for key in range(10_000)) == 20


@pytest.mark.parametrize("as_json", [False, True])
def test_a_topic_cannot_forge_a_log_line(as_json):
    record = logging.makeLogRecord({"msg": "a\nb", "topic": "\x1b[2J\n", "levelno": logging.INFO})
    writer = LogWriter(as_json)
    assert writer.format(record).isprintable()
    writer.close()


def test_a_log_that_nobody_reads_holds_up_neither_the_writer_nor_its_exit():
    script = """
from streamer.daemon.monitor.log import LogWriter, log
log.addHandler(LogWriter(False))
for number in range(5_000):
    log.warning("%d %s", number, "x" * 200)
"""
    with subprocess.Popen([sys.executable, "-c", script], stderr=subprocess.PIPE) as process:
        assert process.wait(PATIENCE) == 0
        lines = process.stderr.read().splitlines()
    assert b"warning: 0 xxx" in lines[0] and len(lines) < 5_000


@pytest.mark.skipif(os.name != "posix", reason="needs Unix sockets")
def test_systemd_hears_ready_alive_and_stopping(rig, monkeypatch):
    with (
        tempfile.TemporaryDirectory() as folder,
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd,
    ):
        systemd.bind(f"{folder}/notify")
        systemd.settimeout(PATIENCE)
        monkeypatch.setenv("NOTIFY_SOCKET", f"{folder}/notify")
        daemon = rig()
        assert [systemd.recv(64), systemd.recv(64)] == [b"READY=1", b"WATCHDOG=1"]
        daemon.stop()
        until(lambda: systemd.recv(64) == b"STOPPING=1")
