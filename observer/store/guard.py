"""Finds the observations to inject unasked: by error, file or pin.

Each query follows an index, and returns few, newest first. None returns a commit or a closed, held or unconfirmed one.
An observation that was made global is found by its original's files and edits, in the project that it came from.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from observer.records.events import Edit, Event
from observer.records.filters import Scope
from observer.records.observations import Observation
from observer.store import events, observations
from observer.store.observations import GLOBAL, IS_LESSON
from observer.store.sql import EACH, Sql

_OPEN = f"o.ending IS NULL AND NOT o.held AND {IS_LESSON} AND o.id NOT IN unconfirmed"
_MADE_GLOBAL = f"""o.ending = 'merged' AND o.project_id != {GLOBAL} AND EXISTS (
    SELECT 1 FROM observations g WHERE g.uid = o.successor AND +g.project_id = {GLOBAL} AND g.ending IS NULL)"""
# A dead end that the user wrote down is their objection to it.
_NO_UNBACKED_DEAD_END = "(o.type != 'dead-end' OR o.backing IS NOT NULL OR o.source = 'user')"


async def with_signatures(sql: Sql, scope: Scope, signatures: Iterable[str], limit: int) -> list[Observation]:
    """Up to `limit` for each signature."""
    return await _keyed(sql, scope, "signatures", "signature", signatures, limit)


async def guarding(sql: Sql, scope: Scope, paths: Iterable[str], limit: int) -> list[Observation]:
    """For each file, those with a backed dead end; for each folder above them, any that is attached to it."""
    keys = {key for path in paths for key in observations.with_folders(path)}
    return await _keyed(sql, scope, "guarded_files", "path", keys, limit)


async def standing(sql: Sql, scope: Scope, each: int) -> list[Observation]:
    """Preferences, the user's notes on no file, and pins, of the project and global. `each` does not limit pins."""
    newest = f"o.project_id = wanted.value AND {_OPEN} ORDER BY o.valid_from DESC LIMIT ?"
    preferred = f"SELECT o.id FROM observations o WHERE o.type = 'preference' AND {newest}"
    pinned = f"SELECT o.id FROM observations o INDEXED BY observations_pinned WHERE o.pinned AND {newest}"
    noted = f"""SELECT o.id FROM observations o INDEXED BY observations_by_user WHERE o.source = 'user'
                AND o.origin = '' AND NOT EXISTS (SELECT 1 FROM observation_files WHERE observation_id = o.id)
                AND {newest}"""
    # A choice that the user stated against an earlier one, or a briefing could name only the session of the old choice.
    reversing = f"""SELECT o.id FROM review r CROSS JOIN observations o ON o.id = r.other
                    WHERE r.state = 'open' AND r.kind = 'contradiction' AND o.type = 'decision' AND o.source = 'rules'
                    AND {newest}"""
    page = " UNION ALL ".join(f"SELECT * FROM ({query})" for query in (preferred, noted, reversing, pinned))
    return await _pages(sql, {scope.project_id or GLOBAL, GLOBAL}, page, [each, each, each, -1])


async def dead_ends_beside(sql: Sql, found: Sequence[Observation]) -> list[Observation]:
    """The dead ends, also the closed ones, that share a session or evidence with these observations."""
    return await observations.select(
        sql,
        f"""WHERE o.id IN (SELECT observation_id FROM evidence WHERE event_uid IN {EACH}
                           UNION SELECT id FROM observations WHERE session IN {EACH})
            AND +o.type = 'dead-end' AND +o.project_id IN {EACH} AND NOT o.held
            AND (o.ending NOTNULL OR o.id NOT IN unconfirmed) ORDER BY o.id""",
        [
            (uid for o in found for uid in o.evidence),
            (o.session for o in found if o.session),
            (o.project_id for o in found),
        ],
    )


async def calls_after(sql: Sql, project_id: int | None, uid: str, limit: int) -> list[Event]:
    """The commands and edits that followed an event in its thread."""
    # In two parts, so that each follows the index from that event on and leaves the rest of a long thread unread.
    following = """SELECT e.id, e.uid FROM events start JOIN events e ON e.thread_id = start.thread_id
                   WHERE start.uid = ?1 AND start.project_id = ?2 AND e.id > start.id AND e.outcome IN ('ok', 'failed')
                     AND json_extract(e.body, '$.action') IN ('shell', 'edit')"""
    in_episodes = f"{following} AND e.episode_id >= start.episode_id ORDER BY e.episode_id, e.id LIMIT ?3"
    in_open_turn = f"{following} AND e.episode_id IS NULL ORDER BY e.id LIMIT ?3"
    both = f"SELECT * FROM ({in_episodes}) UNION ALL SELECT * FROM ({in_open_turn})"
    uids = await sql.column(f"SELECT uid FROM ({both}) ORDER BY id LIMIT ?3", (uid, project_id, limit))
    return await events.by_uid(sql, project_id, uids)


async def edits_behind(sql: Sql, observation: Observation) -> list[Edit]:
    """The edits among its evidence, in the order in which they were made."""
    evidence = await events.by_uid(sql, observation.project_id, observation.evidence)
    return [edit for event in evidence for edit in event.edits]


async def _keyed(sql: Sql, scope: Scope, table: str, column: str, keys: Iterable[str], each: int) -> list[Observation]:
    # CROSS JOIN fixes the order, so that the key's index is walked from its newest entry and left early.
    page = f"""SELECT k.observation_id FROM {table} k CROSS JOIN observations o ON o.id = k.observation_id
               WHERE k.{column} = wanted.value AND +o.project_id IN (?, {GLOBAL})
                 AND ({_OPEN} OR {_MADE_GLOBAL}) AND {_NO_UNBACKED_DEAD_END}
               ORDER BY k.observation_id DESC LIMIT ?"""
    found = await _pages(sql, keys, page, [scope.project_id, each])
    originals = {o.superseded_by: o for o in found if o.superseded_by}
    if not originals:
        return found
    grounded = [
        replace(originals[g.id].worded_as(g), id=g.id, closure=None, superseded_by=None)
        for g in await observations.get(sql, scope, originals)
    ]
    return sorted([*grounded, *(o for o in found if not (o.closure or o.id in originals))], key=lambda o: -o.valid_from)


async def _pages(sql: Sql, keys: Iterable[str | int], page: str, parameters: Sequence[Any]) -> list[Observation]:
    """The observations whose ids `page` selects for any of the keys, which it knows as `wanted.value`."""
    ids = f"SELECT found.id FROM json_each(?) wanted CROSS JOIN observations found WHERE found.id IN ({page})"
    clauses = f"WHERE o.id IN ({ids}) ORDER BY o.valid_from DESC, o.id DESC"
    return await observations.select(sql, clauses, [keys, *parameters])
