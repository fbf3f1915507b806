"""Turns a distiller's drafts into observations and revisions.

User outranks agent, then model, then rules: a lower source can add grounds to an observation, but not reword it.
Pins and closures survive every revision. With review on, new words for an accepted observation are only proposed.
"""

import time
from dataclasses import replace

from observer.records.codec import digest
from observer.records.observations import Closure, Draft, Ending, Observation, Source
from observer.records.sessions import Session
from observer.store import identity, observations, projects, tombstones, unconfirmed
from observer.store.sql import Sql
from observer.store.writer import Editor


async def observation_uid(sql: Sql, session: Session, key: str) -> str:
    """The same whenever the session is distilled, also after its project has moved."""
    for path in await projects.aliases(sql, session.project_id):
        uid = digest(path, session.agent, session.id, key)
        if path != session.project and await observations.by_uid(sql, uid):
            return uid
    return digest(session.project, session.agent, session.id, key)


async def keep_observation(
    tx: Sql,
    draft: Draft,
    source: Source,
    session: Session,
    episode_id: int,
    *,
    key: str,
    revises: Observation | None = None,
    hold: bool = False,
) -> Observation | None:
    """Stores a redacted draft. `key` names it within its session, so the same key again is a revision.

    `hold` keeps new words back for review. Returns None if the observation, or any of its evidence, was forgotten.
    """
    if await tombstones.forgotten(tx, "event", draft.evidence):
        return None
    uid = revises.uid if revises else await observation_uid(tx, session, key)
    current = await observations.by_uid(tx, uid)
    if current is None and revises is None and draft.signatures:
        # An agent that is asked to `remember` a fix does so mid-turn, before any distiller has seen that turn.
        current = await observations.noted_by_agent(tx, session.project_id, session.id, draft)
    if current is None:
        observation = Observation(
            **draft.wording(),
            uid=uid,
            source=source,
            recorded_at=time.time(),
            project_id=session.project_id,
            branch=session.branch,
            agent=session.agent,
            session=session.id,
            author=identity.author(),
            machine=session.machine,
            held=hold,
        )
    elif current.source.outranks(source) or current.project_id is None:
        observation = _with_grounds(current, draft, with_words=current.held or not hold)
    elif hold and not current.held:
        observation = _with_grounds(current, draft, with_words=False)
        observation = replace(observation, closure=_closure_after(current, source))
        await Editor(tx, source).propose(observation, draft)
    else:
        observation = replace(current, **draft.wording(), source=source, closure=_closure_after(current, source))
        observation = replace(observation, evidence=_union(current.evidence, draft.evidence))
    label = unconfirmed.BY_RULES if source is Source.RULES else ""
    return await Editor(tx, source).write(observation, label, episode_id)


async def withdraw_observation(tx: Sql, uid: str, source: Source, reason: str) -> None:
    if current := await observations.by_uid(tx, uid):
        await Editor(tx, source).withdraw(current, reason)


async def replace_observation(tx: Sql, uid: str, successor: Observation) -> None:
    """Closes a model's observation that its later one disproves or completes, unless a person has taken it up since."""
    current = await observations.by_uid(tx, uid)
    if current is None or current.uid == successor.uid or current.source is not Source.MODEL:
        return
    # One that waits for review may yet be rejected, and must not take an accepted one with it.
    if current.closure or current.pinned or successor.closure or (successor.held and not current.held):
        return
    reason = "Later work in the session corrected it."
    await Editor(tx, Source.MODEL).close(
        current, Ending.SUPERSEDED, successor.valid_from, reason, successor=successor.uid
    )


def _closure_after(current: Observation, source: Source) -> Closure | None:
    """An observation that is written again is no longer withdrawn, unless by a higher source."""
    closure = current.closure
    return None if closure and closure.ending is Ending.WITHDRAWN and not closure.source.outranks(source) else closure


def _with_grounds(current: Observation, draft: Draft, *, with_words: bool) -> Observation:
    if current.project_id is None:  # a global observation carries no project's details
        return current
    return replace(
        current,
        evidence=_union(current.evidence, draft.evidence),
        signatures=_union(current.signatures, draft.signatures),
        files=_union(current.files, draft.files),
        tried=current.tried or (draft.tried if with_words else ()),
        symptom=current.symptom or (draft.symptom if with_words else ""),
        citations=current.citations or draft.citations,
        commit=current.commit or draft.commit,
        undone=current.undone or draft.undone,
        backing=current.backing or draft.backing,
    )


def _union(first: tuple[str, ...], second: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(first + second))
