"""Writes chosen observations into a repository. It writes all of them or none, and leaves committing to the user."""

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


@dataclass(frozen=True, slots=True)
class Chosen:
    observation: Observation
    history: Sequence[Revision]


async def shareable(sql: Sql, config: Config, scope: Scope, ids: Sequence[int]) -> list[Chosen]:
    found = await observations.get(sql, scope, ids)
    if missing := sorted(set(ids) - {observation.id for observation in found}):
        raise NotFoundError(f"This project has no observation #{missing[0]}. Search for it to get its id.")
    if scope.project_id and await is_local_only(sql, config, scope.project_id):
        raise ObserverError("This project is local only, so nothing of it is shared. `observer projects` changes that.")
    for observation in found:
        if obstacle := _obstacle(observation):
            raise UsageError(f"#{observation.id} {obstacle}")
    return [Chosen(observation, await observations.history(sql, observation.id)) for observation in found]


def write(observations: Sequence[Chosen], worktree: str, *, dry_run: bool) -> list[Written]:
    if not locate(worktree).is_repository:
        raise UsageError(f"{worktree} is not a git repository. Share from a checkout of the project.")
    name = "" if os.environ.get("OBSERVER_AUTHOR") else ask_git(Path(worktree), "config", "user.name")
    planned = [_plan(chosen, Path(worktree), name) for chosen in observations]
    for file in planned:
        if file.changed and not dry_run:
            write_atomically(file.path, file.text, mode=0o644)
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


def _plan(chosen: Chosen, worktree: Path, git_name: str) -> Written:
    observation, folder = chosen.observation, worktree / shared_file.FOLDER
    if git_name and observation.author == identity.author():  # a login such as `root` tells teammates nothing
        observation = replace(observation, author=git_name)
    path = min(folder.glob(f"*-{shared_file.ending(observation)}"), default=folder / shared_file.name(observation))
    if Path(os.path.realpath(path)) != path:
        raise ObserverError(f"{path} is reached through a symbolic link, which is not followed. Remove the link.")
    text = shared_file.render(observation)
    if len(text.encode()) > shared_file.MAX_BYTES:
        raise UsageError(f"#{observation.id} is too long to share. Shorten it with `observer edit`.")
    changed = not path.exists() or path.read_bytes().replace(b"\r\n", b"\n") != text.encode()
    if changed and path.exists() and _was_edited(path, chosen.history):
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
