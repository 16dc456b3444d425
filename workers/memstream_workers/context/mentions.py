"""What someone said later about a thing in their life. It may be an ending that no note links to.

Dreaming compares a statement with only a few notes, and reads no ending into "Bruno died".
"""

from collections.abc import Iterable

import numpy as np

from memstream_workers.context.domains import DOMAINS
from memstream_workers.domain.note import Statement
from memstream_workers.domain.speech import is_users
from memstream_workers.index.columns import Mask
from memstream_workers.ranking.keywords import Keywords
from memstream_workers.ranking.people import wanted_role
from memstream_workers.ranking.pool import Pool
from memstream_workers.text.links import full_names
from memstream_workers.text.questions import is_question
from memstream_workers.text.sentences import sentences
from memstream_workers.text.terms import query_terms, terms

_MAX_CHARS = 400
_MAX_MENTIONS = 6
"""With more mentions than this, the latest is probably only a passing remark."""
_SAME_TALK = 8
"""Within this many turns, a speaker is still on the same subject."""
_COMMON = 0.02
"""A word that more than this share of a scope's memories hold, like "books", names no one thing."""
_DOMAIN_TERMS = frozenset(query_terms(" ".join(DOMAINS)).tolist())
"""Nor does one for a whole area of life, like "music"."""


class LaterMentions:
    def __init__(
        self, pool: Pool, episodes: Mask, statements: Iterable[tuple[int, Statement]]
    ) -> None:
        """The `statements` are all there are, current or not, each with its index's number."""
        self._pool = pool
        self._changes = [
            (number, statement, named)
            for number, statement in sorted(statements, key=lambda each: -each[1].time)
            if statement.sense is not None and statement.sense.change
            for thing in statement.sense.things[:1]
            if not (named := set(query_terms(thing).tolist())) <= _DOMAIN_TERMS
        ]
        """The statements that were read as changes, the latest first, with the terms of what
        they ended.
        """
        self._said = episodes & pool.labelled("role", ["user", None])

    def of(self, at: int) -> tuple[int, str] | None:
        """A later turn that mentions what this note or turn names, and the sentence that does."""
        pool, told = self._pool, at
        if not pool.episodes[at]:
            sources = pool.places_of(pool.source.item(at), dict(pool.header(at).sources))
            told = int(sources.max()) if len(sources) else at
        elif pool.content(at).role == "assistant":
            told = next(iter(pool.walk(at, -1, 1)), at)
        text, times = pool.content(at).text[:_MAX_CHARS], pool.column("time")
        later = self._said & (times >= times[at]) & (pool.source == pool.source[at])
        later &= pool.labelled("actor", [pool.content(told).actor])
        if pool.episodes[told]:
            later[: max(told, at * pool.episodes[at]) + 1] = False
            later[pool.walk(told, 1, _SAME_TALK)] = False

        if change := self._change_to(text, later):
            return change
        content = pool.content(told)
        if pool.episodes[at] and not (is_users(content) and wanted_role(content.text) == "user"):
            return None
        names = full_names(content.text if pool.episodes[at] else text)
        found = (
            self._last_word(n, later, told) for n in names if n in text and n not in pool.actors
        )
        return max(filter(None, found), default=None)

    def _change_to(self, text: str, later: Mask) -> tuple[int, str] | None:
        pool, held = self._pool, set(terms(text).tolist())
        for number, statement, named in self._changes:
            keys = [source.key for source in statement.sources[-1:] if named <= held]
            for turn in pool.places_of(number, keys).tolist() if keys else ():
                holders = Keywords(pool, np.array(sorted(named), np.uint32)).holding_all()
                if later[turn] and holders.sum() <= max(_COMMON * len(pool), 2 * _MAX_MENTIONS):
                    return turn, statement.text
        return None

    def _last_word(self, name: str, later: Mask, told: int) -> tuple[int, str] | None:
        pool = self._pool
        holders = np.flatnonzero(later & Keywords(pool, np.unique(query_terms(name))).holding_all())
        if len(holders) > _MAX_MENTIONS:
            return None
        found = [
            (turn, said)
            for turn in holders.tolist()
            for said in sentences(pool.content(turn).text[: 10 * _MAX_CHARS])
            if name in said and not is_question(said)
        ]
        # News comes first in the talk that brings it.
        session = pool.sessions[found[-1][0]] if found else 0
        is_apart = not session or session == pool.sessions[told]
        last = found[-1:] if is_apart else [f for f in found if pool.sessions[f[0]] == session]
        return next(iter(last), None)
