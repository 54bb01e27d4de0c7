"""Telling f(x) from g(x)u. What the user supplies decides how."""

from streamer.arrays import Ints
from streamer.models.contract import Setup, Splitter, Terms
from streamer.models.dynamics.formula import Formula
from streamer.models.dynamics.known import KnownF, KnownFormula
from streamer.models.history import History
from streamer.models.state import stateful


@stateful
class UnknownF(Splitter):
    def split(self, history: History, origins: Ints) -> Terms:
        return Terms.withheld(len(origins), history.channels, history.inputs, "f is not known.")


def build(setup: Setup) -> Splitter:
    """The splitter for a stream. It is a `Member` as well where it can forecast."""
    if setup.settings.known_f is not None:
        return KnownFormula(setup, Formula(setup.settings.known_f, setup.channels))
    return KnownF(setup) if setup.has_f else UnknownF()
