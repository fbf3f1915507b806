"""Reads the keyword index. A scope is a range of rowids in every MATCH, so other projects cost and count nothing."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from observer.records.filters import Filters, Scope
from observer.records.observations import GIT
from observer.records.terms import is_unspaced
from observer.store import observations, sessions, vectors
from observer.store.index import CLOSED, PROJECT_STEP, Kind
from observer.store.sql import EACH, Sql

_EACH_MATCH_AND_RANGE = "FROM json_each(?) asked, json_each(?) span"


@dataclass(frozen=True, slots=True)
class Field:
    """The subjects that a search may return."""

    kind: Kind
    projects: tuple[int, ...] | None  # None for all
    seq: int  # of the index's last change
    only: list[int] | None = None  # those that pass the filters, open or not; None for every open one
    but: Sequence[int] = ()  # left out, where they are fewer to list than the rest


async def field(sql: Sql, kind: Kind, scope: Scope, filters: Filters) -> Field:
    projects = None if scope.all_projects else tuple({observations.GLOBAL, scope.project_id or observations.GLOBAL})
    whole = Field(kind, projects, (await vectors.head(sql)).seq)
    if filters == Filters():
        return whole
    if filters == Filters(commits=False) and kind == "observation":
        here, parameters = observations.in_scope(scope)
        # The first condition and the plus lead SQLite to the index of the few that have an origin.
        statement = f"""SELECT json_group_array(o.id) FROM observations o
                        WHERE o.origin != '' AND o.origin = '{GIT}' AND NOT o.pinned AND +{here}"""
        return replace(whole, but=json.loads(await sql.value(statement, parameters)))
    if kind == "observation":
        condition, parameters = observations.matching(scope, filters, whole=True)
        statement = f"SELECT json_group_array(o.id) FROM observations o WHERE {condition}"
    else:
        condition, parameters = sessions.matching(scope, filters)
        statement = f"""SELECT json_group_array(p.id) FROM sessions s JOIN passages p ON p.session_row = s.row
                        WHERE {condition}"""
    return replace(whole, only=json.loads(await sql.value(statement, parameters)))


async def size(sql: Sql, kind: Kind, projects: tuple[int, ...] | None) -> int:
    """Roughly: subjects that are closed or gone are counted too."""
    statement = f"SELECT count(*) FROM vectors WHERE kind = ? AND project_id IN {EACH}"
    return await sql.number(statement, (kind, projects or await vectors.projects(sql)))


async def postings(
    sql: Sql, within: Field, groups: Iterable[Sequence[str]], limit: int, *, newest: bool = True
) -> list[list[int]]:
    """For each group of terms, the subjects that have all of them: of each range, the last `limit`, the last first.

    Without `newest` they are its first `limit` instead, which FTS5 finds several times faster.
    """
    matches = [" AND ".join(map(_phrase, group)) for group in groups]
    subject, in_range = f"rowid % {PROJECT_STEP}", _in_range(within.kind, within.projects)
    test, named = ("NOT IN", within.but) if within.only is None else ("IN", within.only)
    # Going backwards, FTS5 passes through all later ranges before it finds that this one has nothing.
    order, worth_it = ("ORDER BY rowid DESC", f"WHERE EXISTS (SELECT 1 {in_range})") if newest else ("", "")
    rows = await sql.all(
        f"""SELECT asked.key, (SELECT json_group_array(subject) FROM (
                SELECT {subject} AS subject {in_range} AND {subject} {test} {EACH} {order} LIMIT ?))
            {_EACH_MATCH_AND_RANGE} {worth_it}""",
        [named, limit, matches, _starts(within.projects, closed=within.only is not None)],
    )
    found: list[list[int]] = [[] for _ in matches]
    for place, subjects in rows:
        found[place] += sorted(json.loads(subjects), reverse=True)
    return found


async def frequencies(sql: Sql, kind: Kind, projects: tuple[int, ...] | None, terms: Iterable[str]) -> list[int]:
    """How many open subjects have each term."""
    return await sql.column(
        f"SELECT sum((SELECT count(*) {_in_range(kind, projects)})) {_EACH_MATCH_AND_RANGE} "
        "GROUP BY asked.key ORDER BY asked.key",
        (map(_phrase, terms), _starts(projects, closed=False)),
    )


async def indexed(sql: Sql, kind: Kind, subjects: Iterable[int]) -> list[tuple[int, str, str, bytes | None]]:
    """Each subject with the terms of its title and of its body, joined by spaces, and its vectors."""
    return await sql.tuples(
        f"""SELECT v.subject, t.title, t.body, v.data
            FROM vectors v CROSS JOIN {kind}_terms t ON t.rowid = v.place WHERE v.kind = ? AND v.subject IN {EACH}""",
        (kind, subjects),
    )


async def sessions_of(
    sql: Sql, kind: Kind, subjects: Iterable[int], scope: Scope, filters: Filters
) -> list[tuple[int, int]]:
    """Each subject with the row of its session. An observation also has the sessions of those merged into it."""
    condition, parameters = sessions.matching(scope, filters)
    # Without the plus, SQLite reads the whole project for each subject.
    statement = {
        "passage": "SELECT x.id, s.row FROM passages x CROSS JOIN sessions s ON s.row = x.session_row",
        "observation": """SELECT DISTINCT x.id, s.row FROM observations x
            CROSS JOIN observations m ON m.id = x.id OR (m.successor = x.uid AND m.ending = 'merged')
            CROSS JOIN sessions s ON s.id = m.session AND s.agent = m.agent AND s.project_id = +m.project_id""",
    }[kind]
    return await sql.tuples(f"{statement} WHERE x.id IN {EACH} AND {condition}", [subjects, *parameters])


async def explaining(sql: Sql, scope: Scope, signatures: Sequence[str], limit: int) -> set[int]:
    """The newest open observations with one of these error signatures."""
    if not signatures:
        return set()
    condition, parameters = observations.matching(scope, Filters())
    statement = f"""SELECT o.id FROM signatures g CROSS JOIN observations o ON o.id = g.observation_id
                    WHERE g.signature IN {EACH} AND {condition} ORDER BY o.id DESC LIMIT ?"""
    return set(await sql.column(statement, [signatures, *parameters, limit]))


async def standing(sql: Sql, ids: Iterable[int]) -> dict[int, tuple[int, bool]]:
    """How often each observation was used, and whether it is pinned. Those with neither are left out."""
    statement = f"SELECT id, uses, pinned FROM observations WHERE id IN {EACH} AND (uses OR pinned)"
    return {number: (uses, bool(pinned)) for number, uses, pinned in await sql.all(statement, (ids,))}


def _starts(projects: tuple[int, ...] | None, *, closed: bool) -> list[int]:
    """The first rowid of each range."""
    return [
        base + project * PROJECT_STEP
        for base in (0, CLOSED)[: 1 + closed]
        for project in ((0,) if projects is None else projects)
    ]


def _in_range(kind: Kind, projects: tuple[int, ...] | None) -> str:
    # SQLite works these bounds out again for every row, so they are kept plain.
    last = (CLOSED if projects is None else PROJECT_STEP) - 1
    return (
        f"FROM {kind}_terms WHERE {kind}_terms MATCH asked.value AND rowid BETWEEN span.value AND span.value + {last}"
    )


def _phrase(term: str) -> str:
    # One character of an unspaced script is the start of a bigram.
    return f'"{term}"*' if len(term) == 1 and is_unspaced(term) else f'"{term}"'
