"""Edits JSON as text, so that comments, order and layout survive. Removing what was added restores the text."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

Key = str | int

_GAP = re.compile(r"(?:\s+|//[^\n]*|/\*.*?\*/)*", re.DOTALL)
_SCALAR = json.JSONDecoder()
_CLOSERS = {"{": "}", "[": "]"}


@dataclass(slots=True)
class _Node:
    start: int  # of its key, if it has one
    value_start: int
    end: int = 0
    comma: int | None = None  # the one after it
    value: Any = None
    children: list[tuple[Key, "_Node"]] = field(default_factory=list)


class JsonDocument:
    """Accepts comments and trailing commas, as several agents do. Raises ValueError for anything else that is wrong."""

    def __init__(self, text: str) -> None:
        self._load(text if text.strip() else "{}\n")

    def get(self, path: tuple[Key, ...]) -> Any:
        """None if there is nothing at that path."""
        node = self._find(path)
        return node.value if node else None

    def put(self, path: tuple[str, ...], value: Any) -> None:
        """Sets a member, and creates the objects above it."""
        if node := self._find(path):
            rendered = self._render(value, self._indent_at(node.start))
            self._load(self.text[: node.value_start] + rendered + self.text[node.end :])
        elif parent := self._find(path[:-1]):
            self._add(parent, f"{json.dumps(path[-1])}: ", value)
        else:
            self.put(path[:-1], {path[-1]: value})

    def append(self, path: tuple[str, ...], value: Any) -> None:
        if node := self._find(path):
            self._add(node, "", value)
        else:
            self.put(path, [value])

    def remove(self, path: tuple[Key, ...]) -> None:
        parent, node = self._find(path[:-1]), self._find(path)
        if not (parent and node):
            return
        before, after = self.text[: node.start], self.text[node.end :]
        siblings = [child for _, child in parent.children]
        if node.comma is not None:
            after = self.text[node.end : node.comma] + self.text[node.comma + 1 :]
        elif len(siblings) > 1 and (comma := siblings[-2].comma) is not None:
            before = before[:comma] + before[comma + 1 :]
        kept = before.rstrip()
        if len(kept) == parent.value_start + 1:  # the first one: the next takes its place
            kept, after = before if len(siblings) > 1 else kept, after.lstrip()
        elif "//" in kept.rpartition("\n")[2] and "\n" in before[len(kept) :] and after.partition("\n")[0].strip():
            kept = before  # without its line end, a comment would swallow what follows
        self._load(kept + after)

    def _add(self, parent: _Node, label: str, value: Any) -> None:
        if not isinstance(parent.value, dict if label else list):
            raise TypeError("not the container that was expected")
        last = parent.children[-1][1] if parent.children else None
        before = self.text[: parent.end - 1].rstrip()
        after = self.text[len(before) :]
        if last and "\n" not in self.text[parent.value_start : parent.end]:
            addition = f" {label}{json.dumps(value, ensure_ascii=False)}"
        else:
            outer = self._indent_at(parent.start)
            indent = (self._indent_at(last.start) if last else "") or outer + self._step
            addition = f"\n{indent}{label}{self._render(value, indent)}"
            if not last and "\n" not in self.text[len(before) : parent.end]:
                after = f"\n{outer}{after.lstrip()}"
        if last and last.comma is None:
            before = f"{before[: last.end]},{before[last.end :]}"
        elif last:
            addition += ","
        self._load(before + addition + after)

    def _render(self, value: Any, indent: str) -> str:
        return json.dumps(value, indent=self._step, ensure_ascii=False).replace("\n", "\n" + indent)

    @property
    def _step(self) -> str:
        first = self._root.children[0][1] if self._root.children else None
        return (self._indent_at(first.start) if first else "") or "  "

    def _indent_at(self, position: int) -> str:
        line = self.text[self.text.rfind("\n", 0, position) + 1 : position]
        return line[: len(line) - len(line.lstrip())]

    def _find(self, path: tuple[Key, ...]) -> _Node | None:
        node = self._root
        for key in path:
            child = dict(node.children).get(key)  # of two equal keys the last counts, as it does for the agent
            if child is None:
                return None
            node = child
        return node

    def _load(self, text: str) -> None:
        self.text = text
        start = self._skip(0)
        self._root = self._parse(start, start)
        if (end := self._skip(self._root.end)) < len(text):
            raise json.JSONDecodeError("Extra data", text, end)
        if not isinstance(self._root.value, dict):
            raise json.JSONDecodeError("Expecting an object", text, start)

    def _parse(self, start: int, at: int) -> _Node:
        node, text = _Node(start, at), self.text
        closer = _CLOSERS.get(text[at : at + 1])
        if closer is None:
            node.value, node.end = _SCALAR.raw_decode(text, at)
            return node
        at = self._skip(at + 1)
        while not text.startswith(closer, at):
            key, value_at = self._parse_key(at) if closer == "}" else (len(node.children), at)
            child = self._parse(at, value_at)
            node.children.append((key, child))
            at = self._skip(child.end)
            if text.startswith(",", at):
                child.comma, at = at, self._skip(at + 1)
            elif not text.startswith(closer, at):
                raise json.JSONDecodeError(f"Expecting ',' or '{closer}'", text, at)
        values = {key: child.value for key, child in node.children}
        node.value, node.end = values if closer == "}" else list(values.values()), at + 1
        return node

    def _parse_key(self, at: int) -> tuple[Key, int]:
        if not self.text.startswith('"', at):
            raise json.JSONDecodeError("Expecting a name in double quotes", self.text, at)
        key, end = _SCALAR.raw_decode(self.text, at)
        colon = self._skip(end)
        if not self.text.startswith(":", colon):
            raise json.JSONDecodeError("Expecting ':'", self.text, colon)
        return key, self._skip(colon + 1)

    def _skip(self, at: int) -> int:
        gap = _GAP.match(self.text, at)
        return gap.end() if gap else at
