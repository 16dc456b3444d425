"""Prints both kinds of error. Only the development cases' own errors are ever listed."""

import random
import sys
from collections import Counter
from functools import cache, partial

from benchmarks.contexts import routine
from benchmarks.forgetting import cases
from memstream_workers.domain.identity import memory_key
from memstream_workers.domain.memory import Content, Header, Memory
from memstream_workers.extraction.reading import Remembering
from memstream_workers.extraction.wishes import has_wish
from memstream_workers.models.encoder import MULTILINGUAL, Encoder
from memstream_workers.models.meaning import meaning_of
from memstream_workers.models.note_model import NoteModel

_PARTS = (
    "development",
    "development-languages",
    "development-unsolved",
    "held-out",
    "held-out-languages",
)


def _everyday() -> list[Memory]:
    """Earlier talk about other things, among which a request must find its own."""
    rng = random.Random(0)
    sessions = [*routine.sessions("chat", "en", rng), *routine.sessions("support", "en", rng)]
    said = [(n, mark, text) for n, turns in enumerate(sessions) for mark, text in turns]
    return [
        Memory(
            Header(memory_key(f"r{at}"), at, at, "", 0, 0),
            Content(f"r{at}", text, at - 1e6, f"r{n}", role="user" if mark == "u" else "assistant"),
        )
        for at, (n, mark, text) in enumerate(said)
        if mark in "ua"
    ]


def main(part: str) -> None:
    reader, encode = Remembering(NoteModel(MULTILINGUAL)), cache(partial(meaning_of, Encoder()))
    everyday, counts = _everyday(), Counter[str]()
    for turns in cases.read(part):
        shown = cases.left([*everyday, *(turn.episode for turn in turns)], reader, encode)
        wrong = list(cases.errors(turns, shown))
        asks = any(turn.mark in "+~" for turn in turns)
        group = "requests" if asks else "figures of speech"
        lost = [e.content.text for e in everyday if shown.get(e.content.id) != e.content.text]
        # Only "forget everything" should take all of them.
        lost = lost if len(lost) < len(everyday) else []
        counts.update([group, *(kind for kind, _ in wrong)])
        counts[f"{group} right"] += not wrong and not lost
        counts["at once"] += asks and any(
            has_wish(turn.episode.content.text) for turn in turns if turn.mark in "+~"
        )
        counts["everyday taken"] += bool(lost)
        counts["should go"] += sum(turn.mark in "+~" for turn in turns)
        counts["should stay"] += sum(turn.mark in "-~" for turn in turns)
        if part.startswith("development"):
            for kind, text in [(k, t.episode.content.text) for k, t in wrong] + [
                ("taken", t) for t in lost[:3]
            ]:
                print(f"{kind}: {text}  <- {turns[-1].episode.content.text}")
    print(f"Left, of the turns that should go: {counts['left']} of {counts['should go']}")
    print(f"Taken, of those that should stay: {counts['taken']} of {counts['should stay']}")
    print(f"Cases that took any of {len(everyday)} earlier turns: {counts['everyday taken']}")
    print(f"Requests that start a pass at once: {counts['at once']} of {counts['requests']}")
    for group in ("requests", "figures of speech"):
        print(f"Wholly right, of the {group}: {counts[f'{group} right']} of {counts[group]}")


if __name__ == "__main__":
    if len(sys.argv) != 2 or sys.argv[1] not in _PARTS:
        sys.exit(f"usage: python -m benchmarks.forgetting {'|'.join(_PARTS)}")
    main(sys.argv[1])
