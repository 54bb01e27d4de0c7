"""Several topics that are published live, and a record of all that comes back."""

import threading
import time
from collections import defaultdict
from contextlib import contextmanager

from streamer.daemon.sharding import worker_of
from tests.daemon.rig import until, wave

# The publisher numbers the rows of the first four. The daemon numbers the others.
TOPICS = ["a", "b", "d", "e", "bare-1", "bare-2", "bare-3", "bare-4"]
_ROWS = wave(100_000)


def topics_of(worker, workers=2):
    topics = [topic for topic in TOPICS if worker_of(topic, workers) == worker]
    assert {topic.startswith("bare") for topic in topics} == {True, False}
    return topics


class Plant:
    """Give the daemon `every=1`, and each row that it learns has one result."""

    def __init__(self, daemon, publisher):
        self._daemon, self._publisher = daemon, publisher
        self.results, self.events, self.sent = defaultdict(list), defaultdict(list), 0

    def send(self, rows):
        x = _ROWS[self.sent : self.sent + rows]
        for topic in TOPICS:
            if topic.startswith("bare"):
                self._publisher.send_fields(topic, {"x": x})
            else:
                self._publisher.send(topic, x)
        self.sent += rows

    def hear(self):
        while message := self._daemon.subscriber.receive(0):
            (self.events if message.kind == "event" else self.results)[message.topic].append(
                message.data
            )

    def until(self, condition):
        return until(lambda: self.hear() or condition())

    def settle(self, topics=TOPICS):
        """Wait for the result of the newest row, which is known by its values."""
        x = _ROWS[self.sent - 1].tolist()
        self.until(lambda: all(self.results[t] and self.results[t][-1]["x"] == x for t in topics))

    def train(self):
        """Until every stream has a model, and that is saved."""
        while self.sent < 400 or any(self.results[t][-1]["status"] != "ok" for t in TOPICS):
            self.send(50)
            self.settle()
        self._daemon.control.request("checkpoint")

    @contextmanager
    def running(self):
        stopped = threading.Event()

        def run():
            while not stopped.is_set():
                self.send(1)
                time.sleep(0.02)

        (thread := threading.Thread(target=run)).start()
        try:
            yield
        finally:
            stopped.set()
            thread.join()

    def kinds(self, topic):
        return [event["kind"] for event in self.events[topic]]

    def wait_for_takeover(self, topics, times=1):
        """Until each has a new owner, and results of rows that were sent after that."""
        self.until(lambda: all(self.kinds(t).count("taken-over") == times for t in topics))
        counts = {topic: len(self.results[topic]) for topic in topics}
        self.until(lambda: all(len(self.results[t]) > count for t, count in counts.items()))

    def check(self, moved):
        """No result came twice, the moved streams came back trained, and the rest saw nothing."""
        self.send(100)
        self.settle()
        for topic in TOPICS:
            seqs = [row["seq"] for row in self.results[topic]]
            assert len({tuple(row["x"]) for row in self.results[topic]}) == len(seqs)
            assert seqs == sorted(set(seqs))
            assert "warming" not in [row["status"] for row in self.results[topic][400:]]
            breaks = {"gap", "restart", "resumed", "taken-over"} & set(self.kinds(topic))
            if topic in moved:
                assert breaks == {"resumed", "taken-over", "restart" if "bare" in topic else "gap"}
            else:
                assert (seqs, breaks) == (list(range(self.sent)), set())
