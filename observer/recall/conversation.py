"""Opens a session's conversation at a place, within a budget. A place counts the session's events from 0."""

from dataclasses import dataclass

from observer.recall import told
from observer.recall.render import one_line, session_row
from observer.records.codec import Json
from observer.records.events import Event, Kind, Outcome
from observer.records.failures import symptom
from observer.records.sessions import Session
from observer.records.tokens import CHARACTERS_PER_TOKEN, english_length
from observer.store import events, sessions
from observer.store.sql import Sql

REACH = 300  # events to each side
MAX_CALLS = 3  # of a run of calls, the last ones


@dataclass(frozen=True, slots=True)
class Conversation:
    session: Session
    lines: dict[int, str]  # by place, in order
    earlier: int | None  # the places to go on reading from
    later: int | None

    @property
    def text(self) -> str:
        ways = [f"{way}: at={at}" for way, at in (("Earlier", self.earlier), ("Later", self.later)) if at is not None]
        lines = [f"[{place}] {line}" for place, line in self.lines.items()] or ["Nothing of it is kept here."]
        return "\n".join([session_row(self.session), *lines, *ways])

    def to_json(self) -> Json:
        turns = [{"at": place, "text": line} for place, line in self.lines.items()]
        return {"session": self.session.to_json(), "turns": turns, "earlier": self.earlier, "later": self.later}


async def around(sql: Sql, session: Session, at: int | None, tokens: int) -> Conversation:
    """The event at that place gets up to half of the room, and its neighbours the rest. By default it is the last."""
    (session,) = await told.sessions(sql, [session])
    last = await sessions.count_events(sql, session.row) - 1
    at = last if at is None else min(at, last)
    start = max(0, at - REACH)
    found = await told.events(sql, session, await events.of_session(sql, session.row, 2 * REACH, start))
    said = {place: e for place, e in enumerate(found, start) if not e.subagent and (e.text or e.input)}
    places = [place for place, event in said.items() if event.kind is not Kind.THOUGHT]
    places = [
        place
        for index, place in enumerate(places)
        if place == at or [said[p].kind for p in places[index : index + MAX_CALLS + 1]].count(Kind.CALL) <= MAX_CALLS
    ]
    whole = tokens * CHARACTERS_PER_TOKEN
    room, lines = whole - english_length(session_row(session)) - 140, dict[int, str]()
    centre = min(range(len(places)), key=lambda index: abs(places[index] - at), default=0)
    for index in sorted(range(len(places)), key=lambda index: abs(index - centre)):
        line = _line(said[places[index]], min(room - 10, whole // (5 if lines else 2)))
        if room < 100 and lines:
            break
        lines[places[index]] = line
        room -= english_length(line) + 10
    earlier = max((place for place in places if place < min(lines)), default=None)
    later = min((place for place in places if place > max(lines)), default=None)
    return Conversation(session, dict(sorted(lines.items())), earlier, later)


def _line(event: Event, room: int) -> str:
    line = _worded(event, room)
    return one_line(line, min(room, room * len(line) // english_length(line)))


def _worded(event: Event, room: int) -> str:
    if event.kind is not Kind.CALL:
        return one_line(f"{'User' if event.kind is Kind.PROMPT else 'Agent'}: {event.text}", room)
    said = symptom(event.text) if event.outcome is Outcome.FAILED else event.users_words
    result = "" if event.outcome is Outcome.OK else f" ({event.outcome}) {said}"
    return one_line(f"{event.tool}: {one_line(event.input or ' '.join(event.files), 100)}{result}", room)
