"""Takes back what a run of consolidation did to observations, and keeps what anyone has changed in them since."""

import time
from dataclasses import fields, replace
from typing import Any, NamedTuple

from observer.records.filters import EVERYWHERE
from observer.records.observations import Observation, Source
from observer.records.problems import NotFoundError, UsageError
from observer.records.review import Run
from observer.store import observations, review, runs
from observer.store.sql import Sql
from observer.store.writer import Editor


class Replacement(NamedTuple):
    closed: Observation
    ending: str
    successor: Observation


async def undo(tx: Sql, run_id: int | None) -> Run:
    """Without an id, the latest run that changed an observation. Later runs leave these observations alone."""
    if run_id is None and not (run_id := await runs.last_undoable(tx)):
        raise NotFoundError("No run has changed a lesson, so there is nothing to undo.")
    run = await runs.get(tx, run_id)
    if run.undone_at:
        raise UsageError(f"Run {run_id} is already undone. `observer consolidate --runs` lists the others.")
    if later := await runs.built_upon(tx, run_id):
        raise UsageError(f"Run {later} changed the same lessons later. Undo that one first.")
    restored = set()
    for number, before_uid, after_uid in await runs.edits(tx, run_id):
        (current,) = await observations.get(tx, EVERYWHERE, [number])
        before, after = await observations.revision(tx, before_uid), await observations.revision(tx, after_uid)
        if before and after:
            await Editor(tx, Source.USER).save(_reverted(current, before.state, after.state), f"undid run {run_id}")
            restored.add(number)
    await review.drop_proposals(tx, run.started_at, run.ended_at or run.started_at)
    run = replace(run, undone_at=time.time(), actions=tuple(f"Restore #{number}" for number in sorted(restored)))
    await runs.update(tx, run)
    return run


async def replacements(sql: Sql, run_id: int) -> tuple[Run, list[Replacement]]:
    """What undoing the run would part."""
    closures = await runs.closures(sql, run_id)
    named = {
        o.id: o for o in await observations.get(sql, EVERYWHERE, (n for old, _, new in closures for n in (old, new)))
    }
    return await runs.get(sql, run_id), [Replacement(named[old], ending, named[new]) for old, ending, new in closures]


def _reverted(current: Observation, before: Observation, after: Observation) -> Observation:
    changes: dict[str, Any] = {}
    for field in fields(Observation):
        now, old, new = (getattr(state, field.name) for state in (current, before, after))
        if old != new and now == new:
            changes[field.name] = old
        elif old != new and isinstance(now, tuple):
            changes[field.name] = tuple(item for item in now if item in old or item not in new)
    return replace(current, **changes)
