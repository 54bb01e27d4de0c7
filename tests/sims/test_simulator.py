import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.integrate import solve_ivp

from sims import SYSTEMS, Simulator, simulate
from streamer.errors import SettingsError

DRIVEN = [name for name, system in SYSTEMS.items() if system.drive]


@pytest.mark.parametrize(
    ("name", "row", "expected"),
    [
        ("rossler", 15656, (4.3667, 12.4703, 11.4431)),
        ("hyper-rossler", 15000, (8.3164, 20.7762, -5.1641)),
    ],
)
def test_the_rossler_systems_pass_through_the_papers_points(name, row, expected):
    assert_allclose(simulate(name, row + 1, dt=0.01).x[row, [0, 3, 1]], expected, atol=1e-4)


@pytest.mark.parametrize("name", SYSTEMS)
def test_the_true_terms_add_up_to_the_derivative(name):
    s = simulate(name, 400, dt=SYSTEMS[name].dt / 10, seed=1)
    slope = (8 * (s.x[3:-1] - s.x[1:-3]) - (s.x[4:] - s.x[:-4])) / (12 * s.dt)
    # The median passes over the kinks that a delay equation inherits from its start.
    error = np.median(np.abs(slope - (s.f + s.gu)[2:-2]), axis=0)
    assert (error <= 1e-6 * np.abs(slope).max(axis=0)).all()


@pytest.mark.parametrize("name", SYSTEMS)
def test_samples_do_not_depend_on_the_blocks(name):
    whole = Simulator(name, noise=0.01, seed=3).take(150)
    simulator = Simulator(name, noise=0.01, seed=3)
    parts = [simulator.take(rows) for rows in (1, 0, 7, 100, 42)]
    for key in ("t", "x", "u", "f", "gu"):
        assert_array_equal(np.concatenate([getattr(p, key) for p in parts]), getattr(whole, key))
    assert not np.array_equal(whole.x, Simulator(name, noise=0.01, seed=4).take(150).x)


@pytest.mark.parametrize("name", DRIVEN)
def test_ones_own_input_is_held_and_shows_in_the_next_sample(name):
    u = np.random.default_rng(0).normal(size=20)
    s, truth = simulate(name, 20, u=u), Simulator(name)
    assert_array_equal(s.u[:, 0], u)
    for k in range(19):

        def field(t, x, k=k):
            return truth.f(x) + truth.g(x) @ s.u[k]

        end = solve_ivp(field, (0, s.dt), s.x[k], rtol=1e-11, atol=1e-11).y[:, -1]
        assert_allclose(s.x[k + 1], end, atol=1e-6)


def test_the_default_input_can_be_held_or_switched_off():
    held = simulate("duffing", 50, hold=True)
    assert_array_equal(held.x, simulate("duffing", 50, u=held.u).x)
    free = simulate("lorenz", 50, drive=0)
    assert free.u.shape == (50, 0) and free.inputs == () and not free.gu.any()


def test_feedback_sees_the_clean_state():
    s = simulate("duffing", 50, noise=0.1, drive=0, start=(2, 0), feedback=lambda x: -2 * x[1])
    assert_array_equal(s.u[:, 0], -2 * s.clean[:, 1])


def test_noise_is_a_share_of_each_channels_spread():
    s = simulate("lorenz", 20_000, noise=0.05)
    assert_allclose((s.x - s.clean).std(axis=0) / s.clean.std(axis=0), 0.05, rtol=0.1)
    assert_array_equal(s.clean, simulate("lorenz", 20_000).x)


def test_a_parameter_changes_from_the_next_sample_on():
    simulator = Simulator("lorenz")
    simulator.take(100)
    simulator.set(rho=35)
    after, unchanged = simulator.take(2), simulate("lorenz", 102)[100:]
    assert_array_equal(after.x[0], unchanged.x[0])
    assert_allclose(after.f[0] - unchanged.f[0], [0, 7 * after.x[0, 0], 0], atol=1e-12)


def test_mackey_glass_obeys_its_delay_equation():
    s = simulate("mackey-glass", 500)
    delayed = s.x[:-17]
    assert_allclose(s.f[17:], 0.2 * delayed / (1 + delayed**10) - 0.1 * s.x[17:], atol=1e-12)
    assert_allclose(s.x, simulate("mackey-glass", 4000, dt=0.125).x[::8], atol=1e-5)


def test_a_finite_example_restarts_as_a_new_run():
    blocks = list(itertools.islice(Simulator("riccati").blocks(150), 4))
    assert [(b.run, b.seq, len(b)) for b in blocks[1:3]] == [(0, 150, 51), (1, 0, 150)]
    assert blocks[1].t[-1] == 1
    assert_array_equal(blocks[0].x, blocks[2].x)


def test_the_hyperchaotic_system_outlasts_the_time_at_which_plain_rk4_fails():
    simulator = Simulator("hyper-rossler", dt=10)
    assert np.abs(simulator.take(15_000).x).max() < 1e4


@pytest.mark.parametrize(
    ("name", "options", "words"),
    [
        ("lorentz", {}, "Did you mean 'lorenz'"),
        ("lorenz", {"r": 3}, "sigma, rho"),
        ("lorenz", {"dt": 0}, "dt must"),
        ("lorenz", {"noise": -1}, "noise must"),
        ("lorenz", {"u": [1, 2]}, "only 2 values"),
        ("rossler", {"drive": 1}, "no input"),
        ("mackey-glass", {"delay": 0}, "delay must"),
        ("duffing", {"cubic": -1}, "infinity"),
    ],
)
def test_mistakes_are_named(name, options, words):
    with pytest.raises(SettingsError, match=words):
        simulate(name, 100, **options)
