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
SCHEMA = object_of(
    lessons=list_of(
        object_of(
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
    ),
    recap=object_of(goal=_TEXT, constraints=list_of(_TEXT), done=list_of(_TEXT), open=list_of(_TEXT), next=_TEXT),
)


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
    recap = reply.get("recap")
    if not isinstance(recap, dict):
        return None
    try:
        found = Recap(
            goal=_text(recap.get("goal")),
            constraints=_texts(recap.get("constraints")),
            done=_texts(recap.get("done")),
            left_open=_texts(recap.get("open")),
            next_step=_text(recap.get("next")),
        )
    except Malformed:
        return None
    return found if found.goal else None


def _claim(observation: Any, events: int) -> Claim:
    if not isinstance(observation, dict) or not _text(observation.get("title")):
        raise Malformed("a lesson has no title")
    if observation.get("type") not in list(ObservationType):
        raise Malformed("a lesson has a type that does not exist")
    cited = _items(observation.get("evidence"), int)
    if not cited or not all(1 <= number <= events for number in cited):
        raise Malformed("a lesson cites no event, or one that does not exist")
    attempts = (
        Attempt(_text(item.get("what")), _text(item.get("outcome"))) for item in _items(observation.get("tried"), dict)
    )
    return Claim(
        evidence=tuple(sorted({number - 1 for number in cited})),
        type=ObservationType(observation["type"]),
        title=_text(observation["title"]),
        why=_text(observation.get("why")),
        facts=_texts(observation.get("facts")),
        tried=tuple(attempt for attempt in attempts if attempt.what),
        quote=_text(observation.get("quote")),
        questions=_texts(observation.get("questions")),
        replaces=tuple(number - 1 for number in _items(observation.get("replaces"), int)),
    )


def _items(value: Any, kind: type) -> list[Any]:
    if value is None:
        return []
    if not isinstance(value, list) or any(type(item) is not kind for item in value):
        raise Malformed("a lesson has a field of the wrong kind")
    return value


def _texts(value: Any) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, map(_text, _items(value, str)))))


def _text(value: Any) -> str:
    if value is not None and not isinstance(value, str):
        raise Malformed("a lesson has a field of the wrong kind")
    return " ".join("".join(c if c.isprintable() or c in "\u200c\u200d" else " " for c in value or "").split())
