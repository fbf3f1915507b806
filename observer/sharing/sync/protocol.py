"""What a hub and its clients say to each other. Both check all of it; neither trusts the other."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any, NamedTuple

from observer.capture.redact import redact
from observer.records import codec
from observer.records.observations import Observation, Revision, Source
from observer.records.sessions import Session
from observer.sharing import exchange
from observer.sharing.checking import MAX_NAME, MalformedError, checked
from observer.store.transfer import SharedPassage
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
    entries: tuple[Any, ...]  # for `read_entries`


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


@dataclass(frozen=True, slots=True)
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
    record: Any  # the session, as `exchange` encodes it
    passages: tuple[SharedPassage, ...] = ()


class Received(NamedTuple):
    """A well-formed entry, with what its body holds, redacted."""

    entry: Entry
    subject: str  # the uid of the observation or session record, or of what is erased
    revision: Revision | None = None
    session: Session | None = None  # with it, the entry's body is a SessionRecord


def travels(state: Observation) -> bool:
    """Each clone picks up the repository's observations itself, and what waits for review is not yet to be told."""
    return not (state.held or is_untrusted(state))


def read_entries(entries: Sequence[Any], *, is_personal: bool) -> tuple[list[Received], list[Refusal]]:
    """One by one, so that a bad entry holds up no other."""
    received, refused = [], []
    for number, plain in enumerate(entries):
        try:
            entry = checked(Entry, plain, "entry")
            if entry.kind is Kind.REVISION:
                received.append(_read_revision(entry))
            elif entry.kind is not Kind.SESSION:
                received.append(Received(Entry(kind=entry.kind, uid=entry.uid, if_own=entry.if_own), entry.uid))
            elif is_personal:
                received.append(_read_session(entry))
            else:
                raise MalformedError("a project's log holds no session records")
        except MalformedError as error:
            refused.append(Refusal(number=number, cause=str(error)))
    return received, refused


def _read_revision(entry: Entry) -> Received:
    if entry.body is None:
        raise MalformedError(f"its body is missing, or was larger than {exchange.MAX_RECORD_BYTES:,} bytes")
    revision = exchange.decode_revision(entry.body)
    if revision.uid != entry.uid or revision.parent == revision.uid:
        raise MalformedError("revision.uid must be its entry's, and not its parent's")
    if revision.state.held or revision.state.origin:
        raise MalformedError("a revision that is held or names an origin does not travel")
    if len(entry.weight) != len(Source):
        raise MalformedError(f"weight must be {len(Source)} numbers")
    return Received(replace(entry, if_own=False), revision.state.uid, revision)


def _read_session(entry: Entry) -> Received:
    record = checked(SessionRecord, entry.body, "body")
    if len(record.passages) > MAX_PASSAGES:
        raise MalformedError(f"a session record has at most {MAX_PASSAGES} passages")
    if not (record.path.isprintable() and 0 < len(record.path) <= MAX_NAME):
        raise MalformedError(f"body.path must be one line of at most {MAX_NAME:,} characters")
    if record.hub_project and not NAME.fullmatch(record.hub_project):
        raise MalformedError(f"body.hub_project must be {NAME_FORM}")
    session, passages = exchange.decode_session(record.record), tuple(map(exchange.redacted_passage, record.passages))
    record = replace(record, path=redact(record.path), record=exchange.encode_session(session), passages=passages)
    if len(codec.dumps(record).encode()) > PAGE_BYTES:
        raise MalformedError(f"it is larger than {PAGE_BYTES:,} bytes")
    return Received(Entry(kind=entry.kind, uid=entry.uid, body=record), record.uid, session=session)
