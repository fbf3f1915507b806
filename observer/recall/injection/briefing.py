"""What a new context is told, in at most `BRIEFING_TOKENS`. A project with no past gets nothing but what is global."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field

from observer.recall import told
from observer.recall.injection.dead_ends import is_backed, is_dead_end, is_listed_in
from observer.recall.injection.items import (
    DETAILS,
    Item,
    MarkStale,
    Page,
    headline,
    is_worth_telling,
    size,
    tell,
    tell_session,
)
from observer.recall.injection.ledger import Listener
from observer.recall.working_tree import TRUNKS, changed_files
from observer.records.filters import Filters, Scope
from observer.records.observations import Observation, ObservationType, Source
from observer.records.sessions import Session
from observer.records.wording import counted
from observer.store import guard, sessions
from observer.store.injections import Form, Occasion
from observer.store.observations import with_folders
from observer.store.sql import Sql

BRIEFING_TOKENS = 600
SESSION_TOKENS = 230
STANDING_TOKENS = 130  # for preferences
PINNED_TOKENS = 300
SESSION_ROOM = (450, 150, 0)  # characters about each of the last sessions
MAX_STANDING = 12
MAX_NAMED = 20  # of the pins that do not fit
MAX_ROWS = 8
MAX_GENERAL_ROWS = 3  # observations that have nothing to do with this branch's own work

_SESSIONS = "Last sessions:"
_PREFERENCES = "The user's standing preferences:"
_INDEX = "Index of lessons for this branch and its changed files:"
_GENERAL = "among the project's latest lessons"
# A feature or a change is there to read in the code; these are not.
_LASTING = (ObservationType.DECISION, ObservationType.BUGFIX, ObservationType.DEAD_END, ObservationType.DISCOVERY)


@dataclass(slots=True)
class _Sheet:
    """Lines that are added only while the whole, with its closing lines, stays within the budget."""

    closing: Sequence[str]
    lines: list[str] = field(default_factory=list)
    items: list[Item] = field(default_factory=list)
    sessions: list[Session] = field(default_factory=list)

    def limit(self, share: int) -> int:
        return min(BRIEFING_TOKENS, size([*self.lines, *self.closing]) + share)

    def add(self, heading: str, wordings: Sequence[str], limit: int) -> str:
        """Adds the first wording that fits, and returns it."""
        for wording in wordings:
            lines = [*self.lines, *([] if heading in self.lines else [heading]), wording]
            if size([*lines, *self.closing]) <= limit:
                self.lines = lines
                return wording
        return ""


async def brief(
    sql: Sql,
    scope: Scope,
    listener: Listener,
    check: MarkStale,
    *,
    branch: str,
    closing: Sequence[str],
    only_news: bool,
) -> Page:
    """Room is kept for the `closing` lines, which the caller adds. `only_news` leaves out rows that it was given."""
    standing, last, index = await asyncio.gather(
        guard.standing(sql, scope, MAX_STANDING), _last_sessions(sql, scope, listener), _index(sql, scope, branch)
    )

    def is_wanted(o: Observation) -> bool:
        return not (listener.knows_anyway(o) or listener.was_told(o) or (only_news and listener.has(o, Form.ROW)))

    standing = sorted(filter(is_wanted, standing), key=lambda o: (not o.pinned, o.source is not Source.USER))
    index = [item for item in index if not item.observation.pinned and not listener.knows_anyway(item.observation)]
    rows = [item for item in _best_rows(index) if is_wanted(item.observation)]
    checked = {o.id: o for o in await check([*standing, *(item.observation for item in rows)])}
    standing = sorted((checked[o.id] for o in standing), key=lambda o: bool(o.stale))

    running = await sessions.running(sql, [s.row for s in last if s.id != listener.recipient.session])
    preferences = [o for o in standing if not o.pinned]
    rows.sort(key=lambda item: bool(checked[item.observation.id].stale))
    # The user chose the pins, so they get their room first. But each other kind keeps room for its first line.
    a_session = [_SESSIONS, tell_session(last[0], 0, running=last[0].row in running)] if last else []
    a_preference = [_PREFERENCES, headline(preferences[0])] if preferences else []
    a_row = [_INDEX, headline(checked[rows[0].observation.id])] if rows else []
    pins, left_out = _pins([o for o in standing if o.pinned], [*a_session, *a_preference, *a_row, *closing])

    sheet = _Sheet([*a_preference, *pins.lines, *a_row, *closing])
    limit = sheet.limit(SESSION_TOKENS)
    for session, room in zip(last, SESSION_ROOM, strict=False):
        wordings = [tell_session(session, each, running=session.row in running) for each in (room, room // 2, 0)]
        if not (only_news and session.row in listener.session_rows) and sheet.add(_SESSIONS, wordings, limit):
            sheet.sessions.append(session)
    sheet.closing = [*pins.lines, *a_row, *closing]
    _add_standing(sheet, _PREFERENCES, preferences, "a standing preference", sheet.limit(STANDING_TOKENS))
    sheet = _Sheet(closing, sheet.lines + pins.lines, sheet.items + pins.items, sheet.sessions)
    for item in rows:
        observation = checked[item.observation.id]
        if sheet.add(_INDEX, [headline(observation)], BRIEFING_TOKENS):
            sheet.items.append(Item(observation, item.reason, Form.ROW))
    counts = {"session": len(sheet.sessions), "lesson": len(sheet.items)}
    recalled = " and ".join(counted(count, noun) for noun, count in counts.items() if count)
    if left_out:
        recalled += f"; {counted(left_out, 'pinned lesson')} did not fit, so unpin some with `observer pin --remove`"
    return Page(
        Occasion.BRIEFING, sheet.lines, sheet.items, sheet.sessions, recalled and f"observer: recalled {recalled}"
    )


def _pins(pinned: Sequence[Observation], others: Sequence[str]) -> tuple[_Sheet, int]:
    """Also says how many found no room beside the `others`. Those are named by id."""
    sheet = _Sheet([*others, *_named(pinned)])
    _add_standing(sheet, "Pinned lessons:", pinned, "pinned", sheet.limit(PINNED_TOKENS))
    shown = {item.observation.id for item in sheet.items}
    left_out = [o for o in pinned if o.id not in shown]
    sheet.lines += _named(left_out)
    return sheet, len(left_out)


def _named(pinned: Sequence[Observation]) -> list[str]:
    ids = ", ".join(f"#{o.id}" for o in pinned[:MAX_NAMED])
    more = f" and {len(pinned) - MAX_NAMED} more" if pinned[MAX_NAMED:] else ""
    return [f"Pinned, to read with get_observations: {ids}{more}"] if pinned else []


def _add_standing(sheet: _Sheet, heading: str, observations: Sequence[Observation], reason: str, limit: int) -> None:
    """A line for each serves better than all about the first, so details get only the room that the rest leave."""
    rows = [headline(observation) for observation in observations]
    for place, observation in enumerate(observations):
        whole = tell(Item(observation, reason), DETAILS[-1])
        has_room = size([*sheet.lines, heading, whole, *rows[place + 1 :], *sheet.closing]) <= limit
        if added := sheet.add(heading, [whole if has_room else rows[place]], limit):
            sheet.items.append(Item(observation, reason, Form.WHOLE if added == whole else Form.ROW))


async def _last_sessions(sql: Sql, scope: Scope, listener: Listener) -> list[Session]:
    if scope.project_id is None:
        return []
    found = await told.sessions(sql, await sessions.newest(sql, scope, Filters(), 4 * len(SESSION_ROOM)))
    # After compaction, and for a subagent, the session's own past is part of where things stand.
    others = [s for s in found if s.id != listener.recipient.session or listener.began_at]
    # A greeting or a one-off question would push out the session that did the work.
    worth = sorted(filter(is_worth_telling, others), key=lambda s: not (s.tool_calls or s.prompts > 1))
    return sorted(worth[: len(SESSION_ROOM)], key=lambda s: -s.last_at)


async def _index(sql: Sql, scope: Scope, branch: str) -> list[Item]:
    """Candidates in order of their claim: changed files, this branch, then the project as a whole."""
    if scope.project_id is None:
        return []
    own_branch = branch if branch not in TRUNKS else ""
    paths, on_branches = await asyncio.gather(
        changed_files(scope.worktree, branch), guard.on_branches(sql, scope, {own_branch, "", *TRUNKS}, 2 * MAX_ROWS)
    )
    keys = {key: None for path in paths for key in with_folders(path)}
    about_files = await guard.about_files(sql, scope, paths, MAX_ROWS, 3 * MAX_ROWS) if paths else []
    items = []
    for o in _by_worth(about_files):
        path = next(key for key in (*o.files, *(citation.path for citation in o.citations)) if key in keys)
        items.append(Item(o, f"about {path}, which has changes"))
    for o in _by_worth(on_branches):
        if own_branch and o.branch == own_branch:
            items.append(Item(o, f"learned on {own_branch}"))
    general = [o for o in _by_worth(on_branches) if o.type in _LASTING and (not own_branch or o.branch != own_branch)]
    return items + [Item(o, _GENERAL) for o in general]


def _by_worth(observations: Sequence[Observation]) -> list[Observation]:
    """They come newest first, and stay so among equals."""
    sound = [o for o in observations if not is_dead_end(o) or is_backed(o) or o.source is not Source.RULES]
    return sorted(sound, key=lambda o: (o.type not in _LASTING, -min(o.uses, 3)))


def _best_rows(candidates: Sequence[Item]) -> list[Item]:
    rows: dict[int, Item] = {}
    general = 0
    for item in candidates:
        o = item.observation
        if o.id in rows or any(o.title == row.observation.title for row in rows.values()):
            continue
        if item.reason == _GENERAL:
            if general == MAX_GENERAL_ROWS or any(is_listed_in(o, row.observation) for row in rows.values()):
                continue
            general += 1
        rows[o.id] = item
    return list(rows.values())[:MAX_ROWS]
