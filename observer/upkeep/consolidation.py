"""One run of consolidation. Each item is its own transaction, logged for undo, so a run may stop anywhere.

It looks only at projects that changed since the last finished run, and does whatever needs no model without one.
A dry run takes the same steps, less files and model calls, and rolls each back.
"""

import asyncio
import functools
import json
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import date, timedelta

from observer.capture.redact import redact
from observer.distill.llm import routes
from observer.distill.llm.calls import BadReply, Unavailable
from observer.distill.llm.gate import Gate
from observer.distill.llm.prompts import load_prompt
from observer.records import traps
from observer.records.filters import EVERYWHERE
from observer.records.observations import Observation, Source
from observer.records.review import ReviewKind, Run, RunOutcome
from observer.records.schemas import object_of
from observer.records.sessions import ModelState
from observer.records.times import DAY
from observer.store import (
    changes,
    digests,
    episodes,
    injections,
    lineage,
    meta,
    observations,
    retention,
    review,
    runs,
)
from observer.store.config import Config
from observer.store.database import Database
from observer.store.writer import Editor
from observer.upkeep import backups, duplicates, judge
from observer.upkeep.forgetting import erasure, forget

PAGE = 200  # observations read at once; hooks get their turn in between
EVENT_PAGE = 2000
MAX_CLUSTERS = 50  # distinct observations compared under one key
RECURRING_SESSIONS = 3
MAX_JUDGE_CALLS = 10
DIGEST_OBSERVATIONS = range(3, 41)  # fewer need no paragraph, and only the newest of more are shown
MAX_DIGEST = 1200

_POSITION = "consolidated_seq"
_BACKED_UP = "backed_up_seq"
_REPLAYED = "replayed_episode"
_DIGEST_SCHEMA = object_of(summary={"type": "string"})


class _Yield(Exception):
    """Work has resumed."""


class Consolidation:
    def __init__(
        self, db: Database, gate: Gate, config: Config, *, dry_run: bool, should_yield: Callable[[], bool]
    ) -> None:
        self._db = db
        self._gate = gate
        self._config = config
        self._dry_run = dry_run
        self._write = functools.partial(db.write, dry_run=dry_run)
        self._should_yield = should_yield
        self._now = time.time()
        self._id = 0
        self._counts: Counter[str] = Counter()
        self._actions: list[str] = []

    async def run(self) -> Run:
        if self._dry_run:
            await self._work()
            return self._report(RunOutcome.DRY_RUN)
        async with self._db.write() as tx:
            self._id = await runs.start(tx, self._now)
        outcome = RunOutcome.INTERRUPTED
        try:
            await self._work()
            outcome = RunOutcome.FINISHED
        except _Yield:
            outcome = RunOutcome.YIELDED
        finally:
            report = self._report(outcome)
            async with self._db.write() as tx:
                await runs.update(tx, report)
        return report

    async def _work(self) -> None:
        sql = self._db.read
        if not self._dry_run:
            await erasure.catch_up(self._db, self._db.home)
            await forget.finish(self._db)
        seq = await changes.latest(sql)
        changed = await changes.changed_projects(sql, await meta.get(sql, _POSITION) or 0)
        await self._back_up(seq)
        for project_id in changed:
            await self._merge(project_id)
        await self._judge()
        for project_id in changed:
            await self._find_recurring(project_id)
        await self._list_weeks({*changed, *await runs.edited_projects(sql, self._id)})
        await self._summarise_last_week()
        await self._retry_parked()
        await self._prune()
        async with self._write() as tx:
            await meta.put(tx, _POSITION, seq)

    async def _back_up(self, seq: int) -> None:
        """First, so that the backup holds what this run is about to prune."""
        await self._pause()
        if await changes.changed_projects(self._db.read, await meta.get(self._db.read, _BACKED_UP) or 0):
            if not self._dry_run:
                await backups.backup(self._db.home, occasion="scheduled")
                async with self._db.write() as tx:
                    await meta.put(tx, _BACKED_UP, seq)
            self._did("backups", 1, "Back up the database")

    async def _merge(self, project_id: int) -> None:
        sql = self._db.read
        ids = await lineage.open_ids(sql, project_id)
        # A choice that was reversed and then made again is not one observation, nor are those that the user set apart.
        left_alone = await runs.undone_observations(sql) | {n for pair in await review.rivals(sql, ids) for n in pair}
        buckets: defaultdict[str, list[int]] = defaultdict(list)
        met: list[Observation] = []
        for start in range(0, len(ids), PAGE):
            await self._pause()
            for observation in await observations.get(sql, EVERYWHERE, ids[start : start + PAGE]):
                for key in duplicates.keys(observation):
                    buckets[key].append(observation.id)
                if traps.is_trap(observation) and not (observation.origin or observation.pinned):
                    met += [] if observation.id in left_alone else [observation]
        for group in traps.grouped(met):
            if group[1:]:
                left_alone.update(await self._merge_group(group, traps.current))
        for bucket in buckets.values():
            if len(candidates := [number for number in bucket if number not in left_alone]) > 1:
                await self._pause()
                for group in _clusters(await observations.get(sql, EVERYWHERE, candidates)):
                    left_alone.update(await self._merge_group(group, duplicates.keeper))

    async def _merge_group(
        self, group: Sequence[Observation], choose: Callable[[Sequence[Observation]], Observation]
    ) -> list[int]:
        """Returns the ids of those that went into another."""
        await self._pause()
        kept = choose(await duplicates.fit_to_stay(self._db.read, group))
        gone = [observation.id for observation in group if observation is not kept]
        async with self._write() as tx:
            current = await observations.get(tx, EVERYWHERE, (observation.id for observation in group))
            if [observation.revision for observation in current] != [observation.revision for observation in group]:
                return []  # changed meanwhile, so the next run looks again
            await duplicates.merge(Editor(tx, Source.RULES, self._id), current, current[group.index(kept)])
        self._did("merged", len(gone), f"Merge {', '.join(f'#{number}' for number in gone)} into #{kept.id}")
        return gone

    async def _judge(self) -> None:
        states: list[review.State] = ["open", "unlikely"]
        if self._dry_run:
            pairs = len(await judge.askable(self._db, self._gate, states))
            self._did("judged", pairs, f"Ask the model about pairs of lessons ({pairs})")
            return
        for _ in range(MAX_JUDGE_CALLS):
            await self._pause()
            if not (counts := await judge.step(self._db, self._gate, states, self._id)):
                return
            self._counts.update(counts)
            outcome = f"{counts['superseded']} superseded, {counts['merged']} merged"
            self._actions.append(f"Ask the model about pairs of lessons ({counts['judged']}): {outcome}")

    async def _find_recurring(self, project_id: int) -> None:
        async with self._write() as tx:
            for observation in await lineage.recurring(tx, project_id, RECURRING_SESSIONS):
                # A trap is often one machine's own, and the handbook tells it.
                if not traps.is_trap(observation) and await review.file(tx, ReviewKind.RECURRING, observation.id):
                    self._did("proposed", 1, f"Propose #{observation.id} for the repository's instructions")

    async def _list_weeks(self, project_ids: set[int]) -> None:
        listed = 0
        try:
            for project_id in filter(None, project_ids):
                await self._pause()
                async with self._write() as tx:
                    listed += await digests.refresh(tx, project_id)
        finally:
            self._did("digests", listed, f"Write weekly digests ({listed})")

    async def _summarise_last_week(self) -> None:
        """Only the week that has just ended, so that neither history nor each night's news costs a call."""
        if self._dry_run or not self._gate.enabled:
            return
        today = date.fromtimestamp(self._now)
        for week in await digests.unsummarised(self._db.read, str(today - timedelta(days=today.weekday() + 7))):
            await self._pause()
            consented = await lineage.consented(self._db.read, week.observations)
            ids = [number for number in week.observations if number in consented][-DIGEST_OBSERVATIONS[-1] :]
            if len(ids) in DIGEST_OBSERVATIONS and await self._gate.permits(week.project_id):
                with suppress(Unavailable):
                    await self._summarise(week, await observations.get(self._db.read, EVERYWHERE, ids))

    async def _summarise(self, week: digests.Week, found: Sequence[Observation]) -> None:
        request = json.dumps([judge.shown(observation) for observation in found], ensure_ascii=False)
        prompt = load_prompt("digest.md", self._db.home)
        route = await routes.of_observations(self._db.read, self._gate.model, [observation.id for observation in found])
        try:
            reply = await self._gate.ask(
                prompt, request, _DIGEST_SCHEMA, project_id=week.project_id, purpose="digest", route=route
            )
        except BadReply:
            reply = {"summary": ""}
        async with self._db.write() as tx:
            current = await observations.get(tx, EVERYWHERE, (observation.id for observation in found))
            # Unless one was forgotten meanwhile.
            if [observation.text for observation in current] == [observation.text for observation in found]:
                await digests.say(tx, week, redact(reply["summary"]).strip()[:MAX_DIGEST])
        self._did("summaries", 1, f"Have the model sum up the week of {week.monday}")

    async def _retry_parked(self) -> None:
        """Once each. The model's stage then redoes their rule-made observations as the budget allows."""
        sql = self._db.read
        parked = await episodes.parked(sql, await meta.get(sql, _REPLAYED) or 0) if self._gate.enabled else []
        if parked:
            async with self._write() as tx:
                await episodes.set_state(tx, parked, ModelState.QUEUED)
                await meta.put(tx, _REPLAYED, parked[-1])
        self._did("requeued", len(parked), f"Let the model try parked episodes again ({len(parked)})")

    async def _prune(self) -> None:
        days, pruned = self._config.capture.keep_events_days, 0
        async with self._write() as tx:
            expired = await retention.advance(tx, self._now, days)
            if not expired:
                return
            await injections.prune(tx, min(expired.at, self._now - max(days, 1) * DAY))
        try:
            for first in range(1, await retention.last_event_id(self._db.read) + 1, EVENT_PAGE):
                await self._pause()
                async with self._write() as tx:
                    pruned += await retention.prune(tx, expired, first, first + EVENT_PAGE - 1)
        finally:
            self._did("pruned", pruned, f"Prune uncited events that were read over {days} days ago ({pruned:,})")

    async def _pause(self) -> None:
        await asyncio.sleep(0)
        if not self._dry_run and self._should_yield():
            raise _Yield

    def _did(self, what: str, count: int, action: str) -> None:
        if count:
            self._counts[what] += count
            self._actions.append(action)

    def _report(self, outcome: RunOutcome) -> Run:
        return Run(
            id=self._id,
            started_at=self._now,
            ended_at=time.time(),
            outcome=outcome,
            counts=dict(self._counts),
            actions=tuple(self._actions),
        )


def _clusters(observations: Sequence[Observation]) -> list[list[Observation]]:
    """Each member is the same as the first, so likeness cannot drift along a chain."""
    clusters: list[list[Observation]] = []
    for observation in observations:
        for cluster in clusters[-MAX_CLUSTERS:]:
            has_two_pins = observation.pinned and any(o.pinned for o in cluster)
            if not has_two_pins and duplicates.are_same(cluster[0], observation):
                cluster.append(observation)
                break
        else:
            clusters.append([observation])
    return [cluster for cluster in clusters if len(cluster) > 1]
