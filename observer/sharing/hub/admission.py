"""Decides what of a push enters a log, and in whose name. Values in, values out.

Everything is checked and redacted again. A write is its token's, whatever it claims; the one exception is a revision
that this hub has sealed before, which anyone with the right to write may hand back unchanged after a restore.
"""

import hashlib
import hmac
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from observer.capture.redact import redact
from observer.records import codec
from observer.records.codec import Json
from observer.records.observations import Closure, Revision
from observer.sharing import exchange
from observer.sharing.checking import MalformedError, checked
from observer.sharing.sync import protocol
from observer.sharing.sync.protocol import Entry, Kind, Refusal

CLOCK_SKEW_SECONDS = 3600


class Offer(NamedTuple):
    """A well-formed entry."""

    entry: Entry
    subject: str
    revision: Revision | None = None


class Admitted(NamedTuple):
    kind: Kind
    uid: str
    subject: str
    author: str
    text: str


@dataclass(slots=True)
class Standing:
    """What the log already has about the offers."""

    entries: set[tuple[str, str]] = field(default_factory=set)  # kind and uid
    authors: dict[str, str] = field(default_factory=dict)  # by subject
    closures: dict[str, Closure | None] = field(default_factory=dict)  # by revision


@dataclass(frozen=True, slots=True)
class Writer:
    person: str
    log: str  # its name
    now: float
    secret: str = field(repr=False)


def check(entries: Sequence[Any], *, is_personal: bool) -> tuple[list[Offer], list[Refusal]]:
    offers, refused = [], []
    for number, plain in enumerate(entries):
        try:
            offers.append(_offer(checked(Entry, plain, "entry"), is_personal))
        except MalformedError as error:
            refused.append(Refusal(number=number, cause=str(error)))
    return offers, refused


def admit(offers: Sequence[Offer], standing: Standing, writer: Writer) -> Iterator[Admitted]:
    """Leaves out what the log has, or has erased."""
    for entry, subject, revision in offers:
        erasures = {(Kind.FORGOTTEN, subject), (Kind.RETRACTED, entry.uid)}
        if (entry.kind, entry.uid) in standing.entries or (entry.body and not erasures.isdisjoint(standing.entries)):
            continue
        author = standing.authors.get(subject, writer.person)
        if entry.if_own and standing.authors.get(subject) != writer.person:
            continue
        if revision:
            if (revision := _signed(entry, revision, standing, writer)) is None:
                continue
            author, standing.closures[revision.uid] = revision.state.author, revision.state.closure
            body = _body(revision)
            entry = replace(entry, body=body, seal=_seal(writer, body, entry))
        standing.entries.add((entry.kind, entry.uid))
        if entry.body:
            standing.authors.setdefault(subject, author)
        yield Admitted(entry.kind, entry.uid, subject, author, codec.dumps(replace(entry, if_own=False)))


def _offer(entry: Entry, is_personal: bool) -> Offer:
    if entry.kind is Kind.REVISION:
        if entry.body is None:
            raise MalformedError(f"its body is missing, or was larger than {exchange.MAX_RECORD_BYTES:,} bytes")
        revision = protocol.read_revision(entry)
        return Offer(replace(entry, if_own=False), revision.state.uid, revision)
    if entry.kind is not Kind.SESSION:
        return Offer(Entry(kind=entry.kind, uid=entry.uid, if_own=entry.if_own), entry.uid)
    if not is_personal:
        raise MalformedError("a project's log holds no session records")
    record, session, passages = protocol.read_session(entry)
    record = replace(
        record,
        path=redact(record.path),
        record=exchange.encode_session(session),
        passages=tuple(map(codec.to_plain, passages)),
    )
    if len(codec.dumps(record).encode()) > protocol.PAGE_BYTES:
        raise MalformedError(f"it is larger than {protocol.PAGE_BYTES:,} bytes")
    return Offer(Entry(kind=entry.kind, uid=entry.uid, body=codec.to_plain(record)), record.uid)


def _signed(entry: Entry, revision: Revision, standing: Standing, writer: Writer) -> Revision | None:
    """None for another person's revision that was handed back changed: its author can still send it."""
    if entry.seal:
        if hmac.compare_digest(entry.seal.encode(), _seal(writer, _body(revision), entry).encode()):
            return revision
        if revision.signer.author != writer.person:
            return None
    state, closure = revision.state, revision.state.closure
    if closure:
        earlier = standing.closures.get(revision.parent)
        is_same = earlier is not None and replace(closure, author=earlier.author) == earlier
        closure = earlier if is_same else replace(closure, author=writer.person)
    # A date in the future would keep it first in every teammate's lists.
    state = replace(state, valid_from=min(state.valid_from, writer.now + CLOCK_SKEW_SECONDS), closure=closure)
    return replace(
        revision,
        signer=replace(revision.signer, author=writer.person),
        state=replace(state, author=standing.authors.get(state.uid, writer.person)),
    )


def _body(revision: Revision) -> Json:
    body: Json = codec.to_plain(revision)
    del body["state"]["project_id"]
    return body


def _seal(writer: Writer, body: Json, entry: Entry) -> str:
    text = json.dumps([writer.log, entry.weight, body], sort_keys=True)
    return hmac.new(writer.secret.encode(), text.encode(), hashlib.sha256).hexdigest()[:32]
