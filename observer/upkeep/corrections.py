"""What users and agents say about memory. Every text is redacted, and no call reaches outside its scope.

An agent never makes an observation global, never states a preference, and never rewords what the user wrote. If it
closes something of the user's, the review inbox says so and can take that back.
"""

import re
import time
import uuid
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from observer.capture.fingerprints import Known
from observer.capture.redact import redact_draft
from observer.capture.scope import locate
from observer.records.filters import Scope
from observer.records.observations import MAX_TITLE, Attempt, Draft, Ending, Observation, ObservationType, Source
from observer.records.problems import ConflictError, NotFoundError, UsageError
from observer.records.review import ReviewKind
from observer.records.times import DAY, MINUTE
from observer.store import identity, injections, lineage, observations, review, secrets
from observer.store.config import Config
from observer.store.database import Database
from observer.store.injections import Nudge
from observer.store.sql import Sql
from observer.store.writer import APPROVED, Editor, is_merged, is_protected, is_untrusted
from observer.upkeep import notes, preferences, validity
from observer.upkeep.forgetting import erasure, forget

NUDGE_SECONDS = 30 * MINUTE  # a later note does not answer the request for one

_RULE = re.compile(r"(?:always|never|prefer|i prefer|do not|don['’]t)\b", re.IGNORECASE)


class Corrections:
    def __init__(self, db: Database, config: Config) -> None:
        self._db = db
        self._config = config

    async def remember(
        self,
        scope: Scope,
        text: str,
        *,
        source: Source,
        type: ObservationType | None = None,
        why: str = "",
        tried: Sequence[Attempt] = (),
        files: Sequence[str] = (),
        everywhere: bool = False,
        supersedes: int | None = None,
        until: float | None = None,
        revises: int | None = None,
        agent: str = "",
    ) -> Observation:
        """`files` are absolute or repo-relative, each a folder, FILE, FILE:LINE or FILE:FIRST-LAST."""
        if supersedes is not None and revises is not None:
            raise UsageError("A note either supersedes a lesson or revises it. Give only one of the two.")
        if everywhere and files:
            raise UsageError("A global lesson cannot be about one project's files. Leave out the files, or --global.")
        may_be_a_fix = type in (None, ObservationType.BUGFIX) and not (everywhere or supersedes or revises)
        note = notes.draft(type or _likely_type(text, why, everywhere), text, why, tried)
        note = notes.with_files(note, files, scope.worktree)
        async with self._db.write() as tx:
            nudge, now = None, time.time()
            # Claimed in the note's own transaction, so that a refused note leaves the request open.
            if source is Source.AGENT and may_be_a_fix:
                nudge = await injections.claim_nudge(tx, scope, now - NUDGE_SECONDS, now)
            note = replace(note, type=ObservationType.BUGFIX) if nudge else note
            # A note does not say which session it comes from.
            for session in await secrets.sessions_with_some(tx, scope.project_id, now - DAY):
                note = redact_draft(note, Known(session, await secrets.fingerprints(tx, session)).remove)
            editor = Editor(tx, source)
            if earlier := await self._to_revise(tx, scope, source, revises, nudge):
                earlier = replace(earlier, until=until or earlier.until)
                return await editor.save(_reworded(earlier, note, source, type), "reworded")
            old = None if supersedes is None else await _closable(tx, scope, supersedes, source)
            new = self._new(scope, replace(note, type=type or old.type) if old else note, source, agent, nudge)
            # A correction is told on the errors that the old words were.
            new = replace(new, until=until, signatures=old.signatures if old else new.signatures)
            if source is Source.USER and (everywhere or (old and old.project_id is None and not files)):
                new = replace(new, project_id=None, branch="", commit="")
            elif old and old.project_id is not None:
                new = replace(new, project_id=old.project_id)
            elif new.project_id is None:
                raise UsageError("There is no project to remember this in. Name one with --project, or use --global.")
            new = await editor.save(new, "remembered")
            if everywhere and new.project_id is not None:
                await review.file(tx, ReviewKind.GLOBAL, new.id)
            if old and new.held:
                await review.file(tx, ReviewKind.CONTRADICTION, old.id, new.id)
            elif old:
                new = await editor.supersede(old, new)
                await _tell_user(tx, old, source)
            return new

    async def invalidate(self, scope: Scope, id: int, reason: str, *, source: Source) -> Observation:
        notes.check_size(reason)
        if not (reason := notes.cleaned(reason)):
            raise UsageError("The reason is empty. Say why the lesson no longer holds.")
        commit = locate(scope.worktree).commit if scope.worktree else ""
        async with self._db.write() as tx:
            old = await _closable(tx, scope, id, source)
            closed = await Editor(tx, source).close(
                old, Ending.INVALID, time.time(), reason, commit=commit if old.project_id == scope.project_id else ""
            )
            await _tell_user(tx, old, source)
            return closed

    async def confirm(self, scope: Scope, id: int, *, source: Source) -> Observation:
        """A stale observation still holds."""
        async with self._db.write() as tx:
            old = await _open(tx, scope, id)
            if source is not Source.USER and (is_protected(old) or old.held or old.project_id != scope.project_id):
                raise UsageError(f"Only the user can confirm observation {id}. Ask them to run `observer review`.")
            return await validity.confirm(Editor(tx, source), old, scope.worktree)

    async def close_ended(self) -> None:
        await validity.close_ended(self._db)

    async def edit(
        self,
        scope: Scope,
        id: int,
        revision: str | None,
        *,
        title: str | None = None,
        why: str | None = None,
        symptom: str | None = None,
        facts: Sequence[str] | None = None,
        tried: Sequence[Attempt] | None = None,
        type: ObservationType | None = None,
        files: Sequence[str] | None = None,
    ) -> Observation:
        """The user's rewording. `revision` is the one they read; None edits whichever is current."""
        notes.check_size(title or "", why or "", *(facts or ()), *(a.what + a.outcome for a in tried or ()))
        notes.check_size(symptom or "")
        changes: dict[str, Any] = {} if type is None else {"type": type}
        if title is not None:
            changes["title"] = " ".join(notes.cleaned(title).split())
            if not 0 < len(changes["title"]) <= MAX_TITLE:
                raise UsageError(f"A title has 1 to {MAX_TITLE} characters. Put the rest in the reason.")
        if why is not None:
            changes["why"] = notes.cleaned(why)
        if symptom is not None:
            changes["symptom"] = notes.cleaned(symptom)
        if facts is not None:
            changes["facts"] = tuple(filter(None, map(notes.cleaned, facts)))
        if tried is not None:
            if any(attempt.outcome.strip() and not attempt.what.strip() for attempt in tried):
                raise UsageError("An outcome has no attempt. Say what was tried, or clear the outcome too.")
            changes["tried"] = notes.cleaned_attempts(tried)
        async with self._db.write() as tx:
            old = await _get(tx, scope, id)
            if revision is not None and revision != old.revision:
                raise ConflictError(f"Observation {id} has changed since you read it. Read it again, then retry.")
            if type is ObservationType.PREFERENCE and is_untrusted(old):
                raise UsageError(f"Observation {id} came with the repository. Remember the preference in your words.")
            if files is not None and tuple(files) != old.files:
                changes |= _refiled(old, files, scope)
            if replace(old, **changes) == old:
                return old
            return await Editor(tx, Source.USER).save(replace(old, source=Source.USER, **changes), "edited")

    async def pin(self, scope: Scope, id: int, pinned: bool = True) -> Observation:
        async with self._db.write() as tx:
            old = await (_open if pinned else _get)(tx, scope, id)
            return await Editor(tx, Source.USER).save(replace(old, pinned=pinned), "pinned" if pinned else "unpinned")

    async def reopen(self, scope: Scope, id: int) -> Observation:
        """Takes back a closure, whoever made it. Whatever superseded the observation stays open too."""
        async with self._db.write() as tx:
            old, editor = await _get(tx, scope, id), Editor(tx, Source.USER)
            for successor in await observations.get(tx, scope, [old.superseded_by or 0]) if is_merged(old) else ():
                if successor.project_id is None and old.project_id is not None:
                    return await preferences.demote(editor, successor, old)
            if is_merged(old):
                raise UsageError(
                    f"Observation {id} was merged, not closed. `observer consolidate --undo` parts merges."
                )
            if old.closure is None:
                return old
            reopened = await editor.reopen(old)
            if reopened.held:  # review asks only once, so this is the user's new answer
                reopened = await editor.save(replace(reopened, held=False), APPROVED)
            if old.superseded_by:  # the user has answered that question, so no model is asked it
                await review.dismiss_pair(tx, old.id, old.superseded_by)
            return reopened

    async def make_global(self, scope: Scope, id: int) -> Observation:
        """Returns the global observation, which has an id of its own."""
        async with self._db.write() as tx:
            old = await _open(tx, scope, id)
            if old.project_id is None:
                return old
            if is_untrusted(old):
                raise UsageError(f"Observation {id} came with the repository. Use `remember --global` in your words.")
            if general := await preferences.promote(Editor(tx, Source.USER), old):
                return general
            raise UsageError(f"The global form of observation {id} was forgotten. Use `remember --global`.")

    async def make_local(self, scope: Scope, id: int) -> Observation:
        """Takes back `make_global`, and returns the observation in the project that it came from."""
        async with self._db.write() as tx:
            general = await _open(tx, scope, id)
            if general.project_id is not None:
                return general
            for original in await lineage.predecessors(tx, [general.uid]):
                if is_merged(original) and original.project_id is not None:
                    return await preferences.demote(Editor(tx, Source.USER), general, original)
            raise UsageError(f"Observation {id} came from no project here. Use `invalidate`, and `remember` it in one.")

    async def forget(
        self, scope: Scope, ids: Sequence[int] = (), *, session: str = "", project: bool = False, dry_run: bool = False
    ) -> erasure.Forgotten:
        """Erases observations, a session (by its id or the start of it), or the scope's whole project, for good."""
        forgetting = await forget.choose(self._db.read, scope, ids, session, project)
        return await forget.erase(self._db, forgetting, dry_run=dry_run)

    async def forget_again(self) -> None:
        """For a database that was replaced by one from before something was forgotten. Call it before any capture."""
        await erasure.catch_up(self._db, self._db.home)

    def _new(self, scope: Scope, note: Draft, source: Source, agent: str, nudge: Nudge | None) -> Observation:
        now = time.time()
        place = locate(scope.worktree) if scope.worktree else None
        note = replace(note, type=_allowed(note.type, source), valid_from=now, commit=place.commit if place else "")
        if nudge:
            files = tuple(dict.fromkeys((*note.files, *nudge.files)))
            note = replace(note, files=files, signatures=tuple(nudge.signatures), evidence=tuple(nudge.evidence))
        return Observation(
            **note.wording(),
            uid=uuid.uuid4().hex[:20],
            source=source,
            recorded_at=now,
            project_id=scope.project_id,
            branch=place.branch if place else "",
            agent=nudge.agent if nudge else notes.cleaned(agent[:MAX_TITLE]),
            session=nudge.session if nudge else "",
            author=identity.author(),
            machine=identity.machine(),
            held=self._is_held(source),
        )

    def _is_held(self, source: Source) -> bool:
        return self._config.upkeep.hold_for_review and source is not Source.USER

    async def _to_revise(
        self, sql: Sql, scope: Scope, source: Source, revises: int | None, nudge: Nudge | None
    ) -> Observation | None:
        # While observations are held for review, an agent's words must not slip into one that was approved.
        unreviewed = self._is_held(source)
        if revises is not None:
            named = await _open(sql, scope, revises)
            if source is not Source.USER and (_is_users(named) or named.pinned or named.project_id is None):
                raise UsageError(f"Only the user can reword observation {revises}. Remember a new note.")
            return None if is_untrusted(named) or (unreviewed and not named.held) else named
        if nudge is None or scope.project_id is None:
            return None
        fixes = [
            fix
            for fix in await observations.of_session(sql, scope.project_id, nudge.session)
            if fix.type is ObservationType.BUGFIX and fix.closure is None and not fix.source.outranks(source)
            if set(fix.signatures) & set(nudge.signatures) and (fix.held or not unreviewed)
        ]
        return fixes[-1] if fixes else None


def _likely_type(text: str, why: str, everywhere: bool) -> ObservationType:
    if everywhere or _RULE.match(text.lstrip()):
        return ObservationType.PREFERENCE
    return ObservationType.DECISION if why else ObservationType.DISCOVERY


def _allowed(kind: ObservationType, source: Source) -> ObservationType:
    """Preferences come only from the user's own words."""
    return ObservationType.DECISION if kind is ObservationType.PREFERENCE and source is not Source.USER else kind


def _is_users(observation: Observation) -> bool:
    return observation.source is Source.USER or observation.type is ObservationType.PREFERENCE


def _reworded(old: Observation, note: Draft, source: Source, kind: ObservationType | None) -> Observation:
    """The note's words on the observation's grounds."""
    return replace(
        old,
        source=source,
        type=_allowed(kind or old.type, source),
        title=note.title,
        why=note.why or old.why,
        facts=note.facts or old.facts,
        tried=note.tried or old.tried,
        files=tuple(dict.fromkeys((*old.files, *note.files))),
        citations=old.citations or note.citations,
    )


def _refiled(old: Observation, files: Sequence[str], scope: Scope) -> dict[str, Any]:
    if files and old.project_id is None:
        raise UsageError("A global lesson cannot be about one project's files. Leave them out.")
    placed = notes.with_files(old, files, scope.worktree if old.project_id == scope.project_id else old.project or "")
    # Naming a file again keeps the lines that were cited in it; naming lines replaces them.
    relined = {citation.path for citation in placed.citations if citation.lines or citation.dependency}
    kept = [citation for citation in old.citations if citation.path in set(placed.files) - relined]
    added = [citation for citation in placed.citations if all(citation.path != other.path for other in kept)]
    return {"files": placed.files, "citations": (*kept, *added)}


async def _get(sql: Sql, scope: Scope, id: int) -> Observation:
    if found := await observations.get(sql, scope, [id]):
        return found[0]
    raise NotFoundError(f"There is no observation {id} in this project. Find its id with `observer search`.")


async def _open(sql: Sql, scope: Scope, id: int) -> Observation:
    found = await _get(sql, scope, id)
    if found.closure is None:
        return found
    remedy = f"Use {found.superseded_by}, which took its place." if found.superseded_by else "Remember a new lesson."
    raise UsageError(f"Observation {id} is already closed ({found.closure.ending}). {remedy}")


async def _closable(sql: Sql, scope: Scope, id: int, source: Source) -> Observation:
    found = await _open(sql, scope, id)
    if source is not Source.USER and (found.pinned or found.project_id is None):
        kind = "pinned" if found.pinned else "global"
        raise UsageError(f"Observation {id} is {kind}. Ask the user to run `observer invalidate {id} --reason ...`.")
    return found


async def _tell_user(tx: Sql, closed: Observation, source: Source) -> None:
    if source is not Source.USER and _is_users(closed):
        await review.file(tx, ReviewKind.CLOSED, closed.id, revision=closed.revision)
