"""Erases what some graves cover from one database, the live one or a backup, inside the caller's transaction.

A lesson takes with it all its revisions, the events that it cites, and whatever else repeats its words: events,
passages, summaries, notes, positions, injections, digests, and those sentences in related lessons.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from observer.records.events import Kind
from observer.records.observations import UNTRUE, Ending, Observation, Source
from observer.records.sessions import Summary
from observer.store import digests, erase, index, injections, lineage, meta, observations, sessions
from observer.store.erase import StoredEvent, Within
from observer.store.sql import Sql
from observer.upkeep import burial, duplicates
from observer.upkeep.graves import Graves
from observer.upkeep.quotes import Quotes, plain
from observer.upkeep.validity import Editor, is_merged


@dataclass(frozen=True, slots=True)
class Erased:
    graves: Graves  # with every observation and event that turned out to be covered
    observations: list[int]
    sessions: int
    events: int
    echoes: list[int]  # related lessons whose titles say the same


async def missed(sql: Sql, recorded: Sequence[Graves]) -> list[Graves]:
    """Those that were never applied to this database."""
    return [graves for graves in recorded if not await meta.get(sql, f"forgot:{graves.uid}")]


async def apply(tx: Sql, graves: Graves) -> Erased:
    within = await burial.projects_meant(tx, graves)
    projects = await erase.project_ids(tx, graves.projects)
    rows = set(await erase.session_rows(tx, (*graves.sessions, *graves.their_sessions), within))
    rows.update(await erase.sessions_of_projects(tx, projects))
    session_ids = {*graves.sessions, *(session.id for session in await sessions.get(tx, rows))}
    doomed = await erase.lessons(tx, uids=graves.observations, sessions=graves.sessions, within=within, of=projects)
    doomed += await _made_global_from(tx, doomed)
    # The rest of a session or project goes anyway, so only single lessons need to be traced.
    single = [o for o in doomed if o.project_id not in projects and o.session not in graves.sessions]
    states = [revision.state for o in single for revision in await observations.history(tx, o.id)]
    dropped = set(await erase.event_uids(tx, rows))
    event_uids = set(graves.events) | (dropped if graves.sessions else set())

    await injections.erase(tx, sessions=session_ids)
    for project_id in projects:
        await injections.erase(tx, project_id=project_id)
    await erase.drop_sessions(tx, rows)
    await erase.drop_observations(tx, doomed)
    reworded, echoes = await _clear_relatives(tx, doomed, single, states)
    await injections.erase(tx, reworded)
    await digests.unsay(tx, [*reworded, *(o.id for o in doomed)])
    traced = await _clear_sessions(tx, event_uids, single, states, within)
    await _rewind_transcripts(tx, session_ids, _everything_said(states))
    await index.scrub(tx)

    uids = tuple({*graves.observations, *(o.uid for o in doomed)})
    graves = replace(graves, observations=uids, events=tuple(event_uids | traced))
    if projects:
        graves = replace(graves, their_sessions=tuple({*graves.their_sessions, *session_ids}))
    await burial.bury(tx, graves)
    await meta.put(tx, f"forgot:{graves.uid}", True)
    return Erased(graves, sorted(o.id for o in doomed), len(rows), len(dropped.union(graves.events)), echoes)


async def _made_global_from(sql: Sql, doomed: Sequence[Observation]) -> list[Observation]:
    """Global lessons that rest on these alone, and that the user did not make global."""
    uids = {o.uid for o in doomed}
    merges = [o.closure for o in doomed if o.closure and o.closure.ending is Ending.MERGED]
    successors = {closure.successor for closure in merges if closure.source is not Source.USER} - uids
    return [
        general
        for general in await erase.lessons(sql, uids=successors)
        if general.project_id is None and general.source is not Source.USER
        if all(o.uid in uids for o in await lineage.predecessors(sql, [general.uid]))
    ]


async def _clear_relatives(
    tx: Sql, doomed: Sequence[Observation], single: Sequence[Observation], states: Sequence[Observation]
) -> tuple[list[int], list[int]]:
    """Returns the ids of the lessons that lost words, and of those whose title still has them."""
    gone = {o.uid: o for o in doomed}
    relatives = await lineage.predecessors(tx, gone)
    relatives += await erase.lessons(tx, uids={o.closure.successor for o in doomed if o.closure})
    for project_id, session in {(o.project_id, o.session) for o in single}:
        relatives += await observations.of_session(tx, project_id, session) if project_id and session else []
    said = [text for state in states for text in (state.title, state.why, *state.facts)]
    remaining = {o.id: o for o in relatives}.values()
    reworded = [relative.id for relative in remaining if await _clear_relative(tx, relative, gone, said)]
    traced = Quotes(said)
    return reworded, [relative.id for relative in remaining if traced.are_in(relative.title)]


async def _clear_relative(tx: Sql, relative: Observation, gone: dict[str, Observation], said: list[str]) -> bool:
    before = [o for o in gone.values() if o.closure and o.closure.successor == relative.uid]
    merged = [o for o in before if is_merged(o)]
    successor = gone.get(relative.closure.successor) if relative.closure else None
    # Superseding copies the earlier title into the later lesson, and the later reason into the earlier one.
    copied = [o.title for o in before if o not in merged]
    copied += [successor.title, successor.why] if successor and not is_merged(relative) else []
    quotes = Quotes([*said, *copied])
    history = await observations.history(tx, relative.id)
    foreign = duplicates.contributed(merged, history, await lineage.predecessors(tx, [relative.uid]))

    def cleared(state: Observation) -> Observation:
        return duplicates.without(quotes.struck_from(state), foreign)

    current = cleared(relative)
    if successor and is_merged(relative):
        # It was learned elsewhere too, so it stands by itself again, true or not as the other was.
        ended = successor.closure if successor.closure and successor.closure.ending in UNTRUE else None
        current = cleared(replace(relative, closure=ended))
    await Editor(tx, Source.USER).save(current, "a related lesson was forgotten")
    changed = [revision for revision in history if cleared(revision.state) != revision.state]
    for revision in changed:
        await erase.rewrite_revision(tx, revision.uid, cleared(revision.state))
    return bool(changed)


async def _clear_sessions(
    tx: Sql, event_uids: set[str], single: Sequence[Observation], states: Sequence[Observation], within: Within
) -> set[str]:
    """Clears the sessions that stay. Returns the uids of the events that were traced."""
    cited = {uid for state in states for uid in state.evidence}
    events = await erase.events_by_uid(tx, event_uids | cited, within)
    rows = {event.session_row for event in events}
    rows.update(await erase.session_rows(tx, {o.session for o in single}, within))
    said = _everything_said(states)
    for row in rows if states else ():
        events += [event for event in await erase.events_of_session(tx, row) if said.echo_in(event.body)]
    # A note has no session, but was probably dictated in one.
    notes = Quotes(text for state in states if not state.session for text in (state.title, state.why, *state.facts))
    if notes.fragments:
        events += [e for e in await erase.uncited_events_with(tx, notes.fragments, within) if notes.are_in(e.body)]
    rows.update(event.session_row for event in events)
    uids = cited | {event.uid for event in events}
    passages = [found for found in await erase.passages_of(tx, rows) if found[1] in uids or said.echo_in(found[2])]

    await erase.blank_events(tx, (event.id for event in events))
    await erase.drop_passages(tx, (number for number, _, _ in passages))
    await erase.blank_notes(tx, rows)
    touched = await sessions.get(tx, rows)
    await injections.erase(tx, sessions=(session.id for session in touched))
    spoken = [*_spoken(events), *(text for _, _, text in passages)]
    for session in touched:
        await sessions.summarise(tx, session, _summary_without(session.summary, said, spoken))
    return uids | {uid for _, uid, _ in passages}


def _spoken(events: Sequence[StoredEvent]) -> list[str]:
    return [event.body for event in events if event.kind in (Kind.PROMPT, Kind.MESSAGE)]


def _summary_without(summary: Summary, said: Quotes, spoken: Sequence[str]) -> Summary:
    quotes, whole = Quotes(spoken), "\n".join(map(plain, spoken))

    def kept(item: str) -> str:
        return "" if said.echo_in(item) or quotes.echo_in(item) or plain(item) in whole else item

    # A model puts things in other words, which cannot be traced.
    return replace(summary, recap=None).reworded(kept)


async def _rewind_transcripts(tx: Sql, session_ids: set[str], said: Quotes) -> None:
    """A position holds the calls that await their result."""
    await erase.rewind(
        tx,
        [
            path
            for path, position in await erase.positions(tx)
            if not session_ids.isdisjoint(position.split('"')) or said.echo_in(position)
        ],
    )


def _everything_said(states: Sequence[Observation]) -> Quotes:
    attempts = (text for state in states for attempt in state.tried for text in (attempt.what, attempt.outcome))
    # Cues hold the words of the request, whose event a lesson need not cite. Bare names are said everywhere.
    asked = (cue for state in states for cue in state.cues if len(cue.split()) > 2)
    return Quotes([*attempts, *asked, *(text for o in states for text in (o.title, o.why, *o.facts, o.symptom))])
