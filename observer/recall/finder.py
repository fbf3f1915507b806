"""Finds observations and sessions. Scope and filters apply before ranking, and no text is an error."""

import asyncio
import time
from dataclasses import replace

from observer.config import Config
from observer.home import Home
from observer.recall import ranking
from observer.recall.dates import Period
from observer.recall.hits import Check, Hit, Order
from observer.recall.matching import CANDIDATES, Match, match
from observer.recall.query import MAX_QUERY, Query, read_query
from observer.recall.relevance import worth_saying
from observer.recall.semantics import Semantics
from observer.records.filters import Filters, Scope
from observer.records.observations import Observation
from observer.records.problems import Problem
from observer.records.sessions import Session
from observer.records.terms import terms
from observer.store import index, keywords, observations, sessions
from observer.store.database import Database

__all__ = ["Finder", "Hit"]

BY_DATE_CANDIDATES = 1000
SPARE_ROWS = 5  # read beyond a page, to take the place of those that turn out stale


class Finder:
    def __init__(
        self, db: Database, config: Config, home: Home, *, owner: bool = False, check: Check | None = None
    ) -> None:
        """The `owner` is the daemon: it alone downloads the model and opens Chroma."""
        self._db = db
        self._check = check
        self._semantics = Semantics(db, config.search, home, owner=owner)

    async def search(
        self, scope: Scope, query: str, filters: Filters, *, limit: int, offset: int = 0, order: Order = "relevance"
    ) -> list[Hit]:
        """Without a query, or with one that only names a time, the newest first."""
        sql, asked = self._db.read, read_query(query, time.time())
        if not asked.text or asked.only_asks_when:
            filters = _during(filters, asked.period)
            found = await observations.by_time(sql, scope, filters, limit, offset, oldest_first=order == "date_asc")
            return [Hit(observation) for observation in await self._checked(scope, found)]

        vector = await self._semantics.encode(asked.text) if asked.weights else None
        wanted = max(offset + limit, CANDIDATES if order == "relevance" else BY_DATE_CANDIDATES)
        within = await keywords.field(sql, "observation", scope, filters)
        matches = (await match(sql, self._semantics, asked, vector, within, wanted)).each
        timely: set[int] = set()
        if asked.period:
            then = await keywords.field(sql, "observation", scope, _during(filters, asked.period))
            timely = set(then.only or ())
            seen = {each.subject for each in matches}
            matches += [
                m for m in (await match(sql, self._semantics, asked, vector, then)).each if m.subject not in seen
            ]
        matches = list(filter(ranking.is_related, matches))
        if order == "relevance":
            return (await self._ranked(scope, asked, matches, offset + limit, timely))[offset:]
        close = [each for each in matches if not ranking.is_weak(each)]
        hits = await self._ranked(scope, asked, close or matches, len(close) or limit, timely)
        hits.sort(key=lambda hit: (hit.observation.valid_from, hit.observation.id), reverse=order == "date_desc")
        return hits[offset : offset + limit]

    async def sessions(self, scope: Scope, query: str, filters: Filters, *, limit: int) -> list[Session]:
        sql, asked = self._db.read, read_query(query, time.time())
        if not asked.text or asked.only_asks_when:
            return await sessions.newest(sql, scope, _during(filters, asked.period), limit)
        vector = await self._semantics.encode(asked.text) if asked.weights else None
        scores: dict[int, float] = {}
        for kind in index.KINDS:
            within = await keywords.field(sql, kind, scope, filters)
            matches = list(filter(ranking.is_related, (await match(sql, self._semantics, asked, vector, within)).each))
            rows = await keywords.sessions_of(sql, kind, (each.subject for each in matches))
            for each in matches:
                if row := rows.get(each.subject):
                    scores[row] = max(scores.get(row, 0), ranking.fuse(each, asked))
        return await sessions.get(sql, sorted(scores, key=lambda row: -scores[row])[:limit])

    async def relevant(self, scope: Scope, prompt: str, *, limit: int) -> list[Hit]:
        """The lessons to offer unasked for this prompt: usually none."""
        sql, asked = self._db.read, read_query(prompt[:MAX_QUERY], time.time())
        if not asked.weights or asked.only_asks_when:
            return []
        vector = await self._semantics.encode(asked.text)
        within = await keywords.field(sql, "observation", scope, Filters())
        chosen = worth_saying(asked, await match(sql, self._semantics, asked, vector, within))
        return [replace(hit, weak=False) for hit in await self._ranked(scope, asked, chosen, limit, set())]

    async def neighbours(self, observation: Observation, *, limit: int) -> list[Hit]:
        """The open observations most like this one, which need not be stored, in its project or global."""
        sql, scope, text = self._db.read, Scope(project_id=observation.project_id), index.meaning(observation)
        vector = await self._semantics.encode_like_stored(text)
        asked = replace(read_query(text[:MAX_QUERY], time.time()), period=None)
        within = await keywords.field(sql, "observation", scope, Filters())
        matches = (await match(sql, self._semantics, asked, vector, within, max(limit + 1, 20))).each
        ids = [each.subject for each in matches if ranking.is_related(each)]
        cosines = {} if vector is None else await self._semantics.similarities(vector, "observation", ids)
        own, hits = set(terms(text)), []
        for other in await observations.get(sql, scope, ids):
            if other.uid != observation.uid:
                similarity = cosines[other.id][0] if other.id in cosines else _overlap(own, other)
                hits.append(Hit(other, score=similarity, weak=similarity < ranking.CLOSE, similarity=similarity))
        return sorted(hits, key=lambda hit: -hit.similarity)[:limit]

    async def embed_pending(self, limit: int) -> int:
        """Embeds up to `limit` observations and passages, and says how many. For the holder of the lock."""
        return await self._semantics.embed_pending(limit)

    async def pending(self) -> int:
        return await self._semantics.pending()

    async def problems(self) -> list[Problem]:
        return self._semantics.problems()

    async def close(self) -> None:
        await self._semantics.close()

    async def _ranked(
        self, scope: Scope, asked: Query, matches: list[Match], limit: int, timely: set[int]
    ) -> list[Hit]:
        by_id = {each.subject: each for each in matches}
        scores = {number: ranking.fuse(each, asked) for number, each in by_id.items()}
        for number, (uses, pinned) in (await keywords.standing(self._db.read, by_id)).items():
            scores[number] *= ranking.standing(uses, pinned)
        for number in timely.intersection(scores):
            scores[number] *= ranking.IN_PERIOD
        best = sorted(scores, key=lambda number: (-scores[number], -number))[: limit + SPARE_ROWS]
        spelled = ranking.spellings(asked)
        hits = [
            Hit(
                found,
                score=scores[found.id] * (ranking.STALE if found.stale else 1),
                weak=ranking.is_weak(by_id[found.id]),
                reason=ranking.reason(by_id[found.id], spelled),
                similarity=by_id[found.id].similarity or 0,
            )
            for found in await self._checked(scope, await observations.get(self._db.read, scope, best))
        ]
        return sorted(hits, key=lambda hit: -hit.score)[:limit]

    async def _checked(self, scope: Scope, found: list[Observation]) -> list[Observation]:
        """Only the caller's own project can be held against its working tree."""
        own = [o for o in found if o.citations and o.project_id is not None and o.project_id == scope.project_id]
        if not (self._check and scope.worktree and own):
            return found
        checked = {o.id: o for o in await asyncio.to_thread(self._check, own, scope.worktree)}
        return [checked.get(o.id, o) for o in found]


def _during(filters: Filters, period: Period | None) -> Filters:
    if period is None:
        return filters
    until = period.end if filters.until is None else min(period.end, filters.until)
    return replace(filters, since=max(period.start, filters.since or 0), until=until)


def _overlap(own: set[str], other: Observation) -> float:
    theirs = set(terms(index.meaning(other)))
    return 2 * len(own & theirs) / (len(own) + len(theirs) or 1)
