"""What the two published models share on a stream: what they ask of their search schedule."""

from abc import ABC

from streamer.models.contract import NEVER, Member
from streamer.models.history import History
from streamer.models.search_schedule import LONGEST_WAIT, SearchSchedule

ERROR_CHANGE = 4.0  # the factor by which the error must rise or fall to show a changed signal


class PaperMember(Member, ABC):
    """It searches as its rows double, and beyond `settled` rows only if its error has changed."""

    def __init__(self, first: int, settled: int) -> None:
        self.searches = SearchSchedule(first, min_age=first)
        self.next_tick, self.settled = first, settled
        self.longest_wait = first  # rows; it doubles with each search
        self.first_error: float | None = None  # the first measured since the last search

    def _start_search(self, count: int, error: float | None) -> bool:
        """Start a search if one is due. `error` is the model's, if it has just measured one."""
        if self.first_error is None:
            self.first_error = error
        first, is_settled = self.first_error or 0, self.longest_wait > self.settled
        is_steady = error is not None and error / ERROR_CHANGE <= first <= error * ERROR_CHANGE
        if (is_settled and is_steady) or not self.searches.is_due(count):
            return False
        self.searches.start(count)
        return True

    def _finish_search(self) -> None:
        searches, self.first_error = self.searches, None
        searches.finish()
        if searches.due == NEVER:  # no new regime began while it ran
            searches.request(searches.routine_row(2, self.longest_wait))
            self.longest_wait = min(2 * self.longest_wait, max(LONGEST_WAIT, 2 * self.settled))

    def _first_row(self, count: int, most: int) -> int:
        """Return the first row to learn from: that of the regime, unless it is too young or old."""
        return max(min(self.searches.since, count - self.searches.min_age), count - most, 0)

    def abandon(self, history: History) -> bool:
        self._finish_search()
        return True

    def forget(self, since: int, history: History) -> None:
        self.longest_wait = self.searches.min_age
        self.searches.restart(since, since + self.longest_wait)
        self.next_tick = history.count + 1
