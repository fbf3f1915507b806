"""Scores a field of observations or passages against a query, by keywords and by meaning.

Each index nominates candidates, and every candidate then gets both scores. Rarity is counted within the field, and the
work on keywords is bounded however large that is.
"""

import asyncio
import heapq
import math
from collections import Counter
from collections.abc import Iterable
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
# A term in more subjects than this nominates only its newest, and those that have all the other terms too.
POSTINGS_PER_TERM = 1000
POSTINGS_PER_QUERY = 20_000

# BM25, with the title counted twice.
_SATURATION = 1.2
_LENGTH_PENALTY = 0.75
_USUAL_LENGTH = 80
_UNSEEN_SUBJECTS = 20  # added to the field's size: a word in all of three lessons is not yet a common one


@dataclass(frozen=True, slots=True)
class Match:
    subject: int
    keywords: float  # BM25, as a share of the most that the query could score
    similarity: float | None  # the cosine of its closest window; None until it is embedded
    shared: dict[str, float]  # the query's terms that it has, with their `shares`

    @property
    def coverage(self) -> float:
        return sum(self.shared.values())


@dataclass(frozen=True, slots=True)
class Matches:
    each: list[Match]
    shares: dict[str, float]  # each term's part of the query's weight, rarity included; they add up to one
    having: dict[str, float]  # how many subjects have each term
    size: int  # of the field


class Matcher:
    def __init__(self, sql: Sql, semantics: Semantics) -> None:
        self._sql, self._semantics = sql, semantics

    async def match(
        self, query: Query, vector: "Vector | None", within: Field, limit: int = CANDIDATES, also: Iterable[int] = ()
    ) -> Matches:
        """`also` are subjects of the field to score in any case."""
        by_meaning = asyncio.sleep(0, []) if vector is None else self._semantics.nearest(vector, within, limit)
        nearest, (counted, nominated) = await asyncio.gather(by_meaning, self._nominate(query, within, limit))
        indexed = await keywords.indexed(self._sql, within.kind, {*nearest, *nominated, *also})
        cosines = {} if vector is None else await self._semantics.similarities(vector, within.kind, indexed)
        each = await asyncio.to_thread(_score, indexed, counted.shares, cosines)
        return Matches(each, counted.shares, counted.having, counted.size)

    async def _nominate(self, query: Query, within: Field, limit: int) -> tuple[Matches, list[int]]:
        size = await keywords.size(self._sql, within)
        most = max(limit, min(POSTINGS_PER_TERM, POSTINGS_PER_QUERY // max(1, len(query.weights))))
        lists = await keywords.postings(self._sql, within, [[term] for term in query.weights], most)
        postings = dict(zip(query.weights, lists, strict=True))
        having = {term: _having(subjects, most, size) for term, subjects in postings.items()}
        weights = {term: weight * _rarity(having[term], size) for term, weight in query.weights.items()}
        votes: dict[int, float] = {}
        for term, subjects in postings.items():
            weight = weights[term]
            for subject in subjects:
                votes[subject] = votes.get(subject, 0) + weight
        nominated = heapq.nlargest(limit, votes, key=votes.__getitem__)
        if len(lists) > 1 and any(len(subjects) == most for subjects in lists):
            present = [term for term, subjects in postings.items() if subjects]
            nominated += (await keywords.postings(self._sql, within, [present], limit))[0]
        whole = sum(weights.values())
        return Matches([], {term: weight / whole for term, weight in weights.items()}, having, size), nominated


def _having(newest: list[int], most: int, size: int) -> float:
    """If only the newest were read, supposes that older subjects have the term as often."""
    return len(newest) if len(newest) < most else min(size, most * newest[0] / (newest[0] - newest[-1] + 1))


def _rarity(having: float, size: int) -> float:
    return math.log((max(size, having) + _UNSEEN_SUBJECTS) / (max(1, having) + 0.5))


def _score(
    indexed: dict[int, tuple[str, str]], shares: dict[str, float], cosines: dict[int, list[float]]
) -> list[Match]:
    characters = [term for term in shares if len(term) == 1 and is_unspaced(term)]  # these occur inside bigrams
    matches = []
    for subject, (title, body) in indexed.items():
        text = f"{title} {title} {body}"
        present = text.split()
        counts = dict(Counter(filter(shares.__contains__, present)))
        counts.update((character, text.count(character)) for character in characters if character in text)
        damping = _SATURATION * (1 - _LENGTH_PENALTY + _LENGTH_PENALTY * len(present) / _USUAL_LENGTH)
        score = sum(shares[term] * count / (count + damping) for term, count in counts.items())
        similarity = max(cosines[subject]) if subject in cosines else None
        matches.append(Match(subject, score, similarity, {term: shares[term] for term in counts}))
    return matches
