"""Which project a folder or a session's event belongs to. The disk decides while it can, then stored paths."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import PurePosixPath

from observer.capture.scope import Place, locate
from observer.records.sessions import Project
from observer.store import projects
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
    return Place(project=known[0].path, worktree=known[1], is_repository=True) if known else place


async def place_in_session(sql: Sql, agent: str, session: str, cwd: str) -> Place:
    """Outside any repository, the folder that the session began in."""
    place = await place_of(sql, cwd)
    began = None if place.is_repository else await projects.beginning(sql, agent, session)
    return place if began is None or began == cwd else await place_of(sql, began)


async def find_project(sql: Sql, place: Place) -> Project | None:
    known = await projects.at_nearest(sql, [place.project], ("repository", "folder"))
    return known[0] if known else None


async def ensure_project(tx: Sql, place: Place) -> Project:
    project = await find_project(tx, place)
    if project is None:
        project = await projects.create(tx, place.project, "folder", place.remote)
    if place.is_repository and place.exists:
        await projects.add_alias(tx, project.id, place.project, "repository")
        if place.worktree != place.project:
            await projects.add_alias(tx, project.id, place.worktree, "worktree")
        if place.remote and place.remote != project.remote and place.project == project.path:
            project = replace(project, remote=place.remote)
            await projects.update(tx, project)
    return project


def moved_from(place: Place, repositories: Iterable[Project]) -> Project | None:
    """A repository that is gone, and that this one may be. It is only ever a suggestion."""
    for known in repositories if place.is_repository else ():
        same_name = os.path.basename(known.path) == os.path.basename(place.project)
        if known.remote == place.remote and (place.remote or same_name) and not os.path.isdir(known.path):
            return known
    return None
