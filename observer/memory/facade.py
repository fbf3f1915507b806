"""The one way into observer. The command line, the HTTP API, the MCP tools and the viewer are thin callers of it.

    async with Memory() as memory:
        for hit in await memory.search("flaky webhook", since="7d"):
            print(hit.observation.title)

Any process may read, or write in a short transaction. Longer work, and taking in what a `git pull` brought, are left
to the holder of the lock: see `run_job`.
A command that only searches must start quickly, so the parts, such as `recall` and `sharing`, load on first use.
"""

import asyncio
import contextlib
import math
import os
import time
from collections.abc import Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, Self, Unpack

from observer.capture import restrictions
from observer.capture.scope import Place
from observer.capture.scope.projects import ensure_project, find_project, place_in_session, place_of
from observer.memory import client, folders, holder
from observer.memory.browse import Browse
from observer.memory.criteria import Criteria, When, bounded, is_id, to_end, to_filters, to_id, to_time
from observer.recall.search.coverage import coverage
from observer.recall.search.finder import Finder
from observer.recall.search.hits import Hit, Order, mark_stale
from observer.recall.staleness import citations
from observer.recall.staleness.cache import CachedCheck
from observer.records.codec import Json
from observer.records.events import Event
from observer.records.filters import Scope
from observer.records.hooks import HookEvent, Moment
from observer.records.observations import Attempt, Observation, ObservationType, Revision, Source
from observer.records.problems import NotFoundError, ObserverError, Problem
from observer.records.progress import Progress
from observer.records.sessions import Project, Session
from observer.store import choices, events, loss, meta, observations
from observer.store.config import Config, load_config
from observer.store.database import Database
from observer.store.home import Home
from observer.store.lock import Lock
from observer.store.sql import StoreError

if TYPE_CHECKING:
    from observer.distill.llm.gate import Gate
    from observer.memory.conversations import Conversations
    from observer.memory.jobs import Worker
    from observer.memory.projects import Projects
    from observer.recall.injection.context import Context, HasLeft, Recall
    from observer.recall.injection.handbook import Handbook
    from observer.recall.related import Related
    from observer.sharing.service import Sharing
    from observer.sharing.sync.service import Sync
    from observer.upkeep.corrections import Corrections
    from observer.upkeep.service import Upkeep
    from observer.upkeep.why import Answer

HOOK_PICK_UP_SECONDS = 0.4
PICK_UP_LOCK_SECONDS = 3  # a search does not wait for the end of a long command

patient_check = partial(citations.check, seconds=3)

# A folder of the project (None for the current one), or a Scope such as `observer.records.filters.EVERYWHERE`.
Where = Scope | str | os.PathLike[str] | None


class Timeline(NamedTuple):
    anchor: Hit | None
    observations: list[Observation]  # oldest first, the anchor among them

    def to_json(self) -> list[Json]:
        centre = self.anchor and self.anchor.observation.id
        mark = {"anchor": True, "weak": True} if self.anchor and self.anchor.weak else {"anchor": True}
        return [o.to_json() | (mark if o.id == centre else {"anchor": False}) for o in self.observations]


class Memory:
    def __init__(self, home: Home | str | os.PathLike[str] | None = None, *, lock: Lock | None = None) -> None:
        """`home` is the data folder; by default the usual one. `lock` is for the daemon, which holds it."""
        self.home = home if isinstance(home, Home) else Home.at(home) if home else Home.locate()
        self._lock = lock
        self._check = CachedCheck(citations.check) if lock else patient_check  # only the daemon has hooks waiting
        self._pick_ups: set[asyncio.Task[None]] = set()
        self._picking_up = asyncio.Lock()

    async def __aenter__(self) -> Self:
        config = load_config(self.home)
        async with contextlib.AsyncExitStack() as opened:
            self.db = await opened.enter_async_context(Database(self.home, self._lock))
            self.browse = Browse(self.db.read)
            self._configure(config)
            opened.push_async_callback(lambda: _close(self._worker, self._recall, self.finder))
            await self._catch_up()
            self._opened = opened.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        await asyncio.gather(*self._pick_ups, return_exceptions=True)
        await self._opened.aclose()

    async def reconfigure(self, config: Config) -> None:
        earlier = self._worker, self._recall, self.finder
        self._configure(config)
        await _close(*earlier)
        with contextlib.suppress(StoreError):
            await restrictions.catch_up(self.db, config)

    def _configure(self, config: Config) -> None:
        self.config, is_owner = config, self._lock is not None
        self.finder = Finder(self.db, config, self.home, owner=is_owner, check=patient_check, quick_check=self._check)
        self._recall: Recall | None = None
        self._worker: Worker | None = None

    async def _catch_up(self) -> None:
        """With what changed while no daemon was there to see it."""
        if self._lock:  # a database that was replaced must learn what has been kept out and forgotten
            await restrictions.catch_up(self.db, self.config)
            await self.corrections.forget_again()
            return
        with contextlib.suppress(StoreError):  # what is stored can still be read
            await restrictions.catch_up(self.db, self.config)
            if await observations.any_due_to_end(self.db.read, time.time()):
                await self.corrections.close_ended()

    @property
    def projects(self) -> "Projects":
        from observer.memory.projects import Projects

        return Projects(self.db)

    @property
    def recall(self) -> "Recall":
        from observer.recall.injection.context import Recall

        self._recall = self._recall or Recall(self.db, self.finder, self.config, check=self._check)
        return self._recall

    @property
    def conversations(self) -> "Conversations":
        from observer.memory.conversations import Conversations

        return Conversations(self.db.read, self.config)

    @property
    def corrections(self) -> "Corrections":
        from observer.upkeep.corrections import Corrections

        return Corrections(self.db, self.config)

    @property
    def sharing(self) -> "Sharing":
        from observer.sharing.service import Sharing

        return Sharing(self.db, self.config, self._picking_up)

    @property
    def worker(self) -> "Worker":
        from observer.memory.jobs import Worker

        self._worker = self._worker or Worker(self.db, self.config, self.finder, self.sharing)
        return self._worker

    @property
    def upkeep(self) -> "Upkeep":
        return self.worker.upkeep

    @property
    def gate(self) -> "Gate":
        return self.worker.gate

    @property
    def sync(self) -> "Sync":
        return self.worker.sync

    # Reading

    async def place(self, folder: str | os.PathLike[str] | None) -> Place:
        """Of that folder, or of the current one."""
        return await place_of(self.db.read, os.path.expanduser(folder) if folder else folders.current())

    async def scope(self, project: Where = None, *, all_projects: bool = False, create: bool = False) -> Scope:
        """What may be seen from a folder, with what teammates shared there. `create` makes its project known."""
        if isinstance(project, Scope):
            if not (create and project.project_id is None and project.worktree):
                return project
            project = project.worktree
        place = await self.place(project)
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
        around = await observations.timeline(self.db.read, scope, hits[0].observation, before, after)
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

    async def why(self, place: str, *, project: Where = None) -> "Answer":
        """The commits and lessons behind FILE:LINE, FILE:FIRST-LAST, a file, a folder or a symbol."""
        from observer.upkeep.why import Why

        return await Why(self.db.read, self.config, await self.scope(project)).answer(place)

    async def related(self, observation: Observation, *, project: Where = None) -> "Related":
        """Its closest records, by commit, error and symbol. A commit comes back with the session that made it."""
        from observer.recall import related

        return await related.closest(self.db.read, await self.scope(project), observation)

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
        found = await self.finder.sessions(scope, query, to_filters(scope, criteria), limit=bounded("limit", limit, 1))
        return [s if s.prompts and os.path.isdir(s.cwd) else await self.conversations.resumable(s) for s in found]

    async def context(self, prompt: str | None = None, *, project: Where = None, last: bool = False) -> "Context":
        """What an agent would be given at session start or for that prompt, or was last given."""
        from observer.capture.intake import tidied_prompt
        from observer.recall.injection.context import Context

        scope = await self.scope(project)
        if last:
            return await self.recall.last(scope)
        if await folders.is_excluded(self.db.read, self.config, scope.worktree):
            return Context(notice="This project is excluded from observer, so its agents are told nothing.")
        if prompt is None:
            return await self.recall.briefing(scope)
        return await self.recall.for_prompt(scope, await asyncio.to_thread(tidied_prompt, prompt))

    async def handbook(self, *, project: Where = None) -> "Handbook":
        """The rules, commands and traps that recur in a project. A briefing has as much of it as fits."""
        return await self.recall.handbook(await self.scope(project))

    async def answer_hook(self, hook: HookEvent, has_left: "HasLeft | None" = None) -> "Context":
        """What an agent is told at that moment. Unlike `context`, this counts as given."""
        from observer.capture.intake import tidied
        from observer.recall.injection.context import Context

        place = await place_in_session(self.db.read, hook.agent, hook.session, hook.cwd)
        paths = hook.cwd, place.project
        if not place.project or await folders.is_excluded(self.db.read, self.config, *paths, call=hook.call):
            return Context()
        if hook.moment in (Moment.SESSION_START, Moment.PROMPT):
            project = await self._project_at(place, HOOK_PICK_UP_SECONDS)
        else:
            project = await find_project(self.db.read, place)
        scope = Scope(project_id=project.id if project else None, worktree=place.worktree)
        return await self.recall.answer(tidied(hook, place), scope, has_left)

    async def status(self) -> Json:
        """The daemon's own report if one is running."""
        if self._lock is None and client.is_running(self.home):
            report: Json = await asyncio.to_thread(client.request, self.home, "GET", "/api/status")
            return report
        return await self.worker.report()

    async def is_paused(self) -> bool:
        return await meta.paused_since(self.db.read) is not None

    def losses(self) -> list[Problem]:
        """Why an empty answer may not be the truth."""
        return loss.problems(self.home)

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
        until: When = None,
        revises: int | None = None,
        source: Source = Source.USER,
        agent: str = "",
    ) -> Observation:
        """Keeps a note. An agent's note of a fix answers the request for one, if one is open."""
        if source is Source.AGENT:
            await self._require_capture(await self.scope(project), files)
        return await self.corrections.remember(
            await self.scope(project, create=not everywhere),
            text,
            source=source,
            type=ObservationType.parse(type) if type else None,
            why=why,
            tried=tuple(tried),
            files=tuple(files),
            everywhere=everywhere,
            supersedes=supersedes,
            until=to_end(until),
            revises=revises,
            agent=agent,
        )

    async def invalidate(
        self, number: int, reason: str, *, project: Where = None, source: Source = Source.USER
    ) -> Observation:
        return await self.corrections.invalidate(await self.scope(project), number, reason, source=source)

    async def set_paused(self, paused: bool) -> None:
        """What is said during a pause stays out, also when its transcript is read later."""
        if self._lock is None:
            await holder.set_paused(self.home, paused)
        else:
            async with self.db.write() as tx:
                await choices.set_paused(tx, paused, time.time())

    async def leave_notice(self, notice: str) -> None:
        """A line about the model, for the start of one session. Only the first is kept; "" withdraws it for good."""
        async with self.db.write() as tx:
            if not notice or await meta.get(tx, meta.MODEL_NOTICE) is None:
                await meta.put(tx, meta.MODEL_NOTICE, notice)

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
        place = await self.place(project) if project else None
        return await self.run_job(
            "ingest",
            progress,
            paths=[os.path.abspath(os.path.expanduser(path)) for path in paths],
            project=place and (place.worktree or place.project),
            since=to_time(since) or 0,
        )

    async def backfill(
        self, since: When = "30d", *, project: str | os.PathLike[str] | None = None, progress: Progress | None = None
    ) -> Json:
        """Reads what this machine's agents did since then, newest first, and then that project's commits.

        Those are found by their words at once, and are embedded by the daemon or the next job.
        """
        from observer.memory.tailer import recent_transcripts

        start, folder = to_time(since) or 0, (await self.place(project)).worktree
        report = await self.ingest(recent_transcripts(os.environ, start), since=start, progress=progress)
        return report | await self.run_job("commits", progress, folder=folder)

    async def ask_model(self, episode_ids: Sequence[int], *, progress: Progress | None = None) -> Json:
        """Consents to sending history to the model: pass the `unasked` of an ingest, after showing its `estimate`."""
        return await self.run_job("ask-model", progress, episode_ids=list(episode_ids))

    async def run_job(
        self, job: str, progress: Progress | None = None, *, patience: float = math.inf, **arguments: Any
    ) -> Json:
        """Runs a job in the daemon or else here under the lock, which is waited for with that `patience`."""
        report = progress or (lambda *_: None)
        if self._lock is not None:
            return await self.worker.run(job, arguments, report)
        async with holder.lock_unless_daemon(self.home, report, patience) as lock:
            if lock is None:
                return await holder.run_in_daemon(self.home, job, arguments, report)
            async with Memory(self.home, lock=lock) as owner:
                return await owner.worker.run(job, arguments, report)

    async def _project_at(self, place: Place, patience: float | None = None) -> Project | None:
        """Only reads. If the shared files there have changed, the holder of the lock first picks them up.

        What takes longer than the caller's patience goes on in the background.
        """
        sql = self.db.read
        project = await find_project(sql, place)
        if not place.is_repository or not await folders.has_shared_news(sql, self.config, place.worktree, project):
            return project

        async def pick_up() -> None:
            with contextlib.suppress(ObserverError, OSError):  # what is already stored can still be read
                await self.run_job("pick-up", patience=PICK_UP_LOCK_SECONDS, folder=place.worktree)

        self._pick_ups.add(task := asyncio.create_task(pick_up()))
        task.add_done_callback(self._pick_ups.discard)
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(asyncio.shield(task), patience)
        return await find_project(sql, place)

    async def _require_capture(self, scope: Scope, files: Sequence[str]) -> None:
        is_paused = await self.is_paused()
        paths = (os.path.join(scope.worktree, os.path.expanduser(file)) for file in files)
        if is_paused or await folders.is_excluded(self.db.read, self.config, scope.worktree, *paths):
            cause = "paused observer" if is_paused else "excluded this project from observer"
            raise ObserverError(f"Not kept: the user has {cause}. Go on without it.")


async def _close(*parts: "Worker | Recall | Finder | None") -> None:
    for part in filter(None, parts):
        await part.close()
