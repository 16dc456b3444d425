"""Deep vectors: two models on ONNX Runtime, and any other through sentence-transformers."""

import hashlib
import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import orjson
from tokenizers import Tokenizer

from memstream.errors import SetupError
from memstream_workers.domain.chunks import chunk_texts
from memstream_workers.domain.identity import digest
from memstream_workers.domain.memory import Content, Vectors
from memstream_workers.domain.packing import unit_rows
from memstream_workers.models.encoder import FILES, MULTILINGUAL, Encoder, open_session
from memstream_workers.models.hub import hub_file, is_cached, load_pretrained
from memstream_workers.text.escapes import readable

DEFAULT_MODEL = MULTILINGUAL
ENGLISH_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
RECIPE = 1
"""How a memory becomes a model's input. A new number has every memory refined again."""

_ONNX_REPO = "Xenova/all-MiniLM-L6-v2"
_ONNX_GRAPH = "onnx/model_quantized.onnx"
_ONNX_MAX_TOKENS = 256
_DEFAULT_SHA256 = "eaa086f0ffee582aeb45b36e34cdd1fe2d6de2bef61f8a559a1bbc9bd955917b"
_MAX_QUERY_CHARS = 4000
_HUB_NAME = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*(@[0-9a-f]{40})?", re.ASCII)


def passages_of(content: Content) -> list[str]:
    """What a model is shown of a memory: a text for each chunk."""
    return [readable(content, part) for part in chunk_texts(content.text)]


def query_of(text: str) -> str:
    return text[:_MAX_QUERY_CHARS].encode(errors="replace").decode()


class DeepModel(ABC):
    """Thread-safe. Every method blocks while the model runs."""

    id: str
    """`model_id` of its name. Vectors under different ids must never be compared."""
    dim: int

    def embed_memories(self, contents: Sequence[Content]) -> list[Vectors]:
        """For each memory, one unit row per chunk of its text, and at least one."""
        if not contents:
            return []
        chunked = list(map(passages_of, contents))
        rows = unit_rows(self._encode([text for texts in chunked for text in texts], query=False))
        return np.split(rows, np.cumsum([len(texts) for texts in chunked])[:-1])

    def embed_query(self, text: str) -> Vectors:
        vector: Vectors = unit_rows(self._encode([query_of(text)], query=True))[0]
        return vector

    @abstractmethod
    def _encode(self, texts: list[str], *, query: bool) -> Vectors: ...


class MultilingualModel(DeepModel):
    """The default model, by its name or from a copy in a folder."""

    def __init__(self, name: str) -> None:
        self.id = model_id(name)
        self._encoder = Encoder(name)
        self.dim = self._encoder.dim

    def _encode(self, texts: list[str], *, query: bool) -> Vectors:
        return np.stack([self._encoder.read(text)[0].mean(axis=0) for text in texts])


class EnglishModel(DeepModel):
    """Half the layers, and a twentieth of the download. It too uses the calling thread only."""

    def __init__(self) -> None:
        self.id = model_id(ENGLISH_MODEL)
        self.dim = 384
        self._tokenizer = Tokenizer.from_file(hub_file(_ONNX_REPO, "tokenizer.json"))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(_ONNX_MAX_TOKENS)
        self._session = open_session(hub_file(_ONNX_REPO, _ONNX_GRAPH))

    def _encode(self, texts: list[str], *, query: bool) -> Vectors:
        # The int8 graph scales its activations by the whole batch, so in a batch a text's vector
        # would depend on its companions. On one thread, batches save little besides.
        rows = np.empty((len(texts), self.dim), np.float32)
        for row, text in enumerate(texts):
            ids = np.array([self._tokenizer.encode(text).ids], np.int64)
            feed = {
                "input_ids": ids,
                "attention_mask": np.ones_like(ids),
                "token_type_ids": np.zeros_like(ids),
            }
            rows[row] = self._session.run(None, feed)[0][0].mean(axis=0)
        return rows


class TorchModel(DeepModel):
    """Any sentence-transformers model, on a GPU where there is one."""

    def __init__(self, name: str) -> None:
        self.id = model_id(name)
        self._model = load_pretrained("SentenceTransformer", resolve_name(name))
        prompts = {use: prompt for use, prompt in self._model.prompts.items() if prompt}
        if not prompts and re.search(r"\be5-(small|base|large)", name):
            # These need prefixes, and say so only in their model cards.
            prompts = {"query": "query: ", "passage": "passage: "}
        self._query_prompt = prompts.get("query")
        self._document_prompt = next(
            (prompts[use] for use in ("document", "passage", "corpus") if use in prompts), None
        )
        # The first call also configures the tokenizer, which threads must not do at once.
        self.dim = len(self.embed_query("ready"))

    def _encode(self, texts: list[str], *, query: bool) -> Vectors:
        prompt = self._query_prompt if query else self._document_prompt
        rows = self._model.encode(texts, prompt=prompt, show_progress_bar=False)
        return np.asarray(rows, np.float32)


def load_deep_model(name: str) -> DeepModel:
    """Raises Unavailable if it cannot be downloaded, and SetupError if it can never load."""
    resolved = resolve_name(name)
    if resolved == ENGLISH_MODEL:
        return EnglishModel()
    if resolved != DEFAULT_MODEL and not _holds_default(Path(resolved)):
        return TorchModel(name)
    return MultilingualModel(resolved)


def needs_download(name: str) -> bool:
    resolved = resolve_name(name)
    if resolved == ENGLISH_MODEL:
        return not is_cached(_ONNX_REPO, _ONNX_GRAPH)
    file = "model.safetensors" if resolved == DEFAULT_MODEL else "config.json"
    return not (Path(resolved).is_absolute() or is_cached(resolved, file))


def model_id(name: str) -> str:
    """16 hex digits that identify the model's vectors. A folder counts by its files' bytes."""
    resolved = resolve_name(name)
    folder = Path(resolved)
    identity = _fingerprint(folder) if folder.is_absolute() else resolved.lower()
    return digest(orjson.dumps([RECIPE, identity]), 8)


def resolve_name(name: str, owner: str = "sentence-transformers") -> str:
    """An absolute folder, or `owner/name` on the Hub, which may end with `@commit`."""
    folder = Path(name).expanduser()
    if name and folder.is_dir():
        return str(folder.resolve())
    if not _HUB_NAME.fullmatch(name):
        raise SetupError(
            f"the model {name!r} is neither a folder nor a name on the Hub, such as owner/name "
            "or owner/name@COMMIT with all 40 digits"
        )
    full = name if "/" in name else f"{owner}/{name}"
    return next(
        (own for own in (DEFAULT_MODEL, ENGLISH_MODEL) if own.lower() == full.lower()), full
    )


def _holds_default(folder: Path) -> bool:
    """By its weights: other models have the same files, and pool or prompt differently."""
    whole = folder.is_absolute() and all((folder / file).is_file() for file in FILES)
    return whole and _sha256(folder / "model.safetensors") == _DEFAULT_SHA256


def _fingerprint(folder: Path) -> list[tuple[str, str]]:
    files = []
    for path in sorted(folder.rglob("*")):
        relative = path.relative_to(folder)
        if path.is_file() and not any(part.startswith(".") for part in relative.parts):
            files.append((relative.as_posix(), _sha256(path)))
    return files


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
