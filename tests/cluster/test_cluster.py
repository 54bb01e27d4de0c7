"""`streamer cluster` on a real Dask scheduler. The test reaches into the namespace over ipc."""

import os
import signal
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil
import pytest

from streamer import Publisher
from streamer.cli import main
from streamer.storage.checkpoint import Checkpoint
from tests.cluster.dask_rig import DaskCluster
from tests.daemon.plant import Plant, topics_of
from tests.daemon.rig import PATIENCE, STREAMER, Process, until


@contextmanager
def served(cluster, folder, *flags):
    (config := folder / "plant.toml").write_text(
        f'state_dir = "state"\neffort = "fast"\nevery = 1\nmax_lag = {PATIENCE}\n'
    )
    with ExitStack() as stack:
        near = f"ipc://{stack.enter_context(tempfile.TemporaryDirectory())}"  # a short path
        publisher = stack.enter_context(Publisher(f"{near}/samples"))
        flags = [config, "--scheduler", cluster.address, "--control", f"{near}/control", *flags]
        daemon = stack.enter_context(
            Process(
                *flags,
                command=[*cluster.prefix, *STREAMER],
                verb="cluster",
                source=publisher.endpoint,
                publish=f"{near}/results",
            )
        )
        assert publisher.wait("", PATIENCE)
        yield daemon, Plant(daemon, publisher)


def hosts(daemon):
    """The process id of the Dask worker that has each of ours."""
    return [psutil.Process(worker["pid"]).ppid() for worker in daemon.status()["workers"]]


def next_seq(path):
    return Checkpoint.load(Path(path)).manifest["notes"]["next_seq"]


def tls_flags(folder):
    certificate, key = folder / "cert.pem", folder / "key.pem"
    request = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=dask"
    made = [*request.split(), "-out", certificate, "-keyout", key]
    subprocess.run(made, check=True, capture_output=True)
    return ["--tls-ca-file", certificate, "--tls-cert", certificate, "--tls-key", key]


def test_a_killed_workers_streams_are_back_trained_and_no_timeout_is_waited_for(tmp_path):
    tls = tls_flags(tmp_path)
    with DaskCluster(tmp_path, tls=tls) as cluster, served(cluster, tmp_path, *tls) as running:
        daemon, plant = running
        doomed, survivor = hosts(daemon)
        assert {doomed, survivor} == {worker.pid for worker in cluster.workers}
        plant.train()
        plant.send(10)  # which no checkpoint holds
        plant.settle()
        with plant.running():
            os.kill(doomed, signal.SIGKILL)
            plant.wait_for_takeover(topics_of(0))
        plant.check(moved=topics_of(0))
        assert plant.kinds("") == ["worker-lost", "worker-back"]
        assert plant.events[""][0]["message"].endswith("Its connection closed.")
        assert "worker-restart" not in daemon.status()["events"]  # Dask itself ran the task again
        assert hosts(daemon) == [survivor, survivor]
        assert daemon.terminate() == 0
        until(lambda: not psutil.Process(survivor).children())


def test_a_paused_worker_is_replaced_and_on_waking_publishes_and_saves_nothing(
    dask_cluster, tmp_path
):
    with served(dask_cluster, tmp_path, "--workers", 2) as (daemon, plant):
        plant.train()
        plant.send(10)
        plant.settle()
        sleeper = psutil.Process(daemon.status()["workers"][1]["pid"])
        machine = [sleeper, sleeper.parent()]
        with plant.running():
            try:
                for process in machine:
                    process.suspend()
                plant.wait_for_takeover(topics_of(1))
                saved = daemon.control.request("checkpoint")["saved"]
                reached = {topic: next_seq(saved[topic]) for topic in topics_of(1)}
            finally:
                for process in machine:
                    process.resume()
            until(lambda: not sleeper.is_running())
        assert all(next_seq(saved[topic]) >= seq for topic, seq in reached.items())
        plant.check(moved=topics_of(1))


@pytest.mark.parametrize(
    ("flags", "words"),
    [([], "needs state_dir"), (["--state-dir", "s", "--link", "tcp://*:1"], "needs an address")],
)
def test_mistakes_are_found_before_anything_connects(flags, words, capsys):
    assert main(["cluster", "--scheduler", "", *flags]) == 2
    assert words in capsys.readouterr().err
