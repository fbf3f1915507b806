"""Writes chosen lessons into a repository. It writes all of them or none, and leaves committing to the user."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from observer import identity
from observer.capture.git import ask_git
from observer.capture.keeping import is_local_only
from observer.capture.scope import locate
from observer.config import Config
from observer.files import write_atomically
from observer.records.codec import Json
from observer.records.filters import Scope
from observer.records.observations import Observation, ObservationType, Revision
from observer.records.problems import NotFoundError, ObserverError, UsageError
from observer.sharing import lesson_file
from observer.sharing.checking import MalformedError
from observer.store import observations
from observer.store.sql import Sql
from observer.upkeep.validity import is_untrusted


@dataclass(frozen=True, slots=True)
class Written:
    id: int
    path: Path
    text: str
    changed: bool
    ignored: bool  # by git, so that it would never reach anyone

    def to_json(self) -> Json:
        return {
            "id": self.id,
            "path": str(self.path),
            "text": self.text,
            "changed": self.changed,
            "ignored": self.ignored,
        }


@dataclass(frozen=True, slots=True)
class Chosen:
    lesson: Observation
    history: Sequence[Revision]


async def shareable(sql: Sql, config: Config, scope: Scope, ids: Sequence[int]) -> list[Chosen]:
    found = await observations.get(sql, scope, ids)
    if missing := sorted(set(ids) - {lesson.id for lesson in found}):
        raise NotFoundError(f"This project has no observation #{missing[0]}. Search for it to get its id.")
    if scope.project_id and await is_local_only(sql, config, scope.project_id):
        raise ObserverError("This project is local only, so nothing of it is shared. `observer projects` changes that.")
    for lesson in found:
        if obstacle := _obstacle(lesson):
            raise UsageError(f"#{lesson.id} {obstacle}")
    return [Chosen(lesson, await observations.history(sql, lesson.id)) for lesson in found]


def write(lessons: Sequence[Chosen], worktree: str, *, dry_run: bool) -> list[Written]:
    if not locate(worktree).is_repository:
        raise UsageError(f"{worktree} is not a git repository. Share from a checkout of the project.")
    name = "" if os.environ.get("OBSERVER_AUTHOR") else ask_git(Path(worktree), "config", "user.name")
    planned = [_plan(chosen, Path(worktree), name) for chosen in lessons]
    for file in planned:
        if file.changed and not dry_run:
            write_atomically(file.path, file.text, mode=0o644)
    return planned


def _obstacle(lesson: Observation) -> str:
    if lesson.project_id is None or lesson.type is ObservationType.PREFERENCE:
        return "is global or a preference, and so yours alone. To make it the team's, remember it as a decision."
    if lesson.closure:
        return f"is {lesson.status}. Share what replaced it; if it has a file in {lesson_file.FOLDER}, delete that."
    if lesson.held:
        return "waits for review. Accept it with `observer review` first."
    if is_untrusted(lesson):
        return f"came from the repository. Edit its file in {lesson_file.FOLDER}."
    return ""


def _plan(chosen: Chosen, worktree: Path, git_name: str) -> Written:
    lesson, folder = chosen.lesson, worktree / lesson_file.FOLDER
    if git_name and lesson.author == identity.author():  # a login such as `root` tells teammates nothing
        lesson = replace(lesson, author=git_name)
    path = min(folder.glob(f"*-{lesson_file.ending(lesson)}"), default=folder / lesson_file.name(lesson))
    if Path(os.path.realpath(path)) != path:
        raise ObserverError(f"{path} is reached through a symbolic link, which is not followed. Remove the link.")
    text = lesson_file.render(lesson)
    if len(text.encode()) > lesson_file.MAX_BYTES:
        raise UsageError(f"#{lesson.id} is too long to share. Shorten it with `observer edit`.")
    changed = not path.exists() or path.read_bytes().replace(b"\r\n", b"\n") != text.encode()
    if changed and path.exists() and _was_edited(path, chosen.history):
        raise ObserverError(
            f"{path} was edited since #{lesson.id} was shared. Edit it too, or delete it to share #{lesson.id} anew."
        )
    return Written(lesson.id, path, text, changed, bool(ask_git(worktree, "check-ignore", "--", str(path))))


def _was_edited(path: Path, history: Sequence[Revision]) -> bool:
    try:
        return not lesson_file.is_worded_as(lesson_file.read(path), history)
    except MalformedError:  # a merge conflict holds someone's edit too
        return True
