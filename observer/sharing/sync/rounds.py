"""One round with the hub: for each log a pull, then a push. A log that is refused holds up no other."""

from dataclasses import dataclass

from observer.capture.restrictions import is_local_only
from observer.capture.scope import is_within
from observer.records.problems import ObserverError
from observer.records.progress import Progress
from observer.sharing.sync import pulling
from observer.sharing.sync.connection import Sessions
from observer.sharing.sync.outcome import Outcome
from observer.sharing.sync.protocol import PERSONAL, Grant, Right
from observer.sharing.sync.pushing import Pusher
from observer.sharing.sync.remote import Remote, RestoredError, UnreachableError
from observer.store import projects, sync
from observer.store.config import load_config
from observer.store.database import Database
from observer.store.sql import StoreError
from observer.store.sync import Log


@dataclass(frozen=True, slots=True)
class Round:
    db: Database
    remote: Remote
    progress: Progress

    async def run(self, outcomes: list[Outcome]) -> None:
        """Adds to `outcomes` as it goes, so that they are there even if the hub goes away midway."""
        access = await self.remote.access()
        if access.person != self.remote.connection.person:
            raise UnreachableError("The hub now says that the token is another person's. Run `observer hub connect`.")
        for log in await sync.logs(self.db.read):
            grant, project = access.to(log.name), await projects.get(self.db.read, log.project_id)
            if log.name == PERSONAL and grant is None:
                continue
            outcome = Outcome(log.name, project.path if project else None, grant.right.value if grant else None)
            outcomes.append(outcome)
            outcome.restricted = await self._is_restricted(log.project_id)
            if grant:
                try:
                    await self._with_refill(log, grant, outcome)
                except (UnreachableError, StoreError):
                    raise
                except ObserverError as error:
                    outcome.error = str(error)
            elif not outcome.restricted:
                outcome.error = (
                    f"The token has no right to the hub's project {log.name}. "
                    "Ask for one that has, or run `observer hub leave` in that project."
                )

    async def _with_refill(self, log: Log, grant: Grant, outcome: Outcome) -> None:
        try:
            await self._exchange(log.id, grant, outcome)
        except RestoredError:
            async with self.db.write() as tx:
                await sync.start_over(tx, log)
            outcome.refilled = True
            await self._exchange(log.id, grant, outcome)

    async def _exchange(self, log_id: int, grant: Grant, outcome: Outcome) -> None:
        is_personal = grant.name == PERSONAL
        only_sends_sessions = is_personal and self.remote.connection.sandbox
        if is_personal and await sync.has_gone_sessions(self.db.read):
            async with self.db.write() as tx:
                await sync.settle_gone_sessions(tx, log_id)
        log = await sync.log(self.db.read, log_id)
        pulls = not (only_sends_sessions or outcome.restricted)
        more = log is not None and pulls and (log.pulled, log.mark) != (grant.last, grant.mark)
        while log and more:
            self.progress("Pulling", log.pulled, max(grant.last, log.pulled))
            more = await pulling.pull_page(self.db, self.remote, log, outcome)
            log = await sync.log(self.db.read, log_id)
        if log is None:
            return
        may_write = grant.right.includes(Right.WRITER)
        if not only_sends_sessions and await sync.has_unqueued_erasures(self.db.read, log):
            async with self.db.write() as tx:
                if not may_write:  # or a later token with more rights would erase them for everybody
                    await sync.spare_teammates(tx, log)
                await sync.queue_erasures(tx, log)
        if not may_write:
            return
        pusher = Pusher(self.db, self.remote, log, outcome)
        if pulls and not await self._is_restricted(log.project_id):
            await pusher.observations()
        await pusher.erasures()  # only uids, so also of a project that has been restricted since it sent the text
        if is_personal:
            await pusher.sessions(await self._projects_with_sessions())

    async def _is_restricted(self, project_id: int) -> bool:
        """By the settings as they are on disk, so that a restriction holds from the moment it is saved."""
        return bool(project_id) and await is_local_only(self.db.read, load_config(self.db.home), project_id)

    async def _projects_with_sessions(self) -> dict[int, str]:
        sql, choice, config = self.db.read, self.remote.connection.sessions, load_config(self.db.home)
        names = {log.project_id: log.name for log in await sync.logs(sql) if log.name and choice is not Sessions.NONE}
        if choice is Sessions.ALL:
            own_folder = str(self.db.home.path.resolve())  # where `doctor` makes up its sessions
            names = {p.id: "" for p in await projects.every(sql) if not is_within(p.path, own_folder)} | names
        return {number: name for number, name in names.items() if not await is_local_only(sql, config, number)}
