"""Turns graves into the tombstones of one database, which need not know the project as it was known then.

Observations and events are buried by uid, so the same words enter no project again. A session is buried only in its
project: what it did in another repository is that repository's.
"""

from dataclasses import replace

from observer.capture.scoping import NOWHERE
from observer.store import changes, erase, local_tombstones, projects, sessions, transfer
from observer.store.erase import Within
from observer.store.sql import Sql
from observer.upkeep.forgetting.graves import Graves


async def located(sql: Sql, graves: Graves) -> Graves:
    """With the paths by which any database can tell the project. For new graves, before anything is erased."""
    project = await transfer.project_by_uid(sql, graves.within)
    # A session that was never placed may turn out to belong anywhere.
    if project is None or (graves.sessions and project.path.startswith(NOWHERE)):
        return graves
    records = await sessions.get(sql, await erase.session_rows(sql, graves.sessions, [project.id]))
    folders = {record.cwd for record in records if record.cwd and not await transfer.was_captured(sql, record.row)}
    all_of_it = await sessions.get(sql, await erase.sessions_of_projects(sql, [project.id] if graves.projects else []))
    return replace(
        graves,
        path=project.path,
        aliases=await transfer.aliases(sql, project.id),
        folders=tuple(folders),
        ahead={record.id: record.last_at for record in all_of_it if record.last_at > graves.at},
    )


async def projects_meant(sql: Sql, graves: Graves) -> Within:
    """There are several in a backup from before they were linked."""
    if not graves.within:
        return None
    # A worktree's path may have been another repository's.
    by_path = await erase.projects_at(sql, (path for path, kind in graves.aliases.items() if kind != "worktree"))
    return list({*await erase.project_ids(sql, [graves.within]), *by_path.values()})


async def bury(tx: Sql, graves: Graves) -> None:
    await changes.bury(tx, "observation", graves.observations, graves.at)
    await changes.bury(tx, "event", graves.events, graves.at)
    await changes.bury(tx, "project", graves.projects, graves.at)  # after its observations, which a trigger looks for
    if not graves.path:
        is_known = await erase.project_ids(tx, graves.projects)
        await changes.bury(tx, "session", graves.sessions + (() if is_known else graves.their_sessions), graves.at)
    elif graves.sessions or graves.projects:
        await _make_known(tx, graves)
        meant = await projects_meant(tx, graves) or ()
        paths = [project.path for project in await projects.every(tx) if project.id in meant]
        whole = [local_tombstones.WHOLE_PROJECT] if graves.projects else []
        paths += [*_clones(graves), *graves.folders]
        await local_tombstones.bury(tx, [*graves.sessions, *whole], paths, graves.at)
        for session, until in graves.ahead.items():
            await local_tombstones.bury(tx, [session], paths, until)


async def _make_known(tx: Sql, graves: Graves) -> None:
    """Only its stored paths lead to a project from a worktree or repository that has been deleted."""
    by_path = await erase.projects_at(tx, [graves.path])
    project_id = next(iter([*await erase.project_ids(tx, [graves.within]), *by_path.values()]), None)
    if project_id is None:
        kind: projects.AliasKind = "repository" if graves.aliases.get(graves.path) == "repository" else "folder"
        project_id = (await projects.create(tx, graves.path, kind)).id
        await transfer.adopt_uid(tx, project_id, graves.within)
    for path in graves.aliases.keys() - _clones(graves):
        await transfer.add_unclaimed_alias(tx, project_id, path, graves.aliases[path])


def _clones(graves: Graves) -> set[str]:
    """The folders that were linked to the project. A database from before that keeps them apart."""
    return {path for path, kind in graves.aliases.items() if kind in ("repository", "folder") and path != graves.path}
