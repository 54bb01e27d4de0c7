"""Samples as they came, to finite rows on a regular clock. docs/samples.md states the rules.

The work is done by `kernels.admit`. This holds its state, and says in words what it found.
"""

from typing import Any

import numpy as np

from streamer.arrays import Floats, Ints
from streamer.core.arguments import Block
from streamer.core.ingest.fault_log import FaultLog
from streamer.kernels.ingest import clock, loop, screening
from streamer.kernels.ingest.levels import LEVEL_FIELDS
from streamer.kernels.ingest.resample import KNOTS, ROW, TIME
from streamer.kernels.ingest.sequence import REMEMBERED
from streamer.kernels.simd.bundle import Bundle, bundle
from streamer.models.contract import Setup
from streamer.models.history import MAX_APPEND, History
from streamer.models.snapshot import stateful


@stateful
class Ingest:
    def __init__(self, setup: Setup, log: FaultLog) -> None:
        settings, channels = setup.settings, len(setup.channels)
        self.names, self.log = setup.channels + setup.inputs, log
        columns = len(self.names)
        self.tally = np.zeros(loop.TALLY_FIELDS, np.int64)
        self.tally[loop.IS_RAW] = settings.model == "lssvm-paper"
        self.tally[loop.HAS_F] = setup.has_f
        self.timing = np.zeros(loop.TIMING_FIELDS)
        self.timing[loop.DT] = settings.dt or 1.0
        self.timing[loop.GIVEN] = 0.0 if settings.dt is None else np.nan
        self.timing[loop.SPIKE_LIMIT] = settings.spike_limit or np.inf
        self.numbers = np.zeros(REMEMBERED + KNOTS, np.int64)  # two rings of seq
        self.clock = np.zeros(clock.CLOCK_FIELDS)
        self.clock[[clock.STAMP, clock.PACE]] = np.nan, self.dt
        self.guard = np.zeros((columns, screening.GUARD_FIELDS))
        self.levels = np.zeros((columns, LEVEL_FIELDS))
        self.verdicts = np.zeros(columns, np.int64)
        self.readings = np.zeros((KNOTS, columns))  # of the knots, as they came
        self.knots = np.zeros((KNOTS, columns + channels + 2))
        self._state: tuple[Any, ...] = (
            self.tally, self.timing, self.numbers, np.zeros((REMEMBERED, 2)), self.clock,
            np.zeros((clock.SPANS, 3)), self.knots, np.zeros(channels + 1),
            np.zeros(columns + channels),
        )  # fmt: skip
        self._bundled: Bundle | None = None

    @property
    def dt(self) -> float:
        return float(self.timing[loop.DT])

    @property
    def taken(self) -> int:
        """Samples accepted so far."""
        return int(self.tally[loop.TAKEN])

    @property
    def is_uneven(self) -> bool:
        return bool(self.tally[loop.IS_UNEVEN])

    @property
    def is_idle(self) -> bool:
        return bool(self.tally[loop.IS_IDLE])

    def restart(self) -> None:
        loop.begin_run(self.tally, self.clock)

    def take(self, block: Block, start: int, history: History) -> tuple[int, int, int]:
        """Store rows for the samples from `start` on, up to one that needs attention.

        Returns the next sample, the end of the rows before that one's own, and what was found.
        """
        history.make_room()
        if self._bundled is None:
            sources = np.zeros(len(self.names), np.uint8)
            values = self.guard, self.levels, self.verdicts, sources, self.readings
            self._bundled = bundle((tuple(history.arrays), self._state, values))
        stop, plain, history.stored, found, missing = loop.ingest_samples(
            block.x, block.u, block.f, block.t, block.seq, start,
            self._bundled, history.base, history.stored, MAX_APPEND,
        )  # fmt: skip
        if missing:
            self.log.counters["missing"] += missing
        return stop, plain, found

    def samples(self, first: int, stop: int) -> tuple[Ints, Ints, Floats, Floats]:
        """The newest row, seq, time and values of some recent samples, numbered as `taken`."""
        taken = np.arange(first, stop)
        knots = self.knots[taken % KNOTS]
        seq = self.numbers[REMEMBERED + taken % KNOTS]
        return knots[:, ROW].astype(np.int64), seq, knots[:, TIME], knots[:, : len(self.names)]

    def readings_of(self, first: int, stop: int) -> Floats:
        """Those samples as they came."""
        return self.readings[np.arange(first, stop) % KNOTS]

    def accept(self, column: int, value: float, row: int, is_input: bool) -> None:
        """Take a value of the newest sample that was held back."""
        self.guard[column, screening.IS_HOLDING] = 0
        self.verdicts[column] &= ~(screening.HELD | screening.FILL)
        self.knots[(self.taken - 1) % KNOTS, column] = value
        self.learn(column, value, row, is_input)

    def learn(self, column: int, value: float, row: int, is_input: bool) -> None:
        """Let the guard take a value as part of the signal."""
        verdict = screening.accept(self.guard, column, value, row, is_input)
        self._report_value(verdict, self.names[column], self.guard[column])

    def report(self, found: int, block: Block, k: int, dt: float) -> None:
        """Count and tell what was found of sample k. `dt` is the interval before it."""
        log, tally = self.log, self.tally
        received = self.taken + log.counters["repeated"] + log.counters["late"]
        seq = block.seq + k if block.seq >= 0 else int(tally[loop.NEXT_SEQ]) - 1
        log.sample = received, seq, float(self.timing[loop.NEWEST])
        for bit, kind in _PLAIN_KINDS:
            if found & bit:
                log.report(kind)
        if found & loop.LOST:
            log.counters["lost"] += (lost := int(tally[loop.SKIPPED]))
            log.report("gap", lost=lost)
        if found & loop.STEPPED:
            log.report("clock-step", seconds=float(self.timing[loop.JUMP]))
        if found & loop.NEW_RATE:
            log.report("rate", was=dt, dt=self.dt)
        if found & loop.MISMATCH:
            log.report("dt-mismatch", dt=self.dt, pace=float(self.clock[clock.PACE]))
        if found & loop.NEW_GRID and self.is_uneven:
            log.report("uneven", dt=self.dt)
        if found & loop.VALUES:
            for column, verdict in enumerate(self.verdicts.tolist()):
                if verdict & ~(screening.FILL | screening.HELD):
                    self._report_value(verdict, self.names[column], self.guard[column])

    def _report_value(self, verdict: int, channel: str, fields: Floats) -> None:
        report = self.log.report
        if verdict & screening.MISSING:
            report("missing", count=0, channel=channel)  # `admit` counts every one
        if verdict & screening.EARLY:
            report("spike", channel=channel, value=float(fields[int(fields[screening.ODD])]))
        if verdict & screening.STUCK:
            value, samples = float(fields[screening.LAST]), int(fields[screening.SAME])
            report("stuck", channel=channel, value=value, samples=samples)
        if verdict & screening.DEAD:
            report("dead", channel=channel, samples=screening.DEAD_AFTER)
        if verdict & (screening.BACK | screening.WOKE):
            state = "measured" if verdict & screening.BACK else "moving"
            report("recovered", channel=channel, state=state)


_PLAIN_KINDS = (
    (loop.REPEATED, "repeated"),
    (loop.LATE, "late"),
    (loop.RESTARTED, "restart"),
    (loop.LOOSE, "jitter"),
)
