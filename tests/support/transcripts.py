"""The recorded sessions of every agent, and ways to write and follow transcripts."""

import itertools
import json
import sqlite3
from contextlib import closing

from observer.capture.batches import Position, find_transcripts, read_batch
from observer.records import codec
from observer.records.events import Kind
from tests.support import RECORDINGS

_numbers = itertools.count(1)


def recorded(agent, scenario, scratch):
    """The path of a scenario's main transcript. OpenCode's database is built in `scratch`."""
    folder = RECORDINGS / agent / scenario
    if agent != "opencode":
        return next(path for path in find_transcripts(folder) if "subagents" not in path.parts)
    with closing(sqlite3.connect(scratch / "opencode.db")) as database:
        database.executescript((folder / "opencode.sql").read_text(encoding="utf-8"))
    return scratch / "opencode.db"


def recorded_hooks(agent, scenario):
    """(name, payload) pairs. OpenCode's callbacks are put in the form that the plugin sends."""
    lines = (RECORDINGS / agent / scenario / "hooks.jsonl").read_bytes().splitlines()
    hooks = [(record["event"], record["payload"]) for record in map(json.loads, lines)]
    return list(_from_plugin(hooks)) if agent == "opencode" else hooks


def _from_plugin(callbacks):
    cwd = callbacks[0][1]["directory"]
    for name, payload in callbacks:
        given, output = payload.get("input") or payload.get("properties") or {}, payload.get("output")
        common = {"session_id": given.get("sessionID"), "cwd": cwd}
        if name == "event:session.created":
            yield "session.start", common
        elif name == "event:session.idle":
            yield "session.idle", common
        elif name == "chat.message":
            yield name, common | {"prompt": output["parts"][0]["text"]}
        elif name == "tool.execute.after":
            yield name, common | output | {"tool": given["tool"], "call_id": given["callID"], "args": given["args"]}


class Follower:
    """Reads as the daemon does: the position is stored as text between batches."""

    def __init__(self, path):
        self.path, self.stored, self.events, self.skipped = path, codec.dumps(Position()), [], []

    @property
    def position(self):
        return codec.loads(Position, self.stored)

    def read(self, **options):
        """The events that are new since the last call."""
        known, more = len(self.events), True
        while more:
            batch = read_batch(self.path, self.position, **options)
            self.stored, more = codec.dumps(batch.position), batch.more
            self.events += batch.events
            self.skipped += batch.skipped
        return self.events[known:]


def events_in(path):
    return Follower(path).read(final=True)


def calls_of(events):
    return [event for event in events if event.kind is Kind.CALL]


def texts(events, kind):
    return [event.text for event in events if event.kind is kind]


def jsonl(*records):
    return b"".join(json.dumps(record).encode() + b"\n" for record in records)


def claude(kind, content=None, **fields):
    """A Claude Code record."""
    record = {"type": kind, "uuid": f"u{next(_numbers)}", "sessionId": "s1", "cwd": "/work/shop"}
    return record | {"timestamp": "2026-12-01T10:00:00Z", "message": {"content": content}} | fields


def claude_call(tool, arguments, output="", *, is_error=False, detail=None):
    """The two records of a Claude Code tool call."""
    call_id = f"toolu_{next(_numbers)}"
    result = {"type": "tool_result", "tool_use_id": call_id, "content": output, "is_error": is_error}
    return [
        claude("assistant", [{"type": "tool_use", "id": call_id, "name": tool, "input": arguments}]),
        claude("user", [result], toolUseResult=detail),
    ]
