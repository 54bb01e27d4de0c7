"""The forecasters that a user would pick instead, behind one streaming interface.

Rows reach a peer one at a time, so it cannot see the future. Recursive peers hold u at its last
value; direct peers learn each horizon separately and need no future u.
"""

from collections.abc import Callable
from functools import cache, partial
from itertools import product
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray
from reservoirpy import nodes
from river import linear_model, time_series
from sklearn.kernel_ridge import KernelRidge
from sysidentpy.basis_function import Polynomial
from sysidentpy.model_structure_selection import FROLS
from sysidentpy.parameter_estimation import LeastSquares

from benchmarks.protocol import HORIZONS, LONGEST, MAX_ROWS, Case, nrmse, scored_origins

Array = NDArray[np.float64]


class Peer(Protocol):
    """A streaming forecaster. A row is the ny outputs followed by the inputs."""

    def learn(self, row: Array) -> None: ...

    def forecast(self, steps: int) -> Array: ...


class Persistence:
    def __init__(self, ny: int) -> None:
        self.ny = ny

    def learn(self, row: Array) -> None:
        self.last = row[: self.ny]

    def forecast(self, steps: int) -> Array:
        return np.tile(self.last, (steps, 1))


class Lags:
    """A delay line with the step/state interface of a reservoirpy node."""

    def __init__(self, lags: int) -> None:
        self.lags, self.state = lags, np.empty(0)

    def step(self, row: Array) -> Array:
        past = self.state if self.state.size else np.tile(row, self.lags)
        self.state = np.concatenate([row, past[: -row.size]])
        return self.state


class Recursive:
    """Features, and a readout of the next increment that learns from every row."""

    def __init__(self, ny: int, features: Any, readout: Any) -> None:
        self.ny, self.features, self.readout = ny, features, readout
        self.rows: list[Array] = []
        self.xs: list[Array] = []

    def encode(self, row: Array) -> Array:
        x = self.features.step(row)
        return x if isinstance(self.features, Lags) else np.concatenate([row, x])

    def learn(self, row: Array) -> None:
        if self.rows:
            self.update((row - self.rows[-1])[: self.ny])
        self.rows.append(row)
        self.xs.append(self.encode(row))

    def update(self, increment: Array) -> None:
        self.readout.partial_fit(self.xs[-1][None], increment[None])

    def predict(self, x: Array) -> Array:
        if isinstance(self.readout, nodes.RLS | nodes.Ridge):
            return np.asarray(self.readout.step(x))
        return np.ravel(self.readout.predict(x[None]))

    def forecast(self, steps: int) -> Array:
        state, row, x = self.features.state, self.rows[-1].copy(), self.xs[-1]
        path = np.empty((steps, self.ny))
        for k in range(steps):
            row[: self.ny] += self.predict(x)
            path[k] = row[: self.ny]
            if k + 1 < steps:
                x = self.encode(row)
        self.features.state = state
        return path


class Refit(Recursive):
    """The same, with a batch readout refitted on a sliding window every few rows."""

    def __init__(
        self,
        ny: int,
        features: Any,
        make: Callable[[], Any],
        *,
        direct: bool,
        window: int = MAX_ROWS,
        every: int = 100,
    ) -> None:
        super().__init__(ny, features, None)
        self.make, self.direct, self.window, self.every = make, direct, window, every
        self.due = 0

    def update(self, increment: Array) -> None:
        self.due -= 1

    def forecast(self, steps: int) -> Array:
        if self.due <= 0:
            lead = steps if self.direct else 1
            x = np.array(self.xs[-self.window - lead : -lead])
            y = np.array(self.rows[-len(x) - lead :])[:, : self.ny]
            moves = [y[k : k + len(x)] - y[: len(x)] for k in range(1, lead + 1)]
            self.readout, self.due = self.make(), self.every
            self.readout.fit(x, np.hstack(moves))
        if not self.direct:
            return super().forecast(steps)
        return self.rows[-1][: self.ny] + self.predict(self.xs[-1]).reshape(steps, -1)


class RLS:
    """Textbook recursive least squares with an intercept and a shared covariance."""

    def __init__(self, forget: float) -> None:
        self.forget, self.w = forget, np.empty(0)

    def partial_fit(self, x: Array, y: Array) -> None:
        a = np.append(x, 1.0)
        if not self.w.size:
            self.w, self.p = np.zeros((a.size, y.size)), 1e4 * np.eye(a.size)
        pa = self.p @ a
        scale = self.forget + a @ pa
        self.w += np.outer(pa / scale, y - a @ self.w)
        self.p = (self.p - np.outer(pa, pa) / scale) / self.forget

    def predict(self, x: Array) -> Array:
        return np.asarray(x @ self.w[:-1] + self.w[-1])


class Analog:
    """Simplex-weighted futures of the k nearest delay vectors; k=1 is parroting."""

    def __init__(self, ny: int, lags: int, k: int, delta: bool) -> None:
        self.ny, self.lags, self.k, self.delta, self.n = ny, Lags(lags), k, delta, 0

    def learn(self, row: Array) -> None:
        x = self.lags.step(row)
        if not self.n:
            self.xs = np.empty((MAX_ROWS, x.size))
        self.xs[self.n] = x
        self.n += 1

    def forecast(self, steps: int) -> Array:
        gap = self.xs[: self.n - steps] - self.xs[self.n - 1]
        distance = np.sqrt(np.einsum("ij,ij->i", gap, gap))
        near = np.argpartition(distance, self.k)[: self.k]
        weight = np.exp(-distance[near] / max(distance[near].min(), 1e-6))
        y = self.xs[:, : self.ny]
        paths = y[near[:, None] + np.arange(1, steps + 1)]
        if self.delta:
            paths += (y[self.n - 1] - y[near])[:, None]
        return np.tensordot(weight / weight.sum(), paths, 1)


class Snarimax:
    """One river model per output (it is univariate); past inputs are exogenous."""

    def __init__(self, ny: int, p: int, d: int, bayes: bool) -> None:
        self.ny, self.inputs = ny, Lags(p)
        self.x = {"u0": 1.0}  # u0 is the intercept
        make = partial(linear_model.BayesianLinearRegression, alpha=1e-4, beta=1)
        self.models = [
            time_series.SNARIMAX(p, d, 0, regressor=make() if bayes else None) for _ in range(ny)
        ]

    def exogenous(self) -> dict[str, float]:
        past = self.inputs.step(self.u).tolist() if self.u.size else []
        return {f"u{i}": value for i, value in enumerate([1.0, *past])}

    def learn(self, row: Array) -> None:
        for model, y in zip(self.models, row.tolist(), strict=False):
            model.learn_one(y, self.x)
        self.u = row[self.ny :]
        self.x = self.exogenous()

    def forecast(self, steps: int) -> Array:
        state = self.inputs.state
        xs = [self.x, *(self.exogenous() for _ in range(steps - 1))]
        self.inputs.state = state
        return np.array([model.forecast(steps, xs) for model in self.models]).T


class Narx:
    """One sysidentpy FROLS polynomial model per output, refitted every few rows."""

    def __init__(self, ny: int, lags: int, degree: int, every: int = 500) -> None:
        self.ny, self.lags, self.degree, self.every = ny, lags, degree, every
        self.rows: list[Array] = []
        self.due = 0

    def learn(self, row: Array) -> None:
        self.rows.append(row)
        self.due -= 1

    def fit(self, y: Array, u: Array) -> Any:
        nu, lags = u.shape[1], list(range(1, self.lags + 1))
        model = FROLS(
            ylag=self.lags,
            xlag=[lags] * nu if nu > 1 else self.lags,
            order_selection=False,
            n_terms=min(15, self.lags * (1 + nu) * 2),
            basis_function=Polynomial(self.degree),
            estimator=LeastSquares(),
            model_type="NARMAX" if nu else "NAR",
        )
        return model.fit(X=u if nu else None, y=y)

    def forecast(self, steps: int) -> Array:
        if self.due <= 0:
            z = np.array(self.rows[-2000:])
            self.models = [self.fit(z[:, [j]], z[:, self.ny :]) for j in range(self.ny)]
            self.due = min(self.every, len(z) // 4)
        z = np.array(self.rows[-self.lags :] + self.rows[-1:] * steps)
        u = z[:, self.ny :] if z.shape[1] > self.ny else None
        paths = [
            model.predict(X=u, y=z[: self.lags, [j]], forecast_horizon=steps)
            for j, model in enumerate(self.models)
        ]
        return np.hstack(paths)[-steps:]


def reservoir(units: int, leak: float, gain: float) -> Any:
    bias = np.random.default_rng(0).uniform(-1, 1, units)
    return nodes.Reservoir(units, leak, 0.9, gain, input_connectivity=1.0, bias=bias, seed=0)


def arx_rls(ny: int, lags: int, forget: float) -> Peer:
    return Recursive(ny, Lags(lags), RLS(forget))


def arx_direct(ny: int, lags: int, ridge: float) -> Peer:
    return Refit(ny, Lags(lags), partial(nodes.Ridge, ridge), direct=True)


def esn_rls(ny: int, leak: float, gain: float) -> Peer:
    return Recursive(ny, reservoir(100, leak, gain), nodes.RLS(alpha=1e-3))


def esn_direct(ny: int, leak: float, gain: float, ridge: float) -> Peer:
    readout = partial(nodes.Ridge, ridge)
    return Refit(ny, reservoir(300, leak, gain), readout, direct=True, every=250)


def nvar(ny: int, delay: int, order: int, ridge: float, every: int = 250) -> Peer:
    readout = partial(nodes.Ridge, ridge)
    return Refit(ny, nodes.NVAR(delay, order), readout, direct=False, every=every)


def krr_direct(ny: int, lags: int, gamma: float, ridge: float, window: int) -> Peer:
    readout = partial(KernelRidge, ridge, kernel="rbf", gamma=gamma / lags)
    return Refit(ny, Lags(lags), readout, direct=True, window=window, every=window // 10)


def grid(**axes: tuple[float, ...]) -> list[dict[str, float]]:
    return [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]


KERNEL = {"lags": (4, 16), "gamma": (0.03, 1), "ridge": (1e-5, 1e-2)}
PEERS: dict[str, tuple[Callable[..., Peer], list[dict[str, float]]]] = {
    "persistence": (Persistence, grid()),
    "arx_rls": (arx_rls, grid(lags=(4, 12, 32), forget=(1, 0.998))),
    "arx_direct": (arx_direct, grid(lags=(4, 12, 32), ridge=(1e-5, 1))),
    "river_sgd": (partial(Snarimax, bayes=False), grid(p=(4, 12), d=(0, 1))),
    "river_bayes": (partial(Snarimax, bayes=True), grid(p=(4, 12, 32), d=(0, 1))),
    "esn_rls": (esn_rls, grid(leak=(0.3, 1), gain=(0.1, 0.5))),
    "esn_direct": (esn_direct, grid(leak=(0.3, 1), gain=(0.1, 0.5), ridge=(1e-5, 0.1))),
    "nvar": (nvar, grid(delay=(4,), order=(2, 3), ridge=(1e-4, 1))),
    "sysidentpy": (Narx, grid(lags=(3,), degree=(2, 3)) + grid(lags=(8,), degree=(2,))),
    "analog": (Analog, grid(lags=(4, 12, 32), k=(1, 6), delta=(False, True))),
    "krr100_direct": (partial(krr_direct, window=100), grid(**KERNEL)),
    "krr1000_direct": (partial(krr_direct, window=1000), grid(**KERNEL)),
}


def tuned_nrmse(name: str, case: Case) -> list[float]:
    """Pick the peer's settings per horizon on the first half, then score them on the second."""
    make, settings = PEERS[name]
    mean, spread = case.rows[: len(case.rows) // 4].mean(0), case.rows[: len(case.rows) // 4].std(0)
    spread = np.where(spread > 0, spread, 1)
    rows, ny = (case.rows - mean) / spread, case.truth.shape[1]
    truth = (case.truth - mean[:ny]) / spread[:ny]

    def run(setting: dict[str, float], target: Array, stride: int | None = None) -> Array:
        peer, origins, paths = make(ny, **setting), scored_origins(len(target), stride), []
        try:
            for i, row in enumerate(rows[: len(target)]):
                peer.learn(row)
                if i in origins:
                    paths.append(peer.forecast(LONGEST))
        except (OverflowError, np.linalg.LinAlgError):
            return np.full(len(HORIZONS), np.inf)
        return nrmse(np.array(paths), origins, target)

    trials = [run(setting, truth[: len(rows) // 2], 5) for setting in settings]
    final = cache(lambda i: run(settings[i], truth))
    return [float(final(best)[j]) for j, best in enumerate(np.argmin(trials, axis=0))]
