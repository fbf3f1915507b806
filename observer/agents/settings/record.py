"""`installed.json`: what the installer did, so that it can be checked, repeated and undone exactly."""

import json
from dataclasses import dataclass, field

from observer.agents.wiring import Entry
from observer.records import codec
from observer.store.files import read_text, write_atomically
from observer.store.home import Home


@dataclass(slots=True, kw_only=True)
class Record:
    version: str = ""
    entries: dict[str, list[Entry]] = field(default_factory=dict)  # by client: those that are ours to remove
    may_remember: list[str] = field(default_factory=list)  # clients where `remember` raises no prompt
    granted: dict[str, list[str]] = field(default_factory=dict)  # by client: permissions that were once in place
    # Files, folders, and [file, key, ...] for containers in files, that were not there before.
    created: list[tuple[str, ...]] = field(default_factory=list)
    history_is_settled: bool = False  # the last days were read, or the user said not to
    declined_model: bool = False
    only_named_agents: bool = False
    wants_service: bool = True
    service_file: str = ""


def load_record(home: Home) -> Record | None:
    """None if observer is not installed. A damaged record counts as an empty one: entries are also known by sight."""
    if not home.install_record.exists():
        return None
    try:
        return codec.loads(Record, read_text(home.install_record))
    except (ValueError, TypeError, AttributeError):
        return Record()


def save_record(home: Home, record: Record) -> None:
    write_atomically(home.install_record, json.dumps(codec.to_plain(record), indent=1) + "\n")
