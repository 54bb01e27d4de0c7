import numpy as np
import pytest
from numpy.testing import assert_allclose

from streamer.kernels.ingest.resample import RECENT_SAMPLES, TIME, interpolate, retime


def ring(times, values):
    knots = np.zeros((RECENT_SAMPLES, 3))
    knots[: len(times), 0], knots[: len(times), TIME] = values, times
    return knots


def test_interpolation_is_the_cubic_through_the_four_newest_usable_knots():
    times = np.array([0.0, 1.0, 1.7, 2.2, 2.95, 3.0, 4.0])
    values = np.random.default_rng(0).normal(size=7)
    values[2] = np.nan
    used = [1, 3, 5, 6]  # one is missing, and one too near its neighbour

    value = interpolate(ring(times, values), 6, 0, 0, 3.4, 4, np.empty((2, 4)))

    assert value == pytest.approx(np.polyval(np.polyfit(times[used], values[used], 3), 3.4))


def test_interpolation_uses_no_knot_from_before_a_break():
    knots = ring([0.0, 1, 2, 3], [100.0, -100, 2, 4])

    assert interpolate(knots, 3, 2, 0, 2.5, 4, np.empty((2, 4))) == pytest.approx(3)


@pytest.mark.parametrize("horizon", [1, 2, 3, 9])
def test_retiming_is_exact_for_a_parabola_or_for_a_line_at_one_step(horizon):
    curve = np.poly1d([0.3 * (horizon > 1), -2, 5])
    lead, steps = np.array([0, 0.25, 0.9]), np.arange(1.0, horizon + 1)

    moved = retime(np.tile(curve(steps)[:, None], (3, 1, 1)), np.full((3, 1), 5.0), lead)

    assert_allclose(moved[..., 0], curve(steps + lead[:, None]))
