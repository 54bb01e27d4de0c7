"""Samples as they came, to finite rows on a regular clock. docs/samples.md states the rules.

The work is done by `kernels.admit`. This holds its state, and says in words what it found.
"""

from typing import Any

import numpy as np

from streamer.arrays import Floats, Ints
from streamer.core.faults import FaultLog
from streamer.core.intake import Block
from streamer.kernels import admit, clock, guard
from streamer.kernels.box import Box, box
from streamer.kernels.levels import LEVEL_FIELDS
from streamer.kernels.order import REMEMBERED
from streamer.kernels.resample import KNOTS, ROW, TIME
from streamer.models.contract import Setup
from streamer.models.history import MAX_APPEND, History
from streamer.models.state import stateful


@stateful
class Conditioner:
    def __init__(self, setup: Setup, log: FaultLog) -> None:
        settings, channels = setup.settings, len(setup.channels)
        self.names, self.log = setup.channels + setup.inputs, log
        columns = len(self.names)
        self.tally = np.zeros(admit.TALLY_FIELDS, np.int64)
        self.tally[admit.IS_RAW] = settings.model == "lssvm-paper"
        self.tally[admit.HAS_F] = setup.has_f
        self.timing = np.zeros(admit.TIMING_FIELDS)
        self.timing[admit.DT] = settings.dt or 1.0
        self.timing[admit.GIVEN] = 0.0 if settings.dt is None else np.nan
        self.timing[admit.SPIKE_LIMIT] = settings.spike_limit or np.inf
        self.numbers = np.zeros(REMEMBERED + KNOTS, np.int64)  # two rings of seq
        self.clock = np.zeros(clock.CLOCK_FIELDS)
        self.clock[[clock.STAMP, clock.PACE]] = np.nan, self.dt
        self.guard = np.zeros((columns, guard.GUARD_FIELDS))
        self.levels = np.zeros((columns, LEVEL_FIELDS))
        self.verdicts = np.zeros(columns, np.int64)
        self.readings = np.zeros((KNOTS, columns))  # of the knots, as they came
        self.knots = np.zeros((KNOTS, columns + channels + 2))
        self._state: tuple[Any, ...] = (
            self.tally, self.timing, self.numbers, np.zeros((REMEMBERED, 2)), self.clock,
            np.zeros((clock.SPANS, 3)), self.knots, np.zeros(channels + 1),
            np.zeros(columns + channels),
        )  # fmt: skip
        self._boxed: Box | None = None

    @property
    def dt(self) -> float:
        return float(self.timing[admit.DT])

    @property
    def taken(self) -> int:
        """Samples accepted so far."""
        return int(self.tally[admit.TAKEN])

    @property
    def is_uneven(self) -> bool:
        return bool(self.tally[admit.IS_UNEVEN])

    @property
    def is_idle(self) -> bool:
        return bool(self.tally[admit.IS_IDLE])

    def restart(self) -> None:
        admit.begin_run(self.tally, self.clock)

    def admit(self, block: Block, start: int, history: History) -> tuple[int, int, int]:
        """Store rows for the samples from `start` on, up to one that needs attention.

        Returns the next sample, the end of the rows before that one's own, and what was found.
        """
        history.make_room()
        if self._boxed is None:
            sources = np.zeros(len(self.names), np.uint8)
            values = self.guard, self.levels, self.verdicts, sources, self.readings
            self._boxed = box((tuple(history.arrays), self._state, values))
        stop, plain, history.stored, found, missing = admit.admit(
            block.x, block.u, block.f, block.t, block.seq, start,
            self._boxed, history.base, history.stored, MAX_APPEND,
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
        self.guard[column, guard.IS_HOLDING] = 0
        self.verdicts[column] &= ~(guard.HELD | guard.FILL)
        self.knots[(self.taken - 1) % KNOTS, column] = value
        self.learn(column, value, row, is_input)

    def learn(self, column: int, value: float, row: int, is_input: bool) -> None:
        """Let the guard take a value as part of the signal."""
        verdict = guard.accept(self.guard, column, value, row, is_input)
        self._report_value(verdict, self.names[column], self.guard[column])

    def report(self, found: int, block: Block, k: int, dt: float) -> None:
        """Count and tell what was found of sample k. `dt` is the interval before it."""
        log, tally = self.log, self.tally
        received = self.taken + log.counters["repeated"] + log.counters["late"]
        seq = block.seq + k if block.seq >= 0 else int(tally[admit.NEXT_SEQ]) - 1
        log.sample = received, seq, float(self.timing[admit.NEWEST])
        for bit, kind in _PLAIN_KINDS:
            if found & bit:
                log.report(kind)
        if found & admit.LOST:
            log.counters["lost"] += (lost := int(tally[admit.SKIPPED]))
            log.report("gap", lost=lost)
        if found & admit.STEPPED:
            log.report("clock-step", seconds=float(self.timing[admit.JUMP]))
        if found & admit.NEW_RATE:
            log.report("rate", was=dt, dt=self.dt)
        if found & admit.MISMATCH:
            log.report("dt-mismatch", dt=self.dt, pace=float(self.clock[clock.PACE]))
        if found & admit.NEW_GRID and self.is_uneven:
            log.report("uneven", dt=self.dt)
        if found & admit.VALUES:
            for column, verdict in enumerate(self.verdicts.tolist()):
                if verdict & ~(guard.FILL | guard.HELD):
                    self._report_value(verdict, self.names[column], self.guard[column])

    def _report_value(self, verdict: int, channel: str, fields: Floats) -> None:
        report = self.log.report
        if verdict & guard.MISSING:
            report("missing", count=0, channel=channel)  # `admit` counts every one
        if verdict & guard.EARLY:
            report("spike", channel=channel, value=float(fields[int(fields[guard.ODD])]))
        if verdict & guard.STUCK:
            value, samples = float(fields[guard.LAST]), int(fields[guard.SAME])
            report("stuck", channel=channel, value=value, samples=samples)
        if verdict & guard.DEAD:
            report("dead", channel=channel, samples=guard.DEAD_AFTER)
        if verdict & (guard.BACK | guard.WOKE):
            state = "measured" if verdict & guard.BACK else "moving"
            report("recovered", channel=channel, state=state)


_PLAIN_KINDS = (
    (admit.REPEATED, "repeated"),
    (admit.LATE, "late"),
    (admit.RESTARTED, "restart"),
    (admit.LOOSE, "jitter"),
)
