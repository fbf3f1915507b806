"""Cursor's transcripts: words and calls, with no times, ids, results or folder.

Events are dated by the file, and known by their session and place in it. Their uids say that they came from here, since
the hooks state the same session better.
"""

import re
from dataclasses import replace
from pathlib import Path

from observer.agents import calls
from observer.agents.cursor.hooks import NAME
from observer.agents.reader import Reader
from observer.agents.values import between_tags, mapping, mappings, prose, string
from observer.records.codec import Json
from observer.records.events import Event, Kind

UID_MARK = "t"
_TICK = 1e-5  # seconds; keeps the events in order


class CursorReader(Reader):
    agent = NAME

    @staticmethod
    def recognises(record: Json) -> bool:
        return record.keys() == {"role", "message"} and "<user_query>" in prose(_blocks(record))

    @staticmethod
    def sidecar(path: Path) -> dict[str, str]:
        parents = path.absolute().parents
        folder = next((each for each in parents[:3] if each.name == "agent-transcripts"), None)
        cwd = _folder_named(folder.parent.name, Path("/")) if folder else ""
        name = path.name.partition(".")[0]
        return {"cwd": cwd, "id": name, "parent": parents[1].name if parents[0].name == "subagents" else ""}

    def read(self, record: Json) -> None:
        state, marks = self.state, self.state.marks
        state.cwd, state.session = marks["cwd"], marks["parent"] or marks["id"]
        state.subagent = marks["parent"] and marks["id"]
        marks["line"] = str(int(marks.get("line", "0")) + 1)
        key = f"{marks['id']}:{marks['line']}"
        if record.get("type") == "turn_ended":
            self.end_turn(key)
        elif record.get("role") == "user":
            self.prompt(key, between_tags(prose(_blocks(record)), "user_query"))
        elif record.get("role") == "assistant":
            self.say(Kind.MESSAGE, key, prose(_blocks(record)).replace("[REDACTED]", ""))
            for index, block in enumerate(_blocks(record)):
                if block.get("type") == "tool_use":
                    call_id, tool = f"{key}:{index}", string(block.get("name"))
                    self.record_request(call_id, tool, block.get("input"))
                    self.emit(calls.asked(self.event(Kind.CALL, call_id), tool, block.get("input")))

    def event(self, kind: Kind, key: str, text: str = "") -> Event:
        self.state.at += _TICK
        event = super().event(kind, key, text)
        return replace(event, uid=UID_MARK + event.uid[1:])


def _blocks(record: Json) -> list[Json]:
    return mappings(mapping(record.get("message")).get("content"))


def _folder_named(slug: str, below: Path) -> str:
    """Cursor names a project by its path with dashes for all punctuation. Empty unless just one folder fits."""
    try:
        names = {child: re.sub(r"[^A-Za-z0-9]+", "-", child.name).strip("-") for child in below.iterdir()}
        found = {
            str(child) if slug == name else _folder_named(slug.removeprefix(f"{name}-"), child)
            for child, name in names.items()
            if name and f"{slug}-".startswith(f"{name}-") and child.is_dir()
        } - {""}
    except OSError:
        return ""
    return found.pop() if len(found) == 1 else ""
