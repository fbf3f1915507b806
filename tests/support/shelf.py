"""Fills a store with observations and sessions directly, for tests of what reads them."""

import uuid
from contextlib import asynccontextmanager
from dataclasses import replace

from observer.recall.search.finder import Finder
from observer.records.filters import Filters, Scope
from observer.records.observations import Closure, Ending, Observation, ObservationType, Signer, Source
from observer.records.sessions import Session, Summary
from observer.store import projects, revisions, sessions
from observer.store.config import Config, SearchConfig

SIGNER = Signer(source=Source.USER)
A_DAY_IN_2025 = 1_750_000_000.0


async def add_project(db, path):
    async with db.write() as tx:
        return (await projects.create(tx, path, "folder")).id


def lesson(project_id, title, **fields):
    usual = {"type": ObservationType.DISCOVERY, "source": Source.RULES, "valid_from": A_DAY_IN_2025}
    return Observation(
        uid=uuid.uuid4().hex, project_id=project_id, title=title, recorded_at=A_DAY_IN_2025, **usual | fields
    )


async def save(db, *observations):
    """Returns the last one as it was stored."""
    async with db.write() as tx:
        return [await revisions.save(tx, observation, SIGNER) for observation in observations][-1]


async def add_session(db, project_id, name, *passages, at=A_DAY_IN_2025, agent="codex"):
    summary = Summary(title=passages[0][:80])
    session = Session(id=name, agent=agent, project_id=project_id, started_at=at, last_at=at + 60, summary=summary)
    async with db.write() as tx:
        (session,) = await sessions.get(tx, [await sessions.save(tx, session)])
        for number, text in enumerate(passages):
            await sessions.add_passage(tx, session, f"{name}-{number}", at + number, text)
    return session


async def embed_all(finder):
    while await finder.semantics.embed_pending(100):
        pass


@asynccontextmanager
async def finding(db, *, owner=False, check=None, **settings):
    """A Finder with these settings under [search]."""
    finder = Finder(db, Config(search=SearchConfig(**settings)), db.home, owner=owner, check=check)
    try:
        yield finder
    finally:
        await finder.close()


async def titles(finder, project_id, query, *, limit=10, offset=0, order="relevance", **filters):
    scope = project_id if isinstance(project_id, Scope) else Scope(project_id=project_id)
    hits = await finder.search(scope, query, Filters(**filters), limit=limit, offset=offset, order=order)
    return [hit.observation.title for hit in hits]


def closed(observation, *, at=A_DAY_IN_2025 + 1000, successor=None):
    ending, uid = (Ending.SUPERSEDED, successor.uid) if successor else (Ending.INVALID, "")
    return replace(
        observation, closure=Closure(ending=ending, valid_to=at, closed_at=at, source=Source.USER, successor=uid)
    )
