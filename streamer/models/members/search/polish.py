"""Improving a hidden layer by its gradients, once the chaos search has found a good start."""

from contextlib import suppress

import numpy as np
from scipy.optimize import minimize

from streamer.arrays import Floats, Ints
from streamer.kernels.members.network import backpropagate
from streamer.kernels.simd.matmul import product
from streamer.models.members.design import Hidden
from streamer.models.members.search.trial import Aim, Trial

# The polish stops when PATIENCE evaluations lower the held-out log error by less than LEAST_GAIN,
# since later steps mostly fit the training rows.
PATIENCE, LEAST_GAIN = 5, 0.004
FIRST_STEP = 0.1  # in sd of v; L-BFGS's first step has length 1, which would undo a good start


def aligned(trial: Trial) -> Hidden:
    """Stretch v along the directions in which the fit is most nonlinear, and shrink the others."""
    hidden, k = trial.hidden, trial.hidden.project.shape[1]
    units = trial.features[::3, : hidden.units] / trial.sample.root[::3, None]
    v, weights = trial.v[::3, :k], hidden.weights[:k]
    sensitivity = np.zeros((k, k))
    slopes = units if hidden.radial else 1 - units * units
    for beta in trial.beta[: hidden.units].T[:16]:
        gradients = slopes @ (weights * beta).T
        if hidden.radial:
            gradients -= (units @ beta)[:, None] * v
        gradients -= gradients.mean(axis=0)
        sensitivity += gradients.T @ gradients / (np.vdot(gradients, gradients) + 1e-300)
    sizes, axes = np.linalg.eigh(sensitivity)
    stretch = axes[:, ::-1] * (np.maximum(sizes[::-1], 0) + 1e-8) ** 0.25
    stretch *= np.sqrt(v.var(axis=0).sum() / ((v @ stretch).var(axis=0).sum() + 1e-300))
    if hidden.radial:
        weights = stretch.T @ weights
    return Hidden(hidden.project @ stretch, np.vstack([weights, hidden.weights[k:]]), hidden.radial)


def loss_and_gradient(trial: Trial, prior: Floats, columns: Ints) -> tuple[float, Floats, Floats]:
    """Σ log(penalised squared error), and its gradient in the projection and in the weights.

    `trial.beta` minimises that error, so its own change counts for nothing (variable projection).
    """
    hidden, sample, beta = trial.hidden, trial.sample, trial.beta
    rows, k, J = sample.trained, hidden.project.shape[1], hidden.units
    features, v = trial.features[:rows], trial.v[:rows, : k + 2]
    misses = product(features, beta) - sample.targets[:rows, columns]
    penalties = (beta * (trial.linear.penalty(prior, trial.norm) @ beta)).sum(axis=0)
    squares = np.einsum("ij,ij->j", misses, misses) + penalties + 1e-22
    slope = np.empty((rows, J))
    d_outputs = np.ascontiguousarray(misses * (2 / squares))
    backpropagate(hidden.radial, trial.table, sample.root, d_outputs, beta[:J].T.copy(), slope)
    d_weights, d_v = product(v.T, slope)[: k + 1], product(slope, trial.layer.hidden.T)
    if hidden.radial:
        centres = hidden.weights[:k]
        d_v = d_v[:, :k] + 2 * d_v[:, k + 1 :] * v[:, :k]
        d_norm = 2 * prior[0] * ((beta[:J] / squares) @ beta[:J].T) * trial.norm
        d_weights[:k] += centres @ d_norm - centres * (d_norm.sum(axis=0) + d_weights[k])
        d_weights[k] = 0
    return float(np.log(squares).sum()), product(trial.boxes[:rows].T, d_v[:, :k]), d_weights


def polished(trial: Trial, prior: Floats, aim: Aim, evaluations: int) -> Hidden:
    """The best layer, on the held-out rows, along L-BFGS's path from the loaded one."""
    start, k = trial.hidden, trial.hidden.project.shape[1]
    spread = np.sqrt(trial.v[:, :k].var(axis=0).sum())
    sphere = trial.linear.sphere(1e-3 * trial.linear.variances[-1] + 1e-30)
    to_project, to_weights = FIRST_STEP * min(1, spread) * sphere, 3 * FIRST_STEP
    split = sphere.shape[1] * k
    path: list[tuple[float, Hidden]] = []

    def objective(moves: Floats) -> tuple[float, Floats]:
        project = start.project + to_project @ moves[:split].reshape(-1, k)
        weights = start.weights + to_weights * moves[split:].reshape(k + 1, -1)
        if path:
            trial.load(Hidden(project, weights, start.radial))
        path.append((trial.error(prior, aim), trial.hidden))
        errors = [error for error, _ in path]
        gain = min(errors[:-PATIENCE], default=np.inf) - min(errors)
        if len(path) >= evaluations or gain < LEAST_GAIN or errors[-1] == np.inf:
            raise StopIteration
        loss, d_project, d_weights = loss_and_gradient(trial, prior, aim.columns)
        return loss, np.append(to_project.T @ d_project, to_weights * d_weights)

    with suppress(StopIteration):
        moves = np.zeros(split + start.weights.size)
        minimize(objective, moves, jac=True, method="L-BFGS-B", options={"ftol": 0, "gtol": 0})
    return min(path, key=lambda step: step[0])[1]
