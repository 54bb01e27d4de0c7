"""Replays jobs in worker processes on this machine. A worker that dies loses only its own file."""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from streamer.formats.names import partial_name
from streamer.replay.find_files import ReplayTask, Summary, failed
from streamer.replay.worker import TIDYING_SECONDS

Progress = Callable[[int, float], None]  # told a job's index and the share of it that is done
_ENVIRONMENT = {
    **dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"), "1"),
    "MALLOC_TOP_PAD_": str(32 << 20),  # spares the searches their page faults
    "TERM": "dumb",  # the parent draws the one progress bar
}


def usable_cores() -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1


def replay_here(jobs: Sequence[ReplayTask], workers: int, progress: Progress) -> list[Summary]:
    """Jobs are started in their order."""
    pool = [Worker() for _ in range(workers)]
    idle = pool.copy()

    def run(index: int, job: ReplayTask) -> Summary:
        worker = idle.pop()
        summary = worker.run(job, lambda share: progress(index, share))
        idle.append(worker)
        progress(index, 1.0)
        return summary

    with ThreadPoolExecutor(workers) as threads:
        try:
            return list(threads.map(run, range(len(jobs)), jobs))
        finally:
            threads.shutdown(wait=False, cancel_futures=True)
            for step in (Worker.invalidate, Worker.close):
                for worker in pool:
                    step(worker)


class Worker:
    """A child process, started when it is needed. Pickle is safe: only it is at the other end."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._lock, self._is_dismissed = threading.Lock(), False

    def run(self, job: ReplayTask, progress: Callable[[float], None]) -> Summary:
        try:
            process = self._living()
        except OSError as error:
            return failed(job.file, f"No worker could be started: {error.strerror}.")
        assert process.stdin and process.stdout
        try:
            process.stdin.write(pickle.dumps(pickle.dumps(job)))
            process.stdin.flush()
            while not isinstance(reply := pickle.load(process.stdout), dict):
                progress(reply)
            return dict(reply)
        except (OSError, EOFError, ValueError, pickle.UnpicklingError):
            status = _end(process)
        if job.out is not None:
            with suppress(OSError):
                partial_name(job.out, process.pid).unlink()
        why = " It was killed, perhaps for lack of memory: replay fewer files at once."
        return failed(job.file, f"Its worker ended with status {status}.{why * (status == -9)}")

    def _living(self) -> "subprocess.Popen[bytes]":
        with self._lock:
            if self._is_dismissed:
                raise InterruptedError
            if self._process is None or self._process.poll() is not None:
                paths = {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
                self._process = subprocess.Popen(
                    [sys.executable, "-P", "-m", "streamer.replay.worker"],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    env=os.environ | _ENVIRONMENT | paths,
                    start_new_session=True,  # out of the reach of Ctrl-C from its first moment
                )
            return self._process

    def invalidate(self) -> None:
        """Ask it to stop, from any thread."""
        with self._lock, suppress(OSError):
            self._is_dismissed = True
            if self._process and self._process.stdin:
                self._process.stdin.close()

    def close(self) -> None:
        self.invalidate()
        if self._process:
            _end(self._process)


def _end(process: "subprocess.Popen[bytes]") -> int:
    with suppress(subprocess.TimeoutExpired):
        process.wait(TIDYING_SECONDS)
    with suppress(OSError), process:  # which closes its pipes
        process.kill()
    return process.wait()
