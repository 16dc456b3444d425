import subprocess
import sys

import numpy as np
import pytest

from memstream_workers.text.quick import quick_embedder

TEXTS = ["I moved to Porto.", "ERR_4012 in src/app.py", "仓库的备用钥匙 🔥", "kiln " * 5000 + "end"]


def test_vectors_are_those_of_wordllama_itself():
    script = f"""
import sys, numpy, wordllama
from pathlib import Path
model = wordllama.WordLlama.load(cache_dir=Path(wordllama.__file__).parent, disable_download=True)
sys.stdout.buffer.write(model.embed({TEXTS!a}, norm=True).tobytes())
"""
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout
    theirs = np.frombuffer(output, np.float32).reshape(len(TEXTS), -1)
    assert quick_embedder().embed(TEXTS) == pytest.approx(theirs, abs=1e-3)
    assert "wordllama" not in sys.modules


def test_blank_texts_give_zeros():
    assert not quick_embedder().embed(["", " \n"]).any()
    assert quick_embedder().embed([]).shape == (0, 256)
