"""A score in plain words. Signals that measure the same thing add up to one reason.

Most signals compare a memory with the others, so the sentences do too. Each must be true of every
hit whose share has that sign.
"""

from collections.abc import Mapping
from typing import NamedTuple

from more_itertools import map_reduce

from memstream.wire import Reason


class _Matter(NamedTuple):
    about: str
    gains: str
    loses: str
    signals: dict[str, str]


_MATTERS = (
    _Matter(
        "the query's words",
        "It holds words of the query.",
        "It holds the query's words less than others do.",
        {
            "keywords": "The stems that it shares with the query. Rare ones count more.",
            "words": "The share of the query's words that it holds, among the best candidates.",
        },
    ),
    _Matter(
        "similar words",
        "It has words that are like the query's.",
        "",
        {"like_words": "For each word of the query that it lacks, how near its nearest word is."},
    ),
    _Matter(
        "its meaning",
        "It is closer in meaning than most.",
        "It is further in meaning than most of its rivals.",
        {
            "deep": "How close it is to the query, by the model's vectors.",
            "quick": "How close it is to the query, by the quick vectors.",
            "meaning": "Both of those again, among the best candidates.",
        },
    ),
    _Matter(
        "the turns around it",
        "The turns around it match better than most.",
        "The turns around it match less than most.",
        {
            "neighbours": "How well the two turns on each side of it match.",
            "nearby_words": "The query's words that those turns come nearer to than it does.",
        },
    ),
    _Matter(
        "the question before it",
        "It answers a question that matches the query.",
        "Others answer a question that matches better.",
        {"reply": "How well the turn before it matches, if that turn asks something."},
    ),
    _Matter(
        "its session",
        "Its session matches better than most.",
        "It is not in one of the sessions that match best.",
        {
            "session": "The query's words in its session as a whole.",
            "topic": "The best match in its session.",
        },
    ),
    _Matter(
        "its speaker",
        "It is by or about the person asked about.",
        "It was not said by the person asked about.",
        {
            "actor": "Being said by someone whom the query names, or naming them.",
            "role": "Being from the side of the chat that the query asks about.",
            "speaker": "Being said by that person or side, among the best candidates.",
        },
    ),
    _Matter(
        "its date",
        "It is from the time that the query names, or near it.",
        "",
        {
            "time": "Being from a period that the query names, or near it.",
            "period": "Lifts it above memories from other times that match no better.",
        },
    ),
    _Matter(
        "speaking of a time",
        "It says when something happened or will happen.",
        "It names no time, and most of its rivals do.",
        {
            "dated": "Speaking of a time, as reports of events tend to.",
            "when": "Speaking of a time, where the query asks for one.",
        },
    ),
    _Matter(
        "being no question",
        "It tells something, where most of its rivals ask.",
        "It asks a question.",
        {"question": "A question seldom holds the answer."},
    ),
    _Matter(
        "its length",
        "It says more than most, or is a note.",
        "It says less than most.",
        {"substance": "How many words it has, up to 20. A note counts in full."},
    ),
    _Matter(
        "likeness to the best hits",
        "It resembles the best of the other hits.",
        "It is unlike the best of the other hits.",
        {"likeness": "How much closer it is to the best candidates than to the rest."},
    ),
    _Matter(
        "being said first",
        "It is less of a repetition than most.",
        "It is like something that was said earlier.",
        {"first": "For a query about the past: how little it repeats an earlier candidate."},
    ),
    _Matter(
        "its place in the session",
        "It comes early in its session, where news is told.",
        "It is not early in a session.",
        {"opening": "For a query about the past: how early in its session it comes."},
    ),
    _Matter(
        "an identifier",
        "It holds an exact identifier from the query, or answers a question that does.",
        "",
        {"identifier": "An exact identifier, such as an order's number. It outweighs all else."},
    ),
    _Matter(
        "a link",
        "It is linked to what the query names.",
        "",
        {"thread": "A chain of rare identifiers or names from the query's subject to it."},
    ),
    _Matter(
        "an earlier asking of the query",
        "It answered the same question before.",
        "It only asks what the query asks.",
        {"echo": "Puts an answer above the stored question that repeats the query."},
    ),
    _Matter(
        "feedback",
        "A caller found it helpful.",
        "A caller found it useless or wrong.",
        {"feedback": "What callers have said of it."},
    ),
    _Matter("its age", "", "It is old.", {"recency": "What its age costs, under a half-life."}),
    _Matter(
        "variety",
        "",
        "Its session has better hits.",
        {"spread": "Lowers further hits from one session, so that other sessions get a say."},
    ),
    _Matter(
        "being a candidate",
        "",
        "It was not among the best candidates, which alone get a closer look.",
        {"unlisted": "Keeps it behind the candidates that were rescored."},
    ),
    _Matter(
        "the reranker's opinion",
        "The reranking model prefers it to some of the other hits.",
        "",
        {"rerank": "The cross-encoder's opinion of it, above that of the worst of the best hits."},
    ),
    _Matter(
        "an older note",
        "It may have ended a note that matches, so it comes just before that one.",
        "It may have ended a note that was found, so it comes just before that one.",
        {"later": "The score of the older note that brought it along."},
    ),
)
_MATTER_OF = {name: matter for matter in _MATTERS for name in matter.signals}

DESCRIPTIONS = {name: matter.signals[name] for name, matter in _MATTER_OF.items()}


def reasons(signals: Mapping[str, float]) -> list[Reason]:
    """The greatest gain first. Their shares add up to the score."""
    found = []
    for about, names in map_reduce(signals, lambda name: _MATTER_OF[name].about).items():
        matter, share = _MATTER_OF[names[0]], sum(signals[name] for name in names)
        # A matter that goes only one way has one sentence.
        text = (matter.gains if share > 0 else matter.loses) or matter.gains or matter.loses
        found.append(Reason(about=about, text=text, share=share, signals=names))
    return sorted(found, key=lambda reason: -reason.share)
