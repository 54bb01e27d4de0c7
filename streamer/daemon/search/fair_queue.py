"""A queue that gives each stream an equal share of the time (deficit round robin).

Streams take turns. The time that a job took is charged to its stream as a debt, and the stream is
passed over until the debt is paid. So neither many new streams nor slow jobs can starve a stream.
"""

import threading
from collections import OrderedDict, deque
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

TURN_SECONDS = 0.02  # of debt that each turn pays off: the quantum of the round robin
MOST_DEBT_SECONDS = 10.0  # charged for one job, so that a hung job cannot bar its stream for long
Item = TypeVar("Item")


@dataclass
class _OwnerQueue(Generic[Item]):
    items: deque[Item] = field(default_factory=deque)
    debt: float = 0.0  # seconds


class FairQueue(Generic[Item]):
    """Any number of threads may put, and one may take."""

    def __init__(self) -> None:
        self._queues: OrderedDict[Hashable, _OwnerQueue[Item]] = OrderedDict()
        self._changed = threading.Condition()
        self._is_closed = False

    def put(self, owner: Hashable, item: Item) -> None:
        with self._changed:
            self._queues.setdefault(owner, _OwnerQueue()).items.append(item)
            self._changed.notify()

    def take(self) -> tuple[Hashable, Item] | None:
        """Wait for the next item. None once the queue is closed."""
        with self._changed:
            while not self._is_closed:
                if not self._queues:
                    self._changed.wait()
                    continue
                owner, waiting = next(iter(self._queues.items()))
                self._queues.move_to_end(owner)
                is_alone = len(self._queues) == 1
                waiting.debt = 0.0 if is_alone else max(0.0, waiting.debt - TURN_SECONDS)
                if waiting.debt:
                    continue
                if waiting.items:
                    return owner, waiting.items.popleft()
                del self._queues[owner]
        return None

    def charge(self, owner: Hashable, seconds: float) -> None:
        with self._changed:
            if waiting := self._queues.get(owner):
                waiting.debt += min(seconds, MOST_DEBT_SECONDS)

    def withdraw(self, owner: Hashable) -> list[Item]:
        with self._changed:
            return list(self._queues.pop(owner, _OwnerQueue()).items)

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify()
