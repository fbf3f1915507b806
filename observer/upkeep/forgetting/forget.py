"""Forgets for good: from the database, its WAL and indexes, and observer's own backups.

The journal is written before anything is erased, and a forget that was cut short is finished by the next
consolidation. The agent's own transcript is not observer's to change.
"""

import asyncio
import shutil
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from observer.capture.scope.projects import NOWHERE
from observer.recall import related
from observer.records.codec import digest
from observer.records.filters import Filters, Scope
from observer.records.observations import Observation
from observer.records.problems import NotFoundError, ObserverError, UsageError
from observer.store import erase as stored
from observer.store import lineage, meta, observations, projects, sessions, transfer
from observer.store.database import Database
from observer.store.home import Home
from observer.store.lock import Lock
from observer.store.sql import Sql
from observer.store.writer import is_merged
from observer.upkeep import backups
from observer.upkeep.forgetting import erasure, journal
from observer.upkeep.forgetting.erasure import UNFINISHED, Forgotten
from observer.upkeep.forgetting.journal import Forgetting

MAX_IDS = 1000


async def choose(sql: Sql, scope: Scope, ids: Sequence[int], session: str, whole_project: bool) -> Forgetting:
    """What a request covers. Refuses it whole if any part is not in the scope."""
    if sum(map(bool, (ids, session, whole_project))) != 1:
        raise UsageError("Say what to forget: observations by id, one session, or a whole project.")
    if len(ids) > MAX_IDS:
        raise UsageError(f"That is {len(ids):,} ids, and the limit is {MAX_IDS:,}. Forget their session or project.")
    if ids:
        found = await observations.get(sql, scope, ids)
        if missing := sorted(set(ids) - {observation.id for observation in found}):
            raise NotFoundError(f"There is no observation {missing[0]} in this project, so nothing was forgotten.")
        retold = [other for one in found for other in await related.retelling(sql, one)]
        family = await _with_duplicates(sql, [*found, *retold])
        homes = {observation.project_id for observation in family if observation.project_id}
        project = await projects.get(sql, homes.pop()) if len(homes) == 1 else None
        return Forgetting(
            observations=tuple(observation.uid for observation in family), within=project.uid if project else ""
        )

    project = await projects.get(sql, scope.project_id) if scope.project_id and not scope.all_projects else None
    if project is None and (whole_project or not scope.all_projects):
        raise NotFoundError("Nothing is remembered of such a project. `observer projects` lists them; name one.")
    name = await _session_named(sql, session, project.id if project else None) if session else ""
    within = project.uid if project else ""
    if not name:
        return Forgetting(projects=(within,), within=within)
    # A transcript from a machine whose clock is ahead must not come back either.
    latest = await sessions.newest(sql, scope, Filters(session=name), 1)
    return Forgetting(sessions=(name,), within=within, at=max([time.time(), *(record.last_at for record in latest)]))


async def erase(db: Database, covered: Forgetting, *, dry_run: bool = False) -> Forgotten:
    """Sync calls this too, with the uids of what was forgotten elsewhere."""
    async with db.write(dry_run=dry_run) as tx:
        covered, forgotten = await erasure.apply(tx, await _located(tx, covered))
        if not dry_run:
            journal.record(db.home, covered)
    if not dry_run:
        await finish(db)
    return replace(forgotten, files=await _shared_files(db.read, covered.observations))


async def finish(db: Database) -> None:
    """Removes the last copies: in free pages, the WAL and backups. Costs nothing if there are none."""
    if not (unfinished := await meta.get(db.read, UNFINISHED)):
        return
    await backups.scrub(db.home)
    await asyncio.to_thread(_discard_chroma, db.home)
    async with db.maintain() as sql:
        is_clean = await stored.compact(sql)
    if not is_clean:
        raise ObserverError(
            "It is forgotten, but another program is reading the database, so a copy remains in its WAL. "
            "Close that program, then run `observer consolidate`."
        )
    async with db.write() as tx:
        if await meta.get(tx, UNFINISHED) == unfinished:
            await meta.put(tx, UNFINISHED, None)


async def _located(sql: Sql, forgetting: Forgetting) -> Forgetting:
    """With the paths by which any database can tell the project. For a new forgetting, before anything is erased."""
    project = await projects.by_uid(sql, forgetting.within)
    # A session that was never placed may turn out to belong anywhere.
    if project is None or (forgetting.sessions and project.path.startswith(NOWHERE)):
        return forgetting
    records = await stored.covered_sessions(sql, forgetting.sessions, [project.id])
    folders = {record.cwd for record in records if record.cwd and not await transfer.was_captured(sql, record.row)}
    all_of_it = await stored.covered_sessions(sql, (), None, of=[project.id] if forgetting.projects else [])
    return replace(
        forgetting,
        path=project.path,
        aliases=await projects.aliases(sql, project.id),
        folders=tuple(folders),
        ahead={record.id: record.last_at for record in all_of_it if record.last_at > forgetting.at},
    )


def _discard_chroma(home: Home) -> None:
    """Chroma only marks deleted vectors. A running daemon builds it anew by itself."""
    folder, lock = home.path / "chroma", Lock(home)
    if folder.exists() and lock.take("command"):
        try:
            shutil.rmtree(folder, ignore_errors=True)
        finally:
            lock.release()


async def _shared_files(sql: Sql, uids: Sequence[str]) -> list[str]:
    known = set(await stored.shared_files(sql, uids))
    return sorted(
        str(path)
        for worktree in {worktree for worktree, _ in known}
        for path in Path(worktree).glob(".observer/lessons/*")
        if (worktree, digest(path.name)) in known
    )


async def _session_named(sql: Sql, prefix: str, project_id: int | None) -> str:
    names = await stored.sessions_starting(sql, prefix, project_id)
    if not names:
        raise NotFoundError(f"There is no session {prefix!r} in this project. `observer sessions` lists them.")
    if prefix not in names and len(names) > 1:
        raise UsageError(f"{len(names)} sessions start with {prefix!r}. Give more of the id.")
    return prefix if prefix in names else names[0]


async def _with_duplicates(sql: Sql, observations: Sequence[Observation]) -> list[Observation]:
    """Lessons that were merged say the same, as do first versions that were withdrawn.

    An observation that was made global, or taken back from there, does not go with the closed record that it left
    behind.
    """
    family: dict[str, Observation] = {}
    while new := [observation for observation in observations if observation.uid not in family]:
        family.update((observation.uid, observation) for observation in new)
        keepers = {(o.closure.successor, o.project_id) for o in new if o.closure and is_merged(o)}
        found = await stored.covered(sql, uids=(uid for uid, _ in keepers))
        observations = [
            *(keeper for keeper in found if (keeper.uid, keeper.project_id) in keepers),
            *filter(is_merged, await lineage.predecessors(sql, (observation.uid for observation in new))),
        ]
    first_versions = await stored.withdrawn_versions(sql, (observation.id for observation in family.values()))
    return list((family | {observation.uid: observation for observation in first_versions}).values())
