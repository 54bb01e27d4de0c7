"""Serves the dashboard on loopback. The page asks for each picture, so nothing can pile up."""

import json
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import urlsplit

from pydantic import BaseModel, Field, FiniteFloat, ValidationError

from streamer.errors import SettingsError, StreamerError
from streamer.views.data.picture import answer, plain
from streamer.views.data.subscriber import LiveData
from streamer.views.data.topic import ViewRequest, ViewSnapshot
from streamer.views.web.assets import page

PORT = 5580
MOST_BYTES = 1 << 20  # of a request
MOST_PAUSED = 4
_LOOPBACK = ("127.0.0.1", "localhost", "::1")


class _Look(BaseModel):
    topic: str | None = None
    channel: int = 0
    ahead: int | None = None
    samples: int | None = Field(None, ge=1, le=1 << 40)
    times: tuple[FiniteFloat, FiniteFloat] | None = None
    points: int = Field(1_500, ge=16, le=8_000)
    pause: str | None = Field(None, max_length=64)  # while it is the same, so is the moment shown


class _Plan(BaseModel):
    topic: str
    plan: list[list[FiniteFloat]]


class _Server(ThreadingHTTPServer):
    allow_reuse_address = sys.platform != "win32"  # where it would share a port that is in use

    def __init__(self, board: LiveData, port: int) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.board, self.is_open = board, True
        self.html, self.policy = page(("sketch.js", "live.js"))
        self._paused: dict[str, ViewSnapshot] = {}
        self._lock = threading.Lock()

    def picture(self, look: _Look) -> dict[str, Any]:
        with self._lock:
            moment = self._paused.pop(look.pause or "", None) or self.board.moment(look.topic)
            if look.pause and moment and moment.past:
                self._paused[look.pause] = moment
                self._paused = dict(list(self._paused.items())[-MOST_PAUSED:])
        wish = ViewRequest(look.channel, look.ahead, look.samples, look.times, look.points)
        return self.board.overview() | {"picture": moment and plain(moment.picture(wish))}

    def what_if(self, plan: _Plan) -> dict[str, Any]:
        try:
            reply = self.board.ask("what-if", plan.topic, u_plan=plan.plan)
        except StreamerError as error:
            return {"error": str(error)}
        time.sleep(0.05)  # for that sample's ordinary result, which comes by another socket
        moment = self.board.moment(plan.topic)
        if moment is None or moment.past is None or moment.facts["topic"] != plan.topic:
            return {"error": "No results of this stream have come yet."}
        return dict(plain(answer(moment.past, reply)))

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), OSError):  # a browser may leave at any time
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    protocol_version, timeout, disable_nagle_algorithm = "HTTP/1.1", 30, True
    server: _Server

    def do_GET(self) -> None:
        if not self._is_ours():
            return
        if urlsplit(self.path).path == "/":
            self._send("text/html", self.server.html)
        else:
            self.send_error(HTTPStatus.NOT_FOUND)

    def do_POST(self) -> None:
        if not self._is_ours():
            return
        size = self.headers.get("Content-Length", "")
        if self.path not in ("/picture", "/what-if"):
            self.send_error(HTTPStatus.NOT_FOUND)
        elif self.headers.get_content_type() != "application/json":
            self.send_error(HTTPStatus.UNSUPPORTED_MEDIA_TYPE)
        elif not (size.isdecimal() and len(size) < 10 and int(size) <= MOST_BYTES):
            self.send_error(HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
        else:
            self._answer(self.rfile.read(int(size)))

    def _answer(self, body: bytes) -> None:
        try:
            if self.path == "/picture":
                reply = self.server.picture(_Look.model_validate_json(body))
            else:
                reply = self.server.what_if(_Plan.model_validate_json(body))
        except ValidationError as error:
            self.send_error(HTTPStatus.BAD_REQUEST, explain=error.errors()[0]["msg"])
        else:
            self._send("application/json", json.dumps(reply, separators=(",", ":")))

    def _is_ours(self) -> bool:
        """Refuses another site's page, even under a name that it has pointed at this machine.

        The port may be any, since an SSH tunnel changes it.
        """
        host = self.headers.get("Host", "").lower()
        name = host if host.endswith("]") else host.rsplit(":", 1)[0]
        origin = self.headers.get("Origin", f"http://{host}")
        if not self.server.is_open:
            self.close_connection = True
        elif name.strip("[]") in _LOOPBACK and origin == f"http://{host}":
            return True
        else:
            self.send_error(
                HTTPStatus.FORBIDDEN, explain="Open this page at 127.0.0.1 or localhost"
            )
        return False

    def _send(self, kind: str, text: str) -> None:
        body = text.encode()
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", f"{kind}; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Content-Security-Policy", f"{self.server.policy}; frame-ancestors 'none'")
        self.send_header("X-Content-Type-Options", "nosniff")
        self.send_header("Cache-Control", "no-store")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """Several requests a second are nobody's news."""


@contextmanager
def serve(board: LiveData, port: int | None = None) -> Iterator[str]:
    """Yields the page's address. With no port: the usual one or, if that is taken, a free one."""
    try:
        server = _Server(board, PORT if port is None else port)
    except OSError as error:
        if port is not None:
            raise SettingsError(
                f"Cannot serve on port {port}: {error.strerror}.\n"
                "Choose another with --port; 0 takes a free one."
            ) from None
        server = _Server(board, 0)
    with server:
        threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.is_open = False
            server.shutdown()
