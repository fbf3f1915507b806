"""Reads whole transcripts through the same stages as live capture. A bad file is named, and the rest are still read."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from observer.agents.cursor import UID_MARK, Cursor
from observer.capture.batches import Position, read_batch
from observer.capture.intake import Arrival, take_in
from observer.capture.scope import Place
from observer.distill import rules_stage
from observer.distill.rewinds import Rewinds
from observer.records.problems import ObserverError
from observer.store import episodes, erase, sessions
from observer.store.config import Config, SettingsChangedError
from observer.store.database import Database
from observer.store.sql import StoreError

MOST_COMPLAINTS_PER_FILE = 5

log = logging.getLogger(__name__)


@dataclass(slots=True)
class Ingested:
    files: int = 0
    events: int = 0  # new ones
    withheld: int = 0  # of excluded projects and pauses
    session_rows: set[int] = field(default_factory=set)
    skipped: list[str] = field(default_factory=list)  # records
    failed: list[str] = field(default_factory=list)  # whole files


async def ingest(
    db: Database,
    config: Config,
    files: Sequence[Path],
    *,
    into: Place | None = None,
    since: float = 0,
    between_batches: Callable[[int], Awaitable[None]],
) -> Ingested:
    """`between_batches` gets the number of files done. It shows progress, and is where live work goes first."""
    result, rewinds = Ingested(), Rewinds()
    for done, path in enumerate(files):
        rows: set[int] = set()
        subagents: set[str] = set()
        skipped: list[str] = []
        position, more, added, skipped_count = Position(), True, 0, 0
        try:
            while more:
                await between_batches(done)
                batch = await asyncio.to_thread(read_batch, path, position, final=True)
                position, more = batch.position, batch.more
                skipped = (skipped + batch.skipped)[:MOST_COMPLAINTS_PER_FILE]
                skipped_count += len(batch.skipped)
                events = [event for event in batch.events if event.at >= since]
                if batch.agent == Cursor.name:
                    if await _came_by_hooks(db, position.state.session):
                        events = []
                    elif not (position.state.cwd or into) and (config.capture.exclude or config.capture.local_only):
                        result.withheld += len(events)  # its folder is gone, and may have been one of those
                        events = []
                subagents.update(event.subagent for event in events)
                closes_at = time.time() + rules_stage.OPEN_CALL_SECONDS
                async with db.write() as tx:
                    intake = await take_in(tx, config, events, Arrival(closes_at, live=False), into=into)
                    await rewinds.apply(tx, batch)
                    rows |= intake.session_rows
                    added += intake.added
                    for session in [] if more else await sessions.get(tx, rows):
                        if added:
                            await rules_stage.put_in_order(tx, session, subagents)
                        await episodes.close_turns_at(tx, session.id, None, 0, live=False)
                result.events += intake.added
                result.withheld += intake.withheld
                await rules_stage.drain(db, config, time.time())
            result.files += 1
        except (StoreError, SettingsChangedError):
            raise
        except ObserverError as error:
            result.failed.append(str(error))
        except Exception as error:  # one file that trips a reader must not cost the others
            log.exception("Reading %s failed", path)
            result.failed.append(f"{path}: could not be read ({type(error).__name__}). Please report this.")
        result.session_rows |= rows
        result.skipped += skipped
        if skipped_count > len(skipped):
            result.skipped.append(f"{path}: {skipped_count - len(skipped):,} more records could not be read")
    await between_batches(len(files))
    return result


async def _came_by_hooks(db: Database, session_id: str) -> bool:
    """Then Cursor's transcript would only double the session."""
    rows = [session.row for session in await sessions.parts(db.read, Cursor.name, session_id)]
    return any(not uid.startswith(UID_MARK) for uid in await erase.event_uids(db.read, rows))
