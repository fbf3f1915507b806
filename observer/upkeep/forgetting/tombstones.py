"""Turns a forgetting into the tombstones of one database, which need not know the project as it was known then.

Observations and events get theirs by uid, so the same words enter no project again. A session's holds only in its
project: what it did in another repository is that repository's.
"""

from dataclasses import replace

from observer.capture.scope.projects import NOWHERE
from observer.store import changes, erase, local_tombstones, projects, transfer
from observer.store.erase import Within
from observer.store.sql import Sql
from observer.upkeep.forgetting.journal import Forgetting


async def located(sql: Sql, forgetting: Forgetting) -> Forgetting:
    """With the paths by which any database can tell the project. For a new forgetting, before anything is erased."""
    project = await projects.by_uid(sql, forgetting.within)
    # A session that was never placed may turn out to belong anywhere.
    if project is None or (forgetting.sessions and project.path.startswith(NOWHERE)):
        return forgetting
    records = await erase.covered_sessions(sql, forgetting.sessions, [project.id])
    folders = {record.cwd for record in records if record.cwd and not await transfer.was_captured(sql, record.row)}
    all_of_it = await erase.covered_sessions(sql, (), None, of=[project.id] if forgetting.projects else [])
    return replace(
        forgetting,
        path=project.path,
        aliases=await projects.alias_kinds(sql, project.id),
        folders=tuple(folders),
        ahead={record.id: record.last_at for record in all_of_it if record.last_at > forgetting.at},
    )


async def projects_meant(sql: Sql, forgetting: Forgetting) -> Within:
    """There are several in a backup from before they were linked."""
    if not forgetting.within:
        return None
    # A worktree's path may have been another repository's.
    paths = (path for path, kind in forgetting.aliases.items() if kind != "worktree")
    return list(set(await projects.ids(sql, [forgetting.within], paths)))


async def add(tx: Sql, forgetting: Forgetting) -> None:
    await changes.add_tombstones(tx, "observation", forgetting.observations, forgetting.at)
    await changes.add_tombstones(tx, "event", forgetting.events, forgetting.at)
    # After its observations, which a trigger looks for.
    await changes.add_tombstones(tx, "project", forgetting.projects, forgetting.at)
    if not forgetting.path:
        strays = () if await projects.ids(tx, forgetting.projects) else forgetting.their_sessions
        await changes.add_tombstones(tx, "session", forgetting.sessions + strays, forgetting.at)
    elif forgetting.sessions or forgetting.projects:
        await _make_known(tx, forgetting)
        meant = await projects_meant(tx, forgetting) or ()
        paths = [project.path for project in await projects.every(tx) if project.id in meant]
        whole = [local_tombstones.WHOLE_PROJECT] if forgetting.projects else []
        paths += [*_clones(forgetting), *forgetting.folders]
        await local_tombstones.add(tx, [*forgetting.sessions, *whole], paths, forgetting.at)
        for session, until in forgetting.ahead.items():
            await local_tombstones.add(tx, [session], paths, until)


async def _make_known(tx: Sql, forgetting: Forgetting) -> None:
    """Only its stored paths lead to a project from a worktree or repository that has been deleted."""
    project_id = next(iter(await projects.ids(tx, [forgetting.within], [forgetting.path])), None)
    if project_id is None:
        kind: projects.AliasKind = "repository" if forgetting.aliases.get(forgetting.path) == "repository" else "folder"
        project_id = (await projects.create(tx, forgetting.path, kind)).id
        await projects.adopt_uid(tx, project_id, forgetting.within)
    for path in forgetting.aliases.keys() - _clones(forgetting):
        await projects.add_unclaimed_alias(tx, project_id, path, forgetting.aliases[path])


def _clones(forgetting: Forgetting) -> set[str]:
    """The folders that were linked to the project. A database from before that keeps them apart."""
    return {
        path
        for path, kind in forgetting.aliases.items()
        if kind in ("repository", "folder") and path != forgetting.path
    }
