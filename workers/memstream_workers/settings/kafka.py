"""Kafka: the brokers, topics and groups."""

from pydantic import Field

from memstream_workers.settings.base import Group


class KafkaSettings(Group):
    kafka: str | None = Field(
        None, description="Brokers, as `host:port,…`. Unset: a SQLite log in the data folder."
    )
