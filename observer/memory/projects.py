"""Lists projects, joins those that are one repository, and keeps chosen ones out of memory or off the network."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, get_args

from observer.capture.restrictions import Restrictions, catch_up, covers, is_local_only
from observer.capture.scope import Place, is_within, locate, repository
from observer.capture.scope.projects import ensure_project, find_project, moved_from, place_of
from observer.records.codec import Json
from observer.records.observations import Source
from observer.records.problems import NotFoundError, UsageError
from observer.records.sessions import Project
from observer.records.times import to_iso
from observer.store import choices, erase, linking, projects, shared_files, transcripts, trust
from observer.store.config import load_config, save_settings
from observer.store.database import Database
from observer.store.sql import Sql
from observer.store.writer import Editor

Restriction = Literal["exclude", "local_only"]


@dataclass(frozen=True, slots=True)
class Projects:
    db: Database

    async def remove(self, project_id: int | None, transcript_paths: Sequence[str]) -> None:
        """Drops a trial project and its transcripts. Unlike forgetting, this bars nothing from coming back."""
        async with self.db.write() as tx:
            if project_id is not None:
                await linking.remove(tx, project_id)
            await transcripts.remove(tx, transcript_paths)

    async def report(self) -> list[Json]:
        config = load_config(self.db.home)
        restrictions = await Restrictions.load(self.db.read, config)
        sizes = await projects.sizes(self.db.read)
        repositories = await projects.repositories(self.db.read)
        report = []
        for project in await projects.every(self.db.read):
            aliases = await projects.aliases(self.db.read, project.id)
            observations, sessions, last_at = sizes.get(project.id, (0, 0, None))
            is_excluded = restrictions.excludes(project.path)
            exists = os.path.isdir(project.path)
            report.append(
                {
                    "id": project.id,
                    "path": project.path,
                    "aliases": [alias for alias in aliases if alias != project.path],
                    "remote": project.remote or None,
                    "exists": exists,
                    "excluded": is_excluded,
                    "local_only": any(covers(config.capture.local_only, alias) for alias in aliases)
                    or (not is_excluded and await is_local_only(self.db.read, config, project.id)),
                    "trusted": await trust.answer(self.db.read, project.id),
                    "waiting": await shared_files.waiting(self.db.read, project.id),
                    "observations": observations,
                    "sessions": sessions,
                    "last_at": to_iso(last_at),
                    "suggestion": _suggestion(project, repositories) if exists else None,
                }
            )
        return report

    async def link(self, source: str, target: str, *, moved: bool = False) -> Project:
        """Makes the project at `source` part of the one at `target`.

        A clone's path goes on leading to it. A path that it `moved` from is free for another repository.
        """
        async with self.db.write() as tx:
            giving, taking = await _place(tx, source), await _place(tx, target)
            given, kept = await ensure_project(tx, giving), await ensure_project(tx, taking)
            if giving.project == taking.project:
                raise UsageError(f"{source} and {target} are the same project already.")
            if given.id != kept.id:
                await linking.link(tx, given, kept.id)
            kept = replace(kept, path=taking.project)
            await projects.update(tx, kept)
            if moved:
                await projects.add_alias(tx, kept.id, giving.project, "former")
                await projects.unsight(tx, giving.project)
        capture = load_config(self.db.home).capture
        for restriction in get_args(Restriction) if moved else ():
            if covers(getattr(capture, restriction), giving.project):
                await self.restrict(kept.path, restriction)
        return kept

    async def unlink(self, source: str) -> Project:
        """Undoes a link or relink: `source` is a project again, with what it brought and what was done there since."""
        path = os.path.realpath(os.path.expanduser(source))
        async with self.db.write() as tx:
            named = [source, path, locate(path).project]
            for name in named:
                if known := await projects.at_nearest(tx, [name], ("repository", "folder", "former")):
                    break
            if not known or known[0].path == known[1]:
                raise UsageError(f"{source} is not linked to another project. Name the one that was linked, as CLONE.")
            whole, path = known
            share = await linking.share_of(tx, whole.id, path) or linking.Share()  # an earlier release kept none
            place = locate(path)
            own = {path, *share.aliases, *(repository.worktrees(place) if place.git else ())}
            aliases = await projects.aliases(tx, whole.id)
            kinds = {
                alias: "repository" if kind == "former" else kind for alias, kind in aliases.items() if alias in own
            }
            later = [
                row
                for row, cwd in await linking.session_folders(tx, whole.id)
                if max((alias for alias in aliases if is_within(locate(cwd).worktree, alias)), key=len, default="")
                in own
            ]
            project = await linking.split(tx, whole.id, path, replace(share, aliases=kinds), later)
            for observation in await erase.covered(tx, uids=await linking.closed_across(tx, whole.id, project.id)):
                await Editor(tx, Source.USER).reopen(observation)
        return project

    async def restrict(self, folder: str, restriction: Restriction, *, on: bool = True) -> str:
        """Adds the folder's project to that list in config.toml, or takes it off. Returns the project's path."""
        path = (await _place(self.db.read, folder)).project
        config = load_config(self.db.home)
        # What holds it under an earlier name is lifted too.
        names = {path} | (set() if on else (await Restrictions.load(self.db.read, config)).former_paths(path))
        listed: tuple[str, ...] = getattr(config.capture, restriction)
        others = [entry for entry in listed if names.isdisjoint((entry, os.path.realpath(os.path.expanduser(entry))))]
        if not on and covers(others, path):
            raise UsageError(
                f"{path} is covered by a wider entry of capture.{restriction}. Edit {self.db.home.config}."
            )
        config = save_settings(self.db.home, "capture", {restriction: [*others, path] if on else others})
        if left := {name for name in names if not (on or os.path.isdir(name)) and covers(others, name)}:
            async with self.db.write() as tx:  # it has moved out of a listed folder
                chosen, place = choices.read(tx.folder), locate(path)
                rest = (
                    seen for seen in chosen.restricted if not (seen.path in left and repository.is_same(seen, place))
                )
                choices.write(tx, replace(chosen, restricted=tuple(rest)))
                for name in left:
                    await projects.unsight(tx, name)
        await catch_up(self.db, config)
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
