"""Slow, obvious versions of the default forecaster's kernels."""

import numpy as np


def boxes(bank, values, at):
    """The lag bank at row `at`; row 0 stands in for any before it."""
    scaled = (values - bank.centre) * bank.gain
    means = [
        np.mean([scaled[max(0, at - lag)] for lag in range(near, far)], axis=0)
        for near, far in zip(bank.edges[:-1], bank.edges[1:], strict=True)
    ]
    return np.append(np.concatenate(means), 1)


def units(hidden, row):
    v = row @ hidden.project
    if hidden.radial:
        return np.exp(-0.5 * ((v[:, None] - hidden.weights[:-1]) ** 2).sum(axis=0))
    return np.tanh(v @ hidden.weights[:-1] + hidden.weights[-1])


def recursion(bank, hidden, beta, values, channels, horizon, plan=None):
    """Feed one-step forecasts of every column back, from the last row of values."""
    for h in range(horizon):
        row = boxes(bank, values, len(values) - 1)
        new = values[-1] + np.append(units(hidden, row), row) @ beta / bank.gain
        if plan is not None:
            new[channels:] = plan[h]
        values = np.vstack([values, new])
    return values[-horizon:, :channels]


def analogs(states, futures, starts, v, now, ridge):
    """From the given neighbours: their mean future, and a weighted ridge fit of their moves."""
    offsets = states - v
    squares = (offsets**2).sum(axis=1)
    near = np.exp(-squares / squares.min())
    wide = np.exp(-squares / np.sort(squares)[: len(squares) // 2].mean())
    near, wide = near / near.sum(), wide / wide.sum()
    design = np.column_stack([np.ones(len(offsets)), offsets])
    penalty = ridge * (wide @ squares) * np.diag([0] + [1] * len(v))
    moves = (futures - starts[:, None]).reshape(len(offsets), -1)
    fit = np.linalg.solve(design.T * wide @ design + penalty, design.T * wide @ moves)
    return np.tensordot(near, futures, 1), now + fit[0].reshape(futures.shape[1:])
