"""A peer's speed, and its recall question by question."""

import random
import statistics
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby

from more_itertools import chunked, partition

from benchmarks.speed.peers.base import Peer
from benchmarks.speed.tools import timed
from memstream import Event
from memstream_workers.evaluation.recall import LabelledSet, Question

_SEED = 0
_BATCH = 100


def sample(labelled: LabelledSet, size: int | None) -> list[int]:
    """Places among its questions. A larger sample begins with the smaller ones."""
    places = range(len(labelled.questions))
    return random.Random(_SEED).sample(places, len(places))[:size]


def speed(peer: Peer, labelled: LabelledSet, searches: int | None) -> dict[str, float]:
    warm = labelled.events[0].model_copy(update={"scope": "warm-up"})
    peer.add([warm])
    peer.search(labelled.questions[0].model_copy(update={"scope": warm.scope}))
    rate = len(labelled.events) / timed(lambda: _load(peer, labelled.events))
    asked = [labelled.questions[place] for place in sample(labelled, searches)]
    took_s = [timed(partial(peer.search, question)) for question in asked]
    return {
        "searchable_per_s": round(rate, 1),
        "refined_per_s": round(rate, 1),  # A peer embeds before it answers.
        "search_p50_ms": round(1000 * statistics.median(took_s), 1),
        "searches": len(took_s),
    }


def recall(peer: Peer, labelled: LabelledSet, places: Sequence[int]) -> Iterator[tuple[int, float]]:
    """Hindsight cannot filter by time, so a question is asked before any later event is added."""
    questions, sessions, waiting = labelled.questions, labelled.sessions(), labelled.events
    for place in sorted(places, key=lambda place: _until(questions[place])):
        question = questions[place]
        waiting, due = map(list, partition(partial(_precedes, question), waiting))
        _load(peer, due)
        yield place, question.score(peer.search(question), sessions)


def _until(question: Question) -> float:
    return question.until.timestamp() if question.until else float("inf")


def _precedes(question: Question, event: Event) -> bool:
    in_time = event.time is None or event.time.timestamp() <= _until(question)
    return event.scope == question.scope and in_time


def _load(peer: Peer, events: Sequence[Event]) -> None:
    for _, run in groupby((e for e in events if e.text.strip()), lambda event: event.scope):
        for batch in chunked(run, _BATCH):
            peer.add(batch)
