"""The one writer of observations: who may overwrite whom, and how an observation is closed.

Changes made here go through an `Editor`. Changes made in another store, which come by import or sync, go through
`adopt`, `extend` and `settle`. Event time decides when an observation stopped being true; the clock, when we knew.
"""

import time
import uuid
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from observer.records.observations import GIT, Closure, Draft, Ending, Observation, Revision, Source
from observer.records.problems import NotFoundError
from observer.records.review import ReviewKind
from observer.store import (
    convergence,
    identity,
    lineage,
    observations,
    review,
    revisions,
    runs,
    shared_files,
    unconfirmed,
)
from observer.store.sql import Sql

APPROVED = "approved"  # the label of a revision in which the user accepted an observation's words


@dataclass(frozen=True, slots=True)
class Editor:
    """Makes changes in one transaction and under one name; in a consolidation run, with their undo log."""

    tx: Sql
    source: Source
    run_id: int | None = None

    async def write(self, observation: Observation, label: str, episode_id: int | None = None) -> Observation | None:
        """None if it was forgotten. `label` never quotes one, so that forgetting need not search others' histories."""
        saved = await revisions.save(self.tx, observation, identity.signer(self.source), label, episode_id=episode_id)
        if saved and self.run_id and observation.revision and saved.revision != observation.revision:
            await runs.log_edit(self.tx, self.run_id, saved.id, observation.revision, saved.revision)
        return saved

    async def save(self, observation: Observation, label: str) -> Observation:
        if saved := await self.write(observation, label):
            return saved
        raise NotFoundError("That observation was forgotten. Remember it anew if it is still wanted.")

    async def propose(self, accepted: Observation, draft: Draft) -> None:
        """Keeps new words for an observation in its history, for the user to choose. Until then the old ones are
        told."""
        history = await observations.history(self.tx, accepted.id)
        if any(_words(revision.state) == _words(draft) for revision in history):
            return
        proposal = Revision(  # held and without a parent, so that it neither travels nor wins a conflict
            uid=uuid.uuid4().hex[:20],
            at=time.time(),
            signer=identity.signer(self.source),
            note="proposed",
            state=replace(accepted.portable(), **draft.wording(), source=self.source, held=True),
        )
        await revisions.keep(self.tx, accepted.id, proposal)
        await review.file_rewording(self.tx, accepted.id, proposal.uid)

    def closure(
        self, observation: Draft, ending: Ending, at: float, reason: str, *, commit: str = "", successor: str = ""
    ) -> Closure:
        return Closure(
            ending=ending,
            valid_to=max(at, observation.valid_from),
            closed_at=time.time(),
            source=self.source,
            author="" if self.source is Source.IMPORT else identity.author(),
            reason=reason,
            commit=commit,
            successor=successor,
        )

    async def close(
        self, observation: Observation, ending: Ending, at: float, reason: str, *, commit: str = "", successor: str = ""
    ) -> Observation:
        closure = self.closure(observation, ending, at, reason, commit=commit, successor=successor)
        return await self.save(replace(observation, closure=closure), ending.value)

    async def withdraw(self, observation: Observation, reason: str) -> None:
        """Takes back what a distiller wrote. What a person or an agent wrote, accepted, pinned or closed stays."""
        if observation.closure or observation.pinned or observation.source.outranks(Source.MODEL):
            return
        if all(revision.note != APPROVED for revision in await observations.history(self.tx, observation.id)):
            await self.close(observation, Ending.WITHDRAWN, observation.valid_from, reason)

    async def supersede(self, earlier: Observation, later: Observation, reason: str = "") -> Observation:
        """Returns the later one, which is from now on also found by the words of the one that it replaced."""
        reason = reason or later.why or later.title
        await self.release_repeats(earlier, later.valid_from)
        await self.close(earlier, Ending.SUPERSEDED, later.valid_from, reason, commit=later.commit, successor=later.uid)
        if earlier.project_id != later.project_id:
            return later
        return await self.save(replace(later, cues=tuple(dict.fromkeys((*later.cues, earlier.title)))), "supersedes")

    async def release_repeats(self, kept: Observation, after: float) -> None:
        """Reopens the duplicates merged into an observation that were learned after a time when it may have been
        untrue."""
        for observation in await lineage.predecessors(self.tx, [kept.uid]):
            if is_merged(observation) and observation.project_id == kept.project_id and observation.valid_from > after:
                await self.reopen(observation)

    async def reopen(self, observation: Observation) -> Observation:
        until = observation.until if observation.until and observation.until > time.time() else None
        return await self.save(replace(observation, closure=None, until=until), "reopened")


def is_untrusted(observation: Observation) -> bool:
    """Anyone who can commit to a repository can write its shared observations and its commits."""
    return observation.origin == GIT or observation.origin.startswith(shared_files.ORIGIN)


def is_protected(observation: Observation) -> bool:
    """Whether only the user may decide that it no longer holds."""
    return observation.source is Source.USER or observation.pinned


def is_merged(observation: Observation) -> bool:
    return observation.closure is not None and observation.closure.ending is Ending.MERGED


async def adopt(tx: Sql, histories: Sequence[tuple[Revision, Sequence[Revision]]], project_id: int | None) -> None:
    """Adds observations, each by its current revision and its history. None may be stored or forgotten yet."""
    await revisions.add_all(tx, histories, project_id)
    await unconfirmed.sort_in(tx, (current.state.uid for current, _ in histories))


async def extend(tx: Sql, observation_id: int, history: Sequence[Revision]) -> None:
    """Adds to an observation's history, and leaves the current revision to `settle`."""
    for revision in history:
        await revisions.keep(tx, observation_id, revision)
        if revision.note == unconfirmed.BY_RULES:
            await unconfirmed.confirm(tx, observation_id)


async def move(tx: Sql, current: Revision, project_id: int | None) -> None:
    await revisions.apply(tx, current, project_id)


async def settle(
    tx: Sql,
    observation_id: int,
    project_id: int | None,
    *,
    ours: str,
    rivals: Collection[str],
    at_stake: Collection[str],
    weights: Mapping[str, convergence.Weight],
) -> int:
    """Makes the best of some revisions in an observation's history current, and returns how many conflicts it filed.

    `ours` is the current revision. One that is `at_stake` and loses goes to review. `weights` are those already fixed.
    """
    history = await observations.history(tx, observation_id)
    best = convergence.winner([each for each in history if each.uid in rivals], convergence.weigh(history, weights))
    here = next(revision.state for revision in history if revision.uid == ours)
    is_rejected = ours not in rivals and here.held and here.closure is not None
    if is_rejected and best.state.held and here.text == best.state.text:  # that stands as long as the words do
        return 0
    if best.uid != ours:
        await revisions.apply(tx, best, project_id)
    losers = [loser for loser in convergence.losers(history, best) if loser.uid in at_stake and loser.uid in rivals]
    for loser in losers:
        await review.file(tx, ReviewKind.CONFLICT, observation_id, revision=loser.uid)
    return len(losers)


def _words(draft: Draft) -> tuple[str, str, str]:
    return draft.type, draft.text, draft.symptom
