"""The one way into observer. The command line, the HTTP API, the MCP tools and the viewer are thin callers of it.

    async with Memory() as memory:
        for hit in await memory.search("flaky webhook", since="7d"):
            print(hit.observation.title)

Any process may read, or write in a short transaction. Longer work runs where the lock is: see `run_job`.
"""

import asyncio
import os
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack

from observer.capture.keeping import Keeping
from observer.capture.scoping import ensure_project, find_project, place_in_session, place_of
from observer.memory import client, pausing
from observer.memory.criteria import Criteria, When, bounded, is_id, to_filters, to_id, to_time
from observer.memory.parts import Parts, patient_check
from observer.recall.search.coverage import coverage
from observer.recall.search.hits import Hit, Order, mark_stale
from observer.recall.search.timeline import timeline
from observer.records.codec import Json
from observer.records.events import Event
from observer.records.filters import Scope
from observer.records.hooks import HookEvent, Moment
from observer.records.observations import Attempt, Observation, ObservationType, Revision, Source
from observer.records.problems import NotFoundError, ObserverError
from observer.records.progress import Progress
from observer.records.sessions import Session
from observer.store import events, meta, observations
from observer.store.lock import Lock

if TYPE_CHECKING:  # the rest is imported by whoever first needs it, which keeps a search quick to start
    from observer.recall.injection.context import Context, HasLeft

HOOK_PICK_UP_SECONDS = 0.4

# A folder of the project (None for the current one), or a Scope such as `observer.records.filters.EVERYWHERE`.
Where = Scope | str | os.PathLike[str] | None


def hits_to_json(hits: Iterable[Hit]) -> list[Json]:
    return [hit.observation.to_json() | {"weak": hit.weak} for hit in hits]


class Timeline(NamedTuple):
    anchor: Hit | None
    observations: list[Observation]  # oldest first, the anchor among them

    def to_json(self) -> list[Json]:
        centre = self.anchor and self.anchor.observation.id
        return [observation.to_json() | {"anchor": observation.id == centre} for observation in self.observations]


class Memory(Parts):
    # Reading

    async def scope(self, project: Where = None, *, all_projects: bool = False, create: bool = False) -> Scope:
        """What may be seen from a folder. `create` makes its project known, for writing."""
        if isinstance(project, Scope):
            if not (create and project.project_id is None and project.worktree):
                return project
            project = project.worktree
        place = await place_of(self.db.read, os.path.expanduser(project) if project else _current_folder())
        found = await self._project_at(place)
        if found is None and create:
            async with self.db.write() as tx:
                found = await ensure_project(tx, place)
        return Scope(project_id=found.id if found else None, all_projects=all_projects, worktree=place.worktree)

    async def search(
        self,
        query: str = "",
        *,
        project: Where = None,
        limit: int = 20,
        offset: int = 0,
        order: Order = "relevance",
        **criteria: Unpack[Criteria],
    ) -> list[Hit]:
        """The best matches, or with no query the newest observations."""
        scope = await self.scope(project)
        limit, offset = bounded("limit", limit, 1), bounded("offset", offset, most=10**7)
        return await self.finder.search(
            scope, query, to_filters(scope, criteria), limit=limit, offset=offset, order=order
        )

    async def coverage(self, *, project: Where = None, **criteria: Unpack[Criteria]) -> str:
        """What was watched, to tell "nothing happened" from "I don't know" when an answer is empty."""
        scope = await self.scope(project)
        return await coverage(self.db.read, scope, to_filters(scope, criteria))

    async def timeline(self, anchor: int | str, *, project: Where = None, before: int = 5, after: int = 5) -> Timeline:
        """What happened around the observation with that id, or around the best match for that query."""
        scope = await self.scope(project)
        before, after = bounded("depth", before), bounded("depth", after)
        if isinstance(anchor, int) or is_id(anchor):
            hits = [Hit(await self.observation(to_id(anchor), project=scope))]
        else:
            hits = await self.search(anchor, project=scope, limit=1)
        if not hits:
            return Timeline(None, [])
        around = await timeline(self.db.read, scope, hits[0].observation, before, after)
        return Timeline(hits[0], await mark_stale(patient_check, scope, around))

    async def observations(self, ids: Iterable[int], *, project: Where = None) -> list[Observation]:
        """Whole records, closed ones too. An id of another project is absent, just like one that does not exist."""
        scope, wanted = await self.scope(project), list(ids)
        bounded("number of ids", len(wanted))
        return await mark_stale(patient_check, scope, await observations.get(self.db.read, scope, wanted))

    async def observation(self, number: int, *, project: Where = None) -> Observation:
        if found := await self.observations([number], project=project):
            return found[0]
        raise NotFoundError(f"This project has no observation #{number}. Search for it to get its id.")

    async def evidence(self, observation: Observation) -> list[Event]:
        """The events behind an observation, as far as this machine has them."""
        return await events.by_uid(self.db.read, observation.project_id, observation.evidence)

    async def record(self, observation: Observation, *, evidence: bool = False) -> Json:
        """An observation's public JSON, if wished with the `events` behind it."""
        behind = {"events": [event.to_json() for event in await self.evidence(observation)]} if evidence else {}
        return observation.to_json() | behind

    async def history(self, observation: Observation) -> list[Revision]:
        return await observations.history(self.db.read, observation.id)

    async def sessions(
        self, query: str = "", *, project: Where = None, limit: int = 20, **criteria: Unpack[Criteria]
    ) -> list[Session]:
        scope = await self.scope(project)
        return await self.finder.sessions(scope, query, to_filters(scope, criteria), limit=bounded("limit", limit, 1))

    async def context(self, prompt: str | None = None, *, project: Where = None, last: bool = False) -> "Context":
        """What an agent would be given at session start or for that prompt, or was last given."""
        scope = await self.scope(project)
        if last:
            return await self.recall.last(scope)
        return await (self.recall.briefing(scope) if prompt is None else self.recall.for_prompt(scope, prompt))

    async def answer_hook(self, hook: HookEvent, has_left: "HasLeft | None" = None) -> "Context":
        """What an agent is told at that moment. Unlike `context`, this counts as given."""
        from observer.capture.intake import tidied
        from observer.recall.injection.context import Context

        place = await place_in_session(self.db.read, hook.agent, hook.session, hook.cwd)
        keeping = await Keeping.load(self.db.read, self.config)
        touches_excluded = hook.call and keeping.excludes_event(hook.call)
        if not place.project or touches_excluded or keeping.excludes(hook.cwd, place.project):
            return Context()
        if hook.moment in (Moment.SESSION_START, Moment.PROMPT):
            project = await self._project_at(place, patience=HOOK_PICK_UP_SECONDS)
        else:
            project = await find_project(self.db.read, place)
        scope = Scope(project_id=project.id if project else None, worktree=place.worktree)
        return await self.recall.answer(tidied(hook, place), scope, has_left)

    async def status(self) -> Json:
        """The daemon's own report if one is running."""
        from observer.memory import health

        if self._lock is None and client.is_running(self.home):
            report: Json = await asyncio.to_thread(client.request, self.home, "GET", "/api/status")
            return report
        return await health.report(self.db, self.config, self.finder, self.gate)

    # Writing

    async def remember(
        self,
        text: str,
        *,
        project: Where = None,
        type: str | None = None,
        why: str = "",
        tried: Sequence[Attempt] = (),
        files: Sequence[str] = (),
        everywhere: bool = False,
        supersedes: int | None = None,
        revises: int | None = None,
        source: Source = Source.USER,
        agent: str = "",
    ) -> Observation:
        """Keeps a note. An agent's note of a fix answers the request for one, if one is open."""
        if source is Source.AGENT:
            await self._require_capture(await self.scope(project), files)
        scope = await self.scope(project, create=not everywhere)
        kind = ObservationType.parse(type) if type else None
        nudge = None
        if source is Source.AGENT and kind in (None, ObservationType.BUGFIX) and not (supersedes or revises):
            async with self.db.write() as tx:
                nudge = await self.recall.claim_nudge(tx, scope)
        return await self.corrections.remember(
            scope,
            text,
            source=source,
            type=kind,
            why=why,
            tried=tuple(tried),
            files=tuple(files),
            everywhere=everywhere,
            supersedes=supersedes,
            revises=revises,
            agent=agent,
            nudge=nudge,
        )

    async def invalidate(
        self, number: int, reason: str, *, project: Where = None, source: Source = Source.USER
    ) -> Observation:
        return await self.corrections.invalidate(await self.scope(project), number, reason, source=source)

    async def set_paused(self, paused: bool) -> None:
        """What is said during a pause stays out, also when its transcript is read later."""
        if self._lock is None:
            await pausing.set_paused(self.home, paused)
        else:
            await pausing.record(self.db, paused)

    # Work for the holder of the lock

    async def ingest(
        self,
        paths: Iterable[str | os.PathLike[str]],
        *,
        project: str | os.PathLike[str] | None = None,
        since: When = None,
        progress: Progress | None = None,
    ) -> Json:
        """Reads transcripts with the rules, and returns once they are searchable. Only `ask_model` spends."""
        place = await place_of(self.db.read, os.path.expanduser(project)) if project else None
        return await self.run_job(
            "ingest",
            progress,
            paths=[os.path.abspath(os.path.expanduser(path)) for path in paths],
            project=place and (place.worktree or place.project),
            since=to_time(since) or 0,
        )

    async def backfill(self, since: When = "30d", *, progress: Progress | None = None) -> Json:
        """Ingests what the agents on this machine did since then."""
        from observer.memory.tailer import agents_transcripts, last_written

        start = to_time(since) or 0
        written = {path: at[1] for path, _ in agents_transcripts(os.environ) if (at := last_written(path)) and at[0]}
        recent = sorted((path for path in written if written[path] >= start), key=written.__getitem__)
        return await self.ingest(recent, since=start, progress=progress)

    async def ask_model(self, episode_ids: Sequence[int], *, progress: Progress | None = None) -> Json:
        """Consents to sending history to the model: pass the `unasked` of an ingest, after showing its `estimate`."""
        return await self.run_job("ask-model", progress, episode_ids=list(episode_ids))

    async def run_job(self, job: str, progress: Progress | None = None, **arguments: Any) -> Json:
        """Runs one of the worker's jobs in the daemon or, if there is none, here under the lock."""
        report = progress or (lambda *_: None)
        if self._lock is not None:
            return await self.worker.run(job, arguments, report)
        lock = Lock(self.home)
        while not lock.take("command"):
            if await asyncio.to_thread(client.is_ready, self.home):
                return await client.run_job(self.home, job, arguments, report)
            report("Waiting for another observer command", 0, 0)
            await asyncio.sleep(0.2)
        try:
            async with Memory(self.home, lock=lock) as owner:
                return await owner.worker.run(job, arguments, report)
        finally:
            lock.release()

    async def _require_capture(self, scope: Scope, files: Sequence[str]) -> None:
        is_paused = await meta.paused_since(self.db.read) is not None
        paths = (os.path.join(scope.worktree, os.path.expanduser(file)) for file in files)
        if is_paused or (await Keeping.load(self.db.read, self.config)).excludes(scope.worktree, *paths):
            cause = "paused observer" if is_paused else "excluded this project from observer"
            raise ObserverError(f"Not kept: the user has {cause}. Go on without it.")


def _current_folder() -> str:
    try:
        return os.getcwd()
    except FileNotFoundError:
        raise ObserverError("The current folder no longer exists. Change to another, or name the project.") from None
