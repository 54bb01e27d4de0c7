import numpy as np
import pytest
from numpy.testing import assert_allclose

from streamer.kernels.members.lags import lag_boxes
from streamer.models.gram import GramRing, solve_ridge
from streamer.models.members.design import Hidden
from streamer.models.members.efforts import EFFORTS
from streamer.models.members.pacing import BUDGET, DOUBLING_COST, Pacing
from streamer.models.members.search.chaos import chaos_search
from streamer.models.members.search.polish import loss_and_gradient
from streamer.models.members.search.trial import Aim, Sample, Trial
from streamer.models.members.training_rows import TrainingRows, box_edges


def window_of(values):
    return TrainingRows(values, np.arange(1, len(values) + 1), 0, values.shape[1])


def trial_of(values, units):
    window = window_of(values)
    bank = window.bank(np.arange(5))
    return Trial(Sample(window, bank, np.array([1, 2]), window.rows(2, 10_000)), 4, units)


def test_the_ring_equals_weighted_sums_and_keeps_no_trace_of_an_outlier():
    rng = np.random.default_rng(0)
    a, y = rng.normal(size=(205, 3)), rng.normal(size=(205, 2))
    a[5] *= 1e9
    ring = GramRing(3, 2, window=80, blocks=4)
    for rows in np.array_split(np.arange(205), 9):
        ring.add(a[rows], y[rows])
    weights = np.append(np.repeat([0.4, 0.6, 0.8, 1], 20), np.ones(5))
    assert_allclose(ring.total, a[120:].T * weights @ np.hstack([a, y])[120:], atol=1e-12)


def test_a_singular_system_is_still_solved():
    a = np.random.default_rng(0).normal(size=(50, 3))[:, [0, 1, 2, 0]]
    y = a @ [[1.0], [2], [3], [4]]
    assert_allclose(a @ solve_ridge(a.T @ a, a.T @ y, 0.0), y, atol=1e-9)


@pytest.mark.parametrize("radial", [False, True])
def test_the_gradient_equals_finite_differences(radial):
    rng = np.random.default_rng(1)
    trial = trial_of(
        np.sin(np.outer(np.arange(200), [0.3, 0.7])) + 0.1 * rng.normal(size=(200, 2)), 8
    )
    project, weights = 0.2 * rng.normal(size=(9, 3)), rng.normal(size=(4, 8))
    moves = [rng.normal(size=project.shape), rng.normal(size=weights.shape)]
    weights[-1] *= not radial
    moves[1][-1] *= not radial
    prior, aim = 1e3 * trial.sample.vague_prior(), Aim(np.arange(4))

    def at(step):
        trial.load(Hidden(project + step * moves[0], weights + step * moves[1], radial))
        trial.error(prior, aim)
        return loss_and_gradient(trial, prior, aim.columns)

    _, *gradients = at(0)
    slope = sum(np.vdot(*pair) for pair in zip(gradients, moves, strict=True))
    assert slope == pytest.approx((at(1e-5)[0] - at(-1e-5)[0]) / 2e-5, rel=5e-3)


def test_the_evidence_switches_off_a_column_that_tells_nothing():
    values = np.random.default_rng(2).normal(size=(2000, 2))
    for k in range(2, 2000):
        values[k, 0] += 1.5 * values[k - 1, 0] - 0.8 * values[k - 2, 0]
    trial = trial_of(values, 0)
    trial.load(Hidden(np.zeros((9, 1)), np.zeros((2, 0)), False))
    prior = trial.evidence(trial.sample.vague_prior(), np.array([0]), 12)
    own, other = prior[1:5:2], prior[2:6:2]
    assert other.min() > 100 * own.max()


def test_a_carried_layer_is_the_same_function_of_the_signal():
    rng = np.random.default_rng(3)
    values, rows = rng.normal(size=(100, 2)).cumsum(axis=0), np.arange(20, 30)
    old = window_of(values[:40]).bank(np.arange(4))
    new = window_of(values).bank(np.arange(7))
    hidden = Hidden(rng.normal(size=(7, 3)), np.zeros((4, 8)), False)
    before = lag_boxes(old, values, 0, rows) @ hidden.project
    assert_allclose(lag_boxes(new, values, 0, rows) @ hidden.carried(old, new).project, before)


def test_the_chaos_search_closes_in_on_a_minimum():
    target, rng = np.array([0.8, 0.3]), np.random.default_rng(0)
    best = chaos_search(lambda p: np.hypot(*(p - target)), [(0, 0)], (10,) * 6, rng)
    assert_allclose(best, target, atol=0.03)


def test_boxes_reach_back_past_a_long_horizon_but_not_past_the_limit():
    assert 700 < box_edges(20, 8, 1000, 5000)[-1] <= 1000
    assert list(box_edges(20, 8, 1000, 5)) == [0, 1, 2, 3, 4, 5]


def searches(rows, change_every=None):
    pacing, count, started = Pacing(6144, None, EFFORTS["balanced"], 1.41), 0, []
    while count < rows:
        count = pacing.next_tick(count)
        if change_every and count - pacing.searches.since >= change_every:
            pacing.restart(count, count)
        if pacing.search_due(count):
            started.append(count)
            pacing.adopted(pacing.searches.since)
    return started


def test_searches_stop_on_a_steady_signal_and_are_rationed_on_a_restless_one():
    assert searches(100_000)[-1] <= 6144
    assert 20 < len(searches(100_000, change_every=400)) <= 2 * (BUDGET + 1e5) / DOUBLING_COST + 3
