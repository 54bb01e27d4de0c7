"""How often the plant's supervisor ticks, and the parameters of its search schedule."""

from streamer.models.dynamics.verdict import FEWEST_ROWS
from streamer.models.search_schedule import LONGEST_WAIT, SearchSchedule

BLOCK = 32  # rows; ticks fall on multiples of it, and a search's result is due that much later
PACE = {"fast": 256, "balanced": 96, "best": 32}  # rows between ticks while a model is tracked
IDLE_PACE = 512  # rows between ticks with no model, when only the signals' ranges are watched
MIN_AGE = 7 * BLOCK  # rows for a first search: too few to publish f and g, but enough to forecast
MIN_GAP = 4 * BLOCK  # rows between searches, since fewer new rows would find the same model
# Rows between routine searches once doubling has got so far, unless a search costs more than that.
ROUTINE_WAIT = {"fast": 32_768, "balanced": 8_192, "best": 2_048}
SHORT_WAIT = 1_024  # rows; searches this far apart are cheap enough to make on a slim chance
BUDGET_PER_ROW = {"fast": 100, "balanced": 1_000, "best": 20_000}  # as in `Finding.work`
BUDGET = 200_000  # rows' worth that can be saved, so that a change can get several searches at once


def next_multiple(count: int, pace: int) -> int:
    return (count // pace + 1) * pace


def new_schedule(effort: str) -> SearchSchedule:
    first = FEWEST_ROWS if effort == "fast" else MIN_AGE
    return SearchSchedule(first, min_age=MIN_AGE, min_gap=MIN_GAP, capacity=BUDGET)


def routine_row(
    searches: SearchSchedule, effort: str, cost: int, lost_at: int, is_hopeful: bool
) -> int:
    """Return when to search again, after a search that cost so many rows of budget.

    `lost_at` is when a verdict that is no longer sound last was, or 0.
    """
    longest = min(max(cost, ROUTINE_WAIT[effort]), LONGEST_WAIT)
    if lost_at:  # a plant was here, so it is likely to come back
        longest = min(longest, max((searches.last - lost_at) // 2, SHORT_WAIT))
    is_sparing = effort == "fast" or (not is_hopeful and searches.age + BLOCK > SHORT_WAIT)
    return searches.routine_row(4 if is_sparing and not lost_at else 2, longest, lag=BLOCK)
