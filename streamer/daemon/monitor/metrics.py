"""/metrics for Prometheus and /health, over HTTP, from the status that the loop last left here."""

import socket
import threading
import time
from collections.abc import Callable, Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import TCPServer
from typing import Any

from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, ProcessCollector
from prometheus_client import generate_latest as as_text
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from streamer.daemon.net.security import metrics_address
from streamer.errors import SettingsError

HEALTHY_SECONDS = 30.0  # since the loop last turned
# A status costs the loop as much as there are streams, so it is renewed less often for many.
_STREAMS_A_SECOND, _STALEST_SECONDS = 200, 15
# Beyond this many streams, a series for each would swamp Prometheus. The totals are always given.
MAX_LABELLED_STREAMS = 10_000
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
        self._asked_at = self._turned_at = 0.0
        self.registry = CollectorRegistry()
        self.registry.register(self)
        ProcessCollector(registry=self.registry)
        host, port = metrics_address(address)
        try:
            self._server = _Server(host.strip("[]"), port, self)
        except (OSError, OverflowError) as error:
            raise SettingsError(f"Cannot serve metrics on {host}:{port}: {error}.") from None
        self.endpoint = f"http://{host}:{self._server.server_address[1]}"
        threading.Thread(target=self._server.serve_forever, args=(0.1,), daemon=True).start()

    def tend(self, now: float, ask_status: Callable[[Callable[[Status], None]], None]) -> None:
        """The loop is turning. Now and then it is asked for its status."""
        self._turned_at, status = now, self._status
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
        if time.monotonic() >= self._turned_at + HEALTHY_SECONDS:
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

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()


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


class _Server(ThreadingHTTPServer):
    def __init__(self, host: str, port: int, metrics: Metrics) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self.metrics = metrics
        super().__init__((host, port), _Handler)

    def server_bind(self) -> None:
        TCPServer.server_bind(self)  # HTTPServer's own would wait for a name server

    def handle_error(self, request: object, client_address: object) -> None:
        """A client that hangs up is not worth a traceback."""


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 5

    def do_GET(self) -> None:
        metrics, path = self.server.metrics, self.path.partition("?")[0]
        code, kind, body = 404, "text/plain", b"Try /metrics or /health.\n"
        if path == "/metrics":
            code, kind, body = 200, CONTENT_TYPE_LATEST, as_text(metrics.registry)
        elif path == "/health":
            health = metrics.health
            code, body = 200 if health == "ok" else 503, f"{health}\n".encode()
        self.send_response(code)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """Scrapes would fill the log."""
