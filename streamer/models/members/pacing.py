"""When a member refits, and when it searches."""

import math

from streamer.models.contract import NEVER
from streamer.models.members.efforts import Effort
from streamer.models.snapshot import stateful

FIRST_SEARCH = 32
FIRST_AFTER_CHANGE = 96
AFRESH = 2.7  # the growth in age from one chaos search to the next
PROVED = 800  # the age of the search by which a member can be judged
YOUNG = 256  # until this age searches come at each doubling, and all start afresh
MOST_CREDIT = 12.0
ROWS_PER_CREDIT = 4096
# A regime that lasted this many rows was worth learning, so it pays for the searches of the next:
# about five credits for 2,000 rows, as a new stream spends.
LASTING, ROWS_PER_CHANGE_CREDIT = 1024, 256
SPACING = 4


@stateful
class Pacing:
    """Both slow down as the regime ages, and searches stop once they have seen most of a window.

    A search that follows a doubling costs one credit, and credit comes with rows. So however
    often the signal changes, searches take a bounded share of the time.

    A member that rests refits less often. Once it has seen a whole window it also learns only one
    row in SPACING, so that its sums hold as many rows as ever, from a longer time.
    """

    def __init__(self, window: int, refit_every: int | None, effort: Effort, growth: float) -> None:
        self.window, self.refit_every = window, refit_every
        self.effort, self.growth = effort, growth
        self.since = 0  # the row at which the regime began
        self.next_search = FIRST_SEARCH
        self.searching = False
        self.afresh, self.next_afresh = True, 0
        self.searched = 0  # the count at which the last search began
        self.credit, self.credited = MOST_CREDIT, 0
        self.is_hurried = False  # the next search was asked for early
        self.rests = self.is_outclassed = False
        self.haste = 1  # refits come this many times as often, while the signal drifts
        self.is_elastic = False  # whether the window and the refits are left to us

    def next_tick(self, count: int) -> int:
        every = self.refit_every
        if every is None:
            age, effort = count - self.since, self.effort
            every = 1 << max(2, (min(age, 2 * self.window) // effort.refits).bit_length() - 1)
            every = max(4, min(effort.slowest_refit, every) // self.haste)
            if self.rests:
                every = min(2 * effort.slowest_refit, SPACING * every)
        tick = (count // every + 1) * every
        return min(tick, self.next_search) if self.next_search > count else tick

    def spacing(self, count: int) -> int:
        is_old = count - self.since > self.window
        return SPACING if self.rests and is_old and self.is_elastic else 1

    @property
    def _is_excused(self) -> bool:
        """An outclassed member's searches wait until it is so no longer, or the signal changes."""
        return self.is_outclassed and not self.is_hurried and self.searched - self.since >= PROVED

    def restart(self, since: int, count: int) -> None:
        if since - self.since >= LASTING:
            self.credit += (since - self.since) / ROWS_PER_CHANGE_CREDIT
        self.since, self.next_afresh = since, 0
        self.rests = self.is_outclassed = False
        self.next_search = max(count + 1, since + FIRST_AFTER_CHANGE)

    def search_soon(self, count: int) -> None:
        """The design no longer suits. A recent chaos search is not repeated, only polished."""
        self.next_search, self.is_hurried = min(self.next_search, count), True
        if AFRESH * (count - self.since) > 1.5 * (self.next_afresh - self.since):
            self.next_afresh = 0

    def search_due(self, count: int) -> int | None:
        """If a search starts now, the count at which it is due."""
        if self.searching or count < self.next_search or self._is_excused:
            return None
        self.credit = min(MOST_CREDIT, self.credit + (count - self.credited) / ROWS_PER_CREDIT)
        self.credited = count
        if self.credit <= 0:
            return None
        self.credit -= math.log2(self.growth)
        self.searching, self.next_search = True, NEVER
        self.is_hurried = False
        self.searched, self.afresh = count, count >= self.next_afresh
        if self.afresh and count - self.since >= YOUNG:
            self.next_afresh = self.since + int(AFRESH * (count - self.since))
        return count + max(4, min(count - self.since, self.window) // 16)

    def abandoned(self, count: int) -> None:
        """The search failed. The next one has half as many rows again."""
        self.searching, self.next_search = False, count + (count - self.since) // 2

    def adopted(self, start: int | None) -> None:
        """Plan the next search, after one that kept the rows from `start` on, or found too few."""
        self.searching = False
        age = self.searched - self.since
        if start is None:
            self.credit += math.log2(self.growth)
            self.next_search = min(self.next_search, self.searched + min(max(age, 32), 256))
            return
        # Where the rows from before a change still proved useful, there is less hurry.
        later = int(age * max(self.growth, 4 if start < self.since else 2 if age < YOUNG else 1))
        later = -(-(self.since + later) // 32) * 32 - self.since  # members then tick together
        if 0 < later <= 0.8 * self.window or 0 < age <= self.window // 2 < later:
            self.next_search = min(self.next_search, self.since + later)
