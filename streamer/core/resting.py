"""Which forecasts are worth their time. The rest are asked for only when they are examined."""

from typing import NamedTuple

import numpy as np

from streamer.arrays import Floats, Ints
from streamer.core.blend import Blend, Seat
from streamer.kernels.ledger import SQUARES
from streamer.models.contract import Compiled, Splitter

LEADING = 0.6  # of the weight
PRICE = 0.005 / 140_000  # the share of the error that one multiplication must save
DEAREST = 0.02  # no forecast need save more than this
LOCAL = 12  # in any one horizon and channel, the error may rise this many times as much


class Group(NamedTuple):
    """Forecasts that are made together."""

    seat: Seat
    mask: int
    places: Ints
    price: float


def rest_the_idle(blend: Blend) -> None:
    """Rest each group, poorest value first, whose going would hardly raise the recent error."""
    M, groups = blend.size, _groups(blend)
    products, weight = blend.ledger.loss[:, :M, :M], blend.ledger.weight[:M].T.copy()

    def log_error(weight: Floats) -> Floats:
        square = (np.matmul(products, weight[..., None])[..., 0] * weight).sum(axis=1)
        return np.asarray(np.log(square + 1e-300) / 2 - np.log(weight.sum(axis=1) + 1e-300))

    error, shares, blend.resting = log_error(weight), weight.sum(axis=0) / weight.sum(), 0
    for group in sorted(groups, key=lambda group: shares[group.places].sum() / group.price):
        without = weight.copy()
        without[:, group.places] = 0
        harm = log_error(without) - error
        is_slight = harm.mean() < group.price and harm.max() < LOCAL * group.price
        if is_slight and without.sum(axis=1).min() > 0.05:
            weight, error, blend.resting = without, error + harm, blend.resting | group.mask
    _call_witnesses(blend, groups, shares)


def _groups(blend: Blend) -> list[Group]:
    """Those of the compiled members. One that is asked from Python never rests."""
    groups = []
    for seat in blend.seats:
        if seat.member.ready and isinstance(seat.member, Compiled):
            for own, cost in seat.member.costs().items():
                mask = own << seat.first
                places = np.flatnonzero(mask >> np.arange(blend.size) & 1)
                groups.append(Group(seat, mask, places, min(DEAREST, PRICE * cost)))
    return groups


def _call_witnesses(blend: Blend, groups: list[Group], shares: Floats) -> None:
    """Where one network leads by far, keep the next two best members awake to check it."""
    errors = np.log(blend.ledger.loss[:, blend.size + SQUARES] + 1e-300).mean(axis=0)
    seats = [seat for seat in blend.seats if np.isfinite(errors[seat.first])]
    seats.sort(key=lambda seat: -shares[seat.first : seat.stop].sum())
    blend.ledger.witnesses[:] = 0
    if len(seats) < 3 or isinstance((leader := seats[0]).member, Splitter):
        return
    if shares[leader.first : leader.stop].sum() > LEADING:
        for i, seat in enumerate(sorted(seats[1:], key=lambda seat: errors[seat.first])[:2]):
            blend.ledger.witnesses[i] = seat.first
            blend.resting &= ~sum(group.mask for group in groups if group.mask >> seat.first & 1)
