"""The lag bank: the recent past of each column, as means over boxes that widen with age."""

from typing import NamedTuple

import numpy as np

from streamer.arrays import Floats, Ints
from streamer.kernels.jit import kernel


class Bank(NamedTuple):
    """K boxes of D columns. Box k is the mean of (x − centre)·gain over lags e[k]…e[k+1] − 1."""

    columns: Ints  # (D,) of the history: the channels, then the inputs
    centre: Floats  # (D,)
    gain: Floats  # (D,)
    edges: Ints  # (K + 1,)


@kernel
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


@kernel
def read_boxes(edges: Ints, S: Floats, now: int, out: Floats) -> None:
    """out[k·D + d] for the row that ends at S[now], then a constant 1."""
    D = S.shape[1]
    j = np.uintp(0)
    for k in range(len(edges) - 1):
        near, far = np.uintp(now - edges[k]), np.uintp(now - edges[k + 1])
        share = 1 / (edges[k + 1] - edges[k])
        for d in range(D):
            out[j] = (S[near, d] - S[far, d]) * share
            j += np.uintp(1)
    out[j] = 1.0


@kernel
def lag_boxes(bank: Bank, values: Floats, first: int, rows: Ints) -> Floats:
    """(rows, K·D + 1): the boxes at some ascending rows of values."""
    D = len(bank.columns)
    out = np.empty((len(rows), (len(bank.edges) - 1) * D + 1))
    if len(rows):
        n = rows[-1] - rows[0] + bank.edges[-1]
        S = np.empty((n + 1, D))
        cumulate(bank, values, first, rows[-1], n, S)
        for i in range(len(rows)):
            read_boxes(bank.edges, S, n - (rows[-1] - rows[i]), out[i])
    return out
