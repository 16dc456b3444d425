from functools import cache

import numpy as np
import pytest

from memstream_workers.models.deep import DEFAULT_MODEL, load_deep_model
from support import samples


@pytest.fixture(scope="session")
def default_model():
    """It reads each text only once, since the tests share most of theirs."""
    model = load_deep_model(DEFAULT_MODEL)
    encode = model._encode
    encode_one = cache(lambda text, query: encode([text], query=query)[0])
    model._encode = lambda texts, query: np.stack([encode_one(text, query) for text in texts])
    return model


@pytest.fixture(scope="module", params=["quick", "deep"])
def with_and_without_model(request):
    """Runs a test on memories that are not yet refined, and again with the default model."""
    samples.model = request.getfixturevalue("default_model") if request.param == "deep" else None
    yield
    samples.model = None
