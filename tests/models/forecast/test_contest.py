import numpy as np
import pytest

from streamer.models.gram import GramRing, solve_ridge
from streamer.models.members.memory_contest import MemoryContest


def speedup_by_round(drifts):
    """Fit y = w·a for 256 rows a round, while w wanders by so much in each."""
    rng, ring, ridge = np.random.default_rng(0), GramRing(4, 1, 2048), 1e-6 * np.eye(4)
    contest, w, speedups = MemoryContest(ring, 1, 1), np.ones((4, 1)), []
    for drift in drifts:
        w = w + drift * rng.normal(size=(4, 1))
        a = rng.normal(size=(256, 4))
        y = a @ w + 0.1 * rng.normal(size=(256, 1))
        contest.score(a, y)
        ring.add(a, y)
        if len(contest.readouts):
            contest.decide()
        contest.begin(solve_ridge(ring.total[:, :4], ring.total[:, 4:], ridge), ridge)
        speedups.append(contest.speedup)
    return speedups


@pytest.mark.parametrize("steady", [10, 100])
def test_memory_is_short_only_while_the_signal_drifts(steady):
    speedups = speedup_by_round([0] * steady + [0.3] * 20 + [0] * 20)

    assert set(speedups[:steady]) == {1}
    assert min(speedups[steady + 10 : steady + 20]) > 1
    assert speedups[-1] == 1
