"""Which models a stream gets, from its settings."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from streamer.arrays import Ints
from streamer.errors import SettingsError
from streamer.models.contract import Learner, Member, Setup, Splitter, Terms
from streamer.models.history import History
from streamer.models.state import stateful
from streamer.settings.forecast import MAX_CELLS, MAX_COLUMNS


class Models(NamedTuple):
    members: list[Member]
    splitter: Splitter
    formula: Any

    @property
    def learners(self) -> list[Learner]:
        others = [member for member in self.members if id(member) != id(self.splitter)]
        return [*others, self.splitter]


@stateful
class NoSplit(Splitter):
    def split(self, history: History, origins: Ints) -> Terms:
        return Terms.withheld(len(origins), history.channels, history.inputs, "No estimator.")


def build(setup: Setup, extra_members: Sequence[Callable[[Setup], Member]]) -> Models:
    _check_size(setup)
    members = [make(setup) for make in extra_members]
    return Models(members, NoSplit(), None)


def _check_size(setup: Setup) -> None:
    names, channels = setup.channels + setup.inputs, len(setup.channels)
    if not channels:
        raise SettingsError("A stream needs at least one channel.")
    if len(names) > MAX_COLUMNS:
        raise SettingsError(
            f"{len(names)} channels and inputs are over the limit of {MAX_COLUMNS}. If these are "
            "the samples of one channel, give them as a column: one row for each."
        )
    if channels * setup.settings.horizon > MAX_CELLS:
        raise SettingsError(
            f"{channels} channels × horizon {setup.settings.horizon} is over the limit of "
            f"{MAX_CELLS:,}. Shorten the horizon, or split the channels between streams."
        )
    if twice := {name for name in names if names.count(name) > 1}:
        raise SettingsError(f"The name {min(twice)!r} is given to two columns.")
