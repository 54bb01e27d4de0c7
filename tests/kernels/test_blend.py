import numpy as np
import pytest
from numpy.testing import assert_allclose

from streamer.core.blend import Blend
from streamer.kernels.blend import WANTED, blend_rows
from streamer.kernels.ledger import LOSS_COUNT, foresee, reweigh
from streamer.models.contract import Contributor, Setup, Splitter
from streamer.settings import Settings

EVERYONE = 0b11111


def new_ledger():
    """Persistence and four members, at one step of one channel."""
    member = Contributor()
    member.names, member.follows_plan = ("a",), (False,)
    setup = Setup(("x",), (), Settings(horizon=1), False)
    return Blend(setup, [member] * 4, Splitter(), 1, planned=False).ledger


@pytest.mark.parametrize("awake", [EVERYONE, 0b00111, 0b10001, 0b00001])
def test_the_error_foreseen_is_that_of_the_weights_shared_among_the_awake(awake):
    rng = np.random.default_rng(0)
    errors = rng.normal(size=(500, 5)) * [3, 1, 1.2, 1.5, 2] + rng.normal(size=(500, 1))
    ledger = new_ledger()
    ledger.loss[0, :5, :5], ledger.cell[0, LOSS_COUNT] = errors.T @ errors, 500

    foreseen = foresee(ledger, np.zeros(1, np.int64), awake)
    for _ in range(3):
        reweigh(ledger, awake)

    weights = ledger.weight[:5, 0]
    assert weights[awake >> np.arange(5) & 1 == 0].sum() < 1e-12
    assert_allclose(foreseen, np.log(np.linalg.norm(errors @ weights)), atol=1e-9)
    assert foreseen >= foresee(ledger, np.zeros(1, np.int64), EVERYONE) - 1e-3


@pytest.mark.parametrize(
    ("forecasts", "expected"),
    [
        ([5.0, 1.001, 0.998, 1.003], 1.001),  # the leader runs wild
        ([1.0, 9.0, 1.002, 0.997], 1.0),  # a lesser member does
        ([1.0, 9.0, -4.0, 3.0], 1.0),  # all do, each in its own way
    ],
)
def test_a_leader_is_overruled_only_by_members_that_agree(forecasts, expected):
    ledger = new_ledger()
    ledger.weight[:6, 0] = 0, 1, 1e-15, 1e-15, 1e-15, 1e-8
    ledger.squares[:, 0], ledger.votes[1:] = [1, 1e-8, 1e-6, 4e-6, 9e-6], 1
    paths, sheet = np.array([0, *forecasts]).reshape(5, 1, 1, 1), np.zeros((1, 12))
    origins, roles = np.zeros(1, np.int64), np.full(1, WANTED, np.uint8)

    blend_rows(
        ledger, np.zeros((1, 1)), origins + 1, 0, 1, 1, origins, roles,
        EVERYONE, EVERYONE, paths, sheet, 9,
    )  # fmt: skip

    assert sheet[0, 9] == pytest.approx(expected, abs=1e-6)
