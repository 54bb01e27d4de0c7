"""The parts of a picture that come from the daemon's replies, and a picture's form in JSON."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from streamer.arrays import Floats
from streamer.core.display.drawing import Picture, newest_forecast
from streamer.core.display.recent import RecentCurves
from streamer.formats.wire.samples import without_nan
from streamer.kernels.result_table import BANDS


def answer(past: RecentCurves, reply: Mapping[str, Any]) -> Picture:
    """Put the daemon's forecast under a plan beside its forecast from that sample without one."""
    bands = {name: np.array(reply[name], float).T for name in BANDS}
    t = reply["t"] + reply["dt"] * np.arange(1, len(reply["forecast"]) + 1)
    channels = list(range(len(past.shape.channels)))
    unplanned = newest_forecast(past, channels, reply["seq"] + 1, lead=1)
    is_known = len(past.results.between(reply["seq"], reply["seq"] + 1).position)
    return {"planned": {"t": t} | bands, "seq": reply["seq"]} | (unplanned if is_known else {})


def weights(by_member: Mapping[str, Any], channels: list[int]) -> dict[str, Floats]:
    """Return each member's share of the blend, shaped (channels, horizon)."""
    return {name: np.array(shares, float).T[channels] for name, shares in by_member.items()}


def plain(value: Any, digits: int = 4) -> Any:
    """Convert a picture to JSON's types, with no more digits than a screen can show."""
    if isinstance(value, Mapping):
        return {str(key): plain(item, 7 if key == "t" else 4) for key, item in value.items()}
    if isinstance(value, np.ndarray):
        return _listed(value, digits) if value.ndim == 1 else [plain(row) for row in value]
    return [plain(item) for item in value] if isinstance(value, list) else without_nan(value)


def _listed(values: Floats, digits: int) -> list[float | None]:
    """Round relative to the spread of the middle values, which no offset or spike affects."""
    known = np.isfinite(values)
    if known.any():
        low, high = np.percentile(values[known], [10, 60], method="nearest")
        if 1e-15 < high - low < 1e15:
            values = np.round(values, digits - int(np.floor(np.log10(high - low))))
    listed: list[float | None] = np.where(known, values, np.array(None)).tolist()
    return listed
