"""`Results.to_frame` and `Results.plot`."""

import io

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal

from sims import simulate
from streamer import DataError, SettingsError, Stream

matplotlib.use("Agg")
ODD = r"$\odd{$"


@pytest.fixture(scope="module")
def results():
    data = simulate("duffing", 1_500, noise=0.01)
    yield Stream([ODD, "v"], ["u"], horizon=8).push(data.x, data.u, data.t)
    pyplot.close("all")


def test_a_frame_has_each_forecast_beside_what_then_happened(results):
    whole, third = results.to_frame(), results.to_frame(horizon=3)
    assert_array_equal(whole["forecast_v"], results.forecast[:, :, 1].ravel())
    assert third.equals(whole[whole["horizon"] == 3].reset_index(drop=True))
    assert_array_equal(third["actual_v"], np.append(results.x[3:, 1], [np.nan] * 3))
    assert_allclose(third["target_t"], results.t + 3 * results.dt)
    assert_array_equal(third["gu_v"], results.gu[:, 1])
    assert third["split"].tolist() == results.split.tolist()
    assert results[:0].to_frame().columns.equals(whole.columns)


def test_nothing_is_matched_across_a_restart(results):
    twice = type(results).join([results[:50], results[:50]]).to_frame(horizon=2)
    assert np.flatnonzero(twice["actual_v"].isna()).tolist() == [48, 49, 98, 99]


def test_the_figure_lays_forecasts_over_their_samples(results):
    figure = results.plot(horizon=3)
    figure.savefig(io.BytesIO(), format="png")
    panels = {panel.get_ylabel(): panel for panel in figure.axes}
    measured, earlier, _ = panels["v"].lines
    assert_array_equal(measured.get_ydata(), results.x[:, 1])
    assert_array_equal(earlier.get_ydata(), results.forecast[1:-3, 2, 1])
    assert_allclose(earlier.get_xdata(), results.t[4:])
    ours, persistence = (line.get_ydata() for line in panels["RMSE of v"].lines)
    assert (ours < persistence).all()
    assert ODD in panels and any(label.startswith("terms of v") for label in panels)


@pytest.mark.parametrize("rows", [slice(1), slice(None, None, 50)])
def test_few_rows_can_be_plotted(results, rows):
    (measured, *_) = results[rows].plot("v").axes[0].lines
    assert_array_equal(measured.get_ydata(), results.x[rows, 1])


def test_mistakes_are_named(results):
    with pytest.raises(SettingsError, match="from 1 to 8"):
        results.to_frame(horizon=9)
    with pytest.raises(SettingsError, match="The channels are"):
        results.plot("w")
    with pytest.raises(DataError, match="no rows"):
        results[:0].plot()
