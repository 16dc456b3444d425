"""Changes that keep JSON valid. Flipped bytes seldom get past the decoder to our own code."""

import json
import random
from collections.abc import Iterator, Sequence
from typing import Any

_ODD = (
    *(None, True, 0, -1, 1.5, 1e308, 2**63, 2**64, -(10**30), float("nan")),
    *("", " ", "\0", "\ud800", "0", "²", "9999-12-31T23:59:59-23:00", "0001-01-01", "1e999"),
    *([], {}, [[]], [{}], [None], {"": {}}),
)


def mutated(data: bytes, words: Sequence[str], chance: random.Random) -> bytes:
    """One value of a document, or of one line, replaced. Raises ValueError if it is no JSON."""
    try:
        documents = [json.loads(data)]
    except ValueError:
        documents = [json.loads(line) for line in data.splitlines()]
    _change(documents, words, chance)
    return "\n".join(map(json.dumps, documents)).encode()


def _change(root: list[Any], words: Sequence[str], chance: random.Random) -> None:
    if not (places := list(_places(root))):
        raise ValueError("nothing to change")
    parent, key = chance.choice(places)
    old, (other, other_key) = parent[key], chance.choice(places)
    if isinstance(old, str) and old.startswith(("[", "{")) and chance.random() < 0.7:
        parent[key] = mutated(old.encode(), words, chance).decode()
        return
    word = chance.choice(words)
    options = (chance.choice(_ODD), chance.choice(_ODD), word, [old], {word: old}, other[other_key])
    new = json.loads(json.dumps(chance.choice(options)))
    if isinstance(parent, dict) and chance.random() < 0.3:
        parent[word] = parent.pop(key) if chance.random() < 0.5 else new
    else:
        parent[key] = new


def _places(value: Any) -> Iterator[tuple[Any, Any]]:
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _places(value[key])
