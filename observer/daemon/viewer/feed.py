"""Lessons as lists: the newest, those that match a search, and the dead ends of each file."""

import asyncio
import time
from collections import Counter, defaultdict
from collections.abc import Sequence

from starlette.responses import Response

from observer.daemon.viewer.visit import Visit
from observer.memory.criteria import Criteria
from observer.recall.search.hits import Hit
from observer.recall.staleness import citations
from observer.records.observations import Ending, Observation, ObservationType
from observer.records.problems import UsageError

PAGE = 40
FILES_PAGE = 30
SIFTED = 300  # how many are looked through for a status that no index knows
CHECK_SECONDS = 0.25
SIFT_SECONDS = 3
ASIDE = 5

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
    hits, error = [], ""
    try:
        hits = await _find(visit, (visit.page_number - 1) * PAGE)
    except UsageError as refusal:  # shown beside the filters, which can then be corrected
        error = str(refusal)
    tallies = await browse.tallies(scope)
    by_type: Counter[str] = Counter()
    for tally in tallies:
        by_type[tally.type] += tally.observations
    return await visit.page(
        "feed.html",
        400 if error else 200,
        hits=hits[:PAGE],
        more=len(hits) > PAGE,
        error=error,
        filtered=any(map(visit.get, FILTERS)),
        total=by_type.total(),
        # The tallies are of all open observations, which says nothing of what a search or another filter finds.
        counted=not any(visit.get(name) for name in ("q", *FILTERS) if name != "type"),
        types={
            kind.value: by_type[kind]
            for kind in ObservationType
            if by_type[kind] or kind == visit.get("type") or _includes_closed(visit.get("status"))
        },
        agents=sorted({visit.get("agent"), *(tally.agent for tally in tallies)} - {""}),
        statuses=STATUSES,
        sifted=SIFTED,
        files=await browse.troubled_files(scope, ASIDE, 0, examples=0),
        told=await browse.told_lately(scope, ASIDE),
    )


async def dead_ends(visit: Visit) -> Response:
    offset = (visit.page_number - 1) * FILES_PAGE
    files = await visit.browse.troubled_files(visit.scope, FILES_PAGE + 1, offset, examples=3)
    tallies = await visit.browse.tallies(visit.scope)
    return await visit.page(
        "dead_ends.html",
        files=files[:FILES_PAGE],
        more=len(files) > FILES_PAGE,
        total=sum(tally.observations for tally in tallies if tally.type == ObservationType.DEAD_END),
    )


async def _find(visit: Visit, offset: int) -> list[Hit]:
    """A page, and one more if there is one."""
    scope, query, status = visit.scope, visit.get("q"), visit.get("status")
    if status not in STATUSES:
        raise UsageError(f"There is no status {status[:40]!r}. Use one of: {', '.join(filter(None, STATUSES))}.")
    criteria = Criteria(
        type=visit.get("type"),
        agent=visit.get("agent"),
        file=visit.get("file"),
        session=visit.get("session"),
        since=visit.get("since"),
        until=visit.get("until"),
        history=_includes_closed(status),
    )
    must_sift = status == "stale" or bool(query and status not in ("", "all"))
    limit, start = (SIFTED, 0) if must_sift else (PAGE + 1, offset)
    if query:
        hits = await visit.memory.search(query, project=scope, limit=limit, offset=start, **criteria)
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
