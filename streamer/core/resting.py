"""Which forecasts are worth their time. The rest are asked for only when they are examined."""

from typing import NamedTuple

import numpy as np

from streamer.core.blend import Blend
from streamer.kernels.ledger import SQUARE, foresee, reweigh
from streamer.models.contract import Compiled, Splitter
from streamer.models.forecast.window import thinned

WITNESSES = 2
LEADING = 0.6  # of the weight
USUAL_COST = 140_000  # multiplications, about 3 µs
DEAREST = 2.5  # no forecast counts as costing more than this many times that
OUTCLASSED, NOISY = 1.1, 1.6  # a member's error over the blend's: at all steps, and at the first
MOST_CELLS = 40  # that are looked at, besides each channel's first and last step
LOCAL = 6  # in any one horizon and channel, the error may rise this many times as much


class Group(NamedTuple):
    """Forecasts that are made together."""

    mask: int
    price: float


def rest_the_idle(blend: Blend, price: float) -> None:
    """Rest each group, poorest value first, whose going would hardly raise the recent error."""
    ledger, groups, awake = blend.ledger, _groups(blend, price), blend.ready
    every, channels = np.arange(len(ledger.cell)), blend.shape[1]
    ends = np.append(every[:channels], every[-channels:])
    cells = np.union1d(thinned(every, MOST_CELLS / len(every)), ends)
    error = foresee(ledger, cells, awake)

    def value(group: Group) -> float:
        return float((foresee(ledger, cells, awake & ~group.mask) - error).mean() / group.price)

    for group in sorted(groups, key=value):
        harm = foresee(ledger, cells, awake & ~group.mask) - error
        if harm.mean() < group.price and harm.max() < LOCAL * group.price:
            error, awake = error + harm, awake & ~group.mask
    blend.resting = blend.ready & ~awake
    _call_witnesses(blend, groups)
    _judge(blend)
    reweigh(ledger, blend.ready & ~blend.resting)


def _groups(blend: Blend, price: float) -> list[Group]:
    """Those of the compiled members. One that is asked from Python never rests."""
    groups = []
    for seat in blend.seats:
        if seat.member.ready and isinstance(seat.member, Compiled):
            for own, cost in seat.member.costs().items():
                groups.append(Group(own << seat.first, price * min(DEAREST, cost / USUAL_COST)))
    return groups


def _judge(blend: Blend) -> None:
    """Where all members meet the same noise at one step, no search will close a wide gap.

    On a clean signal one can, so there no member is outclassed.
    """
    squares, usual = blend.ledger.squares, blend.ledger.cell[:, SQUARE]
    for seat in blend.seats:
        if isinstance(seat.member, Compiled):
            best = squares[seat.first : seat.stop].min(axis=0)
            behind = (np.log(best + 1e-300) - np.log(usual + 1e-300)).reshape(blend.shape) / 2
            is_behind = behind.mean() > np.log(OUTCLASSED) and behind[0].mean() < np.log(NOISY)
            rests = not seat.mask & ~blend.resting
            seat.member.judge(rests, rests and bool(is_behind))


def _call_witnesses(blend: Blend, groups: list[Group]) -> None:
    """Where one network leads by far, keep the next two best members awake to check it."""
    shares = blend.ledger.weight[: blend.size].mean(axis=1)
    errors = np.log(blend.ledger.squares + 1e-300).mean(axis=1)
    seats = [seat for seat in blend.seats if np.isfinite(errors[seat.first])]
    seats.sort(key=lambda seat: -shares[seat.first : seat.stop].sum())
    if len(seats) < 3 or isinstance((leader := seats[0]).member, Splitter):
        return
    if shares[leader.first : leader.stop].sum() > LEADING:
        for seat in sorted(seats[1:], key=lambda seat: errors[seat.first])[:WITNESSES]:
            blend.resting &= ~sum(group.mask for group in groups if group.mask >> seat.first & 1)
