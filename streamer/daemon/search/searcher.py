"""One topic's searches: handing them out, taking them back, and pausing after a failure."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

from streamer.daemon.search.pool import QueuedSearch, SearchPool
from streamer.daemon.topics.published_stream import PublishedStream
from streamer.models.contract import Event

_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 3_600.0  # seconds


class Searcher:
    """`delivered` is given the stream and the ticket of each search that has come back."""

    def __init__(
        self,
        searches: SearchPool,
        warn: Callable[[Event], None],
        delivered: Callable[[PublishedStream, int], None],
    ) -> None:
        self._searches, self._warn, self._delivered = searches, warn, delivered
        self._after, self._pause = 0.0, _FIRST_PAUSE

    def start(self, tracked: PublishedStream, now: float) -> None:
        if now >= self._after:
            for ticket, job in tracked.stream.take_jobs():
                search = QueuedSearch(job, partial(self._done, tracked, ticket))
                # The job of a user's member may take any time, so it never runs in the loop.
                is_ours = type(job).__module__.startswith("streamer.")
                self._searches.submit(self, search, is_small=tracked.is_young and is_ours)

    def withdraw(self) -> None:
        self._searches.withdraw(self)

    def _done(self, tracked: PublishedStream, ticket: int, result: Any, why: str) -> None:
        tracked.stream.deliver(ticket, result)
        if why:
            self._pause = min(2 * self._pause, _LONGEST_PAUSE)
            self._after = time.monotonic() + self._pause
            said = f"A search failed: {why}. Forecasts go on; it is tried again in"
            self._warn(Event("search-failed", f"{said} {self._pause:g} s."))
        elif result is not None:
            self._pause = _FIRST_PAUSE
            self._delivered(tracked, ticket)
