"""A row of any length, stored in parts that fit a Milvus server's VARCHAR."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from memstream_workers.domain.rows import PART_CHARS, Row, parts_of

Part = dict[str, Any]
"""As Milvus returns it: its `pk`, and its `head` and `body` if those were asked for."""

_SAFE = re.compile(r"[0-9a-z.#-]+")


def literals(keys: Iterable[str]) -> str:
    """pymilvus escapes nothing, so only our own hashes may enter a filter."""
    keys = list(keys)
    if not _SAFE.fullmatch("".join(keys)):
        raise ValueError("a filter may hold only hashes")
    return '["' + '","'.join(keys) + '"]'


def named(names: Iterable[str]) -> str:
    """A filter for the keys that are one of these, a dot and a position."""
    quoted = (literals([name])[1:-2] for name in names)
    return " or ".join(f'(pk > {name}." and pk < {name}/")' for name in quoted)


def chars_of(part: Part) -> int:
    return len(part.get("head", "")) + len(part.get("body", ""))


def part_keys(key: str) -> list[str]:
    return [key, *(f"{key}#{n}" for n in range(1, parts_of(key)))]


def split(rows: Iterable[Row]) -> Iterator[Row]:
    """Each part is written like a row of its own."""
    for row in rows:
        if row.key.endswith("-1"):
            yield row
            continue
        for n, pk in enumerate(part_keys(row.key)):
            at = slice(n * PART_CHARS, (n + 1) * PART_CHARS)
            yield Row(pk, row.meta[at], row.body[at])


def join(parts: Iterable[Part]) -> tuple[list[Row], list[str]]:
    rows, torn = [], []
    long: dict[str, dict[str, Part]] = {}
    for part in parts:
        pk = part["pk"]
        if pk.endswith("-1"):
            rows.append(Row(pk, part["head"], part.get("body", "")))
        else:
            long.setdefault(pk.partition("#")[0], {})[pk] = part
    for key, found in long.items():
        ordered = [found[pk] for pk in part_keys(key) if pk in found]
        if len(ordered) < len(part_keys(key)):
            torn.append(key)
        else:
            meta = "".join(part["head"] for part in ordered)
            rows.append(Row(key, meta, "".join(part.get("body", "") for part in ordered)))
    return rows, torn
