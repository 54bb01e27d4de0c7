"""The one thread that writes to the state folder, so that no sample waits for a disk."""

import queue
import threading
from collections.abc import Callable

# Limits on the bytes that wait to be written. Checkpoints are put off beyond the first. That leaves
# room for journals, which cannot wait and so must stop beyond the second.
BUSY_BYTES, MAX_WAITING_BYTES = 48 << 20, 256 << 20

Done = Callable[[Exception | None], None]


class DiskThread:
    """Runs writes in order, and reports each from `collect`, on the caller's thread."""

    def __init__(self) -> None:
        self._writes: queue.SimpleQueue[tuple[Callable[[], None], int, Done] | None]
        self._writes = queue.SimpleQueue()
        self._finished: queue.SimpleQueue[tuple[int, Done, Exception | None]] = queue.SimpleQueue()
        self._waiting = self._waiting_bytes = 0
        self._thread = threading.Thread(target=self._run_writes, name="disk", daemon=True)
        self._thread.start()

    @property
    def is_busy(self) -> bool:
        return self._waiting_bytes > BUSY_BYTES

    @property
    def is_behind(self) -> bool:
        return self._waiting_bytes > MAX_WAITING_BYTES

    def submit(self, write: Callable[[], None], nbytes: int, done: Done) -> None:
        self._waiting += 1
        self._waiting_bytes += nbytes
        self._writes.put((write, nbytes, done))

    def after_all(self, then: Callable[[], None]) -> None:
        """Call `then`, from `collect`, once everything submitted so far has been reported."""
        self.submit(lambda: None, 0, lambda error: then())

    def collect(self, wait: bool = False) -> None:
        """Report the writes that have ended; with `wait`, all of them."""
        while self._waiting and (wait or not self._finished.empty()):
            nbytes, done, error = self._finished.get()
            self._waiting -= 1
            self._waiting_bytes -= nbytes
            done(error)

    def close(self) -> None:
        self.collect(wait=True)
        self._writes.put(None)
        self._thread.join()

    def _run_writes(self) -> None:
        while item := self._writes.get():
            write, nbytes, done = item
            try:
                write()
                self._finished.put((nbytes, done, None))
            except Exception as error:
                self._finished.put((nbytes, done, error.with_traceback(None)))
            del item, write, done  # or the last checkpoint stays in memory
