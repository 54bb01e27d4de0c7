"""Files that earlier code wrote must open in this code."""

import gzip

import numpy as np
import pytest

import streamer
from streamer.formats import checkpoint, journal
from tests.formats.stored.write import HERE, ROWS, samples


def stored(suffix, newest):
    return pytest.mark.parametrize("name", [f"format-{n + 1}.{suffix}" for n in range(newest)])


@pytest.fixture
def path(name, tmp_path):
    (tmp_path / name).write_bytes(gzip.decompress((HERE / f"{name}.gz").read_bytes()))
    return tmp_path / name


def assert_forecasts_on(stream):
    assert (stream.channels, stream.inputs, stream.dt) == (("top", "base"), ("heat",), 0.5)
    x, u, t = samples(ROWS, ROWS + 30)
    results = stream.push(x, u, t)
    assert results.seq[0] == ROWS
    assert np.abs(results.forecast[:-5, 4] - x[5:]).max() < 0.1  # persistence is out by 0.9


@stored("npz", checkpoint.FORMAT)
def test_a_stored_checkpoint_forecasts_at_once(path):
    assert_forecasts_on(streamer.load(path))


@stored("journal", int(journal.MAGIC.split()[-1]))
def test_a_stored_journal_replays(path):
    steps = list(journal.replay_journal(path))
    assert [seq for step in steps for seq in step.results.seq] == list(range(49, ROWS, 50))
    assert_forecasts_on(steps[-1].stream)
