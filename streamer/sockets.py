"""ZeroMQ sockets with the options that keep them out of trouble, for the client and the daemon.

Never set ZMTP heartbeats (libzmq aborts when they meet a full queue) or CONFLATE (it drops the
topic frame).
"""

import errno
import socket as stdlib_socket
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias

import zmq
import zmq.backend

from streamer.errors import SettingsError

SOURCE = "tcp://127.0.0.1:5570"
PUBLISH = "tcp://127.0.0.1:5571"
CONTROL = "tcp://127.0.0.1:5572"
FREE_PORT = "tcp://127.0.0.1:*"

LINGER_MS = 500  # by default, one stalled peer would hang the exit
# Plain ints: arithmetic on pyzmq's enums costs more than sending a message.
NOBLOCK, SNDMORE, POLLIN, EVENTS = (
    int(zmq.NOBLOCK),
    int(zmq.SNDMORE),
    int(zmq.POLLIN),
    int(zmq.EVENTS),
)

Socket: TypeAlias = "zmq.Socket[bytes]"
Context: TypeAlias = "zmq.Context[Socket]"

send_frame = zmq.backend.Socket.send  # without the wrapper, which doubles its cost


def new_socket(context: Context, kind: int, *, lossless: bool = False) -> Socket:
    socket = context.socket(kind)
    socket.linger = LINGER_MS
    # A probe of a publisher that has finished resets the link, and with it any unread tail.
    if not lossless:
        socket.tcp_keepalive = 1
        socket.tcp_keepalive_idle = 2
        socket.tcp_keepalive_intvl = 1
        socket.tcp_keepalive_cnt = 4
    if kind == zmq.SUB:
        socket.sndhwm = 0  # or only 1,000 subscriptions come back when the publisher restarts
    if kind == zmq.XPUB:
        socket.xpub_verbose = 1
        socket.xpub_nodrop = int(lossless)
    return socket


def attach(socket: Socket, endpoint: str, *, bind: bool) -> str:
    """Bind or connect. Returns the endpoint, with the port that a `*` became."""
    try:
        if bind:
            _bind(socket, endpoint)
            return socket.getsockopt_string(zmq.LAST_ENDPOINT)
        socket.connect(endpoint)
    except (zmq.ZMQError, OSError) as error:
        advice = (
            "Stop the program that holds it, or choose another port."
            if error.errno == zmq.EADDRINUSE
            else f"An endpoint looks like {SOURCE}."
        )
        verb = "listen on" if bind else "connect to"
        raise SettingsError(
            f"Cannot {verb} {endpoint!r}: {zmq.strerror(error.errno or 0)}.\n{advice}"
        ) from None
    return endpoint


def _bind(socket: Socket, endpoint: str) -> None:
    if not endpoint.startswith("ipc://") or endpoint[6:7] in ("", "@", "*"):
        socket.bind(endpoint.replace("//localhost:", "//127.0.0.1:"))
        return
    # ZeroMQ would unlink whatever is at the path, and so take over another program's peers.
    from filelock import FileLock

    path = Path(endpoint[6:])
    if not path.parent.is_dir() or not hasattr(stdlib_socket, "AF_UNIX"):
        socket.bind(endpoint)
        return
    with FileLock(f"{path}.lock"), stdlib_socket.socket(stdlib_socket.AF_UNIX) as probe:
        probe.setblocking(False)
        if path.is_file() or probe.connect_ex(str(path)) in (0, errno.EAGAIN):
            raise zmq.ZMQError(zmq.EADDRINUSE)
        socket.bind(endpoint)


def receive_frames(socket: Socket) -> list[bytes] | None:
    """The next message, if one is waiting. Faster than `recv_multipart`."""
    try:
        frame = socket.recv(NOBLOCK, False)
    except zmq.Again:
        return None
    frames = [frame.bytes]
    while frame.more:
        frame = socket.recv(0, False)
        frames.append(frame.bytes)
    return frames


def wait_until(socket: Socket, done: Callable[[], bool], timeout: float | None) -> bool:
    """Test `done` whenever the socket is readable, for at most `timeout` seconds."""
    deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
    while not done():
        left = deadline - time.monotonic()
        if left <= 0:
            return False
        socket.poll(max(1, int(1e3 * min(left, 0.2))))  # short, so that Ctrl-C works on Windows
    return True


class Audience:
    """The prefixes that the subscribers of an XPUB socket have asked for."""

    def __init__(self, socket: Socket) -> None:
        self._socket = socket
        self.prefixes: set[bytes] = set()

    def update(self) -> bool:
        """Returns whether anything has changed."""
        if not self._socket.get(EVENTS) & POLLIN:  # type: ignore[operator]
            return False
        for _ in range(10_000):
            frames = receive_frames(self._socket)
            if frames is None:
                break
            if frames[0].startswith(b"\1"):
                self.prefixes.add(frames[0][1:])
            elif frames[0].startswith(b"\0"):  # sent when the last such subscriber leaves
                self.prefixes.discard(frames[0][1:])
        return True

    def hears(self, topic: bytes) -> bool:
        return topic in self.prefixes or any(map(topic.startswith, self.prefixes))
