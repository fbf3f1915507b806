"""Decides what an agent is given unasked: a briefing, observations for a prompt, the guard's warnings and the nudge.

A preview is made by the same code as the real thing, and records nothing. No answer waits for a write.
"""

import logging
import time
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial

from cachetools import LRUCache

from observer.distill.llm.prompts import load_prompt
from observer.recall.handover.finding import Handovers
from observer.recall.injection import handbook, notices
from observer.recall.injection.briefing import brief
from observer.recall.injection.guard import Guard, Precedents
from observer.recall.injection.items import MarkStale, Page
from observer.recall.injection.ledger import Ledger, Listener
from observer.recall.injection.nudge import Nudger
from observer.recall.injection.prompt import for_prompt
from observer.recall.render import OPENING, clip, quote
from observer.recall.search.finder import Finder
from observer.recall.search.hits import Check, mark_stale
from observer.records import public
from observer.records.codec import Json
from observer.records.filters import Scope
from observer.records.hooks import HookEvent, Moment
from observer.records.observations import Observation
from observer.records.problems import ObserverError
from observer.records.times import DAY
from observer.records.tokens import count_tokens
from observer.store import injections, observations
from observer.store.config import Config
from observer.store.database import Database
from observer.store.injections import Entry, Form, Injection, Nudge, Occasion, Recipient
from observer.store.sql import Sql

FETCH_SECONDS = DAY  # a later fetch is not put down to an injection
SETTLE_SECONDS = 1.0
MAX_PRECEDENTS = 1000

# The nudge holds nothing that was remembered, so it is not marked as data.
_OWN_WORDS = '<observer-memory note="A request from observer.">'

HasLeft = Callable[[], Awaitable[bool]]

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Context:
    """`text` is for the agent, and `notice` is one line for the user."""

    text: str = ""
    observations: tuple[Observation, ...] = ()
    notice: str = ""
    reasons: Mapping[int, str] = field(default_factory=dict)  # why each observation was chosen, by id
    given: Injection | None = None  # where and when, unless it is a preview

    def to_json(self) -> Json:
        given = self.given
        fetched = {entry.observation_id for entry in given.entries if entry.fetched_at} if given else set()
        return public.of(
            public.Context,
            self,
            observations=[
                {**o.to_json(), "reason": self.reasons.get(o.id, ""), "fetched": o.id in fetched}
                for o in self.observations
            ],
            tokens=count_tokens(self.text),
            given=given and public.of(public.Given, given.recipient, at=given.at, occasion=given.occasion),
        )


class Recall:
    def __init__(self, db: Database, finder: Finder, config: Config, *, check: Check | None = None) -> None:
        """`check` marks what is stale."""
        self.config = config
        self._db, self._finder, self._check = db, finder, check
        self._ledger = Ledger(db)
        self._nudger = Nudger()
        self._precedents: Precedents = LRUCache(MAX_PRECEDENTS)
        self._reminders = notices.Reminders(db.read, self._ledger, config)

    async def close(self) -> None:
        """Finishes recording. Call it before the database closes."""
        await self._ledger.close(SETTLE_SECONDS)

    async def answer(self, hook: HookEvent, scope: Scope, has_left: HasLeft | None = None) -> Context:
        """For every hook event, with its prompt and call cleaned and its paths made relative.

        An answer that comes after its hook `has_left` does not count as given, so the next hook can bring it.
        """
        recipient = Recipient(hook.session, hook.agent, hook.subagent)
        nudge = self._nudger.follow(recipient, hook.call) if hook.call else None
        if not hook.can_inject and not hook.context_lost:
            return Context()
        async with self._ledger.listener(recipient, lost=hook.context_lost) as listener:
            page = await self._page(hook, scope, listener, nudge) if hook.can_inject else None
            if page is None or not page.lines:
                return Context(notice=page.notice if page else "")
            if has_left and await has_left():
                return Context()
            context = _context(page)
            injection = Injection(
                scope=scope,
                recipient=recipient,
                occasion=page.occasion,
                at=time.time(),
                text=context.text,
                notice=context.notice,
                tokens=count_tokens(context.text),
                entries=tuple(Entry(item.observation.id, item.form, item.reason) for item in page.items),
                session_rows=tuple(session.row for session in page.sessions),
                nudge=page.nudge,
            )
            self._ledger.record(listener, injection)
            return replace(context, given=injection)

    async def briefing(self, scope: Scope) -> Context:
        """What a new session would get."""
        page = await self._briefing(scope, Listener(Recipient("", "")), await notices.trouble(self._db.read))
        return _context(replace(page, notice=await notices.untrusted(self._db.read, scope) or page.notice))

    async def handbook(self, scope: Scope) -> handbook.Handbook:
        return await handbook.compose(self._db.read, scope, self._checker(scope))

    async def for_prompt(self, scope: Scope, prompt: str) -> Context:
        """What this prompt would bring in a context that has been told nothing yet."""
        return _context(await self._for_prompt(scope, Listener(Recipient("", "")), prompt))

    async def last(self, scope: Scope) -> Context:
        """The text as it was given, and its observations as they are now."""
        return next(iter(await self.recent(scope, 1)), Context())

    async def recent(self, scope: Scope, limit: int) -> list[Context]:
        """What agents were given, newest first."""
        await self._ledger.settle(SETTLE_SECONDS)
        contexts = []
        for injection in await injections.newest(self._db.read, scope, limit):
            reasons = {e.observation_id: e.reason for e in injection.entries if e.form is not Form.COVERED}
            found = await observations.get(self._db.read, scope, reasons)
            contexts.append(Context(injection.text, tuple(found), injection.notice, reasons, injection))
        return contexts

    async def fetched(self, scope: Scope, ids: Iterable[int]) -> None:
        """An agent asked for these whole records. That counts as use, and as an answer to their latest injection."""
        wanted, now = list(ids), time.time()

        async def record(tx: Sql) -> None:
            own = [o.id for o in await observations.get(tx, scope, wanted)]
            await observations.record_use(tx, own)
            await injections.mark_fetched(tx, scope, own, now - FETCH_SECONDS, now)

        if wanted:
            self._ledger.write(record)

    async def _page(self, hook: HookEvent, scope: Scope, listener: Listener, nudge: Nudge | None) -> Page | None:
        if hook.moment is Moment.SUBAGENT_START or (hook.moment is Moment.SESSION_START and hook.subagent):
            return await self._briefing(scope, listener, "")
        if hook.moment is Moment.SESSION_START:
            return await self._session_start(hook, scope, listener)
        if hook.moment is Moment.PROMPT:
            return await self._for_prompt(scope, listener, hook.prompt)
        if hook.call is None or not self.config.recall.guard:
            return None
        if nudge and self._may_ask(hook, scope):
            return Page(Occasion.NUDGE, [self._wording("nudge.md")], nudge=nudge)
        guard = Guard(self._db.read, scope, listener, self._checker(scope), self._precedents)
        return await guard.after(hook.call)

    def _may_ask(self, hook: HookEvent, scope: Scope) -> bool:
        from observer.agents.settings.permission import may_remember  # slow to load, and a nudge is rare

        return not hook.planning and may_remember(self._db.home, hook.agent, scope.worktree)

    async def _session_start(self, hook: HookEvent, scope: Scope, listener: Listener) -> Page:
        trouble = await notices.trouble(self._db.read)
        page = await self._briefing(scope, listener, trouble, pass_on=not hook.can_notify, only_news=hook.resumed)
        if not (trouble or hook.context_lost) and (waiting := await notices.untrusted(self._db.read, scope)):
            return replace(page, notice=waiting)
        # The mention is used up by asking for it, so it is only asked for where the user will see it.
        if hook.can_notify and not trouble and not hook.context_lost:
            return replace(page, notice=await self._reminders.take(scope) or page.notice)
        return page

    async def _briefing(
        self,
        scope: Scope,
        listener: Listener,
        trouble: str,
        *,
        pass_on: bool = False,
        only_news: bool = False,
    ) -> Page:
        for_user = [f"A notice that the user cannot see, to pass on once: {trouble}"] if trouble and pass_on else []
        page = Page(Occasion.BRIEFING)
        if self.config.recall.briefing:
            deeper = self._wording("briefing.md")
            page = await brief(
                self._db.read,
                scope,
                listener,
                self._checker(scope),
                closing=[deeper, *for_user],
                only_news=only_news,
            )
            if page.lines:
                page = replace(page, lines=[*page.lines, deeper])
        return replace(page, lines=[*page.lines, *for_user], notice=trouble or page.notice)

    async def _for_prompt(self, scope: Scope, listener: Listener, prompt: str) -> Page:
        if not self.config.recall.prompts or not prompt.strip():
            return Page(Occasion.PROMPT)
        if page := await Handovers(self._db.read, self.config, scope).for_prompt(listener, prompt):
            return page
        return await for_prompt(self._db.read, self._finder, scope, listener, self._checker(scope), prompt)

    def _checker(self, scope: Scope) -> MarkStale:
        return partial(mark_stale, self._check, scope)

    def _wording(self, name: str) -> str:
        try:
            text = load_prompt(name, self._db.home)
        except ObserverError as error:
            log.warning("%s", error)
            text = load_prompt(name)
        return clip(text, 500)


def _context(page: Page) -> Context:
    shown = [item for item in page.items if item.form is not Form.COVERED]
    text = quote("\n".join(page.lines)) if page.lines else ""
    return Context(
        text.replace(OPENING, _OWN_WORDS, 1) if page.nudge else text,
        tuple({item.observation.id: item.observation for item in shown}.values()),
        page.notice,
        {item.observation.id: item.reason for item in shown},
    )
