"""One replay: a file's samples through a stream, and its results to the scorer and the files."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from streamer.cli.reading import (
    console,
    print_choices,
    print_warnings,
    progress_bar,
    read_recording,
)
from streamer.cli.replay_summary import score_rows
from streamer.core.results import Results
from streamer.core.scoring import Scorer
from streamer.core.stream import Stream
from streamer.core.warm_up import warm_up
from streamer.formats.result_files import Comparison, ResultFile, refuse_to_overwrite, result_table
from streamer.formats.tables.options import FileOptions
from streamer.formats.tables.recording import Recording
from streamer.formats.tables.timeline import Clock
from streamer.formats.wire import Block
from streamer.settings import check_settings

_CELLS_IN_A_PUSH = 1 << 18  # rows × horizon × channels
_EVENTS_KEPT = 100


@dataclass(frozen=True)
class Job:
    file: Path
    reading: FileOptions | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    skip: int | None = None
    out: Path | None = None
    expect: Path | None = None
    tolerance: float = 1e-6


class Step(NamedTuple):
    stream: Stream
    block: Block
    results: Results
    progress: float


def replay(
    job: Job, *, quiet: bool = False, watchers: Sequence[Callable[[Step], None]] = ()
) -> dict[str, Any]:
    """Returns what `--json` prints. Each watcher is shown every step."""
    settings = check_settings(job.settings)
    with ExitStack() as stack:
        file = comparison = None
        if job.out is not None:
            refuse_to_overwrite(job.out, [job.file, *filter(None, [job.expect])])
            file = stack.enter_context(ResultFile(job.out))
        if job.expect is not None:
            comparison = Comparison(job.expect, job.tolerance)
        recording = stack.enter_context(read_recording(job.file, job.reading, settings.dt))
        about, clock = recording.describe(), recording.clock
        print_warnings(about) if quiet else print_choices(about, console())
        stream = _new_stream(recording, job.settings)
        skip = min(recording.rows // 4, 2_000) if job.skip is None else job.skip
        tally = _Tally(skip)
        with progress_bar("Replaying") as progress:
            for step in _steps(recording, stream):
                for watch in (tally.add, *watchers):
                    watch(step)
                _deliver(step.results, clock, file, comparison)
                progress(step.progress)
    difference = comparison and comparison.finish()
    return about | tally.summary(stream) | {"failures": [difference] if difference else []}


def _new_stream(recording: Recording, settings: dict[str, Any]) -> Stream:
    dt = next(recording.blocks(1)).dt
    told: dict[str, Any] = {"dt": dt}
    stream = Stream(recording.channels, recording.inputs, **told | settings)
    with console(stderr=True).status("Loading the models. The first run compiles them."):
        warm_up(**settings)
    return stream


def _steps(recording: Recording, stream: Stream) -> Iterator[Step]:
    cells = (
        stream.settings.horizon * len(recording.channels) * (8 if stream.settings.members else 1)
    )
    done = 0
    for block in recording.blocks(min(max(_CELLS_IN_A_PUSH // cells, 1), 4096)):
        done += block.rows
        results = stream.push(block.x, block.u, block.t, block.f, seq=block.seq)
        yield Step(stream, block, results, done / recording.rows)


def _deliver(
    results: Results, clock: Clock, file: ResultFile | None, comparison: Comparison | None
) -> None:
    if file or comparison:
        table = result_table(results, clock)
        if file:
            file.write(table)
        if comparison:
            comparison.compare(table)


class _Tally:
    def __init__(self, skip: int) -> None:
        self._scorer = Scorer(skip)
        self._events: list[dict[str, Any]] = []
        self._counts: Counter[str] = Counter()

    def add(self, step: Step) -> None:
        assert step.block.x is not None and step.block.seq is not None
        self._scorer.add_samples(step.block.seq, step.block.x)
        self._scorer.add_results(step.results)
        for event in step.results.events:
            self._counts[event.kind] += 1
            if self._counts[event.kind] <= _EVENTS_KEPT:
                self._events.append(
                    {"kind": event.kind, "seq": event.seq, "message": event.message}
                )

    def summary(self, stream: Stream) -> dict[str, Any]:
        return {
            "channels": stream.channels,
            "inputs": stream.inputs,
            "settings": stream.settings.model_dump(),
            "skip": self._scorer.skip,
            "scores": score_rows(self._scorer.scores(), stream.channels),
            "event_counts": dict(self._counts),
            "events": self._events,
            "equations": str(stream.equations()),
        }
