"""Telling which dead letters a forget covers. Kafka cannot delete them, so they are withheld."""

import asyncio
import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from typing import Any

from more_itertools import unique_everseen

from memstream.events import MAX_NAME_BYTES, whole_number_as_text
from memstream_workers.domain import identity
from memstream_workers.domain.due import is_named
from memstream_workers.domain.identity import Scope
from memstream_workers.domain.log import DeadLetter, Target
from memstream_workers.domain.rows import ScopeMetadata, Tombstone
from memstream_workers.domain.state import ScopeState
from memstream_workers.scopes.cache import ScopeCache

Fields = Mapping[str, Any]

_MOST_GUESSES = 256
_QUOTED = re.compile(r'"(?:[^"\\]|\\.?)*+"?', re.DOTALL)
_WORD = re.compile(r"[\w@.:/+-]+")


@dataclass(frozen=True)
class ForgottenLetters:
    scopes: ScopeCache
    fields_of: Callable[[DeadLetter], Fields]
    """As many of an event's fields as can be read from a letter, unchecked."""

    async def among(
        self, letters: Sequence[DeadLetter], became: Sequence[Target | None]
    ) -> list[bool]:
        """For each letter, whether a later forget covers its event or the memory it became."""
        read = await asyncio.to_thread(list, map(self._read, letters))
        keys = {scope.key for _, owners in read for scope in owners}
        keys |= {target.scope for target in became if target}
        metas = await asyncio.to_thread(self.scopes.store.hot.scope_metas, keys) if keys else {}
        verdicts = []
        for letter, (fields, owners), target in zip(letters, read, became, strict=True):
            if target and await self._is_gone(letter, target, metas.get(target.scope)):
                verdicts.append(True)
                continue
            forgetting = [s for s in owners if s.key in metas and metas[s.key].last_removal]
            covers = partial(_covers, letter, fields)
            verdicts.append(any([await self.scopes.state(scope, covers) for scope in forgetting]))
        return verdicts

    async def _is_gone(
        self, letter: DeadLetter, target: Target, scope_meta: ScopeMetadata | None
    ) -> bool:
        if scope_meta is None or not scope_meta.last_removal:
            return False
        if not is_named(target.scope, scope_meta):
            return True
        forget = await self.scopes.state(scope_meta.owner, lambda s: s.forgotten.get(target.key))
        return forget is not None and _was_sent_before(letter, forget)

    def _read(self, letter: DeadLetter) -> tuple[Fields, list[Scope]]:
        """A letter's fields and scope. If that is unreadable, any name in it may be its scope."""
        if letter.tenant is None:
            return {}, []
        fields = self.fields_of(letter)
        if (name := _name(fields.get("scope"))) is not None:
            return fields, [Scope(letter.tenant, name)]
        names = islice(unique_everseen(filter(_name, _possible_names(letter))), _MOST_GUESSES)
        return {}, [Scope(letter.tenant, name) for name in names]


def _name(value: object) -> str | None:
    text = whole_number_as_text(value)
    if not isinstance(text, str) or not 0 < len(text) <= MAX_NAME_BYTES:
        return None
    return text if text == text.encode(errors="replace").decode() else None


def _possible_names(letter: DeadLetter) -> Iterator[str]:
    text = letter.value.decode(errors="replace")
    headers = (value.decode(errors="replace") for _, value in letter.headers)
    return chain(headers, _json_strings(text), (word[0] for word in _WORD.finditer(text)))


def _json_strings(text: str) -> Iterator[str]:
    for quoted in _QUOTED.finditer(text):
        with suppress(ValueError):
            yield json.loads(quoted[0])


def _covers(letter: DeadLetter, fields: Fields, state: ScopeState) -> bool:
    session, actor, id_ = (_name(fields.get(name)) for name in ("session", "actor", "id"))
    forgets = state.rules.of(identity.tags(session, actor, {}))
    # The metadata may be malformed, and that may be why this became a dead letter.
    with suppress(TypeError, RecursionError):
        if isinstance(metadata := fields.get("metadata"), dict):
            forgets = state.rules.over(identity.tags(session, actor, metadata), metadata)
    if id_ is not None:
        forgets += state.forgets_of(identity.memory_key(id_))
    return any(_was_sent_before(letter, forget) for forget in forgets)


def _was_sent_before(letter: DeadLetter, forget: Tombstone) -> bool:
    """Intake may have been behind, and have buried the record only after the forget."""
    own = f"{letter.source}:{letter.partition}"
    ends = (end for source, end in forget.source_ends.items() if source.partition("@")[0] == own)
    return letter.time <= forget.at or any(letter.offset < end for end in ends)
