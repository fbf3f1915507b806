"""Decides what of a push enters a log, and in whose name. Values in, values out.

A write is its token's, whatever it claims. The one exception is a revision that this hub has sealed before, which
anyone with the right to write may hand back unchanged after a restore.
"""

import hashlib
import hmac
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from observer.records import codec
from observer.records.codec import Json
from observer.records.observations import Closure, Revision
from observer.sharing import exchange
from observer.sharing.sync.protocol import Entry, Kind, Received

CLOCK_SKEW_SECONDS = 3600


class Admitted(NamedTuple):
    kind: Kind
    uid: str
    subject: str
    author: str
    text: str


@dataclass(slots=True)
class Standing:
    """What the log already has about the offers."""

    entries: set[tuple[str, str]]  # kind and uid
    authors: dict[str, str]  # by subject
    closures: dict[str, Closure | None]  # by revision


@dataclass(frozen=True, slots=True)
class Writer:
    person: str
    log: str  # its name
    now: float
    secret: str = field(repr=False)


def admit(offers: Sequence[Received], standing: Standing, writer: Writer) -> Iterator[Admitted]:
    """Leaves out what the log has, or has erased."""
    for entry, subject, revision, _ in offers:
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
            body = exchange.plain_revision(revision)
            entry = replace(entry, body=body, seal=_seal(writer, body, entry))
        standing.entries.add((entry.kind, entry.uid))
        if entry.body:
            standing.authors.setdefault(subject, author)
        yield Admitted(entry.kind, entry.uid, subject, author, codec.dumps(replace(entry, if_own=False)))


def _signed(entry: Entry, revision: Revision, standing: Standing, writer: Writer) -> Revision | None:
    """None for another person's revision that was handed back changed: its author can still send it."""
    if entry.seal:
        if hmac.compare_digest(entry.seal.encode(), _seal(writer, exchange.plain_revision(revision), entry).encode()):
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


def _seal(writer: Writer, body: Json, entry: Entry) -> str:
    text = json.dumps([writer.log, entry.weight, body], sort_keys=True)
    return hmac.new(writer.secret.encode(), text.encode(), hashlib.sha256).hexdigest()[:32]
