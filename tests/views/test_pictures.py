"""Thinning, and the alignment of forecasts with what then happened."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from streamer.client import Message
from streamer.core.display.curves import Curve, CurveBuffer, bin_width, thin
from streamer.core.scoring import join_rows
from streamer.views.data.picture import plain
from streamer.views.data.topic import TopicView, ViewRequest

DT, HORIZON = 0.5, 4


def curve(values, start=0):
    position = np.arange(len(values), dtype=float) + start
    return Curve(position, DT * position, values)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.integers(1, 3_000), st.integers(16, 300), st.integers(0, 10**9), st.integers(0, 3_000))
def test_thinning_keeps_the_extremes_of_every_bin_however_it_is_cut(rows, points, start, cut):
    random = np.random.default_rng(rows)
    values = np.where(random.random((rows, 2)) < 0.1, np.nan, random.standard_cauchy((rows, 2)))
    whole, width = curve(values, start), bin_width(rows, points)
    parts = whole.between(0, start + cut), whole.between(start + cut, np.inf)

    for thinned in (
        thin(whole, width),
        thin(join_rows(*(thin(part, max(1, width // 2)) for part in parts)), width),
    ):
        assert len(thinned.t) <= points + 4
        for first in np.unique(whole.position // width) * width:
            mine, all_of = (c.between(first, first + width).values for c in (thinned, whole))
            assert_array_equal(np.fmax.reduce(mine), np.fmax.reduce(all_of))
            assert_array_equal(np.fmin.reduce(mine), np.fmin.reduce(all_of))


def test_a_buffer_is_bounded_and_never_changes_what_it_has_shown():
    buffer, shown = CurveBuffer(1), []
    for start in range(0, 2_100, 7):
        buffer.add(curve(np.arange(start, start + 7.0)[:, None], start), keep=100)
        shown.append((start + 7, buffer.curve))
    for stop, then in shown:
        assert min(stop, 100) <= len(then.t) <= 150
        assert_array_equal(then.values[:, 0], np.arange(stop - len(then.t), stop))


def feed(view, x, first=0, block=1, t=None, now=0.0):
    """A forecaster that is too high by 0.1 a step, and whose interval is 0.25 either side."""
    t = DT * (first + np.arange(len(x))) if t is None else t
    for start in range(0, len(x) - HORIZON - block, block):
        last = start + block - 1
        rows = {"seq": first + start, "x": x[start : last + 1, None].tolist()}
        forecast = (x[last + 1 : last + 1 + HORIZON] + 0.1 * np.arange(1, HORIZON + 1))[:, None]
        result = {"seq": first + last, "t": t[last], "dt": DT, "names": ["x"], "input_names": []}
        result |= {
            "forecast": forecast,
            "lower": forecast - 0.25,
            "upper": forecast + 0.25,
            "status": "ok",
        }
        view.take(Message("samples", "a", rows), now)
        view.take(Message("forecast", "a", result | {"f": [None], "gu": [None]}), now)


@pytest.fixture
def view():
    stream = TopicView("a")
    stream.cells = 1 << 20
    return stream


@pytest.mark.parametrize("block", [1, 7])
def test_each_forecast_is_drawn_and_scored_at_the_sample_that_it_was_for(view, block):
    x = np.sin(np.arange(700) / 3)
    feed(view, x, first=1_000, block=block)
    picture = view.snapshot(0).picture(ViewRequest(ahead=3))

    signal, earlier = picture["stretch"]["signal"], picture["stretch"]["earlier"][3]
    assert_allclose(signal["x"][0], np.sin((signal["t"] / DT - 1_000) / 3))
    assert_allclose(earlier["forecast"][0], np.sin((earlier["t"] / DT - 1_000) / 3) + 0.3)
    assert len(earlier["t"]) >= 300 // block
    assert_allclose(earlier["error"][0], 0.3)
    assert_allclose(picture["stretch"]["fan"]["t"], signal["t"][-1] + DT * np.arange(1, 5))
    assert_allclose(picture["skill"]["rmse"][0], [0.1, 0.2, 0.3, 0.4])
    assert_allclose(picture["skill"]["coverage"][0], [1, 1, 0, 0])
    assert picture["stretch"]["dotted"] == (block > 1)


def test_a_peak_between_results_survives_thinning(view):
    x = np.zeros(60_000)
    x[[12_345, 45_671]] = 9, -7
    feed(view, x, block=50)
    drawn = view.snapshot(0).picture(ViewRequest(samples=60_000, points=200))["stretch"]["signal"]
    assert len(drawn["t"]) <= 204
    assert (drawn["x"].max(), drawn["x"].min()) == (9, -7)


def test_no_line_or_error_crosses_lost_samples_or_a_hole_in_time(view):
    x = np.arange(50.0)
    feed(view, x)
    feed(view, x, first=100, t=DT * (100 + x + 1_000 * (x > 20)))
    stretch = view.snapshot(0).picture(ViewRequest())["stretch"]
    assert np.isnan(stretch["signal"]["x"][0]).sum() == 1
    before_the_hole = (stretch["earlier"][4]["t"] > DT * 120) & (stretch["earlier"][4]["t"] < 100)
    assert np.isnan(stretch["earlier"][4]["error"][0][before_the_hole]).tolist() == [True] * 4


def test_a_restart_begins_a_new_axis_and_a_paused_snapshot_stays(view):
    feed(view, np.full(300, 1.0))
    view.take(Message("event", "a", {"kind": "spike", "message": "Up.", "t": 3.0}), 0)
    paused = view.snapshot(0)
    feed(view, np.full(100, 2.0))
    now, then = (snapshot.picture(ViewRequest()) for snapshot in (view.snapshot(0), paused))
    assert set(now["stretch"]["signal"]["x"][0]) == {2}
    assert set(then["stretch"]["signal"]["x"][0]) == {1}
    assert [picture["events"][0]["t"] for picture in (now, then)] == [None, 3.0]
    assert_allclose(now["skill"]["rmse"][0], [0.1, 0.2, 0.3, 0.4])


def test_a_stray_block_from_far_ahead_does_not_stop_the_signal(view):
    feed(view, np.full(100, 1.0))
    view.take(Message("samples", "a", {"seq": 10**12, "x": 5.0}), 0)
    feed(view, np.full(100, 2.0), first=100)
    assert view.snapshot(0).picture(ViewRequest())["stretch"]["signal"]["x"][0, -1] == 2


def test_a_slow_stream_is_idle_only_after_several_of_its_own_pauses(view):
    for minute in range(5):
        feed(view, np.zeros(6), first=minute, now=60.0 * minute)
    assert (view.state(400), view.rate(400)) == ("ok", pytest.approx(1 / 60))
    assert view.state(600) == "idle"


@pytest.mark.parametrize("times", [(-9.0, -5.0), (1e9, 2e9), (20.0, 10.0), (10.0, 10.0)])
def test_any_range_gives_a_picture(view, times):
    feed(view, np.arange(100.0))
    picture = plain(view.snapshot(0).picture(ViewRequest(channel=9, ahead=99, times=times)))
    assert (picture["channels"], picture["ahead"]) == ([0], HORIZON)
    assert len(json.loads(json.dumps(picture, allow_nan=False))["stretch"]["signal"]["t"]) <= 3


@pytest.mark.parametrize(("offset", "size"), [(0, 1e-9), (101_325, 1e-2), (0, 1e12)])
def test_rounding_keeps_the_detail_beside_an_offset_and_a_spike(offset, size):
    values = offset + size * np.append(np.sin(np.arange(500)), 1e7)
    assert_allclose(plain(values), values, rtol=0, atol=1e-3 * size)
