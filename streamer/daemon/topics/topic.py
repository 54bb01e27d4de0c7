"""One topic: from its backlog, through its stream, to its subscribers."""

import time
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from streamer.core.results import Results
from streamer.core.stream import Report
from streamer.daemon.config import Config
from streamer.daemon.monitor.events import Reporter
from streamer.daemon.net.result_socket import ResultSink
from streamer.daemon.net.result_writer import ResultWriter
from streamer.daemon.search.pool import SearchPool
from streamer.daemon.search.searcher import Searcher
from streamer.daemon.state.folder import Reason, StateFolder
from streamer.daemon.state.journals import Journals
from streamer.daemon.state.saver import TopicSaver
from streamer.daemon.topics.backlog import Backlog, QueuedRows, join
from streamer.daemon.topics.published_stream import PublishedStream, TopicShape
from streamer.errors import StreamerError
from streamer.extra_members import load_members
from streamer.formats.wire.samples import WireBlock
from streamer.models.contract import Event
from streamer.storage import journal

TURN_SECONDS = 0.008  # of work, before another topic has its turn
FIRST_TURN_ROWS = 32  # so that a young stream adopts its first searches on time
STALE_RESULT_SECONDS = 0.25  # between results while there are newer messages still to learn
# A new shape replaces the stream once it has lasted this long, so that a stray message cannot.
CONFIRMING_MESSAGES, CONFIRMING_ROWS = 3, 16
WORTH_KEEPING = 256  # rows
COUNTS = ("messages", "samples", "results", "malformed", "shed", "failures")


@dataclass
class Services:
    """What all topics share."""

    config: Config
    outlet: ResultSink
    reporter: Reporter
    searches: SearchPool
    store: StateFolder | None
    journals: Journals | None
    # By topic, the `seq` of the last result of a worker that was lost.
    inherited: dict[str, int] = field(default_factory=dict)


class Topic:
    def __init__(self, topic: str, host: Services) -> None:
        self.topic, self._host = topic, host
        self._writer = ResultWriter(topic, host.outlet, host.config.options)
        self._settings = load_members(host.config.settings_for(topic))
        self._lossless = host.config.options.lossless
        self._reports_all = self._lossless or "every" in self._settings
        self.backlog = Backlog()
        self.counts = dict.fromkeys(COUNTS, 0)
        self.heard_at = self._published_at = time.monotonic()
        self.newest: Results | None = None  # the last that were published
        self.tracked: PublishedStream | None = None
        self.keeper: TopicSaver | None = None
        self.may_resume = True
        if host.store is not None:
            self.keeper = TopicSaver(
                topic, host.store, host.journals, not self._lossless, self.warn
            )
        self._spare: PublishedStream | None = (
            None  # the stream of an earlier shape, should that return
        )
        self._held: list[WireBlock] = []  # of a new shape that is not yet confirmed
        self._unseen: int | None = 0  # rows known to be lost before the next; None if unknown
        self._next_seq_at_least = 0
        self._turn_rows = 512 if self._lossless else FIRST_TURN_ROWS
        self._searcher = Searcher(host.searches, self.warn, self._delivered)

    def tell(self, event: Event) -> None:
        self._host.reporter.tell(self.topic, event)

    def warn(self, event: Event, error: BaseException | None = None) -> None:
        self._host.reporter.warn(self.topic, event, error)

    def refuse(self, why: str) -> None:
        self.counts["malformed"] += 1
        self.warn(Event("malformed", why))

    def serve(self, now: float) -> None:
        """Take one turn at the backlog."""
        batch = self.backlog.take(self._turn_rows, keep_plans=self._reports_all)
        rows = self.counts["samples"]
        self._serve(batch, now)
        rows = self.counts["samples"] - rows
        if 2 * rows >= self._turn_rows and not self._lossless:  # fewer say nothing of their cost
            spent = time.monotonic() - now
            is_young = self.tracked is None or self.tracked.is_young
            if spent > 2 * TURN_SECONDS:
                self._turn_rows = max(1, self._turn_rows // 2)
            elif spent < TURN_SECONDS:
                self._turn_rows = min(2 * self._turn_rows, FIRST_TURN_ROWS if is_young else 8_192)

    def _serve(self, batch: QueuedRows, now: float) -> None:
        if self.may_resume:
            self.resume()
        if batch.shed and self._unseen is not None:
            self._unseen += batch.shed
        last = batch.blocks[-1]
        if last.x is not None:
            report: Report = "every" if self._reports_all else "none"
            if not self._reports_all and batch.is_whole:
                is_newest = last.end or not self.backlog.has_more_rows()
                if is_newest or now > self._published_at + STALE_RESULT_SECONDS:
                    report = "last"
            self._learn(self._admit(batch.blocks), report, batch.arrived)
        if last.end:
            self._end(last)

    def resume(self) -> None:
        """Take up the saved stream, if there is one and that has not been tried."""
        if not self.may_resume:
            return
        self.may_resume = False
        if tracked := self.keeper and self.keeper.resume(self._settings):
            self._install(tracked)
            self._unseen = 0 if self._lossless else None
            rows = tracked.stream.count
            self.tell(Event("resumed", f"Resumed, having learnt {rows:,} rows.", {"rows": rows}))
        if (last := self._host.inherited.pop(self.topic, None)) is not None:
            self._take_over(last)

    def _take_over(self, last: int) -> None:
        """Another worker published up to `last`. If we number the rows, we go on from there."""
        saved = 0 if self.tracked is None else self.tracked.next_seq
        self._next_seq_at_least = last + 1
        said = f"The stream's worker was lost after result {last:,}, and another has taken over"
        said += (
            " from nothing." if self.tracked is None else f" from its state before row {saved:,}."
        )
        self.tell(Event("taken-over", said, {"last": last, "saved": saved}))

    def _admit(self, blocks: list[WireBlock]) -> list[WireBlock]:
        """The blocks to learn now. Those of another shape wait until it is confirmed."""
        tracked = self.tracked
        if tracked is not None and not self._held and tracked.shape.is_that_of(blocks[0]):
            return blocks
        shape = TopicShape.of(blocks[0])
        if tracked is None:
            return blocks if self._replace_stream(shape, len(blocks)) else []
        if not shape.inputs and tracked.shape.inputs and blocks[0].run in (None, tracked.run):
            shape = shape._replace(inputs=tracked.shape.inputs)  # its inputs are missing values
        if "dt" in self._settings:
            shape = shape._replace(dt=None)
        if tracked.shape.covers(shape):
            if self._held:
                self._release_held()
            return blocks
        if self._held and not TopicShape.of(self._held[0]).covers(TopicShape.of(blocks[0])):
            self._release_held()
        if not self._held:
            said = f"The stream has {tracked.shape}, but a message has {TopicShape.of(blocks[0])}."
            self.warn(Event("shape", f"{said} If that lasts, a new stream starts."))
        held = self._held = self._held + blocks
        if len(held) < CONFIRMING_MESSAGES and sum(b.rows for b in held) < CONFIRMING_ROWS:
            return []
        self._held = []
        if not self._replace_stream(TopicShape.of(held[0]), len(held)):
            return []
        for block in held[: -len(blocks)]:
            self._learn([block], "every" if self._reports_all else "none", time.monotonic())
        return blocks

    def _release_held(self) -> None:
        """The new shape did not last. Learn what could be ours, and refuse the rest."""
        held, self._held = self._held, []
        for block in held:
            assert self.tracked is not None
            if self.tracked.shape.contradicts(shape := TopicShape.of(block)):
                self.refuse(f"A message had {shape}, but the stream has {self.tracked.shape}.")
            else:
                self._learn([block], "every" if self._reports_all else "none", time.monotonic())

    def _replace_stream(self, shape: TopicShape, messages: int) -> bool:
        old, spare = self.tracked, self._spare
        if spare is not None and spare.shape.covers(shape):
            new, self._spare, unseen = spare, None, None
        else:
            try:
                new, unseen = PublishedStream.new(shape, self._settings, not self._lossless), 0
            except StreamerError as error:
                self.counts["malformed"] += messages - 1
                self.refuse(f"Cannot start a stream of {shape}: {error}")
                return False
        if old is None:
            self.tell(Event("started", f"A new stream of {shape}."))
        else:
            said = f"The messages now have {shape}, so the stream of {old.shape} is set aside."
            self.warn(Event("replaced", said))
            if self._spare is None or old.stream.count > self._spare.stream.count:
                self._spare = old
            self.forget("replaced")
        self._install(new)
        self._unseen = unseen
        return True

    def _install(self, tracked: PublishedStream) -> None:
        self.tracked = tracked
        if self.keeper is not None:
            self.keeper.begin_segment(tracked)

    def forget(self, reason: Reason) -> None:
        """Drop the stream. Its checkpoint is set aside, and the next message starts afresh."""
        self._searcher.withdraw()
        if self.keeper is not None:
            tracked = self.tracked
            if reason != "failed" and tracked and tracked.stream.count >= WORTH_KEEPING:
                self.keeper.save(tracked)
            self.keeper.set_aside(reason)
        self.tracked, self.newest, self._held, self.may_resume = None, None, [], False
        if reason != "replaced":
            self._spare = None

    def close(self) -> None:
        """Free the memory now, rather than when the collector finds the cycles."""
        self._searcher.withdraw()
        if self.keeper is not None:
            self.keeper.close()
        self.tracked = self._spare = self.keeper = None

    def _learn(self, blocks: list[WireBlock], report: Report, arrived: float) -> None:
        if not blocks:
            return
        try:
            self._push(join(blocks), report, arrived)
        except StreamerError as error:  # the stream is as it was: find what is at fault
            if len(blocks) > 1:
                for block in blocks:
                    wanted = block is blocks[-1] or report == "every"
                    self._learn([block], report if wanted else "none", arrived)
            elif blocks[0].u_plan is not None:
                self.refuse(str(error))
                self._learn([blocks[0]._replace(u_plan=None)], report, arrived)
            else:
                self.refuse(str(error))

    def _push(self, block: WireBlock, report: Report, arrived: float) -> None:
        tracked = self.tracked
        assert tracked is not None
        block = self._place(tracked, block)
        results = journal.push_block(tracked.stream, block, report)
        if self._host.outlet.echoes:
            self._writer.echo(tracked.stream, block)
        if count := len(results.sheet):
            now = self._published_at = time.monotonic()
            self._writer.write(results, now - arrived)
            self.counts["results"] += count
            self.newest = results if count == 1 else results[-1:]
        for event in results.events:
            self.tell(event)
        rows = block.rows
        self.counts["samples"] += rows
        reached = (tracked.next_seq if block.seq is None else block.seq) + rows
        tracked.next_seq = max(reached, tracked.next_seq) if block.seq else reached  # may be late
        self._unseen = 0
        if self.keeper is not None:
            self.keeper.note(journal.push_record, block, report, results)
        if not self._lossless:
            self._searcher.start(tracked, self.heard_at)

    def _place(self, tracked: PublishedStream, block: WireBlock) -> WireBlock:
        """Tell the stream of any break before this block that the block itself would not show."""
        is_new_run = tracked.has_ended and not block.seq
        if block.run is not None:
            is_new_run |= tracked.run not in (None, block.run)
            tracked.run = block.run
        tracked.has_ended = False
        floor, self._next_seq_at_least = self._next_seq_at_least, 0
        if is_new_run:
            self._do("restart")
            tracked.next_seq = 0
        elif floor and block.seq is None:
            if tracked.stream.count:
                self._do("restart")
            block = block._replace(seq=max(floor, tracked.next_seq))
        elif self._unseen != 0 and block.seq is None and block.t is None:
            if self._unseen is None:
                self._do("restart")
            block = block._replace(seq=tracked.next_seq + (self._unseen or 0))
        if block.u is None and tracked.shape.inputs:
            block = block._replace(u=np.full((block.rows, tracked.shape.inputs), np.nan))
        return block

    def _end(self, marker: WireBlock) -> None:
        self._release_held()
        reached = 0 if self.tracked is None else self.tracked.next_seq
        total = reached if marker.seq is None or marker.x is not None else marker.seq
        if self.tracked is not None:
            self.tracked.has_ended = True
        lost = max(0, total - reached)
        said = f"The publisher ended after {total:,} rows."
        said += f" The last {lost:,} never arrived." if lost else ""
        self.tell(Event("end", said, {"total": total, "lost": lost}))
        if self._lossless:
            self._writer.end(total)

    def search(self) -> None:
        self._do("search")

    def _do(self, op: str) -> None:
        """Call a method of the stream that takes no arguments, and journal it."""
        assert self.tracked is not None
        getattr(self.tracked.stream, op)()
        self._note(op)

    def _note(self, op: str, **fields: Any) -> None:
        if self.keeper is not None:
            self.keeper.note(journal.record, op, **fields)

    def _delivered(self, tracked: PublishedStream, ticket: int) -> None:
        if tracked is self.tracked:
            self._note("deliver", ticket=ticket)
