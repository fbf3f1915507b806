"""What a hub and its clients say to each other. Both check all of it; neither trusts the other."""

import re
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from observer.records.observations import Observation, Revision, Source
from observer.records.sessions import Session
from observer.sharing import exchange
from observer.sharing.checking import MAX_NAME, MalformedError, checked
from observer.sharing.exchange import SharedPassage
from observer.store.writer import is_untrusted

MAX_ENTRIES = 1000  # in one request or answer
MAX_REQUEST_BYTES = 8_000_000
PAGE_BYTES = 2_000_000  # a push or a page ends with the entry that passes this
MAX_PASSAGES = 100

PERSONAL = ""  # where a project's name is expected: the log of the token's own person

ACCESS_PATH = "/v1/access"
PROJECT_LOG_PATH = "/v1/project/log"
PERSONAL_LOG_PATH = "/v1/personal/log"
AUDIT_PATH = "/v1/project/audit"
MEMBERS_PATH = "/v1/project/members"

TOKEN = re.compile(r"obh_[A-Za-z0-9_-]{43}")
NAME = re.compile(r"\w[\w.@+~/-]{0,199}", re.ASCII)  # of a project or a person
NAME_FORM = "up to 200 letters, digits and . _ - / @ + ~, starting with a letter or digit"


class Right(StrEnum):
    READER = "reader"
    WRITER = "writer"
    ADMIN = "admin"

    def includes(self, other: "Right") -> bool:
        order = list(Right)
        return order.index(self) >= order.index(other)


class Kind(StrEnum):
    REVISION = "revision"
    SESSION = "session"  # replaces the earlier record of that session
    FORGOTTEN = "forgotten"  # erases an observation or a session record, for ever
    RETRACTED = "retracted"  # erases one earlier revision, which quoted something forgotten


@dataclass(frozen=True, slots=True, kw_only=True)
class Entry:
    kind: Kind
    uid: str  # of the revision, of this version of a session record, or of what is erased
    body: Any = None
    weight: tuple[int, ...] = ()  # of a revision: see `convergence`
    seal: str = ""  # the hub's proof of who wrote a revision, so that anyone can hand it back after a restore
    if_own: bool = False  # forget it only if the token's person is its author


@dataclass(frozen=True, slots=True, kw_only=True)
class Push:
    version: int
    mark: str = ""
    entries: tuple[Any, ...]  # checked one by one, so that a bad one holds up no other


@dataclass(frozen=True, slots=True, kw_only=True)
class Refusal:
    number: int  # its place in the push
    cause: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Receipt:
    """Sent only once the push is committed."""

    mark: str
    accepted: int = 0
    refused: tuple[Refusal, ...] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class Page:
    entries: tuple[Any, ...]
    last: int  # what to ask for entries after
    more: bool
    mark: str  # names the log's newest entry, as "number:random stamp"


@dataclass(frozen=True, slots=True, kw_only=True)
class Grant:
    name: str  # a project's, or PERSONAL
    right: Right
    last: int
    mark: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Access:
    """What a token may do, and where each of its logs ends."""

    uid: str  # the hub's
    person: str
    expires_at: float
    grants: tuple[Grant, ...]

    def to(self, name: str) -> Grant | None:
        return next((grant for grant in self.grants if grant.name == name), None)


@dataclass(frozen=True, slots=True, kw_only=True)
class AuditLine:
    number: int
    at: float
    person: str  # empty for the operator
    token: str  # its id
    action: str
    project: str  # empty for a personal log, or if it is about none
    detail: str


@dataclass(frozen=True, slots=True, kw_only=True)
class SessionRecord:
    uid: str  # the same for every version of it
    path: str  # of its project, on its machine
    hub_project: str = ""
    record: Any
    passages: tuple[Any, ...] = ()


def travels(state: Observation) -> bool:
    """Each clone picks up the repository's observations itself, and what waits for review is not yet to be told."""
    return not (state.held or is_untrusted(state))


def read_revision(entry: Entry) -> Revision:
    """Checked and redacted."""
    revision = exchange.decode_revision(entry.body)
    if revision.uid != entry.uid or revision.parent == revision.uid:
        raise MalformedError("revision.uid must be its entry's, and not its parent's")
    if revision.state.held or revision.state.origin:
        raise MalformedError("a revision that is held or names an origin does not travel")
    if len(entry.weight) != len(Source):
        raise MalformedError(f"weight must be {len(Source)} numbers")
    return revision


def read_session(entry: Entry) -> tuple[SessionRecord, Session, list[SharedPassage]]:
    record = checked(SessionRecord, entry.body, "body")
    if len(record.passages) > MAX_PASSAGES:
        raise MalformedError(f"a session record has at most {MAX_PASSAGES} passages")
    if not (record.path.isprintable() and 0 < len(record.path) <= MAX_NAME):
        raise MalformedError(f"body.path must be one line of at most {MAX_NAME:,} characters")
    if record.hub_project and not NAME.fullmatch(record.hub_project):
        raise MalformedError(f"body.hub_project must be {NAME_FORM}")
    return record, exchange.decode_session(record.record), list(map(exchange.decode_passage, record.passages))
