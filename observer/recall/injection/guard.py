"""Warns of what went wrong before, from one finished tool call and indexed lookups alone.

It speaks of a dead end only when its failure or its edit comes again, and if an undo or an objection backs it.
It chooses first and leaves out what was told afterwards, so repeating a call never brings the next-best observations.
"""

import asyncio
from collections.abc import MutableMapping, Sequence
from dataclasses import replace

from observer.recall.current_work import is_undone
from observer.recall.injection.causes import explains
from observer.recall.injection.dead_ends import is_dead_end, is_listed_in, still_dropped, vetted
from observer.recall.injection.items import Item, MarkStale, Page, announce, fit
from observer.recall.injection.ledger import Listener
from observer.recall.injection.likeness import is_like
from observer.records import obstacles
from observer.records.error_text import is_same_error
from observer.records.events import Action, Edit, Event, Outcome
from observer.records.filters import Scope
from observer.records.observations import Observation, ObservationType, Source
from observer.store import guard
from observer.store.injections import Form, Occasion
from observer.store.observations import with_folders
from observer.store.sql import Sql

FAILURE_TOKENS = 500
FILE_TOKENS = 300
MAX_ITEMS = 3
CANDIDATES = 12  # for each signature, file or folder
MAX_PATHS = 8  # of one call

_FIX_UNDONE = "That fix has since been undone in this working tree."
_FIX_CHANGED = "The code of that fix has changed since, so it may have been undone."


# Which observations were found to explain which errors. That takes reading their sessions, and failures repeat.
Precedents = MutableMapping[tuple[str, tuple[str, ...], str], bool]


class Guard:
    def __init__(self, sql: Sql, scope: Scope, listener: Listener, check: MarkStale, precedents: Precedents) -> None:
        self._sql, self._scope, self._listener, self._check = sql, scope, listener, check
        self._precedents = precedents

    async def after(self, call: Event) -> Page | None:
        if call.outcome is Outcome.FAILED and call.action in (Action.SHELL, Action.OTHER):
            return await self._failure(call)
        if call.outcome is not Outcome.OK or not call.files:
            return None
        paths = call.files[:MAX_PATHS]
        found = self._news(await guard.guarding(self._sql, self._scope, paths, CANDIDATES))
        if not found:
            return None
        is_edit = bool(call.edits) or call.action is Action.EDIT
        if is_edit and (page := await self._repeated(call, found)):
            return page
        attached = _attached(paths, found)
        if any(item.observation.undone for item in attached):
            found, _ = await self._vet(
                [o for o in found if any(item.observation is o for item in attached)], call.edits
            )
            attached = _attached(paths, found)
        return await self._about(Occasion.EDIT if is_edit else Occasion.READ, attached)

    async def _failure(self, call: Event) -> Page | None:
        seen = obstacles.signatures(call)
        found = seen and self._news(await guard.with_signatures(self._sql, self._scope, seen, CANDIDATES))
        if not found:
            return None
        # Signatures come most specific first. An observation that shares only a vaguer one is about something else.
        signature = next(name for name in seen if any(name in o.signatures for o in found))
        shown = f"{call.input}\n{call.text}"
        found = [o for o in found if signature in o.signatures and is_same_error(signature, o.files, shown)]
        if all(map(self._listener.was_told, found)):
            return None
        found, beside = await self._vet(found)
        reason = f"same error: {signature}"
        fixes = [o for o in found if o.type is ObservationType.BUGFIX]
        others = [o for o in found if o not in fixes and not is_dead_end(o)]
        chosen: list[Observation] = []
        for cause in (*fixes[:MAX_ITEMS], *others[:MAX_ITEMS]):
            if (question := (cause.revision, seen, signature)) not in self._precedents:
                self._precedents[question] = await explains(self._sql, cause, signature, call)
            if self._precedents[question]:
                chosen.append(cause)
                break
        # No edit could have helped against a trap or a flaky test, so what was tried meanwhile is beside the point.
        is_no_bug = any(o.type is ObservationType.DISCOVERY and not o.tried for o in chosen)
        for dead_end in () if is_no_bug else filter(is_dead_end, found):
            if len(chosen) < MAX_ITEMS and not any(is_listed_in(dead_end, o) for o in chosen):
                chosen.append(dead_end)
        untold = await self._check([o for o in chosen if not self._listener.was_told(o)])
        items = [Item(o, reason, remark=await self._state_of_fix(o, beside)) for o in untold]
        where = "" if any(o.project_id is None for o in untold) else " in this project"
        page = fit(Occasion.FAILURE, f"This error was seen before{where}:", items, FAILURE_TOKENS)
        return announce(page, "seen this error before", covering=[*found, *beside])

    async def _repeated(self, call: Event, found: Sequence[Observation]) -> Page | None:
        found, _ = await self._vet([o for o in found if is_like(call.edits, o.undone)], call.edits)
        alike = [o for o in found if is_like(call.edits, o.undone)]
        if not alike:
            return None
        observation = min(alike, key=lambda o: not is_dead_end(o))
        if self._listener.has(observation, Form.POINTER):
            return None
        # An agent that was told of it with the failure gets one line that points back.
        was_told = self._listener.was_told(observation)
        (observation,) = await self._check([observation])
        item = Item(observation, "an edit like one that was undone", Form.POINTER if was_told else Form.WHOLE)
        heading = "This edit is like one that was tried and undone before. Check that the reason no longer holds:"
        page = fit(Occasion.EDIT, heading, [item], FILE_TOKENS)
        if page.items and not was_told:
            page = replace(page, items=[item, replace(item, form=Form.POINTER)])
        return announce(page, "a similar edit was undone before")

    async def _about(self, occasion: Occasion, candidates: Sequence[Item]) -> Page | None:
        reasons = {item.observation.id: item.reason for item in reversed(candidates)}
        observations = list({item.observation.id: item.observation for item in candidates}.values())
        if all(map(self._listener.was_told, observations)):
            return None
        chosen = sorted(await self._check(observations[: 2 * MAX_ITEMS]), key=lambda o: bool(o.stale))[:MAX_ITEMS]
        items = [Item(o, reasons[o.id]) for o in chosen if not self._listener.was_told(o)]
        return announce(fit(occasion, "Known about this part of the project:", items, FILE_TOKENS), "about this code")

    def _news(self, found: Sequence[Observation]) -> list[Observation]:
        return [o for o in found if not self._listener.knows_anyway(o)]

    async def _vet(
        self, found: Sequence[Observation], made: Sequence[Edit] = ()
    ) -> tuple[list[Observation], list[Observation]]:
        """The observations with only their sound attempts, and the dead ends that stand for those attempts."""
        with_attempts = [o for o in found if (o.tried or o.undone) and not is_dead_end(o)]
        beside = await guard.dead_ends_beside(self._sql, with_attempts) if with_attempts else []
        sound = [vetted(o, beside) for o in found]
        return await asyncio.to_thread(still_dropped, sound, beside, self._scope.worktree, made), beside

    async def _state_of_fix(self, observation: Observation, dead_ends: Sequence[Observation]) -> str:
        if observation.type is not ObservationType.BUGFIX:
            return ""
        dropped = {edit for o in (observation, *dead_ends) for edit in o.undone}
        edits = await guard.edits_behind(self._sql, observation)
        fix = [edit for edit in edits if edit.path in observation.files and edit not in dropped]
        if not (observation.stale or observation.unchecked):
            # What it wrote is still there. But lines that it only removed cannot be cited, and may be back.
            writing = {edit.path for edit in fix if edit.added.strip()}
            fix = [edit for edit in fix if edit.path not in writing]
        was_undone = bool(fix) and await asyncio.to_thread(is_undone, fix, self._scope.worktree)
        if was_undone:
            return _FIX_UNDONE
        return _FIX_CHANGED if observation.stale else ""


def _attached(paths: Sequence[str], found: Sequence[Observation]) -> list[Item]:
    """Notes on the folders above these files, and a person's on the files themselves, the nearest first."""
    places = sorted({place for path in paths for place in with_folders(path)}, key=lambda place: (-len(place), place))
    return [
        Item(o, f"attached to {place}")
        for place in places
        for o in found
        if place in o.files and (o.source is Source.USER or place.endswith("/"))
    ]
