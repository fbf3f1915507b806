"""Erases what a forgetting covers from one database, the live one or a backup, inside the caller's transaction.

An observation takes with it all its revisions, the events that it cites, and whatever else repeats its words: events,
passages, summaries, trails, positions, injections and digests. Other observations lose only what was copied from it,
and their evidence loses only the words that were its alone.
"""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

from observer.recall.injection.dead_ends import is_attempt, is_dead_end
from observer.records.codec import Json
from observer.records.events import Kind
from observer.records.filters import EVERYWHERE
from observer.records.observations import UNTRUE, Attempt, Ending, Observation, Source
from observer.records.sessions import Summary
from observer.store import (
    digests,
    erase,
    index,
    injections,
    lineage,
    meta,
    observations,
    projects,
    sessions,
    tombstones,
    transcripts,
)
from observer.store.database import Database
from observer.store.erase import Within
from observer.store.home import Home
from observer.store.sql import Sql
from observer.store.writer import Editor, is_merged, is_protected
from observer.upkeep import duplicates
from observer.upkeep.forgetting import journal
from observer.upkeep.forgetting.journal import Forgetting
from observer.upkeep.forgetting.quotes import MARK, Quotes, plain

WHAT_REMAINS = "The agents' own transcripts still have the text, as do exports and backups kept elsewhere."
UNFINISHED = "forget_unfinished"  # copies may remain in free pages, the WAL and backups


@dataclass(frozen=True, slots=True)
class Forgotten:
    observations: list[int]  # ids, of merged duplicates too
    sessions: int
    events: int
    changed: list[int]  # other observations that lose what was copied from it
    echoes: list[int]  # other observations that say some of the same, and stay so
    files: Sequence[str] = ()  # shared through a repository, which is not observer's to change

    def to_json(self) -> Json:
        return asdict(self) | {"note": WHAT_REMAINS}


async def catch_up(db: Database, home: Home) -> bool:
    """Applies the entries of that folder's journal that the database lacks, and says whether there were any.

    It is a backup, is new, was put back by hand, or a forget was killed.
    """
    missed = [entry for entry in journal.recorded(home) if not await meta.get(db.read, f"forgot:{entry.uid}")]
    for entry in missed:
        async with db.write() as tx:
            if not await meta.get(tx, f"forgot:{entry.uid}"):  # else it was being applied just then
                await apply(tx, entry)
    return bool(missed)


async def apply(tx: Sql, forgetting: Forgetting) -> tuple[Forgetting, Forgotten]:
    """Also returns the forgetting with every observation and event that turned out to be covered."""
    within = await _projects_meant(tx, forgetting)
    whole = await projects.ids(tx, forgetting.projects)
    records = await erase.covered_sessions(tx, (*forgetting.sessions, *forgetting.their_sessions), within, of=whole)
    rows = [session.row for session in records]
    session_ids = {*forgetting.sessions, *(session.id for session in records)}
    doomed = await erase.covered(
        tx, uids=forgetting.observations, sessions=forgetting.sessions, within=within, of=whole
    )
    doomed += await _global_copies(tx, doomed)
    # The rest of a session or project goes anyway, so only single observations need to be traced.
    single = [o for o in doomed if o.project_id not in whole and o.session not in forgetting.sessions]
    states = [revision.state for o in single for revision in await observations.history(tx, o.id)]
    dropped = set(await erase.event_uids(tx, rows))
    event_uids = set(forgetting.events) | (dropped if forgetting.sessions else set())

    await injections.erase(tx, sessions=session_ids)
    for project_id in whole:
        await injections.erase(tx, project_id=project_id)
    await erase.drop_sessions(tx, rows)
    await erase.drop_observations(tx, doomed)
    reworded, echoes = await _clear_relatives(tx, doomed, single, states)
    await injections.erase(tx, reworded)
    await digests.unsay(tx, [*reworded, *(o.id for o in doomed)])
    traced = await _clear_sessions(tx, event_uids, single, states, within)
    await _rewind_transcripts(tx, session_ids, _everything_said(states))
    await index.scrub(tx)

    uids = tuple({*forgetting.observations, *(o.uid for o in doomed)})
    forgetting = replace(forgetting, observations=uids, events=tuple(event_uids | traced))
    if whole:
        forgetting = replace(forgetting, their_sessions=tuple({*forgetting.their_sessions, *session_ids}))
    await _leave_tombstones(tx, forgetting)
    await meta.put(tx, f"forgot:{forgetting.uid}", True)
    await meta.put(tx, UNFINISHED, forgetting.uid)
    event_count = len(dropped.union(forgetting.events))
    return forgetting, Forgotten(sorted(o.id for o in doomed), len(rows), event_count, reworded, echoes)


async def _projects_meant(sql: Sql, forgetting: Forgetting) -> Within:
    """There are several in a backup from before they were linked."""
    if not forgetting.within:
        return None
    # A worktree's path may have been another repository's.
    paths = (path for path, kind in forgetting.aliases.items() if kind != "worktree")
    return list(set(await projects.ids(sql, [forgetting.within], paths)))


async def _leave_tombstones(tx: Sql, forgetting: Forgetting) -> None:
    """The database need not know the project as it was known when it was forgotten."""
    await tombstones.add(tx, "observation", forgetting.observations, forgetting.at)
    await tombstones.add(tx, "event", forgetting.events, forgetting.at)
    # After its observations, which a trigger looks for.
    await tombstones.add(tx, "project", forgetting.projects, forgetting.at)
    if not forgetting.path:
        strays = () if await projects.ids(tx, forgetting.projects) else forgetting.their_sessions
        await tombstones.add(tx, "session", forgetting.sessions + strays, forgetting.at)
    elif forgetting.sessions or forgetting.projects:
        await _make_known(tx, forgetting)
        meant = await _projects_meant(tx, forgetting) or ()
        paths = [project.path for project in await projects.every(tx) if project.id in meant]
        whole = [tombstones.WHOLE_PROJECT] if forgetting.projects else []
        paths += [*_clones(forgetting), *forgetting.folders]
        await tombstones.add_local(tx, [*forgetting.sessions, *whole], paths, forgetting.at)
        for session, until in forgetting.ahead.items():
            await tombstones.add_local(tx, [session], paths, until)


async def _make_known(tx: Sql, forgetting: Forgetting) -> None:
    """Only its stored paths lead to a project from a worktree or repository that has been deleted."""
    project_id = next(iter(await projects.ids(tx, [forgetting.within], [forgetting.path])), None)
    if project_id is None:
        kind: projects.AliasKind = "repository" if forgetting.aliases.get(forgetting.path) == "repository" else "folder"
        project_id = (await projects.create(tx, forgetting.path, kind)).id
        await projects.adopt_uid(tx, project_id, forgetting.within)
    for path in forgetting.aliases.keys() - _clones(forgetting):
        await projects.add_unclaimed_alias(tx, project_id, path, forgetting.aliases[path])


def _clones(forgetting: Forgetting) -> set[str]:
    """The folders that were linked to the project. A database from before that keeps them apart."""
    return {
        path
        for path, kind in forgetting.aliases.items()
        if kind in ("repository", "folder") and path != forgetting.path
    }


async def _global_copies(sql: Sql, doomed: Sequence[Observation]) -> list[Observation]:
    """Global observations that rest on these alone, and that the user did not make global or has taken back."""
    uids = {o.uid for o in doomed}
    merges = [o.closure for o in doomed if o.closure and o.closure.ending is Ending.MERGED]
    successors = {closure.successor for closure in merges if closure.source is not Source.USER} - uids
    taken_back = [o for o in await lineage.predecessors(sql, uids) if is_merged(o) and o.project_id is None]
    return [o for o in taken_back if o.uid not in uids] + [
        general
        for general in await erase.covered(sql, uids=successors)
        if general.project_id is None and general.source is not Source.USER
        if all(o.uid in uids for o in await lineage.predecessors(sql, [general.uid]))
    ]


async def _clear_relatives(
    tx: Sql, doomed: Sequence[Observation], single: Sequence[Observation], states: Sequence[Observation]
) -> tuple[list[int], list[int]]:
    """Returns the ids of the observations that lost words, and of those that still say some of the same."""
    gone = {o.uid: o for o in doomed}
    relatives = await lineage.predecessors(tx, gone)
    relatives += await erase.covered(tx, uids={o.closure.successor for o in doomed if o.closure})
    for project_id, session in {(o.project_id, o.session) for o in single}:
        relatives += await observations.of_session(tx, project_id, session) if project_id and session else []
    remaining = {o.id: o for o in relatives}
    reworded = [number for number, o in remaining.items() if await _clear_relative(tx, o, gone, states)]
    said = Quotes(
        (text for o in (*states, *doomed) for text in (o.title, o.why, *o.facts)),
        besides=(path for o in doomed for path in o.files),
    )
    return reworded, [o.id for o in await observations.get(tx, EVERYWHERE, remaining) if said.trace_in(o.text)]


async def _clear_relative(
    tx: Sql, relative: Observation, gone: dict[str, Observation], states: Sequence[Observation]
) -> bool:
    before = [o for o in gone.values() if o.closure and o.closure.successor == relative.uid]
    # An observation that the user made global is theirs, and stands by itself.
    merged = [o for o in before if is_merged(o) and o.project_id == relative.project_id]
    successor = gone.get(relative.closure.successor) if relative.closure else None
    # Superseding copies the earlier title into the later observation's cues, and the later reason into the earlier one.
    copied = [text for o in (*states, *before, *filter(None, [successor])) for text in (o.title, o.why, *o.facts)]
    quotes = Quotes(copied, besides=[relative.title, relative.why, *relative.facts, *relative.files])
    # A fix lists the dead ends before it. But the attempts in what the user has pinned or worded are theirs.
    is_listing = not (is_dead_end(relative) or is_protected(relative))
    dead_ends = [o for o in states if is_listing and is_dead_end(o) and o.session == relative.session]
    history = await observations.history(tx, relative.id)
    foreign = duplicates.contributed(merged, history, await lineage.predecessors(tx, [relative.uid]))
    foreign |= {edit for o in dead_ends for edit in o.undone}

    def cleared(state: Observation) -> Observation:
        closure = state.closure
        if closure and closure.successor in gone and not is_merged(state) and Quotes(copied).are_in(closure.reason):
            closure = replace(closure, reason=MARK)
        listed = {attempt for o in dead_ends if (attempt := _listing(o, state))}
        cues = tuple(cue for cue in state.cues if not quotes.trace_in(cue))
        return duplicates.without(replace(state, closure=closure, cues=cues), foreign | listed)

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


def _listing(dead_end: Observation, observation: Observation) -> Attempt | None:
    """The one attempt that stands for the dead end. Others may be worded much like it."""
    words = set(plain(dead_end.text).split())

    def likeness(attempt: Attempt) -> float:
        own = set(plain(attempt.what).split())
        return len(own & words) / max(len(own), 1)

    return max((attempt for attempt in observation.tried if is_attempt(dead_end, attempt)), key=likeness, default=None)


async def _clear_sessions(
    tx: Sql, event_uids: set[str], single: Sequence[Observation], states: Sequence[Observation], within: Within
) -> set[str]:
    """Clears the sessions that stay. Returns the uids of the events that were traced."""
    cited = {uid for state in states for uid in state.evidence}
    named = await erase.events_by_uid(tx, event_uids | cited, within)
    # A note has no session, but was probably dictated in one.
    notes = Quotes(text for state in states if not state.session for text in (state.title, state.why, *state.facts))
    if notes.fragments:
        named += [e for e in await erase.uncited_events_with(tx, notes.fragments, within) if notes.are_in(e.body)]
    rows = {event.session_row for event in named}
    rows.update(session.row for session in await erase.covered_sessions(tx, {o.session for o in single}, within))
    events = [event for row in rows for event in await erase.events_of_session(tx, row)] if states else named
    others = await erase.observations_citing(tx, (event.uid for event in events), within) if states else []
    needed = {uid for o in others for uid in o.evidence}
    said, its_alone = _everything_said(states), _everything_said(states, others)

    ids = {event.id for event in named}
    blanked = [e for e in events if e.uid not in needed and (e.id in ids or said.echo_in(e.body))]
    bodies: dict[int, str | None] = {event.id: None for event in blanked}
    uids = (cited - needed) | {event.uid for event in blanked}
    for event in events:
        quotes = its_alone if event.uid in needed else said
        if event.uid not in uids and quotes.trace_in(event.body):
            bodies[event.id] = json.dumps(quotes.struck(json.loads(event.body)), ensure_ascii=False)
            uids.add(event.uid)
    await erase.rewrite_events(tx, bodies)
    spoken = [event.body for event in blanked if event.kind in (Kind.PROMPT, Kind.MESSAGE)]
    for number, uid, _, text in await sessions.passages(tx, rows):
        if uid in uids or (its_alone if uid in needed else said).trace_in(text):
            await erase.drop_passages(tx, [number])
            spoken.append(text)
            uids.add(uid)
    await erase.blank_trails(tx, rows)
    touched = await sessions.get(tx, rows)
    await injections.erase(tx, sessions=(session.id for session in touched))
    for session in touched:
        await sessions.summarise(tx, session, _summary_without(session.summary, said, spoken))
    return uids


def _summary_without(summary: Summary, said: Quotes, spoken: Sequence[str]) -> Summary:
    quotes, whole = Quotes(spoken), "\n".join(map(plain, spoken))

    def kept(item: str) -> str:
        return "" if said.trace_in(item) or quotes.echo_in(item) or plain(item) in whole else item

    # A model puts things in other words, which cannot be traced.
    return replace(summary, recap=None).reworded(kept)


async def _rewind_transcripts(tx: Sql, session_ids: set[str], said: Quotes) -> None:
    """A position holds the calls that await their result."""
    for path, position in await erase.positions(tx):
        if not session_ids.isdisjoint(position.split('"')) or said.trace_in(position):
            await transcripts.rewind(tx, [path])


def _everything_said(states: Sequence[Observation], others: Sequence[Observation] = ()) -> Quotes:
    """Less what the `others` say too. Paths are the repository's words."""
    # Cues hold the words of the request, whose event an observation need not cite. Bare names are said everywhere.
    asked = (cue for state in states for cue in state.cues if len(cue.split()) > 2)
    grounds = [text for o in others for text in (*o.cues, *o.signatures, *(cited.lines for cited in o.citations))]
    paths = [path for state in (*states, *others) for path in state.files]
    return Quotes([*asked, *_texts(states)], besides=[*_texts(others), *grounds, *paths])


def _texts(observations: Sequence[Observation]) -> list[str]:
    attempts = (text for o in observations for attempt in o.tried for text in (attempt.what, attempt.outcome))
    edits = (edit.added for o in observations for edit in o.undone)
    return [*attempts, *edits, *(text for o in observations for text in (o.title, o.why, *o.facts, o.symptom))]
