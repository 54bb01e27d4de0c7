"""All topics: whose turn it is, what is dropped under overload, and what is saved or unloaded."""

import time
from collections import Counter, deque
from collections.abc import Callable

from streamer.daemon.disk import Disk
from streamer.daemon.feed import COUNTS, Feed, Host
from streamer.errors import DataError
from streamer.formats.wire import Block
from streamer.models.contract import Event

MAX_BACKLOG_BYTES = 256 << 20  # over all topics
LOSSLESS_BACKLOG_BYTES = 64 << 20  # beyond this the publishers are made to wait
_STALL_SECONDS = 1.0


class Hub:
    def __init__(self, host: Host) -> None:
        self.host, self._options = host, host.config.options
        self.feeds: dict[str, Feed] = {}
        self.waiting: deque[Feed] = deque()  # exactly those with a backlog
        self.backlog_bytes = 0
        self._other_counts: Counter[str] = Counter()  # of topics that are not, or no longer, held
        self._asked: deque[tuple[list[Feed], Callable[[], None]]] = deque()  # to be saved now
        self._stall_end = self._stall_seconds = 0.0
        self._flushed_at = self._full_at = 0.0

    @property
    def has_room(self) -> bool:
        return not self._options.lossless or self.backlog_bytes < LOSSLESS_BACKLOG_BYTES

    def totals(self) -> dict[str, int]:
        totals = Counter(self._other_counts)
        for feed in self.feeds.values():
            totals.update(feed.counts)
        return {name: totals[name] for name in (*COUNTS, "refused")}

    def accept(self, topic: str, block: Block, now: float) -> None:
        feed = self.feeds.get(topic) or self.open(topic, now)
        if feed is None:
            return
        feed.heard_at = now
        feed.counts["messages"] += 1
        backlog = feed.backlog
        if not backlog.nbytes:
            self.waiting.append(feed)
        elif not self._options.lossless and block.x is not None:
            lag = backlog.lag(now)
            # One long pause, such as a compile, says nothing about the rate.
            excused = self._stall_seconds if now - lag < self._stall_end else 0.0
            if lag - excused > self._options.max_lag:
                self._shed(feed, now)
        self.backlog_bytes += backlog.add(block, now)
        if self.backlog_bytes > MAX_BACKLOG_BYTES and not self._options.lossless:
            largest = max(self.waiting, key=lambda feed: feed.backlog.nbytes)
            self._shed(largest, now)
            self.waiting.remove(largest)

    def _shed(self, feed: Feed, now: float) -> None:
        lag = feed.backlog.lag(now)
        self.backlog_bytes -= feed.backlog.nbytes
        rows = feed.backlog.shed()
        feed.counts["shed"] += rows
        said = (
            f"The stream was {lag:.1f} s behind, so {rows:,} rows were skipped. "
            'Send fewer samples, or set effort = "fast".'
        )
        feed.warn(Event("overload", said, {"rows": rows, "lag": lag}))

    def refuse(self, topic: str, why: str) -> None:
        """A message that could not be read. It does not start a stream."""
        counts = self.feeds[topic].counts if topic in self.feeds else self._other_counts
        counts["messages"] += 1
        counts["malformed"] += 1
        self.host.reporter.warn(topic, Event("malformed", why))

    def open(self, topic: str, now: float) -> Feed | None:
        if len(self.feeds) >= self._options.max_streams and not self._make_room(now):
            self._other_counts.update(("messages", "refused"))
            said = f"The daemon holds {len(self.feeds):,} streams already. Raise max_streams."
            self.host.reporter.warn(topic, Event("refused", said))
            return None
        feed = self.feeds[topic] = Feed(topic, self.host)
        return feed

    def _make_room(self, now: float) -> bool:
        """Drop a topic that has no stream or, with nowhere to save it, one that is idle."""
        if now < self._full_at + 0.1:  # looking costs as much as there are streams
            return False
        for feed in sorted(self.feeds.values(), key=lambda feed: feed.heard_at):
            is_empty = not (feed.tracked or feed.backlog.nbytes)
            if is_empty or (self.host.store is None and self._is_idle(feed, now)):
                self._unload(feed, "It was dropped to make room: set state_dir to keep it.")
                return True
        self._full_at = now
        return False

    def serve(self, seconds: float, may_go_on: Callable[[], bool]) -> None:
        """Give the waiting topics turns, for about this long."""
        now = time.monotonic()
        until = now + seconds
        while self.waiting and now < until and may_go_on():
            feed, began = self.waiting.popleft(), now
            before = feed.backlog.nbytes
            try:
                feed.serve(now)
            except Exception as error:
                self._fail(feed, error)
            self.backlog_bytes += feed.backlog.nbytes - before
            if feed.backlog.nbytes:
                self.waiting.append(feed)
            now = time.monotonic()
            if now - began > _STALL_SECONDS:
                self._stall_end, self._stall_seconds = now, now - began

    def _fail(self, feed: Feed, error: Exception) -> None:
        """A fault of ours in one stream must not stop the others."""
        feed.counts["failures"] += 1
        feed.forget("failed")
        said = f"The stream failed ({type(error).__name__}: {error}), and starts afresh."
        feed.warn(Event("failed", said), error)

    def tend(self, now: float) -> None:
        """Save the streams that are due, a few at a time, and unload the idle."""
        store = self.host.store
        if store is None:
            return
        store.disk.collect()
        self._save_asked(store.disk, now)
        flush = now > self._flushed_at + 1
        if flush:
            self._flushed_at = now
        for feed in list(self.feeds.values()):
            keeper, tracked = feed.keeper, feed.tracked
            assert keeper is not None
            if flush:
                keeper.flush()
            if keeper.saving or store.disk.is_behind or time.monotonic() > now + 0.02:
                continue
            is_idle = self._is_idle(feed, now)
            is_due = now > keeper.tried_at + self._options.checkpoint_every
            if tracked and keeper.is_changed and (is_due or (is_idle and not keeper.failure)):
                self.save(feed)
            elif is_idle and not (tracked and keeper.is_changed):
                self._unload(feed, "It is saved, and resumes with its next message.")
            elif tracked and keeper.segment and keeper.segment.is_long(len(self.feeds)):
                keeper.begin_segment(tracked)

    def save_soon(self, feeds: list[Feed], then: Callable[[], None]) -> None:
        """Call `then` once each is on disk or has failed. Others are served meanwhile."""
        if len(self._asked) >= 16:
            raise DataError("Earlier checkpoints are still being written. Try again later.")
        self._asked.append((list(feeds), then))

    def _save_asked(self, disk: Disk, now: float) -> None:
        while self._asked and not disk.is_behind and time.monotonic() < now + 0.02:
            feeds, then = self._asked[0]
            if not feeds:
                self._asked.popleft()
                disk.after_all(then)
            elif (feed := feeds.pop()).keeper and feed.keeper.is_changed:
                self.save(feed)

    def save(self, feed: Feed) -> None:
        if feed.keeper is not None and feed.tracked is not None:
            try:
                feed.keeper.save(feed.tracked)
            except Exception as error:
                feed.keeper.failure = f"{type(error).__name__}: {error}"
                feed.warn(Event("checkpoint-failed", f"Cannot take a checkpoint: {error}"), error)

    def save_all(self) -> None:
        store = self.host.store
        for feed in self.feeds.values():
            if store is not None and feed.keeper is not None and feed.keeper.is_changed:
                store.disk.collect(wait=store.disk.is_behind)
                self.save(feed)

    def _is_idle(self, feed: Feed, now: float) -> bool:
        return now > feed.heard_at + self._options.idle_after and not feed.backlog.nbytes

    def _unload(self, feed: Feed, outcome: str) -> None:
        del self.feeds[feed.topic]
        self._other_counts.update(feed.counts)
        if feed.tracked is not None:
            feed.tell(Event("unloaded", f"The stream has fallen silent. {outcome}"))
        feed.close()
