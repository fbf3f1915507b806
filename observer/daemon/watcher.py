"""File events for the agents' folders. They only make capture prompt: the rescan finds whatever they miss."""

import logging
import os
import threading
import time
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

RETRY_SECONDS = 60  # a try may take, for a moment, every watch that the user has left

OnChange = Callable[[str, Agent], object]

log = logging.getLogger(__name__)
# When a new folder finds no watch left, watchdog only logs a warning.
_inotify_log = logging.getLogger("watchdog.observers.inotify")


class Watcher:
    """The callback runs on watchdog's thread."""

    def __init__(self, environ: Mapping[str, str], on_change: OnChange) -> None:
        self._has_gaps = threading.Event()  # events were lost, or a folder is not watched
        self._handlers = {
            root: _Handler(agent, on_change, self._has_gaps.set)
            for agent in AGENTS.values()
            for root in agent.transcript_roots(environ)
        }
        self._observer = Observer()
        self._watches: dict[Path, tuple[ObservedWatch, int]] = {}
        self._refused: dict[Path, OSError] = {}
        self._retry_at = 0.0
        _inotify_log.addFilter(self._record_warning)
        self._observer.start()

    @property
    def problems(self) -> list[Problem]:
        remedy = "Capture goes on, some seconds slower. Raise fs.inotify.max_user_watches and max_user_instances."
        return [
            Problem(f"watch:{root}", f"{root} cannot be watched ({error.strerror or error}).", remedy)
            for root, error in self._refused.items()
        ]

    def renew(self) -> bool:
        """Watches the folders that have appeared, were replaced or have gaps. True if so, as a rescan is then due."""
        retry = time.monotonic() >= self._retry_at
        changed = has_gaps = self._has_gaps.is_set()
        if has_gaps:
            self._has_gaps.clear()
        alive = {emitter.watch for emitter in self._observer.emitters if emitter.is_alive() and not has_gaps}
        for root, handler in self._handlers.items():
            inode = _inode(root)
            if root in self._watches and (self._watches[root][0] not in alive or self._watches[root][1] != inode):
                self._observer.unschedule(self._watches.pop(root)[0])
            if inode is None:
                self._refused.pop(root, None)
            elif root not in self._watches and (retry or root not in self._refused):
                self._watch(root, inode, handler)
                changed = True
        return changed

    def close(self) -> None:
        _inotify_log.removeFilter(self._record_warning)
        self._observer.stop()
        self._observer.join()

    def _watch(self, root: Path, inode: int, handler: "_Handler") -> None:
        try:
            watch = self._observer.schedule(
                handler, str(root), recursive=handler.agent.uses_subfolders, event_filter=_EVENTS
            )
        except OSError as error:
            if root not in self._refused:
                log.warning("Cannot watch %s: %s", root, error)
            self._refused[root] = error
            self._retry_at = time.monotonic() + RETRY_SECONDS
        else:
            self._watches[root] = watch, inode
            self._refused.pop(root, None)

    def _record_warning(self, record: logging.LogRecord) -> bool:
        if record.levelno >= logging.WARNING:
            self._has_gaps.set()
        return True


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
