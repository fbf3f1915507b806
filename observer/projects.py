"""Lists projects, joins those that are one repository, and keeps chosen ones out of memory or off the network."""

import os
from dataclasses import dataclass, replace
from typing import Literal, get_args

from observer.capture.scope import Place, locate
from observer.config import covers, load_config, save_settings
from observer.records.codec import Json
from observer.records.problems import NotFoundError, UsageError
from observer.records.sessions import Project
from observer.records.times import to_iso
from observer.scoping import ensure_project, find_project, moved_from, place_of
from observer.store import linking, projects
from observer.store.database import Database
from observer.store.sql import Sql

Restriction = Literal["exclude", "local_only"]


@dataclass(frozen=True, slots=True)
class Projects:
    db: Database

    async def report(self) -> list[Json]:
        capture = load_config(self.db.home).capture
        sizes = await projects.sizes(self.db.read)
        repositories = await projects.repositories(self.db.read)
        report = []
        for project in await projects.every(self.db.read):
            aliases = await projects.aliases(self.db.read, project.id)
            observations, sessions, last_at = sizes.get(project.id, (0, 0, None))
            exists = os.path.isdir(project.path)
            report.append(
                {
                    "id": project.id,
                    "path": project.path,
                    "aliases": [alias for alias in aliases if alias != project.path],
                    "remote": project.remote or None,
                    "exists": exists,
                    "excluded": any(covers(capture.exclude, alias) for alias in aliases),
                    "local_only": any(covers(capture.local_only, alias) for alias in aliases),
                    "observations": observations,
                    "sessions": sessions,
                    "last_at": to_iso(last_at),
                    "suggestion": _suggestion(project, repositories) if exists else None,
                }
            )
        return report

    async def link(self, source: str, target: str, *, moved: bool = False) -> Project:
        """Makes the project at `source` part of the one at `target`, for good.

        A clone's path goes on leading to it. A path that it `moved` from is free for another repository.
        """
        async with self.db.write() as tx:
            giving, taking = await _place(tx, source), await _place(tx, target)
            given, kept = await ensure_project(tx, giving), await ensure_project(tx, taking)
            if giving.project == taking.project:
                raise UsageError(f"{source} and {target} are the same project already.")
            if given.id != kept.id:
                await linking.merge(tx, given.id, kept.id)
            kept = replace(kept, path=taking.project)
            await projects.update(tx, kept)
            if moved:
                await projects.add_alias(tx, kept.id, giving.project, "former")
        capture = load_config(self.db.home).capture
        for restriction in get_args(Restriction) if moved else ():
            if covers(getattr(capture, restriction), giving.project):
                await self.restrict(kept.path, restriction)
        return kept

    async def restrict(self, folder: str, restriction: Restriction, *, on: bool = True) -> str:
        """Adds the folder's project to that list in config.toml, or takes it off. Returns the project's path."""
        path = (await _place(self.db.read, folder)).project
        listed: tuple[str, ...] = getattr(load_config(self.db.home).capture, restriction)
        others = [entry for entry in listed if os.path.realpath(os.path.expanduser(entry)) != path and entry != path]
        if not on and covers(others, path):
            raise UsageError(
                f"{path} is covered by a wider entry of capture.{restriction}. Edit {self.db.home.config}."
            )
        save_settings(self.db.home, "capture", {restriction: [*others, path] if on else others})
        return path


async def _place(sql: Sql, typed: str) -> Place:
    """A project that is no folder, such as an unplaced session's, is named exactly as it is listed."""
    as_listed = Place(project=typed, worktree=typed)
    if not os.path.isdir(typed) and await find_project(sql, as_listed):
        return as_listed
    place = await place_of(sql, os.path.expanduser(typed))
    if not place.exists and await find_project(sql, place) is None:
        raise NotFoundError(f"{typed} is neither a folder nor a known project. `observer projects` lists those.")
    return place


def _suggestion(project: Project, repositories: list[Project]) -> Json | None:
    others = [other for other in repositories if other.id != project.id]
    if moved := moved_from(locate(project.path), others):
        return {"action": "relink", "source": moved.path, "target": project.path}
    clone = next((other for other in others if project.remote and other.remote == project.remote), None)
    return {"action": "link", "source": project.path, "target": clone.path} if clone and clone.id < project.id else None
