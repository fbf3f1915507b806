"""File events for the agents' folders. They only make capture prompt: the rescan finds whatever they miss."""

import logging
import os
from collections.abc import Callable, Mapping
from pathlib import Path

from watchdog.events import (
    EventsLostEvent,
    FileCreatedEvent,
    FileModifiedEvent,
    FileMovedEvent,
    FileSystemEvent,
    FileSystemEventHandler,
)
from watchdog.observers import Observer
from watchdog.observers.api import ObservedWatch

from observer.agents import AGENTS, Agent
from observer.records.problems import Problem

# Without a filter, reading a transcript would itself be an event.
_EVENTS: list[type[FileSystemEvent]] = [FileCreatedEvent, FileModifiedEvent, FileMovedEvent, EventsLostEvent]

OnChange = Callable[[str, Agent], object]

log = logging.getLogger(__name__)


class Watcher:
    """The callbacks run on watchdog's thread."""

    def __init__(self, environ: Mapping[str, str], on_change: OnChange, on_loss: Callable[[], object]) -> None:
        self._handlers = {
            root: _Handler(agent, on_change, on_loss)
            for agent in AGENTS.values()
            for root in agent.transcript_roots(environ)
        }
        self._observer = Observer()
        self._watches: dict[Path, tuple[ObservedWatch, int]] = {}
        self._refused: dict[Path, OSError] = {}
        self._observer.start()

    @property
    def problems(self) -> list[Problem]:
        remedy = "Capture goes on, some seconds slower. Raise fs.inotify.max_user_watches and max_user_instances."
        return [
            Problem(f"watch:{root}", f"{root} cannot be watched ({error.strerror or error}).", remedy)
            for root, error in self._refused.items()
        ]

    def renew(self, *, retry: bool = False) -> bool:
        """Watches the folders that have appeared or were replaced. True if there was one, so that a rescan is due."""
        if retry:
            self._refused.clear()
        alive = {emitter.watch for emitter in self._observer.emitters if emitter.is_alive()}
        changed = False
        for root, handler in self._handlers.items():
            inode = _inode(root)
            if root in self._watches and (self._watches[root][0] not in alive or self._watches[root][1] != inode):
                self._observer.unschedule(self._watches.pop(root)[0])
            if inode is None or root in self._watches or root in self._refused:
                continue
            changed = True
            try:
                watch = self._observer.schedule(
                    handler, str(root), recursive=handler.agent.uses_subfolders, event_filter=_EVENTS
                )
                self._watches[root] = watch, inode
            except OSError as error:
                log.warning("Cannot watch %s: %s", root, error)
                self._refused[root] = error
        return changed

    def close(self) -> None:
        self._observer.stop()
        self._observer.join()


class _Handler(FileSystemEventHandler):
    def __init__(self, agent: Agent, on_change: OnChange, on_loss: Callable[[], object]) -> None:
        self.agent, self._on_change, self._on_loss = agent, on_change, on_loss

    def on_any_event(self, event: FileSystemEvent) -> None:
        path = os.fsdecode(event.dest_path or event.src_path).removesuffix("-wal")
        if isinstance(event, EventsLostEvent):
            self._on_loss()
        elif self.agent.is_transcript(Path(path)):
            self._on_change(path, self.agent)


def _inode(folder: Path) -> int | None:
    try:
        return folder.stat().st_ino
    except OSError:
        return None
