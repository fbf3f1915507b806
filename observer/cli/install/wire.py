"""Brings a client's files to a wanted set of entries; uninstalling is wanting none.

What the user has edited or taken back stays so. Each file is backed up before it changes, and a file that is
refused does not keep the others from being done.
"""

import contextlib
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from observer.agents.settings.file import SettingsFile
from observer.agents.settings.record import Record, save_record
from observer.agents.wiring import HOOK_LAUNCHER, MCP_LAUNCHER, PERMITTED_TOOLS, Entry, Part
from observer.records.problems import ObserverError
from observer.store.files import write_atomically
from observer.store.home import Home

ATTEMPTS = 3  # a running Claude Code rewrites its state file all the time
EVERY_TOOL = "*"


@dataclass(slots=True)
class Report:
    agents: dict[str, list[str]] = field(default_factory=dict)  # the parts that are in place
    changed_files: list[str] = field(default_factory=list)
    service: str | None = None  # its file; without one, the daemon starts on demand
    provider: str = "none"
    notes: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)


def wire(home: Home, record: Record, name: str, wanted: Sequence[Entry], report: Report) -> None:
    ours = record.entries.get(name, [])
    granted = {*record.granted.get(name, ()), *(_permitted(entry) for entry in ours if entry.permits)}
    withdrawn = [entry for entry in wanted if _is_withdrawn(entry, granted, ours)]
    if withdrawn:
        report.notes.append(
            f"{withdrawn[0].file}: a tool permission that you took back stays so. "
            "`observer uninstall`, then `observer install`, grants it again."
        )
    wanted = [entry for entry in wanted if entry not in withdrawn]
    wanted += [_without_permissions(entry) for entry in withdrawn if entry.part is Part.MCP]
    now_ours = [entry for entry in withdrawn if entry in ours and entry.part is Part.PERMISSIONS]
    ours = [entry for entry in ours if entry not in now_ours]
    in_place: list[Entry] = []
    for file in dict.fromkeys(entry.file for entry in (*ours, *wanted)):
        ours_here = [entry for entry in ours if entry.file == file]
        try:
            present, own = _edit(home, record, report, ours_here, [entry for entry in wanted if entry.file == file])
        except ObserverError as error:
            report.failures.append(str(error))
            present, own = [], ours_here
        in_place += present
        now_ours += own
    report.agents[name] = [part for part in Part if any(entry.part is part for entry in in_place)]
    record.entries[name] = now_ours
    permitted = {_permitted(entry) for entry in in_place if entry.permits}
    record.granted[name] = sorted(granted | permitted)
    record.may_remember = [other for other in record.may_remember if other != name]
    if permitted & {"remember", EVERY_TOOL}:
        record.may_remember = sorted([*record.may_remember, name])
    save_record(home, record)


def _permitted(entry: Entry) -> str:
    """The tool's own name, which stays when the agent's name for it changes."""
    named = entry.value if entry.in_list else "".join(entry.path[-1:])
    return next((tool for tool in PERMITTED_TOOLS if named.endswith(f"_{tool}")), EVERY_TOOL)


def _is_withdrawn(entry: Entry, granted: set[str], ours: Sequence[Entry]) -> bool:
    if not entry.permits or _permitted(entry) not in granted:
        return False
    forms = [entry, *(old for old in ours if old.permits and _permitted(old) == _permitted(entry))]
    try:
        return not any(SettingsFile(Path(form.file)).has(form) for form in forms)
    except ObserverError:  # editing the file will fail too, and say why
        return False


def _without_permissions(server: Entry) -> Entry:
    return replace(server, value={key: server.value[key] for key in ("command", "args")}, permits=False)


def _edit(
    home: Home, record: Record, report: Report, ours: list[Entry], wanted: list[Entry]
) -> tuple[list[Entry], list[Entry]]:
    """Changes one file. Returns the wanted entries that are now in it, and the entries in it that are ours."""
    first = (ours + wanted)[0]
    path = Path(first.file)
    for _ in range(ATTEMPTS):
        file = SettingsFile(path, first.blank)
        created = _absent(file, wanted)
        # A server that is in place is not written anew, since the user may have adjusted its permissions.
        standing = [entry.path for entry in wanted if entry.part is Part.MCP and file.has(entry)]
        for entry in ours:
            if entry not in wanted and entry.path not in standing:
                file.remove(entry)
        found = [entry for entry in wanted if file.has(entry)]
        obstacles = [(entry, file.add(entry)) for entry in wanted if entry not in found]
        added = [entry for entry, obstacle in obstacles if not obstacle]
        for place in sorted(record.created, key=len, reverse=True):
            if place[0] == first.file and place[1:]:
                file.remove_if_empty(place[1:])
        delete = file.is_blank and (not first.path or (first.file,) in record.created) and not path.is_symlink()
        if file.is_changed:
            if first.path or wanted:  # a file that is all ours is not worth keeping
                _back_up(home, file)
            if not file.save(delete=delete):
                continue
            report.changed_files.append(first.file)
            record.created += [place for place in created if place not in record.created]
            _remove_empty_folders(record, path)
        if not wanted and file.is_edited(first):
            report.notes.append(f"{path} was edited, and was left in place. Delete it if you no longer want it.")
        report.notes += dict.fromkeys(obstacle for _, obstacle in obstacles if obstacle)
        edited = [entry for entry in ours if wanted and file.is_edited(entry)]
        own = [entry for entry in wanted if entry in added or (entry in found and (entry in ours or _is_signed(entry)))]
        return found + added, edited + own
    raise ObserverError(f"{path} keeps changing, so it was left alone. Close the program that writes it and try again.")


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
