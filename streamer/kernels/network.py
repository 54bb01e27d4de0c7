"""One hidden layer over the lag bank b, for the ELM, the LS-SVM and (with no units) ARX.

    v = b·P        units = act([v, 1, ‖v‖²]·W)        increment = [units, b]·β

With tanh and W = [w; bias; 0] the units are an ELM's. With exp and W = [c; −‖c‖²/2; −1/2] they
are the Gaussian kernel at the centres c.
"""

from typing import NamedTuple

import numpy as np

from streamer.arrays import EMPTY_2D, Floats, Ints
from streamer.kernels.activations import exp_in_place, tanh_in_place
from streamer.kernels.jit import inner, kernel
from streamer.kernels.lags import NO_BANK, Bank, cumulate, read_boxes, room_for_sums
from streamer.kernels.packs import dot, packs
from streamer.kernels.simd import LANES, matvec

RECURSIVE, DIRECT = 1, 2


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


NO_NET = Net(
    NO_BANK, Layer(EMPTY_2D, EMPTY_2D, False), Readout(EMPTY_2D, EMPTY_2D, EMPTY_2D, EMPTY_2D, 0)
)


@inner
def activate(layer: Layer, boxes: Floats, v: Floats, units: Floats) -> None:
    matvec(layer.project, boxes, v)
    k = len(layer.hidden) - 2
    square = 0.0
    if layer.radial:
        for i in range(k):
            square += v[i] * v[i]
    v[k], v[k + 1] = 1.0, square
    matvec(layer.hidden, v, units)
    if layer.radial:
        exp_in_place(units)
    else:
        tanh_in_place(units)


@kernel
def hidden_rows(layer: Layer, boxes: Floats, root: Floats, v: Floats, features: Floats) -> None:
    """Fill v, and the first J columns of features with root · units, for each row of boxes."""
    for i in range(len(boxes) if layer.hidden.shape[1] else 0):
        units, scale = features[i, : layer.hidden.shape[1]], root[i]
        activate(layer, boxes[i], v[i], units)
        for j in range(len(units)):
            units[j] *= scale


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
    S = room_for_sums(bank, bank.edges[-1] + out.shape[2])
    features = packs(readout.step.shape[1] // LANES + 1).reshape(-1)
    v, moves = np.empty(layer.project.shape[1]), np.empty(readout.direct.shape[1])
    state = np.empty((5, len(bank.columns)))
    for k in range(len(origins)):
        if not asked[k]:
            continue
        step = readout.step if origins[k] + 1 >= readout.fitted else readout.settled
        at = origins[k] - base
        cumulate(bank, values, oldest - base, at, bank.edges[-1], S)
        _path(net, step, values[at], asked[k], plans, S, features, v, moves, state, out, k)


@inner
def _path(
    net: Net,
    step: Floats,
    newest: Floats,
    asked: int,
    plans: Floats,
    S: Floats,
    features: Floats,
    v: Floats,
    moves: Floats,
    state: Floats,
    out: Floats,
    k: int,
) -> None:
    (bank, layer, readout), (_, _, H, channels) = net, out.shape
    columns, edges, F = bank.columns, bank.edges, step.shape[1]
    D, J, span, C = len(columns), layer.hidden.shape[1], edges[-1], 0
    z, now, low, high, unit = state[0], state[1], state[2], state[3], state[4]
    units, boxes = features[:J], features[J:]
    direct = len(readout.direct) > 0 and not len(plans)
    for d in range(D):
        C += columns[d] < channels
        z[d] = now[d] = -S[span - 1, d]
        least, most = min(readout.range[0, d], z[d]), max(readout.range[1, d], z[d])
        margin = 0.5 * (most - least) * (columns[d] < channels)
        low[d], high[d], unit[d] = least - margin, most + margin, 1 / bank.gain[d]
    for h in range(H):
        read_boxes(edges, D, S, span + h, boxes, 0)
        if J:
            activate(layer, boxes, v, units)
        if direct and h == 0 and asked & DIRECT:
            matvec(readout.direct, features, moves)
            for d in range(C):
                column = np.uintp(columns[d])
                for ahead in range(H):
                    move = min(
                        max(moves[np.uintp(ahead * C + d)], low[d] - now[d]), high[d] - now[d]
                    )
                    out[1, k, ahead, column] = newest[column] + move * unit[d]
            if not asked & RECURSIVE:
                return
        for d in range(D):
            column = np.uintp(columns[d])
            if d < C or not len(plans):
                z[d] = min(max(z[d] + dot(step, d * F, features, F), low[d]), high[d])
            else:
                z[d] = (plans[k, h, columns[d] - channels] - bank.centre[d]) * bank.gain[d]
            S[np.uintp(span + h + 1), d] = S[np.uintp(span + h), d] + z[d]
            if d < C:
                out[0, k, h, column] = newest[column] + (z[d] - now[d]) * unit[d]
                if not direct:
                    out[1, k, h, column] = out[0, k, h, column]
