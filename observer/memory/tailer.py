"""Follows the agents' transcripts. A batch of events commits with the position after it.

What the files held when observer first started is history, and is left for `backfill`.
"""

import asyncio
import logging
import os
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from observer.agents import AGENTS, Agent
from observer.capture.batches import Batch, Position, files_below, read_batch
from observer.capture.intake import Arrival, take_in, withholds_any
from observer.capture.recurring import without_known_secrets
from observer.distill.rewinds import Rewinds
from observer.distill.rules_stage import OPEN_CALL_SECONDS, SILENCE_SECONDS
from observer.records import codec
from observer.records.problems import ObserverError, Problem
from observer.records.times import HOUR
from observer.store import episodes, meta, problems, transcripts
from observer.store.config import Config
from observer.store.database import Database
from observer.store.sql import Sql, StoreError
from observer.store.transcripts import Transcript

# Lines with no event in them that mean a changed format: in a file that never gave one, and in one that did.
DRIFT_LINES = 30
LATE_DRIFT_LINES = 500
SILENT_TURNS = 3  # that an agent may end, by its hooks, with nothing to show for them
CANARY_FOLDER = "observer-doctor"  # among an agent's transcripts; it shows nothing of what the agent itself writes

log = logging.getLogger(__name__)


def agents_transcripts(environ: Mapping[str, str], *, history: bool = True) -> Iterator[tuple[str, Agent]]:
    """With `history`, also those that are never followed."""
    for agent in AGENTS.values():
        yield from ((str(path), agent) for path in agent.other_transcripts(environ))
        for root in [*agent.transcript_roots(environ), *(agent.history_roots(environ) if history else ())]:
            for path in files_below(root, deep=agent.uses_subfolders):
                if agent.is_transcript(Path(path)) and _is_text(path):
                    yield path, agent


def recent_transcripts(environ: Mapping[str, str], since: float) -> list[str]:
    """Newest first."""
    written = {path: at[1] for path, _ in agents_transcripts(environ) if (at := last_written(path)) and at[0]}
    return sorted((path for path in written if written[path] >= since), key=written.__getitem__, reverse=True)


def last_written(path: str) -> tuple[int, float] | None:
    """Size and modification time; None if it is gone. A live SQLite store changes in its WAL."""
    try:
        status = os.stat(path)
        if not path.endswith(".jsonl") and os.path.exists(f"{path}-wal"):
            wal = os.stat(f"{path}-wal")
            return status.st_size + wal.st_size, max(status.st_mtime, wal.st_mtime)
    except OSError:
        return None
    return status.st_size, status.st_mtime


class Tailer:
    def __init__(self, db: Database, environ: Mapping[str, str]) -> None:
        self._db, self._environ = db, environ
        self._changed: dict[str, Agent] = {}
        self._unsaved: dict[str, Transcript] = {}  # positions that hold a call which may not be stored
        self._rewinds = Rewinds()
        self._silent_turns: Counter[str] = Counter()
        self._reading = asyncio.Lock()
        self._started_at = time.time()

    @property
    def backlog(self) -> int:
        return len(self._changed) + self._reading.locked()

    def notice(self, path: str, agent: Agent) -> None:
        if _is_text(path):
            self._changed[path] = agent

    def is_within_pause(self, paused_since: float | None) -> bool:
        """A pause that began on our watch covers whatever arrives, whichever clock stamped it.

        After a restart, what arrives may be from before the pause, and only the events' own times can tell.
        """
        return paused_since is not None and paused_since > self._started_at

    async def count_turn(self, tx: Sql, agent: Agent) -> None:
        """The agent's hook says that it ended a turn, which its transcripts should show."""
        self._silent_turns[agent.name] += 1
        if self._silent_turns[agent.name] >= SILENT_TURNS and (roots := agent.transcript_roots(self._environ)):
            message = f"{agent.label} is in use, but nothing of its last turns could be read in {roots[0]}."
            remedy = (
                "If it writes elsewhere, run `observer install` from a shell with its environment. "
                "Otherwise its format may have changed: run `observer upgrade`."
            )
            await problems.report(tx, Problem(f"capture:{agent.name}", message, remedy))

    async def begin(self) -> None:
        """At the very first start, marks what is already on disk as history. Most starts need not write at all."""
        if await meta.get(self._db.read, meta.WATCHING_SINCE) is None:
            found = await asyncio.to_thread(self._scan)
            history = [Transcript(path, a.name, str(at), history_bytes=at[0]) for path, (a, at) in found.items()]
            async with self._db.write() as tx:
                await meta.put(tx, meta.WATCHING_SINCE, self._started_at)
                await transcripts.save(tx, history)
        for agent in AGENTS.values():
            if paths := await transcripts.misread(self._db.read, agent.name, agent.reader.version, DRIFT_LINES):
                async with self._db.write() as tx:
                    await transcripts.rewind(tx, paths)

    async def rescan(self) -> None:
        """Finds the changes that no file event told of."""
        known = await transcripts.stamps(self._db.read)
        found = await asyncio.to_thread(self._scan)
        for path, (agent, written) in found.items():
            if known.get(path) != str(written):
                self.notice(path, agent)
        if gone := [path for path in known if path not in found and not os.path.exists(path)]:
            async with self._db.write() as tx:
                await transcripts.remove(tx, gone)
                for path in gone:
                    await problems.clear(tx, f"capture:{path}")

    async def step(self, config: Config) -> bool:
        """Reads a batch from the file that has waited longest. False if none has changed."""
        async with self._reading:
            if not self._changed:
                return False
            path = next(iter(self._changed))
            agent = self._changed.pop(path)
            try:
                if await self._read(config, path, agent):
                    self.notice(path, agent)
            except (StoreError, asyncio.CancelledError):
                self.notice(path, agent)
                raise
            except ObserverError as error:
                await self._report(path, str(error), "")
            except Exception:  # one file that trips a reader must not hold up the others
                log.exception("Reading %s failed", path)
                await self._report(path, f"{path}: could not be read.", "Please report what `observer logs` shows.")
            return True

    def _scan(self) -> dict[str, tuple[Agent, tuple[int, float]]]:
        followed = agents_transcripts(self._environ, history=False)
        return {path: (agent, at) for path, agent in followed if (at := last_written(path))}

    async def _read(self, config: Config, path: str, agent: Agent) -> bool:
        """True if the file has more."""
        known = self._unsaved.get(path) or await transcripts.get(self._db.read, path) or Transcript(path, agent.name)
        written = last_written(path)
        if written is None or str(written) == known.stamp:
            return False
        position = codec.loads(Position, known.position)
        is_appended = path.endswith(".jsonl")
        in_history = is_appended and position.offset < known.history_bytes <= written[0]
        stop_at = known.history_bytes if in_history else None
        batch = await asyncio.to_thread(read_batch, Path(path), position, agent=agent.name, stop_at=stop_at)
        more = batch.more or (in_history and batch.position.offset >= known.history_bytes)
        if (start := batch.position.offset - batch.bytes_read) <= 0:
            known = replace(known, arrived_bytes=written[0])
        for line in batch.skipped[:5]:
            log.warning("Skipped %s", line)

        async with self._db.write() as tx:
            since = await meta.get(tx, meta.WATCHING_SINCE)
            paused_since = await meta.paused_since(tx)
            is_hidden = in_history or self.is_within_pause(paused_since)
            events = [] if is_hidden else batch.events
            now = time.time()
            # Rewritten in place, or compressed long after it was written: only time tells what is history.
            if (known.history_bytes and not is_appended) or path.endswith(".zst"):
                events = [event for event in events if event.at >= since or _is_fresh(event.at, since, now)]
            closes_at = now + (OPEN_CALL_SECONDS if batch.position.has_open_call else SILENCE_SECONDS)
            # What a file holds of earlier times when it appears was copied or forked, and is history to the model.
            history_before = (since if since <= now else now - HOUR) if start < known.arrived_bytes else 0
            await take_in(tx, config, events, Arrival(closes_at, history_before=history_before))
            await self._rewinds.apply(tx, batch)
            state = batch.position.state
            state.open_calls = await without_known_secrets(tx, state.open_calls)
            for call in list(state.open_calls.values())[:1]:
                await episodes.close_turns_at(tx, call.session, call.subagent, closes_at)

            read = replace(
                _advanced(known, position, batch, now),
                stamp="" if more else str(written),
                reader_version=agent.reader.version,
            )
            await _judge_drift(tx, read, agent)
            if _is_fruitful(batch) and CANARY_FOLDER not in Path(path).parts:
                del self._silent_turns[agent.name]
                await problems.clear(tx, f"capture:{agent.name}")
            # A position keeps the calls that await a result, and those that are kept out must stay off the disk.
            waiting = list(batch.position.state.open_calls.values())
            holds_back = waiting and (is_hidden or paused_since is not None or await withholds_any(tx, config, waiting))
            if not holds_back:
                await transcripts.save(tx, [read])
        if holds_back:
            self._unsaved[path] = read
        else:
            self._unsaved.pop(path, None)
        return more

    async def _report(self, path: str, message: str, remedy: str) -> None:
        async with self._db.write() as tx:
            await problems.report(tx, Problem(f"capture:{path}", message, remedy))


def _is_fresh(at: float, since: float, now: float) -> bool:
    """With the clock set back to before the first start, what happens now is dated like history."""
    return now < since and abs(now - at) < HOUR


def _is_fruitful(batch: Batch) -> bool:
    return bool(batch.events) or batch.position.has_open_call or batch.position.ignored


def _advanced(known: Transcript, before: Position, batch: Batch, now: float) -> Transcript:
    after, is_fruitful = batch.position, _is_fruitful(batch)
    return replace(
        known,
        position=codec.dumps(after),
        barren_lines=0 if is_fruitful else known.barren_lines + max(after.bookmark.line - before.bookmark.line, 0),
        skipped=known.skipped + len(batch.skipped),
        captured_at=now if batch.events else known.captured_at,
    )


async def _judge_drift(tx: Sql, transcript: Transcript, agent: Agent) -> None:
    key = f"capture:{transcript.path}"
    if transcript.barren_lines < (LATE_DRIFT_LINES if transcript.captured_at else DRIFT_LINES):
        await problems.clear(tx, key)
    else:
        message = f"{transcript.path} is growing but yields no events; {agent.label} may have changed its format."
        await problems.report(tx, Problem(key, message, "Upgrade observer, which then reads the file again."))


def _is_text(path: str) -> bool:
    """SQLite cannot hold a name whose bytes are not valid in any encoding that Python knows for them."""
    return path.isascii() or not any("\ud800" <= character <= "\udfff" for character in path)
