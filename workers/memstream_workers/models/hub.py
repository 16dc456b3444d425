"""Models from the Hugging Face Hub: the cache first, and a quick refusal when offline."""

import importlib
from contextlib import suppress
from pathlib import Path
from typing import Any

import httpx
from huggingface_hub import constants, hf_hub_download, try_to_load_from_cache

from memstream.errors import SetupError, Unavailable

_CONNECT_TIMEOUT_S = 3

REVISIONS = {
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": (
        "e8f8c211226b894fcb81acc59f3b34ba3efd5f42"
    ),
    "Xenova/all-MiniLM-L6-v2": "751bff37182d3f1213fa05d7196b954e230abad9",
    "cross-encoder/ms-marco-MiniLM-L6-v2": "233902d25c440f23af6f7d6e94d2946bac0bee0a",
}
"""The commit that each model of ours is read at, whatever its publisher changes later.

Stored vectors and the note model depend on these weights. A commit with other weights needs a new
`deep.RECIPE`, and a note model that is fitted again.
"""


def _locate(name: str) -> tuple[str, str]:
    """The repository and revision of `owner/name`, or of `owner/name@commit`."""
    repo, _, commit = name.partition("@")
    return repo, commit or REVISIONS.get(repo, "main")


def hub_file(name: str, filename: str) -> str:
    """The file's local path, downloading it if need be. Raises Unavailable."""
    repo, revision = _locate(name)
    cached = try_to_load_from_cache(repo, filename, revision=revision)
    if isinstance(cached, str):
        return cached
    _require_hub(repo)
    try:
        return hf_hub_download(repo, filename, revision=revision)
    except (OSError, ValueError, RuntimeError, httpx.HTTPError) as error:
        raise _unavailable(repo, error) from error


def is_cached(name: str, filename: str) -> bool:
    repo, revision = _locate(name)
    return isinstance(try_to_load_from_cache(repo, filename, revision=revision), str)


def load_pretrained(class_name: str, name: str) -> Any:
    """One of sentence-transformers' model classes, loaded by name or from a folder."""
    try:
        model_class = getattr(importlib.import_module("sentence_transformers"), class_name)
    except ImportError as error:
        raise SetupError(
            f"the model {name} needs an extra; in memstream's checkout, run "
            "pip install '.[sentence-transformers]'"
        ) from error
    # Loaders raise many unrelated types, for a missing file as for a wrong one.
    if Path(name).is_dir():
        try:
            return model_class(name, local_files_only=True)
        except Exception as error:
            raise SetupError(f"the folder {name} holds no usable model: {error}") from error
    repo, revision = _locate(name)
    if is_cached(name, "config.json"):
        # If that download was interrupted, the load below finishes it.
        with suppress(Exception):
            return model_class(repo, revision=revision, local_files_only=True)
    _require_hub(repo)
    try:
        return model_class(repo, revision=revision)
    except Exception as error:
        raise _unavailable(name, error) from error


def _require_hub(repo: str) -> None:
    """The Hub's own client retries a dead network for minutes, so ask once first."""
    if constants.HF_HUB_OFFLINE:
        raise Unavailable(f"the model {repo} is not in the cache, and HF_HUB_OFFLINE is set")
    timeout = httpx.Timeout(constants.HF_HUB_ETAG_TIMEOUT, connect=_CONNECT_TIMEOUT_S)
    try:
        reply = httpx.head(f"{constants.ENDPOINT}/{repo}/resolve/main/config.json", timeout=timeout)
        if reply.is_server_error:
            reply.raise_for_status()
    except httpx.HTTPError as error:
        raise _unavailable(repo, error) from error


def _unavailable(repo: str, error: Exception) -> Unavailable:
    cause = str(error).strip().partition("\n")[0] or type(error).__name__
    return Unavailable(f"the model {repo} could not be downloaded: {cause}")
