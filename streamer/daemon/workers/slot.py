"""One worker's place at the front, and the process that holds it.

A process is a candidate from its hello, the holder from its welcome, and serves once it is ready.
A candidate is welcomed when the holder has left, has lost its connection, or has been told to stop
and stays silent. The holder's lease is revoked before the next is granted.
"""

import math
from collections import Counter, deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgpack

from streamer.daemon.monitor.events import Reporter
from streamer.daemon.monitor.log import log
from streamer.daemon.net.endpoints import Fields
from streamer.daemon.net.result_socket import ResultSink
from streamer.daemon.options import Options
from streamer.daemon.state.locks import FolderLock
from streamer.daemon.workers.framing import WINDOW_BYTES, Framing, cost
from streamer.formats.wire import samples as wire
from streamer.models.contract import Event

DISPLACED_SECONDS = 5.0  # of silence, from a holder that a candidate is waiting for
HELD_SECONDS = 30.0  # the age of messages that are kept for a seat that nobody serves
Answered = Callable[[Fields | None], None]  # given the reply, or None if there will be none


@dataclass(eq=False)
class Process:
    channel: Framing
    attempt: int
    place: Fields  # its pid and host
    lease: Path | None = None
    is_ready: bool = False
    is_leaving: bool = False
    is_connected: bool = True
    asked: dict[int, Answered] = field(default_factory=dict)


class WorkerSlot:
    def __init__(
        self,
        number: int,
        options: Options,
        claim: FolderLock | None,
        outlet: ResultSink,
        reporter: Reporter,
    ) -> None:
        self.number, self._options, self._claim = number, options, claim
        self._outlet, self._reporter = outlet, reporter
        self.holder: Process | None = None
        self.candidate: Process | None = None
        self.serving: Process | None = None  # the holder, while it takes messages
        self.attempt = self.losses = self.dropped = self.saved = 0
        self.has_leftovers = False
        self.status: Fields | None = None  # the holder's last
        self.retired = {name: Counter[str]() for name in ("totals", "events", "searches")}
        self._held: deque[tuple[int, list[bytes], float]] = deque()
        self._held_bytes = self._dropped_told = self._tickets = 0
        self._last: dict[bytes, bytes] = {}  # the last result of each topic, the newest last
        self._is_lost = False
        self._audience: tuple[bool, bool] | None = None

    @property
    def unread_bytes(self) -> int:
        return self._held_bytes + (self.serving.channel.ahead if self.serving else 0)

    def silence(self, now: float) -> float:
        return math.inf if self.holder is None else now - self.holder.channel.heard_at

    def put(self, source: int, frames: list[bytes], now: float) -> None:
        """When lossless, the caller must wait while `unread_bytes` is over the window."""
        if (process := self.serving) is None:
            self._held.append((source, frames, now))
            self._held_bytes += cost(frames)
            self._drop_stale(now)
        elif process.channel.ahead <= 4 * WINDOW_BYTES or self._options.lossless:
            process.channel.put(source, frames)
        else:
            self.dropped += 1

    def _drop_stale(self, now: float) -> None:
        while self._held and not self._options.lossless:
            if self._held_bytes <= 2 * WINDOW_BYTES and now < self._held[0][2] + HELD_SECONDS:
                return
            self._held_bytes -= cost(self._held.popleft()[1])
            self.dropped += 1

    def ask(self, request: bytes, answered: Answered) -> None:
        if self.serving is None or len(self.serving.asked) >= 256:
            answered(None)
            return
        self._tickets += 1
        self.serving.asked[self._tickets] = answered
        self.serving.channel.note("ask", self._tickets, request)

    def hear(self, process: Process, packet: bytes, now: float) -> None:
        for word, *values in process.channel.read(packet, now):
            if word == "reply":
                process.asked.pop(values[0])(values[1])
            elif word == "log":
                log.log(values[0], "%s", values[1], extra=values[2])
            elif word == "ready":
                self._serve_with(process, values[0] or 0, now)
            elif word == "leaving":
                self.stop()
            elif word == "left":
                self.status = (self.status or {}) | {"totals": values[0]}
                self.has_leftovers = values[1]
                if self.has_leftovers:
                    self.lose("It ended before it had learnt all that had come.")
                else:
                    self._vacate(process)

    def _serve_with(self, process: Process, saved: int, now: float) -> None:
        process.is_ready, self.saved = True, saved
        if process.is_leaving:
            return
        self.serving = process
        self._drop_stale(now)
        while self._held:
            process.channel.put(*self._held.popleft()[:2])
        self._held_bytes = 0
        if self._is_lost:
            self._is_lost = False
            said = "Worker {worker} serves again, as process {pid} on {host}."
            data = {"worker": self.number, **process.place}
            self._reporter.tell("", Event("worker-back", said.format(**data), data))

    def relay(self, everything: bool = False) -> None:
        """Publish the holder's results, as far as the subscribers allow."""
        if self.holder is None:
            return
        take, outlet, last = self.holder.channel.take, self._outlet, self._last
        while (everything or outlet.is_clear) and (frames := take(0)):
            topic, payload = frames
            outlet.send(topic, payload)
            if topic.startswith(wire.FORECAST):
                last.pop(topic, None)
                last[topic] = payload

    def flush(self, now: float) -> None:
        audience = self._outlet.is_heard, self._outlet.echoes
        if self.holder is not None and audience != self._audience:
            self._audience = audience
            self.holder.channel.note("audience", *audience)
        for process in (self.holder, self.candidate):
            if process is not None:
                process.channel.flush(now)

    def tend(self, now: float) -> None:
        if self.holder is not None and not self.holder.is_connected:
            self.lose("Its connection closed.")
        if self.candidate is not None and not self.candidate.is_connected:
            self.candidate = None
        if self.candidate is not None:
            self.stop()
            if self.silence(now) > DISPLACED_SECONDS:
                self.lose("It does not answer, and another is ready.")
                self._welcome(self.candidate)
        while len(self._last) > 2 * self._options.max_streams:
            del self._last[next(iter(self._last))]
        if dropped := self.dropped - self._dropped_told:
            self._dropped_told = self.dropped
            said = f"Worker {self.number} is absent or behind, and {dropped:,} messages were lost."
            data = {"worker": self.number, "messages": dropped}
            self._reporter.warn("", Event("overload", said, data))

    def _welcome(self, process: Process) -> None:
        try:
            process.lease = None if self._claim is None else self._claim.grant()
        except OSError as error:  # tried again at the next `tend`
            said = f"Worker {self.number} cannot start: the state folder refuses ({error})."
            self._reporter.warn("", Event("checkpoint-failed", said))
            return
        self.holder, self.candidate, self._audience = process, None, None
        inherited = {}
        for topic, payload in self._last.items() if self._is_lost else ():
            if not (result := msgpack.unpackb(payload)).get("end"):
                inherited[topic.removeprefix(wire.FORECAST).decode()] = result["seq"]
        process.channel.note("welcome", process.lease and str(process.lease), inherited)

    def stop(self) -> None:
        """Tell the holder to save and leave. Later messages are held for the next."""
        if self.holder is not None and not self.holder.is_leaving:
            self.holder.is_leaving, self.serving = True, None
            self.holder.channel.note("stop")

    def lose(self, why: str) -> None:
        if (process := self.holder) is None:
            return
        self._vacate(process)
        if process.is_ready:
            self._is_lost = True
            self.losses += 1
            data = {"worker": self.number, **process.place}
            said = "Worker {worker} (process {pid} on {host}) was lost.".format(**data)
            self._reporter.warn("", Event("worker-lost", f"{said} {why}", data))

    def _vacate(self, process: Process) -> None:
        self.relay(everything=True)
        self.holder = self.serving = None
        if self._claim is not None and process.lease is not None:
            with suppress(OSError):  # then `grant` tries again, and grants nothing until it can
                self._claim.revoke(process.lease)
        counts: dict[str, Any] = self.status or {}
        for name, retired in self.retired.items():
            kept = counts.get(name, {}).items()
            retired.update({key: n for key, n in kept if key not in ("waiting", "worker")})
        self.status = None
        while process.asked:
            process.asked.popitem()[1](None)
