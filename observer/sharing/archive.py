"""The lines of an export. Each is a JSON object with a `kind`; the first names the format and the last the count."""

from dataclasses import dataclass
from typing import Any

FORMAT = "observer-export"


@dataclass(frozen=True, slots=True, kw_only=True)
class Alias:
    path: str
    kind: str


@dataclass(frozen=True, slots=True, kw_only=True)
class ProjectLine:
    uid: str
    path: str
    remote: str = ""
    aliases: tuple[Alias, ...] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class ObservationLine:
    project: str | None  # the uid of a project on an earlier line; None if global
    current: str  # the uid of one of the revisions
    uses: int = 0
    revisions: tuple[Any, ...]  # oldest first, as `exchange` encodes them


@dataclass(frozen=True, slots=True, kw_only=True)
class SessionLine:
    project: str
    session: Any
    passages: tuple[Any, ...] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class ForgottenLine:
    what: str  # a kind of tombstone
    id: str
    at: float
    path: str = ""  # of the one project in which a session is forgotten, or of a project that is forgotten by its path
