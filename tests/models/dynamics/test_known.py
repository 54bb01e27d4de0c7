import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sims import simulate
from streamer.errors import StreamerError
from streamer.models.dynamics.known import filters
from tests.models.dynamics.hosting import nrmse, run

DUFFING = ["x2", "x1 - x1^3 - 0.3*x2"]


@pytest.mark.parametrize("size", filters.SIZES)
def test_the_quintic_splines_filters_are_exact_on_a_parabola(size):
    t = -np.arange(size)
    y = 2 + 3 * t + 0.5 * t**2

    readings = filters.bank(size).taps[-5] @ -np.diff(y)

    assert_allclose(readings, [3.5, 3, 3 - filters.SETTLE, 0], atol=1e-8)


@pytest.mark.parametrize(("noise", "limit"), [(0.0, 1e-3), (0.01, 0.03)])
def test_settled_gu_on_driven_duffing(noise, limit):
    data = simulate("duffing", 3_000, noise=noise, seed=2)

    _, out = run(data.x, known_f=DUFFING, dt=data.dt)

    assert set(out.split[20:]) == {"known-f"}
    assert nrmse(out.gu_settled[200:, 1], data.gu[195:-5, 1]) < limit
    assert nrmse(out.gu[200:, 1], data.gu[200:, 1]) < 4 * limit


def test_the_stated_sd_is_the_size_of_the_error():
    data = simulate("duffing", 3_000, noise=0.01, seed=1)

    _, out = run(data.x, known_f=DUFFING, dt=data.dt)

    assert np.std(((out.gu - data.gu) / out.gu_sd)[500:, 1]) == pytest.approx(1, abs=0.3)


def test_samples_of_f_give_the_same_as_its_formula():
    data = simulate("duffing", 400)

    by_formula = run(data.x, known_f=DUFFING, dt=data.dt)[1]

    assert_allclose(run(data.x, f=data.f, dt=data.dt)[1].gu, by_formula.gu, atol=1e-4)


def test_a_formula_forecasts_and_may_depend_on_time():
    data = simulate("duffing", 1_200, u=lambda t: 0.4 * np.cos(1.3 * t) + 0.3 * np.sin(0.7 * t))
    formulas = ["x2", DUFFING[1] + " + 0.4*cos(1.3*t)"]

    _, out = run(data.x, known_f=formulas, dt=data.dt, members=True)

    assert nrmse(out.gu[600:, 1], 0.3 * np.sin(0.7 * data.t[600:])) < 1e-3
    assert nrmse(out.members["known-f"][600:-20, 19], data.x[620:]) < 2e-3


def test_nothing_is_read_across_a_row_with_no_f():
    data = simulate("duffing", 700)
    f = data.f.copy()
    f[600, 1] = np.nan

    _, out = run(data.x, f=f, dt=data.dt)

    assert_array_equal(np.flatnonzero(out.split[100:] == "warming") + 100, np.arange(600, 609))
    assert np.isnan(out.gu[600:609]).all()
    assert_allclose(out.gu[609:], data.gu[609:], atol=0.01)


def test_the_equations_are_the_users_own_and_there_is_no_plant():
    stream, _ = run(simulate("duffing", 50).x, known_f=DUFFING)

    assert "x2' = x1 - x1^3 - 0.3*x2 + g·u" in str(stream.equations())
    with pytest.raises(StreamerError, match="f was supplied"):
        stream.plant()
