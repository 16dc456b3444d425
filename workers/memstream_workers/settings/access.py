"""Who may call the API, and how much."""

from memstream_workers.settings.base import Group


class AccessSettings(Group):
    pass
