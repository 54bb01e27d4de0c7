from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from streamer.formats.decoders.decimate import Decimator, low_pass
from streamer.formats.decoders.join import Joiner
from streamer.formats.wire.samples import Block

NAN = np.nan


def decimated(x, q, cuts=(), skip=None):
    """The seq, time and value of each output, for samples 0.1 s apart."""
    decimate, rows = Decimator(q), []
    for a, b in pairwise([0, *cuts, len(x)]):
        block = Block(x[a:b, None], t=0.1 * a, dt=0.1, seq=a)
        if a != skip and (out := decimate("a", block)):
            assert out.dt == 0.1 * q
            rows.append(np.column_stack([out.seq + np.arange(out.rows), out.t, out.x]))
    return np.vstack(rows).T


@pytest.mark.parametrize("q", [2, 3, 30, 1000])
def test_the_filter_is_as_documented(q):
    gain = np.abs(np.fft.rfft(low_pass(q), 512 * q))  # 256 points up to the new Nyquist frequency
    assert np.abs(gain[: int(0.35 * 256)] - 1).max() < 0.01
    assert gain[256:].max() < 10 ** (-50 / 20)


@pytest.mark.parametrize("cuts", [(), range(1, 900), (7, 300, 301, 850)])
def test_decimation_keeps_the_slow_part_on_time_however_it_is_cut(cuts):
    k = np.arange(900)
    seq, t, x = decimated(np.sin(0.02 * k) + np.sin(0.7 * k), 9, cuts)
    assert_array_equal(seq, np.arange(5, 95))
    assert_allclose(t, 0.9 * seq)
    assert_allclose(x, np.sin(0.2 * t), atol=0.01)


def test_nothing_is_filtered_across_a_loss_and_one_missing_value_costs_nothing():
    x = np.where(np.arange(900) < 450, 0.0, 1.0)
    x[100] = x[700:730] = NAN
    seq, _, values = decimated(x, 10, (400, 503), skip=400)
    assert_array_equal(seq, [*range(5, 35), *range(56, 85)])
    assert_allclose(values, np.where(seq < 40, 0, np.where(np.isin(seq, [71, 72]), NAN, 1)))


def rows(t, values=None, **fields):
    t = np.array(t, float)
    return Block(np.array(t if values is None else values, float)[:, None], t=t, **fields)


def test_a_row_waits_for_its_input_and_takes_the_value_that_held_then():
    joiner = Joiner(["oven=heater"], wait=1)
    assert joiner.add("heater", rows([0.5], [10]), now=0) == []
    assert joiner.add("oven", rows([0, 1, 2, 3]), now=0) == []
    ((topic, block),) = joiner.add("heater", rows([2, 3.5], [20, 30]), now=0.5)
    assert (topic, block.input_names) == ("oven", ("heater",))
    assert_array_equal(block.u[:, 0], [NAN, 10, 20, 20])


def test_a_slow_input_is_held_once_the_wait_is_over():
    joiner = Joiner(["oven=heater"], wait=1)
    joiner.add("heater", rows([0], [10]), now=0)
    joiner.add("oven", rows([5]), now=0)
    assert joiner.ready(now=0.9) == []
    assert joiner.ready(now=1)[0][1].u.tolist() == [[10]]


def test_without_times_the_newest_input_is_used_and_other_topics_pass():
    joiner, one = Joiner(["oven=a", "oven=b"], wait=1), np.ones((1, 1))
    for topic, value in (("a", 1), ("b", 2), ("a", 3)):
        joiner.add(topic, Block(value * one, names=("value",)), now=0)
    ((_, block),) = joiner.add("oven", Block(one, names=("value",)), now=0)
    assert (block.u.tolist(), block.input_names) == ([[3, 2]], ("a.value", "b.value"))
    assert joiner.add("door", Block(one), now=0)[0][0] == "door"


def test_an_input_that_never_comes_is_named_once():
    joiner = Joiner(["oven=heater"], wait=0.1)
    joiner.add("oven", rows([0]), now=0)
    assert joiner.ready(now=5)[0][1].u is None
    assert (joiner.take_missed(), joiner.take_missed()) == (["heater"], [])


def test_an_input_keeps_a_bounded_past_and_survives_a_restart(monkeypatch):
    monkeypatch.setattr("streamer.formats.decoders.join.MAX_HELD_CELLS", 400)
    joiner = Joiner(["oven=heater"], wait=1)
    for t in range(1000):
        joiner.add("heater", rows([t]), now=0)
    assert_array_equal(joiner.add("oven", rows([5, 950]), now=0)[0][1].u[:, 0], [NAN, 950])
    joiner.add("heater", rows([0, 9], [-1, -2]), now=0)
    assert joiner.add("oven", rows([5]), now=0)[0][1].u.tolist() == [[-1]]
