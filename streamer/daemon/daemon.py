"""The daemon: one thread that polls, drains its sources, and gives each topic a turn.

    sources ▶ decoders ▶ hub ▶ a feed per topic ▶ outlet
                          │       ├▶ searches, in a worker process
                   control┘       └▶ checkpoints and journal, on the disk's thread

Nothing in the loop waits for a peer, a search or a disk. It installs no signal handler, and so
runs on any thread.
"""

import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from streamer.core.stream import Stream
from streamer.core.warm_up import warm_up
from streamer.daemon.config import Config
from streamer.daemon.monitor.control import Control
from streamer.daemon.monitor.events import Reporter
from streamer.daemon.monitor.log import log
from streamer.daemon.monitor.requests import About
from streamer.daemon.monitor.status import hub_status
from streamer.daemon.net.endpoints import Endpoints, Ports, Receive
from streamer.daemon.search.pool import SearchPool
from streamer.daemon.sharding import Part, Share
from streamer.daemon.sources.decoding import Decoders, TopicSorter
from streamer.daemon.state.folder import StateFolder
from streamer.daemon.state.journals import Journals
from streamer.daemon.state.locks import FolderLock
from streamer.daemon.topics.table import TopicTable
from streamer.daemon.topics.topic import Services
from streamer.errors import DataError, SettingsError
from streamer.formats.wire import samples as wire
from streamer.models.contract import Event

# Draining comes first: a backlog here is shed topic by topic, but one in ZeroMQ is lost blindly.
DRAIN_SECONDS, SERVE_SECONDS, TEND_SECONDS = 0.03, 0.02, 0.1
FINISH_SECONDS = 2.0  # spent at shutdown on what has already arrived
COMPILING = "Loading the models. The first start compiles them, which can take a minute."


def check_config(config: Config) -> None:
    """Find, before anything binds, the mistakes that only the formats and the models can see."""
    Decoders(config.options)
    config.import_members()
    horizon = max(Stream(**settings).settings.horizon for settings in config.variants())
    if max(config.options.flat, default=0) > horizon:
        raise SettingsError(f"flat asks for a step beyond the horizon, {horizon}. Change either.")


class Daemon:
    """Binds when it is made, serves in `run` until `stop`, and releases everything on `close`.

    Behind a front it binds nothing: it is given its `ports`, its `lease` and its `worker`'s part.
    """

    def __init__(
        self,
        config: Config,
        ports: Ports | None = None,
        lease: Path | None = None,
        worker: Part | None = None,
    ) -> None:
        config.import_members()
        self.config = config
        options = config.options
        self._share = share = Share(options.part, worker or Part())
        self._decoders, self._sorter = Decoders(options), TopicSorter(options)
        with ExitStack() as stack:
            store = journals = None
            if options.state_dir is not None:
                if lease is None:
                    claim = FolderLock(options.state_dir, share.shard)
                    stack.callback(claim.close)
                    lease = claim.grant()
                store = StateFolder(options.state_dir, lease, share)
                stack.callback(store.close)
                if options.journal_mb != 0:
                    journals = Journals(store, options.journal_mb)
            self._ports = ports = ports or stack.enter_context(Endpoints(options))
            self._outlet, self.endpoints = ports.outlet, ports.endpoints
            self._searches, self._reporter = SearchPool(), Reporter(self._outlet)
            stack.callback(self._searches.close)
            host = Services(config, self._outlet, self._reporter, self._searches, store, journals)
            self.hub = TopicTable(host)
            self._control = Control(self.hub, share, About(options, self.endpoints))
            self.close = stack.pop_all().close
        self._is_stopping = self._is_compiled = self.is_ready = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def stop(self) -> None:
        """From any thread or a signal handler. `run` then saves, and returns."""
        self._is_stopping = True

    def run(self) -> None:
        """It compiles first: a publisher that waits for our subscription then loses nothing."""
        hub, store = self.hub, self.hub.host.store
        if not self._is_compiled:
            self.compile()
        self.is_ready = True
        self._ports.start(None if store is None else len(store.saved))
        try:
            self._serve(lambda: self._is_stopping, takes_samples=True)
            self._ports.stopping()
            self._finish()
        finally:
            hub.save_all(self._ports.stopping)
        self._ports.stopped(hub.totals(), bool(hub.waiting))

    def compile(self) -> None:
        """The slow part of starting. `run` does it, if it has not been done."""
        if isinstance(self._ports, Endpoints):
            log.info(COMPILING, extra={"kind": "compiling"})
        has_worker = not self.config.options.lossless  # which adopts each search when it is due
        if has_worker:
            self._searches.start()
        for settings in self.config.variants():
            warm_up(**settings)
            if has_worker:
                self._searches.warm_up(settings)  # from the cache that has just been filled
        self._is_compiled = True

    def _serve(self, is_done: Callable[[], bool], takes_samples: bool) -> None:
        hub, wait, answer = self.hub, self._ports.wait, self._control.answer
        lossless, tend_at = self.config.options.lossless, 0.0
        while not is_done():
            wait_ms = int(1e3 * TEND_SECONDS)
            if lossless and not self._outlet.flush():
                wait_ms = 2  # ZeroMQ cannot signal that a subscriber has room again
            elif hub.waiting:
                wait_ms = 0
            is_ready = wait(wait_ms, takes_samples and hub.has_room, answer)
            now = time.monotonic()
            if is_ready and takes_samples:
                self._drain(now)
            self._searches.collect()
            hub.serve(SERVE_SECONDS, self._may_serve)
            if now >= tend_at:
                self._tend(now := time.monotonic())
                tend_at = now + TEND_SECONDS

    def _finish(self) -> None:
        """Learn what has already arrived."""
        self._drain(now := time.monotonic())
        if self._outlet.is_heard or not self.config.options.lossless:
            until = now + FINISH_SECONDS
            self._serve(lambda: not self.hub.waiting or time.monotonic() > until, False)

    def _may_serve(self) -> bool:
        return self._outlet.is_clear

    def _drain(self, now: float) -> None:
        """Move messages into the backlogs, with an equal share of the time for each source."""
        receivers = self._ports.receivers
        for source, receive in enumerate(receivers):
            now = self._drain_source(source, receive, now, now + DRAIN_SECONDS / len(receivers))

    def _drain_source(self, source: int, receive: Receive, now: float, until: float) -> float:
        hub, decode, holds = self.hub, self._decoders.each[source], self._share.holds
        is_whole = self._share.is_whole
        while now < until and hub.has_room and (frames := receive()):
            named = None if is_whole else self._sorter.stream_of(source, frames)
            is_ours = is_whole or (named is not None and holds(named))
            if is_ours or named is None:
                try:
                    blocks = decode(frames)
                except Exception as error:  # no message may stop the daemon
                    if is_ours or holds(_topic_of(frames)):
                        hub.refuse(_topic_of(frames), _explain(error))
                else:
                    for topic, block in blocks:
                        if is_whole or holds(topic):
                            hub.accept(topic, block, now)
            now = time.monotonic()
        return now

    def _tend(self, now: float) -> None:
        self._ports.tend(now, self._reporter, lambda reply: reply(hub_status(self.hub)))
        for topic, block in self._decoders.overdue(now):
            if self._share.holds(topic):
                self.hub.accept(topic, block, now)
        for topic in self._decoders.missed():
            said = f"Nothing has come on {topic!r}, so its stream goes on without that input."
            self._reporter.warn("", Event("source-error", said))
        self._searches.tend(now)
        self.hub.tend(now)


def _explain(error: Exception) -> str:
    return str(error) if isinstance(error, DataError) else f"{type(error).__name__}: {error}"[:200]


def _topic_of(frames: list[bytes]) -> str:
    """The topic of an unreadable message, if it seems to have one."""
    try:
        return wire.decode_topic(frames[0]) if len(frames) > 1 else ""
    except DataError:
        return ""
