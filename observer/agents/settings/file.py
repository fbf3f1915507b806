"""One file of another program's, and observer's entries in it.

Only those entries change. The encoding, line ends, permissions and symlink stay, the write is atomic, and a file that
cannot be understood is refused.
"""

import codecs
import json
import os
from functools import cached_property
from pathlib import Path
from typing import Any

from observer.agents.settings.json_document import JsonDocument
from observer.agents.settings.toml_document import TomlDocument
from observer.agents.values import mapping
from observer.agents.wiring import HOOK_LAUNCHER, MCP_LAUNCHER, SIGNATURE, Entry, Part
from observer.records.problems import ObserverError
from observer.store.files import encoding_of, write_atomically


class SettingsFile:
    def __init__(self, path: Path, blank: str = "") -> None:
        self.path = path
        self.original = self._read()
        self._encoding = encoding_of(self.original or b"")
        try:
            text = self.original.decode(self._encoding) if self.original else blank
        except UnicodeDecodeError:
            raise ObserverError(f"{path}: not valid UTF-8, so it was left alone. Save it as UTF-8.") from None
        self._line_end = "\r\n" if 0 < text.count("\r\n") == text.count("\n") else "\n"
        self._blank = blank
        self._text = self._first_text = text.replace(self._line_end, "\n")

    @cached_property
    def document(self) -> JsonDocument | TomlDocument:
        kind = "TOML" if self.path.suffix == ".toml" else "JSON"
        try:
            return TomlDocument(self._text) if kind == "TOML" else JsonDocument(self._text)
        except (ValueError, RecursionError) as error:
            raise ObserverError(
                f"{self.path}: not valid {kind} ({error}), so it was left alone. Correct it and try again."
            ) from None

    def has(self, entry: Entry) -> bool:
        """Also if the user has added to it or changed a hook's timeout."""
        if not entry.path:
            return bool(self._text == entry.value)
        found = self.document.get(entry.path)
        if entry.in_list:
            return isinstance(found, list) and any(_identity(entry.value) <= _identity(item) for item in found)
        if entry.part is Part.MCP:  # it counts as long as it starts the same command: the rest is the user's to adjust
            return bool(mapping(found).get("command") == entry.value["command"])
        return bool(found == entry.value)

    def add(self, entry: Entry) -> str:
        """Replaces an older form of it, or one for another data folder. Returns what kept it from that, if anything."""
        if not entry.path:
            if self._text.strip() and not self._is_another_folders(entry):
                cause = "was edited" if SIGNATURE in self._text else "is not observer's"
                return f"{self.path} {cause}, and was left alone. Rename it to get observer's."
            self._text = entry.value
            return ""
        found = self.document.get(entry.path)
        taken = f"{self.path}: your own setting is in the way of the {entry.part}, and was kept."
        try:
            if entry.in_list and isinstance(self.document, JsonDocument):
                self._remove_items(self.document, entry.path, _hook_commands(found))
                self.document.append(entry.path, entry.value)
            elif found is None or MCP_LAUNCHER in str(found):
                self.document.put(entry.path, entry.value)
            else:
                return taken
        except TypeError:
            return taken
        self._text = self.document.text
        return ""

    def remove(self, entry: Entry) -> None:
        if not entry.path:
            self._text = "" if self.has(entry) else self._text
            return
        if self.lacks(entry.path):
            return
        if entry.in_list and isinstance(self.document, JsonDocument):
            self._remove_items(self.document, entry.path, _identity(entry.value))
        elif self.has(entry):
            self.document.remove(entry.path)
        self._text = self.document.text

    def is_edited(self, entry: Entry) -> bool:
        """Whether it is a whole file of observer's that someone has changed."""
        return not entry.path and SIGNATURE in self._text and not self.has(entry)

    def lacks(self, path: tuple[str, ...]) -> bool:
        return self.document.get(path) is None

    def remove_if_empty(self, path: tuple[str, ...]) -> None:
        if self.document.get(path) in ({}, []):
            self.document.remove(path)
            self._text = self.document.text

    @property
    def is_blank(self) -> bool:
        return "".join(self._text.split()) in ("", "{}", "".join(self._blank.split()))

    @property
    def is_changed(self) -> bool:
        return self._text != self._first_text

    def save(self, *, delete: bool = False) -> bool:
        """False, with nothing written, if its program has changed the file since it was read."""
        if self._read() != self.original:
            return False
        try:
            if self.original is not None and not os.access(self.path, os.W_OK):
                raise PermissionError(0, "it is read-only")
            if delete:
                self.path.unlink(missing_ok=True)
            else:
                write_atomically(self.path, codecs.encode(self._text.replace("\n", self._line_end), self._encoding))
        except OSError as error:
            raise ObserverError(
                f"{self.path}: cannot be written ({error.strerror}). Make it writable and try again."
            ) from error
        return True

    def _is_another_folders(self, entry: Entry) -> bool:
        launching = [line for line in entry.value.splitlines() if HOOK_LAUNCHER in line]
        return SIGNATURE in self._text and any(line not in self._text for line in launching)

    def _read(self) -> bytes | None:
        try:
            return self.path.read_bytes()
        except FileNotFoundError:
            return None
        except OSError as error:
            raise ObserverError(f"{self.path}: cannot be read ({error.strerror}). Check its permissions.") from error

    def _remove_items(self, document: JsonDocument, path: tuple[str | int, ...], marks: set[str]) -> None:
        items = document.get(path)
        for index, item in reversed(list(enumerate(items if isinstance(items, list) else []))):
            if not _identity(item) & marks:
                continue
            group = item.get("hooks") if isinstance(item, dict) else None
            if isinstance(group, list) and not all(_identity(hook) & marks for hook in group):
                self._remove_items(document, (*path, index, "hooks"), marks)  # the user's hook shares our group
            else:
                document.remove((*path, index))


def setting(file: Path, *path: str) -> Any:
    """None if the file or the setting is absent."""
    return SettingsFile(file).document.get(path)


def _hook_commands(value: Any) -> set[str]:
    if isinstance(value, dict | list):
        return set().union(*map(_hook_commands, value.values() if isinstance(value, dict) else value))
    return {value} if isinstance(value, str) and HOOK_LAUNCHER in value and value.endswith("|| true") else set()


def _identity(item: Any) -> set[str]:
    """What an item of a list is known by: a hook by its command, anything else by its whole value."""
    return _hook_commands(item) or {json.dumps(item)}
