"""Finds observations and sessions. Scope and filters apply before ranking, and no text is an error."""

import asyncio
import itertools
import re
import time
from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace

from observer.recall.injection import relevance
from observer.recall.search import ranking
from observer.recall.search.dates import Period
from observer.recall.search.hits import Check, Hit, Order, mark_stale
from observer.recall.search.matching import CANDIDATES, Match, Matcher
from observer.recall.search.query import MAX_QUERY, QUESTION, Query, read_query
from observer.recall.search.semantics import Encoding, Semantics
from observer.records.filters import Filters, Scope
from observer.records.observations import Observation, without_retold
from observer.records.sessions import Session
from observer.records.terms import terms
from observer.records.times import DAY
from observer.store import index, keywords, observations, review, sessions, unconfirmed
from observer.store.config import Config
from observer.store.database import Database
from observer.store.home import Home

BY_DATE_CANDIDATES = 1000
SPARE_ROWS = 5  # read beyond a page, to take the place of those that turn out stale
TOLD_WITHIN = 7 * DAY  # what happened on a day is often talked about in the week after

_HASH = re.compile(r"[0-9a-f]{7,64}")

_ID = re.compile(r"(?=.*[\d_-]|[a-f]+$)[\w.:-]{4,}")  # a plain word is searched for


class Finder:
    def __init__(
        self,
        db: Database,
        config: Config,
        home: Home,
        *,
        owner: bool = False,
        check: Check | None = None,
        quick_check: Check | None = None,
    ) -> None:
        """The `owner` holds the lock: it alone downloads the model and opens Chroma. `quick_check` is for hooks."""
        self._sql, self._check, self._quick_check = db.read, check, quick_check or check
        self.semantics = Semantics(db, config.search, home, owner=owner)
        self._match = Matcher(db.read, self.semantics).match

    async def search(
        self, scope: Scope, query: str, filters: Filters, *, limit: int, offset: int = 0, order: Order = "relevance"
    ) -> list[Hit]:
        """Without a query, or with one that only names a time, the newest first."""
        sql, asked = self._sql, await _read(query)
        if not asked.has_topic:
            filters = _during(filters, asked.period)
            found = await observations.by_time(sql, scope, filters, limit, offset, oldest_first=order == "date_asc")
            return [Hit(observation) for observation in await mark_stale(self._check, scope, without_retold(found))]
        if _HASH.fullmatch(asked.text) and (found := await observations.of_commit(sql, scope, asked.text)):
            admitted = (await keywords.field(sql, "observation", scope, filters)).only
            found = [observation for observation in found if admitted is None or observation.id in admitted]
            return [Hit(o) for o in await mark_stale(self._check, scope, without_retold(found)[offset:][:limit])]

        vector, end = self.semantics.encode(asked), offset + limit
        wanted = max(end, CANDIDATES if order == "relevance" else BY_DATE_CANDIDATES)
        within = await keywords.field(sql, "observation", scope, filters)
        timely = await self._timely(asked, vector, "observation", scope, filters, asked.period)
        matches = ranking.related((await self._match(asked, vector, within, wanted, timely)).each, asked)
        if order == "relevance":
            hits = await self._ranked(scope, self._check, asked, matches, end, timely)
            return (await self._with_rivals(scope, self._check, hits, within.only))[offset:end]
        close = [match for match in matches if not ranking.is_weak(match)]
        hits = await self._ranked(scope, self._check, asked, close or matches, len(close) or CANDIDATES, timely)
        hits.sort(key=lambda hit: (hit.observation.valid_from, hit.observation.id), reverse=order == "date_desc")
        return hits[offset:end]

    async def sessions(self, scope: Scope, query: str, filters: Filters, *, limit: int) -> list[Session]:
        """By the start of an id, or by their prompts, answers and observations. Without a query, the newest first."""
        if _ID.fullmatch(named := query.strip()) and not filters.session:
            found = await sessions.newest(self._sql, scope, replace(filters, session=named), limit)
            if found:
                return found
        sql, asked = self._sql, await _read(query)
        if not asked.has_topic:
            return await sessions.newest(sql, scope, _during(filters, asked.period), limit)
        vector, wanted = self.semantics.encode(asked), max(CANDIDATES, 3 * limit)
        told = asked.period and Period(asked.period.start, asked.period.end + TOLD_WITHIN)
        evidence: dict[int, list[Match]] = defaultdict(list)
        said: dict[int, list[Match]] = defaultdict(list)
        for kind in index.KINDS:
            timely = await self._timely(asked, vector, kind, scope, filters, told)
            within = await keywords.field(sql, kind, scope, filters)
            matches = ranking.related((await self._match(asked, vector, within, wanted, timely)).each, asked)
            by_subject = {match.subject: match for match in matches}
            for subject, row in await keywords.sessions_of(sql, kind, by_subject, scope, filters):
                evidence[row].append(by_subject[subject])
                if kind == "passage":
                    said[row].append(by_subject[subject])
        if not ranking.means_something(itertools.chain(*evidence.values()), asked):
            return []

        def score(session: Session) -> float:
            is_timely = told and told.start <= session.last_at and session.started_at < told.end
            return ranking.fuse_session(evidence[session.row], asked) * (ranking.IN_PERIOD if is_timely else 1)

        async def with_passage(session: Session) -> Session:
            if not (best := max(said[session.row], key=lambda match: ranking.fuse(match, asked), default=None)):
                return session
            text, place = await sessions.passage(sql, best.subject)
            return replace(session, passage=ranking.excerpt(text, best), place=place)

        found = sorted(await sessions.get(sql, evidence), key=score, reverse=True)[:limit]
        return [await with_passage(session) for session in found]

    async def relevant(self, scope: Scope, prompt: str, *, limit: int) -> list[Hit]:
        """The observations to offer unasked for this prompt: usually none, and only ones that share words with it."""
        asked = relevance.focus(await _read(relevance.topic(prompt[:MAX_QUERY])))
        if asked is None:
            return []
        vector = self.semantics.encode(asked)
        within = await keywords.field(self._sql, "observation", scope, Filters(commits=False))
        same_error = await keywords.explaining(self._sql, scope, asked.signatures, CANDIDATES)
        matches = await self._match(asked, vector, within, 2 * CANDIDATES, same_error, only_shared=True)
        untold = await unconfirmed.among(self._sql, (match.subject for match in matches.each))
        matches = replace(matches, each=[match for match in matches.each if match.subject not in untold])
        likely = await observations.get(self._sql, scope, relevance.shortlist(matches, same_error))
        worth = relevance.worth_saying(asked, matches, {o.id: o for o in likely}, same_error)
        if not worth:
            return []
        check = self._quick_check
        hits = await self._ranked(scope, check, asked, worth, limit)
        return (await self._with_rivals(scope, check, [replace(hit, weak=False) for hit in hits], None))[:limit]

    async def neighbours(self, observation: Observation, *, limit: int) -> list[Hit]:
        """The open observations most like this one, which need not be stored, in its project or global."""
        scope, text = Scope(project_id=observation.project_id), index.meaning(observation)
        within = await keywords.field(self._sql, "observation", scope, Filters(commits=False))
        vector = self.semantics.encode(observation)
        asked = read_query(observation.title, time.time())
        cosines = {m.subject: m.cosines for m in (await self._match(asked, vector, within, limit + 1)).each}
        hits = []
        for other in await observations.get(self._sql, scope, cosines):
            if other.uid != observation.uid:
                similarity = cosines[other.id][0] if cosines[other.id] else _overlap(text, index.meaning(other))
                hits.append(Hit(other, score=similarity, weak=similarity < ranking.CLOSE, similarity=similarity))
        return sorted(hits, key=lambda hit: -hit.similarity)[:limit]

    async def close(self) -> None:
        await self.semantics.close()

    async def _timely(
        self, asked: Query, vector: Encoding, kind: index.Kind, scope: Scope, filters: Filters, period: Period | None
    ) -> set[int]:
        """The best matches of that period."""
        if period is None:
            return set()
        then = await keywords.field(self._sql, kind, scope, _during(filters, period))
        return {match.subject for match in (await self._match(asked, vector, then)).each}

    async def _ranked(
        self,
        scope: Scope,
        check: Check | None,
        asked: Query,
        matches: list[Match],
        limit: int,
        timely: Collection[int] = (),
    ) -> list[Hit]:
        by_id = {match.subject: match for match in matches}
        scores = {
            number: ranking.fuse(match, asked) * (ranking.IN_PERIOD if number in timely else 1)
            for number, match in by_id.items()
        }
        for number, (uses, pinned) in (await keywords.standing(self._sql, by_id)).items():
            scores[number] *= ranking.standing(uses, pinned)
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
            for found in await mark_stale(check, scope, await observations.get(self._sql, scope, best))
        ]
        ranked = {hit.observation.id: hit for hit in sorted(hits, key=lambda hit: -hit.score)}
        return [ranked[kept.id] for kept in without_retold([hit.observation for hit in ranked.values()])][:limit]

    async def _with_rivals(
        self, scope: Scope, check: Check | None, hits: list[Hit], admitted: list[int] | None
    ) -> list[Hit]:
        """An observation that a later one may contradict never comes without that one, directly before it."""
        for earlier, later in await review.rivals(self._sql, (hit.observation.id for hit in hits)):
            places = {hit.observation.id: place for place, hit in enumerate(hits)}
            if earlier in places and places.get(later, len(hits)) > places[earlier]:
                rival = await observations.get(
                    self._sql, scope, [later] if admitted is None or later in admitted else []
                )
                for found in await mark_stale(check, scope, rival):
                    hits = [hit for hit in hits if hit.observation.id != later]
                    place = places[earlier]
                    hits.insert(place, replace(hits[place], observation=found, reason=f"may replace #{earlier}"))
        return hits


async def _read(text: str) -> Query:
    if len(text) <= QUESTION:  # less work than handing it to a thread
        return read_query(text, time.time())
    return await asyncio.to_thread(read_query, text, time.time())


def _during(filters: Filters, period: Period | None) -> Filters:
    if period is None:
        return filters
    until = period.end if filters.until is None else min(period.end, filters.until)
    return replace(filters, since=max(period.start, filters.since or 0), until=until)


def _overlap(one: str, other: str) -> float:
    ours, theirs = set(terms(one)), set(terms(other))
    return 2 * len(ours & theirs) / (len(ours) + len(theirs) or 1)
