"""One hidden layer over the lag bank b, for the ELM, the LS-SVM and (with no units) ARX.

    v = b·P        units = act([v, 1, ‖v‖²]·W)        increment = [units, b]·β

With tanh and W = [w; bias; 0] the units are an ELM's. With exp and W = [c; −‖c‖²/2; −1/2] they
are the Gaussian kernel at the centres c.
"""

from typing import NamedTuple

import numpy as np

from streamer.arrays import Floats, Ints
from streamer.kernels.activations import exp_in_place, tanh_in_place
from streamer.kernels.jit import kernel
from streamer.kernels.lags import Bank, cumulate, read_boxes
from streamer.kernels.simd import matvec


class Layer(NamedTuple):
    project: Floats  # P: (boxes, k + 2, padded); the first boxes alone may be used
    hidden: Floats  # W: (k + 2, J), J a multiple of LANES
    radial: bool


class Readout(NamedTuple):
    """In scaled units. The F features are the units, then the boxes, then 1."""

    step: Floats  # (F, D, padded) one step of every column
    settled: Floats  # the same, learnt without the newest H rows
    direct: Floats  # (F, H·C, padded) every step of the channels; empty until it can be learnt
    range: Floats  # (2, D) the least and greatest seen
    fitted: int  # the row count at the refit


@kernel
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
    for i in range(len(boxes)):
        units, scale = features[i, : layer.hidden.shape[1]], root[i]
        activate(layer, boxes[i], v[i], units)
        for j in range(len(units)):
            units[j] *= scale


@kernel
def backpropagate(
    radial: bool, features: Floats, root: Floats, slope: Floats, beta: Floats, out: Floats
) -> None:
    """out = ∂loss/∂(each unit's argument), from slope = ∂loss/∂(features·β) and beta = βᵀ[:, :J]."""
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
    bank: Bank,
    layer: Layer,
    readout: Readout,
    values: Floats,
    base: int,
    oldest: int,
    origins: Ints,
    plans: Floats,
    out: Floats,
) -> None:
    """out[0] by feeding each step back, and out[1] directly.

    Channels stay within the range seen, widened by half on each side. Inputs follow the plans,
    or are forecast like channels within the range seen.
    """
    _, _, H, channels = out.shape
    D, J, span = len(bank.columns), layer.hidden.shape[1], bank.edges[-1]
    C = 0
    for column in bank.columns:
        C += column < channels
    S, z = np.empty((span + H + 1, D)), np.empty(D)
    low, high, now = np.empty(D), np.empty(D), np.empty(D)
    features, v = np.empty(len(readout.step)), np.empty(layer.project.shape[1])
    units, boxes = features[:J], features[J:]
    moves = np.empty(max(readout.step.shape[1], readout.direct.shape[1]))
    direct = len(readout.direct) > 0 and not len(plans)
    for k in range(len(origins)):
        at = origins[k] - base
        step = readout.step if origins[k] + 1 >= readout.fitted else readout.settled
        cumulate(bank, values, oldest - base, at, span, S)
        for d in range(D):
            z[d] = now[d] = -S[span - 1, d]
            low[d], high[d] = min(readout.range[0, d], z[d]), max(readout.range[1, d], z[d])
            margin = 0.5 * (high[d] - low[d]) * (d < C)
            low[d], high[d] = low[d] - margin, high[d] + margin
        for h in range(H):
            read_boxes(bank.edges, S, span + h, boxes)
            if J:
                activate(layer, boxes, v, units)
            if direct and h == 0:
                matvec(readout.direct, features, moves)
                for d in range(C):
                    column, unit = bank.columns[d], 1 / bank.gain[d]
                    for ahead in range(H):
                        level = min(max(now[d] + moves[ahead * C + d], low[d]), high[d])
                        out[1, k, ahead, column] = values[at, column] + (level - now[d]) * unit
            matvec(step, features, moves)
            for d in range(D):
                column = bank.columns[d]
                z[d] = min(max(z[d] + moves[d], low[d]), high[d])
                if d < C:
                    out[0, k, h, column] = values[at, column] + (z[d] - now[d]) / bank.gain[d]
                    if not direct:
                        out[1, k, h, column] = out[0, k, h, column]
                elif len(plans):
                    z[d] = (plans[k, h, column - channels] - bank.centre[d]) * bank.gain[d]
                S[span + h + 1, d] = S[span + h, d] + z[d]
