"""Answers `streamer ctl`: a msgpack map `{command, topic, ...}` in, and one map back."""

import time
from collections.abc import Callable

import numpy as np

from streamer.core.stream import Stream
from streamer.daemon.monitor.requests import About, choose_stream
from streamer.daemon.monitor.status import hub_status
from streamer.daemon.net.endpoints import Fields, Reply
from streamer.daemon.sharding import Share
from streamer.daemon.topics.table import TopicTable
from streamer.daemon.topics.topic import Topic
from streamer.errors import DataError, SettingsError, StreamerError
from streamer.formats.wire import samples as wire
from streamer.formats.wire.results import encode_results
from streamer.models.contract import Event


class Control:
    def __init__(self, hub: TopicTable, share: Share, about: About) -> None:
        self._hub, self._share, self._about = hub, share, about
        self._commands: dict[str, Callable[[Fields], Fields]] = {
            "status": self._status,
            "streams": lambda request: {"streams": sorted(self._known())},
            "health": lambda request: {"healthy": True},
            "equations": self._equations,
            "scores": self._scores,
            "what-if": self._what_if,
            "reset": self._reset,
            "search": self._search,
        }

    def answer(self, payload: bytes, reply: Reply) -> None:
        try:
            request = wire.unpack(payload)
            command = request.get("command")
            if command == "checkpoint":
                self._checkpoint(request, reply)
            elif isinstance(command, str) and command in self._commands:
                reply(self._commands[command](request))
            else:
                raise DataError(f"The commands are checkpoint, {', '.join(self._commands)}.")
        except StreamerError as error:
            reply({"error": str(error)})
        except Exception as error:
            said = f"A control request failed ({type(error).__name__}: {error})."
            self._hub.host.reporter.warn("", Event("failed", said), error)
            reply({"error": said})

    def _known(self) -> set[str]:
        store = self._hub.host.store
        return self._hub.feeds.keys() | (store.saved if store else set())

    def _feed(self, request: Fields) -> Topic:
        """The named stream, or the only one. One that is only on disk is loaded."""
        hub = self._hub
        topic = choose_stream(request.get("topic"), self._known(), self._share.shard)
        feed = hub.feeds.get(topic) or hub.open(topic, time.monotonic())
        if feed is None:
            raise DataError("The daemon has no room to load the stream. Raise max_streams.")
        feed.resume()
        return feed

    def _stream(self, request: Fields) -> tuple[Topic, Stream]:
        feed = self._feed(request)
        if feed.tracked is None:
            raise DataError(f"{feed.topic!r} has learnt nothing yet.")
        return feed, feed.tracked.stream

    def _status(self, request: Fields) -> Fields:
        topic = None if request.get("topic") is None else self._feed(request).topic
        return self._about() | hub_status(self._hub, topic)

    def _equations(self, request: Fields) -> Fields:
        feed, stream = self._stream(request)
        return {"topic": feed.topic, "text": str(stream.equations())}

    def _scores(self, request: Fields) -> Fields:
        feed, stream = self._stream(request)
        scores = stream.scores()
        named = {"topic": feed.topic, "names": stream.channels}
        return named | {"rmse": scores.rmse, "weights": scores.weights}

    def _what_if(self, request: Fields) -> Fields:
        """The last row of a short plan is held to the horizon."""
        feed, stream = self._stream(request)
        if not stream.inputs:
            raise DataError(f"{feed.topic!r} has no inputs to plan.")
        plan = wire.read_numbers("u_plan", request.get("u_plan"))
        if plan.ndim < 2:
            plan = plan.reshape(-1, 1) if len(stream.inputs) == 1 else plan.reshape(1, -1)
        if 0 < (rows := len(plan)) < stream.settings.horizon:
            plan = np.pad(plan, [(0, stream.settings.horizon - rows), (0, 0)], "edge")
        (payload,) = encode_results(stream.forecast(u=plan), 0.0)
        return {"topic": feed.topic} | wire.unpack(payload)

    def _reset(self, request: Fields) -> Fields:
        if request.get("topic") is None:
            raise DataError("Name the stream to reset.")
        feed = self._feed(request)
        feed.forget("reset")
        feed.tell(Event("reset", "The stream was reset, and starts afresh with its next message."))
        return {"topic": feed.topic}

    def _search(self, request: Fields) -> Fields:
        feed, _ = self._stream(request)
        feed.search()
        return {"topic": feed.topic}

    def _checkpoint(self, request: Fields, reply: Reply) -> None:
        """Replies once the files are on disk."""
        hub = self._hub
        if hub.host.store is None:
            raise SettingsError("The daemon has nowhere to save. Start it with --state-dir DIR.")
        feeds = list(hub.feeds.values()) if request.get("topic") is None else [self._feed(request)]

        def saved() -> None:
            keepers = {feed.topic: feed.keeper for feed in feeds if feed.keeper and feed.tracked}
            failed = [f"{topic!r}: {k.failure}" for topic, k in keepers.items() if k.failure]
            if failed:
                reply({"error": f"Cannot save {'; '.join(failed[:10])}."})
            else:
                reply({"saved": {topic: str(k.shelf.newest) for topic, k in keepers.items()}})

        hub.save_soon(feeds, saved)
