"""Answers /metrics and /health over HTTP, from a copy of the status that the loop renews."""

import time
from collections.abc import Callable, Iterator
from typing import Any

from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, ProcessCollector
from prometheus_client import generate_latest as as_text
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from streamer.daemon.net.security import metrics_address
from streamer.errors import SettingsError
from streamer.http_server import HttpRequest, HttpServer

HEALTHY_SECONDS = 30.0  # without a pass of the loop, after which /health reports a stall
# A status costs the loop time for each stream. So it is renewed at a pace of this many streams a
# second, but at most once a second and at least once in this many seconds.
_STREAMS_A_SECOND, _STALEST_SECONDS = 200, 15
# Beyond this many streams, a series for each would swamp Prometheus. The totals are always given.
MAX_LABELLED_STREAMS = 10_000
_IDLE_SECONDS = 5  # before a silent client is dropped, since each holds a thread
Status = dict[str, Any]
_MEANINGS = {
    "messages": "Messages received",
    "samples": "Rows given to streams",
    "results": "Results published",
    "malformed": "Messages that could not be used",
    "shed": "Rows skipped under overload",
    "failures": "Internal errors that restarted a stream",
    "refused": "Messages of topics beyond max_streams",
}
_GAUGES = {
    "lag": ("lag_seconds", "How long the oldest unlearnt message has waited"),
    "idle": ("idle_seconds", "Time since the last message"),
    "saved_at": ("checkpoint_timestamp_seconds", "When the last checkpoint was written"),
}


class Metrics:
    def __init__(self, address: str) -> None:
        self._status: Status | None = None
        self._asked_at = self._alive_at = 0.0
        self.registry = CollectorRegistry()
        self.registry.register(self)
        ProcessCollector(registry=self.registry)
        host, port = metrics_address(address)
        try:
            self._server = HttpServer((host.strip("[]"), port), {"GET": self._get}, _IDLE_SECONDS)
        except (OSError, OverflowError) as error:
            raise SettingsError(f"Cannot serve metrics on {host}:{port}: {error}.") from None
        self.endpoint = f"http://{host}:{self._server.port}"
        self.close = self._server.close

    def _get(self, request: HttpRequest) -> None:
        path = request.path.partition("?")[0]
        if path == "/metrics":
            request.reply(200, CONTENT_TYPE_LATEST, as_text(self.registry))
        elif path == "/health":
            health = self.health
            request.reply(200 if health == "ok" else 503, "text/plain", f"{health}\n".encode())
        else:
            request.reply(404, "text/plain", b"Try /metrics or /health.\n")

    def tend(self, now: float, ask_status: Callable[[Callable[[Status], None]], None]) -> None:
        """Record that the loop is alive, and ask it for a new status if one is due."""
        self._alive_at, status = now, self._status
        streams = 0 if status is None else len(status["streams"])
        if now > self._asked_at + min(max(1, streams / _STREAMS_A_SECOND), _STALEST_SECONDS):
            self._asked_at = now
            ask_status(self._update)

    def _update(self, status: Status) -> None:
        self._status = status

    @property
    def health(self) -> str:
        if (status := self._status) is None:
            return "starting"
        if time.monotonic() >= self._alive_at + HEALTHY_SECONDS:
            return "stalled"
        return "ok" if all(w["serving"] for w in status.get("workers", ())) else "degraded"

    def collect(self) -> Iterator[Metric]:
        """Users' text appears only in label values, which the library escapes."""
        yield GaugeMetricFamily("streamer_healthy", "1 while the loop turns", self.health == "ok")
        if (status := self._status) is None:
            return
        streams, searches = status["streams"], status["searches"]
        yield GaugeMetricFamily("streamer_streams", "Streams in memory", len(streams))
        yield GaugeMetricFamily("streamer_backlog_bytes", "Not yet learnt", status["backlog_bytes"])
        yield GaugeMetricFamily("streamer_searches_waiting", "Searches queued", searches["waiting"])
        if workers := status.get("workers"):
            yield from _worker_metrics(workers)
        if len(streams) > MAX_LABELLED_STREAMS:
            streams = {}
        ended = {(outcome,): searches[outcome] for outcome in ("done", "failed")}
        yield _counter("searches", "Searches that have ended", ["outcome"], ended)
        kinds = {(kind,): count for kind, count in status["events"].items()}
        yield _counter("events", "Events, whether or not they were sent", ["kind"], kinds)
        for name, meaning in _MEANINGS.items():
            yield _counter(name, meaning, [], {(): status["totals"][name]})
            if by_topic := {(topic,): s[name] for topic, s in streams.items() if name in s}:
                yield _counter(f"stream_{name}", meaning, ["topic"], by_topic)
        faults = {(t, k): n for t, s in streams.items() for k, n in s.get("counters", {}).items()}
        yield _counter("stream_faults", "Faults in the samples", ["topic", "kind"], faults)
        for key, (name, meaning) in _GAUGES.items():
            gauge = GaugeMetricFamily(f"streamer_stream_{name}", meaning, labels=["topic"])
            for topic, stream in streams.items():
                if stream.get(key) is not None:
                    gauge.add_metric([topic], stream[key])
            yield gauge


def _worker_metrics(workers: list[Status]) -> Iterator[Metric]:
    for name, meaning in (("serving", "1 while it has a process"), ("streams", "In its memory")):
        gauge = GaugeMetricFamily(f"streamer_worker_{name}", meaning, labels=["worker"])
        for number, worker in enumerate(workers):
            gauge.add_metric([str(number)], worker[name])
        yield gauge
    for name, meaning in (("losses", "Processes lost"), ("dropped", "Messages that it missed")):
        counts = {(str(number),): worker[name] for number, worker in enumerate(workers)}
        yield _counter(f"worker_{name}", meaning, ["worker"], counts)


def _counter(name: str, meaning: str, labels: list[str], values: dict[Any, int]) -> Metric:
    family = CounterMetricFamily(f"streamer_{name}", meaning, labels=labels)
    for label_values, value in values.items():
        family.add_metric(label_values, value)
    return family
