"""Turns a stream's past into things to draw. Every view draws these, and computes nothing more."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from streamer.arrays import Floats
from streamer.core.scoring import HorizonScores
from streamer.formats.wire.samples import without_nan
from streamer.views.data.curves import Curve, bin_width, thin, with_breaks
from streamer.views.data.recent import RecentCurves

Picture = dict[str, Any]
Curves = dict[str | int, Curve]  # "signal", "inputs", "terms", and the forecasts by steps ahead
BANDS = ("forecast", "lower", "upper")
_KINDS: dict[str | int, tuple[str, ...]] = {
    "signal": ("x",),
    "inputs": ("u",),
    "terms": ("f", "gu"),
}
_ROUND_STEPS = (1, 5, 10, 20, 50, 100, 200, 500)
ORBIT_ROWS = 1_500


def round_steps(horizon: int, most: int = 5) -> list[int]:
    """A few steps ahead, from the first to the last."""
    steps = [h for h in _ROUND_STEPS if h < horizon] + [horizon]
    return sorted({steps[round(k)] for k in np.linspace(0, len(steps) - 1, most)})


def curves(
    past: RecentCurves, channels: list[int], steps: Sequence[int], start: float, stop: float
) -> Curves:
    return {
        "signal": past.signal(channels, start, stop),
        "inputs": past.inputs(start, stop),
        "terms": past.terms(channels, start, stop),
        **{h: past.earlier(channels, h, start, stop) for h in steps},
    }


def stretch(
    past: RecentCurves,
    channels: list[int],
    steps: Sequence[int],
    start: float,
    stop: float,
    points: int,
) -> Picture:
    """The samples from place `start` to `stop`, in at most about `points` points a line."""
    start, stop = max(start, past.start), min(stop, past.end)
    picture = drawn(
        curves(past, channels, steps, start, stop), bin_width(stop - start, points), past
    )
    return picture | outlook(past, channels, stop) | orbit(past, channels, start, stop)


def orbit(past: RecentCurves, channels: list[int], start: float, stop: float) -> Picture:
    """The last samples of the channels and their neighbours. Thinning would invent states."""
    total = len(past.shape.channels)
    shown = sorted({*channels, *(c + 1 if c + 1 < total else max(c - 1, 0) for c in channels)})
    curve = past.signal(shown, max(start, stop - ORBIT_ROWS), stop)
    return {"orbit": dict(zip(shown, with_breaks(curve, 1.5 * curve.step).values.T, strict=True))}


def outlook(past: RecentCurves, channels: list[int], stop: float, lead: int = 4) -> Picture:
    """The `fan` of the newest forecast before `stop`, and `lead` horizons of signal up to it."""
    fan = past.fan(channels, stop)
    origin = fan.place[0] if len(fan.place) else stop
    before = past.signal(channels, origin - lead * max(past.shape.horizon, 10), origin)
    before = with_breaks(before, 1.5 * before.step)
    return {"lead": _by_kind(before, ("x",)), "fan": _by_kind(fan, BANDS)}


def answer(past: RecentCurves, reply: Mapping[str, Any]) -> Picture:
    """The daemon's forecast under a plan, beside what it said from that sample without one."""
    bands = {name: np.array(reply[name], float).T for name in BANDS}
    t = reply["t"] + reply["dt"] * np.arange(1, len(reply["forecast"]) + 1)
    seen = outlook(past, list(range(len(past.shape.channels))), reply["seq"] + 1, lead=1)
    is_known = len(past.said.between(reply["seq"], reply["seq"] + 1).place)
    return {"planned": {"t": t} | bands, "seq": reply["seq"]} | (seen if is_known else {})


def drawn(whole: Curves, width: int, past: RecentCurves) -> Picture:
    """Each curve as `t` and, for each kind of value, an array shaped (channels, points)."""
    sample_step, result_step = past.samples.step, past.said.step
    picture: Picture = {"earlier": {}, "thinned": width > 2}
    # A line through forecasts that are far apart would show a signal that nobody forecast.
    picture["dotted"] = result_step > 2 * sample_step and width < 4 * result_step
    for name, curve in whole.items():
        longest = 1.5 * sample_step if name in ("signal", "inputs") else 8 * result_step
        curve = with_breaks(thin(curve, width), max(longest, 2 * width - 1))
        home: dict[Any, Any] = picture if name in _KINDS else picture["earlier"]
        home[name] = _by_kind(curve, _KINDS.get(name, (*BANDS, "error")))
    return picture


def _by_kind(curve: Curve, kinds: Sequence[str]) -> dict[str, Floats]:
    return {"t": curve.t} | dict(zip(kinds, np.split(curve.values.T, len(kinds)), strict=True))


def skill(scores: HorizonScores, channels: list[int]) -> Picture | None:
    """By steps ahead: over all channels, and for each of `channels` in its own units."""
    if not np.any(scores.count):
        return None
    return {
        "nrmse": scores.nrmse,
        "persistence_nrmse": scores.persistence_nrmse,
        "mean_coverage": scores.mean_coverage,
        "rmse": scores.rmse.T[channels],
        "persistence": scores.persistence_rmse.T[channels],
        "coverage": scores.coverage.T[channels],
    }


def weights(by_member: Mapping[str, Any], channels: list[int]) -> dict[str, Floats]:
    """Each member's share of the blend, shaped (channels, horizon)."""
    return {name: np.array(shares, float).T[channels] for name, shares in by_member.items()}


def plain(value: Any, digits: int = 4) -> Any:
    """A picture in JSON's types, with no more digits than a screen can show."""
    if isinstance(value, Mapping):
        return {str(key): plain(item, 7 if key == "t" else 4) for key, item in value.items()}
    if isinstance(value, np.ndarray):
        return _listed(value, digits) if value.ndim == 1 else [plain(row) for row in value]
    return [plain(item) for item in value] if isinstance(value, list) else without_nan(value)


def _listed(values: Floats, digits: int) -> list[float | None]:
    """Rounded by the spread of most of the values, which neither an offset nor a spike sets."""
    known = np.isfinite(values)
    if known.any():
        low, high = np.percentile(values[known], [10, 60], method="nearest")
        if 1e-15 < high - low < 1e15:
            values = np.round(values, digits - int(np.floor(np.log10(high - low))))
    listed: list[float | None] = np.where(known, values, np.array(None)).tolist()
    return listed
