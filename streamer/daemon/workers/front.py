"""The process that holds the endpoints, and passes messages to the workers and back."""

import time
from contextlib import ExitStack
from typing import Self

from streamer import sockets
from streamer.daemon.config import Config
from streamer.daemon.daemon import COMPILING, DRAIN_SECONDS, TEND_SECONDS
from streamer.daemon.monitor.events import Reporter
from streamer.daemon.monitor.log import log
from streamer.daemon.monitor.requests import About
from streamer.daemon.net.endpoints import Endpoints
from streamer.daemon.sharding import shard_of, worker_of
from streamer.daemon.sources.decoding import TopicSorter
from streamer.daemon.state.locks import FolderLock
from streamer.daemon.workers.framing import WINDOW_BYTES
from streamer.daemon.workers.front_control import FrontControl
from streamer.daemon.workers.launcher import Launcher
from streamer.daemon.workers.slot import WorkerSlot
from streamer.daemon.workers.supervisor import WorkerSupervisor

_LEAVING_SECONDS = 20.0  # of silence from a worker that should be saving
_DRAIN_SECONDS = DRAIN_SECONDS / 6  # results wait meanwhile, and there is nothing else to do


class Front:
    """Used as a `Daemon` is. `link` is where the workers connect."""

    is_ready = True  # to be stopped: it compiles nothing itself

    def __init__(
        self, config: Config, engine: Launcher, workers: int, link: str = sockets.FREE_PORT
    ) -> None:
        self._options = options = config.options
        self._sorter, self._shard = TopicSorter(options), options.part
        with ExitStack() as stack:
            claim = None
            if options.state_dir is not None:
                claim = FolderLock(options.state_dir.absolute(), options.part)
                stack.callback(claim.close)
            self._ports = ports = stack.enter_context(Endpoints(options))
            self.endpoints, self._reporter = ports.endpoints, Reporter(ports.outlet)
            self._seats = [
                WorkerSlot(number, options, claim, ports.outlet, self._reporter)
                for number in range(workers)
            ]
            self._crew = WorkerSupervisor(config, self._seats, engine, link, self._reporter)
            stack.callback(self._crew.close)
            ports.also_wait_for(self._crew.socket)
            about = About(options, self.endpoints)
            self._control = FrontControl(self._seats, options, ports.outlet, self._reporter, about)
            self.close = stack.pop_all().close
        self._is_stopping, self._tend_at = False, 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def stop(self) -> None:
        """From any thread or a signal handler. `run` then has the workers save, and returns."""
        self._is_stopping = True

    def compile(self) -> None:
        """Start the workers, and wait for them. `run` does it, if it has not been done."""
        log.info(COMPILING, extra={"kind": "compiling"})
        while not (self._is_stopping or all(seat.serving for seat in self._seats)):
            self._crew.socket.poll(20)
            self._crew.tend(now := time.monotonic())
            for seat in self._seats:
                seat.flush(now)
        self._crew.has_started = True

    def run(self) -> None:
        seats, ports = self._seats, self._ports
        if not self._crew.has_started:
            self.compile()
        if not self._is_stopping:
            saved = sum(seat.saved for seat in seats)
            ports.start(None if self._options.state_dir is None else saved)
        while not self._is_stopping:
            self._turn(takes_samples=True)
        ports.stopping()
        self._crew.is_stopping = True
        self._drain(time.monotonic(), DRAIN_SECONDS)
        while any(seat.silence(time.monotonic()) < _LEAVING_SECONDS for seat in seats):
            for seat in seats:
                seat.stop()
            self._turn(takes_samples=False)
        for seat in seats:
            seat.lose("It did not save its streams.")
        has_leftovers = any(seat.has_leftovers or seat.unread_bytes for seat in seats)
        ports.stopped(self._control.totals(), has_leftovers)

    def _turn(self, takes_samples: bool) -> None:
        outlet, seats = self._ports.outlet, self._seats
        is_blocked = self._options.lossless and not outlet.flush()
        now = time.monotonic()
        for seat in seats:
            seat.relay()
            seat.flush(now)
        is_blocked = is_blocked or not outlet.is_clear
        takes_samples = takes_samples and self._has_room
        wait_ms = 2 if is_blocked else int(1e3 * TEND_SECONDS)
        is_ready = self._ports.wait(wait_ms, takes_samples, self._control.answer)
        now = time.monotonic()
        if is_ready:
            self._crew.receive(now)
            if takes_samples:
                self._drain(now, _DRAIN_SECONDS)
        if now >= self._tend_at:
            self._tend_at = now + TEND_SECONDS
            self._ports.tend(now, self._reporter, self._control.status)
            self._crew.tend(now)
            self._control.tend(now)

    @property
    def _has_room(self) -> bool:
        if not self._options.lossless:
            return True
        return all(seat.unread_bytes < WINDOW_BYTES for seat in self._seats)

    def _drain(self, now: float, seconds: float) -> None:
        """Sort messages to the seats, with an equal share of the time for each source."""
        seats, receivers, stream_of = self._seats, self._ports.receivers, self._sorter.stream_of
        shard, shards = self._shard
        for source, receive in enumerate(receivers):
            until = now + seconds / len(receivers)
            while now < until and (frames := receive()):
                if (stream := stream_of(source, frames)) is None:
                    for seat in seats:
                        seat.put(source, frames, now)
                elif shards == 1 or shard_of(stream, shards) == shard:
                    seats[worker_of(stream, len(seats))].put(source, frames, now)
                now = time.monotonic()
