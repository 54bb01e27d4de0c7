"""All topics: whose turn it is, what is dropped under overload, and what is saved or unloaded."""

import time
from collections import Counter, deque
from collections.abc import Callable
from operator import itemgetter

from streamer.daemon.state.disk_thread import DiskThread
from streamer.daemon.state.saver import TopicSaver
from streamer.daemon.topics.topic import COUNTS, Services, Topic
from streamer.errors import DataError
from streamer.formats.wire.samples import WireBlock
from streamer.models.contract import Event

MAX_BACKLOG_BYTES = 256 << 20  # over all topics
LOSSLESS_BACKLOG_BYTES = 64 << 20  # beyond this the publishers are made to wait
# A stream fills a gap this short with forecasts, which costs far more than learning the rows.
_NEVER_SHED_ROWS = 128
_STALL_SECONDS = 1.0
_CROWD, _PRESSING_SECONDS = 16, 0.5  # topics that wait for a turn, and how long
_TEND_SECONDS = 0.02
_FLUSHES_A_SECOND = 250


class TopicTable:
    def __init__(self, host: Services) -> None:
        self.host, self._options = host, host.config.options
        self.feeds: dict[str, Topic] = {}
        self.waiting: deque[Topic] = deque()  # exactly those with a backlog
        self.backlog_bytes = 0
        self._other_counts: Counter[str] = Counter()  # of topics that are not, or no longer, held
        self._asked: deque[tuple[list[Topic], Callable[[], None]]] = deque()  # to be saved now
        self._stall_end = self._stall_seconds = 0.0
        self._full_at = 0.0
        self._untended: deque[Topic] = deque()  # the rest of this round of `tend`

    @property
    def has_room(self) -> bool:
        return not self._options.lossless or self.backlog_bytes < LOSSLESS_BACKLOG_BYTES

    @property
    def _is_crowded(self) -> bool:
        return len(self.waiting) > _CROWD

    def totals(self) -> dict[str, int]:
        counts = [feed.counts for feed in self.feeds.values()]
        totals = {name: sum(map(itemgetter(name), counts)) for name in COUNTS} | {"refused": 0}
        return {name: total + self._other_counts[name] for name, total in totals.items()}

    def accept(self, topic: str, block: WireBlock, now: float) -> None:
        feed = self.feeds.get(topic) or self.open(topic, now)
        if feed is None:
            return
        feed.heard_at = now
        feed.counts["messages"] += 1
        backlog = feed.backlog
        if not backlog.nbytes:
            self.waiting.append(feed)
        elif backlog.rows > _NEVER_SHED_ROWS and not self._options.lossless and block.x is not None:
            lag = backlog.lag(now)
            # One long pause, to compile or to load many checkpoints, says nothing about the rate.
            excused = self._stall_seconds if now - lag < self._stall_end else 0.0
            if lag - excused > self._options.max_lag:
                self._shed(feed, now)
        self.backlog_bytes += backlog.add(block, now)
        if self.backlog_bytes > MAX_BACKLOG_BYTES and not self._options.lossless:
            largest = max(self.waiting, key=lambda feed: feed.backlog.nbytes)
            self._shed(largest, now)
            self.waiting.remove(largest)

    def _shed(self, feed: Topic, now: float) -> None:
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

    def open(self, topic: str, now: float) -> Topic | None:
        if len(self.feeds) >= self._options.max_streams and not self._make_room(now):
            self._other_counts.update(("messages", "refused"))
            said = f"The daemon holds {len(self.feeds):,} streams already. Raise max_streams."
            self.host.reporter.warn(topic, Event("refused", said))
            return None
        feed = self.feeds[topic] = Topic(topic, self.host)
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
        until, saved = now + seconds, self.host.store.saved if self.host.store else ()
        self.host.searches.may_run_in_line = not self._is_crowded
        while self.waiting and now < until and may_go_on():
            feed, began = self.waiting.popleft(), now
            before, is_loading = feed.backlog.nbytes, feed.may_resume and feed.topic in saved
            try:
                feed.serve(now)
            except Exception as error:
                self._fail(feed, error)
            self.backlog_bytes += feed.backlog.nbytes - before
            if feed.backlog.nbytes:
                self.waiting.append(feed)
            now = time.monotonic()
            if is_loading and began < self._stall_end + self._options.max_lag:
                self._stall_end, self._stall_seconds = now, self._stall_seconds + now - began
            elif is_loading or now - began > _STALL_SECONDS:
                self._stall_end, self._stall_seconds = now, now - began

    def _fail(self, feed: Topic, error: Exception) -> None:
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
        if not self._untended:
            self._untended.extend(self.feeds.values())
        is_pressed = self._is_crowded and self.waiting[0].backlog.lag(now) > _PRESSING_SECONDS
        while self._untended and not store.disk.is_busy and time.monotonic() < now + _TEND_SECONDS:
            if (feed := self._untended.popleft()).keeper is not None:
                self._tend_feed(feed, feed.keeper, now, is_pressed)

    def _tend_feed(self, feed: Topic, keeper: TopicSaver, now: float, is_pressed: bool) -> None:
        # With very many streams, a write for each in every second would be the disk's whole work.
        keeper.flush_every(now, max(1.0, len(self.feeds) / _FLUSHES_A_SECOND))
        if keeper.saving:
            return
        tracked, is_idle = feed.tracked, self._is_idle(feed, now)
        if tracked is None or not keeper.is_changed:
            if is_idle:
                self._unload(feed, "It is saved, and resumes with its next message.")
                return
        elif keeper.is_due(tracked, now, self._options.checkpoint_every, is_pressed) or (
            is_idle and not keeper.failure
        ):
            self.save(feed)
            return
        if tracked and keeper.segment and keeper.segment.is_long(len(self.feeds)):
            keeper.begin_segment(tracked)

    def save_soon(self, feeds: list[Topic], then: Callable[[], None]) -> None:
        """Call `then` once each is on disk or has failed. Others are served meanwhile."""
        if len(self._asked) >= 16:
            raise DataError("Earlier checkpoints are still being written. Try again later.")
        self._asked.append((list(feeds), then))

    def _save_asked(self, disk: DiskThread, now: float) -> None:
        while self._asked and not disk.is_busy and time.monotonic() < now + _TEND_SECONDS:
            feeds, then = self._asked[0]
            if not feeds:
                self._asked.popleft()
                disk.after_all(then)
            elif (feed := feeds.pop()).keeper and feed.keeper.is_changed:
                self.save(feed)

    def save(self, feed: Topic) -> None:
        if feed.keeper is not None and feed.tracked is not None:
            try:
                feed.keeper.save(feed.tracked)
            except Exception as error:
                feed.keeper.failure = f"{type(error).__name__}: {error}"
                feed.warn(Event("checkpoint-failed", f"Cannot take a checkpoint: {error}"), error)

    def save_all(self, meanwhile: Callable[[], None]) -> None:
        """Returns once everything is on disk."""
        if (store := self.host.store) is None:
            return
        for feed in self.feeds.values():
            if feed.keeper is not None and feed.keeper.is_changed:
                store.disk.collect(wait=store.disk.is_busy)
                self.save(feed)
                meanwhile()
        store.disk.collect(wait=True)

    def _is_idle(self, feed: Topic, now: float) -> bool:
        return now > feed.heard_at + self._options.idle_after and not feed.backlog.nbytes

    def _unload(self, feed: Topic, outcome: str) -> None:
        del self.feeds[feed.topic]
        self._other_counts.update(feed.counts)
        if feed.tracked is not None:
            feed.tell(Event("unloaded", f"The stream has fallen silent. {outcome}"))
        feed.close()
