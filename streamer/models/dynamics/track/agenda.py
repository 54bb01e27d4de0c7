"""When the next search for a plant's structure is due."""

from streamer.models.contract import NEVER
from streamer.models.dynamics.verdict import FEWEST_ROWS
from streamer.models.snapshot import stateful

BLOCK = 32  # ticks fall on multiples of this, and a search is due this long after it starts
SOONEST = 7 * BLOCK  # rows in the first search, which only serves forecasts
PAUSE = 4 * BLOCK  # the least between searches
LONGEST_WAIT = 65_536
SHORTEST_REST = {"fast": 32_768, "balanced": 8_192, "best": 2_048}  # once doubling has passed it
# Searches that errors ask for are paid for in `Fitter.work`, out of an income per row.
INCOME = {"fast": 100, "balanced": 1_000, "best": 20_000}
SAVINGS = 200_000  # rows of income that can be saved up


def next_multiple(count: int, pace: int) -> int:
    return (count // pace + 1) * pace


@stateful
class Agenda:
    """Searches come as the history doubles, and when errors ask, at a bounded share of the time."""

    def __init__(self, effort: str) -> None:
        self.effort = effort
        self.since = 0  # the first row of the plant as it is now
        self.due = FEWEST_ROWS if effort == "fast" else SOONEST
        self.last = 0  # the row count at the start of the last search
        self.trusted = 0  # the last row count at which the verdict was sound
        self.running = False
        self.cost = 0  # of the last search, in rows of income
        self.solvent = -SAVINGS  # the row count by which past searches are paid for

    def start(self, count: int) -> None:
        self.running, self.last, self.due = True, count, NEVER

    def finish(self, work: float) -> None:
        self.running = False
        self.cost = int(work / INCOME[self.effort])
        owed = max(self.solvent, self.last - SAVINGS) + self.cost
        self.solvent = min(owed, self.last + LONGEST_WAIT)

    def hasten(self, count: int) -> None:
        self.bring_forward(max(count, self.solvent))

    def bring_forward(self, count: int) -> None:
        if not self.running:
            self.due = min(self.due, max(count, self.last + PAUSE, self.since + SOONEST))

    def await_more(self, needed: int, full: int, sound: bool, hopeful: bool) -> None:
        """Plan for when enough has come to change a verdict, as often as the cost allows."""
        age = self.last - self.since
        wait = age + BLOCK
        if self.trusted and not sound:  # a plant was here, so it is likely to come back
            wait = min(wait, max((self.last - self.trusted) // 2, 1_024))
        elif self.effort == "fast" or (not hopeful and wait > 1_024):
            wait *= 3
        wanted = self.last + min(wait, max(self.cost, SHORTEST_REST[self.effort]), LONGEST_WAIT)
        for milestone in (needed, full):
            if age < milestone:
                wanted = min(wanted, self.since + milestone)
        self.bring_forward(wanted)
