"""The daemon's log: plain lines, or a JSON object a line."""

import json
import logging
import os
import queue
import sys
import threading
from contextlib import suppress
from datetime import UTC, datetime

from streamer.formats.wire import samples as wire
from streamer.text import printable

log = logging.getLogger("streamer")
log.addHandler(logging.NullHandler())


class LogWriter(logging.Handler):
    """Writes to stderr from a thread, and drops lines rather than wait for a stalled reader."""

    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json
        self._lines: queue.Queue[str | None] = queue.Queue(1_000)
        self._thread = threading.Thread(target=self._write, name="log", daemon=True)
        self._thread.start()

    def format(self, record: logging.LogRecord) -> str:
        when, fields = datetime.fromtimestamp(record.created, UTC).astimezone(), vars(record)
        trace = logging.Formatter().formatException(record.exc_info) if record.exc_info else ""
        if self._as_json:
            entry = {"time": when.isoformat(), "level": record.levelname.lower()}
            entry |= {key: fields[key] for key in ("kind", "topic", "data") if fields.get(key)}
            entry |= {"message": record.getMessage()} | ({"traceback": trace} if trace else {})
            return json.dumps(wire.without_nan(entry))
        level = "" if record.levelno <= logging.INFO else f"{record.levelname.lower()}: "
        topic = f"[{fields['topic']}] " if fields.get("topic") else ""
        message = record.getMessage().replace("\n", " | ")
        line = printable(f"{when:%Y-%m-%d %H:%M:%S} {level}{topic}{message}")
        return f"{line}\n{trace}".rstrip()

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(queue.Full):
            self._lines.put_nowait(self.format(record) + "\n")

    def _write(self) -> None:
        while line := self._lines.get():
            with suppress(OSError):
                os.write(2, line.encode(sys.stderr.encoding or "utf-8", "backslashreplace"))

    def close(self) -> None:
        with suppress(queue.Full):
            self._lines.put_nowait(None)
        self._thread.join(0.5)
        super().close()
