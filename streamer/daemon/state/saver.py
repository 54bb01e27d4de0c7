"""Resumes one topic's stream from disk, saves it, and keeps its journal."""

import time
from collections.abc import Callable
from typing import Any

from streamer.core.stream import Stream
from streamer.daemon.state.folder import Reason, StateFolder, TopicFolder
from streamer.daemon.state.journals import Journals, Segment
from streamer.daemon.topics.published_stream import PublishedStream, member_names, shape_in, with_dt
from streamer.extra_members import without_members
from streamer.models.contract import Event, Setup
from streamer.settings import check_settings
from streamer.storage.checkpoint import Checkpoint

# A young stream learns fastest, so it is saved ahead of the timer: at this many rows, and whenever
# they have grown by this factor, but with at least this many seconds between checkpoints.
EARLY_ROWS, EARLY_GROWTH, EARLY_SECONDS = 128, 4, 2.0


class TopicSaver:
    def __init__(
        self,
        topic: str,
        state_folder: StateFolder,
        journals: Journals | None,
        deferred: bool,
        warn: Callable[[Event], None],
    ) -> None:
        self._topic, self._journals, self._deferred, self._warn = topic, journals, deferred, warn
        self.folder = TopicFolder(state_folder, topic)
        self.segment: Segment | None = None
        self.is_changed = False  # since the last checkpoint that was not known to fail
        self.saving = 0  # checkpoints on their way to the disk
        self.tried_at = self._flushed_at = time.monotonic()
        self._tried_rows = 0
        self.saved_at: float | None = None  # Unix time
        self.failure = ""  # of the last checkpoint

    def resume(self, settings: dict[str, Any]) -> PublishedStream | None:
        """Return the saved stream or, if it had other settings, one relearnt from its window."""
        checkpoint = self.folder.load(self._warn)
        if checkpoint is None:
            return None
        try:
            self._tried_rows = checkpoint.manifest["count"]
            settings = with_dt(settings, shape_in(checkpoint))
            why = _differences(checkpoint, settings)
            if not why:
                stream = checkpoint.resume(defer_jobs=self._deferred)
                why = _missing_member(stream, settings)
            if not why:
                self.is_changed = not checkpoint.is_exact
                return PublishedStream.resumed(checkpoint, stream, settings)
        except Exception as error:  # whatever is wrong with it, it must not be overwritten
            why = f"{str(error).rstrip('.')}."
        text = f"The checkpoint does not fit: {why} It is kept as {self.set_aside('unfit')}."
        try:
            stream = checkpoint.relearn(settings, defer_jobs=self._deferred)
        except Exception:
            self._warn(Event("checkpoint-unfit", f"{text} The stream starts afresh."))
            return None
        self._warn(Event("checkpoint-unfit", f"{text} The stream was relearnt from its window."))
        self.is_changed = True
        return PublishedStream.resumed(checkpoint, stream, settings)

    def set_aside(self, reason: Reason) -> str:
        self.flush()
        self.segment, self.is_changed, self._tried_rows = None, False, 0
        return str(self.folder.set_aside(reason))

    def is_due(
        self, published: PublishedStream, now: float, every: float, is_overloaded: bool
    ) -> bool:
        """Whether to save now. Under overload, saving is put off for up to twice the interval."""
        waited = now - self.tried_at
        if is_overloaded:
            return waited > 2 * every
        has_grown = published.stream.count >= max(EARLY_ROWS, EARLY_GROWTH * self._tried_rows)
        return waited > every or (has_grown and waited > EARLY_SECONDS)

    def save(self, published: PublishedStream) -> None:
        def saved(error: Exception | None) -> None:
            self.saving -= 1
            self.failure = "" if error is None else str(error)
            if error is None:
                self.saved_at = time.time()
            else:
                self.is_changed = True
                text = f"Cannot write the checkpoint ({error}). It will be tried again."
                self._warn(Event("checkpoint-failed", text))

        self.tried_at, self._tried_rows = time.monotonic(), published.stream.count
        checkpoint = published.checkpoint()
        self.flush()
        self.saving += 1
        self.is_changed = False
        self.folder.save(checkpoint, saved)
        if self.segment is not None and self.segment.is_broken:
            self.begin_segment(published, checkpoint)

    def begin_segment(self, published: PublishedStream, start: Checkpoint | None = None) -> None:
        def warn(why: str) -> None:
            text = f"The journal has stopped ({why}). It starts again at the next checkpoint."
            self._warn(Event("journal-failed", text))

        if self._journals is not None:
            self.flush()
            start = start or published.checkpoint()
            self.segment = Segment(
                self._journals, self.folder, self._topic, start, self._deferred, warn
            )

    def note(self, record: Callable[..., bytes], *arguments: Any, **fields: Any) -> None:
        """Mark the stream as changed, and add what `record` returns to the journal."""
        self.is_changed = True
        if self.segment is not None:
            self.segment.add(record(*arguments, **fields))

    def flush(self) -> None:
        if self.segment is not None:
            self.segment.flush()

    def flush_every(self, now: float, seconds: float) -> None:
        if now > self._flushed_at + seconds:
            self._flushed_at = now
            self.flush()

    def close(self) -> None:
        self.flush()
        if self._journals is not None:
            self._journals.reserve(self._topic, 0)


def _differences(checkpoint: Checkpoint, wanted: dict[str, Any]) -> str:
    old = dict(check_settings(checkpoint.settings))
    new = dict(check_settings(without_members(wanted)))
    if (saved := checkpoint.manifest["notes"].get("extra_members")) is not None:
        old["extra_members"], new["extra_members"] = saved, member_names(wanted)
    changes = [f"{k} was {old[k]!r} and is now {new[k]!r}" for k in new if old[k] != new[k]]
    return "; ".join(changes) + "." if changes else ""


def _missing_member(stream: Stream, wanted: dict[str, Any]) -> str:
    """A file from `streamer.save` does not list its members, and a relearnt stream has none."""
    setup = Setup(stream.channels, stream.inputs, stream.settings, has_f=False)
    for build in wanted.get("extra_members", ()):
        if not set(build(setup).names) <= stream.scores().rmse.keys():
            return f"it lacks the member {build.name}."
    return ""
