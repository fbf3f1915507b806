"""Warns of what went wrong before, from one finished tool call and indexed lookups alone.

It speaks only of dead ends that an undo or the user's objection backs. It chooses first and leaves out what was told
already afterwards, so repeating a call never brings the next-best observations.
"""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import replace

from observer.recall.injection.causes import explains
from observer.recall.injection.dead_ends import is_dead_end, is_listed_in, vetted
from observer.recall.injection.items import Item, MarkStale, Page, announce, fit
from observer.recall.injection.ledger import Listener
from observer.recall.injection.likeness import is_like
from observer.recall.staleness.worktree import read_file
from observer.recall.working_tree import is_undone
from observer.records.events import Action, Event, Outcome
from observer.records.failures import signatures
from observer.records.filters import Scope
from observer.records.observations import Observation, ObservationType
from observer.records.shell import undoes
from observer.store import guard
from observer.store.injections import Form, Occasion
from observer.store.observations import with_folders
from observer.store.sql import Sql

FAILURE_TOKENS = 500
FILE_TOKENS = 300
MAX_ITEMS = 3
CANDIDATES = 12  # for each signature, file or folder
MAX_PATHS = 8  # of one call
NEAR_LINES = 25
MAX_PRECEDENTS = 1000

_RANGE_READ = re.compile(r":(\d{1,9})-(\d{1,9})$")
_RANGE_PRINTED = re.compile(r"\bsed -n ['\"]?(\d{1,9}),(\d{1,9})p['\"]?(?:\s|$)")

_FIX_UNDONE = "That fix has since been undone in this working tree."
_FIX_CHANGED = "The code of that fix has changed since, so it may have been undone."


class Precedents:
    """Which observations were found to explain which errors. That takes reading their sessions, and failures repeat."""

    def __init__(self) -> None:
        self._known: dict[tuple[str, tuple[str, ...], str], bool] = {}

    async def explains(
        self, sql: Sql, observation: Observation, seen: tuple[str, ...], signature: str, output: str
    ) -> bool:
        key = observation.revision, seen, signature
        if key not in self._known:
            verdict = await explains(sql, observation, signature, output)
            if len(self._known) >= MAX_PRECEDENTS:
                self._known.clear()
            self._known[key] = verdict
        return self._known[key]


class Guard:
    def __init__(self, sql: Sql, scope: Scope, listener: Listener, check: MarkStale, precedents: Precedents) -> None:
        self._sql, self._scope, self._listener, self._check = sql, scope, listener, check
        self._precedents = precedents

    async def after(self, call: Event) -> Page | None:
        if call.outcome is Outcome.FAILED and call.action in (Action.SHELL, Action.OTHER):
            return await self._failure(call.text)
        if call.outcome is not Outcome.OK or not call.files:
            return None
        paths = call.files[:MAX_PATHS]
        found = self._news(await guard.guarding(self._sql, self._scope, paths, CANDIDATES))
        if not found:
            return None
        found, _ = await self._vet(found)
        if call.edits or call.action is Action.EDIT:
            return await self._repeated(call, found) or await self._about(Occasion.EDIT, _in_folders(paths, found))
        if call.action is Action.SHELL and undoes(call.input) is not None:
            return None
        in_files = _in_files(paths, found)
        if in_files and len(paths) == 1 and (shown := _lines_shown(call)):
            in_files = await asyncio.to_thread(_near, in_files, paths[0], shown, self._scope.worktree)
        return await self._about(Occasion.READ, [*in_files, *_in_folders(paths, found)])

    async def _failure(self, output: str) -> Page | None:
        seen = signatures(output)
        found = seen and self._news(await guard.with_signatures(self._sql, self._scope, seen, CANDIDATES))
        if not found:
            return None
        # Signatures come most specific first. An observation that shares only a vaguer one is about something else.
        signature = next(name for name in seen if any(name in o.signatures for o in found))
        found = [o for o in found if signature in o.signatures]
        if all(map(self._listener.was_told, found)):
            return None
        found, beside = await self._vet(found)
        reason = f"same error: {signature}"
        fixes = [o for o in found if o.type is ObservationType.BUGFIX]
        others = [o for o in found if o not in fixes and not is_dead_end(o)]
        chosen: list[Observation] = []
        for cause in (*fixes[:MAX_ITEMS], *others[:MAX_ITEMS]):
            if not chosen and await self._precedents.explains(self._sql, cause, seen, signature, output):
                chosen.append(cause)
        for dead_end in filter(is_dead_end, found):
            if len(chosen) < MAX_ITEMS and not any(is_listed_in(dead_end, o) for o in chosen):
                chosen.append(dead_end)
        untold = await self._check([o for o in chosen if not self._listener.was_told(o)])
        items = [Item(o, reason, remark=await self._state_of_fix(o, beside)) for o in untold]
        where = "" if any(o.project_id is None for o in untold) else " in this project"
        page = fit(Occasion.FAILURE, f"This error was seen before{where}:", items, FAILURE_TOKENS)
        return announce(page, "seen this error before", covering=[*found, *beside])

    async def _repeated(self, call: Event, found: Sequence[Observation]) -> Page | None:
        alike = [o for o in found if is_like(call.edits, o.undone)]
        if not alike:
            return None
        observation = min(alike, key=lambda o: not is_dead_end(o))
        if self._listener.has(observation, Form.POINTER):
            return None
        # Agents read a file before they edit it, so most have been told by now. They get one line that points back.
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
        only_dead_ends = all(is_dead_end(item.observation) for item in items)
        heading = "Tried here before, and dropped:" if only_dead_ends else "Known about this part of the project:"
        return announce(fit(occasion, heading, items, FILE_TOKENS), "about this code")

    def _news(self, found: Sequence[Observation]) -> list[Observation]:
        return [o for o in found if not self._listener.knows_anyway(o)]

    async def _vet(self, found: Sequence[Observation]) -> tuple[list[Observation], list[Observation]]:
        """The observations with only their sound attempts, and the dead ends that stand for those attempts."""
        with_attempts = [o for o in found if (o.tried or o.undone) and not is_dead_end(o)]
        beside = await guard.dead_ends_beside(self._sql, with_attempts) if with_attempts else []
        return [vetted(o, beside) for o in found], beside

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


def _in_files(paths: Sequence[str], found: Sequence[Observation]) -> list[Item]:
    """The dead ends that were tried in these files, and fixes whose attempts here have no record of their own."""
    items = []
    recorded = {edit for o in found if is_dead_end(o) for edit in o.undone}
    for o in found:
        if is_dead_end(o):
            tried_in = {edit.path for edit in o.undone} or set(o.files)
        else:
            tried_in = {edit.path for edit in o.undone if o.tried and edit not in recorded}
        if path := next((path for path in paths if path in tried_in), None):
            items.append(Item(o, f"a dead end in {path}"))
    return items


def _lines_shown(call: Event) -> range | None:
    """None if it is the whole file, or not known."""
    found = (_RANGE_READ if call.action is Action.READ else _RANGE_PRINTED).findall(call.input)
    return range(min(int(first) for first, _ in found), max(int(last) for _, last in found) + 1) if found else None


def _near(items: Sequence[Item], path: str, shown: range, worktree: str) -> list[Item]:
    """Whoever reads one function of a long file is not helped by what was tried in another."""
    near = range(shown.start - NEAR_LINES, shown.stop + NEAR_LINES)
    text = read_file(worktree, path) or ""
    kept = []
    for item in items:
        o = item.observation
        today = [text.find(citation.lines) for citation in o.citations if citation.path == path and citation.lines]
        lines = [text.count("\n", 0, at) + 1 for at in today if at >= 0]
        lines = lines or [edit.line for edit in o.undone if edit.path == path and edit.line and not edit.whole_file]
        if not lines or any(line in near for line in lines):
            kept.append(item)
    return kept


def _in_folders(paths: Sequence[str], found: Sequence[Observation]) -> list[Item]:
    """The observations of the nearest folder come first."""
    folders = sorted({folder for path in paths for folder in with_folders(path)[1:]}, key=lambda f: (-len(f), f))
    return [Item(o, f"attached to {folder}") for folder in folders for o in found if folder in o.files]
