"""The ordered logs. A reader never skips an entry, however late it commits, and what was erased is never taken back.

Entries are numbered under the lock on their log's row, which is held until the commit: whoever sees one number sees
all below it.
"""

import asyncio
import json
import secrets
from collections.abc import Sequence

from observer.records import codec
from observer.records.observations import Closure
from observer.records.problems import ConflictError
from observer.sharing.hub import admission, audit
from observer.sharing.hub.admission import Admitted, Standing
from observer.sharing.hub.database import Postgres
from observer.sharing.hub.tokens import Caller
from observer.sharing.sync import protocol
from observer.sharing.sync.protocol import Kind, Page, Received


async def read(postgres: Postgres, log_id: int, after: int, mark: str) -> Page:
    """The page's entries are JSON texts."""
    async with postgres.transaction():
        await _check_mark(postgres, log_id, mark)
        ((last, newest),) = await postgres.rows("SELECT last, mark FROM logs WHERE id = %s", log_id)
        if after > last:
            raise _restored()
        rows = await postgres.rows(
            """SELECT number, entry FROM (
                   SELECT number, entry, sum(octet_length(entry)) OVER (ORDER BY number) - octet_length(entry) AS before
                   FROM entries WHERE log_id = %s AND number > %s AND number <= %s AND entry NOTNULL
                   ORDER BY number LIMIT %s) page
               WHERE before < %s ORDER BY number""",
            *(log_id, after, last, protocol.MAX_ENTRIES, protocol.PAGE_BYTES),
        )
    reached = rows[-1][0] if rows else last
    return Page(entries=tuple(entry for _, entry in rows), last=reached, more=reached < last, mark=newest)


async def append(
    postgres: Postgres, caller: Caller, name: str, offers: Sequence[Received], mark: str
) -> tuple[int, str]:
    """Returns, once they are committed, how many entries were new and the log's mark."""
    log_id = caller.log_ids[name]
    async with postgres.writing():
        ((last, newest),) = await postgres.rows("SELECT last, mark FROM logs WHERE id = %s FOR NO KEY UPDATE", log_id)
        if mark != newest:
            await _check_mark(postgres, log_id, mark)
        standing = await _standing(postgres, log_id, offers)
        admitted = await asyncio.to_thread(list, admission.admit(offers, standing, caller, name))
        if not admitted:
            return 0, newest
        stamp = secrets.token_hex(8)
        await postgres.execute(
            """INSERT INTO entries SELECT %s, %s + place, %s, kind, uid, subject, author, entry
               FROM unnest(%b::text[], %b::text[], %b::text[], %b::text[], %b::text[])
               WITH ORDINALITY AS new (kind, uid, subject, author, entry, place)""",
            (log_id, last, stamp, *([str(value) for value in column] for column in zip(*admitted, strict=True))),
        )
        await _erase(postgres, log_id, admitted)
        last += len(admitted)
        await postgres.execute("UPDATE logs SET last = %s, mark = %s WHERE id = %s", (last, f"{last}:{stamp}", log_id))
        actions = [(each.kind.value, " ".join(dict.fromkeys((each.subject, each.uid)))) for each in admitted]
        await audit.record(postgres, actions, log_id, caller.access.person, caller.token_id)
    return len(admitted), f"{last}:{stamp}"


async def _check_mark(postgres: Postgres, log_id: int, mark: str) -> None:
    number, _, stamp = mark.partition(":")
    query = "SELECT 1 FROM entries WHERE log_id = %s AND number = %s AND stamp = %s"
    if mark and not await postgres.rows(query, log_id, int(number), stamp):
        raise _restored()


def _restored() -> ConflictError:
    return ConflictError("This log lacks an entry that the client has seen, as after a restore. Sync from its start.")


async def _standing(postgres: Postgres, log_id: int, offers: Sequence[Received]) -> Standing:
    subjects = list({offer.subject for offer in offers})
    uids = [*subjects, *(offer.entry.uid for offer in offers)]
    parents = [offer.revision.parent for offer in offers if offer.revision and offer.revision.state.closure]
    # LATERAL with a LIMIT makes each a look-up by index, also before the planner has statistics.
    known = await postgres.rows(
        """SELECT e.kind, e.uid, CASE WHEN e.kind = 'revision' AND e.uid = ANY(%s) THEN e.entry END
           FROM unnest(%s::text[]) wanted,
           LATERAL (SELECT * FROM entries WHERE log_id = %s AND uid = wanted LIMIT 4) e""",
        *(parents, list({*uids, *parents}), log_id),
    )
    authors = await postgres.rows(
        """SELECT wanted, e.author FROM unnest(%s::text[]) wanted, LATERAL (
               SELECT author FROM entries WHERE log_id = %s AND subject = wanted AND kind IN ('revision', 'session')
               ORDER BY subject, number LIMIT 1) e""",
        *(subjects, log_id),
    )
    closures = {uid: json.loads(entry)["body"]["state"].get("closure") for _, uid, entry in known if entry}
    return Standing(
        entries={(kind, uid) for kind, uid, _ in known},
        authors=dict(authors),
        closures={uid: codec.from_plain(Closure, closure) for uid, closure in closures.items() if closure},
    )


async def _erase(postgres: Postgres, log_id: int, admitted: Sequence[Admitted]) -> None:
    conditions = {
        Kind.FORGOTTEN: "subject = ANY(%s) AND kind IN ('revision', 'session')",
        Kind.RETRACTED: "uid = ANY(%s) AND kind = 'revision'",
        Kind.SESSION: """subject = ANY(%s) AND kind = 'session' AND number < (
            SELECT max(number) FROM entries WHERE log_id = e.log_id AND subject = e.subject AND kind = 'session')""",
    }
    for kind, condition in conditions.items():
        if subjects := [each.subject for each in admitted if each.kind is kind]:
            await postgres.execute(
                f"UPDATE entries e SET entry = NULL WHERE log_id = %s AND entry NOTNULL AND {condition}",
                (log_id, subjects),
            )
