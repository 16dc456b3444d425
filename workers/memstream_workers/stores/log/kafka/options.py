"""The topics, groups and sources of the log on Kafka."""

from datetime import timedelta
from typing import Self

from pydantic import Field, FilePath, SecretStr, model_validator

from memstream.kafka import KafkaAccess, KafkaName
from memstream.times import Duration
from memstream_workers.stores.log.kafka.sources import SourceTopic

GROUPS = ("intake", "ingest", "refine", "tiering", "dreaming")


class KafkaSettings(KafkaAccess):
    kafka_log_topic: KafkaName | None = Field(None, description="Unset: `PREFIX.log`.")
    kafka_applied_topic: KafkaName | None = Field(None, description="Unset: `PREFIX.applied`.")
    kafka_dead_topic: KafkaName | None = Field(None, description="Unset: `PREFIX.dead`.")
    kafka_changes_topic: KafkaName | None = Field(None, description="Unset: `PREFIX.changes`.")
    changes_retention: Duration = Field(
        timedelta(days=7),
        description="How long the change feed keeps a change, embedded too. `0s` turns it off.",
    )
    kafka_groups: dict[str, KafkaName] = Field(
        {}, description="A JSON object from role to consumer group. Unset: `PREFIX.ROLE`."
    )
    kafka_partitions: int = Field(
        16, ge=1, description="Of the log and the events topic, when memstream creates them."
    )
    kafka_replication: int | None = Field(
        None, ge=1, description="Of the topics that memstream creates. Unset: 3, or every broker."
    )
    kafka_session_timeout: Duration = Field(
        timedelta(seconds=15), description="A silent worker's partitions move after this long."
    )
    kafka_sources: list[SourceTopic] = Field(
        [], description="Existing topics to read as well: a JSON list, as the Kafka page shows."
    )
    schema_registry: str | None = Field(
        None, pattern=r"^https?://[^\s@]+$", description="A Schema Registry's URL, for sources."
    )
    schema_registry_auth: SecretStr | None = Field(None, description="Its `user:password`.")
    schema_registry_ca: FilePath | None = Field(None, description="Its CA, as PEM.")

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        if unknown := sorted(set(self.kafka_groups) - set(GROUPS)):
            raise ValueError(
                f"MEMSTREAM_KAFKA_GROUPS: {unknown[0]!r} is not one of {', '.join(GROUPS)}"
            )
        topics = [self.log_topic, self.applied_topic, self.dead_topic, self.changes_topic]
        topics += [source.topic for source in self.sources]
        for kind, names in (("topic", topics), ("group", [self.group(role) for role in GROUPS])):
            if twice := [name for name in names if names.count(name) > 1]:
                raise ValueError(f"the Kafka {kind} {twice[0]} is named for two purposes")
        return self

    @property
    def log_topic(self) -> str:
        return self.kafka_log_topic or f"{self.kafka_prefix}.log"

    @property
    def applied_topic(self) -> str:
        return self.kafka_applied_topic or f"{self.kafka_prefix}.applied"

    @property
    def dead_topic(self) -> str:
        return self.kafka_dead_topic or f"{self.kafka_prefix}.dead"

    @property
    def changes_topic(self) -> str:
        return self.kafka_changes_topic or f"{self.kafka_prefix}.changes"

    @property
    def sources(self) -> list[SourceTopic]:
        """The events topic, unless it is listed with settings of its own, and those listed."""
        if any(source.topic == self.events_topic for source in self.kafka_sources):
            return self.kafka_sources
        return [SourceTopic.model_construct(topic=self.events_topic), *self.kafka_sources]

    def group(self, role: str) -> str:
        return self.kafka_groups.get(role) or f"{self.kafka_prefix}.{role}"
