import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sims import simulate
from streamer.errors import StreamerError
from streamer.kernels.papers.ccelm import forecast_recursive
from streamer.models.papers.ccelm import ElmReadout, fit_ccelm, mutative_search
from tests.naive import papers as naive

EMBEDDING = (3, 2, 1), (4, 2, 1)


@pytest.fixture(scope="module")
def x():
    s = simulate("duffing", 600, noise=0.01)
    return np.c_[s.x, s.u]


@pytest.fixture(scope="module")
def fit(x):
    return fit_ccelm(x, dimension=EMBEDDING[0], delay=EMBEDDING[1], hidden_units=13)


@pytest.mark.parametrize("planned", [False, True])
def test_forecasts_equal_a_pseudo_inverse_elm_run_on_its_own_output(x, fit, planned):
    net, out = fit.network, np.empty((1, 12, 2))
    scaled, W = (x - x.min(axis=0)) / np.ptp(x, axis=0), net.W[:, :13]
    plans = x[None, 301:313, 2:].copy() if planned else np.empty((0, 0, 0))

    forecast_recursive(net, x, np.array([300]), plans, out)

    beta = naive.elm_readout(scaled, np.arange(8, 599), *EMBEDDING, W)
    plan = scaled[301:313, 2:] if planned else None
    path = naive.elm_forecast(scaled[:301], 12, *EMBEDDING, W, beta, plan)
    assert np.abs(W).max() <= 1
    assert_allclose(out[0], (x.min(axis=0) + np.ptp(x, axis=0) * path)[:, :2], atol=1e-5)


def test_a_forecast_uses_no_later_row(x, fit):
    assert_array_equal(fit.forecast(x[:50], 5), fit.forecast(x, 5)[:50])


def test_the_search_closes_in_on_a_minimum_and_stays_in_its_box():
    goal, tried = np.array([[0.7, -0.95]]), []

    def solve(z):
        tried.append(z)
        return ElmReadout(np.ones(1), float(np.linalg.norm(z - goal)))

    found, _ = mutative_search(solve, (1, 2), seed=0, rounds=8)
    assert_allclose(found, goal, atol=0.02)
    assert np.abs(tried).max() <= 1 and len(tried) <= 161


def test_between_equal_errors_the_search_keeps_the_smaller_readout():
    found, _ = mutative_search(lambda z: ElmReadout(z, 1.0), (1, 2), seed=0, rounds=8)
    assert np.abs(found).max() < 0.05


def test_the_papers_first_result_is_reproduced_and_the_search_helps():
    x = simulate("rossler", 16_000, dt=0.01).x[10_000:, 0]

    def nmse(**options):
        fit = fit_ccelm(x[:5000], dimension=6, delay=17, hidden_units=20, **options)
        return np.mean((fit.forecast(x)[4999:-1, 0, 0] - x[5000:]) ** 2) / x.var()

    searched, plain = (np.median([nmse(seed=i, search=s) for i in range(3)]) for s in (True, False))
    assert searched < min(4 * 1.9e-8, plain)


@pytest.mark.parametrize(
    ("x", "options", "words"),
    [
        (np.ones(10), {}, "more than 16 rows"),
        ([*range(50), np.nan], {}, "row 50"),
        ("text", {}, "array of numbers"),
        (np.ones(50), {"dimension": 6, "delay": 17}, "spans 85 rows"),
        (np.ones((50, 3)), {"delay": (1, 2)}, "each of the 3"),
        (np.ones(50), {"hidden_units": 0}, "hidden_units"),
    ],
)
def test_mistakes_are_named(x, options, words):
    with pytest.raises(StreamerError, match=words):
        fit_ccelm(x, **options)
