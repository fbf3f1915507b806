"""Which project a folder or a session's event belongs to. The disk decides while it can, then stored paths."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import PurePosixPath

from observer.capture.scope import Place, locate, repository
from observer.records.sessions import Project
from observer.store import choices, projects, sessions
from observer.store.sql import Sql

# Starts the name of a project whose folder is not known. `observer projects relink` can place it later.
NOWHERE = "unplaced:"


async def place_of(sql: Sql, folder: str) -> Place:
    """Like `locate`, but a folder that is gone still belongs to the repository that it was seen in."""
    if folder.startswith(NOWHERE):
        return Place(project=folder, worktree="")
    place = locate(folder)
    if place.exists:
        return place
    home = os.path.realpath(os.path.expanduser("~"))  # a dotfiles repository takes in nothing below it
    above = [str(parent) for parent in PurePosixPath(place.project).parents if str(parent) != home]
    known = await projects.at_nearest(sql, [place.project, *above], ("repository", "worktree", "former"))
    if known:
        stored = Place(project=known[0].path, worktree=known[1], is_repository=True)
        return repository.within(stored, place.project)
    is_a_project = await projects.at_nearest(sql, [place.project], ("folder",))
    return place if is_a_project else repository.above(place.project) or place


async def place_in_session(sql: Sql, agent: str, session: str, cwd: str, branch: str = "") -> Place:
    """Outside any repository, the folder that the session began in. `branch` helps to place a removed worktree."""
    place = await place_of(sql, cwd)
    if not (place.exists or place.is_repository or await find_project(sql, place)):
        known = [project.path for project in await projects.repositories(sql)]
        known += [seen.path for seen in choices.read(sql.folder).restricted]
        place = repository.owner(place.project, branch, known) or place
    began = None if place.is_repository else await projects.beginning(sql, agent, session)
    return place if began is None or began == cwd else await place_of(sql, began)


async def find_project(sql: Sql, place: Place) -> Project | None:
    """None also where the path is known, but something else has taken it."""
    known = await projects.at_nearest(sql, [place.project], ("repository", "folder"))
    holder = known[0] if known else None
    sighted = await projects.sighted_at(sql, place.project) if place.exists or place.git else []
    for project, seen in sorted(sighted, key=lambda pair: pair[0] != holder):
        if repository.is_same(seen, place):
            return project
    return None if any(project == holder for project, _ in sighted) else holder


async def ensure_project(tx: Sql, place: Place) -> Project:
    project = await find_project(tx, place)
    known = await projects.at_nearest(tx, [place.project], ("repository", "folder"))
    if known and known[0] != project and known[0].path == place.project:
        displaced = replace(known[0], path=_name_once_displaced(known[0], place.project))
        await projects.update(tx, displaced)
        await projects.add_alias(tx, displaced.id, displaced.path, "repository")
    if project is None:
        project = await projects.create(tx, place.project, "folder", place.remote)
    elif project.path == _name_once_displaced(project, place.project):  # it is back
        await projects.drop_alias(tx, project.path)
        project = replace(project, path=place.project)
        await projects.update(tx, project)
    if place.git:
        await _record(tx, project, place)
        if place.remote and place.remote != project.remote and place.project == project.path:
            project = replace(project, remote=place.remote)
            await projects.update(tx, project)
    return project


async def predecessor(
    sql: Sql, place: Place, project: Project, agent: str, session: str
) -> tuple[Project, float] | None:
    """The project that had this place before, and the time before which the session's work there is that one's."""
    for earlier, _ in await projects.sighted_at(sql, place.project):
        if earlier.id < project.id:
            born_at = repository.born_at(place)
            if any(part.project_id == earlier.id for part in await sessions.parts(sql, agent, session)):
                return earlier, born_at or await projects.last_active(sql, earlier.id)
            return earlier, min(born_at, await projects.last_active(sql, earlier.id))
    return None


async def _record(tx: Sql, project: Project, place: Place) -> None:
    earlier = next(
        (seen for owner, seen in await projects.sighted_at(tx, place.project) if owner.id == project.id), None
    )
    sighting = repository.sight(place, earlier)
    await projects.add_alias(tx, project.id, place.project, "repository")
    if place.worktree != place.project:
        await projects.add_alias(tx, project.id, place.worktree, "worktree")
    if sighting != earlier:
        await projects.sight(tx, project.id, sighting)
        for worktree in sighting.worktrees:  # they may be gone by the time their sessions are read
            await projects.add_unclaimed_alias(tx, project.id, worktree, "worktree")


def _name_once_displaced(project: Project, path: str) -> str:
    return f"{path}@{project.uid[:6]}"


def moved_from(place: Place, repositories: Iterable[Project]) -> Project | None:
    """A repository that is gone, and that this one may be. It is only ever a suggestion."""
    for known in repositories if place.is_repository else ():
        same_name = os.path.basename(known.path) == os.path.basename(place.project)
        if known.remote == place.remote and (place.remote or same_name) and not os.path.isdir(known.path):
            return known
    return None
