import numpy as np
import pytest
from numpy.testing import assert_array_equal

from sims import simulate
from streamer.models.papers.embedding import (
    Embedding,
    cao_dimension,
    choose_embedding,
    first_minimum,
    mutual_information,
)


def test_taps_run_backwards_through_each_column_in_turn():
    values = np.arange(20.0)[:, None] + [0, 100]
    embedding = Embedding((3, 2), (2, 7))
    assert embedding.span == 7
    assert_array_equal(embedding.taps(values, np.array([10]))[:, 0], [10, 8, 6, 110, 103])


def test_mutual_information_is_that_of_two_correlated_normals():
    noise = np.random.default_rng(0).normal(size=50_001)
    information = mutual_information(noise[1:] + noise[:-1], 2)  # correlations 1/2 and 0
    assert information[1:] == pytest.approx([-0.5 * np.log(0.75), 0], abs=0.01)


def test_lorenz_gets_its_textbook_delay_and_dimension():
    (m,), (delay,) = choose_embedding(simulate("lorenz", 5000, drive=0).x[:, :1], None, None, 1000)
    assert m == 3 and 15 <= delay <= 19


def test_the_henon_map_needs_two_dimensions():
    x = np.zeros(2000)
    for k in range(2, len(x)):
        x[k] = 1 - 1.4 * x[k - 1] ** 2 + 0.3 * x[k - 2]
    assert cao_dimension(x[100:], 1, 8) == 2


def test_white_noise_gets_a_delay_of_one():
    assert first_minimum(mutual_information(np.random.default_rng(0).normal(size=5000), 50)) == 1


def test_a_whole_state_needs_no_more_taps_and_a_part_of_one_does():
    x = simulate("rossler", 3000).x
    assert choose_embedding(simulate("lorenz", 3000, drive=0).x, None, None, 700)[0] == (1, 1, 1)
    assert sum(choose_embedding(x[:, [0, 3]], None, None, 700).dimensions) > 2


@pytest.mark.parametrize("columns", [1, 2, 40])
def test_what_is_given_is_kept_and_the_rest_fits_the_span(columns):
    x = np.random.default_rng(0).normal(size=(200, columns)).cumsum(axis=0)
    x[:, 0] = 5  # a constant has no neighbours and no information
    assert choose_embedding(x, 3, None, 10).dimensions == (3,) * columns
    assert choose_embedding(x, None, 4, 10).delays == (4,) * columns
    for m, delay in ((3, None), (None, 4), (None, None)):
        assert choose_embedding(x, m, delay, 10).span <= 10
