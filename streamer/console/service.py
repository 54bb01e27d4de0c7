"""Signals and logging for the commands that run until they are told to stop."""

import gc
import logging
import os
import signal
from contextlib import AbstractContextManager
from typing import Protocol

from streamer.daemon.monitor.log import LogWriter, log


class Server(Protocol):
    is_ready: bool

    def compile(self) -> None: ...

    def run(self) -> None: ...

    def stop(self) -> None: ...


class Service:
    """From the moment it is made, SIGTERM and Ctrl-C end the program with status 0."""

    def __init__(self, log_json: bool) -> None:
        self._server: Server | None = None
        for name in ("SIGTERM", "SIGINT", "SIGHUP", "SIGBREAK"):
            number = getattr(signal, name, None)
            if number and not (name == "SIGHUP" and signal.getsignal(number) == signal.SIG_IGN):
                signal.signal(number, self._stop)
        self._log_json = log_json

    def _stop(self, *_: object) -> None:
        if self._server is None or not self._server.is_ready:
            os._exit(0)  # there is nothing to save yet, and a compile cannot be interrupted
        self._server.stop()

    def open_log(self) -> None:
        log.setLevel(logging.INFO)
        log.addHandler(LogWriter(self._log_json))

    def run(self, opened: AbstractContextManager[Server]) -> None:
        with opened as server:
            self._server = server
            server.compile()
            gc.freeze()  # or each full collection walks all of numba, while a sample waits
            server.run()
