"""One blend of the members: their seats, the ledger of how they did, and the call that serves."""

import numpy as np

from streamer.arrays import EMPTY_3D, Floats, Ints
from streamer.kernels.blend.every_row import new_statistics
from streamer.kernels.blend.forecast import BlendState
from streamer.kernels.blend.intervals import new_intervals
from streamer.kernels.blend.origins import SINCE, SPARSE, choose_origins
from streamer.kernels.blend.outcomes import BlendRows, new_pending
from streamer.kernels.blend.weights import LEFT_OUT, LOSS_COUNT, STACKING, Weighting, new_weighting
from streamer.kernels.dynamics.terms import UNFOLLOWED
from streamer.kernels.members.neighbours import NO_PAST, NeighbourArguments
from streamer.kernels.members.network import NO_NET, NetworkArguments
from streamer.kernels.result_table import Columns
from streamer.kernels.simd.bundle import Bundle, bundle, repack
from streamer.kernels.step import (
    ANALOG,
    MOST_OF_A_KIND,
    NETWORK,
    PLANT,
    StepArguments,
    pack_arguments,
    pack_members,
    step_rows,
)
from streamer.models.contract import BlendMember, CompiledMember, Member, Setup, TermEstimator
from streamer.models.history import History
from streamer.models.snapshot import stateful

MOST_WAITING = 32
NONE_GIVEN = np.empty((0, 0, 0, 0))
KINDS = {NetworkArguments: NETWORK, NeighbourArguments: ANALOG}


@stateful
class MemberSlot:
    """A member's place among the forecasts."""

    def __init__(self, member: BlendMember, first: int, planned: bool) -> None:
        self.member, self.first, self.stop = member, first, first + len(member.names)
        takes_part = member.follows_plan if planned else (True,) * len(member.names)
        self.mask = sum(bit << first + i for i, bit in enumerate(takes_part))
        self.bundle: Bundle | None = None


@stateful
class Blend:
    """Given the `unplanned` blend, this is the one for forecasts that follow a plan."""

    def __init__(
        self,
        setup: Setup,
        members: list[BlendMember],
        estimator: TermEstimator,
        stride: int,
        unplanned: "Blend | None" = None,
    ) -> None:
        settings, self.estimator = setup.settings, estimator
        self.is_planned = planned = unplanned is not None
        self.slots: list[MemberSlot] = []
        for member in members:
            self.slots.append(MemberSlot(member, self.slots[-1].stop if self.slots else 1, planned))
        self.python_members = [
            slot for slot in self.slots if slot.mask and isinstance(slot.member, Member)
        ]
        self.size = M = self.slots[-1].stop if self.slots else 1
        self.shape = H, C = settings.horizon, len(setup.channels)
        self.columns = Columns.of(H, C, len(setup.inputs))
        self.resting = 0  # forecasts that are asked for only when they are examined
        self._arguments: Bundle | None = None
        self._plant: Bundle | None = None
        self._is_checked = False  # whether the crew is known to be up to date
        least = -(-H // MOST_WAITING)
        self.state: BlendState = BlendState(
            np.array([least, max(least, stride), 1, 0, 0, 0]),
            new_pending(H // least + 4, H, C, M),
            new_weighting(H, C, M),
            new_intervals(H, C, settings.coverage),
            new_statistics(H, C, M) if unplanned is None else unplanned.state.statistics,
        )

    @property
    def weighting(self) -> Weighting:
        return self.state.weighting

    @property
    def ready(self) -> int:
        return 1 + sum(slot.mask for slot in self.slots if slot.member.ready)

    def invalidate(self) -> None:
        """A tick may have changed the members."""
        self._is_checked = False

    def origins(self, history: History, start: int, stop: int, every: int) -> Ints:
        """Those that `run` will forecast from."""
        if start == stop:
            return np.array([stop - 1])
        pace, origins = self.state.pace, np.empty(stop - start, np.int64)
        roles = np.empty(len(origins), np.uint8)
        count = choose_origins(
            pace, history.seq, history.base, start, stop, every, self.is_planned, origins, roles
        )
        return origins[:count]

    def run(
        self,
        history: History,
        start: int,
        stop: int,
        every: int,
        show: bool,
        plans: Floats = EMPTY_3D,
    ) -> Floats:
        """Learn from rows start…stop − 1, and return the sheet of those that `every` asks for.

        With start = stop it learns nothing, and forecasts from the row before.
        """
        if self._arguments is None or not self._is_checked:
            self._arguments, self._is_checked = self._pack_arguments(history), True
        given = (
            self._ask_python_members(history, start, stop, every, plans)
            if self.python_members
            else NONE_GIVEN
        )
        base, oldest, dt = history.base, history.oldest, history.dt
        return step_rows(self._arguments, base, oldest, dt, start, stop, every, show, plans, given)

    def _ask_python_members(
        self, history: History, start: int, stop: int, every: int, plans: Floats
    ) -> Floats:
        origins = self.origins(history, start, stop, every)
        paths = np.full((self.size, len(origins), *self.shape), np.nan)
        for slot in self.python_members:
            assert isinstance(slot.member, Member)
            if len(origins) and slot.member.ready:
                slot.member.forecast(history, origins, plans, paths[slot.first : slot.stop])
        return paths

    def _pack_arguments(self, history: History) -> Bundle:
        estimator, ready = self.estimator, self.ready
        plant = estimator.parts() if isinstance(estimator, CompiledMember) else UNFOLLOWED
        self._plant = repack(self._plant, plant)
        lines: tuple[list[Bundle], ...] = ([], [], [])
        slots = []
        for slot in self.slots:
            if slot.mask & ready and isinstance(slot.member, CompiledMember):
                kind = PLANT
                if not isinstance(slot.member, TermEstimator):
                    kind = KINDS[type(parts := slot.member.parts())]
                    slot.bundle = repack(slot.bundle, parts)
                    lines[kind].append(slot.bundle)
                slots.append((kind, len(lines[kind]) - 1, slot.first))
        source = (ready, self.resting, self._plant, lines)
        if self._arguments is not None and self._arguments.source == source:
            return self._arguments
        for slot in self.slots:
            awake = slot.mask & ready & ~self.resting
            for a in range(slot.first, slot.stop):
                self.weighting.votes[a] = awake >> a & 1 and 1 / awake.bit_count()
        arguments = StepArguments(
            BlendRows._make(getattr(history, name) for name in BlendRows._fields),
            self.columns, self.state, ready, ready & ~self.resting,
            np.array(slots, np.int64).reshape(-1, 3),
        )  # fmt: skip
        bundled = pack_arguments(
            arguments,
            _pack_members(lines[NETWORK], NO_NET),
            _pack_members(lines[ANALOG], NO_PAST),
            self._plant,
        )
        bundled.source = source
        return bundled

    def lend_weights(self) -> None:
        """A horizon at which no member is proved yet takes the longest proved one's weights."""
        (H, C), M = self.shape, self.size
        weight, loss = self.weighting.weight[:M].reshape(M, H, C), self.weighting.loss[:, :, 1:M]
        proved = (loss[:, M + LEFT_OUT] <= 0) & (self.weighting.squares[1:].T >= 0)
        longest = np.maximum.accumulate(proved.any(axis=1).reshape(H, C) * np.arange(H)[:, None])
        weight[:] = np.take_along_axis(weight, longest[None], axis=1)

    def loosen(self, row: int) -> None:
        """Let errors from this row on soon outweigh the old."""
        self.state.pace[SINCE] = row
        self.resting, self.state.pace[SPARSE] = 0, 1
        self.weighting.loss[:, : self.size] *= 0.02
        self.weighting.loss[:, self.size + STACKING] /= 0.02
        self.weighting.cell[:, LOSS_COUNT] *= 0.02


def _pack_members(boxes: list[Bundle], nobody: NetworkArguments | NeighbourArguments) -> Bundle:
    boxes = boxes or [bundle(nobody)]
    return pack_members(*boxes, *boxes[:1] * (MOST_OF_A_KIND - len(boxes)))
