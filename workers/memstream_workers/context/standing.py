"""The standing part, which leads a context and does not depend on the message."""

from collections.abc import Sequence

from memstream_workers.context.work import Work
from memstream_workers.domain.note import ASSISTANT
from memstream_workers.domain.speech import is_users

_MIN_TOKENS = 40
"""Even the smallest budget has room for one short note."""


def add_standing(work: Work, share: float, kept_for: Sequence[int]) -> None:
    """The profile by rank, as far as it fits in its share.

    It gives way only where the notes in `kept_for` would otherwise not fit at all.
    """
    draft, entries = work.draft, work.entries
    floor = draft.floor(max(share, _MIN_TOKENS / max(draft.max_tokens, 1)))
    needed = draft.cost([entry for at in kept_for for entry in entries.topical(at)])
    floor = max(floor, min(needed, draft.left))
    for at in work.notes.standing:
        draft.add(entries.note("wishes" if _is_wish(work, at) else "standing", at), floor)


def omitted_constraints(work: Work) -> list[int]:
    notes = work.notes
    constraints = (at for at in notes.standing if notes.statements[at].kind == "constraint")
    return [at for at in constraints if not work.entries.is_shown(at)]


def _is_wish(work: Work, at: int) -> bool:
    """Whether this is a rule that the context's user said or confirmed, and that still holds.

    An agent can write a note or make one stand, so neither of those is enough.
    """
    note = work.notes.statements[at]
    if note.kind not in ("constraint", "preference") or work.notes.later(at):
        return False
    if note.confirmed_by is not None and _is_the_user(work, at, note.confirmed_by or None):
        return True
    said = [work.pool.content(episode) for episode in work.notes.sources[at]]
    return (
        "rule" in note.evidence
        and note.origin == "dreamt"
        and note.speaker != ASSISTANT
        and any(map(is_users, said))
        and _is_the_user(work, at, note.speaker)
    )


def _is_the_user(work: Work, at: int, name: str | None) -> bool:
    """Words without a name are the user's only in the first scope, if nobody else speaks there."""
    if name is not None:
        return name == work.brief.user
    pool = work.pool
    others = pool.labelled("actor", pool.actors - {work.brief.user})
    others &= pool.episodes & (pool.source == 0) & pool.labelled("role", ["user", None])
    return pool.source.item(at) == 0 and not others.any()
