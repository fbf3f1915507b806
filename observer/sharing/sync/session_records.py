"""Session records between one person's machines: the summary, and enough prompts and answers to be found by."""

from collections.abc import Sequence
from dataclasses import replace

from observer.recall import told
from observer.records import codec
from observer.records.sessions import Session
from observer.sharing import exchange
from observer.sharing.exchange import SharedPassage
from observer.sharing.sync.protocol import MAX_PASSAGES, Entry, Kind, SessionRecord
from observer.store import changes, erase, index, local_tombstones, projects, sessions, sync, transfer
from observer.store.sql import Sql
from observer.store.sync import Log, SharedSession

PASSAGE_CHARACTERS = 1500


async def read_out(tx: Sql, row: int, hub_project: str) -> tuple[SharedSession, Session, list[SharedPassage]]:
    """Names the session in the personal log, and reads the version that is to be sent."""
    # What waits for review does not travel, so the other machine could not leave it out.
    (session,) = await told.sessions(tx, await sessions.get(tx, [row]))
    subject = codec.digest(session.agent, session.id, session.machine, session.project, session.started_at)
    shared = await sync.share_session(tx, subject, row, hub_project)
    said = [SharedPassage(uid, at, text) for _, uid, at, text in await sync.passages(tx, row)]
    if len(said) > MAX_PASSAGES:
        said = said[: MAX_PASSAGES // 2] + said[-MAX_PASSAGES // 2 :]
    return shared, session, said


def to_entry(shared: SharedSession, session: Session, said: Sequence[SharedPassage], hub_project: str) -> Entry:
    passages = map(exchange.encode_passage, said)
    body = codec.to_plain(
        SessionRecord(
            uid=shared.subject,
            path=session.project,
            hub_project=hub_project,
            record=exchange.encode_session(session),
            passages=tuple(passage | {"text": passage["text"][:PASSAGE_CHARACTERS]} for passage in passages),
        )
    )
    return Entry(kind=Kind.SESSION, uid=codec.digest(shared.version, codec.dumps(body)), body=body)


async def take(tx: Sql, log: Log, record: SessionRecord, session: Session, said: Sequence[SharedPassage]) -> bool:
    """False if the session was forgotten, or the record here is first-hand or newer."""
    if await sync.known(tx, log.id, Kind.FORGOTTEN, [record.uid]):
        return False
    if any([await transfer.was_captured(tx, part.row) for part in await sessions.parts(tx, session.agent, session.id)]):
        return False
    earlier = next(iter(await sessions.get(tx, await sync.session_rows(tx, [record.uid]))), None)
    if earlier and earlier.last_at > session.last_at:
        return False
    stand_in = f"{session.machine}:{record.path}"
    project_id = earlier.project_id if earlier else await _project_id(tx, record.hub_project, stand_in)
    ran_in = [stand_in, record.path, session.cwd]
    if session.started_at <= await local_tombstones.forgotten_until(tx, project_id, session.id, ran_in):
        return False
    session = replace(session, project_id=project_id or (await projects.create(tx, stand_in, "folder")).id)
    session = replace(session, row=await sessions.save(tx, session))
    await sync.share_session(tx, record.uid, session.row, record.hub_project)
    await changes.log(tx, "session", session.row, session.project_id, session.id)

    wanted = {passage.event for passage in said}
    wanted -= set(await changes.forgotten(tx, "event", wanted))
    if dropped := [number for number, uid, _, _ in await sync.passages(tx, session.row) if uid not in wanted]:
        await erase.drop_passages(tx, dropped)
        if len(said) < MAX_PASSAGES:  # so they were forgotten, not crowded out
            await index.scrub(tx)
    for passage in said:
        if passage.event in wanted:
            await sessions.add_passage(tx, session, passage.event, passage.at, passage.text)
    return True


async def _project_id(sql: Sql, hub_project: str, stand_in: str) -> int | None:
    """The clone that is joined by that name, or else the stand-in, if there is one yet."""
    for log in await sync.logs(sql):
        if log.name and log.name == hub_project:
            return log.project_id
    known = await projects.at_nearest(sql, [stand_in], ("folder",))
    return known[0].id if known else None
