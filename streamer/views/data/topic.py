"""One live stream as a subscriber knows it: messages in, a picture out."""

from collections import deque
from itertools import count, pairwise
from typing import Any, NamedTuple

import numpy as np

from streamer.client import Message
from streamer.core.scoring import HorizonScores, Scorer
from streamer.errors import DataError
from streamer.formats.wire import samples as wire
from streamer.views.data import picture
from streamer.views.data.picture import Picture
from streamer.views.data.recent import RecentCurves, ResultColumns, SampleColumns, Trace, TraceShape

HALF_LIFE = 400  # results; the scores are of the recent past, not of the cold start
QUIET_SECONDS = 3.0  # with no message, or five of the usual pauses, before a stream is idle
EVENTS_KEPT = 100
_BATCH = 128  # messages; numpy is too slow to be called for each
_NUMBERS = count()  # of events, by which a view knows those that it has told of
_STARTS_AFRESH = ("started", "replaced", "reset")


class ViewRequest(NamedTuple):
    """What a viewer asks to see. Whatever is out of range is taken as the nearest that is not."""

    channel: int = 0
    ahead: int | None = None
    samples: int | None = None  # how many of the newest
    times: tuple[float, float] | None = None  # or from when to when
    points: int = 1_500


class ViewSnapshot(NamedTuple):
    """All that is known of a stream at one time. It never changes, so a pause keeps one."""

    past: RecentCurves | None
    scores: HorizonScores
    weights: dict[str, Any]
    facts: Picture

    def summary(self) -> Picture:
        """A picture without the curves."""
        return self.facts | {"skill": picture.skill(self.scores, [])}

    def picture(self, wish: ViewRequest) -> Picture:
        past = self.past
        if past is None:
            return self.facts
        names, inputs, horizon = past.shape
        channels = [min(max(wish.channel, 0), len(names) - 1)]
        ahead = min(max(wish.ahead or horizon, 1), horizon)
        start, stop = past.end - (wish.samples or max(15 * horizon, 300)), past.end
        if wish.times is not None and len(past.samples.t):
            start, stop = np.interp(wish.times, past.samples.t, past.samples.place) + np.array(
                [-1, 2]
            )
        return self.facts | {
            "names": names,
            "input_names": inputs,
            "horizon": horizon,
            "dt": past.dt,
            "channels": channels,
            "ahead": ahead,
            "stretch": picture.stretch(past, channels, [ahead], start, stop, wish.points),
            "skill": picture.skill(self.scores, channels),
            "weights": picture.weights(self.weights, channels),
        }


class TopicView:
    def __init__(self, topic: str) -> None:
        self.topic, self.cells = topic, 0
        self.newest: dict[str, Any] = {}
        self.events: deque[dict[str, Any]] = deque(maxlen=EVENTS_KEPT)
        self.has_ended = False
        self._heard: deque[tuple[float, int]] = deque(maxlen=12)  # when, and the samples by then
        self._heard_at, self._count = 0.0, 0
        self._furthest = 0  # the highest `seq` that a block has begun with, since the last result
        self._begin(None)

    def _begin(self, shape: TraceShape | None) -> None:
        self._trace = None if shape is None else Trace(shape)
        self._scorer = Scorer(half_life=HALF_LIFE)
        self._blocks: list[wire.WireBlock] = []
        self._rows: list[dict[str, Any]] = []
        self._asked: dict[str, Any] = {}

    def take(self, message: Message, now: float) -> None:
        data = message.data
        if message.kind == "event":
            self._take_event(data)
        elif message.kind == "samples":
            block = wire.read_block(data)
            if block.x is None or block.seq is None:
                raise DataError("Samples came without their numbers.")
            self._blocks.append(block)
            self._furthest = max(self._furthest, block.seq)
            self._count, self._heard_at, self.has_ended = self._count + block.rows, now, False
            if not self._heard or now > self._heard[-1][0] + 0.25:
                self._heard.append((now, self._count))
        elif message.kind == "forecast":
            self._take_result(data)
        if len(self._rows) + len(self._blocks) >= _BATCH:
            self._absorb()

    def _take_event(self, data: dict[str, Any]) -> None:
        kind, message = str(data["kind"]), str(data["message"])
        if kind in _STARTS_AFRESH:
            self._begin(None)
            self.newest = {}
            self._leave_events_behind()
        self.has_ended |= kind == "end"
        if kind in ("equations", "uneven"):
            self._asked[kind] = message
        t = self.newest.get("t") if data.get("t") is None else float(data["t"])
        self.events.append({"kind": kind, "message": message, "t": t, "number": next(_NUMBERS)})

    def _take_result(self, row: dict[str, Any]) -> None:
        shape = TraceShape(tuple(row["names"]), tuple(row["input_names"]), len(row["forecast"]))
        is_new = self._trace is None or shape != self._trace.shape
        # A block far ahead of its result was a stray, past which no sample would be drawn.
        reached, self._furthest = max(self.newest.get("seq", 0), self._furthest - _BATCH), 0
        if is_new or row["seq"] < reached or row["t"] < self.newest["t"]:
            own, self._blocks = self._blocks[-1:], self._blocks[:-1]
            if is_new:
                asked = self._asked if self._trace is None else {}
                self._begin(shape)
                self._asked = asked
            else:
                self._absorb()
                self._scorer.restart()
                self._trace = Trace(shape)
                self._leave_events_behind()
            self._blocks = own
        self.newest = row
        self._rows.append(row)

    def _leave_events_behind(self) -> None:
        """Their times are of a clock that is no longer on the axis."""
        self.events = deque((event | {"t": None} for event in self.events), EVENTS_KEPT)

    def _absorb(self) -> None:
        rows, blocks, self._rows, self._blocks = self._rows, self._blocks, [], []
        if self._trace is None:
            return
        samples, said = _joined(blocks, self._trace.shape), None
        if rows:
            keys = ("seq", "t", "dt", "forecast", "lower", "upper", "f", "gu")
            seq, *others = ([row[key] for row in rows] for key in keys)
            said = ResultColumns(
                np.array(seq, np.int64), *(np.array(other, float) for other in others)
            )
            if len(seq) > 1:
                self._scorer.half_life = HALF_LIFE * max(1.0, float(np.median(np.diff(seq))))
        self._trace.is_uneven = bool(self._asked.get("uneven"))
        self._trace.add(samples, said, cells=self.cells, scorer=self._scorer)

    def note(self, **answers: Any) -> None:
        """What the control endpoint said: `equations`, `weights`, `coverage`, `uneven`."""
        self._asked |= answers

    def state(self, now: float) -> str:
        """The newest result's status while results come; else `waiting`, `ended` or `idle`."""
        if not self.newest:
            return "waiting"
        if self.has_ended:
            return "ended"
        pauses = [b[0] - a[0] for a, b in pairwise(self._heard)]
        usual = sorted(pauses)[len(pauses) // 2] if pauses else 0
        is_quiet = now > self._heard_at + max(QUIET_SECONDS, 5 * usual)
        return "idle" if is_quiet else str(self.newest["status"])

    def rate(self, now: float) -> float | None:
        """Samples a second, by the wall clock."""
        if len(self._heard) < 2 or self.state(now) in ("idle", "ended"):
            return None
        (then, before), (latest, total) = self._heard[0], self._heard[-1]
        return (total - before) / (latest - then)

    def moment(self, now: float) -> ViewSnapshot:
        if self._trace is not None:
            self._absorb()
        facts = {key: self.newest.get(key) for key in ("seq", "t", "u", "split", "reason", "lag")}
        facts |= {"topic": self.topic, "state": self.state(now), "rate": self.rate(now)}
        facts |= {"silence": now - self._heard_at, "events": list(self.events)}
        facts |= {key: self._asked.get(key) for key in ("equations", "coverage")}
        past = None if self._trace is None else self._trace.past
        size = None if past is None else (past.shape.horizon, len(past.shape.channels))
        shares = {k: v for k, v in self._asked.get("weights", {}).items() if np.shape(v) == size}
        return ViewSnapshot(past, self._scorer.scores(), shares, facts)


def _joined(blocks: list[wire.WireBlock], shape: TraceShape) -> SampleColumns:
    """The rows of those blocks that have this shape."""
    width = len(shape.channels) + len(shape.inputs)
    seq, values = [np.empty(0, np.int64)], [np.empty((0, width))]
    for block in blocks:
        rows = np.hstack([part for part in (block.x, block.u) if part is not None])
        if rows.shape[1] == width:
            seq.append(np.arange(len(rows)) + (block.seq or 0))
            values.append(rows)
    return SampleColumns(np.concatenate(seq), np.concatenate(values))
