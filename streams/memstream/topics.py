"""What a producer needs to know about memstream's Kafka topics."""

DEFAULT_PREFIX = "memstream"

MAX_EVENT_BYTES = 4 * 1024 * 1024
"""The events topic's `max.message.bytes`. JSON can spell each byte of a text with six."""


def events_topic(prefix: str = DEFAULT_PREFIX) -> str:
    return f"{prefix}.events"
