"""The Python API: what it takes, what it refuses, and the shapes that it returns."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from streamer import DataError, Event, Results, SettingsError, Stream
from tests.core.signals import quick, sampled

X = np.round(20 * sampled(150)[1])
U = X[::-1, :1].copy()


def test_results_have_the_documented_shapes():
    stream = Stream(channels=["x1", "x2"], inputs=["u"], dt=0.05, horizon=7)

    out = stream.push(X, u=U)

    assert_array_equal(out.seq, np.arange(150))
    assert_allclose(out.t, 0.05 * out.seq)
    assert_allclose(out.times, out.t[:, None] + 0.05 * np.arange(1, 8))
    assert out.forecast.shape == out.lower.shape == out.upper.shape == (150, 7, 2)
    assert out.f.shape == out.gu.shape == out.gu_settled.shape == (150, 2)
    assert out.g.shape == (150, 2, 1)
    assert out.status.shape == out.split.shape == (150,)
    assert out.status[0] == out.split[0] == "warming"
    assert (out.channels, out.inputs, out.members) == (("x1", "x2"), ("u",), None)
    assert_array_equal(np.hstack([out.x, out.u]), np.hstack([X, U]))
    assert np.isfinite(out.forecast).all()


def read_only(table):
    table = table.copy()
    table.flags.writeable = False
    return table


@pytest.mark.parametrize(
    "form",
    [
        lambda a: a.tolist(),
        lambda a: a.astype(np.int16),
        lambda a: a.astype(np.float32),
        lambda a: a.astype(">f8"),
        np.asfortranarray,
        lambda a: np.repeat(a, 2, axis=0)[::2],
        read_only,
        np.ma.array,
        pd.DataFrame,
        lambda a: pd.DataFrame(a).astype("Int64"),
    ],
)
def test_any_form_of_the_same_numbers_gives_the_same_results(form):
    assert_array_equal(quick(2, 1).push(form(X), form(U)).forecast, quick(2, 1).push(X, U).forecast)


def test_the_callers_arrays_are_neither_changed_nor_kept():
    x = X.copy()
    x[50] = np.nan
    given, stream = x.copy(), quick()

    out = stream.push(given)
    assert_array_equal(given, x)
    given[:] = out.x[:] = 0

    assert_array_equal(stream.forecast().x, X[-1:])


def test_a_data_frame_is_read_by_its_column_names():
    frame = pd.DataFrame({"b": X[:, 1], "heat": U[:, 0], "a": X[:, 0], "note": "text"})

    out = quick(["a", "b"], ["heat"]).push(frame)

    assert_array_equal(np.hstack([out.x, out.u]), np.hstack([X, U]))
    assert Stream().push(frame[["b", "a"]]).channels == ("b", "a")
    assert Stream().push(frame["a"]).channels == ("a",)
    assert quick(["a", "b"], ["heat"]).push(frame.iloc[3]).x.tolist() == [X[3].tolist()]


def test_a_flat_array_is_one_sample_unless_the_stream_has_one_channel():
    assert Stream().push([1, 2, 3]).forecast.shape == (1, 20, 3)
    assert Stream(3).push(np.array([1.0, 2, 3])).forecast.shape == (1, 20, 3)
    assert Stream(1).push(np.array([1.0, 2, 3])).forecast.shape == (3, 20, 1)
    assert Stream(1, 1).push([1, 2, 3], u=[0, 1, 0]).u.shape == (3, 1)
    assert Stream().push(1.5, u=2).g.shape == (1, 1, 1)


START = datetime(2027, 1, 1, tzinfo=UTC)
DATES = [START + timedelta(seconds=2 * k) for k in range(10)]


@pytest.mark.parametrize(
    "t",
    [
        DATES,
        [date.replace(tzinfo=None) for date in DATES],
        pd.DatetimeIndex(DATES).tz_convert("Asia/Tokyo"),
        pd.Series(DATES),
        np.datetime64("2027-01-01") + np.arange(10) * np.timedelta64(2, "s"),
        int(START.timestamp()) + 2 * np.arange(10)[:, None],
    ],
)
def test_dates_are_seconds_since_1970(t):
    out = quick().push(X[:10], t=t)

    assert_array_equal(out.t, START.timestamp() + 2 * np.arange(10))
    assert out.dt == 2


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"x": np.zeros((5, 3)), "u": np.zeros(5)}, "each row needs 2"),
        ({"x": np.zeros((5, 2, 1)), "u": np.zeros(5)}, "shape"),
        ({"x": [[1, 2], [3]], "u": [0, 0]}, "not a table of numbers"),
        ({"x": ["a", "b"], "u": 0}, "not a table of numbers"),
        ({"x": [1j, 2], "u": 0}, "complex"),
        ({"x": [1, 2]}, "u is missing"),
        ({"x": X[:5], "u": U[:4]}, "5 row"),
        ({"x": X[:5], "u": U[:5], "t": [0, 1]}, "t has 2 times"),
        ({"x": X[:5], "u": U[:5], "t": "noon"}, "t is not"),
        ({"x": X[:5], "u": U[:5], "f": X[:4]}, "f has 4"),
        ({"x": X[:5], "u": U[:5], "seq": -1}, "seq must be"),
        ({"x": X[:5], "u": U[:5], "u_plan": U[:4]}, "each of 5 steps"),
        ({"x": X[:5], "u": U[:5], "u_plan": [np.nan] * 5}, "missing or infinite"),
        ({"x": pd.DataFrame({"x1": [1], "y": [2]}), "u": 0}, "no column 'x2'"),
    ],
)
def test_a_mistake_is_named_and_leaves_the_stream_as_it_was(arguments, words):
    stream, untouched = quick(2, 1), quick(2, 1)
    stream.push(X[:40], U[:40])
    untouched.push(X[:40], U[:40])

    with pytest.raises(DataError, match=words):
        stream.push(**arguments)

    after, expected = stream.push(X[40:], U[40:]), untouched.push(X[40:], U[40:])
    assert_array_equal(after.seq, expected.seq)
    assert_array_equal(after.forecast, expected.forecast)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: Stream(horizn=3), "Did you mean 'horizon'"),
        (lambda: Stream(dt=0), "dt = 0"),
        (lambda: Stream(["a", "a"]), "two columns"),
        (lambda: Stream(0).push([]), "at least one channel"),
        (lambda: Stream(2.5), "names or a count"),
        (lambda: Stream(10**9), "over the limit"),
        (lambda: Stream().push(np.zeros(5000)), "give them as a column"),
        (lambda: Stream().push(1, report="all"), "report is"),
    ],
)
def test_a_bad_setting_is_named(make, words):
    with pytest.raises(SettingsError, match=words):
        make()


@pytest.mark.parametrize("nothing", [[], np.empty((0, 2)), pd.DataFrame(columns=["x1", "x2"])])
def test_no_rows_give_no_results(nothing):
    stream = quick()

    assert stream.push(nothing).forecast.shape == (0, 5, 2)
    with pytest.raises(DataError, match="Push a sample first"):
        stream.forecast()
    assert len(Stream().push(nothing)) == 0


def test_every_and_report_choose_rows_and_change_nothing():
    everything = quick().push(X)
    sparse, last = quick(every=16).push(X), quick().push(X, report="last")

    assert_array_equal(sparse.seq, np.arange(15, 150, 16))
    assert_array_equal(sparse.forecast, everything.forecast[15::16])
    assert_array_equal(last.forecast, everything.forecast[-1:])
    assert len(quick().push(X, report="none")) == 0


def test_a_plan_applies_to_the_last_row_and_a_what_if_changes_nothing():
    stream, other = quick(2, 1), quick(2, 1)
    planned = stream.push(X[:120], U[:120], u_plan=U[120:125])
    other.push(X[:120], U[:120])

    assert planned.assumed[-2:].tolist() == ["forecast", "plan"]
    assert_array_equal(stream.forecast(u=U[120:125]).forecast, planned.forecast[-1:])
    assert_array_equal(stream.push(X[120:], U[120:]).upper, other.push(X[120:], U[120:]).upper)


def test_results_can_be_sliced_and_joined():
    out = quick().push(X)

    again = Results.join([out[:40], out[40:40], out[np.arange(40, 150)]])

    assert_array_equal(again.forecast, out.forecast)
    assert again.reason == out.reason
    assert out[-1].seq.tolist() == [149]


def test_an_announced_event_comes_once_with_the_next_results():
    stream, event = quick(), Event("note", "Valve replaced.")
    stream.announce(event)

    assert stream.push(X[0]).events == [event]
    assert stream.push(X[1]).events == []
