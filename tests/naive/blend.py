"""Slow, obvious versions of the blend's kernels."""

import numpy as np
from scipy.optimize import nnls
from scipy.stats import expon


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


def blend_weights(errors, horizon, stacked_share):
    """From errors (outcomes, members): least squares on the simplex, mixed with loss⁻³.

    Member 0 is persistence, which is favoured while luck could explain the others' lead.
    """
    S, outcomes = errors.T @ errors, len(errors)
    losses = np.diag(S)
    doubt = min(1, 2 * np.sqrt(horizon / outcomes)) * (losses.min() / losses[0]) ** 3
    is_persistence = np.arange(len(S)) == 0
    root = np.linalg.cholesky(S + np.diag(losses) * (0.03 + 1 / outcomes))
    z, _ = nnls(root.T, np.linalg.solve(root, 1 + is_persistence * doubt / 2))
    ranked = ((1 + is_persistence * doubt) / losses) ** 3
    return stacked_share * z / z.sum() + (1 - stacked_share) * ranked / ranked.sum()


def cusum(ratios, changed):
    """The log-likelihood ratio of exponential errors `changed` times their normal mean.

    It is taken from the onset that makes it greatest.
    """
    steps = expon.logpdf(ratios, scale=changed) - expon.logpdf(ratios)
    return max(steps[onset:].sum() for onset in range(len(steps) + 1))
