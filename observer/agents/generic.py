"""observer's own form of an event, which any agent can write. Unlike the other formats, it is checked strictly."""

import re
from dataclasses import replace
from enum import StrEnum
from typing import TypeVar

from observer.agents import calls
from observer.agents.reader import Reader
from observer.agents.values import integer, mappings, seconds, string, strings
from observer.records.codec import Json, digest
from observer.records.events import Action, Edit, Event, Kind, Outcome
from observer.records.problems import ObserverError

_MARK = "observer_event"
_NAME = re.compile(r"[a-z0-9][a-z0-9._-]{0,39}")
_TEXTS = ("agent", "session", "id", "cwd", "branch", "subagent", "text", "tool", "input", "intent")
_Choice = TypeVar("_Choice", bound=StrEnum)


class GenericReader(Reader):
    agent = "generic"

    @staticmethod
    def recognises(record: Json) -> bool:
        return _MARK in record

    def read(self, record: Json) -> None:
        _check(record)
        kind, state = _choice(Kind, record, "kind"), self.state
        state.session, state.at = record["session"], seconds(record["time"]) or 0.0
        state.cwd, state.branch, state.subagent = (string(record.get(name)) for name in ("cwd", "branch", "subagent"))
        text = string(record.get("text"))
        own_id = record.get("id") or digest(state.subagent, state.at, record.get("input"), text)
        event = replace(self.event(kind, digest(record["agent"], state.session, own_id), text), agent=record["agent"])
        if kind is Kind.CALL:
            self.emit(_call(event, record))
        elif kind is Kind.TURN_END:
            self.emit(event)
        elif text.strip():
            self.emit(self.as_prompt(event) if kind is Kind.PROMPT else event)


def _check(record: Json) -> None:
    if record.get(_MARK) != 1:
        raise ObserverError(f'"{_MARK}" must be 1, the only version of the form that this observer reads')
    for name in _TEXTS:
        if not isinstance(record.get(name), str | None):
            raise ObserverError(f'"{name}" must be a string')
    if not _NAME.fullmatch(string(record.get("agent"))):
        raise ObserverError('"agent" must be a name in lower case, such as "my-agent"')
    if not record.get("session"):
        raise ObserverError('"session" is missing')
    if record.get("cwd") and not re.match(r"/|\\\\|[A-Za-z]:[\\/]", record["cwd"]):
        raise ObserverError('"cwd" must be a full path')
    if seconds(record.get("time")) is None:
        raise ObserverError('"time" must be ISO 8601, or seconds since 1970')
    if record.get("exit_code") is not None and integer(record["exit_code"]) is None:
        raise ObserverError('"exit_code" must be a whole number')
    if record.get("files") and strings(record["files"]) != record["files"]:
        raise ObserverError('"files" must be a list of paths')
    if record.get("edits") and [each for each in mappings(record["edits"]) if _is_edit(each)] != record["edits"]:
        raise ObserverError('"edits" must be a list of objects with the strings "path", "removed" and "added"')


def _is_edit(edit: Json) -> bool:
    return bool(string(edit.get("path"))) and all(
        isinstance(edit.get(side), str | None) for side in ("removed", "added")
    )


def _choice(choices: type[_Choice], record: Json, name: str) -> _Choice:
    try:
        return choices(string(record.get(name)))
    except ValueError:
        raise ObserverError(f'"{name}" must be one of {", ".join(choices)}') from None


def _call(event: Event, record: Json) -> Event:
    action = _choice(Action, record, "action") if record.get("action") else None
    outcome = _choice(Outcome, record, "outcome") if record.get("outcome") else None
    request = string(record.get("input"))
    call = calls.asked(event, string(record.get("tool")) or action or "tool", request, action)
    changes = [
        Edit(
            edit["path"],
            removed=string(edit.get("removed")),
            added=string(edit.get("added")),
            line=integer(edit.get("line")),
            whole_file=edit.get("whole_file") is True,
        )
        for edit in mappings(record.get("edits"))
    ]
    call = calls.with_edits(call, changes)
    files = tuple(dict.fromkeys([*call.files, *strings(record.get("files"))]))
    call = replace(call, input=call.input or request, intent=string(record.get("intent")), files=files)
    if outcome is Outcome.REJECTED:
        return calls.rejected(call, event.text)
    if outcome is Outcome.UNKNOWN:
        return call
    exit_code = integer(record.get("exit_code"))
    call = calls.answered(call, event.text, failed=outcome is Outcome.FAILED, exit_code=exit_code)
    return replace(call, outcome=outcome or call.outcome)
