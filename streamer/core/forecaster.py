"""Asks the members, and blends what they say."""

from dataclasses import dataclass

import numpy as np

from streamer.arrays import Codes, Flags, Floats, Ints
from streamer.core.results import Forecasts
from streamer.kernels.blend import Ledger, blend_rows, choose_origins
from streamer.models.contract import Event, Learner, Member, Setup
from streamer.models.history import History
from streamer.models.state import stateful

NO_PLAN = np.empty((0, 0, 0))
WANTED = np.ones(1, np.uint8)


@dataclass(frozen=True)
class Scores:
    """Recent errors and weights. Each is a dict of (horizon, channels) arrays, by member."""

    rmse: dict[str, Floats]  # with "blend" and "persistence"
    weights: dict[str, Floats]  # they sum to 1 over the members

    @property
    def ratio(self) -> dict[str, Floats]:
        """Error over that of persistence: under 1 is skill."""
        with np.errstate(all="ignore"):
            return {name: rmse / self.rmse["persistence"] for name, rmse in self.rmse.items()}


@stateful
class Forecaster:
    def __init__(self, setup: Setup, members: list[Member]) -> None:
        settings = setup.settings
        self.members = members
        self.names = ("persistence", *(name for member in members for name in member.names))
        self.shown = self.names if settings.members else ()
        self.shape = M, H, C = len(self.names), settings.horizon, len(setup.channels)
        self.keep = 2 * H + 1024
        self.least = -(-H // 32)
        self.most = max(self.least, 4)
        P = H // self.least + 4
        self.ledger = Ledger(
            np.zeros((P, M + 2, H, C)),
            np.append(np.full(P, -H - 2), 0),
            np.ones((M, H, C)),
            np.full((H, C), np.nan),
            np.zeros((H, C, M)),
            np.zeros((H, C, M + 1)),
            np.zeros((H, C, 6)),
            np.zeros(M, np.bool_),
            settings.coverage,
        )

    def advance(self, history: History, start: int, every: int) -> tuple[Ints, Forecasts]:
        """Learn from the rows from `start` on, and forecast from those that `every` asks for."""
        origins, roles, wanted = choose_origins(
            history.seq, history.base, start, history.count, every, self.least, self.most
        )
        forecasts = self._blend(history, start, origins, roles, wanted, NO_PLAN)
        return origins if wanted == len(origins) else origins[roles & 1 > 0], forecasts

    def read(self, history: History, origins: Ints, plan: Floats | None) -> Forecasts:
        plans = NO_PLAN if plan is None else plan
        return self._blend(history, history.count, origins, WANTED, 1, plans)

    def review(self, history: History, learners: list[Learner], events: list[Event]) -> None:
        """On a tick, before the learners."""

    def scores(self) -> Scores:
        rmse = np.sqrt(np.moveaxis(self.ledger.square, -1, 0))
        weights = self.ledger.weight / self.ledger.weight.sum(axis=0)
        return Scores(
            dict(zip((*self.names, "blend"), rmse, strict=True)),
            dict(zip(self.names, weights, strict=True)),
        )

    def _blend(
        self, history: History, start: int, origins: Ints, roles: Codes, wanted: int, plans: Floats
    ) -> Forecasts:
        M, H, C = self.shape
        paths = np.full((M, len(origins), H, C), np.nan)
        active: Flags = np.ones(M, np.bool_)
        first = 1
        for member in self.members:
            own = slice(first, first := first + len(member.names))
            active[own] = member.ready and (member.follows_plan if len(plans) else True)
            if active[own].any() and len(origins):
                member.forecast(history, origins, plans, paths[own])
        bands, status = np.empty((3, wanted, H, C)), np.empty(wanted, np.uint8)
        blend_rows(
            self.ledger, history.values, history.intact, history.base, start, history.count,
            origins, roles, active, paths, bands, status,
        )  # fmt: skip
        members = paths[: len(self.shown), roles & 1 > 0].swapaxes(0, 1)
        planned = np.full(wanted, len(plans) > 0, np.uint8)
        return Forecasts(bands[0], bands[1], bands[2], members, status, planned)
