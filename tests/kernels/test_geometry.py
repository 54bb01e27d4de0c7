import numpy as np
import pytest
from numpy.testing import assert_allclose

from streamer.kernels.dynamics.geometry import farthest_points, filter_at


def test_each_chosen_point_is_the_farthest_from_those_before():
    points = np.random.default_rng(0).normal(size=(100, 3))
    distances = np.linalg.norm(points[:, None] - points, axis=2)

    chosen, cover = farthest_points(points.T.copy(), 9)

    assert [distances[chosen[:k]].min(axis=0).argmax() for k in range(1, 9)] == list(chosen[1:])
    assert cover == pytest.approx(distances[chosen].min(axis=0).max())


def test_filtering_equals_correlation():
    random = np.random.default_rng(0)
    series, taps, starts = random.normal(size=(50, 2)), random.normal(size=7), np.array([0, 9, 43])

    assert_allclose(filter_at(series, taps, starts)[:, 1], np.correlate(series[:, 1], taps)[starts])
