"""Keeps a project's observations from the repository in step with the files in its checkouts.

The files are untrusted. Each becomes an observation of this project under a uid derived here, so that it can touch
no other, and only once the user trusts the project.
An observation is open while any checkout has its file. When no file has changed, nothing is opened or written.
"""

import asyncio
import os
import time
from dataclasses import dataclass, replace
from pathlib import Path

from observer.recall.render import one_line
from observer.records.codec import digest
from observer.records.observations import Ending, Observation, Source
from observer.records.problems import Problem
from observer.records.sessions import Project
from observer.sharing import shared_file
from observer.sharing.checking import MalformedError
from observer.sharing.shared_file import FOLDER, Shared
from observer.store import observations, problems, projects, shared_files, sync, tombstones, trust
from observer.store.config import Config
from observer.store.database import Database
from observer.store.shared_files import ORIGIN, Seen
from observer.store.sql import Sql
from observer.store.writer import Editor
from observer.upkeep import validity

MAX_FILES = 1000
MAX_NAMED = 5
BATCH = 50


@dataclass(frozen=True, slots=True)
class Entry:
    path: str
    stamp: str
    fault: str = ""  # why it is not even opened


def has_observations(worktree: str) -> bool:
    return bool(worktree) and os.path.isdir(os.path.join(worktree, FOLDER))


async def is_behind(sql: Sql, project_id: int, worktree: str) -> bool:
    """Whether a file has come, gone or changed since the checkout was picked up. It only reads."""
    seen, entries = await shared_files.seen(sql, project_id, worktree), await _entries(sql, project_id, worktree)
    return {key: file.stamp for key, file in seen.items()} != {key: entry.stamp for key, entry in entries.items()}


async def pick_up(db: Database, config: Config, project_id: int, worktree: str, *, is_checkout: bool = True) -> int:
    """Returns how many observations were added, reworded, withdrawn or brought back."""
    seen = await shared_files.seen(db.read, project_id, worktree)
    entries = await _entries(db.read, project_id, worktree) if is_checkout else {}
    same = {key: seen[key] for key, entry in entries.items() if key in seen and seen[key].stamp == entry.stamp}
    if len(same) == len(seen) == len(entries) or not (project := await projects.get(db.read, project_id)):
        return 0
    # Malformed files are read again too: they are named together, and a copy is fine once its original is gone.
    settled = {key: file.uid for key, file in same.items() if file.uid}
    waiting = [key for key in entries if key not in settled]
    taken, faults, changed = set(settled.values()), [], 0
    for start in range(0, len(waiting), BATCH):
        read = {key: await asyncio.to_thread(_read, entries[key]) for key in waiting[start : start + BATCH]}
        async with db.write() as tx:
            for key, shared in read.items():
                uid, fault = "", shared if isinstance(shared, str) else ""
                if isinstance(shared, Shared):
                    uid = await _uid_for(tx, project, shared, key)
                    if uid in taken:
                        uid, fault = "", "it has the id of another file"
                    else:
                        taken.add(uid)
                        changed += await _take(tx, project, shared, uid, hold=config.upkeep.hold_for_review)
                if fault:
                    faults.append(f"{_shown(entries[key].path, worktree)}: {fault}")
                await shared_files.put(tx, project_id, worktree, key, Seen(entries[key].stamp, uid))
    async with db.write() as tx:
        await shared_files.drop(tx, project_id, worktree, seen.keys() - entries.keys())
        await _report(tx, worktree, faults)
        changed += await trust.withdraw(tx, project_id)
    await validity.close_ended(db)
    return changed


async def _entries(sql: Sql, project_id: int, worktree: str) -> dict[str, Entry]:
    # With these in the stamp, the files are read again once their clone is linked to another or its trust changes.
    mark = f"{project_id}:{await trust.answer(sql, project_id)}"
    return await asyncio.to_thread(_scan, worktree, mark) if has_observations(worktree) else {}


def _scan(worktree: str, mark: str) -> dict[str, Entry]:
    """By a digest of each name. A fault of the folder itself is an entry too."""
    folder = os.path.join(os.path.realpath(worktree), FOLDER)
    found, fault = [], ""
    try:
        if os.path.realpath(folder) != folder:
            fault = "it is reached through a symbolic link"
        else:
            with os.scandir(folder) as listing:
                files = sorted((file for file in listing if _is_wanted(file)), key=lambda file: file.name)
            found = list(map(_entry, files[:MAX_FILES]))
            fault = f"it has more than {MAX_FILES:,} files, and the rest are left out" if files[MAX_FILES:] else ""
    except OSError as error:
        fault = f"it cannot be read ({error.strerror})"
    found += [Entry(folder, fault, fault)] if fault else []
    return {digest(os.path.basename(e.path)): replace(e, stamp=f"{mark}:{e.stamp}") for e in found}


def _is_wanted(file: os.DirEntry[str]) -> bool:
    """A folder with observations is, so that it is named and not silently passed over."""
    if file.is_dir(follow_symlinks=False) and not file.name.startswith("."):
        return any(_is_observation(path.name) for path in Path(file.path).glob("*.md"))
    return _is_observation(file.name)


def _is_observation(name: str) -> bool:
    return name.lower().endswith(".md") and name.lower() != "readme.md" and not name.startswith(".")


def _entry(file: os.DirEntry[str]) -> Entry:
    status = file.stat(follow_symlinks=False)
    stamp = f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"
    if file.is_dir(follow_symlinks=False):
        return Entry(file.path, stamp, f"it is a folder, and lessons must lie directly in {FOLDER}")
    return Entry(file.path, stamp, "it is a symbolic link" if file.is_symlink() else "")


def _read(entry: Entry) -> Shared | str:
    """Its observation, or what is wrong with it."""
    try:
        return entry.fault or shared_file.read(Path(entry.path))
    except MalformedError as error:
        return str(error)


async def _uid_for(sql: Sql, project: Project, shared: Shared, key: str) -> str:
    """The author's own observation stands for the file, unless someone has reworded the file since."""
    if not shared.id:
        return await _uid_by_name(sql, project, key)
    if await tombstones.forgotten(sql, "observation", [shared.id]):
        return shared.id
    own = await observations.by_uid(sql, shared.id)
    is_own = own is not None and own.project_id == project.id and own.origin != ORIGIN
    if own and is_own and shared_file.is_worded_as(shared, await observations.history(sql, own.id)):
        return shared.id
    usual, own_copy = digest(ORIGIN, shared.id), digest(ORIGIN, project.uid, shared.id)  # the latter for a second clone
    holder = await observations.by_uid(sql, usual)
    is_free = holder is None or (holder.project_id, holder.origin) == (project.id, ORIGIN)
    return usual if is_free and await observations.by_uid(sql, own_copy) is None else own_copy


async def _uid_by_name(sql: Sql, project: Project, key: str) -> str:
    """For a file with no id. It goes by path, since linking or a new database changes the project's uid."""
    by_path, by_uid = digest(ORIGIN, project.path, key), digest(ORIGIN, project.uid, key)
    earlier = [by_uid, by_path, *(digest(ORIGIN, path, key) for path in await projects.aliases(sql, project.id))]
    stored, gone = await sync.stored(sql, earlier), await tombstones.forgotten(sql, "observation", earlier)
    ours = (uid for uid in earlier if uid in stored and stored[uid].project_id == project.id)
    forgotten = (uid for uid in earlier if uid in gone)
    return next(ours, "") or next(forgotten, "") or (by_uid if by_path in stored else by_path)


async def _take(tx: Sql, project: Project, shared: Shared, uid: str, *, hold: bool) -> bool:
    """What the user did to the observation here (a pin, their wording, closing it) outlasts edits of the file."""
    if uid == shared.id or not await trust.is_trusted(tx, project.id):
        return False
    current = await observations.by_uid(tx, uid)
    observation = current or Observation(
        **shared.draft.wording(), uid=uid, source=Source.IMPORT, recorded_at=time.time(), project_id=project.id
    )
    if observation.source is Source.IMPORT:
        # A date in the future would keep it first in every list.
        date = min(shared.draft.valid_from or observation.recorded_at, observation.recorded_at)
        wording = replace(shared.draft, valid_from=date).wording()
        is_news = current is None or current.text != shared.draft.text
        held = observation.held or (hold and is_news)
        observation = replace(
            observation, **wording, origin=ORIGIN, author=shared.author, agent=shared.agent, held=held
        )
        if observation.until != shared.until:
            has_ended = observation.closure and observation.closure.reason == validity.ENDED
            observation = replace(observation, until=shared.until, closure=None if has_ended else observation.closure)
    closure = observation.closure
    if closure and closure.ending is Ending.WITHDRAWN and closure.source is Source.IMPORT:
        held = hold if closure.reason == trust.NO_TRUST else observation.held
        observation = replace(observation, closure=None, held=held)
    editor = Editor(tx, Source.IMPORT)
    return observation != current and bool(await editor.write(observation, "read from the repository"))


async def _report(tx: Sql, worktree: str, faults: list[str]) -> None:
    key = f"{ORIGIN}:{digest(worktree)}"
    if not faults:
        await problems.clear(tx, key)
        return
    more = f"; and {len(faults) - MAX_NAMED} more" if faults[MAX_NAMED:] else ""
    message = f"Shared lessons in {worktree} are skipped. {'; '.join(faults[:MAX_NAMED])}{more}."
    await problems.report(tx, Problem(key, message, "Correct or delete those files."))


def _shown(path: str, worktree: str) -> str:
    return one_line(os.path.relpath(path, os.path.realpath(worktree)), 150)
