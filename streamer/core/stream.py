"""The conductor: blocks of samples in, blocks of results out.

    intake ▶ conditioner ▶ history ▶ forecaster (members ▶ blend ▶ intervals)
                                   └▶ splitter (f, g·u)

The same samples and settings give the same results, however they are cut into blocks. Rows are
served in segments that end at ticks, and the tick at count n comes before the forecast from row
n - 1, so that this forecast has learnt from its own row.
"""

from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np

from streamer.arrays import Floats, Ints
from streamer.core.conditioner import Conditioner
from streamer.core.faults import FaultLog
from streamer.core.forecaster import Forecaster, Scores
from streamer.core.intake import Block, Names, as_block, as_names, as_plan, infer_names
from streamer.core.jobs import Schedule, one_blas_thread
from streamer.core.mender import Mender
from streamer.core.results import Forecasts, Layout, Results
from streamer.core.uneven import for_samples
from streamer.errors import DataError, SettingsError
from streamer.kernels.admit import LATE, NEW_RATE, REPEATED
from streamer.models import catalog
from streamer.models.contract import Event, Job, Member, Setup
from streamer.models.history import History
from streamer.models.state import flatten, rebuild, stateful
from streamer.settings import check_settings

Report = Literal["every", "last", "none"]
_PER_COLUMN = ("embedding_dimension", "embedding_delay")
Columns = int | str | Sequence[str] | None


@stateful
class Stream:
    """Learns from samples as they come, and forecasts them.

    `channels` and `inputs` are names or counts; left out, they are taken from the first samples.
    `extra_members` are classes of one's own for the blend. With `defer_jobs` the host runs the
    searches (see `take_jobs`); otherwise they run inside `push`.
    """

    def __init__(
        self,
        channels: Columns = None,
        inputs: Columns = None,
        *,
        extra_members: Sequence[Callable[[Setup], Member]] = (),
        defer_jobs: bool = False,
        **settings: Any,
    ) -> None:
        self.settings = check_settings(settings)
        self._given = (as_names(channels, "x"), as_names(inputs, "u"))
        self._extra_members = list(extra_members)
        self._deferred = defer_jobs
        self._started = False
        self._log = FaultLog()
        self._answered: int | None = None  # samples so far, while they are being resampled
        self._assemble(self._given[0] or ("x1",), self._given[1] or (), has_f=False, trial=True)

    def _assemble(self, channels: Names, inputs: Names, has_f: bool, trial: bool = False) -> None:
        """Build the stages. A trial, before any sample, finds mistakes early."""
        settings = self.settings
        if trial and self._given[0] is None:
            settings = settings.model_copy(update={"known_f": None})
        if trial and None in self._given:
            settings = settings.model_copy(update=dict.fromkeys(_PER_COLUMN))
        setup = Setup(channels, inputs, settings, has_f or settings.known_f is not None)
        models = catalog.build(setup, self._extra_members)
        self.channels, self.inputs = channels, inputs
        self.splitter, self._formula = models.splitter, models.formula
        self._conditioner = Conditioner(setup, self._log)
        self._forecaster = Forecaster(setup, models.members)
        self._schedule = Schedule(models.learners, self._deferred)
        keep = max([self._forecaster.keep, *(learner.keep for learner in models.learners)])
        self.history = History(len(channels), len(inputs), keep)
        self.history.dt = self._conditioner.dt
        self._mender = Mender(self._conditioner, self.history)
        self._layout = Layout(channels, inputs, self._forecaster.shown)

    @property
    def dt(self) -> float:
        return self.history.dt

    @property
    def count(self) -> int:
        """Rows learnt from so far."""
        return self.history.count

    @property
    def counters(self) -> dict[str, int]:
        """How often each fault has been met."""
        return self._log.counters

    def restart(self) -> None:
        """The publisher began a new run: keep what was learnt, and learn nothing over the join."""
        self._conditioner.restart()
        self._log.sample = self._log.sample[0], None, None
        self._log.report("restart")

    def announce(self, event: Event) -> None:
        """Pass an event of the host's on with the next results."""
        self._log.announce(event)

    def push(
        self,
        x: Any,
        u: Any = None,
        t: Any = None,
        f: Any = None,
        *,
        seq: int | None = None,
        u_plan: Any = None,
        report: Report = "every",
    ) -> Results:
        """Learn from samples, and return the forecast made after each.

        `u_plan` plans the inputs after the last of them. `report` asks for the last row's result
        alone, or for none, which saves time and changes nothing that is learnt.
        """
        if report not in ("every", "last", "none"):
            raise SettingsError(f"report is 'every', 'last' or 'none', not {report!r}.")
        names = (self.channels, self.inputs) if self._started else infer_names(x, u, *self._given)
        block = as_block(x, u, t, f, seq, *names)
        plan = None if u_plan is None else as_plan(u_plan, names[1], self.settings.horizon)
        parts: list[Results] = []
        if len(block.x):
            if not self._started:
                self._assemble(*names, has_f=f is not None)
                self._started, self._extra_members = True, []
            taken = self._conditioner.taken if report == "last" else 0
            self._learn(block, self.settings.every if report == "every" else 0, parts)
            if report == "last" and self._conditioner.taken > taken:
                parts.append(self._read_newest(plan))
            elif parts and plan is not None:
                planned = self._read_newest(plan)
                if planned.seq[0] == parts[-1].seq[-1]:
                    parts[-1:] = [parts[-1][:-1], planned]
        results = Results.join(parts) if parts else self._nothing()
        if self._log.events:
            results.events = self._log.take()
        return results

    def forecast(self, u: Any = None) -> Results:
        """One row of results from the newest sample, under the plan `u`. Changes nothing."""
        if not self.count:
            raise DataError("There is nothing to forecast from yet. Push a sample first.")
        horizon = self.settings.horizon
        return self._read_newest(None if u is None else as_plan(u, self.inputs, horizon))

    def scores(self) -> Scores:
        """The running error of the blend and of each member, beside persistence."""
        return self._forecaster.scores()

    def search(self) -> None:
        """Search for better models at the next tick, as after a change of regime."""
        self._forget(self.history.oldest)

    def take_jobs(self) -> list[tuple[int, Job]]:
        """With `defer_jobs`: the new jobs, each with the ticket to `deliver` its result under."""
        return self._schedule.take()

    def deliver(self, ticket: int, result: Any) -> None:
        """Hand back `run_job(job)`, or None if it failed: `take_jobs` then offers it again."""
        self._schedule.deliver(ticket, result)

    def snapshot(self) -> tuple[Any, list[np.ndarray]]:
        """The whole state, as a tree that JSON can hold and copies of its arrays."""
        return flatten(self)

    @staticmethod
    def restore(tree: Any, arrays: list[np.ndarray], *, defer_jobs: bool = False) -> "Stream":
        """The stream of a snapshot. Jobs that were out are offered again."""
        stream = rebuild(tree, arrays)
        if not isinstance(stream, Stream):
            raise DataError("This is not the snapshot of a stream.")
        stream._deferred = defer_jobs
        stream._schedule.rehost(defer_jobs)
        return stream

    def _learn(self, block: Block, every: int, parts: list[Results]) -> None:
        conditioner, k = self._conditioner, 0
        while k < len(block.x):
            k, plain, found = conditioner.admit(block, k, self.history)
            is_dropped = found & (REPEATED | LATE)
            if self._answered is None:
                self._reveal(plain, every, parts)
            else:
                self._answer(
                    plain, conditioner.taken - bool(found and not is_dropped), every, parts
                )
            if found:
                conditioner.report(found, block, k - 1, self.dt)
                if not is_dropped:
                    self._attend(found, block.sample(k - 1), every, parts)

    def _attend(self, found: int, measured: Floats, every: int, parts: list[Results]) -> None:
        """Serve the sample at which the conditioner stopped."""
        history, conditioner = self.history, self._conditioner
        changed = self._mender.mend(found, measured, self._path, self._reveal)
        self._apply_formula(changed, history.count)
        history.dt = conditioner.dt
        if found & NEW_RATE:
            self._forget(history.count)
        self._answered = conditioner.taken - 1 if conditioner.is_uneven else None
        if self._answered is None:
            self._reveal(history.stored, every, parts)
        else:
            self._answer(history.stored, conditioner.taken, every, parts)

    def _reveal(self, stop: int, every: int = 0, parts: list[Results] | None = None) -> None:
        """Let the models learn from the rows below `stop`, and gather the results asked for."""
        history, schedule = self.history, self._schedule
        self._apply_formula(history.count, stop)
        while (start := history.count) < stop:
            if start + 1 >= schedule.next_tick:
                history.count = start + 1
                self._tick()
            history.count = min(stop, schedule.next_tick - 1)
            origins, forecasts = self._forecaster.advance(history, start, every)
            if len(origins) and parts is not None:
                parts.append(self._results(origins, forecasts))

    def _answer(self, stop: int, taken: int, every: int, parts: list[Results]) -> None:
        """As `_reveal`, when samples fall between the rows: each is answered from the newest."""
        rows, seq, t, values = self._conditioner.samples(self._answered or 0, taken)
        own = [self._read_row(None)] if every and len(rows) and rows[0] < self.count else []
        self._reveal(stop, min(every, 1), own)
        self._answered = taken
        if every and len(wanted := np.flatnonzero((seq + 1) % every == 0)):
            results = Results.join(own)[np.unique(rows, return_inverse=True)[1][wanted]]
            parts.append(for_samples(results, seq[wanted], t[wanted], values[wanted]))

    def _apply_formula(self, start: int, stop: int) -> None:
        if self._formula is not None and start < stop:
            history, span = self.history, self.history.span(start, stop)
            history.f[span] = self._formula(
                history.values[span, : history.channels], history.t[span]
            )

    def _forget(self, since: int) -> None:
        for learner in self._schedule.learners:
            learner.forget(since, self.history)
        self._schedule.plan(self.count)

    def _tick(self) -> None:
        history = self.history
        events: list[Event] = []
        with one_blas_thread():
            self._forecaster.review(history, self._schedule.learners, events)
            self._schedule.tick(history, events)
        for event in events:
            if event.seq is None:
                at = history.count - 1 - history.base
                seqs = history.seq[at : history.stored - history.base]  # a filled row has none
                event.seq, event.t = int(seqs[(seqs >= 0).argmax()]), float(history.t[at])
            self._log.announce(event)

    def _path(self, thorough: bool) -> Floats:
        """The forecast from the newest row. If thorough, every model is read."""
        origins = np.array([self.count - 1])
        if thorough:
            self.splitter.split(self.history, origins)
        path: Floats = self._forecaster.read(self.history, origins, None).forecast[0]
        return path

    def _read_row(self, plan: Floats | None) -> Results:
        origins = np.array([self.count - 1])
        return self._results(origins, self._forecaster.read(self.history, origins, plan))

    def _read_newest(self, plan: Floats | None) -> Results:
        if (taken := self._answered) is None:
            return self._read_row(plan)
        return for_samples(self._read_row(plan), *self._conditioner.samples(taken - 1, taken)[1:])

    def _results(self, origins: Ints, forecasts: Forecasts) -> Results:
        history = self.history
        at = origins - history.base
        terms = self.splitter.split(history, origins)
        samples = history.seq[at], history.t[at], history.values.take(at, 0)
        results = Results(self._layout, history.dt, *samples, forecasts, terms)
        if origins[0] < self._mender.wary_until:
            self._mender.qualify(results, origins)
        return results

    def _nothing(self) -> Results:
        return Results.empty(self._layout, self.dt, self.settings.horizon)

    def equations(self) -> Any:
        """The learnt equations; `str()` gives them in words, or the reason why there are none."""
        return self.splitter.equations(self.history)

    def plant(self) -> Any:
        """The learnt plant: f(x), g(x) and its linearisation at any state."""
        return self.splitter.plant(self.history)
