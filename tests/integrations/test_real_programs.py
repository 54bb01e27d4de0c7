"""Recipes whose publisher is the real program. Each is skipped where that is not installed."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from importlib.util import find_spec

import pytest

from tests.integrations.recipes import (
    PATIENCE,
    error_ratio,
    follow,
    require,
    signal,
    wait_for_connection,
)
from tests.namespace import Namespace

FLOWGRAPH = """
import sys
from gnuradio import analog, blocks, gr, zeromq
import pmt
graph = gr.top_block()
tone = analog.sig_source_c(32000, analog.GR_COS_WAVE, 130, 1.0)
alias = analog.sig_source_c(32000, analog.GR_COS_WAVE, 9100, 1.0)
total, pace = blocks.add_cc(), blocks.throttle(gr.sizeof_gr_complex, 32000)
tags = blocks.tags_strobe(gr.sizeof_gr_complex, pmt.to_pmt({"f": 1e8, "v": [1, 2j]}), 500)
sink = zeromq.pub_sink(gr.sizeof_gr_complex, 1, "tcp://127.0.0.1:*", 100, sys.argv[1] == "tags", -1)
for port, source in enumerate((tone, alias, tags)):
    graph.connect(source, (total, port))
graph.connect(total, pace, blocks.head(gr.sizeof_gr_complex, 32000 * 200), sink)
print(sink.last_endpoint().rstrip("\\0"), flush=True)
sys.stdin.readline()
graph.run()
"""


@contextmanager
def running(*command, **options):
    with subprocess.Popen(command, text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize("mode", ["tags", "bare"])
def test_gnuradio(mode, tmp_path):
    python = "/usr/bin/python3"  # GNU Radio belongs to the system's Python
    probe = [python, "-c", "import gnuradio"]
    require(
        shutil.which(python) and not subprocess.run(probe, capture_output=True).returncode,
        "GNU Radio",
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with running(
        python, "-c", FLOWGRAPH, mode, env=os.environ | {"HOME": str(tmp_path)}, **pipes
    ) as graph:
        endpoint = next(line for line in graph.stdout if line.startswith("tcp:")).strip()
        with follow("GNU Radio", tmp_path, endpoint) as daemon:
            print(file=graph.stdin, flush=True)
            rows = daemon.results("radio", 1000)
    assert (rows[-1]["names"], rows[-1]["dt"]) == (["re", "im"], 1 / 4000)
    assert all(abs(complex(*row["x"])) == pytest.approx(1, abs=0.02) for row in rows)
    assert error_ratio(rows) < 0.2


def test_mqtt_through_a_retained_message_and_a_restart_of_the_broker(tmp_path):
    broker = require(shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin"), "mosquitto")
    require(find_spec("paho"), "paho-mqtt")
    from paho.mqtt.publish import multiple

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    (config := tmp_path / "broker.conf").write_text(
        f"listener {port} 127.0.0.1\nallow_anonymous true\nmax_queued_messages 0\nlog_dest none\n"
    )

    def publish(messages):
        deadline = time.monotonic() + PATIENCE
        while True:
            try:
                return multiple(messages, "127.0.0.1", port)
            except ConnectionRefusedError:
                assert time.monotonic() < deadline
                time.sleep(0.05)

    def samples(first):
        for k, (temp, power) in enumerate(signal(400, 2, first=first).tolist(), first):
            yield "lab/heater", json.dumps({"time": k, "power": power})
            yield "lab/oven", json.dumps({"time": k, "temp": temp})

    with running(broker, "-c", config) as first:
        publish([("lab/oven", '{"time": -1000, "temp": 99}', 1, True)])
        with follow("MQTT", tmp_path, f"127.0.0.1:{port}") as daemon:
            wait_for_connection(daemon)
            publish(list(samples(0)))
            rows = daemon.results("lab/oven", 400)
            first.kill()
            first.wait()
            with running(broker, "-c", config):
                wait_for_connection(daemon, times=2)
                publish(list(samples(400)))
                rows += daemon.results("lab/oven", 400)
    assert [row["t"] for row in rows] == list(range(800))
    assert (rows[-1]["names"], rows[-1]["input_names"]) == (["temp"], ["power"])
    assert error_ratio(rows) < 0.2


LSL_CONFIG = """
[ports]
IPv6 = disable
[multicast]
ResolveScope = machine
MachineAddresses = {127.0.0.1}
ListenAddress = 127.0.0.1
Interfaces = {127.0.0.1}
[lab]
KnownPeers = {127.0.0.1}
"""


def test_lsl(tmp_path):
    """liblsl multicasts and listens on every interface, so it runs where there is only `lo`."""
    require(find_spec("pylsl"), "pylsl")
    (config := tmp_path / "lsl_api.cfg").write_text(LSL_CONFIG)
    with Namespace() as namespace:
        outlet = [sys.executable, "-m", "tests.integrations.lsl_outlet", tmp_path]
        ran = namespace.run(*outlet, env=os.environ | {"LSLAPICFG": str(config)})
    assert ran.returncode == 0, ran.stderr
    rows = json.loads(ran.stdout)
    assert (rows[-1]["names"], rows[-1]["dt"]) == (["C3", "C4"], pytest.approx(0.004))
    assert [row["x"] for row in rows] == signal(1400, 3).astype("f4")[:, ::2].tolist()
    assert error_ratio(rows[:700]) < 0.2
    assert error_ratio(rows[700:]) < 0.2
