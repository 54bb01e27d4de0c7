"""A worker's process: its assignment comes on stdin, and a mistake goes out on stdout."""

import gc
import logging
import os
import pickle
import signal
import sys
import threading
from contextlib import closing

from streamer.daemon.logs import log
from streamer.daemon.workers.engine import Assignment
from streamer.errors import StreamerError


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    mistakes = os.dup(1)
    os.dup2(2, 1)
    assignment = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    try:
        _serve(assignment)
    except StreamerError as error:
        os.write(mistakes, str(error).encode()[:2_000])
        sys.exit(2)


def _end_with_parent() -> None:
    os.read(0, 1)
    os._exit(1)


def _serve(assignment: Assignment) -> None:
    from streamer.core.warm_up import warm_up
    from streamer.daemon.loop import Daemon
    from streamer.daemon.workers.link import Link, LogForwarder

    for settings in assignment.config.variants():  # first, while any earlier holder still serves
        warm_up(**settings)
    with closing(Link(assignment)) as link:
        lease, inherited = link.join()
        log.setLevel(logging.INFO)
        log.addHandler(LogForwarder(link))
        with Daemon(assignment.config, link, lease, assignment.part) as daemon:
            daemon.hub.host.inherited.update(inherited)
            link.on_stop = daemon.stop
            signal.signal(signal.SIGTERM, lambda *_: link.leave())
            daemon.compile()
            gc.freeze()
            daemon.run()


if __name__ == "__main__":
    main()
