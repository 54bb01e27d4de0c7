"""Telling f(x) from g(x)u. What the user supplies decides how.

known.py    f is supplied: filters.py differentiates what it leaves unexplained
learnt.py   f is not: a search (survey ▶ refinement) finds a model, and a tracker follows it
"""

from streamer.errors import SettingsError
from streamer.models.contract import Setup, Splitter
from streamer.models.dynamics.formula import Formula
from streamer.models.dynamics.known import KnownF, KnownFormula
from streamer.models.dynamics.learnt import LearntPlant


def build(setup: Setup) -> Splitter:
    """The splitter for a stream. It is a `Member` as well where it can forecast."""
    settings = setup.settings
    if settings.known_f is not None:
        return KnownFormula(setup, Formula(settings.known_f, setup.channels))
    if setup.has_f:
        return KnownF(setup)
    delays = settings.input_delay
    if setup.inputs and delays is not None and len(delays) not in (1, len(setup.inputs)):
        raise SettingsError(
            f"input_delay has {len(delays)} values, and the inputs are "
            f"{', '.join(map(repr, setup.inputs))}. Give one delay for all, or one for each."
        )
    return LearntPlant(setup)
