"""Sends what the hub lacks. Nothing counts as sent before the hub has committed it, and sending twice does no harm."""

import asyncio
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from observer.recall import told
from observer.records import codec
from observer.records.observations import Revision
from observer.records.sessions import Session
from observer.sharing import exchange
from observer.sharing.sync import protocol
from observer.sharing.sync.channel import Channel
from observer.sharing.sync.protocol import MAX_PASSAGES, Entry, Kind, SessionRecord
from observer.store import changes, convergence, sessions, sync, transfer
from observer.store.sync import FORGOTTEN_IF_OWN, Known
from observer.store.transfer import SharedPassage

CHANGES_AT_ONCE = 500
SESSIONS_AT_ONCE = 10
PASSAGE_CHARACTERS = 1500


async def push_observations(channel: Channel) -> None:
    sql = channel.db.read
    latest = await changes.latest(sql)
    while (log := channel.log).pushed < latest:
        until = min(log.pushed + CHANGES_AT_ONCE, latest)
        histories = await sync.revised(sql, log, until)
        known = await sync.known(sql, log.id, Kind.REVISION, (each.uid for history in histories for each in history))
        entries = await asyncio.to_thread(list, _unsent_revisions(histories, known))
        await _send(channel, entries)
        async with channel.write() as tx:
            await sync.record(tx, log.id, Kind.REVISION, {entry.uid: Known(True, entry.weight) for entry in entries})
            await sync.queue_erasures(tx, log)
            await sync.set_pushed(tx, log, until)


async def push_erasures(channel: Channel) -> None:
    """After the observations, so that the revisions which replace the retracted ones are there first."""
    for kind in (Kind.FORGOTTEN, FORGOTTEN_IF_OWN, Kind.RETRACTED):
        if_own = kind == FORGOTTEN_IF_OWN
        while keys := await sync.unsent(channel.db.read, channel.log.id, kind, protocol.MAX_ENTRIES):
            entries = [Entry(kind=Kind.FORGOTTEN if if_own else Kind(kind), uid=key, if_own=if_own) for key in keys]
            await _send(channel, entries)
            async with channel.write() as tx:
                await sync.record(tx, channel.log.id, kind, dict.fromkeys(keys, Known(True)))


async def push_sessions(channel: Channel, names: Mapping[int, str]) -> None:
    """`names` has the projects whose records travel, each with the name that it is joined by, if any."""
    while await sync.unsent_sessions(channel.db.read, names, 1):
        versions, read = [], []
        async with channel.write() as tx:
            unsent = await sessions.get(tx, await sync.unsent_sessions(tx, names, SESSIONS_AT_ONCE))
            # What waits for review does not travel, so the other machine could not leave it out.
            for session in await told.sessions(tx, unsent):
                subject = codec.digest(session.agent, session.id, session.machine, session.project, session.started_at)
                versions.append(await sync.share_session(tx, subject, session.row, names[session.project_id]))
                read.append((*versions[-1], session, await transfer.passages(tx, session.row)))
        await _send(channel, [await asyncio.to_thread(_session_entry, *each, names) for each in read])
        async with channel.write() as tx:
            await sync.set_sessions_sent(tx, versions)


def _unsent_revisions(histories: Sequence[Sequence[Revision]], known: Mapping[str, Known]) -> Iterator[Entry]:
    fixed = {uid: each.weight for uid, each in known.items()}
    for history in histories:
        weights = convergence.weigh(history, fixed)
        for revision in history:
            uid, before = revision.uid, known.get(revision.uid, Known(False))
            # One that came from the hub goes back as it came, even if it is held here.
            if not before.sent and (uid in known or protocol.travels(revision.state)):
                body = exchange.encode_revision(replace(revision, state=replace(revision.state, origin="", held=False)))
                yield Entry(kind=Kind.REVISION, uid=uid, body=body, weight=weights[uid], seal=before.seal)


def _session_entry(
    subject: str, version: int, session: Session, said: list[SharedPassage], names: Mapping[int, str]
) -> Entry:
    """The summary, and enough prompts and answers to be found by."""
    said = sorted(said, key=lambda passage: passage.at)
    if len(said) > MAX_PASSAGES:
        said = said[: MAX_PASSAGES // 2] + said[-MAX_PASSAGES // 2 :]
    redacted = map(exchange.redacted_passage, said)
    record = SessionRecord(
        uid=subject,
        path=session.project,
        hub_project=names[session.project_id],
        record=exchange.encode_session(session),
        passages=tuple(replace(passage, text=passage.text[:PASSAGE_CHARACTERS]) for passage in redacted),
    )
    return Entry(kind=Kind.SESSION, uid=codec.digest(version, codec.dumps(record)), body=record)


async def _send(channel: Channel, entries: Sequence[Entry]) -> None:
    while entries:
        texts = list(_one_push(entries))
        receipt = await channel.remote.push(channel.log.name, texts, channel.log.mark)
        async with channel.write() as tx:
            await sync.set_mark(tx, channel.log.id, receipt.mark)
        channel.outcome.pushed += receipt.accepted
        for refusal in receipt.refused:
            if refusal.number < len(texts):
                cause = "".join(filter(str.isprintable, refusal.cause[:200]))
                channel.outcome.skipped.append(f"The hub did not take {_named(entries[refusal.number])}: {cause}.")
        entries = entries[len(texts) :]


def _one_push(entries: Sequence[Entry]) -> Iterator[str]:
    """The JSON texts of the first entries. One that is too large goes without its body, for the hub to refuse."""
    size = 0
    for entry in entries[: protocol.MAX_ENTRIES]:
        text = codec.dumps(entry)
        length = len(text.encode())
        yield text if length <= protocol.PAGE_BYTES else codec.dumps(replace(entry, body=None))
        size += length
        if size >= protocol.PAGE_BYTES:
            return


def _named(entry: Entry) -> str:
    if entry.kind is Kind.REVISION:
        return f"a revision of observation {entry.body['state']['uid']}"
    return f"session {entry.body.record['id']}" if entry.kind is Kind.SESSION else f"the erasure of {entry.uid}"
