"""The two published methods in plain numpy: slow, obvious, and sharing no code with the product."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.special import expit


def time_kernels(a, b, s):
    d = np.subtract.outer(a, b)
    k = np.exp(-(d**2) / (2 * s**2))
    return k + 1, -d / s**2 * k, (1 / s**2 - d**2 / s**4) * k


def state_kernel(x, z, s_x):
    return (np.exp(-((x[:, None] - z[None]) ** 2) / (2 * s_x**2)) + 1).sum(axis=2)


def time_blocks(t, tuning):
    """The dual matrix less Λ, which on a uniform grid is the same for every window."""
    s, epsilon, c, _, tau = tuning
    h, zero = np.linspace(0.2, 1, len(t)), np.zeros((len(t), len(t)))
    K00, S, K11 = time_kernels(t, t, s)
    return np.block(
        [
            [K11 + np.diag(1 + 1 / (c * h)), zero, S],
            [zero, np.diag(1 / (tau * h)), zero],
            [S.T, zero, K00 + np.diag(1 / (epsilon * h))],
        ]
    )


def solve_dual(blocks, x, f, s_x, keep=slice(None)):
    """α, γ and β by a dense Cholesky, from the equations that `keep` selects."""
    N = len(x)
    A = blocks.copy()
    A[: 2 * N, : 2 * N] += np.tile(state_kernel(x, x, s_x), (2, 2))
    z, known = np.zeros((3 * N, x.shape[1])), np.vstack([0 * x, -f, x])
    factor = cho_factor(A[keep][:, keep], overwrite_a=True, check_finite=False)
    z[keep] = cho_solve(factor, known[keep], check_finite=False)
    return z[:N], z[N : 2 * N], z[2 * N :]


def read_dual(duals, kernels, x, s_x, rows=slice(None)):
    """x̂ and x̂' at the times behind `kernels`, and f̂(x̂) at some of them."""
    (alpha, gamma, beta), (K00, K10, K11) = duals, kernels
    x_hat = K10.T @ alpha + K00.T @ beta
    return x_hat, K11.T @ alpha - K10.T @ beta, -state_kernel(x_hat[rows], x, s_x) @ (alpha + gamma)


def lssvm(t, x, f, tuning, times, keep=slice(None)):
    duals = solve_dual(time_blocks(t, tuning), x, f, tuning[3], keep)
    return read_dual(duals, time_kernels(t, times, tuning[0]), x, tuning[3])


def lssvm_primal(t, x, f, tuning):
    """x̂, x̂' and f̂ at the samples, by least squares over explicit feature maps."""
    s, epsilon, c, s_x, tau = tuning
    N, h = len(t), np.linspace(0.2, 1, len(t))[:, None]

    def features(gram):
        values, vectors = np.linalg.eigh(gram)
        return vectors * np.sqrt(np.maximum(values, 0))

    K00, S, K11 = time_kernels(t, t, s)
    phi, slope = np.split(features(np.block([[K00, S.T], [S, K11]])), 2)
    psi, zero = features(state_kernel(x, x, s_x)), np.zeros((N, N))
    terms = [  # over the unknowns (w, w_k, gu)
        (np.eye(4 * N), np.zeros((4 * N, x.shape[1])), 1),
        (np.hstack([slope, -psi, -np.eye(N)]), 0 * x, c * h),
        (np.hstack([phi, zero, zero]), x, epsilon * h),
        (np.hstack([zero, zero, psi, zero]), f, tau * h),
    ]
    A, y = (np.vstack([np.sqrt(term[2]) * term[i] for term in terms]) for i in (0, 1))
    w = np.linalg.lstsq(A, y)[0]
    return phi @ w[: 2 * N], slope @ w[: 2 * N], psi @ w[2 * N : 3 * N]


def elm_hidden(scaled, row, dimensions, delays, W):
    V = [
        scaled[row - tap * delay, column]
        for column, (m, delay) in enumerate(zip(dimensions, delays, strict=True))
        for tap in range(m)
    ]
    return expit(np.transpose(V) @ W[:-1] + W[-1])


def elm_readout(scaled, rows, dimensions, delays, W):
    return np.linalg.pinv(elm_hidden(scaled, rows, dimensions, delays, W)) @ scaled[rows + 1]


def elm_forecast(past, horizon, dimensions, delays, W, beta, plan=None):
    """Each forecast is appended to the scaled rows, with the planned inputs in its last columns."""
    path = np.vstack([past, np.zeros((horizon, past.shape[1]))])
    for h in range(horizon):
        row = len(past) + h
        path[row] = elm_hidden(path, row - 1, dimensions, delays, W) @ beta
        if plan is not None:
            path[row, -plan.shape[1] :] = plan[h]
    return path[len(past) :]
