"""What the facade offers as `memory.browse`: the lists and figures that a person pages through. Nothing here writes."""

from datetime import date, datetime, time, timedelta
from functools import partial
from typing import Any, NamedTuple

from observer.memory.criteria import Criteria, to_filters
from observer.records.events import Event
from observer.records.filters import Scope
from observer.records.observations import Ending, Observation
from observer.records.problems import NotFoundError
from observer.records.sessions import Session
from observer.store import events, lineage, observations, overview, projects, review, sessions, shared_files, spend
from observer.store.sql import Sql


class Day(NamedTuple):
    date: date
    observations: int
    sessions: int  # that were last active on it
    spent: spend.Spend


class Browse:
    def __init__(self, sql: Sql) -> None:
        self._sql = sql
        self.version = partial(overview.version, sql)
        self.projects = partial(projects.every, sql)
        self.waiting = partial(review.waiting, sql)  # how many items the review inbox holds
        self.tallies = partial(overview.tallies, sql)
        self.troubled_files = partial(overview.troubled_files, sql)
        self.deliveries = partial(overview.deliveries, sql)
        self.predecessors = partial(lineage.predecessors, sql)
        self.last_sessions = partial(overview.last_sessions, sql)
        self.open_prompts = partial(overview.open_prompts, sql)

    async def newest(self, scope: Scope, criteria: Criteria, limit: int, offset: int, **only: Any) -> list[Observation]:
        return await overview.newest(self._sql, scope, to_filters(scope, criteria), limit, offset, **only)

    async def untrusted(self, scope: Scope) -> dict[str, int]:
        """By project, how many shared observations wait for the user's trust."""
        seen = [project for project in await self.projects() if scope.admits(project.id)]
        return {each.path: count for each in seen if (count := await shared_files.waiting(self._sql, each.id))}

    async def session_of(self, observation: Observation) -> Session | None:
        parts = await sessions.parts(self._sql, observation.agent, observation.session)
        return next((part for part in parts if part.project_id == observation.project_id), None)

    async def sessions(self, scope: Scope, criteria: Criteria, limit: int, offset: int = 0) -> list[Session]:
        return await sessions.newest(self._sql, scope, to_filters(scope, criteria), limit, offset)

    async def session(self, row: int, limit: int, offset: int) -> tuple[Session, list[Event], list[Observation]]:
        """With a page of its events, and all that was learned in it and not withdrawn."""
        for session in await sessions.get(self._sql, [row]):
            learned = await observations.of_session(self._sql, session.project_id, session.id)
            standing = [o for o in learned if not (o.closure and o.closure.ending is Ending.WITHDRAWN)]
            return session, await events.of_session(self._sql, row, limit, offset), standing
        raise NotFoundError("There is no such session. It may have been forgotten.")

    async def days(self, count: int) -> list[Day]:
        """The last local days, ending with today."""
        *days, tomorrow = [date.today() + timedelta(ahead) for ahead in range(1 - count, 2)]
        midnights = [datetime.combine(day, time()).timestamp() for day in (*days, tomorrow)]
        spent = {each.day: each for each in await spend.history(self._sql, count)}
        return [
            Day(day, *activity, spent.get(day.isoformat()) or spend.Spend(day.isoformat()))
            for day, activity in zip(days, await overview.activity(self._sql, midnights), strict=True)
        ]
