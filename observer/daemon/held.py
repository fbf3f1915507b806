"""Holds the events that came by a hook until they are stored. No transcript has them, so they are the only copy.

While the store is locked, full or damaged they wait in memory. A daemon that stops meanwhile leaves them in the spool.
"""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path

from observer import wake
from observer.capture.scope import locate
from observer.config import Config, covers
from observer.files import write_atomically
from observer.home import Home
from observer.records import codec
from observer.records.events import Event
from observer.store.sql import StoreError

_SUFFIX = ".held"

log = logging.getLogger(__name__)


class Held:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._waiting: deque[tuple[Sequence[Event], Path | None]] = deque()
        self._storing = asyncio.Lock()
        for path in sorted(home.spool.glob(f"*{_SUFFIX}")):
            try:
                self.add([codec.loads(Event, line) for line in path.read_text(encoding="utf-8").split("\n")], path)
            except (OSError, ValueError, TypeError):
                log.warning("%s cannot be read, and is left where it is", path)

    def __len__(self) -> int:
        return len(self._waiting)

    def add(self, events: Sequence[Event], spooled: Path | None = None) -> None:
        """Takes cleaned events. `spooled` is the file that they came from, which goes once they are stored."""
        if spooled or len(self._waiting) < wake.MOST_SPOOLED:
            self._waiting.append((events, spooled))

    async def drain(self, store: Callable[[Sequence[Event]], Awaitable[object]]) -> None:
        async with self._storing:
            while self._waiting:
                events, spooled = self._waiting[0]
                try:
                    await store(events)
                except StoreError:
                    raise
                except Exception:  # one event that trips the intake must not hold up the others
                    log.exception("A hook's event was not stored")
                self._waiting.popleft()
                if spooled:
                    spooled.unlink(missing_ok=True)

    def spool(self, config: Config) -> None:
        """Writes down what is only in memory, for the next start."""
        lines = [
            codec.dumps(event)
            for events, spooled in self._waiting
            for event in events
            if not (spooled or _is_excluded(config, event.cwd))
        ]
        if lines and self._home.path.is_dir():
            try:
                write_atomically(self._home.spool / f"{time.time_ns()}{_SUFFIX}", "\n".join(lines))
            except OSError as error:
                log.error("%d events from hooks are lost: %s", len(lines), error)


def _is_excluded(config: Config, folder: str) -> bool:
    """As far as can be told without the store. The intake decides the rest."""
    return any(covers(config.capture.exclude, path) for path in (folder, locate(folder).project))
