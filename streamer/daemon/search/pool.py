"""Runs the streams' searches in another process, with an equal share of it for each stream.

A Python thread that computes would starve the socket loop. The one here only waits on a pipe.
The queue holds no copies: a job is part of its stream, which has at most one for each model.
"""

import pickle
import subprocess
import threading
import time
from collections import deque
from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from streamer.core.schedule import run_job
from streamer.core.warm_up import warm_up
from streamer.daemon.children import start_child
from streamer.daemon.search.fair_queue import FairQueue
from streamer.models.contract import Job

MAX_SEARCH_SECONDS = 900.0
# Keeps glibc from handing a search's arrays back to the system between evaluations.
WORKER_ENVIRONMENT = {"MALLOC_TOP_PAD_": str(32 << 20)}
# The loop's own time that small searches may take: at once, and as a share in the long run.
IN_LINE_SECONDS, IN_LINE_SHARE = 1.0, 0.1


class QueuedSearch(NamedTuple):
    job: Job
    done: Callable[[Any, str], None]  # given the result, or None and why it failed


@dataclass
class _WarmUp(Job):
    """Loads the kernels in the worker before a stream is waiting for them."""

    settings: dict[str, Any]

    def run(self) -> None:
        warm_up(**self.settings)


class SearchPool:
    def __init__(self) -> None:
        self._jobs: FairQueue[QueuedSearch] = FairQueue()
        self._finished: deque[tuple[QueuedSearch, Any, str]] = deque()
        self._worker: subprocess.Popen[bytes] | None = None
        self._lock = threading.Lock()  # so that no worker starts after `close`
        self._is_closed = False
        self._busy_since: float | None = None
        self._thread = threading.Thread(target=self._serve, name="searches", daemon=True)
        self._paid_at = 0.0  # when the time spent in line so far has been earned back
        self.may_run_in_line = True
        self.counts = {"waiting": 0, "done": 0, "failed": 0}

    @property
    def worker_pid(self) -> int | None:
        worker = self._worker
        return None if worker is None else worker.pid

    def start(self) -> None:
        self._thread.start()

    def warm_up(self, settings: dict[str, Any]) -> None:
        self.submit(None, QueuedSearch(_WarmUp(settings), lambda result, why: None))

    def submit(self, owner: Hashable, search: QueuedSearch, is_small: bool = False) -> None:
        """Its `done` is called from `collect`. A small one runs now, if there is time to spare."""
        self.counts["waiting"] += 1
        now = time.monotonic()
        has_time = self.may_run_in_line and self._paid_at < now + IN_LINE_SECONDS / IN_LINE_SHARE
        if not (is_small and has_time):
            self._jobs.put(owner, search)
            return
        began = time.thread_time()
        try:
            self._finished.append((search, run_job(search.job), ""))
        except Exception as error:
            self._finished.append((search, None, f"{type(error).__name__}: {error}"))
        spent = min(time.thread_time() - began, IN_LINE_SECONDS / 2)  # longer was a compile
        self._paid_at = max(self._paid_at, now) + spent / IN_LINE_SHARE
        self.collect()

    def withdraw(self, owner: Hashable) -> None:
        """Its searches that have not begun end with no result, and no longer hold its memory."""
        self._finished.extend((search, None, "") for search in self._jobs.withdraw(owner))

    def collect(self) -> None:
        while self._finished:
            search, result, why = self._finished.popleft()
            self.counts["waiting"] -= 1
            self.counts["failed"] += bool(why)
            self.counts["done"] += result is not None
            search.done(result, why)

    def tend(self, now: float) -> None:
        worker, since = self._worker, self._busy_since
        if worker is not None and since is not None and now - since > MAX_SEARCH_SECONDS:
            worker.kill()

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            if self._worker is not None:
                self._worker.kill()
        self._jobs.close()
        if self._thread.is_alive():
            self._thread.join()

    def _serve(self) -> None:
        with suppress(OSError):
            self._living_worker()  # now, so that its imports are done by the first search
        while taken := self._jobs.take():
            owner, search = taken
            began = self._busy_since = time.monotonic()
            self._finished.append((search, *self._run(search.job)))
            self._jobs.charge(owner, time.monotonic() - began)
            self._busy_since = None
            del taken, search
        self._bury()

    def _run(self, job: Job) -> tuple[Any, str]:
        """Pickle is safe here: only our own child is at the other end of the pipes."""
        try:
            worker = self._living_worker()
            assert worker.stdin and worker.stdout
            worker.stdin.write(pickle.dumps(job))
            worker.stdin.flush()
            reply: tuple[Any, str] = pickle.load(worker.stdout)
        except Exception as error:
            status = self._bury()
            return None, f"its worker ended with status {status} ({type(error).__name__})"
        return reply

    def _living_worker(self) -> "subprocess.Popen[bytes]":
        if self._worker is not None and self._worker.poll() is None:
            return self._worker
        self._bury()
        with self._lock:
            if self._is_closed:
                raise OSError("the daemon is stopping")
            self._worker = start_child("streamer.daemon.search.worker", WORKER_ENVIRONMENT)
            return self._worker

    def _bury(self) -> int | None:
        worker, self._worker = self._worker, None
        if worker is None:
            return None
        with suppress(OSError), worker:
            worker.kill()
        return worker.wait()
