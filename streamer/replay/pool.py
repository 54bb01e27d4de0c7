"""Replays files in worker processes on this machine. A worker that dies loses only its own file."""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from streamer.child_process import KEEP_FREED_MEMORY, ChildError, ChildProcess
from streamer.formats.names import partial_name
from streamer.replay.find_files import ReplayTask, Summary, failed

Progress = Callable[[int, float], None]  # given a task's index and the share of it that is done
CLEAN_UP_SECONDS = 5.0  # for a worker that is stopped to remove its half-written files
_ENVIRONMENT = KEEP_FREED_MEMORY | {"TERM": "dumb"}  # only the parent draws a progress bar


def usable_cores() -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1


def replay_here(tasks: Sequence[ReplayTask], workers: int, progress: Progress) -> list[Summary]:
    """Start the tasks in their order, and return their summaries in the same order."""
    pool = [ReplayWorker() for _ in range(workers)]
    idle = pool.copy()

    def run(index: int, task: ReplayTask) -> Summary:
        worker = idle.pop()
        summary = worker.run(task, lambda share: progress(index, share))
        idle.append(worker)
        progress(index, 1.0)
        return summary

    with ThreadPoolExecutor(workers) as threads:
        try:
            return list(threads.map(run, range(len(tasks)), tasks))
        finally:
            threads.shutdown(wait=False, cancel_futures=True)
            for step in (ReplayWorker.ask_to_end, ReplayWorker.close):
                for worker in pool:
                    step(worker)


class ReplayWorker:
    """Replays one file at a time in a child process, which is started when it is needed."""

    def __init__(self) -> None:
        self._child: ChildProcess | None = None
        self._lock, self._is_closed = threading.Lock(), False

    def run(self, task: ReplayTask, progress: Callable[[float], None]) -> Summary:
        try:
            child = self._running_child()
        except OSError as error:
            return failed(task.file, f"No worker could be started: {error.strerror}.")
        try:
            return dict(child.call(task, on_progress=progress))
        except ChildError as error:
            if task.out is not None:
                with suppress(OSError):
                    partial_name(task.out, child.pid).unlink()
            why = " It was killed, perhaps for lack of memory: replay fewer files at once."
            return failed(task.file, f"{error}{why * (error.status == -9)}")

    def _running_child(self) -> ChildProcess:
        with self._lock:
            if self._is_closed:
                raise InterruptedError
            if self._child is None or not self._child.is_running:
                self._child = ChildProcess("streamer.replay.one:replay_in_child", _ENVIRONMENT)
            return self._child

    def ask_to_end(self) -> None:
        """This may be called from any thread."""
        with self._lock:
            self._is_closed = True
            if self._child:
                self._child.ask_to_end()

    def close(self) -> None:
        self.ask_to_end()
        if self._child:
            self._child.end(CLEAN_UP_SECONDS)
