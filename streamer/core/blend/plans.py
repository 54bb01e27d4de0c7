"""Plans unlike any input that the stream has seen.

A network that only met smooth inputs may lean on that smoothness, and answer a step with nonsense.
Its past errors say nothing of this, so such a plan is answered by the learnt plant where there is
one, and its interval is widened to hold what every trusted member says.
"""

import numpy as np

from streamer.arrays import Floats
from streamer.core.blend.blend import Blend
from streamer.core.results import Results
from streamer.models.contract import TermEstimator
from streamer.models.history import History

REMEMBERED = 2048  # rows of inputs that a plan is compared with
TRUSTED = 0.05  # the mean weight from which a network's view counts; the best one's always does


def is_familiar(plan: Floats, history: History) -> bool:
    """Whether it bends at most thrice as sharply as past inputs, and stays near their range."""
    seen = history.values[history.span(max(0, history.count - REMEMBERED)), history.channels :]
    if len(seen) < 3:
        return False
    low, high = seen.min(axis=0), seen.max(axis=0)
    bend, usual = (
        np.abs(np.diff(u, 2, axis=0)).max(axis=0) for u in (np.vstack([seen[-2:], plan]), seen)
    )
    return bool(
        (bend <= 3 * usual).all() and (abs(2 * plan - low - high) <= 2 * (high - low)).all()
    )


def hedge(results: Results, blend: Blend) -> None:
    """Amend one row of the planned blend's results in place. It must show the members."""
    forecast, paths, views = results.forecast[0], results.paths[0], []
    half = results.upper[0] - forecast
    for slot in blend.slots:
        for a in range(slot.first, slot.stop):
            if not np.isfinite(paths[a]).all():
                continue
            if isinstance(slot.member, TermEstimator):
                forecast[:] = paths[a]
            else:
                views.append((blend.weighting.weight[a].mean(), paths[a]))
    least = min(TRUSTED, max((weight for weight, _ in views), default=0))
    gaps = [abs(path - forecast) for weight, path in views if weight >= least]
    doubt = np.maximum.accumulate(np.max([0 * forecast, *gaps], axis=0))
    results.lower[:], results.upper[:] = forecast - (half + doubt), forecast + (half + doubt)
