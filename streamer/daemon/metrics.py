"""/metrics for Prometheus and /health, over HTTP, from the status that the loop last left here."""

import socket
import threading
import time
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import TCPServer
from typing import Any

from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, ProcessCollector
from prometheus_client import generate_latest as as_text
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from streamer.daemon.network import metrics_address
from streamer.errors import SettingsError

HEALTHY_SECONDS = 30.0  # since the loop last turned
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
        self._status: dict[str, Any] | None = None
        self._updated_at = 0.0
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

    def is_due(self, now: float) -> bool:
        return now > self._updated_at + 1

    def update(self, status: dict[str, Any], now: float) -> None:
        self._status, self._updated_at = status, now

    @property
    def health(self) -> str:
        if self._status is None:
            return "starting"
        return "ok" if time.monotonic() < self._updated_at + HEALTHY_SECONDS else "stalled"

    def collect(self) -> Iterator[Metric]:
        """Users' text appears only in label values, which the library escapes."""
        yield GaugeMetricFamily("streamer_healthy", "1 while the loop turns", self.health == "ok")
        if (status := self._status) is None:
            return
        streams, searches = status["streams"], status["searches"]
        yield GaugeMetricFamily("streamer_streams", "Streams in memory", len(streams))
        yield GaugeMetricFamily("streamer_backlog_bytes", "Not yet learnt", status["backlog_bytes"])
        yield GaugeMetricFamily("streamer_searches_waiting", "Searches queued", searches["waiting"])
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
