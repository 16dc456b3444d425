"""llama.cpp serving SmolLM2. It enforces a JSON schema, as `transformers serve` does not."""

import json
from contextlib import contextmanager
from pathlib import Path

import gguf
import numpy as np
import safetensors
from huggingface_hub import snapshot_download

from models import llamacpp
from support.deployment import free_port

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def _convert(source, target):
    """llama.cpp reads only GGUF, and its own converter is not in its conda package."""
    config = json.loads((source / "config.json").read_text())
    heads, kv_heads = config["num_attention_heads"], config["num_key_value_heads"]
    writer = gguf.GGUFWriter(target, "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(kv_heads)
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])

    vocabulary = gguf.BpeVocab(source)
    tokens, _, types = zip(*vocabulary.all_tokens(), strict=True)
    special = {t["id"] for t in json.loads((source / "tokenizer.json").read_text())["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    kinds = gguf.TokenType
    writer.add_token_types(
        [kinds.CONTROL if n in special else kinds.NORMAL for n in range(len(types))]
    )
    gguf.SpecialVocab(source, load_merges=True).add_to_gguf(writer, quiet=True)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, tensor in safetensors.deserialize((source / "model.safetensors").read_bytes()):
        bfloat16 = np.frombuffer(tensor["data"], np.uint16).reshape(tensor["shape"])
        values = (bfloat16.astype(np.uint32) << 16).view(np.float32)
        if count := {"q_proj": heads, "k_proj": kv_heads}.get(name.split(".")[-2]):
            # The two libraries pair up the dimensions of a rotary embedding differently.
            halves = values.reshape(count, 2, -1, values.shape[1])
            values = halves.swapaxes(1, 2).reshape(values.shape)
        # Left as float32: conda-forge's build has no fast path for anything smaller.
        writer.add_tensor(names.get_name(name, try_suffixes=(".weight",)), values)
    llamacpp.finish(writer)


@contextmanager
def serve(folder):
    """Yields the base URL."""
    source = snapshot_download(MODEL, allow_patterns=["*.json", "merges.txt", "model.safetensors"])
    _convert(Path(source), file := folder / "model.gguf")
    try:
        with llamacpp.serve(file, free_port(), "--alias", MODEL, "-c", "2048") as url:
            yield url
    finally:
        file.unlink()
