"""What is withheld, and why."""

import numpy as np
import pytest

from sims import simulate
from streamer.errors import StreamerError
from tests.models.dynamics.hosting import run

LAWS = {
    "linear": lambda x: -0.5 * x[0] + 0.3 * x[1],
    "velocity": lambda x: 0.5 * x[1],
    "saturating": lambda x: np.tanh(2 * x[1]),
}
NOISE = np.random.default_rng(0).normal(size=(1_200, 9))


def assert_withheld(stream, out, split, words):
    assert set(out.split) == {"warming", split}
    assert words in out.reason[-1]
    assert words in str(stream.equations())
    assert all(np.isnan(part).all() for part in (out.f, out.gu, out.g, out.f_sd, out.gu_sd))
    assert np.isfinite(out.forecast).all()
    with pytest.raises(StreamerError, match=split):
        stream.plant()


@pytest.mark.parametrize("channels", [1, 2])
@pytest.mark.parametrize("law", LAWS)
def test_pure_feedback_cannot_be_split(law, channels):
    data = simulate("vanderpol", 1_200, noise=0.01, drive=0, feedback=LAWS[law])

    assert_withheld(*run(data.x[:, :channels], data.u), "unidentifiable", "Add dither to u1")


@pytest.mark.parametrize("channels", [1, 2])
def test_a_relay_is_never_ok(channels):
    data = simulate("vanderpol", 2_200, noise=0.01, drive=0, feedback=lambda x: np.sign(x[1]) / 2)

    assert "ok" not in set(run(data.x[:, :channels], data.u)[1].split)


def test_a_constant_input_cannot_be_split_yet_the_model_forecasts():
    data = simulate("lorenz", 1_200, noise=0.01, u=np.full(1_200, 3.0))

    stream, out = run(data.x, data.u, members=True)

    assert_withheld(stream, out, "unidentifiable", "u1 is constant")
    assert np.abs(out.members["dynamics"][1_100:-1, 0] - data.clean[1_101:]).max() < 0.3


def test_dither_makes_a_closed_loop_identifiable():
    data = simulate("duffing", 2_200, noise=0.01, feedback=lambda x: -0.3 * x[0])

    _, out = run(data.x, data.u, dt=data.dt)

    assert out.split[-1] == "ok"
    assert out.g[-1, 1, 0] == pytest.approx(1, rel=0.01)


@pytest.mark.parametrize(
    "x",
    [NOISE[:, :2], NOISE[:, :2].cumsum(axis=0), simulate("mackey-glass", 1_200).x],
    ids=["noise", "walk", "delayed"],
)
def test_channels_that_are_not_a_state_are_untrusted(x):
    assert_withheld(*run(x), "untrusted", "Measure another state")


def test_an_actuator_that_saturates_is_not_ok():
    asked = simulate("duffing", 2_200, drive=1.0).u
    data = simulate("duffing", 2_200, noise=0.01, u=asked.clip(-0.8, 0.8))

    assert "ok" not in set(run(data.x, asked)[1].split)


def test_the_limit_on_channels_is_stated():
    _, out = run(NOISE[:20])

    assert set(out.split) == {"untrusted"}
    assert "at most 8 channels" in out.reason[0]


def test_eight_channels_are_learnt():
    parts = [simulate("duffing", 1_200, noise=0.01, seed=seed) for seed in range(4)]

    _, out = run(np.hstack([p.x for p in parts]), np.hstack([p.u for p in parts]), dt=0.05)

    assert np.abs(out.g[-1, 1::2] - np.eye(4)).max() < 0.02


@pytest.mark.parametrize("unit", [1e-20, 7e12])
def test_a_dead_channel_and_odd_units_do_no_harm(unit):
    data = simulate("duffing", 1_100, noise=0.01)

    _, out = run(unit * np.column_stack([data.x, np.ones(1_100)]), data.u, dt=data.dt)

    assert out.split[-1] == "ok"
    assert out.f[-1, 2] == 0
    assert out.g[-1, :, 0] / unit == pytest.approx([0, 1, 0], abs=0.01)


def test_a_verdict_that_was_lost_is_regained():
    data = simulate("lorenz", 12_000, noise=0.01, drive=0)
    x = data.x.copy()
    x[2_500:6_000] += 5 * np.random.default_rng(0).normal(size=(3_500, 3)).cumsum(axis=0) / 10

    _, out = run(x, dt=data.dt)

    assert list(out.split[[2_499, 5_999, -1]]) == ["no-input", "untrusted", "no-input"]
