import pytest

from streamer.models.contract import NEVER
from streamer.models.papers.member import PaperMember
from streamer.models.search_schedule import LONGEST_WAIT, SearchSchedule


def started(searches, rows, after):
    """The counts at which searches start, if each ends at once and `after` then plans the next."""
    counts = []
    for count in range(rows):
        if searches.is_due(count):
            counts.append(count)
            searches.start(count)
            searches.finish()
            after(searches)
    return counts


def routine(searches):
    searches.request(searches.routine_row(2, LONGEST_WAIT))


def test_routine_searches_come_as_the_age_doubles_up_to_the_longest_wait():
    counts = started(SearchSchedule(32), 4 * LONGEST_WAIT, routine)
    assert counts == [*(32 << k for k in range(13)), 3 * LONGEST_WAIT]


def test_a_new_regime_starts_the_doubling_again():
    searches = SearchSchedule(10)
    searches.restart(1000, 1010)
    assert started(searches, 1100, routine) == [1010, 1020, 1040, 1080]


class Published(PaperMember):
    forecast = None


@pytest.mark.parametrize("factor", [0.2, 5])
def test_a_settled_published_model_searches_only_when_its_error_changes(factor):
    member, counts = Published(10, settled=40), []
    for count in range(2000):
        if member._start_search(count, factor if count >= 500 else 1):
            counts.append(count)
            member._finish_search()
    assert counts == [10, 20, 40, 500]


def test_constant_requests_are_held_to_the_budget():
    def insist(searches):
        searches.charge(100)
        searches.request_within_budget(0)

    counts = started(SearchSchedule(0, min_gap=10, capacity=250), 600, insist)
    assert counts == [0, 10, 20, 50, 150, 250, 350, 450, 550]


def test_the_earliest_request_stands_but_none_is_taken_during_a_search():
    searches = SearchSchedule(500, min_age=50)
    for row, due in ((300, 300), (400, 300), (10, 50)):
        searches.request(row)
        assert searches.due == due
    searches.start(50)
    searches.request(60)
    assert searches.due == NEVER
