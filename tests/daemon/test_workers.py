"""`--workers N`: several processes that look like one daemon."""

import os
import signal

import psutil
import pytest

from streamer import Publisher, StreamerError
from streamer.cli import main
from streamer.sockets import FREE_PORT
from tests.daemon.plant import TOPICS, Plant, topics_of
from tests.daemon.rig import PATIENCE, Process, get, until, wave


def test_two_workers_and_then_three_equal_one_daemon_bit_for_bit(rig, tmp_path):
    def serve(daemon, publisher, start, stop):
        publisher.run = "one"
        for seed, topic in enumerate(TOPICS):
            publisher.send(topic, wave(stop, seed=seed)[start:], seq=start)
            publisher.end(topic)
        return daemon.results_to_ends(len(TOPICS))

    parts = []
    for workers, rows in ((2, (0, 333)), (3, (333, 1_500))):
        flags = ["--workers", workers, "--state-dir", tmp_path, "--lossless", "--effort", "fast"]
        with (
            Publisher(FREE_PORT, lossless=True) as publisher,
            Process(*flags, source=publisher.endpoint) as daemon,
        ):
            parts.append(serve(daemon, publisher, *rows))
            assert daemon.terminate() == 0
            assert daemon.logged("stopped")["data"]["samples"] == len(TOPICS) * (rows[1] - rows[0])
    one = rig(lossless=True, effort="fast")
    whole = serve(one, one.publisher, 0, 1_500)
    assert {topic: parts[0][topic] + parts[1][topic] for topic in TOPICS} == whole


@pytest.fixture
def pair(tmp_path):
    flags = ["--workers", 2, "--state-dir", tmp_path, "--effort", "fast", "--every", 1]
    with Process(*flags, "--metrics", 0, "--max-lag", PATIENCE) as daemon:
        yield daemon


@pytest.mark.skipif(os.name != "posix", reason="stops processes by signal")
def test_workers_answer_as_one_and_a_lost_one_is_replaced(pair, capsys):
    plant, ask = Plant(pair, pair.publisher), pair.control.request
    pair.learn("d", wave(1)[0], seq=0)
    assert ask("scores")["topic"] == "d"
    ask("reset", "d")
    pair.publisher.restart()
    plant.train()

    status = pair.status()
    assert status["totals"]["samples"] == len(TOPICS) * plant.sent + 1
    assert {t for t, s in status["streams"].items() if s["worker"] == 1} == set(topics_of(1))
    assert ask("checkpoint")["saved"].keys() == set(TOPICS)
    assert [ask("equations", topic)["topic"] for topic in TOPICS] == TOPICS
    assert ask("status", "a")["streams"].keys() == {"a"}
    for request, words in [
        (("search",), "Name a stream"),
        (("reset",), "Name the stream"),
        (("scores", "bare"), "no stream 'bare'.*(bare-.*){4}"),
        (("what-if", "a"), "no inputs"),
        (("shutdown",), "The commands are"),
    ]:
        with pytest.raises(StreamerError, match=words):
            ask(*request)
    assert main(["ctl", "status", "--control", pair.endpoints["control"], "--timeout", "99"]) == 0
    assert str(status["workers"][1]["pid"]) in capsys.readouterr().out
    until(lambda: f"streamer_streams {len(TOPICS)}" in get(pair, "/metrics")[1])

    plant.send(10)
    plant.settle()
    samples = pair.status()["totals"]["samples"]
    with plant.running():
        os.kill(status["workers"][0]["pid"], signal.SIGKILL)
        plant.until(lambda: "worker-lost" in plant.kinds(""))
        plant.wait_for_takeover(topics_of(0))
    plant.check(moved=topics_of(0))
    assert pair.status()["totals"]["samples"] > samples
    until(lambda: 'streamer_worker_losses_total{worker="0"} 1' in get(pair, "/metrics")[1])
    until(lambda: get(pair, "/health") == (200, "ok\n"))

    with plant.running():  # one that is asked to end hands over, and nothing is lost
        os.kill(status["workers"][1]["pid"], signal.SIGTERM)
        plant.until(lambda: all("resumed" in plant.kinds(topic) for topic in topics_of(1)))
    plant.settle()
    for topic in topics_of(1):
        assert [row["seq"] for row in plant.results[topic]] == list(range(plant.sent))

    descendants = psutil.Process(pair.process.pid).children(recursive=True)
    pair.kill()
    until(lambda: all(not p.is_running() or p.status() == "zombie" for p in descendants))
