"""A process that replays files: jobs in on stdin; shares done and summaries out on stdout.

The end of stdin stops it, even in the middle of a file, so it never outlives its parent.
"""

import _thread
import os
import pickle
import queue
import signal
import sys
import threading
import time
from typing import Any

from streamer.console.importing import without_collecting

TIDYING_SECONDS = 5.0  # to remove half-written files
_TELLING_SECONDS = 0.1


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent, which then ends us
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # a stray print must not corrupt a reply
    jobs: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_read, args=(jobs,), daemon=True).start()

    def reply(value: object) -> None:
        replies.write(pickle.dumps(value))
        replies.flush()

    told_at = 0.0

    def progress(share: float) -> None:
        nonlocal told_at
        if time.monotonic() > told_at + _TELLING_SECONDS:
            told_at = time.monotonic()
            reply(share)

    with without_collecting():
        from streamer.replay.one import replay_unattended

    while job := jobs.get():
        reply(replay_unattended(pickle.loads(job), progress))


def _read(jobs: "queue.SimpleQueue[Any]") -> None:
    """Jobs stay packed, since unpacking imports modules, which two threads should not do."""
    try:
        while True:
            jobs.put(pickle.load(sys.stdin.buffer))
    finally:
        jobs.put(None)
        _thread.interrupt_main(signal.SIGTERM)
        time.sleep(TIDYING_SECONDS)
        os._exit(1)


if __name__ == "__main__":
    try:
        main()
    except (SystemExit, BrokenPipeError):
        os._exit(1)
    except BaseException as error:
        sys.excepthook(type(error), error, error.__traceback__)
    os._exit(0)  # unloading the libraries would take half a second
