"""The identifiers that a memory carries in its metadata, such as `{"order_id": 63001}`."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from memstream_workers.text.identifiers import identifiers
from memstream_workers.text.terms import Terms, terms
from memstream_workers.text.wordcache import WordCache

_MAX_CHARS = 200
_SALT = np.uint32(0x9E3779B9)
_ID_KEY = re.compile(r"(?:^|[-_. ])(?i:ids?|number|no|ref|reference)$|[a-z](?:I[dD]s?|Number|Ref)$")
# Nobody looks these up, and nearly every event of an agent has a new one.
_UNINDEXED = re.compile(r"(?i)(?:^|[-_.]|tool)(?:call|use|span)[-_.]?id$|^part_of$")
# These say how a message travelled, and nothing of what it is about.
_PLUMBING = re.compile(
    r"(?:^|[-_.])(?:trace|request|message|session|thread|conversation|run|user|event|agent|app"
    r"|parent)[-_.]?ids?$|^id$",
    re.IGNORECASE,
)
_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\d")


def carried_ids(metadata: Mapping[str, Any]) -> list[tuple[str, str]]:
    """Each value that looks like an identifier or whose key calls it one, with that key."""
    return [(key, value) for key, value in _leaves("", metadata) if _is_id(key, value)]


def linking_ids(metadata: Mapping[str, Any]) -> list[tuple[str, str]]:
    """Those whose key says that they name a thing, and so may lead to other memories."""
    found = carried_ids(metadata)
    return [pair for pair in found if _is_id_key(pair[0]) and not _PLUMBING.search(pair[0])]


def metadata_terms(metadata: Mapping[str, Any]) -> bytes:
    """The terms of `carried_ids`, packed."""
    return b"".join([_packed[value] for _, value in carried_ids(metadata)]) if metadata else b""


def as_metadata(own: Terms) -> Terms:
    """Terms from metadata have numbers of their own, so that no keyword matches them."""
    return own ^ _SALT


_packed = WordCache(lambda value: as_metadata(terms(value)).tobytes())


def _leaves(key: str, value: object) -> Iterator[tuple[str, str]]:
    if isinstance(value, str | int):
        if not isinstance(value, bool) and len(text := str(value)) <= _MAX_CHARS:
            yield key, text
    elif isinstance(value, dict):
        for name, member in value.items():
            yield from _leaves(name, member)
    elif isinstance(value, list):
        for member in value:
            yield from _leaves(key, member)


@lru_cache(maxsize=4096)
def _is_id(key: str, value: str) -> bool:
    if len(value.split()) != 1 or _TIMESTAMP.match(value) or _UNINDEXED.search(key):
        return False
    return _is_id_key(key) or bool(identifiers(f"{value} ."))


def _is_id_key(key: str) -> bool:
    return bool(_ID_KEY.search(key))
