"""Brings a client's files to a wanted set of entries; uninstalling is wanting none.

Each file is backed up before it changes, and a file that is refused does not keep the others from being done.
"""

import contextlib
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from observer.agents.wiring import HOOK_LAUNCHER, MCP_LAUNCHER, Entry
from observer.files import write_atomically
from observer.home import Home
from observer.install.record import Record, save_record
from observer.install.settings import SettingsFile, TakenError
from observer.records.problems import ObserverError

ATTEMPTS = 3  # a running Claude Code rewrites its state file all the time


@dataclass(slots=True)
class Wired:
    in_place: list[Entry] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)  # files
    kept: list[str] = field(default_factory=list)  # where something of the user's was in the way
    failures: list[str] = field(default_factory=list)


def wire(home: Home, record: Record, name: str, wanted: Sequence[Entry]) -> Wired:
    wired = Wired()
    ours = record.entries.get(name, [])
    now_ours = []
    for file in dict.fromkeys(entry.file for entry in (*ours, *wanted)):
        ours_here = [entry for entry in ours if entry.file == file]
        try:
            now_ours += _edit(home, record, wired, ours_here, [entry for entry in wanted if entry.file == file])
        except ObserverError as error:
            wired.failures.append(str(error))
            now_ours += ours_here
    record.entries[name] = now_ours
    permitting = [entry for entry in wanted if entry.permits]
    record.may_remember = [other for other in record.may_remember if other != name]
    if permitting and all(entry in wired.in_place for entry in permitting):
        record.may_remember = sorted([*record.may_remember, name])
    save_record(home, record)
    return wired


def missing(entries: Sequence[Entry]) -> list[Entry]:
    files = {file: SettingsFile(Path(file)) for file in {entry.file for entry in entries}}
    return [entry for entry in entries if not files[entry.file].has(entry)]


def _edit(home: Home, record: Record, wired: Wired, ours: list[Entry], wanted: list[Entry]) -> list[Entry]:
    """Changes one file, and returns the entries in it that are now ours."""
    first = (ours + wanted)[0]
    path = Path(first.file)
    for _ in range(ATTEMPTS):
        file = SettingsFile(path, first.blank)
        created = _absent(file, wanted)
        for entry in ours:
            if entry not in wanted:
                file.remove(entry)
        found = [entry for entry in wanted if file.has(entry)]
        added, kept = _add(file, [entry for entry in wanted if entry not in found])
        for place in sorted(record.created, key=len, reverse=True):
            if place[0] == first.file and place[1:]:
                file.remove_if_empty(place[1:])
        delete = file.is_blank and (not first.path or (first.file,) in record.created) and not path.is_symlink()
        if file.is_changed:
            if first.path or wanted:  # a file that is all ours is not worth keeping
                _back_up(home, file)
            if not file.save(delete=delete):
                continue
            wired.changed.append(first.file)
            record.created += [place for place in created if place not in record.created]
            _remove_empty_folders(record, path)
        wired.in_place += found + added
        wired.kept += dict.fromkeys(kept)
        return [
            entry for entry in wanted if entry in added or (entry in found and (entry in ours or _is_signed(entry)))
        ]
    raise ObserverError(f"{path} keeps changing, so it was left alone. Close the program that writes it and try again.")


def _add(file: SettingsFile, entries: list[Entry]) -> tuple[list[Entry], list[str]]:
    added, kept = [], []
    for entry in entries:
        try:
            file.add(entry)
            added.append(entry)
        except TakenError as error:
            kept.append(str(error))
    return added, kept


def _is_signed(entry: Entry) -> bool:
    """Whether only the installer can have written it. A permission that was there before may be the user's."""
    return not entry.path or HOOK_LAUNCHER in str(entry.value) or MCP_LAUNCHER in str(entry.value)


def _absent(file: SettingsFile, entries: list[Entry]) -> list[tuple[str, ...]]:
    """The folders, the file and the containers in it that these entries need and do not find."""
    on_disk = [(str(path),) for path in (file.path, *file.path.parents) if not path.exists()]
    containers = {entry.path[:depth] for entry in entries for depth in range(1, len(entry.path) + entry.in_list)}
    return on_disk + [(str(file.path), *keys) for keys in sorted(containers) if file.lacks(keys)]


def _remove_empty_folders(record: Record, file: Path) -> None:
    for folder in file.parents:
        if (str(folder),) in record.created:
            with contextlib.suppress(OSError):
                folder.rmdir()


def _back_up(home: Home, file: SettingsFile) -> None:
    if file.original is None:
        return
    stamp = f"{time.strftime('%Y%m%d-%H%M%S')}.{time.time_ns() // 1_000_000 % 1000:03}"
    name = f"{file.path.parent.name.lstrip('.')}-{file.path.name.lstrip('.')}"
    try:
        write_atomically(home.backups / "settings" / f"{name}.{stamp}", file.original)
    except OSError as error:
        raise ObserverError(
            f"{file.path} was left alone, as {home.backups} cannot take its backup ({error.strerror}). Make room there."
        ) from error
