"""From what a back end found, and what a scope holds, to what it should hold."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from msgspec.structs import replace

from memstream_workers.domain.identity import digest
from memstream_workers.domain.memory import Memory
from memstream_workers.domain.note import CONTENDING, ITEMS, LINK, Citation, Sense, Statement
from memstream_workers.domain.speech import is_users
from memstream_workers.extraction import items, tree
from memstream_workers.extraction.backend import Excerpt, Finding
from memstream_workers.extraction.dates import anchored, end_of, end_of_dates
from memstream_workers.extraction.forgetting import stored_wishes
from memstream_workers.extraction.reading import Reader, read_whole
from memstream_workers.extraction.reconcile import reconcile
from memstream_workers.extraction.rulings import has_match, upheld
from memstream_workers.text.upcoming import upcoming
from memstream_workers.text.words import words

CONTEXT_EPISODES = 8
_OUTCOMES = {
    "current": "added",
    "merged": "merged",
    "superseded": "superseded",
    "deleted": "forgotten",
    "dropped": "dropped",
}
_QUOTED_SHARE = 0.6
_NATURES = ("rule", "safety", "past", "temporary")
_NEVER_DREAMT = ("knowledge", "session_end")


@dataclass(frozen=True, slots=True)
class Plan:
    statements: list[Statement]
    """All that the scope should hold."""
    changed: list[Statement]
    removed: list[str]
    outcomes: Counter[str]


def is_dreamt(episode: Memory) -> bool:
    return episode.content.kind not in _NEVER_DREAMT


def by_session(episodes: Iterable[Memory]) -> dict[str | None, list[Memory]]:
    sessions: dict[str | None, list[Memory]] = {}
    for episode in sorted(filter(is_dreamt, episodes), key=lambda e: (e.time, e.header.version)):
        sessions.setdefault(episode.content.session, []).append(episode)
    return sessions


def excerpts(episodes: Iterable[Memory], new: frozenset[str]) -> list[Excerpt]:
    """Each session's new episodes, with enough of the others to make sense of them."""
    found = []
    for session in by_session(episodes).values():
        places = [index for index, episode in enumerate(session) if episode.header.key in new]
        runs: list[list[int]] = []
        for place in places:
            if runs and place - runs[-1][1] <= 2 * CONTEXT_EPISODES:
                runs[-1][1] = place
            else:
                runs.append([place, place])
        for first, last in runs:
            around = session[max(0, first - CONTEXT_EPISODES) : last + CONTEXT_EPISODES + 1]
            found.append(Excerpt(around, new))
    return found


def plan(
    stored: Mapping[str, Statement],
    findings: Sequence[Finding],
    reader: Reader,
    *,
    replacing: Collection[str] = (),
    spared: Collection[str] = (),
) -> Plan:
    """Planning again with the same findings changes nothing.

    What was dreamt from the episodes with the keys in `replacing` gives way to the findings,
    except for the statements with the ids in `spared`.
    """
    wishes = stored_wishes.wishes_among(stored.values())
    findings = [each for each in findings if not stored_wishes.bars_finding(wishes, each)]
    findings = items.without_idle_reports(findings, stored.values())
    found = [_statement(finding, place, reader) for place, finding in enumerate(findings)]
    outdated = _outdated(stored.values(), replacing).difference(spared)
    kept = [s for s in stored.values() if s.status != "link" and s.id not in outdated]
    new = upheld(found, (s for s in kept if s.status != "wish"))
    firm = [each for each in new if not each.weak]
    dropped = [
        replace(s.alone(), status="dropped")
        for s in map(stored.__getitem__, sorted(outdated))
        if s.status != "unsure" and not has_match(s, firm)
    ]
    held = {s.id: s for s in (*new, *dropped, *(_sensed(s, reader) for s in kept))}
    statements = tree.arrange(reconcile(held.values(), reader))
    statements += [
        s.link()
        for s in statements
        if s.id + LINK in stored
        or (s.id not in stored and s.status in CONTENDING and len(s.sources) > 1)
    ]
    changed = [statement for statement in statements if stored.get(statement.id) != statement]
    outcomes = Counter(
        _OUTCOMES[s.status]
        for s in changed
        if s.status in _OUTCOMES and (s.id not in stored or stored[s.id].status != s.status)
    )
    removed = sorted(stored.keys() - {statement.id for statement in statements})
    return Plan(statements, changed, removed, outcomes)


def _outdated(stored: Collection[Statement], replacing: Collection[str]) -> set[str]:
    """The ids of the dreamt statements that a new reading replaces."""
    # Nothing new is taken from these episodes, so what they gave must stay.
    untraced = {c.key for s in stored if s.status == "deleted" and not s.trace for c in s.sources}
    return {
        s.id
        for s in stored
        if s.status in (*CONTENDING, "dropped")
        and (s.origin, s.revision, s.restored) == ("dreamt", 1, 0)
        and s.sources[-1].key in replacing
        and untraced.isdisjoint(source.key for source in s.sources)
    }


def _sensed(statement: Statement, reader: Reader) -> Statement:
    """A note that the model has not read, read by it."""
    if statement.is_read or statement.status != "current" or not reader.trained:
        return statement
    sense = read_whole(reader, statement.text).sense
    known = {name: True for name in (*_NATURES, "done") if getattr(statement.sense, name, False)}
    return replace(statement, sense=replace(sense, meaning=reader.meaning(statement.text), **known))


def dreamt(stored: Mapping[str, Statement]) -> list[Statement]:
    """The notes that a back end drew from what people said."""
    current = (s for s in stored.values() if s.status == "current" and s.origin == "dreamt")
    return [note for note in current if note.kind not in ("lesson", *ITEMS)]


def are_quotations(notes: Sequence[Statement], sources: Iterable[Memory]) -> bool:
    """Whether nearly all of them stand word for word in their episodes."""
    texts = {episode.header.key: episode.content.text for episode in sources}

    def is_quoted(note: Statement) -> bool:
        said = set(pairwise(words(" ".join(texts.get(each.key, "") for each in note.sources))))
        # An anchor's dates and a word such as "Agreed" are ours.
        pairs = list(pairwise(words(note.text.partition(" (")[0])))[1:]
        return said.issuperset(pairs)

    return sum(map(is_quoted, notes)) >= _QUOTED_SHARE * len(notes)


def subjects(stored: Mapping[str, Statement]) -> list[str]:
    """Those of the current notes, oldest first."""
    notes = sorted(stored.values(), key=lambda s: (s.time, s.id))
    return list(dict.fromkeys(s.subject for s in notes if s.subject and s.status == "current"))


def to_read_again(stored: Mapping[str, Statement]) -> set[str]:
    """The keys of the episodes behind statements that went with one of their other sources."""
    return {
        source.key
        for link in stored.values()
        if link.status == "link" and link.id.removesuffix(LINK) not in stored
        for source in link.sources
    } - withdrawn(stored.values())


def withdrawn(statements: Iterable[Statement]) -> set[str]:
    """The keys of episodes that hold a deleted note, or name something to forget."""
    return {
        source.key for s in statements if s.status in ("deleted", "wish") for source in s.sources
    }


def quotable(session: Sequence[Memory], statements: Sequence[Statement]) -> list[Memory]:
    """The episodes that a summary may draw on, without bringing back what was withdrawn."""
    barred = withdrawn(statements)
    wishes = stored_wishes.wishes_among(statements)
    allowed, skipping = [], False
    for episode in session:
        content = episode.content
        if is_users(content):
            skipping = False
        # The replies up to the user's next message are likely to repeat what is skipped.
        skipping = (
            skipping or episode.header.key in barred or stored_wishes.bars_quoting(wishes, episode)
        )
        if not skipping:
            allowed.append(episode)
    return allowed


def _statement(finding: Finding, place: int, reader: Reader) -> Statement:
    last = finding.sources[-1]
    keys = "".join(source.header.key for source in finding.sources)
    reading = finding.reading or read_whole(reader, finding.text)
    text, sense = anchored(finding.text, last.time), _sense(finding, reading.sense, reader)
    occasion = last.content.session or str(last.time // 86_400)
    return Statement(
        # Ids are stored, so the text that is hashed must stay as it is.
        id="note-" + digest(f"{keys} False {finding.text}".encode(), 10),
        text=text,
        kind=finding.kind,
        time=last.time,
        order=(last.header.version, place),
        speaker=finding.speaker,
        sources=tuple(map(Citation.of, finding.sources)),
        subject=finding.subject,
        corrects=finding.corrects,
        path=finding.path or tree.default_path(finding.kind, reading.sense.topic),
        sense=sense if reader.trained or finding.nature != "lasting" or sense.done else None,
        asked=finding.asked,
        weak=finding.weak,
        occasion=digest(occasion.encode(), 4),
        until=_until(finding, text, sense),
    )


def _until(finding: Finding, text: str, sense: Sense) -> float | None:
    """A task does not lapse. Word that one is done has served its purpose once it has closed it."""
    said_at = finding.sources[-1].time
    if finding.kind == "todo":
        return None
    if finding.kind == "plan":
        return end_of_dates(upcoming(text, said_at))
    if finding.weak and sense.done:
        return said_at
    return end_of(text, sense, said_at, guess=not finding.asked)


def _sense(finding: Finding, read: Sense, reader: Reader) -> Sense:
    nature = {finding.nature: True} if finding.nature in _NATURES else {}
    return replace(read, meaning=reader.meaning(finding.text), **nature)
