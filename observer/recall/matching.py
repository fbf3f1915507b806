"""Scores a field of observations or passages against a query, by keywords and by meaning.

Each index nominates candidates, and every candidate then gets both scores. Rarity is counted within the field.
"""

import asyncio
import heapq
import math
from collections import Counter
from dataclasses import dataclass
from typing import TYPE_CHECKING

from observer.recall.query import Query
from observer.recall.semantics import Semantics
from observer.records.terms import is_unspaced
from observer.store import keywords
from observer.store.keywords import Field
from observer.store.sql import Sql

if TYPE_CHECKING:
    from observer.recall.embedder import Vector

CANDIDATES = 50  # from each index
MAX_POSTINGS = 1000  # a term in more subjects than this is common, and nominates only together with the other such

# BM25, with the title counted twice.
_SATURATION = 1.2
_LENGTH_PENALTY = 0.75
_USUAL_LENGTH = 80


@dataclass(frozen=True, slots=True)
class Match:
    subject: int
    keywords: float  # BM25
    similarity: float | None  # None until it is embedded
    shared: dict[str, float]  # the query's terms that it has, each with its share of the query's whole weight

    @property
    def coverage(self) -> float:
        return sum(self.shared.values())


@dataclass(frozen=True, slots=True)
class Matches:
    each: list[Match]
    postings: dict[str, list[int]]  # the subjects that have each term
    size: int  # of the field


async def match(
    sql: Sql, semantics: Semantics, query: Query, vector: "Vector | None", within: Field, limit: int = CANDIDATES
) -> Matches:
    if vector is None:
        nearest, (postings, size, nominated) = [], await _nominate(sql, query, within, limit)
    else:
        nearest, (postings, size, nominated) = await asyncio.gather(
            semantics.nearest(vector, within, limit), _nominate(sql, query, within, limit)
        )
    indexed = await keywords.indexed(sql, within.kind, {*nearest, *nominated})
    cosines = {} if vector is None else await semantics.similarities(vector, within.kind, indexed)
    weights = {term: weight * _rarity(postings[term], size) for term, weight in query.weights.items()}
    each = await asyncio.to_thread(
        lambda: [_score(subject, *texts, weights, cosines.get(subject)) for subject, texts in indexed.items()]
    )
    return Matches(each, postings, size)


def rarity(having: float, among: int) -> float:
    """Inverse document frequency, above zero even in a store of one."""
    return math.log(1 + (max(0, among - having) + 0.5) / (having + 0.5))


def _rarity(postings: list[int], size: int) -> float:
    having: float = len(postings)
    if having >= MAX_POSTINGS:  # only the newest were read: suppose that the older ids have it as often
        having = min(size, having * postings[0] / (postings[0] - postings[-1] + 1))
    return rarity(max(1, having), max(1, size))


async def _nominate(sql: Sql, query: Query, within: Field, limit: int) -> tuple[dict[str, list[int]], int, list[int]]:
    size = await keywords.size(sql, within)
    most = max(MAX_POSTINGS, limit)
    lists = await keywords.postings(sql, within, [[term] for term in query.weights], most)
    postings = dict(zip(query.weights, lists, strict=True))
    votes: dict[int, float] = {}
    for term, subjects in postings.items():
        vote = query.weights[term] * _rarity(subjects, size)
        for subject in subjects:
            votes[subject] = votes.get(subject, 0) + vote
    nominated = heapq.nlargest(limit, votes, key=votes.__getitem__)
    if any(len(subjects) >= most for subjects in lists):
        present = [term for term, subjects in postings.items() if subjects]
        nominated += (await keywords.postings(sql, within, [present], limit))[0]
    return postings, size, nominated


def _score(subject: int, title: str, body: str, weights: dict[str, float], cosines: list[float] | None) -> Match:
    text = f"{title} {title} {body}"
    present = text.split()
    counts = Counter(filter(weights.__contains__, present))
    counts.update({term: text.count(term) for term in weights if len(term) == 1 and is_unspaced(term) and term in text})
    damping = _SATURATION * (1 - _LENGTH_PENALTY + _LENGTH_PENALTY * len(present) / _USUAL_LENGTH)
    whole = sum(weights.values())
    return Match(
        subject=subject,
        keywords=sum(weights[term] * count / (count + damping) for term, count in counts.items()) / (whole or 1),
        similarity=max(cosines) if cosines else None,
        shared={term: weights[term] / whole for term in counts},
    )
