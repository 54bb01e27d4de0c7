import numpy as np
import pytest
from numpy.testing import assert_allclose

from sims import simulate
from streamer.errors import StreamerError
from streamer.kernels.papers.lssvm import Tuning
from streamer.models.papers.lssvm import ScaledWindow, fit_lssvm, leave_one_out
from tests.naive import papers as naive

TUNING = Tuning(0.3, 1e4, 3.0, 1.5, 1e3)


def window(N=12):
    """Uneven, and already in the model's units."""
    random = np.random.default_rng(N)
    x, f = random.normal(size=(2, N, 2)).cumsum(axis=1)
    t = np.r_[-1, np.sort(random.uniform(-1, 0, N - 2)), 0]
    return ScaledWindow(t, (x - x.mean(axis=0)) / x.std(axis=0), f)


def test_the_dual_solves_the_papers_primal_problem():
    t, x, f = window()
    fit = fit_lssvm(t, x, f, tuning=TUNING)
    found = fit.x(t), fit.derivative(t), fit.f_at(x)
    assert_allclose(found, naive.lssvm_primal(t, x, f, TUNING), atol=1e-6)


@pytest.mark.parametrize("with_f", [True, False])
def test_leave_one_out_equals_refitting_without_each_sample(with_f):
    t, x, f = window()
    errors = leave_one_out(ScaledWindow(t, x, f if with_f else None), TUNING)
    for i in range(12):
        keep = [j for j in range(0 if with_f else 24, 36) if j % 12 != i]
        alpha, gamma, _ = naive.solve_dual(naive.time_blocks(t, TUNING), x, f, 1.5, keep)
        assert_allclose(errors[0, i], x[i] - naive.lssvm(t, x, f, TUNING, t, keep)[0][i], atol=1e-7)
        if with_f:
            f_hat = -naive.state_kernel(x, x, 1.5)[i] @ (alpha + gamma)
            assert_allclose(errors[1, i], f[i] - f_hat, atol=1e-7)


@pytest.mark.parametrize("name", ["riccati", "affine"])
@pytest.mark.parametrize("uneven", [False, True])
def test_the_papers_examples_are_recovered_between_the_samples(name, uneven):
    s = simulate(name, 391)
    rows = np.arange(0, 391, 10)
    rows[1:-1] += uneven * np.random.default_rng(0).integers(-4, 5, 38)
    fit = fit_lssvm(s.t[rows], s.x[rows], s.f[rows])
    assert np.square(fit.x(s.t) - s.x).mean(axis=0).max() < 1e-12
    assert np.square(fit.gu(s.t) - s.gu).mean(axis=0).max() < 1e-8


def test_units_offsets_and_unix_times_change_nothing():
    t, x, f = window()
    t, size = np.round(t * 1024) / 1024, np.array([1e-6, 1e3])
    plain = fit_lssvm(t, x, f, tuning=TUNING)
    other = fit_lssvm(1.7e9 + 64 * t, (x + 50) * size, f * size / 64, tuning=TUNING)
    assert_allclose(other.gu(1.7e9 - 16) * 64 / size, plain.gu(-0.25), rtol=1e-6)


def test_without_f_there_is_a_trajectory_and_no_split():
    t = np.linspace(0, 6, 30)
    fit = fit_lssvm(t, np.sin(t))
    assert_allclose(fit.derivative(1.234), [np.cos(1.234)], atol=1e-5)
    with pytest.raises(StreamerError, match="without samples of f"):
        fit.gu(1.0)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((range(8), range(9)), "8 times"),
        ((range(8), range(8), np.ones((8, 2))), "shape of x"),
        ((range(3), range(3)), "6 to 500 rows"),
        ((range(501), range(501)), "6 to 500 rows"),
        (([0, 1, 2, 2, 3, 4], range(6)), "from row 2"),
    ],
)
def test_mistakes_are_named(arguments, words):
    with pytest.raises(StreamerError, match=words):
        fit_lssvm(*arguments)
