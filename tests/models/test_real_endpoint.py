"""A whole server whose deep vectors come from llama.cpp."""

import base64
import json

import pytest

from memstream_workers.domain.memory import Content
from memstream_workers.domain.packing import unpack
from memstream_workers.models.deep import ENGLISH_MODEL, load_deep_model
from models import llamacpp, minilm
from support.deployment import Deployment, eventually, free_port

TEXTS = {
    "pet": "My dog has been ill since Monday.",
    "bill": "The invoice is overdue.",
    "diet": "I am allergic to peanuts.",
    "dense": "1,2;" * 195,
}


@pytest.fixture
def gguf_file(tmp_path):
    yield (file := minilm.convert(tmp_path / "model.gguf"))
    file.unlink()


def test_through_an_outage_and_a_change_of_model(tmp_path, gguf_file):
    port = free_port()
    settings = {
        "embeddings_url": f"http://127.0.0.1:{port}/v1",
        "embeddings_api_key": "key-1",
        "embeddings_query_timeout": "1m",
        "model": "minilm:latest",
    }

    def serving(*options):
        return llamacpp.serve(gguf_file, port, "--embedding", "--api-key", "key-1", *options)

    def search(query="Who needs a vet?"):
        found = client.search("s", query, explain=True, layers=["episode"])
        assert found.hits[0].id == "pet" and not found.partial
        return " ".join(found.warnings), found.hits[0].explain.get("deep", 0)

    with Deployment(tmp_path, **settings) as server:
        client = server.client
        client.send([{"scope": "s", "id": k, "role": "user", "text": t} for k, t in TEXTS.items()])
        eventually(lambda: client.stats("s").hot == len(TEXTS))
        assert "cannot be reached" in search("ill dog")[0]

        with serving():
            eventually(lambda: not client.stats("s").unrefined)
            warning, deep = search()
            assert not warning and deep > 0
            assert not search("my dog is ill, " * 250)[0]
            # The note model has an encoder of its own.
            client.dream("s")
            context = client.context("s", "What shall I cook?")
            assert "peanuts" in context.text and not context.warnings
            eventually(lambda: not client.stats("s").unrefined)

        warning, deep = search("ill dog")
        assert "quick vectors" in warning and not deep
        assert "peanuts" in client.context("s", "What shall I cook?").text
        client.send({"scope": "s", "id": "late", "text": "The lift is broken."}, wait="searchable")
        eventually(lambda: server.metric("memstream_embedding_outage_seconds") > 0)

        with serving("--pooling", "cls"):
            eventually(lambda: "another model" in search("ill dog")[0])
            assert client.stats("s").unrefined == 1
        with serving():
            eventually(lambda: not client.stats("s").unrefined)
            assert not search()[0] and client.stats("s").model_error is None

        lines = map(json.loads, server.http.get("/v1/export").text.splitlines())
        stored = {line["memory"]["content"]["id"]: line["deep"] for line in lines if "deep" in line}
        assert "key-1" not in server.api.log() and server.api.stop() == 0

    local = load_deep_model(ENGLISH_MODEL)
    for id_, text in (TEXTS | {"late": "The lift is broken."}).items():
        (expected,) = local.embed_memories([Content("", text)])
        cosine = unpack(base64.b64decode(stored[id_]))[0] @ expected[0]
        assert cosine > (0.8 if id_ == "dense" else 0.97), id_
