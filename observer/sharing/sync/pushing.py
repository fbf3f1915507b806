"""Sends what the hub lacks. Nothing counts as sent before the hub has committed it, and sending twice does no harm."""

import asyncio
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass, replace

from observer.records import codec
from observer.records.observations import Revision
from observer.sharing import exchange
from observer.sharing.sync import protocol, session_records
from observer.sharing.sync.outcome import Outcome
from observer.sharing.sync.protocol import Entry, Kind
from observer.sharing.sync.remote import Remote
from observer.store import changes, convergence, sync
from observer.store.database import Database
from observer.store.sql import Sql
from observer.store.sync import FORGOTTEN_IF_OWN, Known, Log

CHANGES_AT_ONCE = 500
SESSIONS_AT_ONCE = 10


@dataclass(slots=True)
class Pusher:
    db: Database
    remote: Remote
    log: Log
    outcome: Outcome

    async def observations(self) -> None:
        latest = await changes.latest(self.db.read)
        while self.log.pushed < latest:
            until = min(self.log.pushed + CHANGES_AT_ONCE, latest)
            revised = await sync.revised(self.db.read, self.log, until)
            histories = await sync.histories(self.db.read, self.log.project_id, revised)
            uids = (revision.uid for history in histories for revision in history)
            known = await sync.known(self.db.read, self.log.id, Kind.REVISION, uids)
            entries = await asyncio.to_thread(_unsent_revisions, histories, known) if histories else []
            async for batch, mark in self._send(entries):
                async with self.db.write() as tx:
                    await self._record(tx, Kind.REVISION, batch, mark)
            async with self.db.write() as tx:
                if await sync.log(tx, self.log.id) is None:  # it was left meanwhile
                    return
                await sync.queue_erasures(tx, self.log)
                await sync.set_pushed(tx, self.log, until)
            self.log = replace(self.log, pushed=until)

    async def erasures(self) -> None:
        """After `lessons`, so that the revisions which replace the retracted ones are there first."""
        for kind in (Kind.FORGOTTEN, FORGOTTEN_IF_OWN, Kind.RETRACTED):
            if_own = kind == FORGOTTEN_IF_OWN
            while keys := await sync.unsent(self.db.read, self.log.id, kind, protocol.MAX_ENTRIES):
                entries = [Entry(kind=Kind.FORGOTTEN if if_own else Kind(kind), uid=key, if_own=if_own) for key in keys]
                async for batch, mark in self._send(entries):
                    async with self.db.write() as tx:
                        await self._record(tx, kind, batch, mark)

    async def sessions(self, names: Mapping[int, str]) -> None:
        """`names` has the projects whose records travel, each with the name that it is joined by, if any."""
        for project_id in await sync.with_unsent_sessions(self.db.read, names):
            name = names[project_id]
            while True:
                async with self.db.write() as tx:
                    rows = await sync.unsent_sessions(tx, project_id, SESSIONS_AT_ONCE)
                    read = [await session_records.read_out(tx, row, name) for row in rows]
                entries = [await asyncio.to_thread(session_records.to_entry, *each, name) for each in read]
                versions = {entry.uid: shared for entry, (shared, _, _) in zip(entries, read, strict=True)}
                async for batch, mark in self._send(entries):
                    async with self.db.write() as tx:
                        await sync.set_sessions_sent(tx, (versions[entry.uid] for entry in batch))
                        await sync.set_mark(tx, self.log.id, mark)
                if len(rows) < SESSIONS_AT_ONCE:
                    break

    async def _send(self, entries: Sequence[Entry]) -> AsyncIterator[tuple[Sequence[Entry], str]]:
        """Yields each batch once the hub has settled it, with the log's new mark."""
        start = 0
        while start < len(entries):
            texts: list[str] = []
            end, size = start, 0
            while end < len(entries) and len(texts) < protocol.MAX_ENTRIES and size < protocol.PAGE_BYTES:
                text = codec.dumps(entries[end])
                if (length := len(text.encode())) > protocol.PAGE_BYTES:
                    text = codec.dumps(replace(entries[end], body=None))  # for the hub to refuse, like any bad entry
                texts.append(text)
                end, size = end + 1, size + length
            receipt = await self.remote.push(self.log.name, texts, self.log.mark)
            self.log = replace(self.log, mark=receipt.mark)
            self.outcome.pushed += receipt.accepted
            batch = entries[start:end]
            for refusal in receipt.refused:
                if refusal.number < len(batch):
                    cause = "".join(filter(str.isprintable, refusal.cause[:200]))
                    self.outcome.skipped.append(f"The hub did not take {_named(batch[refusal.number])}: {cause}.")
            yield batch, receipt.mark
            start = end

    async def _record(self, tx: Sql, kind: str, batch: Sequence[Entry], mark: str) -> None:
        await sync.record(tx, self.log.id, kind, {entry.uid: Known(True, entry.weight) for entry in batch})
        await sync.set_mark(tx, self.log.id, mark)


def _unsent_revisions(histories: Sequence[Sequence[Revision]], known: Mapping[str, Known]) -> list[Entry]:
    entries = []
    fixed = {uid: each.weight for uid, each in known.items()}
    for history in histories:
        weights = convergence.weigh(history, fixed)
        for revision in history:
            before = known.get(revision.uid, Known(False))
            # One that came from the hub goes back as it came, even if it is held here.
            if not before.sent and (revision.uid in known or protocol.travels(revision.state)):
                state = replace(revision.state, origin="", held=False)
                body = exchange.encode_revision(replace(revision, state=state))
                entries.append(
                    Entry(
                        kind=Kind.REVISION, uid=revision.uid, body=body, weight=weights[revision.uid], seal=before.seal
                    )
                )
    return entries


def _named(entry: Entry) -> str:
    if entry.kind is Kind.REVISION:
        return f"a revision of observation {entry.body['state']['uid']}"
    return f"session {entry.body['record']['id']}" if entry.kind is Kind.SESSION else f"the erasure of {entry.uid}"
