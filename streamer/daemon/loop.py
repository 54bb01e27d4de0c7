"""The daemon: one thread that polls, drains its sources, and gives each topic a turn.

    sources ▶ decoders ▶ hub ▶ a feed per topic ▶ outlet
                          │       ├▶ searches, in a worker process
                   control┘       └▶ checkpoints and journal, on the disk's thread

Nothing in the loop waits for a peer, a search or a disk. It installs no signal handler, and so
runs on any thread.
"""

import os
import time
from contextlib import ExitStack
from importlib.metadata import version
from typing import Any, Self

from zmq.backend import zmq_poll

from streamer.core.stream import Stream
from streamer.core.warm_up import warm_up
from streamer.daemon import control, systemd
from streamer.daemon.config import Config
from streamer.daemon.decoders import Decoders
from streamer.daemon.feed import Host
from streamer.daemon.hub import Hub
from streamer.daemon.journals import Journals
from streamer.daemon.listening import open_source
from streamer.daemon.logs import log
from streamer.daemon.network import Network
from streamer.daemon.outlet import Outlet
from streamer.daemon.reporting import Reporter
from streamer.daemon.searches import Searches
from streamer.daemon.sources import Source
from streamer.daemon.status import hub_status
from streamer.daemon.store import Store
from streamer.errors import DataError, SettingsError
from streamer.formats import wire
from streamer.formats.decoders.options import Decoder
from streamer.models.contract import Event
from streamer.sockets import POLLIN

# Draining comes first: a backlog here is shed topic by topic, but one in ZeroMQ is lost blindly.
DRAIN_SECONDS, SERVE_SECONDS, TEND_SECONDS = 0.03, 0.02, 0.1
FINISH_SECONDS = 2.0  # spent at shutdown on what has already arrived


def check_config(config: Config) -> None:
    """Find, before anything binds, the mistakes that only the formats and the models can see."""
    Decoders(config.options)
    horizon = max(Stream(**settings).settings.horizon for settings in config.variants())
    if max(config.options.flat, default=0) > horizon:
        raise SettingsError(f"flat asks for a step beyond the horizon, {horizon}. Change either.")


class Daemon:
    """Binds when it is made, serves in `run` until `stop`, and releases everything on `close`."""

    def __init__(self, config: Config) -> None:
        self.config = config
        options = config.options
        self._decoders = Decoders(options)
        with ExitStack() as stack:
            network = Network(options)
            stack.callback(network.close)
            store = journals = None
            if options.state_dir is not None:
                store = Store(options.state_dir)
                stack.callback(store.close)
                if options.journal_mb:
                    journals = Journals(store, int(options.journal_mb * 1e6))
            self._outlet = Outlet(
                network, options.publish, not options.connect_publish, options.output
            )
            stack.callback(self._outlet.close)
            self._sources: list[tuple[Source, Decoder]] = []
            for chosen, decoder in zip(options.sources, self._decoders.each, strict=True):
                self._sources.append((source := open_source(chosen, network), decoder))
                stack.callback(source.close)
            self._control_socket, control_endpoint = control.listen(network, options)
            self.endpoints: dict[str, Any] = {
                "sources": [source.endpoint for source, _ in self._sources],
                "publish": self._outlet.endpoint,
                "control": control_endpoint,
            }
            self._metrics = None
            if options.metrics is not None:
                from streamer.daemon.metrics import Metrics

                self._metrics = Metrics(options.metrics)
                stack.callback(self._metrics.close)
                self.endpoints["metrics"] = self._metrics.endpoint
            self._searches, self._reporter = Searches(), Reporter(self._outlet)
            stack.callback(self._searches.close)
            host = Host(config, self._outlet, self._reporter, self._searches, store, journals)
            self.hub = Hub(host)
            self._control = control.Control(self._control_socket, self.hub, self._about)
            self.close = stack.pop_all().close
        self._version = version("streamer-forecast")
        self._started_at = self._notified_at = time.monotonic()
        self._is_stopping = self._is_compiled = self.is_ready = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def stop(self) -> None:
        """From any thread or a signal handler. `run` then saves, and returns."""
        self._is_stopping = True

    def run(self) -> None:
        self._start()
        try:
            self._serve()
            systemd.notify("STOPPING=1")
            self._drain(time.monotonic())
            self.hub.serve(FINISH_SECONDS, self._may_serve)
        finally:
            self.hub.save_all()
            if self.hub.host.store is not None:
                self.hub.host.store.disk.collect(wait=True)
        totals = self.hub.totals()
        said = "Stopped after {samples:,} samples and {malformed:,} malformed messages."
        if self.hub.waiting:
            said += " Some messages had arrived and were not learnt."
        log.info(said.format(**totals), extra={"kind": "stopped", "data": totals})

    def compile(self) -> None:
        """The slow part of starting. `run` does it, if it has not been done."""
        said = "Loading the models. The first start compiles them, which can take a minute."
        log.info(said, extra={"kind": "compiling"})
        has_worker = not self.config.options.lossless  # which adopts each search when it is due
        if has_worker:
            self._searches.start()
        for settings in {repr(variant): variant for variant in self.config.variants()}.values():
            warm_up(**settings)
            if has_worker:
                self._searches.warm_up(settings)  # from the cache that has just been filled
        self._is_compiled = True

    def _start(self) -> None:
        """Compile first: a publisher that waits for our subscription then loses nothing."""
        options, store = self.config.options, self.hub.host.store
        if not self._is_compiled:
            self.compile()
        for source, _ in self._sources:
            source.start()
        self.is_ready = True
        said = "Ready. Samples from {}, results on {publish}, control on {control}.".format(
            ", ".join(self.endpoints["sources"]), **self.endpoints
        )
        if store is None:
            said += " What is learnt is not saved: set --state-dir for that."
        elif store.saved:
            said += f" {len(store.saved):,} saved stream(s) will resume."
        if options.lossless:
            said += " Waiting for a subscriber."
        log.info("%s", said, extra={"kind": "ready", "data": self.endpoints})
        systemd.notify("READY=1")

    def _serve(self) -> None:
        hub, control_socket = self.hub, self._control_socket
        only_control: list[Any] = [(control_socket, POLLIN)]
        everything = only_control + [(source.pollable, POLLIN) for source, _ in self._sources]
        tend_at = 0.0
        while not self._is_stopping:
            wait_ms = int(1e3 * TEND_SECONDS)
            if self.config.options.lossless and not self._outlet.flush():
                wait_ms = 2  # ZeroMQ cannot signal that a subscriber has room again
            elif hub.waiting:
                wait_ms = 0
            ready = zmq_poll(everything if hub.has_room else only_control, wait_ms)
            now = time.monotonic()
            if ready:
                if ready[0][0] is control_socket:
                    self._control.answer()
                self._drain(now)
            self._searches.collect()
            hub.serve(SERVE_SECONDS, self._may_serve)
            if now >= tend_at:
                self._tend(now := time.monotonic())
                tend_at = now + TEND_SECONDS

    def _may_serve(self) -> bool:
        return self._outlet.is_clear

    def _drain(self, now: float) -> None:
        """Move messages into the backlogs, with an equal share of the time for each source."""
        hub, share = self.hub, DRAIN_SECONDS / len(self._sources)
        for source, decode in self._sources:
            until = now + share
            while now < until and hub.has_room and (frames := source.receive()):
                try:
                    blocks = decode(frames)
                except DataError as error:
                    hub.refuse(_topic_of(frames), str(error))
                except Exception as error:  # no message may stop the daemon
                    hub.refuse(_topic_of(frames), f"{type(error).__name__}: {error}"[:200])
                else:
                    for topic, block in blocks:
                        hub.accept(topic, block, now)
                now = time.monotonic()

    def _tend(self, now: float) -> None:
        self._outlet.flush()
        for source, _ in self._sources:
            for event in source.tend(now):
                is_fault = event.kind == "source-error"
                (self._reporter.warn if is_fault else self._reporter.note)("", event)
        for topic, block in self._decoders.overdue(now):
            self.hub.accept(topic, block, now)
        for topic in self._decoders.missed():
            said = f"Nothing has come on {topic!r}, so its stream goes on without that input."
            self._reporter.warn("", Event("source-error", said))
        self._searches.tend(now)
        self.hub.tend(now)
        if self._metrics is not None and self._metrics.is_due(now):
            self._metrics.update(hub_status(self.hub), now)
        if now > self._notified_at + 1:
            self._notified_at = now
            systemd.notify("WATCHDOG=1")

    def _about(self) -> dict[str, Any]:
        uptime = time.monotonic() - self._started_at
        about = {"version": self._version, "pid": os.getpid(), "uptime": uptime}
        return about | {"endpoints": self.endpoints, "lossless": self.config.options.lossless}


def _topic_of(frames: list[bytes]) -> str:
    """The topic of an unreadable message, if it seems to have one."""
    try:
        return wire.decode_topic(frames[0]) if len(frames) > 1 else ""
    except DataError:
        return ""
