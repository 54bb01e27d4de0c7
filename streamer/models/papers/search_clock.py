"""When a published model searches again."""

from streamer.models.snapshot import stateful

LONGEST_REST = 2**16  # rows
CHANGE = 4.0  # the factor by which the error must have moved


@stateful
class SearchClock:
    """Each time the rows have doubled, up to `settled`; after that, only if the error has moved.

    The rest between searches doubles, so that they take a falling share of the time.
    """

    def __init__(self, first: int, settled: int) -> None:
        self.first, self.settled = first, settled
        self.earliest, self.rest = first, first
        self.level: float | None = None  # the first error reported since the last search
        self.waiting = False

    def is_due(self, count: int, error: float | None) -> bool:
        if self.waiting:
            return False
        if self.level is None:
            self.level = error
        moved = error is not None and not error / CHANGE <= (self.level or 0) <= error * CHANGE
        return count >= self.earliest and (self.rest <= self.settled or error is None or moved)

    def start(self, count: int) -> None:
        self.waiting, self.earliest = True, count + self.rest
        self.rest = min(2 * self.rest, max(LONGEST_REST, 2 * self.settled))

    def finish(self) -> None:
        self.waiting, self.level = False, None

    def rewind(self, since: int) -> None:
        """Begin again, as if the stream had started at row `since`."""
        self.earliest, self.rest = since + self.first, self.first
