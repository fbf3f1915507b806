"""Turns the invented sessions of sessions.toml into a transcript in observer's own form of events."""

import json
import time
import tomllib
import uuid
from collections.abc import Iterator
from pathlib import Path

from observer.records.codec import Json
from observer.records.times import HOUR

SCRIPT = Path(__file__).with_name("sessions.toml")
PROJECTS = "/home/dev/work"
STEP_SECONDS = 40


def write_transcript(path: Path, kind: str = "session") -> Path:
    sessions = tomllib.loads(SCRIPT.read_text(encoding="utf-8"))[kind]
    path.write_text("".join(f"{json.dumps(event)}\n" for each in sessions for event in _events(each)), encoding="utf-8")
    return path


def _events(session: Json) -> Iterator[Json]:
    start = time.time() - session["hours_ago"] * HOUR
    shared = {
        "observer_event": 1,
        "agent": session["agent"],
        "session": str(uuid.uuid4()),
        "cwd": f"{PROJECTS}/{session['project']}",
        "branch": session.get("branch", "main"),
    }
    for place, event in enumerate([*map(_event, session["steps"]), {"kind": "turn-end"}]):
        yield shared | event | {"time": start + place * STEP_SECONDS}


def _event(step: Json) -> Json:
    if "user" in step:
        return {"kind": "prompt", "text": step["user"]}
    if "say" in step:
        return {"kind": "message", "text": step["say"]}
    if "run" in step:
        result = {"text": step.get("output", ""), "exit_code": step.get("exit", 0)}
        return {"kind": "call", "tool": "Shell", "action": "shell", "input": step["run"], **result}
    edit = {"path": step["edit"], "removed": step.get("old", ""), "added": step["new"], "line": step.get("line", 1)}
    call = {"kind": "call", "tool": "Edit", "action": "edit", "input": step["edit"]}
    refusal = {"outcome": "rejected", "text": step["refused"]} if "refused" in step else {}
    return call | refusal | {"edits": [edit | {"whole_file": "old" not in step}]}
