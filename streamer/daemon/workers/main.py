"""A worker's process: its assignment comes on stdin, and a mistake goes out on stdout."""

import gc
import logging
import os
import pickle
import signal
import sys
import threading
import time
from contextlib import closing

from streamer.daemon.monitor.log import log
from streamer.daemon.workers.launcher import SAVING_SECONDS, Assignment
from streamer.errors import StreamerError


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    mistakes = os.dup(1)
    os.dup2(2, 1)
    assignment = pickle.load(sys.stdin.buffer)
    is_saving = threading.Event()
    threading.Thread(target=_end_with_parent, args=(is_saving,), daemon=True).start()
    try:
        _serve(assignment, is_saving)
    except StreamerError as error:
        os.write(mistakes, str(error).encode()[:2_000])
        sys.exit(2)


def _end_with_parent(is_saving: threading.Event) -> None:
    """A parent that sent SIGTERM need not wait for the streams to be saved."""
    os.read(0, 1)
    if is_saving.is_set():
        time.sleep(SAVING_SECONDS)
    os._exit(1)


def _serve(assignment: Assignment, is_saving: threading.Event) -> None:
    from streamer.core.warm_up import warm_up
    from streamer.daemon.daemon import Daemon
    from streamer.daemon.workers.front_link import FrontLink, LogForwarder

    for settings in assignment.config.variants():  # first, while any earlier holder still serves
        warm_up(**settings)
    with closing(FrontLink(assignment)) as link:
        lease, inherited = link.join()

        def leave(*_: object) -> None:
            is_saving.set()
            link.leave()

        log.setLevel(logging.INFO)
        log.addHandler(LogForwarder(link))
        with Daemon(assignment.config, link, lease, assignment.part) as daemon:
            daemon.hub.host.inherited.update(inherited)
            link.on_stop = daemon.stop
            signal.signal(signal.SIGTERM, leave)
            daemon.compile()
            gc.freeze()
            daemon.run()


if __name__ == "__main__":
    main()
