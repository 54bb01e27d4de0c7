"""The lag bank: the recent past of each column, as means over boxes that widen with age."""

from typing import NamedTuple

import numpy as np

from streamer.arrays import Floats, Ints
from streamer.kernels.jit import inner, kernel
from streamer.kernels.packs import packs, read, write
from streamer.kernels.simd import LANES


class Bank(NamedTuple):
    """K boxes of D columns. Box k is the mean of (x − centre)·gain over lags e[k]…e[k+1] − 1."""

    columns: Ints  # (D,) of the history: the channels, then the inputs
    centre: Floats  # (D,)
    gain: Floats  # (D,)
    edges: Ints  # (K + 1,)


NO_BANK = Bank(np.empty(0, np.int64), np.empty(0), np.empty(0), np.empty(0, np.int64))


@inner
def cumulate(bank: Bank, values: Floats, first: int, at: int, n: int, S: Floats) -> None:
    """Running sums S[:n + 1] whose differences are the n scaled rows that end at values[at].

    They run backwards from S[n] = 0, so the newest lags lose no digits. Row `first` stands in for
    any before it.
    """
    for d in range(len(bank.columns)):
        column, centre, gain = bank.columns[d], bank.centre[d], bank.gain[d]
        total = S[n, d] = 0.0
        for lag in range(n):
            total -= (values[np.uintp(max(first, at - lag)), column] - centre) * gain
            S[np.uintp(n - 1 - lag), d] = total


@inner
def read_boxes(edges: Ints, D: int, S: Floats, now: int, out: Floats, j: int) -> None:
    """out[j + k·D + d] for the row that ends at S[now], then a 1. It spoils LANES more of out."""
    wide = S.shape[1]
    for k in range(len(edges) - 1):
        near, far = (now - edges[k]) * wide, (now - edges[k + 1]) * wide
        share = 1.0 if far + wide == near else 1 / (edges[k + 1] - edges[k])
        write(out, j, (read(S, near) - read(S, far)) * share)
        for d in range(LANES, D, LANES):
            write(out, j + d, (read(S, near + d) - read(S, far + d)) * share)
        j += D
    out[j] = 1.0


@kernel
def room_for_sums(bank: Bank, rows: int) -> Floats:
    wide = -(-len(bank.columns) // LANES)
    return packs((rows + 1) * wide).reshape(rows + 1, wide * LANES)


@kernel
def lag_boxes(bank: Bank, values: Floats, first: int, rows: Ints) -> Floats:
    """(rows, K·D + 1): the boxes at some ascending rows of values."""
    edges, D = bank.edges, len(bank.columns)
    size = (len(edges) - 1) * D + 1
    out = np.empty(len(rows) * size + LANES)
    if len(rows):
        n = rows[-1] - rows[0] + edges[-1]
        S = room_for_sums(bank, n)
        cumulate(bank, values, first, rows[-1], n, S)
        for i in range(len(rows)):
            read_boxes(edges, D, S, n - (rows[-1] - rows[i]), out, i * size)
    return out[:-LANES].reshape(len(rows), size)
