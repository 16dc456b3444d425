"""Writing a source topic as a company's producer would."""

import json

from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient, NewTopic

from support.programs import ROOT


def create_topic(brokers, topic):
    admin = AdminClient({"bootstrap.servers": brokers})
    admin.create_topics([NewTopic(topic, 1)])[topic].result()
    return topic


def produce(brokers, topic, *values):
    producer = Producer({"bootstrap.servers": brokers})
    for value in values:
        producer.produce(
            topic, json.dumps(value) if isinstance(value, dict) else value, partition=0
        )
    assert producer.flush(60) == 0


def documented_source(number):
    """The source in that example of the manual's Kafka page, counting from zero."""
    page = (ROOT / "docs/operate/kafka.md").read_text()
    (source,) = json.loads(page.split("```json")[number + 1].partition("```")[0])
    return source
