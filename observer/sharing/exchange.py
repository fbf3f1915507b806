"""The form in which revisions and session records travel between stores. Both directions redact.

Decoding trusts nothing, and raises `MalformedError`. Nothing that is local to a store (ids, project, uses) travels.
Whatever carries these records names `VERSION` once, and has `check_version` look at it.
"""

import json
import re
from dataclasses import replace
from typing import Any

from observer.capture.redact import D, redact, redact_draft
from observer.records.codec import Json, to_plain
from observer.records.observations import Draft, Observation, Revision
from observer.records.sessions import Session
from observer.sharing.checking import MAX_NAME, MalformedError, checked
from observer.store.transfer import SharedPassage

VERSION = 1
EXPORT_FORMAT = "observer-export"  # what an export calls itself in its first line
MAX_RECORD_BYTES = 1_000_000

_LEAVES = re.compile(r"^(?:[/\\]|~[\w.-]*(?:[/\\]|$)|[A-Za-z]:)|(?:^|[/\\])\.\.(?:[/\\]|$)|[\x00-\x1f]")


def check_version(version: Any) -> None:
    if type(version) is not int or version < 1:
        raise MalformedError("it names no format version")
    if version > VERSION:
        raise MalformedError(f"it has format version {version}, which needs a newer observer")


def encode_revision(revision: Revision, *, outside_paths: bool = False) -> Json:
    """Paths outside the repository mean nothing to others and are left out, unless `outside_paths` keeps them."""
    state = revision.state if outside_paths else confined(revision.state)
    return plain_revision(_redacted_revision(replace(revision, state=state)))


def plain_revision(revision: Revision) -> Json:
    """For one that was decoded, and so is redacted already."""
    plain: Json = to_plain(revision)
    del plain["state"]["project_id"]
    return plain


def decode_revision(plain: Any, *, outside_paths: bool = False) -> Revision:
    """A path that leaves the repository is refused, unless `outside_paths` allows it."""
    if isinstance(plain, dict) and isinstance(plain.get("state"), dict):
        plain = plain | {"state": plain["state"] | {"project_id": None}}
    revision = checked(Revision, plain, "revision")
    _check_size(revision, "revision")
    if not outside_paths:
        check_paths(revision.state)
    return _redacted_revision(revision)


def encode_session(session: Session) -> Json:
    plain: Json = to_plain(redacted_session(replace(session, row=0, project="")))
    del plain["project_id"]
    return plain


def decode_session(plain: Any) -> Session:
    local = {"project_id": 0, "row": 0, "project": ""}
    session = checked(Session, plain | local if isinstance(plain, dict) else plain, "session")
    _check_size(session, "session")
    return redacted_session(session)


def redacted_passage(passage: SharedPassage) -> SharedPassage:
    return replace(passage, text=redact(passage.text))


def is_inside(path: str) -> bool:
    """Whether a path, by its spelling, stays in the repository on every system."""
    return 0 < len(path) <= MAX_NAME and not _LEAVES.search(path)


def confined(draft: D) -> D:
    """Without the files, citations and edits that lie outside the repository."""
    return replace(
        draft,
        files=tuple(filter(is_inside, draft.files)),
        citations=tuple(cited for cited in draft.citations if is_inside(cited.path)),
        undone=tuple(edit for edit in draft.undone if is_inside(edit.path)),
    )


def check_paths(draft: Draft) -> None:
    kept = confined(draft)
    for name in ("files", "citations", "undone"):
        if getattr(kept, name) != getattr(draft, name):
            raise MalformedError(f"a path in {name} is empty or leaves the repository")


def redacted(observation: Observation) -> Observation:
    closure = observation.closure
    return replace(
        redact_draft(observation),
        branch=redact(observation.branch),
        closure=closure and replace(closure, reason=redact(closure.reason)),
    )


def redacted_session(session: Session) -> Session:
    return replace(
        session,
        branch=redact(session.branch),
        cwd=redact(session.cwd),
        resume=redact(session.resume),
        summary=session.summary.reworded(redact),
    )


def _redacted_revision(revision: Revision) -> Revision:
    return replace(revision, note=redact(revision.note), state=redacted(revision.state.portable()))


def _check_size(record: Revision | Session, name: str) -> None:
    if len(json.dumps(to_plain(record), ensure_ascii=False).encode()) > MAX_RECORD_BYTES:
        raise MalformedError(f"{name} is larger than {MAX_RECORD_BYTES:,} bytes")
