"""The task that a Dask worker runs for as long as it hosts one of our workers."""

import time
from importlib.metadata import version

from streamer.daemon.workers.launcher import SAVING_SECONDS, Assignment, start_worker


def run_on_dask_worker(assignment: Assignment, release: str) -> str:
    """Run a worker as a child process, outside Dask's interpreter lock. Return why it ended."""
    from distributed import get_worker, secede

    if (own := version("streamer-forecast")) != release:
        return f"Its machine has Streamer {own}, and the front has {release}. Install the same."
    worker = get_worker()
    secede()  # or a Dask worker with one thread could never take over a second
    child = start_worker(assignment)
    try:
        while child.is_running and worker.status.name not in ("closing", "closed"):
            time.sleep(0.02)
    finally:
        child.terminate()
    return child.end(SAVING_SECONDS)
