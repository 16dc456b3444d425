"""The multilingual encoder that deep vectors and the note model share, on ONNX Runtime."""

import hashlib
import threading
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import orjson
from filelock import FileLock
from huggingface_hub import constants
from numpy.typing import NDArray
from safetensors import SafetensorError
from sentencepiece import SentencePieceProcessor

from memstream.errors import SetupError, Unavailable
from memstream_workers.domain.chunks import Span
from memstream_workers.domain.identity import digest
from memstream_workers.domain.memory import Vectors
from memstream_workers.models.hub import hub_file
from memstream_workers.support.files import sync

MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
RECIPE = 1
"""How `graph.py` converts weights. A new number has them converted again."""
MAX_TOKENS = 256

# The tokenizer comes from its SentencePiece file: tokenizer.json takes five times the memory.
FILES = ("config.json", "sentencepiece.bpe.model", "model.safetensors")
_START, _END, _UNKNOWN = 0, 2, 3
_MAX_CHARS = 32 * MAX_TOKENS
_loading = threading.Lock()


class Encoder:
    """Thread-safe. It uses the calling thread only, and so keeps that thread's priority."""

    def __init__(
        self, name: str = MULTILINGUAL, adapter: Mapping[str, NDArray[Any]] | None = None
    ) -> None:
        """`name` is a folder, or `owner/name` on the Hub. For a weight `W.weight`, `adapter` may
        hold the factors `W.up` and `W.down`, whose product is added to it.

        Blocks. Raises Unavailable if it cannot be downloaded or cached, and SetupError if it can
        never load.
        """
        config, pieces, weights = (_locate(name, file) for file in FILES)
        factors = {key: np.asarray(value, np.float32) for key, value in (adapter or {}).items()}
        try:
            with _loading:
                self._tokenizer = _tokenizer(pieces)
                self._table = _table(weights, _stamp(weights))
            self._session = open_session(_graph(weights, config, factors))
        except OSError as error:
            raise Unavailable(f"the model {name} could not be converted: {error}") from error
        except (KeyError, ValueError, RuntimeError, SafetensorError) as error:
            raise SetupError(f"{name} holds no usable model: {error}") from error
        self.dim: int = self._table["values"].shape[1]

    def tokenize(self, text: str) -> tuple[list[int], list[Span]]:
        """At most MAX_TOKENS ids, and their characters. The first and last are marks, at (0, 0)."""
        text = text[:_MAX_CHARS].encode(errors="replace").decode()
        found = self._tokenizer.encode(text, return_type="offset_mapping")
        # The model's vocabulary is SentencePiece's, moved up by one to make room for padding.
        ids = [piece + 1 if piece else _UNKNOWN for piece in found["ids"][: MAX_TOKENS - 2]]
        spans = [(b - len(text[a:b].lstrip()), b) for a, b in found["offsets"][: len(ids)]]
        return [_START, *ids, _END], [(0, 0), *spans, (0, 0)]

    def read(self, text: str) -> tuple[Vectors, list[Span]]:
        """A row for each token of `tokenize`, and its characters. Their mean is the text's vector.

        There are no batches: activations are scaled by all that is read at once, so a text's
        vectors would depend on its companions.
        """
        ids, spans = self.tokenize(text)
        return self.states(ids), spans

    def states(self, ids: list[int]) -> Vectors:
        rows = self._table[ids]
        tokens = rows["values"] * rows["scale"][:, None]
        states: Vectors = self._session.run(None, {"tokens": tokens[None]})[0][0]
        return states


def open_session(graph: str | Path) -> Any:
    """An ONNX Runtime session that starts no threads."""
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])


def _locate(name: str, file: str) -> Path:
    folder = Path(name).expanduser()
    if not folder.is_dir():
        return Path(hub_file(name, file)).resolve()
    if not (folder / file).is_file():
        raise SetupError(f"the folder {name} holds no usable model: it lacks {file}")
    return (folder / file).resolve()


def _stamp(weights: Path) -> str:
    """Hashing the weights would slow every start. The Hub's cache names them by their hash."""
    status = weights.stat()
    named_by_hash = weights.parent.name == "blobs"
    known_by = [weights.name] if named_by_hash else [str(weights), status.st_mtime_ns]
    return digest(orjson.dumps([RECIPE, status.st_size, *known_by]), 8)


@cache
def _tokenizer(pieces: Path) -> Any:
    return SentencePieceProcessor(model_file=str(pieces))


@cache
def _table(weights: Path, stamp: str) -> NDArray[Any]:
    """Mapped, so that processes share it and only the rows in use are ever read."""

    def write(target: Path) -> None:
        from memstream_workers.models.graph import write_table

        write_table(weights, target)

    return np.asarray(np.load(_made_once(f"{stamp}.npy", write), mmap_mode="r"))


def _graph(weights: Path, config: Path, adapter: Mapping[str, Vectors]) -> Path:
    settings = config.read_bytes()
    key = hashlib.sha256(settings)
    for name, factor in sorted(adapter.items()):
        key.update(orjson.dumps([name, factor.shape]) + factor.tobytes())

    def write(target: Path) -> None:
        from memstream_workers.models.graph import write_graph

        write_graph(weights, orjson.loads(settings), adapter, target)

    return _made_once(f"{_stamp(weights)}-{key.hexdigest()[:16]}.onnx", write)


def _made_once(name: str, write: Callable[[Path], None]) -> Path:
    """A file among the Hub client's assets. Of processes that start at once, one writes it."""
    target = Path(constants.HF_ASSETS_CACHE) / "memstream" / name
    if not target.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{target}.lock"):
            if not target.exists():
                partial = target.with_suffix(".partial")
                write(partial)
                sync(partial)
                partial.replace(target)
    return target
