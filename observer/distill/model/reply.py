"""The shape of the model's reply. What does not have that shape is refused, never filled in."""

from dataclasses import dataclass
from typing import Any

from observer.records.codec import Json
from observer.records.observations import Attempt, ObservationType
from observer.records.schemas import list_of, object_of
from observer.records.sessions import Recap

MAX_OBSERVATIONS = 12

_TEXT = {"type": "string"}
# Evidence comes first, so that the model has chosen its events before it words the claim.
_LESSON = object_of(
    evidence=list_of({"type": "integer"}),
    type={"type": "string", "enum": [kind.value for kind in ObservationType]},
    title=_TEXT,
    why=_TEXT,
    facts=list_of(_TEXT),
    tried=list_of(object_of(what=_TEXT, outcome=_TEXT)),
    quote=_TEXT,
    questions=list_of(_TEXT),
    replaces=list_of({"type": "integer"}),
)
_RECAP = object_of(goal=_TEXT, constraints=list_of(_TEXT), done=list_of(_TEXT), open=list_of(_TEXT), next=_TEXT)
SCHEMA = object_of(lessons=list_of(_LESSON), recap=_RECAP)


class Malformed(ValueError):
    """Its text says how, and quotes nothing of the reply."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Claim:
    """An observation as the model states it, not yet checked against the events."""

    evidence: tuple[int, ...]  # positions in the excerpt's events, from 0, in order
    type: ObservationType
    title: str
    why: str
    facts: tuple[str, ...]
    tried: tuple[Attempt, ...]
    quote: str
    questions: tuple[str, ...]
    replaces: tuple[int, ...]  # positions among the earlier observations that the request listed, from 0


def read_claims(reply: Json, events: int) -> tuple[list[Claim], bool]:
    """The well-formed claims, and whether that is all of them. Raises Malformed if there are only others."""
    observations = reply.get("lessons")
    if not isinstance(observations, list):
        raise Malformed("it has no list of lessons")
    claims, faults = [], []
    for observation in observations[:MAX_OBSERVATIONS]:
        try:
            claims.append(_claim(observation, events))
        except Malformed as fault:
            faults.append(fault)
    if faults and not claims:
        raise faults[0]
    return claims, len(claims) == len(observations)


def read_recap(reply: Json) -> Recap | None:
    """None if there is no well-formed one, which takes nothing from the observations beside it."""
    try:
        fields = _read(reply.get("recap"), _RECAP)
    except Malformed:
        return None
    recap = Recap(left_open=fields.pop("open"), next_step=fields.pop("next"), **fields)
    return recap if recap.goal else None


def _claim(lesson: Any, events: int) -> Claim:
    fields = _read(lesson, _LESSON)
    if not fields["title"]:
        raise Malformed("a lesson has no title")
    if fields["type"] not in list(ObservationType):
        raise Malformed("a lesson has a type that does not exist")
    if not fields["evidence"] or not all(1 <= number <= events for number in fields["evidence"]):
        raise Malformed("a lesson cites no event, or one that does not exist")
    fields["evidence"] = tuple(sorted({number - 1 for number in fields["evidence"]}))
    fields["type"] = ObservationType(fields["type"])
    fields["tried"] = tuple(Attempt(**attempt) for attempt in fields["tried"] if attempt["what"])
    fields["replaces"] = tuple(number - 1 for number in fields["replaces"])
    return Claim(**fields)


def _read(value: Any, schema: Json) -> Any:
    """A field that is missing is empty. Each text is put on one line, and a list keeps it once."""
    match schema["type"], value:
        case "object", dict():
            return {name: _read(value.get(name), part) for name, part in schema["properties"].items()}
        case "array", list() | None if None not in (value or ()):
            items = tuple(_read(item, schema["items"]) for item in value or ())
            return tuple(dict.fromkeys(filter(None, items))) if schema["items"] is _TEXT else items
        case "string", str() | None:
            return " ".join("".join(c if c.isprintable() or c in "\u200c\u200d" else " " for c in value or "").split())
        case "integer", int() if not isinstance(value, bool):
            return value
    raise Malformed("a lesson has a field of the wrong kind")
