"""The log on Kafka."""

from memstream_workers.log.kafka.layout import Finding, check_kafka
from memstream_workers.log.kafka.log import KafkaLog

__all__ = ["Finding", "KafkaLog", "check_kafka"]
