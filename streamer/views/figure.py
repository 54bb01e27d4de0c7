"""Results as a matplotlib figure."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from streamer.core.results import Results
from streamer.core.scoring import Scorer
from streamer.errors import DataError, SettingsError, StreamerError
from streamer.text import printable
from streamer.views.data import picture
from streamer.views.data.picture import Picture
from streamer.views.data.recent import ResultColumns, SampleColumns, Trace, TraceShape
from streamer.views.frame import check_horizon, places

MEASURED, FORECAST, INPUT, OWN, PLAIN = "#1c5fb8", "#d9620f", "#8a3fc7", "#0b8577", "#7b8494"
MOST_CHANNELS = 4  # unless they are named
POINTS = 20_000


def plot(
    results: Results, channels: str | Sequence[str] | None = None, horizon: int | None = None
) -> Any:
    """For each channel: forecasts over what happened, error by horizon, and f and g·u if given."""
    try:
        from matplotlib import pyplot, rc_context
    except ImportError:
        raise StreamerError("Plotting needs matplotlib: pip install matplotlib") from None
    chosen, steps = _choose(results, channels), results.forecast.shape[1]
    ahead = steps if horizon is None else horizon
    check_horizon(ahead, steps)
    said = ResultColumns.of(results)._replace(seq=places(results))
    if not len(results):
        raise DataError("These results have no rows to plot.")
    trace = Trace(TraceShape(results.channels, results.inputs, steps))
    trace.is_uneven = any(event.kind == "uneven" for event in results.events)
    scorer = Scorer(int(said.seq[min(len(results) // 4, 2_000)]), reach=int(said.seq[-1]))
    trace.add(SampleColumns(said.seq, results.values), said, rows=len(results), scorer=scorer)
    past = trace.past
    assert past is not None
    drawn = picture.stretch(past, chosen, [ahead], past.start, past.end, POINTS)
    skill = picture.skill(scorer.scores(), chosen)

    has_terms = np.isfinite(drawn["terms"]["f"]).any(axis=1)
    rows: list[Any] = []
    for row in range(len(chosen)):
        rows += [[f"signal {row}", f"skill {row}"], *[[f"terms {row}", "."]] * int(has_terms[row])]
    with rc_context(
        {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}
    ):
        figure, axes = pyplot.subplot_mosaic(
            rows, figsize=(11, 0.6 + 2.3 * len(rows)), width_ratios=[3, 1], layout="constrained"
        )
        for row, channel in enumerate(chosen):
            name = printable(results.channels[channel])
            _signal(axes[f"signal {row}"], drawn, row, name, ahead)
            _skill(axes[f"skill {row}"], skill, row, name)
            if has_terms[row]:
                _terms(axes[f"terms {row}"], drawn["terms"], row, name, str(results.split[-1]))
        for key, panel in axes.items():
            if not key.startswith("skill"):
                panel.set_xlabel("time (s)")
                if key != "signal 0":
                    panel.sharex(axes["signal 0"])
            if panel.get_legend_handles_labels()[0]:
                panel.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=4, frameon=False)
            panel.grid(alpha=0.25)
    return figure


def _choose(results: Results, channels: str | Sequence[str] | None) -> list[int]:
    if channels is None:
        return list(range(min(len(results.channels), MOST_CHANNELS)))
    names = [channels] if isinstance(channels, str) else list(channels)
    if not names or not set(names) <= set(results.channels):
        raise SettingsError(f"The channels are {list(results.channels)}, not {names}.")
    return [results.channels.index(name) for name in names]


def _signal(panel: Any, drawn: Picture, row: int, name: str, ahead: int) -> None:
    signal, earlier, fan = drawn["signal"], drawn["earlier"][ahead], drawn["fan"]
    panel.plot(signal["t"], signal["x"][row], color=MEASURED, lw=2.2, label="measured")
    for said, style, label in ((earlier, "-", f"forecast {ahead} ahead"), (fan, "--", "newest")):
        panel.plot(said["t"], said["forecast"][row], style, color=FORECAST, lw=1.2, label=label)
        band = said["t"], said["lower"][row], said["upper"][row]
        shade = panel.fill_between(*band, color=FORECAST, alpha=0.2, lw=0)
    shade.set_label("interval")
    panel.set_ylabel(name)


def _skill(panel: Any, skill: Picture | None, row: int, name: str) -> None:
    if skill is not None:
        steps = np.arange(1, skill["rmse"].shape[1] + 1)
        panel.plot(steps, skill["rmse"][row], ".-", color=FORECAST, label="forecast")
        panel.plot(steps, skill["persistence"][row], ".--", color=PLAIN, label="persistence")
    panel.set(xlabel="steps ahead", ylabel=f"RMSE of {name}", ylim=(0, None))
    panel.xaxis.get_major_locator().set_params(integer=True, steps=[1, 2, 5, 10])


def _terms(panel: Any, terms: Picture, row: int, name: str, split: str) -> None:
    for key, colour, label in (("f", OWN, "f(x)"), ("gu", INPUT, "g(x)·u")):
        if np.isfinite(terms[key][row]).any():
            panel.plot(terms["t"], terms[key][row], color=colour, lw=1.2, label=label)
    panel.set_ylabel(f"terms of {name} ({split})")
