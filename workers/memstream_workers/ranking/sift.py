"""The first look at a sketch: `scoring`'s signals, roughly, and at a fraction of their cost."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from memstream_workers.domain.memory import Vectors
from memstream_workers.index import codes
from memstream_workers.index.index import EPISODE, LAYERS, UNSEARCHED
from memstream_workers.index.postings import Ints
from memstream_workers.index.segment import PROFILE
from memstream_workers.index.sketch import Sketch
from memstream_workers.index.whole import Moments, Whole
from memstream_workers.ranking import keywords, scoring
from memstream_workers.ranking.people import actors_named, wanted_role
from memstream_workers.ranking.pool import Mask, label_filters
from memstream_workers.ranking.query import Query
from memstream_workers.text.identifiers import identifier_terms, identifiers
from memstream_workers.text.terms import Terms, query_terms
from memstream_workers.text.timephrases import periods

_IDENTIFIER_LEAD = 1000
_PROBED = 4096


def visible(sketch: Sketch, query: Query) -> Mask:
    """The rows that a `Pool` would hold."""
    rows = sketch.rows
    mask: Mask = rows["alive"] & (rows["layer"] != UNSEARCHED) & (rows["expires"] > query.clock)
    if query.since is not None or query.until is not None:
        mask &= query.covers(rows["time"])
    return mask


def wanted(sketch: Sketch, query: Query) -> Mask:
    """The rows that pass the query's filters, but for those that need a memory's content."""
    mask = visible(sketch, query)
    for label, names in label_filters(query):
        mask &= labelled(sketch, label, names)
    if query.layers is not None:
        mask &= np.isin(sketch.rows["layer"], [LAYERS.get(name, -1) for name in query.layers])
    return mask


def labelled(sketch: Sketch, label: str, names: Sequence[str | None]) -> Mask:
    if label == "session":
        return np.isin(sketch.rows["session"], [sketch.sessions.get(name, -1) for name in names])
    at = PROFILE.index(label)
    fitting = np.array([profile[at] in names for profile in sketch.profiles], bool)
    return fitting.take(sketch.rows["profile"])


def holding_all(sketch: Sketch, terms: Terms) -> Ints:
    """The live rows that hold every term, in any of their chunks."""
    mask = sketch.rows["alive"] & bool(len(terms))
    for chunks, _ in sketch.postings(terms):
        holds = np.zeros(len(sketch), bool)
        holds[sketch.chunks["row"][chunks]] = True
        mask &= holds
    return np.flatnonzero(mask)


def highest(values: NDArray[Any], among: Mask, count: int) -> Ints:
    """Up to `count` of these rows, in no order. Ties go to the later row."""
    if len(values) > 64 * max(count, _PROBED):
        # The best of a sample are a floor, which spares partitioning them all.
        step = len(values) // (16 * max(count, _PROBED))
        if len(sample := values[::step][among[::step]]) >= count:
            among = among & (values >= np.partition(sample, -count)[-count])
    rows = np.flatnonzero(among)
    if len(rows) <= count:
        return rows
    own = values[rows]
    least = np.partition(own, -count)[-count]
    best: Ints = np.r_[rows[own == least], rows[own > least]][-count:]
    return best


class Sifting:
    """One query's `merit` for each row. The query has a text, and some row is visible to it."""

    def __init__(self, sketch: Sketch, query: Query) -> None:
        self._sketch, self._query, self._text = sketch, query, query.head
        self._seen = visible(sketch, query)
        self._weights = self._seen.astype(np.float32)
        self._moments: dict[str, Moments] = {}
        self._turns = self._seen & (sketch.rows["session"] > 0) & (sketch.rows["layer"] == EPISODE)
        self._actors = {profile[PROFILE.index("actor")] or "" for profile in sketch.profiles} - {""}
        self._named = actors_named(self._actors, self._text)
        self._terms, self._quick = scoring.topic_of(self._text, self._named)
        self._postings = [
            (chunks[seen := self._seen_chunks[chunks]], counts[seen])
            for chunks, counts in sketch.postings(self._terms)
        ]
        self.merit = self._preferred(self._with_company(self._by_keywords() + self._by_vectors()))
        for name in identifiers(self._text):
            self.merit[holding_all(sketch, identifier_terms(name))] += _IDENTIFIER_LEAD

    def whole(self, excerpt: Ints) -> Whole:
        sketch, names = self._sketch, list(self._sketch.sessions)
        sessions = np.unique(sketch.rows["session"][excerpt]).tolist()
        holding = [len(chunks) for chunks, _ in self._postings]
        return Whole(
            text=self._query.text,
            memories=int(np.count_nonzero(self._seen)),
            actors=self._actors,
            holding=dict(zip(self._terms.tolist(), holding, strict=True)),
            moments=self._moments,
            sessions={names[n] or "": float(self._session_scores[n]) for n in sessions if n},
            turns=dict(
                zip(sketch.keys(excerpt), sketch.rows["turn"][excerpt].tolist(), strict=True)
            ),
        )

    def _per_chunk(self, values: NDArray[Any]) -> NDArray[Any]:
        chunks = self._sketch.chunks
        return values if chunks.count == len(values) else values.take(chunks["row"])

    @cached_property
    def _seen_chunks(self) -> Mask:
        return self._per_chunk(self._seen)

    @cached_property
    def _further_chunks(self) -> tuple[Ints, Ints]:
        """Those that are not the first of their row, and their rows."""
        owners = self._sketch.chunks["row"]
        further = 1 + np.flatnonzero(owners[1:] == owners[:-1])
        return further, owners[further]

    def _best_chunk(self, values: Vectors) -> Vectors:
        if len(values) == len(self._sketch):
            return values
        best, (further, owners) = (
            values.take(self._sketch.rows["first_chunk"]),
            self._further_chunks,
        )
        np.maximum.at(best, owners, values[further])
        return best

    def _measured(self, name: str, values: NDArray[Any], among: Mask) -> Moments:
        kept = np.multiply(values, among, dtype=np.float32)
        sums = float(kept.sum()), float(np.einsum("i,i", kept, kept))
        self._moments[name] = Moments(int(np.count_nonzero(among)), *sums)
        return self._moments[name]

    def _standardised(self, name: str, values: Vectors, among: Mask, noise: float) -> Vectors:
        centre, spread = scoring.scale_of(self._measured(name, values, among), noise)
        return (values - np.float32(centre)) / np.float32(spread)

    def _by_keywords(self) -> Vectors:
        lengths = self._sketch.chunks["length"]
        count, total, _ = self._measured("terms", lengths, self._seen_chunks)
        idf = keywords.idf(np.array([len(at) for at, _ in self._postings]), count)
        bm25, coverage = np.zeros((2, len(lengths)), np.float32)
        for (chunks, counts), rarity in zip(self._postings, idf, strict=True):
            relative = lengths[chunks] / max(total / count, 1)
            bm25[chunks] += rarity * keywords.saturated(counts, relative, keywords.B)
            coverage[chunks] += rarity / idf.sum()
        z = self._standardised("keywords", self._best_chunk(bm25), self._seen, scoring.BM25_NOISE)
        return scoring.KEYWORDS * z + scoring.ALL_KEYWORDS * self._best_chunk(coverage) ** 2

    def _by_vectors(self) -> Vectors:
        chunks, deep, noise = self._sketch.chunks, self._query.deep, scoring.COSINE_NOISE
        quick = self._best_chunk(codes.cosines(chunks["quick"], chunks["quick_scale"], self._quick))
        quick_z = self._standardised("quick", quick, self._seen, noise)
        refined = self._seen & self._sketch.rows["refined"]
        if deep is None or not refined.any() or chunks["deep"].shape[1] != -(-len(deep) // 64):
            return (scoring.QUICK + scoring.DEEP) * quick_z
        found = self._best_chunk(codes.cosines(chunks["deep"], chunks["deep_scale"], deep))
        own, peers = (
            self._measured("deep", found, refined),
            self._measured("peers", quick_z, refined),
        )
        deep_z = scoring.like_peers(found, own, peers)
        return scoring.QUICK * quick_z + scoring.DEEP * np.where(refined, deep_z, quick_z)

    @cached_property
    def _session_scores(self) -> NDArray[np.float64]:
        sketch = self._sketch
        sessions = self._per_chunk(sketch.rows["session"] * self._turns)
        lengths = np.bincount(sessions, sketch.chunks["length"], len(sketch.sessions))
        present = np.count_nonzero(lengths[1:])
        relative, scores = lengths * present / max(lengths[1:].sum(), 1), np.zeros(len(lengths))
        for chunks, counts in self._postings:
            held = np.bincount(sessions[chunks], counts, len(lengths))
            at = 1 + np.flatnonzero(held[1:])
            rarity = keywords.idf(np.array(len(at)), int(present))
            scores[at] += rarity * keywords.saturated(held[at], relative[at], keywords.SESSION_B)
        return scores

    def _with_company(self, own: Vectors) -> Vectors:
        rows = self._sketch.rows
        sizes = np.minimum(rows["size"], scoring.LONGEST_TURN_CHARS)
        terse = scoring.terseness(self._measured("turn_chars", sizes, self._turns))
        if not self._turns.any():
            return own
        inherited, weights = np.zeros_like(own), scoring.NEIGHBOURS
        # The last place stands for the turn that there is not.
        lent = np.r_[own * self._weights, np.float32(0)]
        for step, side in ((-1, "before"), (1, "after")):
            links = rows[side].astype(np.intp)
            passed_on = weights[step] * lent
            passed_on[:-1] += weights[2 * step] * lent.take(links)
            inherited += passed_on.take(links)
        scores = self._session_scores.astype(np.float32).take(rows["session"])
        session_z = self._standardised("session", scores, self._turns, scoring.BM25_NOISE)
        total: Vectors = own + terse * self._turns * (inherited + scoring.SESSION * session_z)
        return total

    def _preferred(self, total: Vectors) -> Vectors:
        sketch, query, earned = self._sketch, self._query, np.maximum(total, 0)
        focus = scoring.focus_of(self._text)
        if self._named:
            whose = labelled(sketch, "actor", self._named).astype(np.float32)
            nobodys = labelled(sketch, "actor", [None])
            for chunks, _ in sketch.postings(np.unique(query_terms(" ".join(self._named)))):
                at = sketch.chunks["row"][chunks]
                whose[at] = np.maximum(whose[at], np.where(nobodys[at], 1, scoring.MENTION))
            total += scoring.preference(scoring.ACTOR, earned) * whose
        elif role := wanted_role(self._text):
            in_role = labelled(sketch, "role", [role])
            total += scoring.preference(scoring.ROLE, earned) * focus**2 * in_role
        named = periods(self._text, query.now, query.zone)
        if (closeness := scoring.closeness_to(named, sketch.rows["time"])) is not None:
            total += scoring.preference(scoring.TIME, earned) * focus**2 * closeness
        if query.half_life_s:
            total -= scoring.RECENCY * scoring.fading(query, sketch.rows["time"]) * np.abs(total)
        return total
