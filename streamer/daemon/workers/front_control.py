"""Answers `streamer ctl` and the metrics for all workers, as if they were one daemon."""

import math
import time
from collections import Counter
from collections.abc import Callable
from functools import partial

from streamer.daemon.monitor.events import Reporter
from streamer.daemon.monitor.status import MAX_LISTED_SAVED, ProcessInfo, choose_stream
from streamer.daemon.net.endpoints import Fields, Reply
from streamer.daemon.net.result_socket import ResultSink
from streamer.daemon.options import Options
from streamer.daemon.sharding import worker_of
from streamer.daemon.topics.topic import COUNTS
from streamer.daemon.workers.slot import WorkerSlot
from streamer.errors import StreamerError
from streamer.formats.wire import samples as wire

STATUS_SECONDS = 3.0  # to wait for a worker, after which its last status is used
Replies = list[Fields | None]  # by worker; None from one that is absent or late
_ONE_STREAM = ("equations", "scores", "what-if", "search")


class _Broadcast:
    """Collects the replies to a request that was sent to every worker."""

    def __init__(self, workers: int, then: Callable[[Replies], None], deadline: float) -> None:
        self._replies: Replies = [None] * workers
        self._then, self.deadline, self.missing = then, deadline, workers

    def add(self, worker: int, reply: Fields | None) -> None:
        self._replies[worker] = reply
        if self.missing == 1:
            self.finish()
        elif self.missing:
            self.missing -= 1

    def finish(self) -> None:
        self.missing = 0
        self._then(self._replies)


class FrontControl:
    def __init__(
        self,
        slots: list[WorkerSlot],
        options: Options,
        sink: ResultSink,
        reporter: Reporter,
        about: ProcessInfo,
    ) -> None:
        self._slots, self._shard = slots, options.part
        self._sink, self._reporter, self._about = sink, reporter, about
        self._broadcasts: list[_Broadcast] = []

    def answer(self, payload: bytes, reply: Reply) -> None:
        try:
            request = wire.unpack(payload)
        except StreamerError as error:
            reply({"error": str(error)})
            return
        command, topic = request.get("command"), request.get("topic")
        if command == "health":
            self._ask_all("health", partial(self._merge, "healthy", reply), STATUS_SECONDS)
        elif command == "streams":
            self._ask_all("streams", lambda replies: reply({"streams": _names(replies)}))
        elif isinstance(topic, str):
            self._ask_owner(topic, request, reply)
        elif command == "status" and topic is None:
            self.status(lambda status: reply(self._about() | status))
        elif command == "checkpoint" and topic is None:
            self._ask_all("checkpoint", partial(self._merge, "saved", reply))
        elif command in _ONE_STREAM:
            self._choose(topic, reply, lambda only: self._ask_owner(only, request, reply))
        else:
            self._ask_owner("", request, reply, names_a_stream=False)  # any worker can refuse it

    def _choose(self, topic: object, reply: Reply, then: Callable[[str], None]) -> None:
        def chosen(replies: Replies) -> None:
            try:
                if topic is None and None in replies:
                    raise StreamerError(f"Name a stream. {self._absent(replies)}")
                then(choose_stream(topic, _names(replies), self._shard))
            except StreamerError as error:
                reply({"error": str(error)})

        self._ask_all("streams", chosen, STATUS_SECONDS)

    def _ask_owner(
        self, topic: str, request: Fields, reply: Reply, names_a_stream: bool = True
    ) -> None:
        slot = self._slots[worker_of(topic[: wire.MAX_NAME], len(self._slots))]

        def answered(fields: Fields | None) -> None:
            if fields is None:
                reply({"error": f"Worker {slot.number} is not serving just now. Try again."})
            elif "error" in fields and names_a_stream:  # it knows only its own streams' names
                self._choose(topic, reply, lambda known: reply(fields))
            elif request.get("command") == "status" and "error" not in fields:
                own = {"streams": fields["streams"]}
                self.status(lambda status: reply(self._about() | status | own))
            else:
                reply(fields)

        try:
            slot.ask(wire.pack(request | {"topic": topic} if names_a_stream else request), answered)
        except (ValueError, TypeError) as error:  # such as nesting that can be read, not written
            reply({"error": f"The request cannot be passed on: {error}."})

    def _ask_all(
        self, command: str, then: Callable[[Replies], None], patience: float = math.inf
    ) -> None:
        broadcast = _Broadcast(len(self._slots), then, time.monotonic() + patience)
        self._broadcasts.append(broadcast)
        for slot in self._slots:
            slot.ask(wire.pack({"command": command}), partial(broadcast.add, slot.number))

    def tend(self, now: float) -> None:
        for broadcast in list(self._broadcasts):
            if broadcast.missing and now > broadcast.deadline:
                broadcast.finish()
        self._broadcasts = [broadcast for broadcast in self._broadcasts if broadcast.missing]

    def _absent(self, replies: Replies) -> str:
        absent = [str(number) for number, reply in enumerate(replies) if reply is None]
        return f"No answer came from worker {', '.join(absent)}, of {len(replies)}."

    def _merge(self, key: str, reply: Reply, replies: Replies) -> None:
        given = [fields for fields in replies if fields is not None]
        errors = [fields["error"] for fields in given if "error" in fields]
        if errors := errors + [self._absent(replies)] * (None in replies):
            reply({"error": " ".join(dict.fromkeys(errors))})
        elif key == "saved":
            reply({key: {topic: path for fields in given for topic, path in fields[key].items()}})
        else:
            reply({key: True})

    def status(self, reply: Reply) -> None:
        holders = [slot.holder for slot in self._slots]

        def merge(replies: Replies) -> None:
            for slot, holder, fields in zip(self._slots, holders, replies, strict=True):
                if fields and "error" not in fields and slot.holder is holder:
                    slot.status = fields
            reply(self._merged_status(replies))

        self._ask_all("status", merge, STATUS_SECONDS)

    def totals(self) -> dict[str, int]:
        return dict.fromkeys((*COUNTS, "refused"), 0) | self._summed("totals")

    def _summed(self, name: str) -> dict[str, int]:
        """Sum the workers' counts with those of earlier processes, so that none ever falls."""
        sums: Counter[str] = Counter()
        for slot in self._slots:
            counts = (slot.status or {}).get(name, {})
            sums.update({key: count for key, count in counts.items() if key != "worker"})
            sums.update(slot.past_counts[name])
        return dict(sums)

    def _merged_status(self, replies: Replies) -> Fields:
        streams: Fields = {}
        saved, workers, backlog_bytes = [], [], 0
        for slot, fields in zip(self._slots, replies, strict=True):
            status = slot.status or {"streams": {}, "saved": [], "backlog_bytes": 0}
            streams |= {t: s | {"worker": slot.number} for t, s in status["streams"].items()}
            saved += status["saved"]
            backlog_bytes += status["backlog_bytes"]
            place = slot.holder.place if slot.holder else {"pid": None, "host": None}
            counts = {"losses": slot.losses, "dropped": slot.dropped}
            counts["streams"] = len(status["streams"])
            workers.append({"serving": fields is not None, **place, **counts})
        searches = {"waiting": 0, "done": 0, "failed": 0, "worker": None}
        return {
            "totals": self.totals(),
            "events": dict(Counter(self._summed("events")) + self._reporter.counts),
            "searches": searches | self._summed("searches"),
            "listening": self._sink.has_subscriber,
            "backlog_bytes": backlog_bytes,
            "streams": streams,
            "saved": sorted(saved)[:MAX_LISTED_SAVED],
            "workers": workers,
        }


def _names(replies: Replies) -> list[str]:
    return sorted(name for fields in replies if fields for name in fields["streams"])
