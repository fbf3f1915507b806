"""Holds the events that came by a hook until they are stored. No transcript has them, so they are the only copy.

A hook is answered once its events are in the store or in the spool. One that gets no answer spools them itself.
"""

import asyncio
import contextlib
import logging
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from observer.agents import AGENTS
from observer.capture.compact import clean
from observer.capture.restrictions import Restrictions
from observer.memory import wake
from observer.records import codec
from observer.records.codec import Json
from observer.records.events import Event
from observer.records.hooks import HookEvent
from observer.records.problems import ObserverError, Problem
from observer.store import choices, meta
from observer.store.config import Config
from observer.store.database import Database
from observer.store.home import Home
from observer.store.sql import StoreError

STORED_WITHIN_SECONDS = 0.1

log = logging.getLogger(__name__)


@dataclass(slots=True)
class _Waiting:
    events: Sequence[Event]
    file: Path | None = None
    unspooled: tuple[HookEvent, Json] | None = None  # what is still to be written there
    stored: asyncio.Event = field(default_factory=asyncio.Event)


class Spool:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._waiting: deque[_Waiting] = deque()
        self._storing = asyncio.Lock()
        for path in sorted(home.spool.glob("[0-9]*.*")):
            if path.suffix != wake.UNBRIEFED:
                try:
                    self._waiting.append(_Waiting(_read(path), path))
                except (OSError, ValueError, TypeError, KeyError, RecursionError, ObserverError):
                    log.warning("%s cannot be read, and is left where it is", path)
        self._was_full = len(self._waiting) >= wake.MOST_SPOOLED

    def __len__(self) -> int:
        return len(self._waiting)

    @property
    def problems(self) -> list[Problem]:
        message = (
            f"More than {wake.MOST_SPOOLED:,} of Cursor's events waited to be stored, and the later ones are lost."
        )
        return [Problem("spool", message, "A restart of observer clears this.")] if self._was_full else []

    def add(self, hook: HookEvent, payload: Json) -> _Waiting:
        waiting = _Waiting([clean(event) for event in hook.events], unspooled=(hook, payload))
        if len(self._waiting) < wake.MOST_SPOOLED:
            self._waiting.append(waiting)
        else:
            self._was_full = True
        return waiting

    async def secure(self, waiting: _Waiting, db: Database, config: Config) -> None:
        """Returns once a kill would not lose it."""
        try:
            await asyncio.wait_for(waiting.stored.wait(), STORED_WITHIN_SECONDS)
        except TimeoutError:
            with contextlib.suppress(StoreError):
                if await meta.paused_since(db.read) is not None:
                    waiting.unspooled = None
            self.write_down(config)

    async def drain(self, store: Callable[[Sequence[Event]], Awaitable[object]]) -> None:
        async with self._storing:
            while self._waiting:
                waiting = self._waiting[0]
                try:
                    await store(waiting.events)
                except StoreError:
                    raise
                except Exception:  # one event that trips the intake must not hold up the others
                    log.exception("A hook's event was not stored")
                self._waiting.popleft()
                waiting.stored.set()
                if waiting.file:
                    waiting.file.unlink(missing_ok=True)

    def write_down(self, config: Config) -> None:
        """Writes down what is only in memory. What a full disk refuses is tried again next time."""
        restrictions = Restrictions(config, choices.read(self._home.path), {})  # the store may not be readable
        for waiting in self._waiting:
            if waiting.unspooled:
                hook, payload = waiting.unspooled
                if not (restrictions.excludes(hook.cwd) or any(map(restrictions.excludes_event, waiting.events))):
                    if not (path := wake.spool(str(self._home.path), hook.agent, hook.name, payload)):
                        return
                    waiting.file = Path(path)
                waiting.unspooled = None


def _read(path: Path) -> list[Event]:
    text = path.read_text(encoding="utf-8")
    if path.suffix == ".held":  # left by the first release
        return [codec.loads(Event, line) for line in text.split("\n")]
    stamp, agent, name = path.stem.split(".", 2)
    payload: Json = wake.payload_of(text.encode())
    hook = AGENTS[agent].read_hook(name, payload)
    secrets = tuple(payload.get(wake.FINGERPRINTS, ()))
    at = int(stamp.partition("-")[0]) / 1e9
    return [clean(replace(event, at=at, secrets=secrets)) for event in hook.events] if hook else []
