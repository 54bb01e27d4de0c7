import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from streamer.errors import DataError, SettingsError
from streamer.models.dynamics.known.formula import FUNCTIONS, Formula

X = np.random.default_rng(0).uniform(0.1, 0.9, (150, 2))
A, B = X.T
T = np.arange(150.0)
NUMPY_NAMES = {"ln": "log", "sgn": "sign", "min": "minimum", "max": "maximum"}


def first(text, names=("a", "b")):
    return Formula([text, "0"], names)(X, T)[:, 0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a - b - 1", A - B - 1),
        ("-a^2 + 2*b**3/a", -(A**2) + 2 * B**3 / A),
        ("2^-a^b", 2 ** -(A**B)),
        (" +.5e1 * (a\n + 007) ", 5 * (A + 7)),
        ("−a² × b³ · π", -(A**2) * B**3 * np.pi),
        ("SIN(2*pi*t/7) + e", np.sin(2 * np.pi * T / 7) + np.e),
        ("(-t) % 4", -T % 4),
        ("+".join(["a"] * 500), 500 * A),
        ("a*(b+" * 50 + "1" + ")" * 50, A * B * (1 - A**50) / (1 - A) + A**50),
    ],
)
def test_arithmetic_as_people_type_it(text, expected):
    assert_allclose(first(text), expected, atol=1e-12)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_each_function_equals_numpys(name):
    function = getattr(np, NUMPY_NAMES.get(name, name))
    text = f"{name}(a)" if function.nin == 1 else f"{name}(a, b)"

    assert_allclose(first(text), function(*(A, B)[: function.nin]))


@pytest.mark.parametrize("name", ["lambda", "µ", "t", "e", "sin", "name0", "`Temp (°C)`"])
def test_any_channel_name_can_be_used(name):
    assert_allclose(first(f"2*{name}", (name.strip("`"), "b")), 2 * A)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("A + 1", "no channel 'A'. Did you mean 'a'?"),
        ("sine(a)", "no function 'sine'. Did you mean 'sin'?"),
        ("__import__('os')", '"\'" is not allowed'),
        ("a.real", "'.' is not allowed"),
        ("a if b else 1", "cannot be read"),
        ("2a", "write 2*x for 2x"),
        ("2(a)", "Is a * missing?"),
        ("sin(*a)", "not arithmetic"),
        ("0,5*a", "decimals with a point"),
        ("min(a)", "takes 2 values, not 1"),
        ("1e999", "too large"),
        (" ", "empty"),
        ("(" * 400 + "a" + ")" * 400, "brackets"),
        ("a+" * 100_000, "over the limit"),
    ],
    ids=lambda value: value[:20],
)
def test_a_mistake_is_named(text, words):
    with pytest.raises(SettingsError, match="known_f for 'a'") as caught:
        first(text)

    assert words in str(caught.value)


def test_every_channel_needs_a_formula():
    with pytest.raises(SettingsError, match="one formula for each channel"):
        Formula(["a"], ["a", "b"])


def test_rows_of_the_wrong_width_are_refused():
    with pytest.raises(DataError, match="rows of 1 values"):
        Formula(["a"], ["a"])(X, T)


def test_an_undefined_value_is_nan():
    assert_array_equal(Formula(["1/a", "log(b)"], "ab")([[0, -1]], [0]), [[np.nan, np.nan]])
