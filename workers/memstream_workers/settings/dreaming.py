"""Dreaming: its schedule and back end."""

from memstream_workers.settings.base import Group


class DreamingSettings(Group):
    pass
