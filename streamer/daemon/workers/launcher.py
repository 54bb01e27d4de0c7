"""What a front asks of whatever starts its workers, and the engine for this machine."""

import pickle
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple, Protocol

from streamer.daemon.children import start_child
from streamer.daemon.config import Config
from streamer.daemon.sharding import Part

SAVING_SECONDS = 100.0  # the longest that a process is given to save its streams


class Assignment(NamedTuple):
    """All that a worker's process needs."""

    config: Config
    part: Part
    attempt: int  # a later one displaces an earlier one, and never the reverse
    link: str  # the front's endpoint
    key: bytes | None  # its CURVE key, if the link is encrypted
    password: bytes


class Notice(NamedTuple):
    """An attempt should be followed by another."""

    worker: int
    attempt: int
    why: str
    has_ended: bool = True  # if not, it serves until the next is ready, and then hands over


class Launcher(Protocol):
    """No method may block for long."""

    is_local: bool

    def launch(self, assignment: Assignment) -> None: ...

    def notices(self, silences: Sequence[float]) -> list[Notice]:
        """Given the seconds since each worker was heard, which are infinite while it has none."""

    def close(self) -> None: ...


class Child:
    """A worker's process. It ends at once when its parent does."""

    def __init__(self, assignment: Assignment) -> None:
        self.attempt = assignment.attempt
        self.process = process = start_child("streamer.daemon.workers.main")
        assert process.stdin is not None
        with suppress(BrokenPipeError):  # pickle is safe: only our child is at the other end
            process.stdin.write(pickle.dumps(assignment))
            process.stdin.flush()

    def end(self, patience: float = 0) -> str:
        """Wait so long, then kill it. Returns why it ended."""
        process = self.process
        assert process.stdout is not None
        with suppress(subprocess.TimeoutExpired):
            process.wait(patience)
        process.kill()
        with suppress(BrokenPipeError), process:
            said = process.stdout.read().decode(errors="replace").strip()
        return said or f"Its process ended with status {process.wait()}."


class LocalLauncher:
    is_local = True

    def __init__(self) -> None:
        self._children: dict[int, Child] = {}

    def launch(self, assignment: Assignment) -> None:
        if earlier := self._children.pop(assignment.part.number, None):
            earlier.end()
        self._children[assignment.part.number] = Child(assignment)

    def notices(self, silences: Sequence[float]) -> list[Notice]:
        ended = [(n, c) for n, c in self._children.items() if c.process.poll() is not None]
        return [Notice(n, child.attempt, self._children.pop(n).end()) for n, child in ended]

    def close(self) -> None:
        while self._children:
            self._children.popitem()[1].end(patience=1)
