"""Whatever a release left in Kafka's topics is read, with every field."""

import base64

import msgspec
import pytest

from .internals import DECODERS
from .releases import RELEASES, read_json

MESSAGES = [
    pytest.param(topic, base64.b64decode(value), id=f"{release}-{name}")
    for release in RELEASES
    for topic, values in read_json(release, "kafka.json").items()
    for name, value in values.items()
]


def cut_message(found, frozen):
    """Messages also grow at the end of the structs that they store as arrays."""
    if isinstance(found, dict) and isinstance(frozen, dict):
        return {name: cut_message(found[name], frozen[name]) for name in frozen if name in found}
    if isinstance(found, list) and isinstance(frozen, list):
        return list(map(cut_message, found, frozen))
    return found


@pytest.mark.parametrize(("topic", "value"), MESSAGES)
def test_a_message_is_read_with_every_field(topic, value):
    written = msgspec.msgpack.decode(value[1:])
    read = msgspec.msgpack.decode(msgspec.msgpack.encode(DECODERS[topic](value)))
    assert cut_message(read, written) == written


def test_each_release_is_among_the_fixtures():
    kinds = {release: len(read_json(release, "kafka.json")["log"]) for release in RELEASES}
    assert kinds == {"0.1.0": 14, "0.2.0": 16}
