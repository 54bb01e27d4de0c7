"""What a front asks of whatever starts its workers, and the launcher for this machine."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from streamer.child_process import ChildProcess
from streamer.daemon.config import Config
from streamer.daemon.sharding import Part

SAVING_SECONDS = 100.0  # the longest that a process is given to save its streams


class Assignment(NamedTuple):
    """All that a worker's process needs."""

    config: Config
    part: Part
    attempt: int  # counts this worker's launches; only the newest may join
    link: str  # the front's endpoint
    key: bytes | None  # its CURVE key, if the link is encrypted
    password: bytes


class Notice(NamedTuple):
    """Tells the front to start a new process for a worker, in place of this attempt."""

    worker: int
    attempt: int
    why: str
    has_ended: bool = True  # if not, it serves until the next is ready, and then hands over


class Launcher(Protocol):
    """No method may block for long."""

    is_local: bool

    def launch(self, assignment: Assignment) -> None: ...

    def notices(self, silences: Sequence[float]) -> list[Notice]:
        """`silences` are the seconds since each worker's last packet; infinite with no process."""

    def close(self) -> None: ...


def start_worker(assignment: Assignment) -> ChildProcess:
    child = ChildProcess("streamer.daemon.workers.main:run_worker")
    child.send(assignment)
    return child


class LocalLauncher:
    is_local = True

    def __init__(self) -> None:
        self._children: dict[int, tuple[ChildProcess, int]] = {}  # by worker, with the attempt

    def launch(self, assignment: Assignment) -> None:
        if earlier := self._children.pop(assignment.part.number, None):
            earlier[0].end()
        self._children[assignment.part.number] = start_worker(assignment), assignment.attempt

    def notices(self, silences: Sequence[float]) -> list[Notice]:
        notices = []
        for number, (child, attempt) in list(self._children.items()):
            if not child.is_running:
                del self._children[number]
                notices.append(Notice(number, attempt, child.end()))
        return notices

    def close(self) -> None:
        for child, _ in self._children.values():
            child.end(patience=1)
        self._children.clear()
