import numpy as np
import pytest
from numpy.testing import assert_allclose

from streamer.kernels.blend.combine import settle_disputes
from streamer.kernels.blend.weights import LOSS_COUNT, error_with_only, new_weighting, reweigh

EVERYONE = 0b11111  # persistence and four members


@pytest.mark.parametrize("awake", [EVERYONE, 0b00111, 0b10001, 0b00001])
def test_the_error_foreseen_is_that_of_the_weights_shared_among_the_awake(awake):
    rng = np.random.default_rng(0)
    errors = rng.normal(size=(500, 5)) * [3, 1, 1.2, 1.5, 2] + rng.normal(size=(500, 1))
    weighting = new_weighting(1, 1, 5)
    weighting.loss[0, :5, :5], weighting.cell[0, LOSS_COUNT] = errors.T @ errors, 500

    foreseen = error_with_only(weighting, np.zeros(1, np.int64), awake)
    for _ in range(3):
        reweigh(weighting, awake)

    weights = weighting.weight[:5, 0]
    assert weights[awake >> np.arange(5) & 1 == 0].sum() < 1e-12
    assert_allclose(foreseen, np.log(np.linalg.norm(errors @ weights)), atol=1e-9)
    assert foreseen >= error_with_only(weighting, np.zeros(1, np.int64), EVERYONE) - 1e-3


@pytest.mark.parametrize(
    ("forecasts", "expected"),
    [
        ([5.0, 1.001, 0.998, 1.003], 1.001),  # the leader runs wild
        ([1.0, 9.0, 1.002, 0.997], 1.0),  # a lesser member does
        ([1.0, 9.0, -4.0, 3.0], 1.0),  # all do, each in its own way
    ],
)
def test_a_leader_is_overruled_only_by_members_that_agree(forecasts, expected):
    squares, votes = np.array([[1, 1e-8, 1e-6, 4e-6, 9e-6]]).T, np.array([0, 1, 1, 1, 1.0])
    paths, mean = np.array([0, *forecasts]).reshape(5, 1, 1), np.array(forecasts[:1])

    settle_disputes(squares, votes, paths, 0, mean)

    assert mean[0] == pytest.approx(expected, abs=1e-6)
