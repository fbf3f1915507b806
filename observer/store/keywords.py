"""Reads the keyword index. A scope is a term of its own in every MATCH, so other projects cost and count nothing."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from observer.records.filters import Filters, Scope
from observer.records.terms import is_unspaced
from observer.store import observations, sessions
from observer.store.index import CLOSED, SCOPE, Kind
from observer.store.sql import EACH, Sql, listed


@dataclass(frozen=True, slots=True)
class Field:
    """The subjects that a search may return."""

    kind: Kind
    projects: tuple[int, ...] | None  # None for all
    only: list[int] | None = None  # those that pass the filters, open or not; None for every open one


async def field(sql: Sql, kind: Kind, scope: Scope, filters: Filters) -> Field:
    projects = None if scope.all_projects else tuple({observations.GLOBAL, scope.project_id or observations.GLOBAL})
    if filters == Filters():
        return Field(kind, projects)
    if kind == "observation":
        condition, parameters = observations.matching(scope, filters)
        statement = f"SELECT json_group_array(o.id) FROM observations o WHERE {condition}"
    else:
        condition, parameters = sessions.matching(scope, filters)
        statement = f"""SELECT json_group_array(p.id) FROM sessions s JOIN passages p ON p.session_row = s.row
                        WHERE {condition}"""
    return Field(kind, projects, json.loads(await sql.value(statement, parameters)))


async def size(sql: Sql, within: Field) -> int:
    if within.only is not None:
        return len(within.only)
    if within.projects is None:
        total: int = await sql.value(f"SELECT count(*) FROM {within.kind}s")
    else:
        statement = f"SELECT count(*) FROM vectors WHERE kind = ? AND project_id IN {EACH}"
        total = await sql.value(statement, (within.kind, listed(within.projects)))
    return total


async def postings(sql: Sql, within: Field, groups: Iterable[Sequence[str]], limit: int) -> list[list[int]]:
    """For each group of terms, the newest subjects that have all of them."""
    table = f"{within.kind}_terms"
    scope = ""
    if within.projects is not None:
        scope = f" AND ({' OR '.join(_phrase(f'{SCOPE}{project}') for project in within.projects)})"
    if within.only is None:
        scope += f" NOT {_phrase(CLOSED)}"
    matches = listed(" AND ".join(map(_phrase, group)) + scope for group in groups)
    admitted, parameters = ("", []) if within.only is None else (f"AND +rowid IN {EACH}", [listed(within.only)])
    lists = await sql.column(
        f"""SELECT (SELECT json_group_array(rowid) FROM (
                SELECT rowid FROM {table} WHERE {table} MATCH asked.value {admitted} ORDER BY rowid DESC LIMIT ?))
            FROM json_each(?) asked""",
        [*parameters, limit, matches],
    )
    return [json.loads(ids) for ids in lists]


async def indexed(sql: Sql, kind: Kind, subjects: Iterable[int]) -> dict[int, tuple[str, str]]:
    """The terms of each subject's title and body, joined by spaces."""
    rows = await sql.all(f"SELECT rowid, title, body FROM {kind}_terms WHERE rowid IN {EACH}", (listed(subjects),))
    return {subject: (title, body) for subject, title, body in rows}


async def sessions_of(
    sql: Sql, kind: Kind, subjects: Iterable[int], scope: Scope, filters: Filters
) -> list[tuple[int, int]]:
    """Each subject with the row of its session. An observation also has the sessions of those merged into it."""
    condition, parameters = sessions.matching(scope, filters)
    statement = {
        "passage": "SELECT x.id, s.row FROM passages x CROSS JOIN sessions s ON s.row = x.session_row",
        "observation": """SELECT DISTINCT x.id, s.row FROM observations x
            CROSS JOIN observations m ON m.id = x.id OR (m.successor = x.uid AND m.ending = 'merged')
            CROSS JOIN sessions s ON s.id = m.session AND s.agent = m.agent AND s.project_id = m.project_id""",
    }[kind]
    rows = await sql.all(f"{statement} WHERE x.id IN {EACH} AND {condition}", [listed(subjects), *parameters])
    return [(subject, row) for subject, row in rows]


async def explaining(sql: Sql, scope: Scope, signatures: Sequence[str], limit: int) -> set[int]:
    """The newest open observations with one of these error signatures."""
    if not signatures:
        return set()
    condition, parameters = observations.matching(scope, Filters())
    statement = f"""SELECT o.id FROM signatures g CROSS JOIN observations o ON o.id = g.observation_id
                    WHERE g.signature IN {EACH} AND {condition} ORDER BY o.id DESC LIMIT ?"""
    return set(await sql.column(statement, [listed(signatures), *parameters, limit]))


async def standing(sql: Sql, ids: Iterable[int]) -> dict[int, tuple[int, bool]]:
    """How often each observation was used, and whether it is pinned. Those with neither are left out."""
    statement = f"SELECT id, uses, pinned FROM observations WHERE id IN {EACH} AND (uses OR pinned)"
    return {number: (uses, bool(pinned)) for number, uses, pinned in await sql.all(statement, (listed(ids),))}


def _phrase(term: str) -> str:
    # One character of an unspaced script is the start of a bigram.
    return f'"{term}"*' if len(term) == 1 and is_unspaced(term) else f'"{term}"'
