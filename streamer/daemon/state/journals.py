"""Writes the streams' journals, and holds them all under one size."""

import os
from collections.abc import Callable
from pathlib import Path

from streamer.daemon.state.folder import StateFolder, TopicFolder
from streamer.storage import journal
from streamer.storage.checkpoint import Checkpoint

_BUFFER_BYTES = 1 << 20  # of records that a stream collects before it writes, so writes are few
USUAL_BYTES = 512e6  # for all journals, when `journal_mb` is unset
# The room for each stream, in checkpoints. A segment is its first checkpoint and about as many
# bytes of records, and both the open segment and the one before should fit.
ROOM = 4


class Journals:
    """The segments on disk. Apart from the limit, only the disk's thread touches this."""

    def __init__(self, state_folder: StateFolder, megabytes: float | None) -> None:
        self.state_folder, self._grows = state_folder, megabytes is None
        processes = state_folder.share.shard.of * state_folder.share.worker.of
        self._least = int((USUAL_BYTES if megabytes is None else 1e6 * megabytes) / processes)
        self._starts: dict[str, int] = {}  # the size of each stream's newest starting checkpoint
        self._all_starts = 0
        folders = state_folder.found.values()
        paths = (path for folder in folders for path in folder.glob(f"*{journal.SUFFIX}"))
        found = [(path.stat(), path) for path in paths]
        found.sort(key=lambda entry: entry[0].st_mtime)
        self._sizes = {path: stat.st_size for stat, path in found}  # least recently written first
        self._total = self._found_bytes = sum(self._sizes.values())

    @property
    def limit(self) -> int:
        """The bytes allowed. If unset, it grows to fit every stream and the files at the start."""
        needed = max(ROOM * self._all_starts, self._found_bytes) if self._grows else 0
        return max(self._least, needed)

    def reserve(self, topic: str, nbytes: int) -> None:
        """Record the size of the checkpoint that starts a stream's segment; 0 on unloading."""
        self._all_starts += nbytes - self._starts.pop(topic, 0)
        if nbytes:
            self._starts[topic] = nbytes

    def write(self, path: Path, data: bytes, is_new: bool) -> None:
        """Make room, then create a segment or add to one that is still there."""
        self.state_folder.check_lease()
        limit = self.limit
        if self._sizes.get(path, 0) + len(data) > limit:
            raise OSError(f"journal_mb is too small for one segment of over {len(data):,} bytes")
        if not is_new and path not in self._sizes:
            raise OSError("its segment was deleted to make room")
        while self._total + len(data) > limit:
            self._delete(next(other for other in self._sizes if other != path))
        self._sizes[path] = self._sizes.pop(path, 0) + len(data)
        self._total += len(data)
        try:
            with path.open("xb" if is_new else "r+b") as file:
                file.seek(0, os.SEEK_END)
                file.write(data)
        except OSError as error:
            if is_new and not isinstance(error, FileExistsError):
                self._delete(path)  # or a full disk would gather one broken file for each attempt
            raise

    def _delete(self, path: Path) -> None:
        self._total -= self._sizes.pop(path)
        path.unlink(missing_ok=True)


class Segment:
    """The open segment of one stream. After any failure it takes no more, so it has no holes."""

    def __init__(
        self,
        journals: Journals,
        folder: TopicFolder,
        topic: str,
        start: Checkpoint,
        deferred: bool,
        warn: Callable[[str], None],
    ) -> None:
        self._journals, self._warn = journals, warn
        self._buffer = bytearray()
        self._path = folder.path
        self._start_bytes, self._record_bytes = start.nbytes, 0
        self.is_broken = False
        journals.reserve(topic, start.nbytes)
        self._buffer_bytes = min(_BUFFER_BYTES, journals.limit // 16)

        def create() -> None:
            folder.prepare()
            names = (path.stem for path in folder.path.glob(f"*{journal.SUFFIX}"))
            number = max((int(name) for name in names if name.isdecimal()), default=0) + 1
            self._path = folder.path / f"{number:08d}{journal.SUFFIX}"
            journals.write(self._path, journal.start_of_segment(topic, start, deferred), True)

        self._submit(create, start.nbytes)

    def is_long(self, streams: int) -> bool:
        """Whether to begin another. Each stream should have several within the limit."""
        enough = max(self._start_bytes, self._journals.limit / (8 * streams))
        return self._record_bytes > enough and not self.is_broken

    def add(self, record: bytes) -> None:
        self._buffer += record
        self._record_bytes += len(record)
        if len(self._buffer) > self._buffer_bytes:
            self.flush()

    def flush(self) -> None:
        if data := bytes(self._buffer):
            self._buffer.clear()
            self._submit(lambda: self._journals.write(self._path, data, False), len(data))

    def _submit(self, write: Callable[[], None], nbytes: int) -> None:
        def write_unless_broken() -> None:
            if not self.is_broken:
                try:
                    write()
                except Exception:
                    self.is_broken = True
                    raise

        def done(error: Exception | None) -> None:
            if error is not None:
                self._warn(str(error))

        disk = self._journals.state_folder.disk
        if self.is_broken:
            return
        if disk.is_behind:
            self.is_broken = True
            self._warn("the disk cannot keep up")
        else:
            disk.submit(write_unless_broken, nbytes, done)
