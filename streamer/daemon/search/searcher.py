"""Submits one topic's searches, delivers their results, and pauses after a failure."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

from streamer.daemon.search.pool import QueuedSearch, SearchPool
from streamer.daemon.topics.published_stream import PublishedStream
from streamer.models.contract import Event

# Seconds. The pause doubles with each failure, so a search that always fails costs little.
_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 3_600.0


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

    def start(self, published: PublishedStream, now: float) -> None:
        if now >= self._after:
            for ticket, job in published.stream.take_jobs():
                search = QueuedSearch(job, partial(self._done, published, ticket))
                # The job of a user's member may take any time, so it never runs in the loop.
                is_ours = type(job).__module__.startswith("streamer.")
                self._searches.submit(self, search, is_small=published.is_young and is_ours)

    def withdraw(self) -> None:
        self._searches.withdraw(self)

    def _done(self, published: PublishedStream, ticket: int, result: Any, why: str) -> None:
        published.stream.deliver(ticket, result)
        if why:
            self._pause = min(2 * self._pause, _LONGEST_PAUSE)
            self._after = time.monotonic() + self._pause
            text = f"A search failed: {why}. Forecasts go on; it is tried again in"
            self._warn(Event("search-failed", f"{text} {self._pause:g} s."))
        elif result is not None:
            self._pause = _FIRST_PAUSE
            self._delivered(published, ticket)
