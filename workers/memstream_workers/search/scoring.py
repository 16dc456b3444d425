"""The signals that make a memory's score. docs/search.md explains each."""

from dataclasses import dataclass

import numpy as np

from memstream_workers.embedding.quick import quick_embedder
from memstream_workers.search.identifiers import exact_matches, identifiers
from memstream_workers.search.keywords import Keywords
from memstream_workers.search.pool import Floats, Mask, Pool
from memstream_workers.search.query import Query
from memstream_workers.search.terms import query_terms, words
from memstream_workers.search.timephrases import periods
from memstream_workers.search.vectors import deep_cosines, quick_cosines

W = dict(
    kw=1.0,
    deep=0.7,
    quick=0.3,
    p1=0.5,
    p2=0.25,
    n1=0.3,
    n2=0.0,
    short=200,
    sess=0.5,
    smax=0.0,
    actor=2.0,
    user=0.0,
    time=3.0,
    length=0.0,
    ask=0.0,
    strip=0,
    relu=0,
    cap=100,
    spread=0.0,
    tail=3.0,
    qn=0.0,
    long=12,
    cov=0,
    ulong=0,
)


@dataclass(slots=True)
class Scores:
    signals: dict[str, Floats]
    total: Floats
    relevance: Floats
    chunks: Floats
    spread: float


def standardised(values, floor):
    count = len(values) + 4
    mean = values.sum() / count
    return (values - mean) / np.sqrt((np.square(values - mean).sum() + 4 * floor**2) / count)


def score(pool: Pool, query: Query) -> Scores:
    text = query.text[:4000]
    said = set(words(text))
    numbers, first = np.unique(pool.column("actor"), return_index=True)
    names = [pool.content(at).actor for at in first[numbers > 0]]
    named = [name for name in names if said & set(words(name))]
    terms = np.unique(query_terms(text))
    rest = np.setdiff1d(terms, query_terms(" ".join(named)))
    keywords = Keywords(pool, rest if len(rest) else terms)
    kw = keywords.chunk_scores()
    if W["cov"]:
        kw = kw * keywords.coverage() ** W["cov"]
    qt = text
    if W["strip"]:
        nm = set(query_terms(" ".join(named)).tolist())
        qt = (
            " ".join(w.strip("?.,!") for w in text.split() if set(query_terms(w).tolist()) - nm)
            or text
        )
    quick = quick_cosines(pool, quick_embedder().embed([qt])[0])
    deep, refined = deep_cosines(pool, query.deep)
    zq = standardised(pool.best_chunk(quick), 0.1)
    zd = zq.copy()
    if refined.any():
        zd[refined] = standardised(pool.best_chunk(deep)[refined], 0.1)
    s = {
        "keywords": W["kw"] * standardised(pool.best_chunk(kw), 0.5),
        "deep": W["deep"] * zd,
        "quick": W["quick"] * zq,
    }
    own = sum(s.values())
    turns, ses = pool.turns, pool.sessions
    size = pool.column("size")
    focus = min(1, W["long"] / max(len(terms), 1))
    o = own[turns]
    st = ses[turns]
    if W["relu"]:
        o = np.maximum(o, 0)
    asks = (
        np.array([pool.content(at).text.count("?") > 0 for at in turns])
        if W["ask"] or W["qn"]
        else np.zeros(len(turns))
    )
    near = np.zeros(len(turns))
    near[1:] += (W["p1"] + W["ask"] * asks[:-1]) * o[:-1] * (st[1:] == st[:-1])
    near[2:] += W["p2"] * o[:-2] * (st[2:] == st[:-2])
    near[:-1] += W["n1"] * o[1:] * (st[1:] == st[:-1])
    near[:-2] += W["n2"] * o[2:] * (st[2:] == st[:-2])
    brief = min(1, W["short"] / max(size.mean(), 1))
    s["neighbours"] = np.zeros(len(pool))
    s["neighbours"][turns] = near * brief
    s["q"] = np.zeros(len(pool))
    s["q"][turns] = -W["qn"] * asks
    ss = keywords.session_scores()[ses]
    s["session"] = W["sess"] * standardised(ss, 0.5)
    if W["smax"]:
        m = np.zeros(ses.max() + 1)
        np.maximum.at(m, ses, own)
        s["session"] += W["smax"] * m[ses] * brief
    if named:
        s["actor"] = W["actor"] * pool.labelled("actor", named)
    s["role"] = (W["user"] + W["ulong"] * (1 - focus)) * pool.labelled("role", ["user"])
    s["length"] = W["length"] * np.log(np.clip(size, 20, W["cap"]))
    t = pool.column("time")
    if found := periods(text, query.now):
        s["time"] = (
            W["time"]
            * focus
            * np.max(
                [
                    np.exp(-(np.maximum(a - t, 0) * 3 + np.maximum(t - b, 0)) / (86400 * W["tail"]))
                    for a, b in found
                ],
                axis=0,
            )
        )
    ex = exact_matches(pool, keywords, identifiers(text))
    s["identifier"] = ex * 10 * (focus == 1)
    return Scores(
        s,
        sum(s.values()),
        pool.best_chunk(np.maximum(deep, keywords.coverage())),
        kw + quick,
        W["spread"] * (1 - brief),
    )
