"""What the facade offers as `memory.sync`. Without a hub it imports next to nothing and touches no network.

Rounds are for the holder of the lock. A hub's faults become standing problems, which the next good round clears.
"""

import asyncio
import logging
from collections.abc import Sequence
from typing import TYPE_CHECKING

from observer.records.codec import Json
from observer.records.problems import ObserverError, Problem, UsageError
from observer.records.progress import Progress
from observer.sharing.sync import connection
from observer.store import problems, projects, sync
from observer.store.database import Database

if TYPE_CHECKING:
    from observer.sharing.sync.channel import Outcome
    from observer.sharing.sync.membership import Membership
    from observer.sharing.sync.remote import Remote

ROUND_SECONDS = 5
LONGEST_REST_SECONDS = 60
UNCONNECTED_SECONDS = 15

_SKIPPED = "hub:skipped"

log = logging.getLogger(__name__)


class Sync:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._remote: Remote | None = None
        self._one_round = asyncio.Lock()
        self._rest = ROUND_SECONDS

    @property
    def is_connected(self) -> bool:
        return connection.path(self._db.home).exists()

    @property
    def membership(self) -> "Membership":
        from observer.sharing.sync.membership import Membership

        return Membership(self._db)

    async def step(self) -> bool:
        """A round in the background. True if something came in."""
        if not self.is_connected:
            await self.close()
            return False
        outcomes, _ = await self._round(lambda *_: None)
        if skipped := [line for outcome in outcomes for line in outcome.skipped]:
            async with self._db.write() as tx:
                remedy = "`observer logs` lists all that were skipped; `observer sync` dismisses this."
                await problems.report(tx, Problem(_SKIPPED, skipped[0], remedy))
        return any(outcome.pulled for outcome in outcomes)

    async def rest(self) -> float:
        return self._rest if self.is_connected else UNCONNECTED_SECONDS

    async def run(self, progress: Progress) -> Json:
        """A round for someone who waits. When it returns, what was pulled can be searched by keyword."""
        if not self.is_connected:
            raise UsageError("This machine has no hub. Run `observer hub connect URL`, then `observer hub join`.")
        outcomes, failure = await self._round(progress)
        if failure:
            raise failure
        async with self._db.write() as tx:
            await problems.clear(tx, _SKIPPED)
        return {"logs": [outcome.to_json() for outcome in outcomes]}

    async def status(self) -> Json:
        """As this machine knows it, without asking the hub."""
        current, names = connection.load(self._db.home), await sync.joined(self._db.read)
        paths = {project.id: project.path for project in await projects.every(self._db.read) if current}
        return {
            "url": current and current.url,
            "person": current and current.person,
            "sessions": current and current.sessions.value,
            "sandbox": bool(current and current.sandbox),
            "projects": [{"name": name, "project": paths[key]} for key, name in names.items() if key in paths],
            "problems": [str(problem) for problem in await self._standing()],
        }

    async def close(self) -> None:
        remote, self._remote = self._remote, None
        if remote:
            await remote.aclose()

    async def _round(self, progress: Progress) -> tuple[list["Outcome"], ObserverError | None]:
        from observer.sharing.sync.remote import Remote
        from observer.sharing.sync.rounds import run_round

        outcomes: list[Outcome] = []
        failure = None
        async with self._one_round:
            try:
                current = self.membership.connection()
                if self._remote is None or self._remote.connection != current:
                    await self.close()
                    self._remote = await asyncio.to_thread(Remote, current)
                await run_round(self._db, self._remote, progress, outcomes)
            except ObserverError as error:
                failure = error
            self._rest = min(2 * self._rest, LONGEST_REST_SECONDS) if failure else ROUND_SECONDS
            await self._report(outcomes, failure)
        return outcomes, failure

    async def _report(self, outcomes: Sequence["Outcome"], failure: ObserverError | None) -> None:
        found = [Problem("hub:connection", "Sync with the hub is held up.", str(failure))] if failure else []
        for outcome in outcomes:
            name = outcome.name or "your session records and global lessons"
            if outcome.error:
                found.append(Problem(f"hub:project:{outcome.name}", f"Sync of {name} is held up.", outcome.error))
            if outcome.refilled:
                log.warning("The hub had lost entries of %s, and was sent them again", name)
            for line in outcome.skipped:
                log.warning("%s", line)
        before = {problem for problem in await self._standing() if problem.key != _SKIPPED}
        now = set(found) if self.is_connected else set()
        if before != now:
            async with self._db.write() as tx:
                for problem in before - now:
                    await problems.clear(tx, problem.key)
                for problem in now:
                    await problems.report(tx, problem)

    async def _standing(self) -> list[Problem]:
        return [p for p in await problems.standing(self._db.read) if p.key.partition(":")[0] == "hub"]
