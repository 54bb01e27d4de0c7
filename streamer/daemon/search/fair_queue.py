"""A queue that gives each stream an equal share of the time (deficit round robin).

Streams take turns. One whose last job ran long sits out turns until that is paid for, so neither
a crowd of new streams nor one with slow jobs can starve another.
"""

import threading
from collections import OrderedDict, deque
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

TURN_SECONDS, MOST_DEBT_SECONDS = 0.02, 10.0
Item = TypeVar("Item")


@dataclass
class _Line(Generic[Item]):
    items: deque[Item] = field(default_factory=deque)
    debt: float = 0.0  # seconds


class FairQueue(Generic[Item]):
    """For any number of threads that put, and one that takes."""

    def __init__(self) -> None:
        self._lines: OrderedDict[Hashable, _Line[Item]] = OrderedDict()
        self._changed = threading.Condition()
        self._is_closed = False

    def put(self, owner: Hashable, item: Item) -> None:
        with self._changed:
            self._lines.setdefault(owner, _Line()).items.append(item)
            self._changed.notify()

    def take(self) -> tuple[Hashable, Item] | None:
        """Wait for the next item. None once the queue is closed."""
        with self._changed:
            while not self._is_closed:
                if not self._lines:
                    self._changed.wait()
                    continue
                owner, line = next(iter(self._lines.items()))
                self._lines.move_to_end(owner)
                line.debt = max(0.0, line.debt - TURN_SECONDS) if len(self._lines) > 1 else 0.0
                if line.debt:
                    continue
                if line.items:
                    return owner, line.items.popleft()
                del self._lines[owner]
        return None

    def charge(self, owner: Hashable, seconds: float) -> None:
        with self._changed:
            if line := self._lines.get(owner):
                line.debt += min(seconds, MOST_DEBT_SECONDS)

    def withdraw(self, owner: Hashable) -> list[Item]:
        with self._changed:
            return list(self._lines.pop(owner, _Line()).items)

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify()
