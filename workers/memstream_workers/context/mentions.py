"""What someone said later about a name in their life. It may be the ending that dreaming missed."""

import numpy as np

from memstream_workers.domain.speech import is_users
from memstream_workers.index.columns import Mask
from memstream_workers.ranking.keywords import Keywords
from memstream_workers.ranking.people import wanted_role
from memstream_workers.ranking.pool import Pool
from memstream_workers.text.links import full_names
from memstream_workers.text.questions import is_question
from memstream_workers.text.sentences import sentences
from memstream_workers.text.terms import query_terms

_MAX_CHARS = 400
_MAX_MENTIONS = 6
"""The latest of more mentions than this is as likely to be in passing as any."""
_SAME_TALK = 8
"""Within this many turns, a speaker is still on the same subject."""


class LaterMentions:
    def __init__(self, pool: Pool, episodes: Mask) -> None:
        self._pool = pool
        self._said = episodes & pool.labelled("role", ["user", None])

    def of(self, at: int) -> tuple[int, str] | None:
        """A turn and its sentence, for a note, a turn in the first person, or a reply to one."""
        pool, told = self._pool, at
        if pool.content(at).role == "assistant":
            told = next(iter(pool.walk(at, -1, 1)), at)
        content = pool.content(told)
        text = content.text[:_MAX_CHARS]
        is_personal = is_users(content) and wanted_role(text) == "user"
        if pool.episodes[at] and not is_personal:
            return None
        names = [name for name in full_names(text) if name in pool.content(at).text]
        found = (self._latest(told, name) for name in names if name not in pool.actors)
        return max(filter(None, found), default=None)

    def _latest(self, at: int, name: str) -> tuple[int, str] | None:
        pool, times = self._pool, self._pool.column("time")
        later = self._said & (times >= times[at]) & (pool.source == pool.source[at])
        later &= pool.labelled("actor", [pool.content(at).actor])
        if pool.episodes[at]:
            later[: at + 1] = later[pool.walk(at, 1, _SAME_TALK)] = False
        else:
            for source in pool.places_of(pool.source.item(at), dict(pool.header(at).sources)):
                later[: source + 1] &= ~pool.episodes[: source + 1]
                later[pool.walk(source, 1, _SAME_TALK)] = False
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
        is_apart = not session or session == pool.sessions[at]
        last = found[-1:] if is_apart else [f for f in found if pool.sessions[f[0]] == session]
        return next(iter(last), None)
