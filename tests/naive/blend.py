"""Slow, obvious versions of the blend's kernels."""

import numpy as np


def holt(x, alpha, beta):
    """The level and slope of Holt's smoother, started at the first value."""
    level, slope = x[0], 0.0
    for value in x[1:]:
        error = value - level - slope
        level, slope = level + slope + alpha * error, slope + beta * error
    return level, slope


def ridge_towards(prior, penalty, design, weights, targets):
    """The weighted least-squares fit, with each coefficient drawn towards its prior."""
    normal = design.T * weights @ design + np.diag(penalty)
    return np.linalg.solve(normal, design.T * weights @ targets + penalty * prior)


def mean_and_variance(weights, forecasts):
    """Of the finite forecasts (members, cells), by weight."""
    masked = np.ma.masked_invalid(forecasts)
    mean = np.ma.average(masked, axis=0, weights=weights)
    return mean.data, np.ma.average((masked - mean) ** 2, axis=0, weights=weights).data
