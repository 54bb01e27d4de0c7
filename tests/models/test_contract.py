"""One suite for every member: causal, block-invariant, restorable, seeded and finite."""

import json
import re
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import streamer
from sims import simulate

ROWS, HORIZON = 900, 6
PLANT = simulate("duffing", ROWS, noise=0.01, dt=0.1)


def documented_member():
    """The example of the manual, so that it is held to the contract too."""
    page = (Path(__file__).parents[2] / "docs" / "python.md").read_text(encoding="utf-8")
    names = {"__name__": __name__}
    exec(re.search(r"```python\n(import numpy[^`]*class Seasonal.*?)```", page, re.S)[1], names)
    return names["Seasonal"]


STREAMS = {
    "balanced": {"extra_members": [documented_member()]},
    "fast": {"effort": "fast"},
    "ccelm": {"model": "ccelm", "window": 300, "refit_every": 7},
    "lssvm": {"model": "lssvm"},
    "ccelm-paper": {"model": "ccelm-paper"},
    "lssvm-paper": {"model": "lssvm-paper"},
    "known-f": {"effort": "fast", "known_f": ["x2", "x1 - x1**3 - 0.3*x2"]},
}
each_stream = pytest.mark.parametrize("name", STREAMS)


def new_stream(name, **settings):
    return streamer.Stream(2, 1, dt=0.1, horizon=HORIZON, members=True, **STREAMS[name], **settings)


def everything(out):
    return {"blend": out.forecast, "lower": out.lower, "gu": out.gu, **out.members}


@cache
def whole(name):
    return everything(new_stream(name).push(PLANT.x, PLANT.u))


def assert_same(out, name, rows):
    for key, values in everything(out).items():
        assert_array_equal(values, whole(name)[key][rows], err_msg=key)


@each_stream
def test_every_member_comes_to_give_finite_forecasts(name):
    members = set(whole(name)) - {"lower", "gu"}
    assert len(members) > 2
    assert all(np.isfinite(whole(name)[member][-100:]).all() for member in members)
    assert np.isfinite(whole(name)["blend"]).all()


@each_stream
def test_later_samples_change_nothing_earlier(name):
    x, u = PLANT.x.copy(), PLANT.u.copy()
    x[700:], u[700:] = -2 * x[700:], 0
    assert_same(new_stream(name).push(x, u)[:700], name, slice(700))


@each_stream
def test_cuts_snapshots_and_reads_change_nothing(name):
    stream, parts = new_stream(name), []
    cuts = np.random.default_rng(0).choice(np.arange(1, ROWS), 60, replace=False)
    for i, rows in enumerate(np.split(np.arange(ROWS), np.sort(cuts))):
        parts.append(stream.push(PLANT.x[rows], PLANT.u[rows]))
        stream.forecast(u=np.ones(HORIZON))
        if i % 6 == 0:
            tree, arrays = stream.snapshot()
            stream = streamer.Stream.restore(json.loads(json.dumps(tree)), arrays)
    assert_same(streamer.Results.join(parts), name, slice(None))


@each_stream
def test_asking_less_often_gives_the_same_rows(name):
    assert_same(new_stream(name, every=7).push(PLANT.x, PLANT.u), name, slice(6, None, 7))


@pytest.mark.parametrize("name", ["ccelm", "lssvm", "ccelm-paper"])
def test_the_seed_decides_the_random_parts(name):
    other = new_stream(name, seed=1).push(PLANT.x, PLANT.u)
    assert not np.array_equal(other.forecast, whole(name)["blend"])
