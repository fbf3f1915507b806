"""One import, from a path to a report. It commits a batch at a time, so one that is cut short can be run again."""

import itertools
import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from observer.capture.scope import Place, normalise
from observer.capture.scope.projects import NOWHERE, find_project, place_of
from observer.records.codec import digest
from observer.records.problems import UsageError
from observer.records.progress import Progress
from observer.sharing.checking import MalformedError
from observer.sharing.importing.destination import BATCH, Destination
from observer.sharing.importing.findings import Clues, Finding, Item, Remark
from observer.sharing.importing.own_export import ExportReader
from observer.sharing.importing.report import Report
from observer.sharing.importing.sources import EXPORT, READERS, detect
from observer.sharing.importing.storing import Keeper
from observer.store import projects, transfer
from observer.store.config import Config
from observer.store.database import Database
from observer.store.sql import Sql


async def run_import(
    db: Database,
    config: Config,
    path: Path,
    *,
    kind: str | None,
    project: str | None,
    mapping: Mapping[str, str],
    dry_run: bool,
    progress: Progress | None,
) -> Report:
    kind, files = detect(path, kind)
    report = Report(str(path), kind, dry_run)
    places = {_spelt(old): await _target(db.read, new) for old, new in mapping.items()}
    chosen = await _target(db.read, project) if project else None
    to = Destination(db, config, report, places, chosen, progress or (lambda *_: None))
    for old, place in places.items():
        await to.check_move(old, place)
    if kind == EXPORT:
        await ExportReader(path, to).run()
    else:
        await _keep_all(to, kind, files)
    if kind != EXPORT or places:
        await to.tidy()
    report.notes += [f"--map {old}: the source has no such project." for old in places if old not in to.mapped]
    return report


async def _keep_all(to: Destination, kind: str, files: list[Path]) -> None:
    reader, report = READERS[kind], to.report
    clues = Clues(set(await projects.known_paths(to.db.read)), await transfer.session_folders(to.db.read))
    items: Iterable[Item] = reader.read(files, clues)
    keys = []
    if reader.has_no_ids:
        items = list(items)
        keys = [digest(kind, item.key) for item in items if isinstance(item, Finding)]
    keeper, remaining, done = Keeper(to, kind, reader, keys), iter(items), 0
    while batch := list(itertools.islice(remaining, BATCH)):
        async with to.write() as tx:
            for item in batch:
                if isinstance(item, Remark):
                    (report.skipped if item.is_loss else report.notes).append(item.text)
                    continue
                try:
                    if not isinstance(item, Finding):
                        await keeper.keep_session(tx, item)
                    elif reader.lives_in_project and to.fallback:
                        await keeper.keep_finding(tx, replace(item, folder=to.fallback.worktree, checkout=item.folder))
                    else:
                        await keeper.keep_finding(tx, item)
                except MalformedError as error:
                    report.skipped.append(f"{report.path}, an entry for {item.folder}: {error}.")
        done += len(batch)
        to.progress("Importing", done, 0)


def _spelt(old: str) -> str:
    return old if old.startswith(NOWHERE) else normalise(os.path.expanduser(old))


async def _target(sql: Sql, typed: str) -> Place:
    place = await place_of(sql, os.path.expanduser(typed))
    if not place.exists and await find_project(sql, place) is None:
        raise UsageError(f"{typed} is neither a folder nor a known project. Check the path.")
    return place
