"""Writes chosen observations into a repository. It writes all of them or none, and leaves committing to the user."""

import asyncio
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from observer.capture.git import ask_git
from observer.capture.restrictions import is_local_only
from observer.capture.scope import locate
from observer.records.codec import Json
from observer.records.filters import Scope
from observer.records.observations import Observation, ObservationType, Revision
from observer.records.problems import NotFoundError, ObserverError, UsageError
from observer.sharing import shared_file
from observer.sharing.checking import MalformedError
from observer.store import identity, observations
from observer.store.config import Config
from observer.store.files import write_atomically
from observer.store.sql import Sql
from observer.store.writer import is_untrusted


@dataclass(frozen=True, slots=True)
class Written:
    id: int
    path: Path
    text: str
    changed: bool
    ignored: bool  # by git, so that it would never reach anyone

    def to_json(self) -> Json:
        return asdict(self) | {"path": str(self.path)}


async def share(sql: Sql, config: Config, scope: Scope, ids: Sequence[int], *, dry_run: bool) -> list[Written]:
    found = await observations.get(sql, scope, ids)
    if missing := sorted(set(ids) - {observation.id for observation in found}):
        raise NotFoundError(f"This project has no observation #{missing[0]}. Search for it to get its id.")
    if scope.project_id and await is_local_only(sql, config, scope.project_id):
        raise ObserverError("This project is local only, so nothing of it is shared. `observer projects` changes that.")
    for observation in found:
        if obstacle := _obstacle(observation):
            raise UsageError(f"#{observation.id} {obstacle}")
    if not locate(scope.worktree).is_repository:
        raise UsageError(f"{scope.worktree} is not a git repository. Share from a checkout of the project.")
    planned = [await asyncio.to_thread(_plan, o, await observations.history(sql, o.id), scope.worktree) for o in found]
    for file in planned:
        if file.changed and not dry_run:
            await asyncio.to_thread(write_atomically, file.path, file.text, mode=0o644)
    return planned


def _obstacle(observation: Observation) -> str:
    if observation.project_id is None or observation.type is ObservationType.PREFERENCE:
        return "is global or a preference, and so yours alone. To make it the team's, remember it as a decision."
    if observation.closure:
        return (
            f"is {observation.status}. Share what replaced it; if it has a file in {shared_file.FOLDER}, delete that."
        )
    if observation.held:
        return "waits for review. Accept it with `observer review` first."
    if is_untrusted(observation):
        return f"came from the repository. Edit its file in {shared_file.FOLDER}."
    return ""


def _plan(observation: Observation, history: Sequence[Revision], checkout: str) -> Written:
    worktree, folder = Path(checkout), Path(checkout, shared_file.FOLDER)
    # A login such as `root` tells teammates nothing.
    if observation.author == identity.author() and not os.environ.get("OBSERVER_AUTHOR"):
        observation = replace(observation, author=ask_git(worktree, "config", "user.name") or observation.author)
    path = min(folder.glob(f"*-{shared_file.ending(observation)}"), default=folder / shared_file.name(observation))
    if Path(os.path.realpath(path)) != path:
        raise ObserverError(f"{path} is reached through a symbolic link, which is not followed. Remove the link.")
    text = shared_file.render(observation)
    if len(text.encode()) > shared_file.MAX_BYTES:
        raise UsageError(f"#{observation.id} is too long to share. Shorten it with `observer edit`.")
    changed = not path.exists() or path.read_bytes().replace(b"\r\n", b"\n") != text.encode()
    if changed and path.exists() and _was_edited(path, history):
        raise ObserverError(
            f"{path} was edited since #{observation.id} was shared. "
            f"Edit it too, or delete it to share #{observation.id} anew."
        )
    return Written(observation.id, path, text, changed, bool(ask_git(worktree, "check-ignore", "--", str(path))))


def _was_edited(path: Path, history: Sequence[Revision]) -> bool:
    try:
        return not shared_file.is_worded_as(shared_file.read(path), history)
    except MalformedError:  # a merge conflict holds someone's edit too
        return True
