"""The front's end of the link: which process sits where, and starting another when one ends."""

import hmac
import secrets
import time
from contextlib import suppress
from dataclasses import replace
from functools import partial

import msgpack
import zmq

from streamer import sockets
from streamer.daemon.config import Config
from streamer.daemon.monitor.events import Reporter
from streamer.daemon.sharding import Part
from streamer.daemon.workers.framing import Framing, link_socket
from streamer.daemon.workers.launcher import Assignment, Launcher, Notice
from streamer.daemon.workers.slot import Process, WorkerSlot
from streamer.errors import DataError, SettingsError
from streamer.formats.wire import samples as wire
from streamer.models.contract import Event
from streamer.storage.checkpoint import code_digest

STALLED_SECONDS = 120.0  # of silence, before a worker whose process lives is replaced
_STEADY_SECONDS, _LONGEST_PAUSE = 60.0, 30.0  # one that ends sooner is started ever more slowly
_DISMISSED = msgpack.packb((0, [["dismissed"]]))


class WorkerSupervisor:
    def __init__(
        self,
        config: Config,
        seats: list[WorkerSlot],
        engine: Launcher,
        link: str,
        reporter: Reporter,
    ) -> None:
        self.seats, self._engine, self._reporter = seats, engine, reporter
        self._context: sockets.Context = zmq.Context()
        self.socket = socket = link_socket(self._context, zmq.ROUTER)
        socket.router_mandatory, socket.linger, socket.maxmsgsize = 1, 0, 1 << 30
        key = None
        if not engine.is_local:
            key, socket.curve_secretkey = zmq.curve_keypair()
            socket.curve_server = True
        try:
            self.endpoint = sockets.attach(socket, link, bind=True)
        except SettingsError:
            self._context.destroy()
            raise
        password = secrets.token_bytes(32)
        self._assignment = Assignment(_for_workers(config), Part(), 0, self.endpoint, key, password)
        self._routes: dict[bytes, tuple[WorkerSlot, Process]] = {}
        # On this machine one goes first, so that only one compiles.
        self._due = dict.fromkeys(range(1 if engine.is_local else len(seats)), 0.0)
        self._launched_at, self._pauses = [0.0] * len(seats), [0.0] * len(seats)
        self.has_started = self.is_stopping = False

    def receive(self, now: float) -> None:
        for _ in range(1_000):
            if (frames := sockets.receive_frames(self.socket)) is None:
                return
            route, packet = frames[0], frames[-1]
            seat, process = self._routes.get(route) or (None, None)
            if seat and process and process in (seat.holder, seat.candidate):
                seat.hear(process, packet, now)
            elif seat or not self._admit(route, packet, now):
                self._send(route, _DISMISSED)

    def _admit(self, route: bytes, packet: bytes, now: float) -> bool:
        try:
            hello = wire.unpack(packet[:1_000])
            if not hmac.compare_digest(hello.get("password", b""), self._assignment.password):
                return False
        except (DataError, TypeError):
            return False
        seat = self.seats[hello["seat"]]
        if hello["attempt"] != seat.attempt or self.is_stopping:
            return False
        if hello["code"] != code_digest():
            said = f"Worker {seat.number} on {hello['host']} runs other model code than the front"
            said += ", so its streams are relearnt when they move. Install one release on all."
            self._reporter.warn("", Event("worker-differs", said))
        place = {"pid": hello["pid"], "host": hello["host"]}
        seat.candidate = Process(Framing(partial(self._send, route), now), seat.attempt, place)
        self._routes[route] = seat, seat.candidate
        return True

    def _send(self, route: bytes, packet: bytes) -> None:
        try:
            sockets.send_frame(self.socket, route, sockets.SNDMORE | sockets.NOBLOCK)
            sockets.send_frame(self.socket, packet, 0)
        except zmq.ZMQError:
            with suppress(KeyError):
                self._routes[route][1].is_connected = False

    def tend(self, now: float) -> None:
        notices = self._engine.notices([seat.silence(now) for seat in self.seats])
        self.receive(now)  # a process's last words come before the news of its end
        for seat in self.seats:
            if seat.holder is not None and seat.silence(now) > STALLED_SECONDS:
                why = f"It has stood still for {STALLED_SECONDS:g} s."
                seat.lose(why)
                notices.append(Notice(seat.number, seat.attempt, why))
        for notice in notices:
            if notice.attempt == self.seats[notice.worker].attempt:
                self._heed(notice, now)
        for seat in self.seats:
            seat.tend(now)
            if not seat.attempt and self.seats[0].holder is not None:
                self._due[seat.number] = now
        self._routes = {
            route: (seat, process)
            for route, (seat, process) in self._routes.items()
            if process in (seat.holder, seat.candidate)
        }
        for number in [n for n, due in self._due.items() if due <= now and not self.is_stopping]:
            self._launch(self.seats[number])

    def _heed(self, notice: Notice, now: float) -> None:
        number, pause = notice.worker, 0.0
        if notice.has_ended:
            if not (self.has_started or self.is_stopping):
                raise SettingsError(f"Worker {number} could not start. {notice.why}")
            seat = self.seats[number]
            if seat.holder is not None and seat.holder.attempt == notice.attempt:
                seat.lose(notice.why)
            if now < self._launched_at[number] + _STEADY_SECONDS:
                pause = self._pauses[number]
            self._pauses[number] = min(max(1.0, 2 * pause), _LONGEST_PAUSE)
        if not self.is_stopping:
            self._due.setdefault(number, now + pause)
            said = f"Worker {number} is started again{f' in {pause:g} s' * bool(pause)}."
            self._reporter.note("", Event("worker-restart", f"{said} {notice.why}"))

    def _launch(self, seat: WorkerSlot) -> None:
        del self._due[seat.number]
        seat.attempt += 1
        self._launched_at[seat.number] = now = time.monotonic()
        part = Part(seat.number, len(self.seats))
        try:
            self._engine.launch(self._assignment._replace(part=part, attempt=seat.attempt))
        except OSError as error:
            self._heed(Notice(seat.number, seat.attempt, f"{error}."), now)

    def close(self) -> None:
        self._engine.close()
        self._context.destroy()


def _for_workers(config: Config) -> Config:
    """They need a path that holds anywhere, and no broker's password."""
    options = config.options
    sources = [s.model_copy(update={"endpoint": f"{s.scheme}://"}) for s in options.source]
    changes = {
        "source": tuple(sources),
        "state_dir": options.state_dir and options.state_dir.absolute(),
    }
    return replace(config, options=options.model_copy(update=changes))
