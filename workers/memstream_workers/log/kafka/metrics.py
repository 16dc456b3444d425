"""Metrics that exist only on Kafka."""

from prometheus_client import Gauge

SOURCE_RETENTION = Gauge(
    "memstream_source_retention_seconds",
    "How long a source topic keeps a record, read or not. +Inf if it has no time limit.",
    ["source"],
)
