"""Knows what each context has been told, and records it.

Memory is asked first and the store is written afterwards, in the background, so that a locked database or a full disk
never delays an answer. Both the contexts kept in memory and the writes that wait are bounded.
"""

import asyncio
import logging
import time
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from cachetools import LRUCache

from observer.records.observations import Observation
from observer.store import injections
from observer.store.database import Database
from observer.store.injections import Form, Injection, Occasion, Recipient
from observer.store.sql import Sql, StoreError

MAX_CONTEXTS = 256
MAX_WAITING_WRITES = 500

# Memory files that an agent loads by itself, by the start of an import's origin.
_LOADS_ITSELF = {"claude-code": "claude-code-memory", "codex": "codex-memory"}

Write = Callable[[Sql], Awaitable[None]]
log = logging.getLogger(__name__)


@dataclass(slots=True)
class Listener:
    """A context, and what it holds. A preview has one with no session."""

    recipient: Recipient
    began_at: float = 0.0  # it has not seen what its session did before this
    observations: set[tuple[int, Form]] = field(default_factory=set)
    session_rows: set[int] = field(default_factory=set)
    was_handed_over: bool = False

    def knows_anyway(self, observation: Observation) -> bool:
        """Whether it has this without observer: it was there, or it loads the same text itself."""
        session, agent, _ = self.recipient
        if agent in _LOADS_ITSELF and observation.origin.startswith(_LOADS_ITSELF[agent]):
            return True
        return bool(session) and observation.session == session and observation.valid_from >= self.began_at

    def was_told(self, observation: Observation) -> bool:
        return self.has(observation, Form.WHOLE) or self.has(observation, Form.COVERED)

    def has(self, observation: Observation, form: Form) -> bool:
        return (observation.id, form) in self.observations


@dataclass(slots=True)
class _Slot:
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    listener: Listener | None = None


class Ledger:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._slots: LRUCache[Recipient, _Slot] = LRUCache(MAX_CONTEXTS)
        self._waiting: deque[Write] = deque(maxlen=MAX_WAITING_WRITES)
        self._writer: asyncio.Task[None] | None = None

    @asynccontextmanager
    async def listener(self, recipient: Recipient, *, lost: bool) -> AsyncIterator[Listener]:
        """One caller at a time for each context, or parallel tool calls would each be told the same."""
        slot = self._slots.setdefault(recipient, _Slot())
        async with slot.lock:
            now = time.time()
            if lost:
                slot.listener = Listener(recipient, began_at=now)
                self.write(lambda tx: injections.lose_context(tx, recipient, now))
            elif slot.listener is None:
                lost_at, observations, rows = await injections.still_held(self._db.read, recipient)
                began_at = now if recipient.subagent else lost_at
                slot.listener = Listener(recipient, began_at, set(observations), set(rows))
            yield slot.listener

    def record(self, listener: Listener, injection: Injection) -> None:
        listener.observations.update((entry.observation_id, entry.form) for entry in injection.entries)
        listener.session_rows.update(injection.session_rows)
        listener.was_handed_over |= injection.occasion is Occasion.HANDOVER
        self.write(lambda tx: injections.add(tx, injection))

    def write(self, write: Write) -> None:
        """Returns at once. If the store cannot be written, the next write or `settle` tries again."""
        self._waiting.append(write)
        self._start()

    async def settle(self, seconds: float) -> None:
        """Waits for the writes so far, but no longer than that."""
        self._start()
        if self._writer:
            await asyncio.wait([self._writer], timeout=seconds)

    async def close(self, seconds: float) -> None:
        await self.settle(seconds)
        if self._writer and self._writer.cancel():
            await asyncio.wait([self._writer])

    def _start(self) -> None:
        if self._waiting and (self._writer is None or self._writer.done()):
            self._writer = asyncio.create_task(self._drain())

    async def _drain(self) -> None:
        while self._waiting:
            batch = list(self._waiting)
            self._waiting.clear()
            try:
                async with self._db.write() as tx:
                    for write in batch:
                        await write(tx)
            except StoreError as error:
                log.warning("Injections are not recorded yet: %s", error)
                self._waiting = deque([*batch, *self._waiting], maxlen=MAX_WAITING_WRITES)
                return
            except Exception:
                log.exception("Injections could not be recorded")
