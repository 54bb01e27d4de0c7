import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from streamer.kernels.dynamics.field import simulate, tabulate
from tests.naive import dynamics as naive

HORIZON, ROWS = 6, 40


def test_terms_equal_the_naive_ones_far_from_the_origin_too():
    field, _ = naive.random_field(3, 1, 2)
    points = np.random.default_rng(0).normal(size=(21, 5)) * np.logspace(-2, 2, 21)[:, None]

    expected = [naive.terms(field, point[:3], point[3:]) for point in points]

    assert_allclose(tabulate(field, points), expected, rtol=1e-8, atol=1e-8)


def paths(field, scaling, channels, origins, plans, bounds=(-np.inf, np.inf)):
    """From random states and inputs, which are returned too. Unplanned inputs are halved."""
    random = np.random.default_rng(1)
    values, trail = random.normal(size=(ROWS, channels + 2)), random.normal(size=(ROWS, 1, 8))
    out, halving = np.empty((len(origins), HORIZON, channels)), np.full((2, 2, 2), [0.5, 0])
    limits = np.outer(bounds, np.ones(field.states))
    provenance, asked = np.zeros(values.shape, np.uint8), 1 + 0 * origins
    simulate(
        field, scaling, halving, limits, trail, values, provenance, 0, origins, asked, plans, out
    )
    return out, trail[:, 0, : field.states], values[:, channels:]


@pytest.mark.parametrize("planned", [False, True])
@pytest.mark.parametrize(("channels", "order", "seed", "substeps"), [(3, 1, 0, 1), (2, 2, 1, 2)])
def test_simulation_equals_naive_rk4(channels, order, seed, substeps, planned):
    field, scaling = naive.random_field(channels, order, 2, seed, substeps)
    origins, centre = np.arange(10, 21), scaling.offset[-2:]
    plans = np.random.default_rng(2).normal(size=(len(origins) * planned, HORIZON, 2))

    out, states, u = paths(field, scaling, channels, origins, plans)

    for k, origin in enumerate(origins):
        fading = centre + (u[origin] - centre) * 0.5 ** np.arange(1, HORIZON + 1)[:, None]
        z, inputs = states[origin], np.vstack([u[: origin + 1], plans[k] if planned else fading])
        for h in range(HORIZON):
            z = naive.step(field, scaling, z, inputs, origin + 1 + h)
            expected = scaling.offset[:channels] + scaling.scale[:channels] * z[:channels]
            assert_allclose(out[k, h], expected, atol=1e-8)


def test_a_path_does_not_depend_on_its_lane():
    field, scaling = naive.random_field(3, 1, 2)
    origins, unplanned = np.arange(10, 21), np.empty((0, 0, 0))

    together = paths(field, scaling, 3, origins, unplanned)[0]

    assert_array_equal(paths(field, scaling, 3, origins[5:6], unplanned)[0][0], together[5])


def test_a_runaway_path_is_held_near_the_known_range():
    field, scaling = naive.random_field(3, 1, 2)
    field = field._replace(weights=-5 * field.weights)

    out = paths(field, scaling, 3, np.arange(10, 21), np.empty((0, 0, 0)), bounds=(-4.0, 4.0))[0]

    assert np.abs((out - scaling.offset[:3]) / scaling.scale[:3]).max() == pytest.approx(8)
