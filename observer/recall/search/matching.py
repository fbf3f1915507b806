"""Scores a field of observations or passages against a query, by keywords and by meaning.

Each index nominates candidates, and every candidate then gets both scores. Rarity is counted within the field, and the
work on keywords is bounded however large that is.
"""

import asyncio
import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

from observer.recall.search.query import Query
from observer.recall.search.semantics import Encoding, Semantics
from observer.records.terms import is_unspaced
from observer.store import keywords
from observer.store.index import Kind
from observer.store.keywords import Field
from observer.store.sql import Sql

CANDIDATES = 50  # from each index
# A term in more subjects than this is common. It nominates only its newest, and those with all the other terms too.
POSTINGS_PER_TERM = 1000
POSTINGS_PER_QUERY = 20_000

# BM25, with the title counted twice.
_SATURATION = 1.2
_LENGTH_PENALTY = 0.75
_USUAL_LENGTH = 80
_UNSEEN_SUBJECTS = 20  # added to the field's size: a word in all of three observations is not yet a common one


@dataclass(frozen=True, slots=True)
class Match:
    subject: int
    keywords: float  # BM25, as a share of the most that the query could score
    cosines: list[float]  # of its whole text, then of its windows; none until it is embedded
    shared: dict[str, float]  # the query's terms that it has, with their `shares`

    @property
    def similarity(self) -> float | None:
        return max(self.cosines) if self.cosines else None

    @property
    def coverage(self) -> float:
        return sum(self.shared.values())


@dataclass(frozen=True, slots=True)
class Matches:
    each: list[Match]
    shares: dict[str, float]  # each term's part of the query's weight, rarity included; they add up to one
    having: dict[str, float]  # how many subjects have each term
    size: int  # of the field


@dataclass(slots=True)
class _Census:
    """The counts that take long in a large scope, and are good enough until it has changed by a twentieth."""

    seq: int
    size: int
    common: dict[str, int]


class Matcher:
    def __init__(self, sql: Sql, semantics: Semantics) -> None:
        self._sql, self._semantics = sql, semantics
        self._censuses: dict[tuple[Kind, tuple[int, ...] | None], _Census] = {}

    async def match(
        self,
        query: Query,
        vector: Encoding,
        within: Field,
        limit: int = CANDIDATES,
        also: Iterable[int] = (),
        *,
        only_shared: bool = False,
    ) -> Matches:
        """`also` are subjects of the field to score in any case. Keywords are looked up while `vector` is made.

        With `only_shared`, keywords alone nominate, which spares reading and comparing every vector.
        """

        async def by_meaning() -> list[int]:
            ready = await vector
            return [] if ready is None or only_shared else await self._semantics.nearest(ready, within, limit)

        nearest, (counted, nominated) = await asyncio.gather(by_meaning(), self._nominate(query, within, limit))
        indexed = await keywords.indexed(self._sql, within.kind, {*nearest, *nominated, *also})
        cosines = self._semantics.cosines(await vector, [data or b"" for *_, data in indexed])
        return replace(counted, each=_score(indexed, counted.shares, cosines))

    async def _nominate(self, query: Query, within: Field, limit: int) -> tuple[Matches, list[int]]:
        census = await self._census(within)
        size = census.size - len(within.but) if within.only is None else len(within.only)
        most = max(limit, min(POSTINGS_PER_TERM, POSTINGS_PER_QUERY // max(1, len(query.weights))))
        known = census.common if size == census.size else {}
        unknown = [term for term in query.weights if known.get(term, 0) < most]
        lists = await keywords.postings(self._sql, within, [[term] for term in unknown], most, newest=False)
        postings = {term: subjects for term, subjects in zip(unknown, lists, strict=True) if len(subjects) < most}
        having: dict[str, float] = {term: len(subjects) for term, subjects in postings.items()}
        with_all: list[int] = []
        if common := [term for term in query.weights if term not in postings]:
            if uncounted := [term for term in common if term not in census.common]:
                counts = await keywords.frequencies(self._sql, within.kind, within.projects, uncounted)
                census.common.update(zip(uncounted, counts, strict=True))
            having |= {term: max(most, census.common[term] * size / max(1, census.size)) for term in common}
            groups = [*([term] for term in common), [term for term in having if having[term]]]
            *newest, with_all = await keywords.postings(self._sql, within, groups, limit)
            postings.update(zip(common, newest, strict=True))
        weights = {term: weight * _rarity(having[term], size) for term, weight in query.weights.items()}
        whole = sum(weights.values())
        shares = {term: weight / whole for term, weight in weights.items()}
        return Matches([], shares, having, size), _elect(postings, shares, limit) + with_all

    async def _census(self, within: Field) -> _Census:
        key = within.kind, within.projects
        census = self._censuses.get(key)
        if census is None or abs(within.seq - census.seq) > (census.size - len(within.but)) / 20:
            census = self._censuses[key] = _Census(within.seq, await keywords.size(self._sql, *key), {})
        return census


def _elect(postings: dict[str, list[int]], shares: dict[str, float], limit: int) -> list[int]:
    votes: dict[int, float] = {}
    for term, subjects in postings.items():
        share = shares[term]
        for subject in subjects:
            votes[subject] = votes.get(subject, 0) + share
    return sorted(votes, key=votes.__getitem__, reverse=True)[:limit]


def _rarity(having: float, size: int) -> float:
    return math.log((max(size, having) + _UNSEEN_SUBJECTS) / (max(1, having) + 0.5))


def _score(
    indexed: list[tuple[int, str, str, bytes | None]], shares: dict[str, float], cosines: list[list[float]]
) -> list[Match]:
    characters = [term for term in shares if len(term) == 1 and is_unspaced(term)]  # these occur inside bigrams
    matches = []
    for (subject, title, body, _), own in zip(indexed, cosines, strict=True):
        text = f"{title} {title} {body}"
        present = text.split()
        counts: dict[str, int] = {}
        for term in filter(shares.__contains__, present):
            counts[term] = counts.get(term, 0) + 1
        counts |= {character: text.count(character) for character in characters if character in text}
        damping = _SATURATION * (1 - _LENGTH_PENALTY + _LENGTH_PENALTY * len(present) / _USUAL_LENGTH)
        score = sum(shares[term] * count / (count + damping) for term, count in counts.items())
        matches.append(Match(subject, score, own, {term: shares[term] for term in counts}))
    return matches
