"""Moves the default ports to free ones, so that examples run as written beside a real daemon.

Run as a module, this is the `streamer` command on the ports given first.
"""

import socket
import sys
from contextlib import ExitStack, contextmanager
from unittest import mock

import zmq

from streamer import sockets

DEFAULTS = (sockets.SOURCE, sockets.PUBLISH, sockets.CONTROL)


def free_endpoints():
    with ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in DEFAULTS]
        return [f"tcp://127.0.0.1:{each.getsockname()[1]}" for each in held]


@contextmanager
def redirected(endpoints):
    """In this process, ZeroMQ takes each default endpoint to mean its stand-in."""
    moved = dict(zip(DEFAULTS, endpoints, strict=True))

    def redirect(method):
        def call(self, endpoint):
            is_private = endpoint.startswith(("inproc://", "ipc://"))
            is_ours = endpoint in (*moved, *endpoints, sockets.FREE_PORT)
            assert is_private or is_ours, f"An example may not use {endpoint} in a test."
            return method(self, moved.get(endpoint, endpoint))

        return call

    methods = {name: redirect(getattr(zmq.Socket, name)) for name in ("bind", "connect")}
    with mock.patch.multiple(zmq.Socket, **methods):
        yield


if __name__ == "__main__":
    from streamer.cli import main

    with redirected(sys.argv[1].split(",")):
        sys.exit(main(sys.argv[2:]))
