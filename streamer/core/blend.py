"""One blend of the members: whom to ask at which rows, and the ledger of how they did."""

from statistics import NormalDist

import numpy as np

from streamer.arrays import Codes, Floats, Ints
from streamer.core.results import Forecasts
from streamer.kernels.blend import DEGRADED, OK, SCORED, WANTED, blend_rows, choose_origins
from streamer.kernels.ledger import (
    CELL_SIZE,
    EXTRA_ROWS,
    LEFT_OUT,
    LOSS_COUNT,
    SQUARES,
    STACKING,
    WATCH_SIZE,
    Ledger,
)
from streamer.kernels.simd import padded
from streamer.models.contract import Member, Setup, Splitter
from streamer.models.history import History
from streamer.models.state import stateful

MOST_WAITING = 32
LEADING = 0.6  # of the weight
# A member is asked only when it is scored, if the error would rise by less than this without it.
RESTING_MEAN, RESTING_MOST = 0.005, 0.06  # over all horizons and channels, and in any one


@stateful
class Seat:
    """A member's place among the forecasts."""

    def __init__(self, member: Member, first: int, planned: bool) -> None:
        self.member, self.first, self.stop = member, first, first + len(member.names)
        takes_part = member.follows_plan if planned else (True,) * len(member.names)
        self.mask = sum(bit << first + i for i, bit in enumerate(takes_part))
        self.resting = False


@stateful
class Blend:
    """If `planned`, it blends forecasts that were told the inputs to come."""

    def __init__(self, setup: Setup, members: list[Member], stride: int, planned: bool) -> None:
        settings = setup.settings
        self.planned, self.show = planned, settings.members
        self.seats: list[Seat] = []
        for member in members:
            self.seats.append(Seat(member, self.seats[-1].stop if self.seats else 1, planned))
        self.size = M = self.seats[-1].stop if self.seats else 1
        self.shape = H, C = settings.horizon, len(setup.channels)
        self.least = -(-H // MOST_WAITING)
        self.most = max(self.least, stride)
        waiting = H // self.least + 4
        weight, loss = np.zeros((M + 2, H * C)), np.zeros((H * C, M + EXTRA_ROWS, padded(M)))
        weight[0], weight[-1], loss[:, M + SQUARES] = 1, np.nan, np.nan
        self.ledger = Ledger(
            np.zeros((waiting, M + 2, H * C)),
            np.append(np.full(waiting, -H - 2), 0),
            weight,
            loss,
            np.zeros((H * C, CELL_SIZE)),
            np.zeros((C, WATCH_SIZE)),
            np.zeros(M, np.bool_),
            np.zeros(2, np.int64),
            settings.coverage,
            1.3 * NormalDist().inv_cdf(0.5 + settings.coverage / 2),
        )

    def choose(
        self, history: History, start: int, stop: int, every: int
    ) -> tuple[Ints, Codes, int, int]:
        return choose_origins(history.seq, history.base, start, stop, every, self.least, self.most)

    def run(
        self,
        history: History,
        start: int,
        stop: int,
        chosen: tuple[Ints, Codes, int, int],
        plans: Floats,
    ) -> Forecasts:
        """Learn from rows start…stop − 1, and forecast from the wanted origins."""
        origins, roles, wanted, scored = chosen
        paths = np.empty((self.size, len(origins), *self.shape))
        if self.show:
            paths.fill(np.nan)
        ready = awake = 1
        for seat in self.seats:
            if not (seat.mask and seat.member.ready):
                continue
            ready |= seat.mask
            if not seat.resting:
                awake |= seat.mask
            if not seat.resting or self.show or scored == len(origins):
                if len(origins):
                    seat.member.forecast(history, origins, plans, paths[seat.first : seat.stop])
            elif scored:
                some = np.flatnonzero(roles & SCORED)
                out = np.empty((seat.stop - seat.first, scored, *self.shape))
                seat.member.forecast(history, origins[some], plans, out)
                paths[seat.first : seat.stop, some] = out
        bands, codes = np.empty((3, wanted, *self.shape)), np.zeros((2, wanted), np.uint8)
        blend_rows(
            self.ledger, history.values, history.intact, history.base, start, stop,
            origins, roles, ready, awake, paths, bands, codes,
        )  # fmt: skip
        if self.planned:
            codes[1] = 1
            codes[0, codes[0] == DEGRADED] = OK  # a member may decline a plan
        if self.show:
            paths[[a for a in range(self.size) if not ready >> a & 1]] = np.nan
            members = paths[:, roles & WANTED > 0].swapaxes(0, 1)
        else:
            members = np.empty((wanted, 0, *self.shape))
        return Forecasts(bands[0], bands[1], bands[2], members, codes[0], codes[1])

    def rest_the_idle(self) -> None:
        """Rest each member, lightest first, whose going would hardly raise the recent error."""
        M = self.size
        products, weight = self.ledger.loss[:, :M, :M], self.ledger.weight[:M].T.copy()

        def log_error(weight: Floats) -> Floats:
            square = (np.matmul(products, weight[..., None])[..., 0] * weight).sum(axis=1)
            return np.asarray(np.log(square + 1e-300) / 2 - np.log(weight.sum(axis=1) + 1e-300))

        error, shares = log_error(weight), weight.sum(axis=0)
        for seat in sorted(self.seats, key=lambda seat: shares[seat.first : seat.stop].sum()):
            without = weight.copy()
            without[:, seat.first : seat.stop] = 0
            harm = log_error(without) - error
            seat.resting = bool(
                harm.mean() < RESTING_MEAN
                and harm.max() < RESTING_MOST
                and without.sum(axis=1).min() > 0.05
            )
            if seat.resting:
                weight, error = without, error + harm
        self._call_witnesses(shares / shares.sum())

    def _call_witnesses(self, shares: Floats) -> None:
        """Where one network leads by far, keep the next two best members awake to check it."""
        squares = self.ledger.loss[:, self.size + SQUARES]
        errors = np.log(squares + 1e-300).mean(axis=0)
        seats = [seat for seat in self.seats if np.isfinite(errors[seat.first])]
        seats.sort(key=lambda seat: -shares[seat.first : seat.stop].sum())
        self.ledger.witnesses[:] = 0
        if len(seats) < 3 or isinstance((leader := seats[0]).member, Splitter):
            return
        if shares[leader.first : leader.stop].sum() > LEADING:
            for i, seat in enumerate(sorted(seats[1:], key=lambda seat: errors[seat.first])[:2]):
                self.ledger.witnesses[i], seat.resting = seat.first, False

    def lend_weights(self) -> None:
        """A horizon at which no member is proved yet takes the longest proved one's weights."""
        (H, C), M = self.shape, self.size
        weight, loss = self.ledger.weight[:M].reshape(M, H, C), self.ledger.loss[:, :, 1:M]
        proved = (loss[:, M + LEFT_OUT] <= 0) & (loss[:, M + SQUARES] >= 0)
        longest = np.maximum.accumulate(proved.any(axis=1).reshape(H, C) * np.arange(H)[:, None])
        weight[:] = np.take_along_axis(weight, longest[None], axis=1)

    def loosen(self) -> None:
        """Let new errors soon outweigh the old."""
        for seat in self.seats:
            seat.resting = False
        self.ledger.loss[:, : self.size] *= 0.02
        self.ledger.loss[:, self.size + STACKING] /= 0.02
        self.ledger.cell[:, LOSS_COUNT] *= 0.02
