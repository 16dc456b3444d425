"""The client of an embedding endpoint, against one that has faults put into it."""

import asyncio
import threading
import time

import numpy as np
import pytest

from memstream.errors import SetupError
from memstream_workers.app.doctor import examine
from memstream_workers.app.settings import load_settings
from memstream_workers.app.wiring import endpoint_model_of
from memstream_workers.domain.chunks import chunk_texts
from memstream_workers.domain.memory import Content
from memstream_workers.extraction.backend import ModelFailed
from memstream_workers.models.embeddings import PROBE, OtherModel
from memstream_workers.stores.cold.buckets import Folder
from support.deployment import free_port
from support.embeddings import InstantEndpoint

AT_ONCE = {"retry-after": "0"}


@pytest.fixture
def server():
    with InstantEndpoint() as running:
        yield running


def settings_of(server, **changes):
    named = {f"embeddings_{name}": value for name, value in changes.items()}
    return load_settings(
        **{"embeddings_url": server.url, "model": "m", "embeddings_query_timeout": "1m"} | named
    )


@pytest.fixture
async def connect(server, tmp_path):
    models = []

    async def connected(**changes):
        models.append(model := endpoint_model_of(settings_of(server, **changes), Folder(tmp_path)))
        await model.connect()
        server.requests.clear()
        return model

    yield connected
    for model in models:
        await model.close()


async def embed(model, texts, in_flight=1):
    return await model.embed_memories([Content("", t) for t in texts], asyncio.Semaphore(in_flight))


def assert_right(server, found, texts):
    assert np.concatenate(found) == pytest.approx(np.stack([*map(server.vector, texts)]), abs=1e-6)


async def test_the_request_and_the_order_of_its_reply(server, connect):
    model = await connect(api_key="key-1", dimensions=64, query_prefix="q: ", passage_prefix="p: ")
    texts = [f"text {n}" for n in range(40)] + ["A kettle boils. " * 200]
    found = await embed(model, texts)
    assert_right(server, found, [f"p: {part}" for text in texts for part in chunk_texts(text)])
    assert [len(vectors) for vectors in found] == [len(chunk_texts(text)) for text in texts]
    assert_right(server, [[await model.embed_query("why\ud800")]], ["q: why?"])
    first = server.requests[0]
    assert (first["path"], first["model"], first["dimensions"]) == ("/v1/embeddings", "m", 64)
    assert (first["headers"]["authorization"], len(first["input"])) == ("Bearer key-1", 32)


async def test_nothing_is_sent_that_some_endpoints_refuse(server, connect):
    await embed(await connect(), ["", " \n"])
    (request,) = server.requests
    assert "dimensions" not in request and all(text.strip() for text in request["input"])


async def test_numbers_are_taken_in_place_of_base64(server, connect):
    model = await connect()
    server.fault = lambda texts: (
        200,
        [{"index": n, "embedding": (3 * server.vector(t)).tolist()} for n, t in enumerate(texts)],
    )
    assert_right(server, await embed(model, ["a", "b"]), ["a", "b"])


async def test_several_requests_are_in_flight(server, connect):
    model, together = await connect(batch_size=2), threading.Barrier(3, timeout=60)
    server.fault = lambda _: together.wait() and None
    assert_right(server, await embed(model, "abcdef", in_flight=3), "abcdef")
    assert len(server.requests) == 6


@pytest.mark.parametrize("status", [429, 503])
async def test_retry_after_is_honoured(server, connect, status):
    model, times = await connect(), []

    def busy_once(_):
        times.append(time.monotonic())
        return (status, "", {"retry-after": "0.3"}) if len(times) == 1 else None

    server.fault = busy_once
    assert_right(server, await embed(model, "ab"), "ab")
    assert times[1] - times[0] >= 0.29


async def test_a_long_pause_holds_for_every_request_and_keeps_no_search_waiting(server, connect):
    model = await connect()
    server.fault = lambda _: (429, "", {"retry-after": "900"})
    for request in (embed(model, "a"), embed(model, "b"), model.embed_query("c")):
        with pytest.raises(ModelFailed, match="pause"):
            await request
    assert len(server.requests) == 1 and model.is_away and model.problem is None


@pytest.mark.parametrize(
    "refusal",
    [
        (400, "content_filter: poison"),
        (400, "invalid input: 'my api key is poison'"),
        (413, "poison"),
        (422, "poison"),
        (424, "poison"),
        (500, "json: unsupported value: NaN"),
        (200, "<html>poison</html>"),
        None,
    ],
    ids=str,
)
async def test_a_text_that_is_refused_holds_up_no_other(server, connect, refusal):
    def fault(texts):
        if "poison" in texts:
            nan = {"embedding": [None] * 64}
            items = server.items(texts)
            return refusal or (
                200,
                [i | nan if texts[i["index"]] == "poison" else i for i in items],
            )
        return None

    model = await connect()
    server.fault = fault
    found = await embed(model, ["a", "b", "poison", "c", "d"])
    error = found.pop(2)
    assert isinstance(error, ModelFailed) and "poison" not in str(error)
    assert_right(server, found, "abcd")
    assert model.problem is None


@pytest.mark.parametrize(
    "refusal",
    [
        (400, "This model's maximum context length is 512 tokens"),
        (400, "the input length exceeds the context length"),
        (422, "`inputs` must have less than 512 tokens"),
        (500, "input is too large to process"),
    ],
    ids=["OpenAI and vLLM", "Ollama", "text-embeddings-inference", "llama.cpp"],
)
async def test_of_a_text_that_is_too_long_the_start_is_embedded(server, connect, refusal):
    model, text = await connect(), "".join(map(str, range(250)))
    server.fault = lambda texts: refusal if max(map(len, texts)) > 300 else None
    found = await embed(model, ["a", text])
    start = server.texts[-1]
    assert text.startswith(start) and len(start) > 200
    assert_right(server, found, ["a", start])
    assert_right(server, [[await model.embed_query(text)]], [start])


async def test_a_batch_that_is_too_large_is_halved(server, connect):
    model = await connect()
    server.fault = lambda texts: (413, "batch size") if len(texts) > 4 else None
    assert_right(server, await embed(model, "abcdefghij"), "abcdefghij")


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ((503, "", AT_ONCE), "503"),
        ((401, "secret"), "MEMSTREAM_EMBEDDINGS_API_KEY"),
        ((404, "secret"), "MEMSTREAM_MODEL"),
        ((400, "secret"), "MEMSTREAM_EMBEDDINGS_DIMENSIONS"),
        ((200, "secret"), "one vector for each text"),
        ((200, "[" * 100_000), "one vector for each text"),
        ((200, []), "one vector for each text"),
        ((200, [{"index": 1, "embedding": [1, 0]}]), "one vector for each text"),
        ((200, [{"index": 0, "embedding": "AAA"}]), "one vector for each text"),
        ((200, [{"index": 0, "embedding": [0] * 64}]), "empty"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_an_outage_is_named_and_blames_no_text(server, connect, reply, cause):
    model = await connect()
    server.fault = lambda _: reply
    with pytest.raises(ModelFailed, match=cause):
        await embed(model, "abc")
    assert model.is_away and model.outage_s() > 0 and "secret" not in model.problem
    sent = len(server.requests)
    with pytest.raises(ModelFailed, match=cause):
        await model.embed_query("a")
    assert len(server.requests) == sent

    server.fault = lambda _: None
    watching = asyncio.create_task(model.watch())
    while model.problem:
        await asyncio.sleep(0.01)
    watching.cancel()
    assert_right(server, await embed(model, "abc"), "abc")
    assert model.outage_s() == 0


async def test_a_query_does_not_wait_for_an_endpoint_that_hangs(server, connect):
    model, over = await connect(query_timeout="100ms"), threading.Event()
    server.fault = lambda _: over.wait() and None
    with pytest.raises(ModelFailed, match="QUERY_TIMEOUT"):
        await model.embed_query("a")
    over.set()


@pytest.mark.parametrize("dim", [64, 32])
async def test_another_models_vectors_are_never_used(server, connect, dim):
    model = await connect()
    server.become(1, dim)
    for request in (model.embed_query("a"), embed(model, "ab")):
        with pytest.raises(OtherModel, match="MEMSTREAM_EMBEDDINGS_REVISION"):
            await request
    with pytest.raises(OtherModel):
        await connect()
    revised = await connect(revision="2")
    assert revised.id != model.id and revised.dim == dim


async def test_dimensions_that_the_endpoint_ignores_are_an_error(connect):
    with pytest.raises(ModelFailed, match="64 dimensions where 32"):
        await connect(dimensions=32)


def test_the_id_changes_with_whatever_changes_the_stored_vectors(server):
    same = [{}, {"url": "http://127.0.0.1:1/v1"}, {"query_prefix": "q: "}, {"api_key": "k"}]
    other = [{"dimensions": 8}, {"passage_prefix": "p: "}, {"revision": "2"}]
    ids = [settings_of(server, **changes).deep_model_id() for changes in same + other]
    assert len(set(ids[: len(same)])) == 1 and len(set(ids)) == 1 + len(other)


@pytest.mark.parametrize("model", [None, "none"])
def test_a_url_needs_a_model(server, model, monkeypatch):
    monkeypatch.delenv("MEMSTREAM_MODEL", raising=False)
    with pytest.raises(SetupError, match="MEMSTREAM_MODEL"):
        load_settings(embeddings_url=server.url, model=model)


async def test_the_doctor_checks_the_endpoint_and_stores_nothing(server, connect, tmp_path):
    def finding(**changes):
        settings = settings_of(server, **changes).model_copy(update={"cold": str(tmp_path)})
        found = next(each for each in examine(settings) if each.part == "model")
        return f"{found.level}: {found.message}"

    assert "ok: the endpoint gives vectors of 64" in await asyncio.to_thread(finding)
    assert server.requests[0]["input"] == [PROBE] and not list(tmp_path.iterdir())
    await connect()
    server.become(1, 64)
    assert "error: the embedding endpoint now gives another" in await asyncio.to_thread(finding)
    nowhere = f"http://127.0.0.1:{free_port()}/v1"
    assert "check MEMSTREAM_EMBEDDINGS_URL" in await asyncio.to_thread(finding, url=nowhere)
