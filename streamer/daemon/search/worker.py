"""The search worker: jobs in on stdin, results out on stdout. It ends when the daemon does."""

import os
import pickle
import queue
import signal
import sys
import threading
from importlib import import_module
from typing import Any, BinaryIO


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if hasattr(os, "nice"):
        os.nice(5)  # samples come first
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # a stray print must not corrupt a reply

    from streamer.core.schedule import run_job

    import_module("streamer.core.stream")  # every model, while the daemon is still starting
    jobs: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_read, args=(sys.stdin.buffer, jobs), daemon=True).start()
    while True:
        job = jobs.get()
        try:
            reply = pickle.dumps((run_job(job), ""))
        except Exception as error:
            reply = pickle.dumps((None, f"{type(error).__name__}: {error}"))
        replies.write(reply)
        replies.flush()


def _read(pipe: BinaryIO, jobs: "queue.SimpleQueue[Any]") -> None:
    """On a thread, so that the daemon's death is noticed in the middle of a search."""
    try:
        while True:
            jobs.put(pickle.load(pipe))
    finally:
        os._exit(0)


if __name__ == "__main__":
    main()
