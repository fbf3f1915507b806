"""Keeps the commits that explain themselves, and reverts, as observations. No model ever sees them.

They are other people's words, which each clone can read again: they are found and shown, but not told unasked,
compared with lessons or passed on. A commit is known by its author, date and subject, which survive a rebase.
"""

import asyncio
import os
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from observer.capture import history
from observer.capture.history import Commit
from observer.capture.redact import redact
from observer.capture.restrictions import Restrictions
from observer.capture.scope import Place, locate, repository
from observer.capture.scope.projects import find_project
from observer.distill.rules import english, prose
from observer.records.codec import digest
from observer.records.filters import Scope
from observer.records.observations import GIT, MAX_TITLE, Attempt, Ending, Observation, ObservationType, Source
from observer.records.problems import NotFoundError
from observer.records.sessions import Project
from observer.store import erase, meta, observations, projects, tombstones
from observer.store.config import Config
from observer.store.database import Database
from observer.store.sql import Sql
from observer.store.writer import Editor

MOST_COMMITS = 3000  # looked at in one reading; `why` asks git itself about older ones
MOST_TIPS = 50
BATCH = 100
MAX_FILES = 30
MAX_MESSAGE = 10_000
MAX_WHY = 700
MAX_FACTS = 1200
MIN_BODY = 40  # bytes

_BOT = re.compile(r"\[bot\]|\b(?:dependabot|renovate|github-actions)\b|[- ]bot <", re.I)
_REVERT = re.compile(r"(?i:revert)(?:\(.*?\))?:? (?!\"Revert )\"?(.+?)\"?(?: \(#\d+\))?")
_REVERTED = re.compile(r"This reverts commit ([0-9a-f]{7,64})\.?")
_NOT_PROSE = re.compile(
    r"(?s:<!--.*?-->)|^(?:\(cherry picked from|\s*[-*] \[[ x]\]|(?:Closes|Fixes|Refs):? \S+$).*", re.M
)
_TYPES = {"feat": ObservationType.FEATURE, "refactor": ObservationType.REFACTOR}


def is_explained(commit: Observation) -> bool:
    return commit.type is ObservationType.DEAD_END or len(commit.why.encode()) >= MIN_BODY


async def observed(
    sql: Sql, config: Config, place: Place, project_id: int | None, commits: Sequence[Commit]
) -> list[Observation]:
    """Those that may be kept, explained or not: as they are stored, or as they would be."""
    restrictions, pauses = await Restrictions.load(sql, config), await meta.pauses(sql)
    forgotten = await tombstones.forgotten_until(sql, project_id, "", [place.project])
    paths = {place.project, *await projects.aliases(sql, project_id or 0)}  # it may have moved since
    commits = [c for c in commits if c.at > forgotten and not any(start <= c.at < end for start, end in pauses)]
    uids = {commit.hash: [_uid(path, commit) for path in paths] for commit in commits}
    every = [uid for each in uids.values() for uid in each]
    barred = await tombstones.forgotten(sql, "observation", every)
    stored = {known.uid: known for known in await erase.covered(sql, uids=every)}

    def read() -> list[Observation]:
        found = []
        for commit in history.with_files(place, [c for c in commits if barred.keys().isdisjoint(uids[c.hash])]):
            touched = (os.path.join(place.worktree, file) for file in commit.files)
            if not (config.capture.exclude and (not commit.files or restrictions.excludes(place.worktree, *touched))):
                known = next((stored[uid] for uid in uids[commit.hash] if uid in stored), None)
                found.append(replace(known, commit=commit.hash) if known else _worded(commit, place, project_id))
        return found

    return await asyncio.to_thread(read)


async def read(db: Database, config: Config, place: Place, project: Project, *, backfill: bool = False) -> int:
    """Stores the commits that lead to what is checked out, newest first, and says how many were new.

    Without `backfill`, only those that it has not passed yet, from when observer began to watch.
    """
    tips = await _tips(db.read, project)
    since = await meta.get(db.read, meta.WATCHING_SINCE) or time.time()
    news = () if backfill else (f"--max-age={int(since)}", "--not", *tips)
    logged = await asyncio.to_thread(history.log, place, "--no-merges", f"-{MOST_COMMITS}", place.commit, *news, "--")
    logged = [commit for commit in logged if "\n" in commit.message.strip() or _REVERT.match(commit.message)]
    added = 0
    for start in range(0, len(logged), BATCH):
        found = await observed(db.read, config, place, project.id, logged[start : start + BATCH])
        async with db.write() as tx:
            for commit in {each.uid: each for each in reversed(found) if is_explained(each)}.values():
                current = await observations.by_uid(tx, commit.uid)
                commit = replace(current, commit=commit.commit) if current else commit
                if commit != current:
                    with suppress(NotFoundError):  # it was forgotten just now
                        await Editor(tx, Source.IMPORT).save(commit, "read from git")
                        added += current is None
    async with db.write() as tx:
        for commit_read in logged:
            if reverted := _REVERTED.search(commit_read.message):
                await _close_reverted(tx, project, reverted[1], commit_read)
        await meta.put(tx, f"commits:{project.id}", list(dict.fromkeys([place.commit, *tips]))[:MOST_TIPS])
    return added


async def follow(db: Database, config: Config) -> int:
    """Reads what has arrived in each checkout of each project. Git is run only for one that has moved on."""
    added = 0
    for project in await projects.repositories(db.read):
        tips = await _tips(db.read, project)
        for place in await asyncio.to_thread(_checkouts, project):
            if place.commit and place.commit not in tips and await find_project(db.read, place) == project:
                added += await read(db, config, place, project)
    return added


def _checkouts(project: Project) -> list[Place]:
    main = locate(project.path)
    return [main, *map(locate, repository.worktrees(main))] if main.git else []


async def _tips(sql: Sql, project: Project) -> list[str]:
    return await meta.get(sql, f"commits:{project.id}") or []


async def _close_reverted(tx: Sql, project: Project, reverted: str, revert: Commit) -> None:
    for undone in await observations.of_commit(tx, Scope(project_id=project.id), reverted):
        if undone.origin == GIT and not (undone.closure or undone.pinned):
            successor = _uid(project.path, revert)
            await Editor(tx, Source.IMPORT).close(
                undone, Ending.SUPERSEDED, revert.at, "It was reverted.", commit=revert.hash, successor=successor
            )


def _uid(project: str, commit: Commit) -> str:
    return digest(GIT, project, commit.author, str(commit.at), commit.message.partition("\n")[0])


def _worded(commit: Commit, place: Place, project_id: int | None) -> Observation:
    subject, _, body = redact(commit.message[:MAX_MESSAGE]).strip().partition("\n")
    is_bot = _BOT.search(commit.author)
    body = "" if is_bot else prose.unwrapped(_NOT_PROSE.sub("", _REVERTED.sub("", body)))
    said = prose.without_checks(prose.sections(body))
    why = prose.joined(said, MAX_WHY)
    rest = prose.joined((each for each in said if each[:40] not in why), MAX_FACTS)
    revert = None if is_bot else _REVERT.fullmatch(subject.strip())
    kind = ObservationType.BUGFIX if english.FIXES.search(subject) else ObservationType.CHANGE
    return Observation(
        type=ObservationType.DEAD_END if revert else _TYPES.get(re.split(r"\W", subject)[0], kind),
        title=prose.shorten(subject.strip(), MAX_TITLE),
        why=why,
        facts=(rest,) if rest else (),
        tried=(Attempt(prose.shorten(revert[1], MAX_TITLE), "reverted"),) if revert else (),
        files=tuple(map(redact, commit.files[:MAX_FILES])),
        valid_from=min(commit.at, time.time()),
        commit=commit.hash,
        uid=_uid(place.project, commit),
        source=Source.IMPORT,
        origin=GIT,
        recorded_at=time.time(),
        project_id=project_id,
        project=place.project,
    )
