"""One hidden layer over the lag bank b, for the ELM, the LS-SVM and (with no units) ARX.

    v = b·P        units = act([v, 1, ‖v‖²]·W)        increment = [units, b]·β

With tanh and W = [w; bias; 0] the units are an ELM's. With exp and W = [c; −‖c‖²/2; −1/2] they
are the Gaussian kernel at the centres c.
"""

from typing import NamedTuple

import numpy as np

from streamer.arrays import EMPTY_2D, Floats, Ints
from streamer.kernels.jit import inner, kernel
from streamer.kernels.members.lags import NO_BANK, LagBank, cumulate, read_boxes, room_for_sums
from streamer.kernels.simd.matmul import multiply
from streamer.kernels.simd.matvec import LANES, matvec
from streamer.kernels.simd.vector import (
    aligned_vectors,
    dot,
    exp,
    larger,
    read,
    smaller,
    splat,
    tanh,
    total,
    write,
    write_some,
)

RECURSIVE, DIRECT = 1, 2
GROUP = 8  # origins whose recursions advance together, as one tile of a matrix product
# Of each column: its newest value and its scale in its own units, then scaled values.
NEWEST, UNIT, NOW, LATEST, MOVE, LOW, HIGH, STATE = range(8)
BATCH = 24  # rows whose units are made together, while they are in the nearest cache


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


class NetworkArguments(NamedTuple):
    bank: LagBank
    layer: Layer
    readout: Readout


class Work(NamedTuple):
    """Room for the recursions from a group of origins."""

    S: Floats  # running sums, as `cumulate` makes them
    features: Floats
    v: Floats
    state: Floats  # (group, STATE, D padded)
    moves: Floats


NO_NET = NetworkArguments(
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
    net: NetworkArguments,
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
    span, (_, _, H, C) = bank.edges[-1], out.shape
    room, wide = min(GROUP, len(origins)), readout.step.shape[1]
    S = room_for_sums(bank, room, span + H)
    work = Work(
        S,
        aligned_vectors(room * wide // LANES).reshape(room, wide),
        np.empty((room, layer.project.shape[1])),
        np.zeros((room, STATE, S.shape[2])),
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
def _begin(
    net: NetworkArguments, newest_sum: Floats, newest: Floats, channels: int, state: Floats
) -> None:
    bank, seen = net.bank, net.readout.range
    for d in range(len(bank.centre)):
        z = -newest_sum[d]
        least, most = min(seen[0, d], z), max(seen[1, d], z)
        margin = 0.5 * (most - least) * (d < channels)
        state[LOW, d], state[HIGH, d] = least - margin, most + margin
        state[NOW, d] = state[LATEST, d] = z
        state[NEWEST, d], state[UNIT, d] = newest[d], 1 / bank.gain[d]


@inner
def _make_features(net: NetworkArguments, work: Work, count: int, h: int) -> None:
    edges, J, features = net.bank.edges, net.layer.hidden.shape[1], work.features
    read_boxes(edges, len(net.bank.centre), work.S[:count], edges[-1] + h, features, J)
    if J:
        _make_units(net.layer, features[:count, J:], work.v[:count], features[:count])
        for g in range(count):
            _activate(net.layer.radial, features[g], J, 1.0)


@inner
def _read_directly(net: NetworkArguments, work: Work, group: Ints, out: Floats) -> None:
    (_, H, C), direct, state, moves = out.shape, net.readout.direct, work.state, work.moves
    multiply(
        work.features[: len(group), : len(direct)], direct, moves[: len(group)], False, 1.0, False
    )
    for g, k in enumerate(group):
        for d in range(C):
            low, high = state[g, LOW, d] - state[g, NOW, d], state[g, HIGH, d] - state[g, NOW, d]
            for h in range(H):
                move = min(max(moves[g, np.uintp(h * C + d)], low), high)
                out[np.uintp(k), h, d] = state[g, NEWEST, d] + move * state[g, UNIT, d]


@inner
def _recurse(
    net: NetworkArguments, work: Work, group: Ints, origins: Ints, plans: Floats, out: Floats
) -> None:
    (bank, _, readout), (_, H, channels) = net, out.shape
    S, state, span, F = work.S, work.state, bank.edges[-1], readout.step.shape[1]
    D, wide = len(bank.centre), S.shape[2]
    for h in range(H):
        if h:
            _make_features(net, work, len(group), h)
        for g, k in enumerate(group):
            step = readout.step if origins[np.uintp(k)] + 1 >= readout.fitted else readout.settled
            for d in range(channels if len(plans) else D):
                state[g, MOVE, d] = dot(step, d * F, work.features[g], F)
            for d in range(channels, D if len(plans) else 0):
                planned = (plans[k, h, d - channels] - bank.centre[d]) * bank.gain[d]
                state[g, LOW, d] = state[g, HIGH, d] = planned
        for g, k in enumerate(group):
            for d in range(0, D, LANES):
                at, now = g * STATE * wide + d, (g * S.shape[1] + span + h) * wide + d
                z = read(state, at + LATEST * wide) + read(state, at + MOVE * wide)
                z = smaller(larger(z, read(state, at + LOW * wide)), read(state, at + HIGH * wide))
                write(state, at + LATEST * wide, z)
                write(S, now + wide, read(S, now) + z)
                move = (z - read(state, at + NOW * wide)) * read(state, at + UNIT * wide)
                value = read(state, at + NEWEST * wide) + move
                write_some(out, (k * H + h) * channels + d, channels - d, value)
