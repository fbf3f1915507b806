"""Lessons as lists: the newest, those that match a search, and the dead ends of each file."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Sequence

from starlette.responses import Response

from observer.daemon.viewer.visit import Visit
from observer.memory.criteria import Criteria, is_id, to_id
from observer.recall.search.hits import Hit
from observer.recall.staleness import citations
from observer.records.observations import Ending, Observation, ObservationType
from observer.records.problems import UsageError

PAGE = 40
FILES_PAGE = 30
SIFTED = 300  # how many are looked through for a status that no index knows
CHECK_SECONDS = 0.25
SIFT_SECONDS = 3
GLANCE = 3

FILTERS = ("type", "agent", "file", "session", "since", "until", "status")
STATUSES = {
    "": "Open",
    "pinned": "Pinned",
    "stale": "Stale",
    "superseded": "Superseded",
    "invalid": "Invalid",
    "all": "Open and closed",
}
_ENDINGS = {"superseded": (Ending.SUPERSEDED, Ending.MERGED), "invalid": (Ending.INVALID,)}


async def newest(visit: Visit) -> Response:
    browse, scope = visit.browse, visit.scope
    hits: Sequence[Hit] = ()
    with visit.refusing_in_place():
        hits = visit.cut(await _find(visit, visit.offset(PAGE)), PAGE)
    tallies = await browse.tallies(scope)
    by_type = {kind: sum(tally.observations for tally in tallies if tally.type == kind) for kind in ObservationType}
    has_all_types = _includes_closed(visit.get("status"))  # closed ones are not in the tallies
    return await visit.page(
        "feed.html",
        hits=hits,
        filtered=any(map(visit.get, FILTERS)),
        total=sum(by_type.values()),
        has_closed=not hits and bool(await browse.newest(scope, Criteria(history=True), 1, 0)),
        # The tallies are of all open observations, which says nothing of what a search or another filter finds.
        counted=not any(visit.get(name) for name in ("q", *FILTERS) if name != "type"),
        types={kind: count for kind, count in by_type.items() if count or kind == visit.get("type") or has_all_types},
        agents=sorted({visit.get("agent"), *(tally.agent for tally in tallies)} - {""}),
        statuses=STATUSES,
        sifted=SIFTED,
        glance=await _glance(visit) if hits and not any(map(visit.get, ("q", "page", *FILTERS))) else None,
        untrusted=await browse.untrusted(scope),
    )


async def dead_ends(visit: Visit) -> Response:
    browse, scope, offset = visit.browse, visit.scope, visit.offset(FILES_PAGE)
    found = await browse.troubled_files(scope, FILES_PAGE + 1, offset, examples=3, containing=visit.get("file"))
    total = sum(tally.observations for tally in await browse.tallies(scope) if tally.type == ObservationType.DEAD_END)
    return await visit.page("dead_ends.html", files=visit.cut(found, FILES_PAGE), total=total)


async def _glance(visit: Visit) -> dict[str, object]:
    recall, scope = visit.memory.recall, visit.scope
    return {
        "told": await recall.recent(scope, GLANCE),
        "book": visit.project and await recall.handbook(scope),
        "files": await visit.browse.troubled_files(scope, GLANCE, 0, examples=0),
    }


async def _find(visit: Visit, offset: int) -> list[Hit]:
    """A page, and one more if there is one."""
    scope, query, status = visit.scope, visit.get("q"), visit.get("status")
    if status not in STATUSES:
        raise UsageError(f"There is no status {status[:40]!r}. Use one of: {', '.join(filter(None, STATUSES))}.")
    criteria = visit.criteria("type", "agent", "session", "since", "until")
    criteria |= {"file": await _file_meant(visit), "history": _includes_closed(status)}
    must_sift = status == "stale" or bool(query and status not in ("", "all"))
    limit, start = (SIFTED, 0) if must_sift else (PAGE + 1, offset)
    if query:
        hits = await visit.memory.search(query, project=scope, limit=limit, offset=start, **criteria)
        if is_id(query):  # that lesson leads, and those that mention the number follow
            named = await visit.memory.observations([to_id(query)], project=scope)
            others = [hit for hit in hits if hit.observation.id != to_id(query)]
            hits = others if start else [*map(Hit, named), *others]
    else:
        endings, pinned = _ENDINGS.get(status, ()), status == "pinned"
        found = await visit.browse.newest(scope, criteria, limit, start, endings=endings, pinned=pinned)
        hits = [Hit(observation) for observation in found]
    if scope.all_projects or not query or status == "stale":  # a search has checked its own project's
        seconds = SIFT_SECONDS if status == "stale" else CHECK_SECONDS
        marked = await asyncio.to_thread(_checked, [hit.observation for hit in hits], seconds)
        hits = [Hit(observation, weak=hit.weak) for hit, observation in zip(hits, marked, strict=True)]
    if must_sift:
        hits = [
            hit for hit in hits if (hit.observation.pinned if status == "pinned" else hit.observation.status == status)
        ]
        return hits[offset : offset + PAGE + 1]
    return hits


async def _file_meant(visit: Visit) -> str:
    """A path that leads nowhere from the project's root is looked for in every folder."""
    file = visit.get("file")
    if not file or await visit.browse.newest(visit.scope, Criteria(file=file, history=True), 1, 0):
        return file
    return f"*/{file}"


def _includes_closed(status: str) -> bool:
    return status == "all" or status in _ENDINGS


def _checked(found: Sequence[Observation], seconds: float) -> list[Observation]:
    """Holds each observation against the main working tree of its own project, for as long as there is time."""
    by_project: dict[str, list[Observation]] = defaultdict(list)
    for observation in found:
        if observation.project and observation.citations:
            by_project[observation.project].append(observation)
    deadline = time.monotonic() + seconds
    marked = {
        observation.id: observation
        for project, own in by_project.items()
        for observation in citations.check(own, project, max(deadline - time.monotonic(), 0))
    }
    return [marked.get(observation.id, observation) for observation in found]
