"""Tells f(x) from g(x)u. What the user supplies decides how.

known/      f is supplied, and g·u is the derivative of what it leaves unexplained.
identify/   f is not supplied: a search fits a model in weak form, then by maximum likelihood.
track/      An extended Kalman filter (the observer) follows that model along the stream.
"""

import numpy as np

from streamer.arrays import EMPTY_3D
from streamer.errors import SettingsError
from streamer.models.contract import Member, PythonTermEstimator, Setup, TermEstimator
from streamer.models.dynamics.known.estimator import KnownF, KnownFormula
from streamer.models.dynamics.known.formula import Formula
from streamer.models.dynamics.track.estimator import LearntPlant
from streamer.models.history import History
from streamer.settings import Settings


def build(setup: Setup) -> TermEstimator:
    """Return the term estimator for a stream. Where it can forecast, it is a member as well."""
    settings = setup.settings
    if settings.known_f is not None:
        return KnownFormula(setup, Formula(settings.known_f, setup.channels))
    if setup.has_f:
        return KnownF(setup)
    delays = settings.input_delay
    if setup.inputs and delays is not None and len(delays) not in (1, len(setup.inputs)):
        raise SettingsError(
            f"input_delay has {len(delays)} values, and the inputs are "
            f"{', '.join(map(repr, setup.inputs))}. Give one delay for all, or one for each."
        )
    return LearntPlant(setup)


def warm_up(settings: Settings) -> None:
    """Compile every kernel that a stream so set can reach, however long it would take to."""
    rows = np.arange(500)
    x, u, t = np.zeros((500, 1)), np.random.default_rng(0).normal(size=(500, 1)), rows.astype(float)
    for k in rows[1:]:
        x[k] = x[k - 1] + 0.1 * (u[k - 1] - np.tanh(3 * x[k - 1]))
    formula = settings.known_f and ("-x",)
    history = History(1, 1, len(rows))
    drift = Formula(formula, "x")(x, t) if formula else -x
    history.append(np.hstack([x, u]), drift, t, rows, rows + 1)
    history.count = len(rows)
    for has_f in (True,) if formula else (True, False):
        model = build(Setup(("x",), ("u",), Settings(known_f=formula, averaging=1), has_f))
        if job := model.tick(history, []):
            model.adopt(job.run(), history, [])
        if isinstance(model, Member):
            model.forecast(history, rows[-1:], EMPTY_3D, np.empty((1, 1, 1, 1)))
        if isinstance(model, PythonTermEstimator):
            model.split(history, rows[-1:])
