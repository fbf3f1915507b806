"""One round with the hub: for each log a pull, then a push. A log that is refused holds up no other."""

from contextlib import suppress

from observer.capture.restrictions import is_local_only
from observer.capture.scope import is_within
from observer.records.problems import ObserverError
from observer.records.progress import Progress
from observer.sharing.sync import pulling, pushing
from observer.sharing.sync.channel import Channel, LeftError, Outcome
from observer.sharing.sync.connection import Sessions
from observer.sharing.sync.protocol import PERSONAL, Grant, Right
from observer.sharing.sync.remote import Remote, RestoredError, UnreachableError
from observer.store import observations, projects, sync
from observer.store.config import load_config
from observer.store.database import Database
from observer.store.sql import StoreError


async def run_round(db: Database, remote: Remote, progress: Progress, outcomes: list[Outcome]) -> None:
    """Adds to `outcomes` as it goes, so that they are there even if the hub goes away midway."""
    if all(log.name for log in await sync.logs(db.read)):  # the store was restored from before connecting
        async with db.write() as tx:
            await sync.join(tx, PERSONAL, observations.GLOBAL)
    access = await remote.access()
    if access.person != remote.connection.person:
        raise UnreachableError("The hub now says that the token is another person's. Run `observer hub connect`.")
    for log in await sync.logs(db.read):
        grant, project = access.to(log.name), await projects.get(db.read, log.project_id)
        if log.name == PERSONAL and grant is None:
            continue
        outcome = Outcome(log.name, project.path if project else None, grant.right.value if grant else None)
        outcomes.append(outcome)
        outcome.restricted = await _is_restricted(db, log.project_id)
        if grant:
            try:
                with suppress(LeftError):
                    await _with_refill(Channel(db, remote, log, outcome), grant, progress)
            except (UnreachableError, StoreError):
                raise
            except ObserverError as error:
                outcome.error = str(error)
        elif not outcome.restricted:
            outcome.error = (
                f"The token has no right to the hub's project {log.name}. "
                "Ask for one that has, or run `observer hub leave` in that project."
            )


async def _with_refill(channel: Channel, grant: Grant, progress: Progress) -> None:
    await channel.refresh(channel.db.read)
    try:
        await _exchange(channel, grant, progress)
    except RestoredError:
        async with channel.write() as tx:
            await sync.start_over(tx, channel.log)
        channel.outcome.refilled = True
        await _exchange(channel, grant, progress)


async def _exchange(channel: Channel, grant: Grant, progress: Progress) -> None:
    db, is_personal, may_write = channel.db, grant.name == PERSONAL, grant.right.includes(Right.WRITER)
    only_sends_sessions = is_personal and channel.remote.connection.sandbox
    if is_personal and await sync.has_gone_sessions(db.read):
        async with channel.write() as tx:
            await sync.settle_gone_sessions(tx, channel.log.id)
    pulls = not (only_sends_sessions or channel.outcome.restricted)
    more = pulls and (channel.log.pulled, channel.log.mark) != (grant.last, grant.mark)
    while more:
        progress("Pulling", channel.log.pulled, max(grant.last, channel.log.pulled))
        more = await pulling.pull_page(channel)
    if not only_sends_sessions and await sync.has_unqueued_erasures(db.read, channel.log):
        async with channel.write() as tx:
            if not may_write:  # or a later token with more rights would erase them for everybody
                await sync.spare_teammates(tx, channel.log)
            await sync.queue_erasures(tx, channel.log)
    if not may_write:
        return
    if pulls and not await _is_restricted(db, channel.log.project_id):
        await pushing.push_observations(channel)
    await pushing.push_erasures(channel)  # only uids, so also of a project that was restricted after it sent the text
    if is_personal:
        await pushing.push_sessions(channel, await _projects_with_sessions(db, channel.remote.connection.sessions))


async def _is_restricted(db: Database, project_id: int) -> bool:
    """By the settings as they are on disk, so that a restriction holds from the moment it is saved."""
    return bool(project_id) and await is_local_only(db.read, load_config(db.home), project_id)


async def _projects_with_sessions(db: Database, choice: Sessions) -> dict[int, str]:
    config = load_config(db.home)
    names = {} if choice is Sessions.NONE else await sync.joined(db.read)
    if choice is Sessions.ALL:
        own_folder = str(db.home.path.resolve())  # where `doctor` makes up its sessions
        names = {p.id: "" for p in await projects.every(db.read) if not is_within(p.path, own_folder)} | names
    return {number: name for number, name in names.items() if not await is_local_only(db.read, config, number)}
