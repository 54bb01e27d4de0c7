"""Settings of the two published models."""

from streamer.settings.group import Group


class PaperSettings(Group):
    pass
