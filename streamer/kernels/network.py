"""One hidden layer over the lag bank b, for the ELM, the LS-SVM and (with no units) ARX.

    v = b·P        units = act([v, 1, ‖v‖²]·W)        increment = [units, b]·β

With tanh and W = [w; bias; 0] the units are an ELM's. With exp and W = [c; −‖c‖²/2; −1/2] they
are the Gaussian kernel at the centres c.
"""

from typing import NamedTuple

import numpy as np

from streamer.arrays import EMPTY_2D, Floats, Ints
from streamer.kernels.jit import inner, kernel
from streamer.kernels.lags import NO_BANK, Bank, cumulate, read_boxes, room_for_sums
from streamer.kernels.packs import dot, exp, packs, read, splat, tanh, total, write
from streamer.kernels.products import multiply
from streamer.kernels.simd import LANES, matvec

RECURSIVE, DIRECT = 1, 2
GROUP = 8  # origins whose recursions advance together
NEWEST, NOW, LATEST, LOW, HIGH = range(5)  # of a column: the first in its own units, then scaled
BATCH = 24  # rows whose units are made together


class Layer(NamedTuple):
    project: Floats  # P: (boxes, k + 2, padded); the first boxes alone may be used
    hidden: Floats  # W: (k + 2, J), J a multiple of LANES
    radial: bool


class Readout(NamedTuple):
    """In scaled units. The F features are the units, then the boxes, then 1."""

    step: Floats  # (D, F padded to 2·LANES) one step of every column
    settled: Floats  # the same, learnt without the newest H rows
    direct: Floats  # (F, H·C, padded) every step of the channels; empty until it can be learnt
    range: Floats  # (2, D) the least and greatest seen
    fitted: int  # the row count at the refit


class Net(NamedTuple):
    bank: Bank
    layer: Layer
    readout: Readout


class Work(NamedTuple):
    """Room for the recursions from a group of origins."""

    S: Floats  # running sums, as `cumulate` makes them
    features: Floats
    v: Floats
    state: Floats  # (group, 5, D)
    moves: Floats


NO_NET = Net(
    NO_BANK, Layer(EMPTY_2D, EMPTY_2D, False), Readout(EMPTY_2D, EMPTY_2D, EMPTY_2D, EMPTY_2D, 0)
)


@inner
def _make_units(layer: Layer, boxes: Floats, v: Floats, units: Floats) -> None:
    """v, and each unit's argument, for each row."""
    k, J = len(layer.hidden) - 2, layer.hidden.shape[1]
    multiply(boxes[:, : len(layer.project)], layer.project, v, False, 1.0, False)
    for i in range(len(v)):
        square = splat(0.0)
        for j in range(0, v.shape[1] * layer.radial, LANES):
            square += read(v[i], j) * read(v[i], j)
        v[i, k], v[i, k + 1] = 1.0, total(square)
    multiply(v[:, : k + 2], layer.hidden, units[:, :J], False, 1.0, False)


@inner
def _activate(radial: bool, units: Floats, count: int, scale: float) -> None:
    for j in range(0, count, LANES):
        x = read(units, j)
        write(units, j, scale * (exp(x) if radial else tanh(x)))


@kernel
def hidden_rows(layer: Layer, boxes: Floats, root: Floats, v: Floats, features: Floats) -> None:
    """Fill v, and the first J columns of features with root · units, for each row of boxes."""
    J = layer.hidden.shape[1]
    for first in range(0, len(boxes) if J else 0, BATCH):
        stop = min(first + BATCH, len(boxes))
        _make_units(layer, boxes[first:stop], v[first:stop], features[first:stop])
        for i in range(first, stop):
            _activate(layer.radial, features[i], J, root[i])


@kernel
def backpropagate(
    radial: bool, features: Floats, root: Floats, slope: Floats, beta: Floats, out: Floats
) -> None:
    """out = ∂loss/∂(each unit's argument), from slope = ∂loss/∂(features·β), beta = β[:J]ᵀ."""
    for i in range(len(out)):
        row, units, scale = out[i], features[i], root[i]
        matvec(beta, slope[i], row)
        if radial:
            for j in range(len(row)):
                row[j] *= units[j]
        else:
            inverse = 1 / scale
            for j in range(len(row)):
                row[j] *= scale - units[j] * units[j] * inverse


@kernel
def forecast_paths(
    net: Net,
    values: Floats,
    base: int,
    oldest: int,
    origins: Ints,
    asked: Ints,
    plans: Floats,
    out: Floats,
) -> None:
    """out[0] by feeding each step back, and out[1] directly, as `asked` at each origin.

    Channels stay within the range seen, widened by half on each side. Inputs follow the plans,
    or are forecast like channels within the range seen.
    """
    bank, layer, readout = net
    D, span, (_, _, H, C) = len(bank.centre), bank.edges[-1], out.shape
    room, wide = min(GROUP, len(origins)), readout.step.shape[1] + LANES
    sums = room_for_sums(bank, room * (span + H + 1) - 1)
    work = Work(
        sums.reshape(room, span + H + 1, sums.shape[1]),
        packs(room * wide // LANES).reshape(room, wide),
        np.empty((room, layer.project.shape[1])),
        np.empty((room, 5, D)),
        np.empty((room, readout.direct.shape[1])),
    )
    can_be_direct, queue = len(readout.direct) > 0 and not len(plans), np.empty_like(origins)
    for recurse in (True, False):
        count = 0
        for k in range(len(origins)):
            queue[count] = k
            count += asked[k] > 0 and recurse == (asked[k] & RECURSIVE > 0 or not can_be_direct)
        for first in range(0, count, room):
            group, ever = queue[first : min(first + room, count)], 0
            for g, k in enumerate(group):
                cumulate(bank, values, oldest - base, origins[k] - base, span, work.S[g])
                _begin(net, work.S[g, span - 1], values[origins[k] - base], C, work.state[g])
                ever |= asked[k]
            _make_features(net, work, len(group), 0)
            if can_be_direct and ever & DIRECT:
                _read_directly(net, work, group, out[1])
            if recurse:
                _recurse(net, work, group, origins, plans, out[0])
            for k in group[: 0 if can_be_direct else room]:
                for h in range(H):
                    for c in range(C):
                        out[1, k, h, c] = out[0, k, h, c]


@inner
def _begin(net: Net, newest_sum: Floats, newest: Floats, channels: int, state: Floats) -> None:
    bank, seen = net.bank, net.readout.range
    for d in range(len(bank.centre)):
        z = -newest_sum[d]
        least, most = min(seen[0, d], z), max(seen[1, d], z)
        margin = 0.5 * (most - least) * (d < channels)
        state[LOW, d], state[HIGH, d] = least - margin, most + margin
        state[NOW, d], state[NEWEST, d] = z, newest[d]


@inner
def _make_features(net: Net, work: Work, count: int, h: int) -> None:
    edges, J, features = net.bank.edges, net.layer.hidden.shape[1], work.features
    for g in range(count):
        read_boxes(edges, len(net.bank.centre), work.S[g], edges[-1] + h, features[g], J)
    if J:
        _make_units(net.layer, features[:count, J:], work.v[:count], features[:count])
        for g in range(count):
            _activate(net.layer.radial, features[g], J, 1.0)


@inner
def _read_directly(net: Net, work: Work, group: Ints, out: Floats) -> None:
    (_, H, C), direct, state, moves = out.shape, net.readout.direct, work.state, work.moves
    multiply(
        work.features[: len(group), : len(direct)], direct, moves[: len(group)], False, 1.0, False
    )
    for g, k in enumerate(group):
        for d in range(C):
            low, high = state[g, LOW, d] - state[g, NOW, d], state[g, HIGH, d] - state[g, NOW, d]
            unit = 1 / net.bank.gain[d]
            for h in range(H):
                move = min(max(moves[g, np.uintp(h * C + d)], low), high)
                out[np.uintp(k), h, d] = state[g, NEWEST, d] + move * unit


@inner
def _recurse(net: Net, work: Work, group: Ints, origins: Ints, plans: Floats, out: Floats) -> None:
    (bank, _, readout), (_, H, channels) = net, out.shape
    S, state, span, F = work.S, work.state, bank.edges[-1], readout.step.shape[1]
    for h in range(H):
        if h:
            _make_features(net, work, len(group), h)
        now = np.uintp(span + h)
        for d in range(len(bank.centre)):
            unit = 1 / bank.gain[d]
            for g in range(len(group)):
                k = np.uintp(group[g])
                if d < channels or not len(plans):
                    step = readout.step if origins[k] + 1 >= readout.fitted else readout.settled
                    z = state[g, LATEST, d] if h else state[g, NOW, d]
                    z += dot(step, d * F, work.features[g], F)
                    z = min(max(z, state[g, LOW, d]), state[g, HIGH, d])
                else:
                    z = (plans[k, h, d - channels] - bank.centre[d]) * bank.gain[d]
                state[g, LATEST, d] = z
                S[g, now + np.uintp(1), d] = S[g, now, d] + z
                if d < channels:
                    out[k, h, d] = state[g, NEWEST, d] + (z - state[g, NOW, d]) * unit
