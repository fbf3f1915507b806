"""Sends queued episodes to the model, a few at a time, and stores what it makes of them.

A batch is consecutive episodes of one thread. Its observations and its done mark commit together. It ends stored or
empty, or stays queued for a retry, or after several unusable replies is parked. No batch holds up another thread.
"""

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import groupby

from observer.capture.redact import redact, redact_draft
from observer.distill.drafts import keep_observation, replace_observation, withdraw_observation
from observer.distill.llm import catalog, routes
from observer.distill.llm.calls import BadReply, Route, Unavailable, fence
from observer.distill.llm.gate import Gate
from observer.distill.llm.prompts import load_prompt
from observer.distill.model.grounding import fit, fit_recap
from observer.distill.model.matching import check_reply, inherit
from observer.distill.model.reply import SCHEMA, Malformed
from observer.distill.model.request import BATCH_WEIGHT, Excerpt, is_worth_asking, moves_work_on, weight, write_excerpt
from observer.records import codec
from observer.records.codec import Json
from observer.records.events import Event
from observer.records.observations import Source
from observer.records.problems import Problem
from observer.records.sessions import Episode, ModelState, Recap, Session
from observer.records.times import MINUTE
from observer.records.tokens import count_tokens
from observer.records.wording import counted
from observer.store import episodes, events, meta, observations, problems, sessions
from observer.store.config import Config
from observer.store.database import Database
from observer.store.home import Home
from observer.store.sql import Sql

ENOUGH_CALLS = 10
QUIET_SECONDS = 5 * MINUTE
HISTORY_QUIET_SECONDS = 10  # history comes as fast as it can be read
MAX_EPISODES = 40
RETRY_SECONDS = (5, 30)  # a batch is parked when these are used up
LIKELY_OUTPUT_TOKENS = 700

_ASKED_WITH = "model_asked_with"
_PARKED = "model:parked"


@dataclass(frozen=True, slots=True)
class Estimate:
    episodes: int
    calls: int
    input_tokens: int
    cost_usd: float | None  # None where the model has no known price

    def to_json(self) -> Json:
        return asdict(self)


@dataclass(slots=True)
class _Batch:
    session: Session
    episodes: list[Episode] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    full: bool = False

    @property
    def ids(self) -> list[int]:
        return [episode.id for episode in self.episodes]


class ModelStage:
    def __init__(self, db: Database, gate: Gate, home: Home, config: Config) -> None:
        self._db = db
        self._gate = gate
        self._home = home
        self._config = config
        self._started = False

    async def step(self, now: float, *, flush: bool = False) -> bool:
        """Handles one batch. False if none is due or the model is unavailable. `flush` waits for no more episodes."""
        if not self._started:
            await self._start()
        if not self._gate.enabled or self._gate.opens_at:
            return False
        for thread in await episodes.waiting(self._db.read):
            reader = routes.reader_of(self._gate.model, thread.agent)
            if (flush or _is_due(thread, now)) and self._gate.is_open(reader or ""):
                batch = await self._gather(await episodes.next_run(self._db.read, thread.thread_id, MAX_EPISODES))
                # While history is still being read, only a full batch is the same whenever it is taken.
                if batch and (flush or thread.live or batch.full or _is_quiet(thread, now)):
                    return await self._handle(batch, now)
        return False

    async def estimate(self, episode_ids: Iterable[int]) -> Estimate:
        """What asking about these episodes would take. Nothing is sent."""
        wanted = await episodes.by_id(self._db.read, episode_ids)
        overhead = self._system() + json.dumps(SCHEMA, separators=(",", ":"))
        calls = tokens = 0
        for _, thread in groupby(wanted, lambda episode: (episode.session_row, episode.subagent)):
            rest = list(thread)
            while (batch := await self._gather(rest[:MAX_EPISODES])) and await self._route(batch.session):
                del rest[: len(batch.episodes)]
                if is_worth_asking(batch.events):
                    calls += 1
                    tokens += count_tokens(overhead + fence((await self._excerpt(batch)).text))
        price = catalog.price(self._gate.model)
        return Estimate(len(wanted), calls, tokens, price.of(tokens, calls * LIKELY_OUTPUT_TOKENS) if price else None)

    async def _start(self) -> None:
        """Another model or prompt makes the last one's problems void, and gets a try at what that left parked."""
        model = self._gate.model
        prompt = self._system() if self._gate.enabled else ""
        asking_with = codec.digest(model.provider, model.name, model.base_url, prompt)
        if await meta.get(self._db.read, _ASKED_WITH) != asking_with:
            async with self._db.write() as tx:
                await meta.put(tx, _ASKED_WITH, asking_with)
                await problems.clear(tx, "model")
                await episodes.replay(tx)
        self._started = True

    async def _gather(self, run: Sequence[Episode]) -> _Batch | None:
        """None if nothing is left of the run, or of its session."""
        if not (found := await sessions.get(self._db.read, [episode.session_row for episode in run[:1]])):
            return None
        batch, total = _Batch(found[0], full=len(run) == MAX_EPISODES), 0
        for episode in run:
            more = await events.of_episode(self._db.read, episode.id)
            total += weight(more)
            # What has already failed is not merged with newer episodes, which would be parked along with it.
            if batch.episodes and (total > BATCH_WEIGHT or episode.attempts != batch.episodes[0].attempts):
                batch.full = True
                break
            batch.episodes.append(episode)
            batch.events += more
        return batch

    async def _route(self, session: Session) -> Route | None:
        """None if no model may read it."""
        is_permitted = await self._gate.permits(session.project_id)
        return await routes.of_session(self._gate.model, session.agent, session.id) if is_permitted else None

    async def _handle(self, batch: _Batch, now: float) -> bool:
        route = await self._route(batch.session)
        if not (route and _needs_asking(batch)):
            async with self._db.write() as tx:
                if route:
                    await _carry_recap_over(tx, batch)
                await episodes.set_state(tx, batch.ids, ModelState.EMPTY if route else ModelState.UNASKED)
            return True
        excerpt, project_id = await self._excerpt(batch), batch.session.project_id
        try:
            reply = await self._gate.ask(
                self._system(),
                excerpt.text,
                SCHEMA,
                project_id=project_id,
                purpose="observe",
                route=route,
                validate=False,
            )
            async with self._db.write() as tx:
                await self._store(tx, batch, excerpt, reply)
        except Unavailable as error:
            if error.attempted:
                async with self._db.write() as tx:
                    await episodes.postpone(tx, batch.ids, now, str(error), attempts=batch.episodes[0].attempts)
            return not self._gate.opens_at  # where only one agent has failed, the others go on
        except BadReply as error:
            await self._retry_or_park(batch, now, str(error))
        except Malformed as error:
            await self._retry_or_park(batch, now, f"The model's reply was unusable: {error}.")
        return True

    async def _store(self, tx: Sql, batch: _Batch, excerpt: Excerpt, reply: Json) -> None:
        queued = [episode for episode in await episodes.by_id(tx, batch.ids) if episode.state is ModelState.QUEUED]
        episode_of = {e.uid: episode.id for episode in queued for e in await events.of_episode(tx, episode.id)}
        if len(queued) < len(batch.episodes) or any(event.uid not in episode_of for event in batch.events):
            return  # part of it was forgotten meanwhile, and the reply may repeat that part; the rest is asked again
        (session,) = await sessions.get(tx, [queued[0].session_row])
        existing = await observations.of_session(tx, session.project_id, session.id)
        checked = check_reply(reply, self._system(), excerpt, existing)
        worded_here = {known.uid for known in await observations.of_episodes(tx, batch.ids)}
        for known in checked.passed_over:
            if known.uid in worded_here:  # the others are judged with the later episode that last worded them
                await withdraw_observation(tx, known.uid, Source.MODEL, "The model found no lesson in it.")
        if checked.recap:
            await _keep_recap(tx, session, batch, fit_recap(checked.recap.reworded(redact)))
        stored = False
        for finding in checked.findings:
            draft, old = fit(redact_draft(finding.draft)), finding.revises
            key = f"model:{codec.digest(draft.type, draft.title, *draft.evidence)}"
            draft = inherit(draft, old) if old else draft
            episode_id, hold = episode_of[draft.evidence[-1]], self._config.upkeep.hold_for_review
            kept = await keep_observation(tx, draft, Source.MODEL, session, episode_id, key=key, revises=old, hold=hold)
            if kept:
                stored = True
                for earlier in finding.replaces:
                    await replace_observation(tx, earlier.uid, kept)
        await episodes.set_state(tx, batch.ids, ModelState.STORED if stored else ModelState.EMPTY)
        if not await episodes.count(tx, ModelState.PARKED):  # consolidation also queues them again
            await problems.clear(tx, _PARKED)

    async def _retry_or_park(self, batch: _Batch, now: float, error: str) -> None:
        attempts = batch.episodes[0].attempts
        async with self._db.write() as tx:
            if attempts < len(RETRY_SECONDS):
                await episodes.postpone(tx, batch.ids, now + RETRY_SECONDS[attempts], error, attempts=attempts + 1)
            else:
                await episodes.park(tx, batch.ids, error)
                parked = counted(await episodes.count(tx, ModelState.PARKED), "episode")
                remedy = "Run `observer replay` to ask again, or choose another model in config.toml."
                await problems.report(tx, Problem(_PARKED, f"{parked} got only rule-made lessons. {error}", remedy))

    async def _excerpt(self, batch: _Batch) -> Excerpt:
        """Of the session's past it holds only what the model has been shown, or has written."""
        sql, first, session = self._db.read, batch.episodes[0], batch.session
        if (previous := await episodes.before(sql, first.id)) is None:
            return write_excerpt(batch.events)
        known = await observations.of_session(sql, session.project_id, session.id)
        made = [o for o in known if o.source is Source.MODEL and not o.closure and o.valid_from <= first.started_at]
        made.sort(key=lambda o: (o.valid_from, o.title))
        recap = None if first.subagent else session.summary.recap
        return write_excerpt(batch.events, await events.of_episode(sql, previous), recap, made)

    def _system(self) -> str:
        language = self._config.model.language or "the language of the USER lines"
        return f"{load_prompt('observe.md', self._home)}\n\nWrite in {language}."


def _needs_asking(batch: _Batch) -> bool:
    has_recap = batch.session.summary.recap is not None and not batch.episodes[0].subagent
    return is_worth_asking(batch.events) or (has_recap and moves_work_on(batch.events))


async def _keep_recap(tx: Sql, session: Session, batch: _Batch, recap: Recap) -> None:
    until = max((event.at for event in batch.events), default=0.0)
    known = session.summary.recap
    # A parked batch can be replayed after later ones.
    if not batch.episodes[0].subagent and until >= (known.until if known else 0.0):
        await sessions.summarise(tx, session, replace(session.summary, recap=replace(recap, until=until)))


async def _carry_recap_over(tx: Sql, batch: _Batch) -> None:
    """A recap that was current before a batch in which nothing happened is current after it."""
    previous = await episodes.before(tx, batch.episodes[0].id)
    for episode in await episodes.by_id(tx, [] if previous is None else [previous]):
        (session,) = await sessions.get(tx, [episode.session_row])
        if (recap := session.summary.recap) and recap.until >= episode.ended_at:
            await _keep_recap(tx, session, batch, recap)


async def replay_parked(db: Database) -> int:
    """Queues the parked episodes again. Returns how many there were."""
    async with db.write() as tx:
        await problems.clear(tx, _PARKED)
        return await episodes.replay(tx)


def _is_due(thread: episodes.Waiting, now: float) -> bool:
    if thread.not_before:
        # Further ahead than any retry only if the clock was set back.
        return not now < thread.not_before <= now + max(RETRY_SECONDS)
    return thread.calls >= ENOUGH_CALLS or _is_quiet(thread, now)


def _is_quiet(thread: episodes.Waiting, now: float) -> bool:
    wait = QUIET_SECONDS if thread.live else HISTORY_QUIET_SECONDS
    return bool(thread.not_before) or (not thread.turn_is_open and abs(now - thread.last_closed_at) >= wait)
