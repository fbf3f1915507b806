"""What is looked up about a caller's folder before anything is told there. Nothing here writes."""

import os

from observer.capture.restrictions import Restrictions
from observer.records.events import Event
from observer.records.problems import ObserverError
from observer.records.sessions import Project
from observer.store import shared_files
from observer.store.config import Config
from observer.store.sql import Sql


def current() -> str:
    try:
        return os.getcwd()
    except FileNotFoundError:
        raise ObserverError("The current folder no longer exists. Change to another, or name the project.") from None


async def is_excluded(sql: Sql, config: Config, *paths: str, call: Event | None = None) -> bool:
    if not config.capture.exclude:  # as for most users, whose hooks then load nothing
        return False
    rules = await Restrictions.load(sql, config)
    return rules.excludes(*paths) or (call is not None and rules.excludes_event(call))


async def has_shared_news(sql: Sql, config: Config, worktree: str, project: Project | None) -> bool:
    """Whether the checkout's shared files differ from those that were last picked up."""
    if not (os.path.isdir(f"{worktree}/.observer") or (project and await shared_files.seen(sql, project.id, worktree))):
        return False
    from observer.sharing import pickup  # slow to load, and most repositories share nothing

    differs = await pickup.is_behind(sql, project.id, worktree) if project else pickup.has_observations(worktree)
    return differs and not await is_excluded(sql, config, worktree)
