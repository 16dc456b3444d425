"""Carries a person's deletion, edit or filing of a note over to a later reading of its episode.

That reading may word the note otherwise, because the episode was corrected or the reader changed.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from memstream_workers.domain.note import FILING, Statement, trace_of

_ALIKE = 0.6
_CONTAINED = 0.98


def upheld(found: Iterable[Statement], standing: Iterable[Statement]) -> list[Statement]:
    """Those of `found` that nothing in `standing` already speaks for, filed as a person chose."""
    allowed = {statement.id: statement for statement in found}
    by_source: dict[str, list[Statement]] = defaultdict(list)
    for statement in allowed.values():
        for source in statement.sources:
            by_source[source.key].append(statement)
    for earlier in standing:
        rivals = [s for source in earlier.sources for s in by_source.get(source.key, ())]
        for match in _matches(earlier, rivals) if rivals else ():
            if earlier.status != "refiled":
                allowed.pop(match.id, None)
            elif match.id in allowed:
                filing = {name: getattr(earlier, name) for name in FILING}
                allowed[match.id] = replace(match, revision=earlier.revision, weak=False, **filing)
    return list(allowed.values())


def has_match(earlier: Statement, found: Iterable[Statement]) -> bool:
    """Whether a later reading of its episode gave this statement again, perhaps in other words."""
    rivals = [each for each in found if each.sources[-1].key == earlier.sources[-1].key]
    return bool(rivals) and any(_matches(earlier, rivals))


def _matches(earlier: Statement, rivals: list[Statement]) -> Iterator[Statement]:
    """The one most like it, and any that is a part of it or holds it."""
    trace = set(earlier.trace or trace_of(earlier.text))
    if not trace:
        # Format 1 kept no trace of a deleted note, so any of them might be that note.
        yield from rivals
        return
    shares = {}
    for rival in rivals:
        theirs = set(trace_of(rival.text))
        common = len(trace & theirs)
        shares[rival.id] = common / (min(len(trace), len(theirs)) or 1), common
    best = max(shares.values())
    bar = best if best[0] >= _ALIKE else (_CONTAINED, 0)
    yield from (rival for rival in rivals if shares[rival.id] >= min(bar, (_CONTAINED, 0)))
