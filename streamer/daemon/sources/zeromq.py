"""Where messages come from. A source yields frames, and never blocks."""

import re
from collections.abc import Iterator
from typing import Protocol

import zmq
from zmq.utils.monitor import parse_monitor_message

from streamer import sockets
from streamer.daemon.config import matches
from streamer.daemon.net.security import SocketFactory
from streamer.daemon.options import SourceOptions
from streamer.formats.wire import samples as wire
from streamer.models.contract import Event

_QUEUED_MESSAGES = 256  # inside ZeroMQ, where their size cannot be bounded
_RETRY_SECONDS = 1.0  # after a disconnection with no retry from ZeroMQ, before we reconnect
WILD = re.compile(r"[*?\[]")


class Source(Protocol):
    endpoint: str
    pollable: "sockets.Socket | int"  # readable when `receive` has something

    def start(self) -> None:
        """Ask for samples: the daemon is ready for them."""

    def receive(self) -> list[bytes] | None:
        """The frames of the next message, if one is waiting."""

    def tend(self, now: float) -> Iterator[Event]:
        """Look after the connection. Called several times a second."""

    def close(self) -> None: ...


class ZmqSource:
    """A SUB socket that takes only whole topics, and that reconnects whatever went wrong."""

    def __init__(self, options: SourceOptions, factory: SocketFactory) -> None:
        self._options = options
        self._patterns = options.subscribe or ("*",)
        self._names = set(self._patterns)
        self._wild = [pattern for pattern in self._patterns if WILD.search(pattern)]
        self._takes_all = "*" in self._patterns
        self._socket = socket = factory.socket(zmq.SUB)
        self.pollable: sockets.Socket | int = socket
        socket.maxmsgsize = wire.MAX_MESSAGE_BYTES
        # When an ipc publisher exits, ZeroMQ discards whatever a full queue had not yet taken.
        keeps_all = factory.lossless and options.endpoint.startswith("ipc://")
        socket.rcvhwm = 0 if keeps_all else _QUEUED_MESSAGES
        watched = zmq.EVENT_DISCONNECTED | zmq.EVENT_CONNECT_RETRIED | zmq.EVENT_HANDSHAKE_SUCCEEDED
        self._monitor = socket.get_monitor_socket(watched)
        self._dropped_at: float | None = None
        self._is_connected = False
        self.endpoint = factory.attach(socket, options.endpoint, bool(options.bind), options.keys)

    def start(self) -> None:
        for pattern in self._patterns:
            self._socket.subscribe(WILD.split(pattern)[0])

    def receive(self) -> list[bytes] | None:
        for _ in range(_QUEUED_MESSAGES):
            frames = sockets.receive_frames(self._socket)
            if frames is None or self._takes_all:
                return frames
            topic = frames[0][: wire.MAX_NAME + 1].decode(errors="replace").rstrip("\0")
            topic = topic if len(frames) > 1 else topic.partition(" ")[0]  # `topic payload`
            if topic in self._names or any(matches(topic, pattern) for pattern in self._wild):
                return frames
        return None

    def tend(self, now: float) -> Iterator[Event]:
        data = {"endpoint": self.endpoint}
        while frames := sockets.receive_frames(self._monitor):
            happened = parse_monitor_message(frames)["event"]
            if happened == zmq.EVENT_HANDSHAKE_SUCCEEDED:
                yield Event("connected", f"A publisher is connected at {self.endpoint}.", data)
            elif happened == zmq.EVENT_DISCONNECTED and (self._is_connected or self._options.bind):
                yield Event("disconnected", f"The publisher at {self.endpoint} has gone.", data)
            self._is_connected = happened == zmq.EVENT_HANDSHAKE_SUCCEEDED
            self._dropped_at = now if happened == zmq.EVENT_DISCONNECTED else None
        # ZeroMQ retries at once after an ordinary disconnection, and never after a protocol error.
        if (
            self._dropped_at is None
            or self._options.bind
            or now < self._dropped_at + _RETRY_SECONDS
        ):
            return
        if not self._socket.poll(0):  # disconnecting discards what is unread
            self._dropped_at = None
            self._socket.disconnect(self.endpoint)
            self._socket.connect(self.endpoint)
            yield Event(
                "source-error",
                f"{self.endpoint} sent a frame over {wire.MAX_MESSAGE_BYTES:,} bytes, is not a "
                "PUB socket, or refused our key. Connecting again.",
                data,
            )

    def close(self) -> None:
        self._socket.disable_monitor()
        self._monitor.close(linger=0)
        self._socket.close(linger=0)
