"""Conversations and notes made without a server, and contexts of them."""

import re
from dataclasses import fields
from functools import cache

import numpy as np

from memstream_workers.context.brief import Brief
from memstream_workers.context.builder import build_context
from memstream_workers.context.domains import DOMAINS
from memstream_workers.domain.identity import memory_key
from memstream_workers.domain.memory import Content, Header, Memory
from memstream_workers.domain.note import Citation, Statement
from memstream_workers.models.deep import DEFAULT_MODEL, load_deep_model
from support.samples import DAY, NOW, index_of, memory, query


def talk(session, days_ago, *texts, actor=None):
    """The user speaks first."""
    return [
        memory(
            f"{session}-{n}",
            text,
            session=session,
            role=("user", "assistant")[n % 2],
            actor=(actor, None)[n % 2],
            time=NOW - days_ago * DAY + n,
        )
        for n, text in enumerate(texts)
    ]


def stored(statement, touched=NOW):
    content = statement.content()
    header = Header(
        *(memory_key(statement.id), 1, 1, "", NOW, touched, statement.layer),
        sources=statement.rests_on,
        importance=content.importance,
    )
    return Memory(header, content)


def dreamt(id, text, days_ago=5, source=None, touched=NOW, **given):
    cited = (Citation(source, memory_key(source), ""),) if source else ()
    given = {"kind": "fact", "path": "about.md", "sources": cited} | given
    return stored(Statement(id=id, text=text, time=NOW - days_ago * DAY, **given), touched)


def written(text, kind="fact", **given):
    return dreamt(text, text, kind=kind, origin="explicit", **given)


@cache
def _model():
    return load_deep_model(DEFAULT_MODEL)


@cache
def _vectors(text):
    return _model().embed_memories([Content("", text)])[0]


def build(memories, text, max_tokens=400, *, shared=(), deep=False, **options):
    """`shared` is a second scope. With `deep`, everything has the default model's vectors."""
    own = {each.name: options.pop(each.name) for each in fields(Brief) if each.name in options}
    scopes = [memories, shared] if shared else [memories]
    if deep:
        scopes = [
            [Memory(m.header, m.content, _vectors(m.content.text)) for m in s] for s in scopes
        ]
        options["deep"] = _vectors(text)[0]
        own["domains"] = np.stack([_vectors(each)[0] for each in DOMAINS])
    indexes = [index_of(*scope) for scope in scopes]
    return build_context(indexes, query(text, **options), Brief(max_tokens=max_tokens, **own))


def section(text, name):
    found = re.search(f"<{name}>\n(.*)\n</{name}>", text, re.DOTALL)
    return found[1] if found else ""


def ids(context):
    return [one.content.id for _, one in context.sources]
