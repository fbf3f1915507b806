"""Closes and reopens observations. Event time decides when a lesson stopped being true; the clock, when we knew."""

import time
from dataclasses import dataclass, replace

from observer import identity
from observer.records.observations import Closure, Ending, Observation, Source
from observer.records.problems import NotFoundError
from observer.store import lesson_files, lineage, revisions, runs
from observer.store.sql import Sql


def is_untrusted(observation: Observation) -> bool:
    """Anyone who can commit to a repository can write its shared lessons."""
    return observation.origin.startswith(lesson_files.ORIGIN)


def is_protected(observation: Observation) -> bool:
    """Whether only the user may decide that it no longer holds."""
    return observation.source is Source.USER or observation.pinned


def is_merged(observation: Observation) -> bool:
    return observation.closure is not None and observation.closure.ending is Ending.MERGED


@dataclass(frozen=True, slots=True)
class Editor:
    """Makes changes in one transaction and under one name; in a consolidation run, with their undo log."""

    tx: Sql
    source: Source
    run_id: int | None = None

    async def save(self, observation: Observation, note: str) -> Observation:
        """`note` never quotes a lesson, so that forgetting one need not search the others' histories."""
        saved = await revisions.save(self.tx, observation, identity.signer(self.source), note)
        if saved is None:
            raise NotFoundError("That observation was forgotten. Remember it anew if it is still wanted.")
        if self.run_id and observation.revision and saved.revision != observation.revision:
            await runs.log_edit(self.tx, self.run_id, saved.id, observation.revision, saved.revision)
        return saved

    async def close(
        self, observation: Observation, ending: Ending, at: float, reason: str, *, commit: str = "", successor: str = ""
    ) -> Observation:
        closure = Closure(
            ending=ending,
            valid_to=max(at, observation.valid_from),
            closed_at=time.time(),
            source=self.source,
            author=identity.author(),
            reason=reason,
            commit=commit,
            successor=successor,
        )
        return await self.save(replace(observation, closure=closure), ending.value)

    async def supersede(self, earlier: Observation, later: Observation, reason: str = "") -> Observation:
        """Returns the later one, which is from now on also found by the words of the one that it replaced."""
        reason = reason or later.why or later.title
        await self.release_repeats(earlier, later.valid_from)
        await self.close(earlier, Ending.SUPERSEDED, later.valid_from, reason, commit=later.commit, successor=later.uid)
        if earlier.project_id != later.project_id:
            return later
        return await self.save(replace(later, cues=tuple(dict.fromkeys((*later.cues, earlier.title)))), "supersedes")

    async def release_repeats(self, kept: Observation, after: float) -> None:
        """Reopens the duplicates merged into a lesson that were learned after a time when it may have been untrue."""
        for lesson in await lineage.predecessors(self.tx, [kept.uid]):
            if is_merged(lesson) and lesson.project_id == kept.project_id and lesson.valid_from > after:
                await self.reopen(lesson)

    async def reopen(self, observation: Observation) -> Observation:
        return await self.save(replace(observation, closure=None), "reopened")
