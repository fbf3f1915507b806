"""What a new context is told, in at most `BRIEFING_TOKENS`. A project with no past gets nothing but what is global."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field

from observer.recall import told
from observer.recall.injection.handbook import COMMANDS, PINNED, RULES, TRAPS, compose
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
from observer.records.filters import Filters, Scope
from observer.records.observations import Observation
from observer.records.sessions import Session
from observer.records.wording import counted, listed
from observer.store import sessions
from observer.store.injections import Form, Occasion
from observer.store.sql import Sql

BRIEFING_TOKENS = 600
SESSION_TOKENS = 200
STANDING_TOKENS = 130  # for preferences
PINNED_TOKENS = 300
COMMAND_TOKENS = 80
SESSION_ROOM = (450, 150, 0)  # characters about each of the last sessions
MAX_NAMED = 20  # of the pins that do not fit

_SESSIONS = "Last sessions:"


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
    closing: Sequence[str],
    only_news: bool,
) -> Page:
    """Room is kept for the `closing` lines, which the caller adds. `only_news` leaves out what it was given."""
    book, last = await asyncio.gather(
        compose(sql, scope, check, listener.recipient.agent), _last_sessions(sql, scope, listener)
    )
    running = await sessions.running(sql, [s.row for s in last if s.id != listener.recipient.session])

    def is_wanted(o: Observation) -> bool:
        return not (listener.knows_anyway(o) or listener.was_told(o) or (only_news and listener.has(o, Form.ROW)))

    rules = list(filter(is_wanted, book.rules))
    traps = [trap for trap in book.traps if is_wanted(trap.observation)]
    commands = [] if only_news else book.command_lines
    # The user chose the pins, so they get their room first. But each other kind keeps room for its first line.
    a_session = [_SESSIONS, tell_session(last[0], 0, running=last[0].row in running)] if last else []
    a_rule = [RULES, headline(rules[0])] if rules else []
    a_trap = [TRAPS, traps[0].line] if traps else []
    pins, left_out = _pins(list(filter(is_wanted, book.pinned)), [*a_session, *a_rule, *a_trap, *closing])

    sheet = _Sheet([*a_rule, *pins.lines, *a_trap, *closing])
    limit = sheet.limit(SESSION_TOKENS)
    for session, room in zip(last, SESSION_ROOM, strict=False):
        wordings = [tell_session(session, each, running=session.row in running) for each in (room, room // 2, 0)]
        if not (only_news and session.row in listener.session_rows) and sheet.add(_SESSIONS, wordings, limit):
            sheet.sessions.append(session)
    sheet.closing = [*pins.lines, *a_trap, *closing]
    _add_standing(sheet, RULES, rules, "a standing preference", sheet.limit(STANDING_TOKENS))
    sheet = _Sheet([*a_trap, *closing], sheet.lines + pins.lines, sheet.items + pins.items, sheet.sessions)
    limit = sheet.limit(COMMAND_TOKENS)
    told_commands = [line for line in commands if sheet.add(COMMANDS, [line], limit)]
    sheet.closing = closing
    for trap in traps:
        # As a row, so that the whole of it is still told if the agent walks into it.
        if sheet.add(TRAPS, [trap.line], BRIEFING_TOKENS):
            sheet.items.append(Item(trap.observation, f"a trap met in {counted(trap.sessions, 'session')}", Form.ROW))
    counts = {"session": len(sheet.sessions), "command": len(told_commands), "lesson": len(sheet.items)}
    recalled = " and ".join(counted(count, noun) for noun, count in counts.items() if count)
    recalled = recalled.replace(" and ", ", ", recalled.count(" and ") - 1)
    if left_out:
        recalled += f"; {counted(left_out, 'pinned lesson')} did not fit, so unpin some with `observer pin --remove`"
    return Page(
        Occasion.BRIEFING, sheet.lines, sheet.items, sheet.sessions, recalled and f"observer: recalled {recalled}"
    )


def _pins(pinned: Sequence[Observation], others: Sequence[str]) -> tuple[_Sheet, int]:
    """Also says how many found no room beside the `others`. Those are named by id."""
    sheet = _Sheet([*others, *_named(pinned)])
    _add_standing(sheet, PINNED, pinned, "pinned", sheet.limit(PINNED_TOKENS))
    shown = {item.observation.id for item in sheet.items}
    left_out = [o for o in pinned if o.id not in shown]
    sheet.lines += _named(left_out)
    return sheet, len(left_out)


def _named(pinned: Sequence[Observation]) -> list[str]:
    ids = listed([f"#{o.id}" for o in pinned], MAX_NAMED)
    return [f"Pinned, to read with get_observations: {ids}"] if pinned else []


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
