"""What the facade offers as `memory.conversations`: one session by its id, its turns and its hand-over."""

import os
from dataclasses import dataclass, replace

from observer.agents import AGENTS
from observer.memory.criteria import bounded
from observer.recall.conversation import Conversation, around
from observer.recall.handover.finding import Handover, Handovers
from observer.records.filters import Filters, Scope
from observer.records.problems import NotFoundError, UsageError
from observer.records.sessions import Session
from observer.store import identity, projects, sessions
from observer.store.config import Config
from observer.store.sql import Sql

READ_TOKENS = 700


@dataclass(frozen=True, slots=True)
class Conversations:
    _sql: Sql
    _config: Config

    async def session(self, scope: Scope, named: str = "") -> Session:
        """By its id or the start of it. Without one, the last that did something in this worktree."""
        if not named:
            for session in await Handovers(self._sql, self._config, scope).latest():
                return session
            raise NotFoundError("No session has worked in this worktree. Name one that `observer sessions` lists.")
        found = await sessions.newest(self._sql, scope, Filters(session=named), 5)
        found = [session for session in found if session.id == named] or found
        if len(ids := {session.id for session in found}) > 1:
            raise UsageError(f"Several sessions' ids start so. Give more of it: {', '.join(sorted(ids))}.")
        if not found:
            raise NotFoundError(f"This project has no session {named[:60]!r}. Search for it to get its id.")
        return found[0]

    async def read(self, session: Session, at: int | None = None, tokens: int = READ_TOKENS) -> Conversation:
        """The turns around a place, such as a search hit's `place`, or else the last ones."""
        at = at and bounded("at", at, most=10**7)
        return await around(self._sql, session, at, bounded("tokens", tokens, 100, most=20_000))

    async def handover(self, scope: Scope, session: Session) -> Handover:
        return await Handovers(self._sql, self._config, scope).of(session)

    async def resumable(self, session: Session) -> Session:
        """With the command that resumes it where its user was: if that folder is gone, where its repository is now."""
        # An agent may run calls in another repository, and then not find the session from there.
        parts = [] if session.prompts else await sessions.parts(self._sql, session.agent, session.id)
        if asked_in := next((part for part in parts if part.prompts), None):
            return replace(session, resume=(await self.resumable(asked_in)).resume)
        is_gone = session.resume and session.machine == identity.machine() and not os.path.isdir(session.cwd)
        if not (is_gone and session.agent in AGENTS and os.path.isdir(session.project)):
            return session
        aliases = await projects.aliases(self._sql, session.project_id)
        within = [session.cwd.removeprefix(alias) for alias in aliases if session.cwd.startswith(f"{alias}/")]
        folder = next(filter(os.path.isdir, (session.project + rest for rest in within)), session.project)
        return replace(session, resume=AGENTS[session.agent].resume(session.id, folder, moved=True))
