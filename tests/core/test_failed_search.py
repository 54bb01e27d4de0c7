"""A search that raises costs nothing but its own result."""

import numpy as np
import pytest

import streamer
from streamer.models.dynamics.identify.job import PlantSearch as PlantSearch
from streamer.models.members.search.job import NetworkSearch
from tests.core.signals import kinds, sampled


def fail(job):
    raise np.linalg.LinAlgError("the matrix is singular")


@pytest.mark.parametrize("search", [NetworkSearch, PlantSearch])
def test_a_failed_search_is_an_event_and_is_tried_again(search, monkeypatch):
    stream, (_, x) = streamer.Stream(2, horizon=5, members=True), sampled(3000, 0.001)
    ran, run = [], search.run

    with monkeypatch.context() as patch:
        patch.setattr(search, "run", fail)
        failing = stream.push(x[:600])
    monkeypatch.setattr(search, "run", lambda job: ran.append(job) or run(job))
    mended = stream.push(x[600:])

    event = next(event for event in failing.events if event.kind == "search-failed")
    assert event.data["error"] == "LinAlgError: the matrix is singular"
    assert np.isfinite(failing.forecast).all()
    assert ran
    assert "search-failed" not in kinds(mended)
    assert stream.scores().ratio["blend"].max() < 0.2
