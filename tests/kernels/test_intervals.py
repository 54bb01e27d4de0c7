import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose

from streamer.kernels.blend import intervals
from streamer.kernels.blend.intervals import (
    OUTLOOK_ROWS,
    PRIOR,
    PRIOR_ORIGINS,
    THETA,
    new_intervals,
)
from tests.naive import blend as naive


@numba.njit
def regress(fitted, clues, targets):
    """Add outcomes (origins, horizon), and sweep until the equations are solved."""
    sums = fitted.regression[0]
    for k in range(len(clues)):
        for h in range(targets.shape[1]):
            intervals._add_outcome(
                sums, clues[k], h, targets[k, h], (h + 1) ** -0.5, 1 + 3 / (h + 1)
            )
    for _ in range(500):
        intervals.refit_intervals(fitted)


def test_the_regression_is_a_ridge_fit_that_all_horizons_share():
    rng, horizon = np.random.default_rng(0), 4
    clues, targets = rng.normal(size=(200, OUTLOOK_ROWS, horizon)), rng.normal(size=(200, horizon))
    fitted = new_intervals(horizon, 1, 0.9)

    regress(fitted, clues, targets + clues[:, 2])

    near = np.tile(np.arange(1, horizon + 1) ** -0.5, 200)
    rows = clues[:, :8].transpose(0, 2, 1).reshape(-1, 8)
    expected = naive.ridge_towards(
        PRIOR.ravel(),
        PRIOR_ORIGINS * np.repeat([horizon, horizon**0.5], 8),
        np.hstack([rows, near[:, None] * rows]),
        1 + 3 * near**2,
        (targets + clues[:, 2]).ravel(),
    ).reshape(2, 8)
    assert_allclose(fitted.regression[0, THETA : THETA + 2], expected, atol=1e-8)
    assert_allclose(fitted.theta.T, expected[0] + near[:horizon, None] * expected[1], atol=1e-8)


@pytest.mark.parametrize("x", np.geomspace(1e-200, 6e4, 9))
def test_the_quick_logarithm_is_close_and_has_an_exact_inverse(x):
    assert intervals._log2(x) == pytest.approx(np.log2(x), abs=0.09)
    assert intervals._exp2(intervals._log2(x)) == pytest.approx(x, rel=1e-9)
