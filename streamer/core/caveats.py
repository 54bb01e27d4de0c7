"""What results must own up to after a fault, which the forecaster cannot see in its rows.

A model that looks back across a tear in the signal can be wrong by many times the signal's range.
So after a tear its one-step forecasts are checked, and persistence stands in while they fail.
"""

from statistics import NormalDist

import numpy as np

from streamer.arrays import Floats
from streamer.core.forecaster import Scores
from streamer.core.results import STATUSES, Results
from streamer.kernels.blend import RECENT
from streamer.kernels.sheet import PLANNED, ROW, STATUS
from streamer.models.contract import NEVER, Setup
from streamer.models.state import stateful

CHECKS = 64  # samples after a tear, at most
PASSES = 3  # good forecasts in a row that end the checks
_WARMING, _OK, _GAP = map(STATUSES.index, ("warming", "ok", "gap"))


@stateful
class Caveats:
    def __init__(self, setup: Setup) -> None:
        self.unseen = list(range(len(setup.channels)))  # channels that have never had a value
        self.dead: list[int] = []
        self.filled = -RECENT - 1  # the newest row that was filled in
        self.ages = np.zeros(len(setup.channels), np.int64)  # filled rows in a row, at that one
        self.checks = 0  # still to be made
        self.is_distrusted = False
        self.is_idle = False
        self.until = NEVER  # results from rows below this need `apply`
        self._passes = 0
        self._tolerance = np.empty(0)  # (channels,) of a one-step forecast
        self._half_width = np.empty((0, 0))  # (horizon, channels) of persistence
        self._sigmas = NormalDist().inv_cdf((1 + setup.settings.coverage) / 2)

    def begin_checks(self, scores: Scores) -> None:
        blend, persistence = scores.rmse["blend"], scores.rmse["persistence"]
        self._tolerance = np.maximum(4 * blend[0], 0.01 * persistence[0])
        self._half_width = self._sigmas * persistence
        self.checks, self._passes = CHECKS, 0

    def check(self, errors: Floats) -> None:
        """Take the error of the one-step forecast of each channel; NaN where there is none."""
        self._passes = 0 if (np.abs(errors) > self._tolerance).any() else self._passes + 1
        self.checks = 0 if self._passes >= PASSES else self.checks - 1
        self.is_distrusted = self.checks > 0 and (self.is_distrusted or not self._passes)

    def update(self) -> None:
        is_lasting = self.unseen or self.dead or self.is_distrusted or self.is_idle
        self.until = NEVER if is_lasting else self.filled + RECENT

    def apply(self, results: Results) -> None:
        if results.sheet[0, ROW] >= self.until:
            return
        forecast, lower, upper = results.forecast, results.lower, results.upper
        origins, status = results.origins, results.sheet[:, STATUS]
        is_recent = (origins < self.filled + RECENT) | bool(self.dead or self.is_distrusted)
        status[is_recent & (status == _OK)] = _GAP
        if self.is_distrusted:
            rows = status != _WARMING
            forecast[rows] = held = results.x[rows, None]
            lower[rows], upper[rows] = held - self._half_width, held + self._half_width
        elif self.is_idle and not results.sheet[:, PLANNED].any():
            shift = results.x[:, None] - forecast
            forecast[:], lower[:], upper[:] = results.x[:, None], lower + shift, upper + shift
        if origins[0] == self.filled and self.ages.any():
            self._widen(forecast[0], lower[0], upper[0])
        if silent := self.unseen + self.dead:
            for array in (lower, upper, results.terms):
                array[..., silent] = np.nan
            results.g[:, silent] = np.nan
            forecast[..., self.dead] = results.x[:, None, self.dead]
            for array in (forecast, results.paths, results.values):
                array[..., self.unseen] = np.nan

    def _widen(self, forecast: Floats, *bounds: Floats) -> None:
        """A forecast from a filled row is as uncertain as one from the last measured row."""
        horizon, channels = forecast.shape
        steps = np.arange(horizon)[:, None] + self.ages
        growth = np.sqrt(np.maximum((steps + 1) / horizon, 1))
        later = np.minimum(steps, horizon - 1), np.arange(channels)
        for bound in bounds:
            bound[:] = forecast + (bound - forecast)[later] * growth
