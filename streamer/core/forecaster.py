"""The members' two blends, and what their errors say: a new regime, or a member that failed.

One blend is for unknown future inputs. The other is for plans, and learns in hindsight: once the
inputs after an origin have come, the members forecast from it again with those as the plan.
"""

from dataclasses import dataclass

import numpy as np

from streamer.arrays import Floats, Ints
from streamer.core.blend import Blend
from streamer.core.plans import REMEMBERED, hedge, is_familiar
from streamer.core.results import Forecasts
from streamer.kernels.blend import WANTED
from streamer.kernels.ledger import ALARM, COUNT, EXCESS, NORMAL_COUNT, SQUARE, SQUARES
from streamer.models.contract import Event, Learner, Member, Setup
from streamer.models.forecast.recipe import EFFORTS
from streamer.models.history import History
from streamer.models.state import stateful

FIRST_REST, REST_EVERY = 1024, 512  # rows
NO_PLAN = np.empty((0, 0, 0))
ONE_WANTED = np.full(1, WANTED, np.uint8)


@dataclass(frozen=True)
class Scores:
    """Recent errors and weights. Each is a dict of (horizon, channels) arrays, by member."""

    rmse: dict[str, Floats]  # with "blend" and "persistence"; NaN for a member that is not ready
    weights: dict[str, Floats]  # they sum to 1 over the members

    @property
    def ratio(self) -> dict[str, Floats]:
        """Error over that of persistence: under 1 is skill."""
        with np.errstate(all="ignore"):
            return {name: rmse / self.rmse["persistence"] for name, rmse in self.rmse.items()}


@stateful
class Forecaster:
    def __init__(self, setup: Setup, members: list[Member]) -> None:
        settings, stride = setup.settings, EFFORTS[setup.settings.effort].stride
        self.channels, self.horizon = setup.channels, settings.horizon
        self.names = ("persistence", *(name for member in members for name in member.names))
        self.shown = self.names if settings.members else ()
        self.keep = 2 * self.horizon + REMEMBERED
        self.free = Blend(setup, members, stride, planned=False)
        self.planned = Blend(setup, members, 2 * stride, planned=True) if setup.inputs else None
        self.reviewed = 0  # rows that the planned blend has learnt from
        self.next_rest = FIRST_REST
        self.failing: list[str] = []

    def advance(self, history: History, start: int, every: int) -> tuple[Ints, Forecasts]:
        """Learn from the rows from `start` on, and forecast from those that `every` asks for."""
        origins, roles, wanted, _ = chosen = self.free.choose(history, start, history.count, every)
        forecasts = self.free.run(history, start, history.count, chosen, NO_PLAN)
        return origins if wanted == len(origins) else origins[roles & WANTED > 0], forecasts

    def read(self, history: History, origins: Ints, plan: Floats | None) -> Forecasts:
        """The forecast from the newest row."""
        chosen, count = (origins, ONE_WANTED, 1, 0), history.count
        if plan is None or self.planned is None:
            return self.free.run(history, count, count, chosen, NO_PLAN)
        forecasts = self.planned.run(history, count, count, chosen, plan)
        if not is_familiar(plan[0], history):
            hedge(forecasts, self.planned, history, origins, plan)
        return forecasts

    def review(self, history: History, learners: list[Learner], events: list[Event]) -> None:
        """On each tick, before the learners."""
        if self.planned is not None:
            self._learn_in_hindsight(self.planned, history)
        if history.count < 3 * self.horizon + 128:
            for blend in self._blends():
                blend.lend_weights()
        elif history.count >= self.next_rest:
            self.free.rest_the_idle()
            self.next_rest = (history.count // REST_EVERY + 1) * REST_EVERY
        if self.free.ledger.watch[:, ALARM].any():
            self._announce_change(history, learners, events)
        if self.failing or self.free.ledger.failed.any():
            self._restart_failed(history, events)

    def scores(self) -> Scores:
        ledger, M, shape = self.free.ledger, self.free.size, self.free.shape
        blend = np.where(ledger.cell[:, COUNT] > 0, ledger.cell[:, SQUARE], np.nan)
        rmse = np.sqrt(np.vstack([ledger.loss[:, M + SQUARES, :M].T, blend])).reshape(-1, *shape)
        weights = (ledger.weight[:M] / ledger.weight[:M].sum(axis=0)).reshape(-1, *shape)
        return Scores(
            dict(zip((*self.names, "blend"), rmse, strict=True)),
            dict(zip(self.names, weights, strict=True)),
        )

    def _blends(self) -> list[Blend]:
        return [self.free] if self.planned is None else [self.free, self.planned]

    def _learn_in_hindsight(self, blend: Blend, history: History) -> None:
        start, stop = max(self.reviewed, history.oldest), history.count - self.horizon
        if start < stop:
            chosen = blend.choose(history, start, stop, 0)
            later = (chosen[0] - history.base)[:, None] + np.arange(1, self.horizon + 1)
            plans = np.ascontiguousarray(history.values[later, history.channels :])
            blend.run(history, start, stop, chosen, plans)
            self.reviewed = stop

    def _announce_change(
        self, history: History, learners: list[Learner], events: list[Event]
    ) -> None:
        watch = self.free.ledger.watch
        alarms = np.flatnonzero(watch[:, ALARM])
        since, names = int(watch[alarms, ALARM].min()), [self.channels[c] for c in alarms]
        watch[:, [ALARM, EXCESS, NORMAL_COUNT]] = 0
        for learner in learners:
            learner.forget(since, history)
        for blend in self._blends():
            blend.loosen()
        self.next_rest = history.count + FIRST_REST
        ago = history.count - since
        message = (
            f"Errors in {', '.join(names)} have been far above normal for about {ago} samples: "
            "the signal has changed. Searching for new models."
        )
        events.append(Event("change", message, {"channels": names, "samples_ago": ago}))

    def _restart_failed(self, history: History, events: list[Event]) -> None:
        failed, before, self.failing = self.free.ledger.failed, self.failing, []
        for seat in self.free.seats:
            if failed[seat.first : seat.stop].any():
                name = seat.member.names[0]
                self.failing.append(name)
                if name not in before:
                    seat.member.forget(history.oldest, history)
                    message = (
                        f"{name} gave a value that is not finite. It is left out, and restarts."
                    )
                    events.append(Event("member-failed", message, {"member": name}))
        failed[:] = False
