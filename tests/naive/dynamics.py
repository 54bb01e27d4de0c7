"""Slow and obvious versions of the kernels behind f and g·u."""

import numpy as np

from streamer.kernels.dynamics.field import BALL, BELL, DRAG, SINE, TANH, Field, Scaling


def random_field(channels, order, inputs, seed=0, substeps=1):
    """A gentle, stable field with every kind of atom, and a wiring for it."""
    random, n = np.random.default_rng(seed), channels * order
    first = 1 + n + inputs
    atoms = np.array([(kind, random.integers(n)) for kind in (BELL, BALL, SINE, TANH, DRAG)])
    terms, weights = [], []
    for state in range(n - channels, n):
        own = [(1 + state, 0, 0, 0), (*random.integers(0, 1 + n, 3), 0)]
        own += [(first + a, 0, 0, 0) for a in range(len(atoms))]
        own += [(random.integers(1 + n), 0, 0, 1 + n + i) for i in range(inputs)]
        terms += [(state, *factors) for factors in own]
        weights += [-0.2, *random.normal(0, 0.01, len(own) - 1)]
    shapes, rates = random.uniform(0.3, 1, (len(atoms), 2 + n)), np.full(n - channels, 0.1)
    field = Field(n, inputs, atoms, shapes, np.array(terms), np.array(weights), rates, substeps)
    offset, scale = random.normal(size=n + inputs), random.uniform(1, 2, n + inputs)
    offset[channels:n] = 0
    return field, Scaling(offset, scale, np.arange(inputs) * 2, seed % 2 == 1)


def terms(field, z, v):
    table = [1.0, *z, *v]
    for (kind, i), (gain, shift, *centre) in zip(field.atoms, field.shapes, strict=True):
        s = gain * z[i] + shift
        ball = np.exp(-gain * np.sum((z - np.array(centre)) ** 2))
        kinds = {BELL: np.exp(-s * s), BALL: ball, SINE: np.sin(s), TANH: np.tanh(s)}
        table.append(kinds.get(kind, s * abs(s)))
    return np.array(table)[field.terms[:, 1:]].prod(axis=1)


def slope(field, z, v):
    out = np.bincount(field.terms[:, 0], field.weights * terms(field, z, v), field.states)
    out[: len(field.rates)] = field.rates * z[len(field.rates) :][: len(field.rates)]
    return out


def step(field, scaling, z, u, k):
    """From row k − 1 to row k, given every row of the inputs u."""
    v = (u - scaling.offset[field.states :]) / scaling.scale[field.states :]
    cubics = [
        np.polyfit([-2, -1, 0, 1], v[k - delay - 3 : k - delay + 1, i], 3)
        for i, delay in enumerate(scaling.delays)
    ]

    def at(z, s):
        return slope(field, z, [np.polyval(cubic, s * scaling.smooth) for cubic in cubics])

    h = 1 / field.substeps
    for s in np.arange(field.substeps) * h:
        a = at(z, s)
        b = at(z + h / 2 * a, s + h / 2)
        c = at(z + h / 2 * b, s + h / 2)
        z = z + h / 6 * (a + 2 * b + 2 * c + at(z + h * c, s + h))
    return z


def kalman(field, scaling, noise, values, start):
    """The states, and the whitened errors, of a textbook extended Kalman filter."""
    n, m = field.states, len(noise.sensor)
    y = (values[:, :m] - scaling.offset[:m]) / scaling.scale[:m]
    z, P = np.append(y[start], np.zeros(n - m)), np.diag([*noise.sensor, *np.ones(n - m)])
    Q = np.diag(noise.process)
    if n > m:
        c = field.rates
        Q = np.block([[Q * c**2 / 3, Q * c / 2], [Q * c / 2, Q]])
    states, errors = [z], [np.zeros(m)]
    for k in range(start + 1, len(values)):
        ahead = step(field, scaling, z, values[:, m:], k)
        nudges = np.sqrt(P.diagonal()).clip(1e-6, 0.02)
        moved = [step(field, scaling, z + nudge, values[:, m:], k) for nudge in np.diag(nudges)]
        A = (moved - ahead).T / nudges
        P = A @ P @ A.T + Q
        S = P[:m, :m] + np.diag(noise.sensor)
        gain = P[:, :m] @ np.linalg.inv(S)
        z, P = ahead + gain @ (y[k] - ahead[:m]), P - gain @ P[:m]
        states.append(z)
        errors.append(np.linalg.solve(np.linalg.cholesky(S), y[k] - ahead[:m]))
    return np.array(states), np.array(errors)


def best_subset(A, y, price):
    """The columns that minimise rows·ln(RSS) + price, by trying every subset."""

    def cost(inside):
        left = y - A[:, inside] @ np.linalg.lstsq(A[:, inside], y)[0]
        return len(y) * np.log(left @ left) + price[inside].sum()

    subsets = (np.arange(2 ** A.shape[1])[:, None] >> np.arange(A.shape[1])) % 2 == 1
    return min(subsets, key=cost)
