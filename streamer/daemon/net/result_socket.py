"""Where results and events go out. Sending never blocks.

Ordinarily a subscriber that stalls loses messages, and holds up nobody. When lossless, messages
wait here instead, and the loop learns nothing more until they have gone.
"""

from collections import deque
from typing import Protocol

import zmq

from streamer import sockets
from streamer.daemon.net.security import SocketFactory
from streamer.daemon.options import Options
from streamer.formats.wire import other_outputs
from streamer.formats.wire import samples as wire
from streamer.sockets import NOBLOCK, SNDMORE

_QUEUED_MESSAGES = 4_096  # for each subscriber; room for a block with a result for every row


class ResultSink(Protocol):
    """An outlet, or a worker's way to its front's."""

    is_heard: bool  # does anyone listen to forecasts?
    echoes: bool  # has anyone asked for `samples/` by name?

    @property
    def is_full(self) -> bool:
        """Whether so much is waiting that warnings should be left out."""

    @property
    def is_clear(self) -> bool:
        """Whether more results may be made."""

    def send(self, topic: bytes, payload: bytes) -> None: ...

    def flush(self) -> bool:
        """Send what waits. Returns `is_clear`."""


class ResultSocket:
    def __init__(self, network: SocketFactory, options: Options) -> None:
        self._as_json = options.output == "json"
        self._socket = network.socket(zmq.XPUB)
        self._socket.sndhwm = _QUEUED_MESSAGES
        self._socket.maxmsgsize = 4_096  # of a subscription
        self.endpoint = network.attach(
            self._socket, options.publish, not options.connect_publish, options.publish_keys
        )
        self._lossless = network.lossless
        self._audience = sockets.Audience(self._socket)
        self._waiting: deque[tuple[bytes, bytes]] = deque()
        self.is_heard = self.echoes = False

    def send(self, topic: bytes, payload: bytes) -> None:
        if self._as_json:
            payload = other_outputs.as_json(payload)
        if self._lossless:
            if self._waiting or not self.is_heard or not self._try_to_send(topic, payload):
                self._waiting.append((topic, payload))
        else:
            self._try_to_send(topic, payload)

    def _try_to_send(self, topic: bytes, payload: bytes) -> bool:
        try:
            sockets.send_frame(self._socket, topic, SNDMORE | NOBLOCK)
        except zmq.Again:
            return False
        sockets.send_frame(self._socket, payload, 0)
        return True

    @property
    def is_full(self) -> bool:
        return len(self._waiting) >= _QUEUED_MESSAGES

    @property
    def is_clear(self) -> bool:
        return not self._lossless or (self.is_heard and not self._waiting)

    def flush(self) -> bool:
        if self._audience.update():
            prefixes, size = self._audience.prefixes, len(wire.FORECAST)
            self.is_heard = any(
                wire.FORECAST.startswith(prefix[:size]) or prefix.startswith(b"flat")
                for prefix in prefixes
            )
            self.echoes = any(prefix.startswith(wire.SAMPLES) for prefix in prefixes)
        while self._waiting and self.is_heard and self._try_to_send(*self._waiting[0]):
            self._waiting.popleft()
        return self.is_clear

    def close(self) -> None:
        self.flush()
        self._socket.close()
