"""What a live stream was given, in order, so that its results can be reproduced exactly.

A segment is MAGIC and then records, each a msgpack map behind its length and CRC-32:

    {op: "start", topic, deferred, checkpoint}     the first; the stream as it was
    {op: "push", x, u, ..., report, results}     a call of `push`, and a checksum of what it gave
    {op: "deliver", ticket}     a search's result came back here; replay runs the search again
    {op: "restart"}, {op: "search"}

A crash can cut the last record short, so a segment ends quietly at one that is incomplete.
"""

import io
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple

import msgpack

from streamer.core.results import Results
from streamer.core.schedule import run_job
from streamer.core.stream import Report, Stream
from streamer.errors import DataError
from streamer.formats.wire import samples as wire
from streamer.models.contract import Job
from streamer.storage.checkpoint import Checkpoint

MAGIC = b"streamer journal 1\n"
SUFFIX = ".journal"
_HEAD = struct.Struct("<III")  # length, its complement, CRC-32


def push_block(stream: Stream, block: wire.Block, report: Report) -> Results:
    x, u, f, t = block[:4]
    return stream.push(x, u, t, f, seq=block.seq, u_plan=block.u_plan, report=report)


def record(op: str, **fields: Any) -> bytes:
    payload = wire.pack({"op": op, **fields})
    return _HEAD.pack(len(payload), len(payload) ^ 0xFFFFFFFF, zlib.crc32(payload)) + payload


def start_of_segment(topic: str, checkpoint: Checkpoint, deferred: bool) -> bytes:
    buffer = io.BytesIO()
    checkpoint.write(buffer)
    return MAGIC + record("start", topic=topic, deferred=deferred, checkpoint=buffer.getbuffer())


def push_record(block: wire.Block, report: Report, results: Results) -> bytes:
    given = zip(("x", "u", "f", "t", "u_plan"), (*block[:4], block.u_plan), strict=True)
    arrays = {key: wire.write_rows(values) for key, values in given if values is not None}
    return record("push", **arrays, seq=block.seq, report=report, results=_checksum(results))


def _checksum(results: Results) -> int:
    checksum = 0
    if len(results):
        for array in (results.seq, results.forecast, results.lower, results.f, results.gu):
            checksum = zlib.crc32(array.tobytes(), checksum)
    return checksum


class Step(NamedTuple):
    """One push of a live run, made again."""

    topic: str
    stream: Stream  # after the push; another object when a new segment begins
    block: wire.Block  # the samples; `seq` is None if the publisher sent none
    results: Results  # the rows that the daemon published
    matches: bool | None  # are they the same, bit for bit? None if other code wrote the journal
    progress: float  # the share of the journal that has been read


def is_journal(path: Path) -> bool:
    """Whether this is a segment, or a folder that holds some."""
    if path.is_dir():
        return next(path.rglob(f"*{SUFFIX}"), None) is not None
    try:
        if not path.is_file():  # a look into a pipe would take its first rows away
            return False
        with path.open("rb") as file:
            return file.read(len(MAGIC) - 2) == MAGIC[:-2] or path.suffix == SUFFIX
    except OSError:
        return False


def replay_journal(path: Path) -> Iterator[Step]:
    """Run a segment again, or all the segments of one stream under a folder."""
    segments = sorted(path.rglob(f"*{SUFFIX}")) if path.is_dir() else [path]
    if len(folders := sorted({str(segment.parent) for segment in segments})) > 1:
        listed = "\n".join(folders[:20])
        raise DataError(f"{path} holds the journals of {len(folders)} streams. Name one:\n{listed}")
    try:
        total, done = sum(segment.stat().st_size for segment in segments), 0
        for segment in segments:
            with segment.open("rb") as file:
                for *step, matches in _replay_segment(file, str(segment)):
                    yield Step._make([*step, matches, min(1.0, (done + file.tell()) / total)])
                done += file.tell()
    except OSError as error:
        raise DataError(f"Cannot read {error.filename or path}: {error.strerror}.") from error


def _replay_segment(
    file: IO[bytes], name: str
) -> Iterator[tuple[str, Stream, wire.Block, Results, bool | None]]:
    records = _records(file, name)
    if (start := next(records, None)) is None:
        return
    checkpoint = Checkpoint.read(io.BytesIO(start["checkpoint"]), name)
    # Other code starts other searches, so it cannot follow the journal's deliveries.
    deferred = checkpoint.is_exact and start["deferred"]
    stream = checkpoint.resume(defer_jobs=deferred)
    jobs: dict[int, Job] = {}
    for entry in records:
        match entry["op"]:
            case "push":
                block = wire.read_block(entry)
                results = push_block(stream, block, entry["report"])
                matches = _checksum(results) == entry["results"] if checkpoint.is_exact else None
                yield start["topic"], stream, block, results, matches
            case "deliver" if deferred:
                jobs.update(stream.take_jobs())
                if (job := jobs.pop(entry["ticket"], None)) is not None:
                    stream.deliver(entry["ticket"], run_job(job))
            case "restart":
                stream.restart()
            case "search":
                stream.search()


def _records(file: IO[bytes], name: str) -> Iterator[dict[str, Any]]:
    size = file.seek(0, io.SEEK_END)
    file.seek(0)
    magic = file.read(len(MAGIC))
    if not MAGIC.startswith(magic):
        is_newer = magic.startswith(MAGIC[:-2])
        raise DataError(f"{name} is {'of a later format' if is_newer else 'not a journal'}.")
    while len(head := file.read(_HEAD.size)) == _HEAD.size:
        length, complement, checksum = _HEAD.unpack(head)
        place, is_sound = file.tell(), length ^ complement == 0xFFFFFFFF
        if not any(head) or (is_sound and length > size - place):  # a power cut can leave zeros
            return
        if not is_sound or zlib.crc32(payload := file.read(length)) != checksum:
            raise DataError(f"{name} is damaged at byte {place:,}.")
        yield msgpack.unpackb(payload)
