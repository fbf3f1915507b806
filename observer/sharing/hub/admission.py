"""Decides what of a push enters a log, and in whose name.

A write is its token's, whatever it claims. The one exception is a revision that this hub has sealed before, which
anyone with the right to write may hand back unchanged after a restore.
"""

import hmac
import json
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from observer.records import codec
from observer.records.observations import Closure, Revision
from observer.sharing import exchange
from observer.sharing.hub.tokens import Caller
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


def admit(offers: Sequence[Received], standing: Standing, caller: Caller, log: str) -> Iterator[Admitted]:
    """Leaves out what the log of that name has, or has erased."""
    person = caller.access.person
    for entry, subject, revision, _ in offers:
        erasures = {(Kind.FORGOTTEN, subject), (Kind.RETRACTED, entry.uid)}
        if (entry.kind, entry.uid) in standing.entries or (entry.body and not erasures.isdisjoint(standing.entries)):
            continue
        author = standing.authors.get(subject, person)
        if entry.if_own and standing.authors.get(subject) != person:
            continue
        if revision:
            claimed = entry.seal.encode()
            is_sealed = claimed and hmac.compare_digest(claimed, _sealed(entry, revision, caller, log).seal.encode())
            if claimed and not is_sealed and revision.signer.author != person:
                continue  # it was handed back changed, and its author can still send it
            revision = revision if is_sealed else _signed(revision, standing, person)
            author, standing.closures[revision.uid] = revision.state.author, revision.state.closure
            entry = _sealed(entry, revision, caller, log)
        standing.entries.add((entry.kind, entry.uid))
        if entry.body:
            standing.authors.setdefault(subject, author)
        yield Admitted(entry.kind, entry.uid, subject, author, codec.dumps(replace(entry, if_own=False)))


def _signed(revision: Revision, standing: Standing, person: str) -> Revision:
    state, closure = revision.state, revision.state.closure
    if closure:
        earlier = standing.closures.get(revision.parent)
        is_same = earlier is not None and replace(closure, author=earlier.author) == earlier
        closure = earlier if is_same else replace(closure, author=person)
    # A date in the future would keep it first in every teammate's lists.
    state = replace(state, valid_from=min(state.valid_from, time.time() + CLOCK_SKEW_SECONDS), closure=closure)
    return replace(
        revision,
        signer=replace(revision.signer, author=person),
        state=replace(state, author=standing.authors.get(state.uid, person)),
    )


def _sealed(entry: Entry, revision: Revision, caller: Caller, log: str) -> Entry:
    body = exchange.plain_revision(revision)
    text = json.dumps([log, entry.weight, body], sort_keys=True)
    return replace(entry, body=body, seal=hmac.new(caller.secret.encode(), text.encode(), "sha256").hexdigest()[:32])
