import tracemalloc
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from streamer.core.scoring import Scorer

ROWS, HORIZON = 300, 4


def example(offset=0.0):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(ROWS, 2)).cumsum(axis=0) + offset
    forecast = x[:, None] + rng.normal(size=(ROWS, HORIZON, 2))
    return x, forecast


def results(forecast, seq):
    seq = np.asarray(seq)
    rows = forecast[seq]
    return SimpleNamespace(seq=seq, forecast=rows, lower=rows - 2, upper=rows + 2)


def naive(x, forecast, origins, h, c):
    pairs = [(forecast[k, h - 1, c], x[k, c], x[k + h, c]) for k in origins if k + h < len(x)]
    made, held, came = np.array([p for p in pairs if np.isfinite(p).all()]).T
    rms = lambda e: np.sqrt(np.mean(e**2))  # noqa: E731
    return len(came), rms(made - came), rms(held - came), came.std(), np.mean(abs(made - came) <= 2)


@pytest.mark.parametrize("block", [1, 7, ROWS])
@pytest.mark.parametrize("results_first", [False, True])
def test_scores_equal_the_obvious_sums_in_any_order_and_blocks(block, results_first):
    x, forecast = example(offset=1e9)
    x[0, 0] = x[50:60, 1] = np.nan
    scorer = Scorer(skip=10)
    for start in range(0, ROWS, block):
        made = results(forecast, range(start, min(start + block, ROWS)))
        if results_first:
            scorer.add_results(made)
        scorer.add_samples(start, x[start : start + block])
        if not results_first:
            scorer.add_results(made)

    s = scorer.scores()
    for h, c in np.ndindex(HORIZON, 2):
        got = [a[h, c] for a in (s.count, s.rmse, s.persistence_rmse, s.spread, s.coverage)]
        assert_allclose(got, naive(x, forecast, range(10, ROWS), h + 1, c), rtol=1e-6)


def test_lost_samples_and_sparse_results_are_matched_by_seq():
    x, forecast = example()
    scorer = Scorer()
    scorer.add_samples(0, x[:100])
    scorer.add_samples(120, x[120:])
    scorer.add_samples(200, x[200:210] + 50)  # a repeat changes nothing
    scorer.add_results(results(forecast, range(2, ROWS, 3)))

    x[100:120] = np.nan
    assert_allclose(scorer.scores().rmse[3, 0], naive(x, forecast, range(2, ROWS, 3), 4, 0)[1])


def test_a_constant_channel_is_left_out_of_the_summary():
    x, forecast = example()
    x[:, 1] = 0.1
    scorer = Scorer()
    scorer.add_samples(0, x)
    scorer.add_results(results(forecast, range(ROWS)))

    s = scorer.scores()
    assert_allclose(s.nrmse, s.rmse[:, 0] / s.spread[:, 0])
    assert_allclose(s.ratio, s.rmse[:, 0] / s.persistence_rmse[:, 0])


def test_old_errors_fade_with_a_half_life():
    x, forecast = example()
    forecast[:20] += 1000
    scorer = Scorer(half_life=5)
    for k in range(ROWS):
        scorer.add_samples(k, x[k : k + 1])
        scorer.add_results(results(forecast, [k]))
    assert scorer.scores().rmse.max() < 4


@pytest.mark.parametrize("side", ["samples", "results"])
def test_memory_is_bounded_when_one_side_never_comes(side):
    x, forecast = example()
    scorer = Scorer(reach=100)
    tracemalloc.start()
    for start in range(0, 1000 * ROWS, ROWS):
        made = results(forecast, range(ROWS))
        made.seq = made.seq + start
        scorer.add_samples(start, x) if side == "samples" else scorer.add_results(made)
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 500_000
    assert not scorer.scores().count.any()


def test_no_forecast_is_scored_across_a_hole_in_the_times():
    t = np.delete(np.arange(ROWS + 7.0), slice(100, 107))
    made = results((t[:, None] + np.arange(1, HORIZON + 1))[..., None], range(ROWS))
    made.dts = np.ones(ROWS)
    scorer = Scorer()
    scorer.add_samples(0, t[:, None], t)
    scorer.add_results(made)

    assert_allclose(scorer.scores().rmse, 0)
    assert_allclose(scorer.scores().count[:, 0], ROWS - 2 * np.arange(1, HORIZON + 1))


def test_uneven_samples_are_interpolated_to_the_time_of_the_forecast():
    t = np.random.default_rng(0).uniform(0.3, 1.7, ROWS).cumsum()
    made = results((t[:, None] + np.arange(1, HORIZON + 1))[..., None], range(ROWS))
    made.dts = np.ones(ROWS)
    scorer = Scorer()
    scorer.is_uneven = True
    scorer.add_samples(0, t[:, None], t)
    scorer.add_results(made)

    assert_allclose(scorer.scores().rmse, 0, atol=1e-12)
    assert scorer.scores().count.min() > ROWS - 10


def test_a_restart_keeps_the_scores_and_numbers_afresh():
    x, forecast = example()
    scorer = Scorer()
    for _ in range(2):
        scorer.add_samples(0, x)
        scorer.add_results(results(forecast, range(ROWS)))
        scorer.restart()
    count, rmse, *_ = naive(x, forecast, range(ROWS), 1, 0)
    assert_allclose([scorer.scores().count[0, 0], scorer.scores().rmse[0, 0]], [2 * count, rmse])
