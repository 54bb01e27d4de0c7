"""One seed of each case of the plant-life benchmark, and a few random mixes."""

import numpy as np
import pytest

from benchmarks import mixes
from benchmarks.plant_life import cases, later_cases


@pytest.mark.parametrize("case", [*cases.CASES, *later_cases.CASES], ids=lambda case: case.__name__)
def test_a_case_stays_within_its_limits(case):
    figures = case(np.random.default_rng(0))

    assert figures
    assert {name: value for name, (value, most) in figures.items() if not value <= most} == {}


@pytest.mark.parametrize("seed", range(1, 13), ids=lambda seed: f"mix {seed}")
def test_no_stretch_of_a_mix_is_far_behind_persistence(seed):
    assert mixes.score_seed(seed).worst <= mixes.PROMISE
