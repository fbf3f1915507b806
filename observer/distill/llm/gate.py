"""The one place that spends money.

A call is booked at its greatest possible cost before it is made, so neither a kill nor a bad reply can overspend. After
a fault no call is made for a growing while, and the next one that succeeds clears the problem. With the provider
`agent`, each agent waits by itself and all share the daily caps.
"""

import asyncio
import json
import os
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from observer.capture.redact import redact
from observer.capture.restrictions import is_local_only
from observer.distill.llm import catalog, remedies
from observer.distill.llm.calls import MAX_OUTPUT_TOKENS, BadReply, Call, Fault, Reply, Route, Unavailable, fence
from observer.distill.llm.prompts import load_prompt
from observer.distill.llm.worker import Worker
from observer.records.codec import Json
from observer.records.problems import Problem
from observer.records.schemas import object_of
from observer.records.times import DAY, HOUR, MINUTE, to_day, to_iso
from observer.records.tokens import count_tokens
from observer.store import meta, problems, spend
from observer.store.config import AGENT_COMMANDS, Config
from observer.store.database import Database
from observer.store.home import Home
from observer.store.spend import Spend
from observer.store.sql import Sql

MAX_REQUEST_TOKENS = 50_000
DEADLINE_SECONDS = 180
LOCAL_DEADLINE_SECONDS = 900  # a model on a laptop's processor is slow
SLOW_SECONDS = 60
FIRST_WAIT = 2
LONGEST_WAIT = 10 * MINUTE
LONGEST_PAUSE = 7 * DAY
MAX_DETAIL = 200
SUSPECT_AFTER = 2  # unanswered requests in a row
OUTPUT_WEIGHT = 5  # a token of output usually costs about this many of input

_PAUSED_UNTIL = "model_paused_until"
_LAST_MODEL = "model_of"
_GREETED = object_of(ok={"type": "boolean"})
_UNANSWERED = (Fault.SILENCE, Fault.OUTAGE)
_UNCHARGED = (Fault.LOGIN, Fault.SETUP, Fault.RATE, Fault.LIMIT, Fault.OUTAGE, Fault.UNSAFE)


@dataclass(slots=True)
class _Wait:
    failures: int = 0
    unanswered: int = 0  # requests in a row, not counting greetings
    since: float = 0.0
    until: float = 0.0
    reason: str = ""


class Gate:
    def __init__(self, db: Database, home: Home, config: Config, *, clock: Callable[[], float] = time.time) -> None:
        self.model = catalog.named(config.model)
        self._db = db
        self._config = config
        self._clock = clock
        self._deadline = LOCAL_DEADLINE_SECONDS if catalog.is_local(self.model) else DEADLINE_SECONDS
        self._worker = Worker(home.path / "worker")
        self._asking = asyncio.Lock()
        # By agent, and under "" for all. Not stored: whoever has corrected a key and restarted should not wait.
        self._waits: defaultdict[str, _Wait] = defaultdict(_Wait)
        self._sent_at: float | None = None

    @property
    def enabled(self) -> bool:
        return self.model.provider != "none"

    @property
    def opens_at(self) -> float:
        """When the wait after a fault or a spent budget ends; 0 if there is none."""
        return self._waits_until("")

    def is_open(self, agent: str) -> bool:
        return not (self.opens_at or self._waits_until(agent))

    async def permits(self, project_id: int | None) -> bool:
        """Whether this project's text may go to the chosen model. None stands for the global observations."""
        if project_id is None or catalog.is_local(self.model):
            return True
        return not await is_local_only(self._db.read, self._config, project_id)

    async def ask(
        self,
        system: str,
        user: str,
        schema: Json,
        *,
        project_id: int | None,
        purpose: str,
        route: Route | None = None,
        validate: bool = True,
    ) -> Json:
        """`user` is put inside <observer-request>. Without `validate`, the reply may be any JSON object."""
        if not self.enabled:
            raise Unavailable("No model is chosen. Set model.provider in config.toml, or run `observer install`.")
        if not await self.permits(project_id):
            raise Unavailable("This project is local_only. Only a model on this machine may read it.")
        route = route or Route()
        if self.model.provider == "agent" and not route.agent:
            raise Unavailable("No single agent has seen all of this text, so none is sent it.")
        wait = self._waits[route.agent]
        async with self._asking:
            # A request that always hangs or crashes the server looks like an outage, until a greeting is answered.
            if is_suspect := wait.unanswered >= SUSPECT_AFTER:
                with suppress(BadReply):
                    await self._greet(route)
            call = Call(self.model, system, fence(user), schema, self._deadline, route)
            reply = await self._send(call, purpose, is_suspect=is_suspect)
            wait.unanswered = wait.unanswered + 1 if reply.fault in _UNANSWERED else 0
        if is_suspect and reply.fault in _UNANSWERED:
            raise BadReply(f"The model answers, but not this request: {self._tidy(reply.detail)}.")
        return self._read(reply, route, schema if validate else None)

    async def greet(self, route: Route) -> None:
        """The smallest real call. It holds none of the user's text, and fails as `ask` does."""
        async with self._asking:
            await self._greet(route)

    def delays(self) -> list[Problem]:
        """The call under way, if it is taking long."""
        waited = 0.0 if self._sent_at is None else self._clock() - self._sent_at
        return [remedies.for_delay(self.model, waited, self._deadline)] if waited >= SLOW_SECONDS else []

    async def rest(self) -> None:
        """For when nothing waits for the model. No call would clear the last fault, so it ends with its wait."""
        if self.opens_at or self._asking.locked():
            return
        ended = {remedies.BUDGET, *(remedies.key_of(agent) for agent in ("", *AGENT_COMMANDS) if self.is_open(agent))}
        for problem in await problems.standing(self._db.read):
            if problem.key in ended:
                async with self._db.write() as tx:
                    await problems.clear(tx, problem.key)

    async def spend_today(self) -> Spend:
        return await spend.on(self._db.read, to_day(self._clock()))

    async def use_by_agent(self) -> list[Json]:
        """Today's, for each agent that was called or has to wait."""
        sql, now, found = self._db.read, self._clock(), []
        for agent in AGENT_COMMANDS if self.model.provider == "agent" else ():
            used = await spend.on(sql, to_day(now), self._account(agent))
            until = max(self._waits_until(agent), await self._paused_until(sql, agent))
            if used.calls or until:
                model = await meta.get(sql, f"{_LAST_MODEL}:{agent}") or None
                found.append({"agent": agent, "model": model, **used.to_json(), "waits_until": to_iso(until or None)})
        return found

    async def close(self) -> None:
        await self._worker.close()

    async def _greet(self, route: Route) -> None:
        call = Call(self.model, load_prompt("doctor.md"), fence("Are you there?"), _GREETED, self._deadline, route)
        self._read(await self._send(call, "doctor"), route, call.schema)

    async def _send(self, call: Call, purpose: str, *, is_suspect: bool = False) -> Reply:
        agent, tokens = call.route.agent, count_tokens(call.system + call.user + json.dumps(call.schema))
        if tokens > MAX_REQUEST_TOKENS:
            raise BadReply(f"A request of about {tokens} tokens is too large to send. Shorten the prompt.")
        if not self.is_open(agent):
            raise Unavailable(self._waits["" if self.opens_at else agent].reason)
        reserved = await self._reserve(tokens, purpose, agent)
        self._sent_at = self._clock()
        try:
            reply = await self._worker.run(call)
        finally:
            self._sent_at = None
        async with self._db.write() as tx:
            await spend.add(tx, self._account(agent), purpose, self._charge(reply, reserved), instead_of=reserved)
            if not (is_suspect and reply.fault in _UNANSWERED):
                await self._heed(tx, reply, agent)
        return reply

    def _read(self, reply: Reply, route: Route, schema: Json | None) -> Json:
        if reply.fault is Fault.REPLY:
            raise BadReply(f"The model's reply was unusable: {self._tidy(reply.detail)}.")
        if reply.fault and not reply.text:
            raise Unavailable(self._waits[route.agent].reason, attempted=True)
        return _parse(reply.text, schema)

    async def _reserve(self, tokens: int, purpose: str, agent: str) -> Spend:
        now = self._clock()
        most = 2 * tokens  # hashes and dense code take far more tokens than the estimate
        async with self._db.write() as tx:
            price = catalog.price(self.model) or _price_paid(await spend.on(tx, to_day(now), self._account(agent)))
            reserved = Spend(to_day(now), 1, most, MAX_OUTPUT_TOKENS, price.of(most, MAX_OUTPUT_TOKENS))
            if until := await self._paused_until(tx, agent):
                problem = self._close(agent, remedies.for_fault(self.model, agent, Fault.LIMIT, "", until), until)
            elif cap := self._cap_reached(await spend.on(tx, reserved.day), reserved):
                problem = self._close("", remedies.for_budget(self.model, cap), now + LONGEST_WAIT)
            else:
                await spend.add(tx, self._account(agent), purpose, reserved)
                await problems.clear(tx, remedies.BUDGET)
                return reserved
            await problems.report(tx, problem)
        raise Unavailable(str(problem))

    def _cap_reached(self, today: Spend, reserved: Spend) -> str:
        """The setting that this call could exceed, if any."""
        model = self.model
        if not catalog.price(model) and today.calls >= model.daily_calls:
            return "daily_calls"
        tokens = sum(each.input_tokens + each.output_tokens for each in (today, reserved))
        if model.provider == "agent" and tokens > model.daily_tokens:
            return "daily_tokens"
        return "daily_budget_usd" if today.cost_usd + reserved.cost_usd >= model.daily_budget_usd else ""

    async def _heed(self, tx: Sql, reply: Reply, agent: str) -> None:
        """Notes what the reply says about the provider."""
        wait = self._waits[agent]
        if agent and reply.text:
            await meta.put(tx, f"{_LAST_MODEL}:{agent}", reply.model)
        if reply.fault is None or reply.fault is Fault.REPLY:
            wait.failures = 0
            await problems.clear(tx, remedies.key_of(agent))
            return
        if reply.fault is Fault.LIMIT:
            until = self._clock() + min(reply.wait if reply.wait > 0 else HOUR, LONGEST_PAUSE)
            await meta.put(tx, self._pause_key(agent), until)
        else:
            backoff = min(FIRST_WAIT * 2**wait.failures, LONGEST_WAIT)
            until = self._clock() + max(backoff, min(reply.wait, HOUR))
        wait.failures += 1
        problem = remedies.for_fault(self.model, agent, reply.fault, self._tidy(reply.detail), until)
        await problems.report(tx, self._close(agent, problem, until))

    def _charge(self, reply: Reply, reserved: Spend) -> Spend:
        if reply.fault is Fault.SILENCE:
            return reserved
        if reply.fault in _UNCHARGED and not (reply.text or reply.input_tokens):
            return Spend(reserved.day)
        # Some servers report no usage.
        tokens = (reply.input_tokens or reserved.input_tokens // 2, reply.output_tokens or count_tokens(reply.text))
        return Spend(reserved.day, 1, *tokens, reply.cost_usd or catalog.price(self.model).of(*tokens))

    def _close(self, agent: str, problem: Problem, until: float) -> Problem:
        wait = self._waits[agent]
        wait.since, wait.until, wait.reason = self._clock(), until, str(problem)
        return problem

    def _waits_until(self, agent: str) -> float:
        wait = self._waits[agent]
        return wait.until if wait.since <= self._clock() < wait.until else 0.0

    async def _paused_until(self, sql: Sql, agent: str) -> float:
        now, until = self._clock(), await meta.get(sql, self._pause_key(agent)) or 0.0
        return until if now < until <= now + LONGEST_PAUSE else 0.0  # further ahead only if the clock was set back

    def _tidy(self, detail: str) -> str:
        """Providers echo the key that they refuse."""
        for name, value in os.environ.items():
            if len(value) >= 8 and (name == self.model.api_key_env or name.endswith(("_KEY", "_TOKEN"))):
                detail = detail.replace(value, "[redacted]")
        return " ".join(redact(detail.encode(errors="replace").decode()).split())[:MAX_DETAIL].rstrip(".")

    def _pause_key(self, agent: str) -> str:
        return f"{_PAUSED_UNTIL}:{agent or self.model.provider}"

    def _account(self, agent: str) -> str:
        return f"agent:{agent}" if agent else self.model.name


def _price_paid(today: Spend) -> catalog.Price:
    """For a model whose cost is known only after each call, as through an agent on a key."""
    each = today.cost_usd / max(today.input_tokens + OUTPUT_WEIGHT * today.output_tokens, 1)
    return catalog.Price(each, OUTPUT_WEIGHT * each)


def _parse(text: str, schema: Json | None) -> Json:
    """Local models put their thoughts, a code fence or a sentence around the object."""
    text = text.rpartition("</think>")[2] if text.lstrip().startswith("<think>") else text
    try:
        value, _ = json.JSONDecoder(strict=False).raw_decode(text, text.index("{"))
        # Half a surrogate pair parses, and then cannot be stored.
        reply: Json = json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
    except (ValueError, RecursionError):
        raise BadReply("The model's reply was not complete JSON.") from None
    if schema is not None:
        import jsonschema

        if error := next(jsonschema.Draft202012Validator(schema).iter_errors(reply), None):
            raise BadReply(f"The model's reply does not fit its schema at {error.json_path}.")
    return reply
