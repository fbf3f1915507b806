"""Adds and removes one table of a TOML file, and keeps every other line.

tomlkit deletes the comments above a table with the table before it, and reorders arrays of tables that lie apart. So a
table is added and removed as lines, and tomlkit takes over only where the result shows that the layout is another.
"""

import contextlib
import json
import re
import tomllib
from collections.abc import Iterator
from typing import Any

import tomlkit


class TomlDocument:
    """Raises ValueError if the text is not TOML."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._value = tomllib.loads(text)

    def get(self, path: tuple[str, ...]) -> Any:
        """None if there is nothing at that path."""
        value: Any = self._value
        for key in path:
            value = value.get(key) if isinstance(value, dict) else None
        return value

    def put(self, path: tuple[str, ...], table: dict[str, Any]) -> None:
        self.remove(path)
        gap = "" if not self.text else "\n" if self.text.endswith("\n") else "\n\n"
        self._change(path, table, f"{self.text}{gap}[{'.'.join(path)}]\n{''.join(_lines(table))}")

    def remove(self, path: tuple[str, ...]) -> None:
        if self.get(path) is None:
            return
        ours = re.compile(rf"\s*\[{re.escape('.'.join(path))}[.\]]")
        kept: list[str] = []
        inside = False
        for line in re.findall(r".*\n|.+", self.text):
            if line.lstrip().startswith("["):
                inside = bool(ours.match(line))
                if inside and kept[-1:] == ["\n"]:
                    kept.pop()
            if not inside or not line.strip() or line.lstrip().startswith("#"):
                kept.append(line)
        self._change(path, None, "".join(kept))

    def _change(self, path: tuple[str, ...], table: dict[str, Any] | None, attempt: str) -> None:
        document = tomlkit.parse(self.text)
        parent: Any = document
        for key in path[:-1]:
            parent = parent.setdefault(key, {})
        if not isinstance(parent, dict):
            raise TypeError("not the container that was expected")
        if table is None:
            del parent[path[-1]]
        else:
            parent[path[-1]] = table
        text = tomlkit.dumps(document)
        with contextlib.suppress(ValueError):
            if tomllib.loads(attempt) == tomllib.loads(text):
                text = attempt
        self.text, self._value = text, tomllib.loads(text)


def _lines(table: dict[str, Any], prefix: str = "") -> Iterator[str]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _lines(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key} = {json.dumps(value, ensure_ascii=False)}\n"
