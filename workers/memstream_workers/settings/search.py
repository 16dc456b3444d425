"""Search and ranking."""

from memstream_workers.settings.base import Group


class SearchSettings(Group):
    pass
