"""The JSON that commands and the API give. The same types make a record's JSON and its OpenAPI schema."""

from typing import Annotated, Any

import msgspec
from msgspec import UNSET, Meta, Struct, UnsetType

from observer.records.codec import Json
from observer.records.events import Kind, Outcome
from observer.records.observations import Attempt, Ending, ObservationType, Source, Status
from observer.records.times import to_iso


class Time(str):
    """Seconds since the epoch are shown in ISO 8601."""


class TextOrNull(str):
    """An empty text is shown as null."""


SCHEMAS: dict[type, Json] = {Time: {"type": "string", "format": "date-time"}, TextOrNull: {"type": ["string", "null"]}}


def of(shape: type[Struct], record: object = None, /, **given: Any) -> Json:
    """Each field that is not given is the record's attribute of that name."""
    fields = {name: getattr(record, name) for name in shape.__struct_fields__ if hasattr(record, name)}
    checked = msgspec.convert(fields | given, shape, from_attributes=True, dec_hook=_as_text)
    shown: Json = msgspec.to_builtins(checked, enc_hook=lambda text: str(text) or None)
    return shown


def _as_text(kind: type[str], value: str | float | None) -> str:
    return kind(to_iso(value) if isinstance(value, int | float) else value or "")


class Edit(Struct):
    path: str
    removed: str
    added: str


class Event(Struct):
    uid: str
    at: Time
    kind: Kind
    agent: str
    session: str
    text: str
    tool: TextOrNull
    input: TextOrNull
    outcome: Outcome | None
    exit_code: int | None
    files: list[str]
    edits: list[Edit]


class Closure(Struct, rename={"closed_at": "at"}):
    ending: Ending
    reason: str
    source: Source
    author: TextOrNull
    closed_at: Time
    commit: TextOrNull


class Related(Struct):
    id: int
    title: str


class Observation(Struct):
    id: int | None
    uid: str
    type: ObservationType
    title: str
    why: str
    facts: list[str]
    tried: list[Attempt]
    symptom: TextOrNull
    files: list[str]
    project: str | None
    branch: TextOrNull
    commit: TextOrNull
    agent: TextOrNull
    session: TextOrNull
    sessions: list[str]
    source: Source
    author: TextOrNull
    origin: TextOrNull
    status: Annotated[str, Meta(extra_json_schema={"enum": list(Status)})]  # the schema `Status` is the daemon's
    stale: TextOrNull
    unchecked: TextOrNull
    pinned: bool
    valid_from: Time
    valid_to: Time | None
    until: Time | None
    recorded_at: Time
    superseded_by: int | None
    closure: Closure | None
    revision: str
    evidence: list[str]

    # What some answers add.
    weak: bool | UnsetType = UNSET
    anchor: bool | UnsetType = UNSET
    reason: str | UnsetType = UNSET
    fetched: bool | UnsetType = UNSET
    events: list[Event] | UnsetType = UNSET
    related: list[Related] | UnsetType = UNSET


class Session(Struct):
    id: str
    agent: str
    machine: str
    project: str
    branch: TextOrNull
    started_at: Time
    last_at: Time
    title: str
    resume: str
    prompts: int
    tool_calls: int
    failed_calls: int
    asked: list[str]
    constraints: list[str]
    done: list[str]
    learned: list[str]
    left_open: list[str]
    next_step: TextOrNull
    passage: TextOrNull
    place: int | None


class Given(Struct):
    at: Time
    occasion: str
    agent: str
    session: str
    subagent: TextOrNull


class Context(Struct):
    text: str
    observations: list[Observation]
    notice: TextOrNull
    tokens: int
    given: Given | None
