"""`memstream topics`: what to ask of those who run the Kafka cluster."""

import shlex
from collections.abc import Iterable

from memstream_workers.stores.log.kafka.creating import REPLICAS
from memstream_workers.stores.log.kafka.layout import plans
from memstream_workers.stores.log.kafka.options import GROUPS, KafkaSettings


def render_topics(settings: KafkaSettings, principal: str | None = None) -> str:
    brokers = ["--bootstrap-server", settings.kafka or "localhost:9092"]
    principal = principal or f"User:{settings.kafka_username or 'memstream'}"
    replicas = settings.kafka_replication or REPLICAS
    lines = []
    for plan in plans(settings):
        words = ["kafka-topics.sh", *brokers, "--create", "--topic", plan.topic]
        words += ["--partitions", str(plan.partitions), "--replication-factor", str(replicas)]
        words += _each("--config", (f"{k}={v}" for k, v in plan.config(replicas).items()))
        lines += [f"# {plan.purpose}", shlex.join(words)]

    reads = ("Read", "Describe", "DescribeConfigs")
    changes = [settings.changes_topic] if settings.changes_retention else []
    grants = (
        ("--topic", [source.topic for source in settings.sources], reads),
        ("--topic", [settings.log_topic], (*reads, "Write", "Delete")),
        ("--topic", [settings.applied_topic, settings.dead_topic, *changes], (*reads, "Write")),
        ("--group", [settings.group(role) for role in GROUPS], ("Read", "Describe")),
    )
    lines += ["", "# For the API and the workers. Delete is what lets them trim the log."]
    for kind, names, operations in grants:
        words = ["kafka-acls.sh", *brokers, "--add", "--allow-principal", principal]
        lines.append(shlex.join([*words, *_each("--operation", operations), *_each(kind, names)]))
    lines += ["", f"# Each producer needs Write and Describe on {settings.events_topic} alone."]
    lines += [
        f"# A consumer of {name} needs Read on it, and sees every tenant." for name in changes
    ]
    return "\n".join(lines)


def _each(flag: str, values: Iterable[str]) -> list[str]:
    return [word for value in values for word in (flag, value)]
