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
from streamer.core.forecaster import Forecaster, Scores
from streamer.core.intake import Block, Names, as_block, as_names, as_plan, infer_names
from streamer.core.jobs import Schedule, one_blas_thread
from streamer.core.results import Forecasts, Layout, Results
from streamer.errors import DataError, SettingsError
from streamer.models import catalog
from streamer.models.contract import Event, Job, Member, Setup
from streamer.models.history import MAX_APPEND, History, Rows
from streamer.models.state import flatten, rebuild, stateful
from streamer.settings import check_settings

Report = Literal["every", "last", "none"]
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
        self._events: list[Event] = []
        self._assemble(self._given[0] or ("x1",), self._given[1] or (), has_f=False, trial=True)

    def _assemble(self, channels: Names, inputs: Names, has_f: bool, trial: bool = False) -> None:
        """Build the stages. A trial, before any sample, finds mistakes early."""
        settings = self.settings
        if trial and self._given[0] is None:
            settings = settings.model_copy(update={"known_f": None})
        setup = Setup(channels, inputs, settings, has_f or settings.known_f is not None)
        models = catalog.build(setup, self._extra_members)
        self.channels, self.inputs = channels, inputs
        self.splitter, self._formula = models.splitter, models.formula
        self._conditioner = Conditioner(setup)
        self._forecaster = Forecaster(setup, models.members)
        self._schedule = Schedule(models.learners, self._deferred)
        keep = max(learner.keep for learner in [self._forecaster, *models.learners])
        self.history = History(len(channels), len(inputs), keep)
        self.history.dt = self._conditioner.dt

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
        return self._conditioner.counters

    def restart(self) -> None:
        """The publisher began a new run: keep what was learnt, and learn nothing over the join."""
        self._conditioner.restart()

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
            self._learn(block, self.settings.every if report == "every" else 0, parts)
            if parts and plan is not None and parts[-1].seq[-1] == self._newest(self.history.seq):
                parts[-1:] = [parts[-1][:-1], self._read_newest(plan)]
            elif report == "last" and self.count:
                parts.append(self._read_newest(plan))
        results = Results.join(parts) if parts else self._nothing()
        if self._events:
            results.events, self._events = self._events, []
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
        for learner in self._schedule.learners:
            learner.forget(self.history.oldest, self.history)
        self._schedule.plan(self.count)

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
        rows = self._conditioner.process(block, self._events)
        self.history.dt = self._conditioner.dt
        if self._formula is not None:
            rows = rows._replace(f=self._formula(rows.values[:, : len(self.channels)], rows.t))
        if len(rows.t) <= MAX_APPEND:
            self._serve(rows, every, parts)
            return
        for start in range(0, len(rows.t), MAX_APPEND):
            self._serve(Rows._make(a[start : start + MAX_APPEND] for a in rows), every, parts)

    def _serve(self, rows: Rows, every: int, parts: list[Results]) -> None:
        history, schedule = self.history, self._schedule
        history.append(rows)
        while (start := history.count) < history.stored:
            if start + 1 >= schedule.next_tick:
                history.count = start + 1
                self._tick()
            history.count = min(history.stored, schedule.next_tick - 1)
            origins, forecasts = self._forecaster.advance(history, start, every)
            if len(origins):
                parts.append(self._results(origins, forecasts))

    def _tick(self) -> None:
        history, events = self.history, []
        with one_blas_thread():
            self._forecaster.review(history, self._schedule.learners, events)
            self._schedule.tick(history, events)
        for event in events:
            if event.seq is None:
                event.seq, event.t = self._newest(history.seq), self._newest(history.t)
        self._events += events

    def _newest(self, column: Floats | Ints) -> Any:
        return column[self.count - 1 - self.history.base].item()

    def _read_newest(self, plan: Floats | None) -> Results:
        origins = np.array([self.count - 1])
        return self._results(origins, self._forecaster.read(self.history, origins, plan))

    def _results(self, origins: Ints, forecasts: Forecasts) -> Results:
        history = self.history
        at = origins - history.base
        terms = self.splitter.split(history, origins)
        samples = history.seq[at], history.t[at], history.values[at]
        return Results(self._layout(), history.dt, *samples, forecasts, terms)

    def _nothing(self) -> Results:
        return Results.empty(self._layout(), self.dt, self.settings.horizon)

    def _layout(self) -> Layout:
        return Layout(self.channels, self.inputs, self._forecaster.shown)

    def equations(self) -> Any:
        """The learnt equations; `str()` gives them in words, or the reason why there are none."""
        return self.splitter.equations(self.history)

    def plant(self) -> Any:
        """The learnt plant: f(x), g(x) and its linearisation at any state."""
        return self.splitter.plant(self.history)
