import base64
import gzip
import json
import os
import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import constants

from memstream.errors import SetupError, Unavailable
from memstream_workers.app.settings import load_settings
from memstream_workers.domain.chunks import chunk_spans
from memstream_workers.domain.memory import Content
from memstream_workers.domain.packing import unpack
from memstream_workers.models.deep import (
    DEFAULT_MODEL,
    ENGLISH_MODEL,
    TorchModel,
    load_deep_model,
    model_id,
    needs_download,
)
from memstream_workers.models.encoder import FILES
from memstream_workers.models.hub import REVISIONS, hub_file, load_pretrained

TEXTS = ["I moved to Porto.", "", "The kiln was relined today. " * 70, "Spare fuse: bin Q9 \0"]
CONTENTS = [Content(str(n), text) for n, text in enumerate(TEXTS)]


@pytest.fixture(scope="module")
def onnx():
    return load_deep_model("all-MiniLM-L6-v2")


@pytest.fixture(scope="module")
def torch():
    return TorchModel(ENGLISH_MODEL)


@pytest.fixture
def dead_hub():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield {"HF_ENDPOINT": f"http://127.0.0.1:{reserved.getsockname()[1]}"}


def python(script, **env):
    prelude = "import sys\nfrom memstream_workers.models.deep import *\n"
    command = [sys.executable, "-c", prelude + script]
    return subprocess.run(command, env=os.environ | env, capture_output=True, text=True, timeout=60)


def test_both_back_ends_agree(onnx, torch):
    assert (onnx.id, onnx.dim) == (torch.id, torch.dim)
    pairs = zip(onnx.embed_memories(CONTENTS), torch.embed_memories(CONTENTS), strict=True)
    for text, (ours, theirs) in zip(TEXTS, pairs, strict=True):
        assert ours.shape == theirs.shape == (len(chunk_spans(text)), 384)
        assert (ours * theirs).sum(axis=1) == pytest.approx(1, abs=0.03)
    assert onnx.embed_query("Where do I live?") @ torch.embed_query("Where do I live?") > 0.97


def test_a_vector_does_not_depend_on_its_batch(onnx):
    assert np.array_equal(onnx.embed_memories(CONTENTS)[0], onnx.embed_memories(CONTENTS[:1])[0])
    assert onnx.embed_memories([]) == []


def test_threads_share_a_model(onnx, torch):
    for model in (onnx, torch):
        alone = [model.embed_query(text) for text in TEXTS] * 4
        with ThreadPoolExecutor(4) as pool:
            together = list(pool.map(model.embed_query, TEXTS * 4))
        assert np.allclose(alone, together, atol=1e-5)


def test_the_default_finds_meaning_across_languages():
    model = load_deep_model(load_settings().model)
    memories = np.concatenate([vectors[:1] for vectors in model.embed_memories(CONTENTS)])
    for asked, best in [("Я переехал в Порту", 0), ("备用保险丝在哪里？", 3)]:
        assert (memories @ model.embed_query(asked)).argmax() == best


def test_both_own_models_need_no_network_and_no_pytorch_once_cached(onnx, dead_hub, tmp_path):
    for name in FILES:
        (tmp_path / name).symlink_to(hub_file(DEFAULT_MODEL, name))
    names = [DEFAULT_MODEL, ENGLISH_MODEL, str(tmp_path)]
    assert not any(map(needs_download, names))
    script = f"print([load_deep_model(n).dim for n in {names}], 'torch' in sys.modules)"
    assert python(script, **dead_hub).stdout == "[384, 384, 384] False\n"


def test_running_a_model_starts_no_telemetry(onnx, dead_hub, tmp_path, monkeypatch):
    """ONNX Runtime keeps a device id and its queue of reports in the home folder."""
    for name in ("ORT_DISABLE_TELEMETRY", "HF_HUB_DISABLE_TELEMETRY", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    script = (
        "import os, huggingface_hub\n"
        # Checked first, so that a failing test reports nothing to anyone.
        "assert os.environ['ORT_DISABLE_TELEMETRY'] == '1' and 'onnxruntime' not in sys.modules\n"
        "assert huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY\n"
        "print(len(load_deep_model(ENGLISH_MODEL).embed_query('kiln')))"
    )
    result = python(script, HOME=str(tmp_path), HF_HUB_CACHE=constants.HF_HUB_CACHE, **dead_hub)
    assert result.stdout == "384\n", result.stderr
    assert not list(tmp_path.iterdir())


def test_an_unreachable_hub_is_reported(tmp_path, dead_hub):
    result = python("load_deep_model(DEFAULT_MODEL)", HF_HUB_CACHE=str(tmp_path), **dead_hub)
    assert f"Unavailable: the model {DEFAULT_MODEL} could not be downloaded" in result.stderr


def test_a_change_upstream_does_not_reach_a_pinned_model(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    cache, later = tmp_path / f"models--{DEFAULT_MODEL.replace('/', '--')}", "f" * 40

    def add(file, text):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)

    add(cache / "refs" / "main", later)
    for name in (*FILES, "modules.json"):
        add(cache / "snapshots" / later / name, "later")
    with pytest.raises(Unavailable, match="not in the cache"):
        load_deep_model(DEFAULT_MODEL)
    add(cache / "snapshots" / REVISIONS[DEFAULT_MODEL] / "config.json", "pinned")
    assert Path(hub_file(DEFAULT_MODEL, "config.json")).read_text() == "pinned"
    assert Path(hub_file(f"{DEFAULT_MODEL}@{later}", "config.json")).read_text() == "later"


def test_any_model_may_be_pinned_by_its_name(torch):
    commit = Path(hub_file(ENGLISH_MODEL, "config.json")).parent.name
    pinned = load_deep_model(f"all-MiniLM-L6-v2@{commit}")
    assert pinned.embed_query("kiln") @ torch.embed_query("kiln") > 0.999
    assert pinned.id != model_id(f"all-MiniLM-L6-v2@{'f' * 40}")
    with pytest.raises(Unavailable):
        load_pretrained("SentenceTransformer", f"{ENGLISH_MODEL}@{'f' * 40}")


@pytest.mark.parametrize(("release", "name"), [("0.1.0", ENGLISH_MODEL), ("0.2.0", DEFAULT_MODEL)])
def test_the_vectors_that_a_release_stored_are_still_its_models(release, name):
    export = Path(__file__).parents[1] / "fixtures" / release / "export.jsonl.gz"
    first, *lines = map(json.loads, gzip.decompress(export.read_bytes()).splitlines())
    model, embedded = load_deep_model(name), [line for line in lines if line.get("deep")][:10]
    assert embedded and model.id == first["model"]
    for line in embedded:
        (now,) = model.embed_memories([Content("id", line["memory"]["content"]["text"])])
        assert now[0] @ unpack(base64.b64decode(line["deep"]))[0] > 0.98


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(SetupError, match=r"\[sentence-transformers\]"):
        load_deep_model("all-MiniLM-L12-v2")


def test_a_folder_loads_with_its_prompts_and_counts_by_its_bytes(torch, tmp_path):
    from sentence_transformers import SentenceTransformer

    folder, copy = tmp_path / "model", tmp_path / "copy"
    prompts = {"query": "question: ", "document": "answer: "}
    saved = SentenceTransformer(ENGLISH_MODEL, prompts=prompts, local_files_only=True)
    saved.save(str(folder), create_model_card=False)
    model = load_deep_model(str(folder))
    assert model.embed_query("kiln") @ torch.embed_query("question: kiln") > 0.999
    assert model.embed_memories(CONTENTS)[0][0] @ torch.embed_query(f"answer: {TEXTS[0]}") > 0.999
    shutil.copytree(folder, copy)
    assert model_id(str(copy)) == model.id != torch.id
    (copy / "config.json").write_text("{")
    assert model_id(str(copy)) != model.id
    with pytest.raises(SetupError, match="no usable model"):
        load_deep_model(str(copy))


def test_names():
    assert model_id("all-MiniLM-L6-v2") == model_id(ENGLISH_MODEL) != model_id(DEFAULT_MODEL)
    with pytest.raises(SetupError, match="neither a folder nor a name"):
        model_id("/no/such/folder")
