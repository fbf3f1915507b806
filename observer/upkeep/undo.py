"""Takes back what a run of consolidation did to observations, and keeps what anyone has changed in them since."""

import time
from dataclasses import fields, replace
from typing import Any

from observer.records.filters import EVERYWHERE
from observer.records.observations import Observation, Source
from observer.records.problems import NotFoundError, UsageError
from observer.records.review import Run
from observer.store import observations, runs
from observer.store.sql import Sql
from observer.store.writer import Editor


async def undo(tx: Sql, run_id: int | None) -> Run:
    """Without an id, the latest run that changed an observation. Later runs leave these observations alone."""
    if run_id is None and (run_id := await runs.last_undoable(tx)) is None:
        raise NotFoundError("No run has changed a lesson, so there is nothing to undo.")
    run = await runs.get(tx, run_id)
    if run is None:
        raise NotFoundError(f"There is no run {run_id}. `observer consolidate --runs` lists them.")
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
    run = replace(run, undone_at=time.time(), actions=tuple(f"Restore #{number}" for number in sorted(restored)))
    await runs.update(tx, run)
    return run


def _reverted(current: Observation, before: Observation, after: Observation) -> Observation:
    changes: dict[str, Any] = {}
    for field in fields(Observation):
        now, old, new = (getattr(state, field.name) for state in (current, before, after))
        if old != new and now == new:
            changes[field.name] = old
        elif old != new and isinstance(now, tuple):
            changes[field.name] = tuple(item for item in now if item in old or item not in new)
    return replace(current, **changes)
