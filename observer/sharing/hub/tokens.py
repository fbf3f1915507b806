"""Tokens and their rights. Only a token's hash is stored, and every request looks it up, so revoking holds at once.

A token that came back with a restore may have been revoked since, so it is suspended until the operator confirms it.
"""

import hashlib
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import TYPE_CHECKING

from observer.records.codec import Json
from observer.records.problems import NotFoundError, UsageError
from observer.records.times import to_iso
from observer.sharing.hub import audit
from observer.sharing.sync.protocol import NAME, NAME_FORM, PERSONAL, Access, Grant, Right

if TYPE_CHECKING:  # commands import this module also where the driver is missing
    from observer.sharing.hub.database import Postgres

MAX_DAYS = 3650

_TIMELINE = "left(pg_walfile_name(pg_current_wal_lsn()), 8)"
_CONFIRM = f"UPDATE tokens SET confirmed_as = concat_ws(':', {_TIMELINE}, tableoid, xid(pg_current_xact_id()))"
_IS_SUSPENDED = f"confirmed_as IS DISTINCT FROM concat_ws(':', {_TIMELINE}, t.tableoid, t.xmin)"


@dataclass(frozen=True, slots=True)
class Caller:
    token_id: str
    access: Access
    log_ids: Mapping[str, int]  # by the names of its grants
    requests: int  # in this minute
    secret: str = field(repr=False)  # the hub's
    is_suspended: bool


async def create(
    postgres: "Postgres",
    person: str,
    rights: Mapping[str, Right],
    *,
    days: float,
    label: str = "",
    personal: bool = True,
) -> tuple[str, str]:
    """Returns its id and the token, which is never seen again. A project exists once a token names it."""
    for name in (person, *rights):
        if not NAME.fullmatch(name):
            raise UsageError(f"{name[:80]!r} cannot name a person or project. Use {NAME_FORM}.")
    if not 0 < days <= MAX_DAYS:
        raise UsageError(f"A token lasts more than 0 and at most {MAX_DAYS:,} days. Give such a number.")
    if not (label.isprintable() and len(label) <= 200):
        raise UsageError("A label is one line of at most 200 characters. Shorten it.")
    if not (rights or personal):
        raise UsageError("That token could do nothing. Give it a project with --reader, --writer or --admin.")
    token_id, token = secrets.token_hex(6), f"obh_{secrets.token_urlsafe(32)}"
    logs = [("project", name, right) for name, right in sorted(rights.items())]
    async with postgres.writing():
        await postgres.execute(
            "INSERT INTO tokens (id, hash, person, label, expires_at) VALUES (%s, %s, %s, %s, now() + %s)",
            (token_id, _hash(token), person, label, timedelta(days=days)),
        )
        await postgres.execute(f"{_CONFIRM} WHERE id = %s", (token_id,))
        await audit.record(postgres, [("token", f"{token_id} for {person}")])
        for kind, name, right in logs + [("person", person, Right.WRITER)] * personal:
            await postgres.execute("INSERT INTO logs (kind, name) VALUES (%s, %s) ON CONFLICT DO NOTHING", (kind, name))
            grant = "INSERT INTO grants SELECT %s, id, %s FROM logs WHERE kind = %s AND name = %s RETURNING log_id"
            (log_id,) = await postgres.column(grant, token_id, right.value, kind, name)
            await audit.record(postgres, [("grant", f"{right} to {token_id} of {person}")], log_id)
    return token_id, token


async def every(postgres: "Postgres") -> list[Json]:
    found = await postgres.execute(
        f"""SELECT t.id, t.person, t.label,
                  CASE WHEN t.revoked_at NOTNULL THEN 'revoked'
                       WHEN t.expires_at <= now() THEN 'expired'
                       WHEN bool_or({_IS_SUSPENDED}) THEN 'suspended' ELSE 'active' END,
                  coalesce(json_object_agg(l.name, g."right") FILTER (WHERE l.kind = 'project'), '{{}}'),
                  coalesce(bool_or(l.kind = 'person'), false),
                  extract(epoch FROM t.created_at)::float8, extract(epoch FROM t.expires_at)::float8,
                  (SELECT extract(epoch FROM minute)::float8 FROM request_counts WHERE token_id = t.id)
           FROM tokens t LEFT JOIN grants g ON g.token_id = t.id LEFT JOIN logs l ON l.id = g.log_id
           GROUP BY t.id ORDER BY t.person, t.created_at"""
    )
    names = ("id", "person", "label", "state", "projects", "personal", "created_at", "expires_at", "used_at")
    return [dict(zip(names, (*row[:6], *map(to_iso, row[6:])), strict=True)) async for row in found]


async def revoke(postgres: "Postgres", *, token_id: str = "", person: str = "") -> list[str]:
    """One token, or all of a person's. Returns the ids of those that were not revoked before."""
    async with postgres.writing():
        if not (named := await postgres.column("SELECT id FROM tokens WHERE id = %s OR person = %s", token_id, person)):
            raise NotFoundError("There is no such token. `observer hub token list` shows their ids and persons.")
        revoking = "UPDATE tokens SET revoked_at = now() WHERE id = ANY(%s) AND revoked_at IS NULL RETURNING id"
        ids = await postgres.column(revoking, named)
        await audit.record(postgres, [("revoke", each) for each in ids])
    return ids


async def confirm(postgres: "Postgres", ids: Sequence[str], persons: Sequence[str]) -> list[str]:
    """Lets suspended tokens serve again. Returns their ids."""
    async with postgres.writing():
        known = {name for row in await postgres.rows("SELECT id, person FROM tokens") for name in row}
        if unknown := {*ids, *persons} - known:
            raise NotFoundError(f"There is no token or person {min(unknown)!r}. `observer hub token list` shows them.")
        done = await postgres.column(
            f"""{_CONFIRM} WHERE id IN (
                    SELECT id FROM tokens t WHERE (id = ANY(%s) OR person = ANY(%s)) AND {_IS_SUSPENDED}
                ) AND revoked_at IS NULL RETURNING id""",
            *(list(ids), list(persons)),
        )
        await audit.record(postgres, [("confirm", each) for each in done])
    return done


async def expel(postgres: "Postgres", caller: Caller, log_id: int, person: str) -> int:
    """Takes the project from all of a person's tokens, and says from how many."""
    async with postgres.writing():
        taken = await postgres.execute(
            "DELETE FROM grants USING tokens t WHERE t.id = token_id AND log_id = %s AND t.person = %s RETURNING t.id",
            (log_id, person),
        )
        actions = [("expel", f"{each} of {person}") async for (each,) in taken]
        await audit.record(postgres, actions, log_id, caller.access.person, caller.token_id)
    return len(actions)


async def identify(postgres: "Postgres", token: str) -> Caller | None:
    """Also counts the request. None for a token that is unknown, expired or revoked."""
    found = await postgres.execute(
        f"""WITH token AS (
               SELECT *, {_IS_SUSPENDED} AS is_suspended FROM tokens t
               WHERE hash = %s AND revoked_at IS NULL AND expires_at > now()),
           counted AS (
               INSERT INTO request_counts AS c SELECT id, date_trunc('minute', now()), 1 FROM token
               ON CONFLICT (token_id) DO UPDATE SET minute = greatest(c.minute, excluded.minute),
                   requests = CASE WHEN excluded.minute > c.minute THEN 1 ELSE c.requests + 1 END
               RETURNING requests)
           SELECT t.id, t.person, extract(epoch FROM t.expires_at)::float8, c.requests, h.uid, h.secret, t.is_suspended,
                  l.id, CASE l.kind WHEN 'project' THEN l.name ELSE %s END, g."right", l.last, l.mark
           FROM token t CROSS JOIN counted c CROSS JOIN hub h
           LEFT JOIN grants g ON g.token_id = t.id LEFT JOIN logs l ON l.id = g.log_id ORDER BY l.name""",
        (_hash(token), PERSONAL),
    )
    if not (rows := await found.fetchall()):
        return None
    token_id, person, expires_at, requests, hub, secret, is_suspended = rows[0][:7]
    logs = [row[7:] for row in rows if row[7] is not None]
    grants = tuple(Grant(name=name, right=Right(right), last=last, mark=mark) for _, name, right, last, mark in logs)
    access = Access(uid=hub, person=person, expires_at=expires_at, grants=grants)
    return Caller(token_id, access, {name: log_id for log_id, name, *_ in logs}, requests, secret, is_suspended)


def _hash(token: str) -> bytes:
    """A token is 256 random bits, so a fast hash is enough."""
    return hashlib.sha256(token.encode()).digest()
