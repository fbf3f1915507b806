"""Connects this data folder to a hub, and joins and leaves its projects. Nothing is sent from here but the token."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from dataclasses import dataclass, replace

from observer.capture.restrictions import Restrictions, is_local_only
from observer.capture.scope import Place
from observer.capture.scope.projects import ensure_project, find_project
from observer.records.problems import NotFoundError, UsageError
from observer.sharing.sync import connection
from observer.sharing.sync.connection import Connection
from observer.sharing.sync.protocol import PERSONAL, Access, Grant
from observer.sharing.sync.remote import Remote
from observer.store import choices, linking, problems, sync
from observer.store.config import load_config
from observer.store.database import Database
from observer.store.observations import GLOBAL


@dataclass(frozen=True, slots=True)
class Proposal:
    """What joining would do."""

    place: Place
    grant: Grant
    observations: int  # how many would be sent
    is_joined: bool
    connection: Connection | None  # to be made first


@dataclass(frozen=True, slots=True)
class Membership:
    db: Database

    def connection(self) -> Connection:
        if found := connection.load(self.db.home):
            return found
        raise UsageError("This machine has no hub. Run `observer hub connect URL` first.")

    @contextlib.asynccontextmanager
    async def remote(self, to: Connection | None = None) -> AsyncIterator[Remote]:
        async with contextlib.aclosing(await asyncio.to_thread(Remote, to or self.connection())) as remote:
            yield remote

    async def access(self, to: Connection | None = None) -> Access:
        async with self.remote(to) as remote:
            return await remote.access()

    async def connect(self, wanted: Connection) -> Access:
        """Keeps the address and token once the hub has accepted them. Joined projects never change hub by this."""
        access, before = await self.access(wanted), connection.load(self.db.home)
        if before and before.url != wanted.url and before.hub != access.uid:
            raise UsageError(f"This machine uses another hub, {before.url}. Run `observer hub disconnect` first.")
        if before and before.person != access.person:
            raise UsageError(
                f"This machine is connected as {before.person}, and the token is for {access.person}. "
                "Run `observer hub disconnect` first."
            )
        async with self.db.write() as tx:
            if before is None:  # a restored store may still name the projects of an earlier hub
                await sync.leave_all(tx)
            await sync.join(tx, PERSONAL, GLOBAL)
        connection.save(self.db.home, replace(wanted, hub=access.uid, person=access.person))
        return access

    async def disconnect(self) -> bool:
        """What was pulled stays here, and what was pushed stays there. False if there was no hub."""
        existed = connection.path(self.db.home).exists()
        connection.path(self.db.home).unlink(missing_ok=True)
        async with self.db.write() as tx:
            await choices.leave(tx, None)
            await problems.clear(tx, "hub")
        return existed

    async def propose(self, place: Place, name: str = "", to: Connection | None = None) -> Proposal:
        """The default name is the joined one, the remote, or the token's only one if there are no observations yet."""
        if not place.exists:
            raise UsageError(f"{place.project} is not a folder. Name a clone of the project with --project.")
        config, project = load_config(self.db.home), await find_project(self.db.read, place)
        is_restricted = project and await is_local_only(self.db.read, config, project.id)
        if is_restricted or (await Restrictions.load(self.db.read, config)).keeps_local(place.project, place.worktree):
            raise UsageError(
                f"{place.project} is local only or excluded, so it cannot join. `observer projects` can lift that."
            )
        access, names = await self.access(to), await sync.joined(self.db.read)
        joined = names.get(project.id) if project else None
        observations = await sync.count_travelling(self.db.read, project.id) if project else 0
        offered = [grant.name for grant in access.grants if grant.name != PERSONAL]
        name = name or joined or (place.remote if place.remote in offered else "")
        if not name and len(offered) == 1 and place.is_repository and not observations:
            name = offered[0]
        if not name or (grant := access.to(name)) is None:
            cause = f"The token has no right to {name!r}" if name else f"No project of the token's fits {place.project}"
            choice = f"Name one of: {', '.join(offered)}." if offered else "Ask for a token with a right to it."
            raise NotFoundError(f"{cause}. {choice}")
        if joined and joined != name:
            raise UsageError(f"{place.project} is joined as {joined}. Run `observer hub leave` first.")
        if not joined and name in names.values():
            raise UsageError(
                f"Another folder here is joined as {name}. If this is a second clone, use `observer projects link`."
            )
        return Proposal(place, grant, observations, bool(joined), to)

    async def join(self, proposal: Proposal) -> None:
        if proposal.connection:
            await self.connect(proposal.connection)
        async with self.db.write() as tx:
            project = await ensure_project(tx, proposal.place)
            await sync.join(tx, proposal.grant.name, project.id)
            for stand_in in await sync.stand_ins(tx, proposal.grant.name):
                if stand_in != project.id:
                    await linking.merge(tx, stand_in, project.id)

    async def name_of(self, place: Place) -> str:
        project = await find_project(self.db.read, place)
        if project and (name := (await sync.joined(self.db.read)).get(project.id)):
            return name
        raise NotFoundError(f"{place.project} has not joined a hub. `observer hub status` lists those that have.")

    async def leave(self, place: Place) -> str:
        """Returns the name that it was joined by."""
        name = await self.name_of(place)
        async with self.db.write() as tx:
            await choices.leave(tx, name)
            await problems.clear(tx, f"hub:project:{name}")
        return name
