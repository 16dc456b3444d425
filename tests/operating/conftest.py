import json
import uuid

import pytest

from access.keyed import keyed_deployment
from operating.sources import create_topic


@pytest.fixture(scope="session")
def site(tmp_path_factory, stack):
    """A cluster with keys, in which the tenant `shop` has a source topic with a mapping."""
    topic = create_topic(stack.kafka, f"shop-{uuid.uuid4().hex[:8]}")
    mapping = {"scope": "customer", "text": "body", "id": "ref"}
    sources = json.dumps([{"topic": topic, "tenant": "shop", "mapping": mapping}])
    folder = tmp_path_factory.mktemp("site")
    with keyed_deployment(folder, stack, ("ingest",), kafka_sources=sources) as running:
        running.topic = topic
        running.shop_key = running.key("shop")
        running.shop = running.http_of(running.shop_key)
        yield running
