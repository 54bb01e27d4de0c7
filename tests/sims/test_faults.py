import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sims import Simulator, simulate
from sims.faults import Faults, spoil_samples, spoil_traffic
from sims.outputs import first_rows, messages
from streamer import SettingsError


def spoilt(rows=4000, seed=0, **switches):
    faults = Faults(**switches)
    blocks = Simulator("duffing", dt=0.05 / faults.oversampling).blocks(250)
    blocks = list(first_rows(spoil_samples(blocks, faults, seed), rows))
    assert [b.seq for b in blocks] == np.cumsum([0, *map(len, blocks)])[:-1].tolist()
    return [np.concatenate([getattr(b, name) for b in blocks]) for name in ("t", "x", "clean")]


def sent(**switches):
    blocks = first_rows(Simulator("duffing").blocks(250), 2000)
    return list(spoil_traffic(messages(blocks, 1, False), Faults(**switches), 0))


def test_no_switch_changes_nothing():
    t, x, _ = spoilt()
    plain = simulate("duffing", 4000)

    assert_array_equal(t, plain.t)
    assert_array_equal(x, plain.x)
    assert [(m["seq"], m["t"], m["run"]) for m in sent()] == [(k, t[k], 0) for k in range(2000)]


def test_bad_values_come_at_their_rates_and_from_the_seed():
    _, x, clean = spoilt(nan=0.05, huge=0.02, spikes=0.01)
    size = np.abs(x - clean) / clean.std(axis=0)

    assert np.isnan(x).mean() == pytest.approx(0.05, rel=0.2)
    assert (size > 1e100).mean() == pytest.approx(0.02, rel=0.3)
    assert ((size > 30) & (size < 70)).mean() == pytest.approx(0.01, rel=0.4)
    assert_array_equal(spoilt(nan=0.05, huge=0.02, spikes=0.01)[1], x)
    assert not np.array_equal(spoilt(seed=1, spikes=0.01)[1], spoilt(spikes=0.01)[1])


def test_a_channel_sticks_for_500_samples():
    _, x, _ = spoilt(stuck=0.001)

    assert max(len(list(run)) for column in x.T for _, run in itertools.groupby(column)) == 500


def test_faults_of_the_clock_move_only_the_stamps():
    true = 0.05 * np.arange(4000)

    assert (spoilt(jitter=0.2)[0] - true).std() == pytest.approx(0.01, rel=0.1)
    assert_array_equal(spoilt(bursts=7)[0], true[np.arange(4000) // 7 * 7])
    assert_allclose(spoilt(unix_time=True)[0] - 1.8e9, true, atol=1e-6)
    assert 3 < (np.abs(np.diff(spoilt(clock_steps=0.002)[0] - true)) > 1e-6).sum() < 16


def test_uneven_samples_lie_on_the_true_path():
    t, x, _ = spoilt(1000, uneven=True)
    fine = simulate("duffing", 9000, dt=0.05 / 8)

    assert np.diff(t).mean() == pytest.approx(0.05, rel=0.05)
    assert np.diff(t).std() > 0.02
    assert_array_equal(x, fine.x[np.rint(t / fine.dt).astype(int)])


def test_the_rate_halves_at_the_given_sample():
    assert_allclose(np.diff(spoilt(600, halve_rate=300)[0]), np.repeat([0.05, 0.1], [300, 299]))


def test_messages_are_lost_repeated_and_late():
    def steps(**switches):
        return np.diff([message["seq"] for message in sent(**switches)])

    assert len(steps(lose=0.1)) == pytest.approx(1800, abs=50)
    assert set(steps(gaps=0.002)) == {1, 101}
    assert (steps(repeat=0.1) == 0).sum() == pytest.approx(200, abs=50)
    assert (steps(late=0.1) == -1).sum() == pytest.approx(180, abs=50)
    assert sorted(message["seq"] for message in sent(late=0.1)) == list(range(2000))


def test_a_restart_begins_run_seq_and_time_again():
    firsts = [next(run) for _, run in itertools.groupby(sent(restarts=0.003), lambda m: m["run"])]

    assert len(firsts) > 2
    assert {(message["seq"], message["t"]) for message in firsts} == {(0, 0.0)}


def test_a_chance_over_one_is_refused_by_its_flag():
    with pytest.raises(SettingsError, match="--clock-steps is a chance"):
        Faults(clock_steps=5)
