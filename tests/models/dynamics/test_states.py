"""The supervisor's table of transitions, and the paths that real plants take through it."""

import itertools

import numpy as np

from sims import simulate
from streamer import Stream
from streamer.models.dynamics.track.states import (
    RELEARNING_STATES,
    SURPRISED_STATES,
    TRANSITIONS,
    State,
    Trigger,
)
from tests.models.dynamics.hosting import alone, run
from tests.models.dynamics.test_change import in_stages


def states_passed(x, u):
    """Push the samples, and check on the way that the supervisor holds what its state says."""
    states = []
    with alone():
        stream = Stream(dt=0.05)
        for k in range(0, len(x), 16):
            stream.push(x[k : k + 16], u[k : k + 16], report="none")
            plant = stream.estimator
            assert (plant.tracker is None) == (plant.state is State.NO_MODEL)
            assert (plant.surprise is not None) == (plant.state in SURPRISED_STATES)
            assert (plant.former is not None) == (plant.state in RELEARNING_STATES)
            states.append(plant.state)
    return [state for state, _ in itertools.groupby(states)]


def test_a_search_may_end_either_way_in_any_state_that_runs_one():
    assert set(TRANSITIONS) == set(State)
    for state in set(State) - {State.TOO_LARGE}:
        assert {Trigger.MODEL_FOUND, Trigger.MODEL_LOST} <= set(TRANSITIONS[state])


def test_a_changed_plant_surprises_the_model_and_is_relearnt():
    data = in_stages("duffing", (1_500, {}), (900, {"damping": 0.6, "gain": 0.6}))
    expected = ["no_model", "tracking", "surprised", "relearning", "tracking"]
    assert states_passed(data.x, data.u) == expected


def test_a_brief_disturbance_only_surprises_it():
    u = simulate("duffing", 2_000).u
    pushed = u + 3 * ((np.arange(2_000) - 1_500) // 10 == 0)[:, None]
    x = simulate("duffing", 2_000, noise=0.01, u=pushed).x
    states = states_passed(x, u)
    assert set(states[1:]) == {"tracking", "surprised"}
    assert states[-1] == "tracking"


def test_a_stream_with_too_many_channels_never_leaves_its_state():
    stream, _ = run(np.random.default_rng(0).normal(size=(600, 9)))
    stream.search()
    stream.push(np.zeros((100, 9)))
    assert stream.estimator.state is State.TOO_LARGE
