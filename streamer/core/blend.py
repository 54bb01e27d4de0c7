"""One blend of the members: their seats, the ledger of how they did, and the call that serves."""

import numpy as np

from streamer.arrays import EMPTY_3D, Floats, Ints
from streamer.kernels.analog import NO_PAST, Past
from streamer.kernels.blend import BlendState
from streamer.kernels.box import Box, box, repack
from streamer.kernels.intervals import new_intervals
from streamer.kernels.ledger import LEFT_OUT, LOSS_COUNT, STACKING, Ledger, new_ledger
from streamer.kernels.network import NO_NET, Net
from streamer.kernels.origins import SINCE, SPARSE, choose_origins
from streamer.kernels.outcomes import Rows, new_waiting
from streamer.kernels.plant import UNFOLLOWED
from streamer.kernels.serve import (
    ANALOG,
    MOST_OF_A_KIND,
    NETWORK,
    PLANT,
    Crew,
    line_up,
    muster,
    serve,
)
from streamer.kernels.sheet import Columns
from streamer.kernels.watch import new_watch
from streamer.models.contract import Compiled, Contributor, Member, Setup, Splitter
from streamer.models.history import History
from streamer.models.state import stateful

MOST_WAITING = 32
NONE_GIVEN = np.empty((0, 0, 0, 0))
KINDS = {Net: NETWORK, Past: ANALOG}


@stateful
class Seat:
    """A member's place among the forecasts."""

    def __init__(self, member: Contributor, first: int, planned: bool) -> None:
        self.member, self.first, self.stop = member, first, first + len(member.names)
        takes_part = member.follows_plan if planned else (True,) * len(member.names)
        self.mask = sum(bit << first + i for i, bit in enumerate(takes_part))
        self.box: Box | None = None


@stateful
class Blend:
    """Given the `unplanned` blend, this is the one for forecasts that follow a plan."""

    def __init__(
        self,
        setup: Setup,
        members: list[Contributor],
        splitter: Splitter,
        stride: int,
        unplanned: "Blend | None" = None,
    ) -> None:
        settings, self.splitter = setup.settings, splitter
        self.is_planned = planned = unplanned is not None
        self.seats: list[Seat] = []
        for member in members:
            self.seats.append(Seat(member, self.seats[-1].stop if self.seats else 1, planned))
        self.guests = [seat for seat in self.seats if seat.mask and isinstance(seat.member, Member)]
        self.size = M = self.seats[-1].stop if self.seats else 1
        self.shape = H, C = settings.horizon, len(setup.channels)
        self.columns = Columns.of(H, C, len(setup.inputs))
        self.resting = 0  # forecasts that are asked for only when they are examined
        self._crew: Box | None = None
        self._plant: Box | None = None
        self._is_checked = False  # whether the crew is known to be up to date
        least = -(-H // MOST_WAITING)
        self.state: BlendState = BlendState(
            np.array([least, max(least, stride), 1, 0, 0, 0]),
            new_waiting(H // least + 4, H, C, M),
            new_ledger(H, C, M),
            new_intervals(H, C, settings.coverage),
            new_watch(H, C, M) if unplanned is None else unplanned.state.watch,
        )

    @property
    def ledger(self) -> Ledger:
        return self.state.ledger

    @property
    def ready(self) -> int:
        return 1 + sum(seat.mask for seat in self.seats if seat.member.ready)

    def dismiss(self) -> None:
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
        if self._crew is None or not self._is_checked:
            self._crew, self._is_checked = self._muster(history), True
        given = self._ask_guests(history, start, stop, every, plans) if self.guests else NONE_GIVEN
        base, oldest, dt = history.base, history.oldest, history.dt
        return serve(self._crew, base, oldest, dt, start, stop, every, show, plans, given)

    def _ask_guests(
        self, history: History, start: int, stop: int, every: int, plans: Floats
    ) -> Floats:
        origins = self.origins(history, start, stop, every)
        paths = np.full((self.size, len(origins), *self.shape), np.nan)
        for seat in self.guests:
            assert isinstance(seat.member, Member)
            if len(origins) and seat.member.ready:
                seat.member.forecast(history, origins, plans, paths[seat.first : seat.stop])
        return paths

    def _muster(self, history: History) -> Box:
        splitter, ready = self.splitter, self.ready
        plant = splitter.parts() if isinstance(splitter, Compiled) else UNFOLLOWED
        self._plant = repack(self._plant, plant)
        lines: tuple[list[Box], ...] = ([], [], [])
        seats = []
        for seat in self.seats:
            if seat.mask & ready and isinstance(seat.member, Compiled):
                kind = PLANT
                if not isinstance(seat.member, Splitter):
                    kind = KINDS[type(parts := seat.member.parts())]
                    seat.box = repack(seat.box, parts)
                    lines[kind].append(seat.box)
                seats.append((kind, len(lines[kind]) - 1, seat.first))
        source = (ready, self.resting, self._plant, lines)
        if self._crew is not None and self._crew.source == source:
            return self._crew
        for seat in self.seats:
            awake = seat.mask & ready & ~self.resting
            for a in range(seat.first, seat.stop):
                self.ledger.votes[a] = awake >> a & 1 and 1 / awake.bit_count()
        crew = Crew(
            Rows._make(getattr(history, name) for name in Rows._fields),
            self.columns, self.state, ready, ready & ~self.resting,
            np.array(seats, np.int64).reshape(-1, 3),
        )  # fmt: skip
        boxed = muster(
            crew, _line_up(lines[NETWORK], NO_NET), _line_up(lines[ANALOG], NO_PAST), self._plant
        )
        boxed.source = source
        return boxed

    def lend_weights(self) -> None:
        """A horizon at which no member is proved yet takes the longest proved one's weights."""
        (H, C), M = self.shape, self.size
        weight, loss = self.ledger.weight[:M].reshape(M, H, C), self.ledger.loss[:, :, 1:M]
        proved = (loss[:, M + LEFT_OUT] <= 0) & (self.ledger.squares[1:].T >= 0)
        longest = np.maximum.accumulate(proved.any(axis=1).reshape(H, C) * np.arange(H)[:, None])
        weight[:] = np.take_along_axis(weight, longest[None], axis=1)

    def loosen(self, row: int) -> None:
        """Let errors from this row on soon outweigh the old."""
        self.state.pace[SINCE] = row
        self.resting, self.state.pace[SPARSE] = 0, 1
        self.ledger.loss[:, : self.size] *= 0.02
        self.ledger.loss[:, self.size + STACKING] /= 0.02
        self.ledger.cell[:, LOSS_COUNT] *= 0.02


def _line_up(boxes: list[Box], nobody: Net | Past) -> Box:
    boxes = boxes or [box(nobody)]
    return line_up(*boxes, *boxes[:1] * (MOST_OF_A_KIND - len(boxes)))
