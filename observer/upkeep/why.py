"""Blame for reasons: the commits and lessons behind a line, a symbol or a file. It needs no commit to be stored."""

import asyncio
import os
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from observer.capture import history
from observer.capture.restrictions import Restrictions
from observer.capture.scope import locate
from observer.distill import commits
from observer.recall import blame, related
from observer.recall.blame import Origin
from observer.recall.staleness import citations, lines
from observer.recall.staleness.worktree import OutOfTime, Worktree
from observer.records.filters import Filters, Scope
from observer.records.observations import GIT, Observation, ObservationType, without_retold
from observer.records.problems import UsageError
from observer.records.wording import counted
from observer.store import events, observations
from observer.store.config import Config
from observer.store.sql import Sql
from observer.upkeep import notes

SECONDS = 10  # a person is waiting, not a hook
MAX_OBSERVATIONS = 200
MAX_NAMES = 10
MAX_COMMITS = 50  # of a file
MAX_WRITERS = 3  # of several lines, and before a line's last change
NEARBY = 2  # lines

_FIRST = (ObservationType.DECISION, ObservationType.BUGFIX, ObservationType.DEAD_END)


class Answer(NamedTuple):
    place: str
    reasons: list[Observation]  # the most telling first; a commit that is not stored has the id 0
    note: str = ""  # what is missing, and why
    code: str = ""  # what was asked about, to choose from long reasons
    turns: Mapping[str, int | None] = {}  # by uid, the place to read a reason's session at


class Why:
    def __init__(self, sql: Sql, config: Config, scope: Scope) -> None:
        self._sql, self._config, self._scope = sql, config, scope
        self._root = scope.worktree
        self._place = locate(scope.worktree)
        self._tree = Worktree(scope.worktree, SECONDS)
        self._cut_off = history.cut_off(self._place)

    async def answer(self, asked: str) -> Answer:
        """For FILE, FILE:LINE, FILE:FIRST-LAST, a folder or a symbol. Paths are absolute or repo-relative."""
        if not self._root:
            raise UsageError("`why` reads one project's code. Name its folder with `project`.")
        if not asked.strip():
            raise UsageError("Say what to explain: `at` is FILE:LINE, a file, a folder or a symbol.")
        typed, first, last = notes.split_place(asked.strip())
        path = notes.repo_path(typed, self._root)
        restrictions = await Restrictions.load(self._sql, self._config)
        if restrictions.excludes(os.path.join(self._root, path)):
            return Answer(asked, [], "It is excluded from observer.")
        if first is not None:
            answer = await self._of_lines(path, first, last or first)
        else:
            answer = await self._of_file(path)
            if not (answer.reasons or "/" in typed or os.path.exists(self._tree.root / path)):
                answer = await self._of_symbol(typed, restrictions)
        reasons = await asyncio.to_thread(citations.check, answer.reasons, self._root, SECONDS)
        shown = [reason for reason in reasons[:MAX_NAMES] if reason.evidence]
        turns = {o.uid: await events.place_of(self._sql, o.project_id, o.evidence[-1]) for o in shown}
        return answer._replace(reasons=reasons, turns=turns)

    async def _of_file(self, path: str) -> Answer:
        names = [path, *await asyncio.to_thread(self._earlier_names, path)][:MAX_NAMES]
        logged = await self._commits("--no-merges", f"-{MAX_COMMITS}", "--", *filter(None, names))
        explained = [commit for commit in logged if commits.is_explained(commit) and not commit.closure]
        lessons = [_with_commit(lesson, explained) for lesson in await self._lessons(names)]
        return Answer(
            path or ".", _ordered(without_retold([*await self._with_dead_ends(lessons), *explained])), code=path
        )

    async def _of_symbol(self, symbol: str, restrictions: Restrictions) -> Answer:
        places = await asyncio.to_thread(blame.definitions, self._root, symbol) if self._place.git else []
        places = [place for place in places if not restrictions.excludes(os.path.join(self._root, place[0]))]
        ids = [number for each in await related.mentioning(self._sql, self._scope, [symbol]) for number in each]
        naming = _ordered(o for o in await observations.get(self._sql, self._scope, ids) if symbol in o.text)
        text = self._tree.text(places[0][0]) if places else None
        if not text:
            return Answer(symbol, naming, "No file or symbol here has that name.", symbol)
        (path, first), *others = places
        found = await self._of_lines(path, first, blame.end_of_block(text.split("\n"), first))
        reasons = sorted(
            _once([*found.reasons, *naming]), key=lambda o: o.origin == GIT and not commits.is_explained(o)
        )
        also = ", ".join(f"{path}:{line}" for path, line in others[:MAX_WRITERS])
        note = f"{'' if naming else found.note} {also and f'Also at {also}.'}".strip()
        return Answer(f"{symbol} ({found.place})", reasons, note, symbol)

    async def _of_lines(self, path: str, first: int, last: int) -> Answer:
        text = self._tree.text(path)
        if text is None:
            raise UsageError(f"{path or '.'} is no text file of this project. Give FILE:LINE, a file or a symbol.")
        count = text.removesuffix("\n").count("\n") + 1
        if not 1 <= first <= min(last, count):
            raise UsageError(f"{path} has lines 1 to {count}. Give one of them, or FILE:FIRST-LAST.")
        last = min(last, count)
        blamed = await asyncio.to_thread(blame.blame, self._root, path, first, last) if self._place.git else []
        known = [origin for origin in blamed if origin.commit.strip("0") and origin.commit not in self._cut_off]
        written = _once([commit for origin in _chief(known) for commit in await self._writers(origin)])

        names = list(dict.fromkeys([path, *(origin.path for origin in known)]))
        of_file = await self._lessons(names)
        lessons = _ordered(lesson for lesson in of_file if _cites(lesson, names, text, first, last))
        for commit in written:
            behind = await related.same_work(self._sql, self._scope, commit)
            lessons += [lesson for lesson in behind if lesson.retells(commit) or (lesson.tried and lesson in of_file)]
        reasons = [*written[:1], *await self._with_dead_ends(lessons), *written[1:]]

        if any(reason.origin != GIT or commits.is_explained(reason) for reason in reasons):
            note = ""
        elif any(origin.commit in self._cut_off for origin in blamed):
            note = "It is older than this shallow clone. `git fetch --unshallow` brings the history."
        elif not known:
            note = "No reason is known, and git has no commit for it here."
        else:
            note = "No reason is known."
        if note and of_file:
            note += f" The rest of the file has {counted(len(of_file), 'lesson')}: ask for {path}."
        code = "\n".join(text.split("\n")[max(first - 1 - NEARBY, 0) : min(last, first + NEARBY) + NEARBY])
        return Answer(f"{path}:{first}" + (f"-{last}" if last > first else ""), _once(reasons), note, code)

    async def _writers(self, origin: Origin) -> list[Observation]:
        """Back to the first that explains itself."""
        trail = blame.writers(self._root, origin)
        found: list[Observation] = []
        while len(found) < MAX_WRITERS and (step := await asyncio.to_thread(next, trail, None)):
            if not (read := await self._commits("-1", step.commit, "--")):
                break
            found.append(await related.with_session(self._sql, self._scope, read[0], step.text.strip()))
            if commits.is_explained(read[0]):
                return [found[0], found[-1]]
        return found[:1]

    async def _commits(self, *arguments: str) -> list[Observation]:
        logged = await asyncio.to_thread(history.log, self._place, *arguments) if self._place.git else []
        logged = [commit for commit in logged if commit.hash not in self._cut_off]
        return await commits.observed(self._sql, self._config, self._place, self._scope.project_id, logged)

    async def _lessons(self, names: Iterable[str]) -> list[Observation]:
        own, found = Scope(project_id=self._scope.project_id), []
        for name in names:
            found += await observations.by_time(self._sql, own, Filters(file=name, commits=False), MAX_OBSERVATIONS)
        return _once(found)

    async def _with_dead_ends(self, lessons: list[Observation]) -> list[Observation]:
        """What failed before a fix was often tried in other files."""
        dead_ends = [
            other
            for fix in lessons
            if fix.session and fix.project_id and fix.signatures
            for other in await observations.of_session(self._sql, fix.project_id, fix.session)
            if other.type is ObservationType.DEAD_END and not (other.closure or other.held)
            if not set(other.signatures).isdisjoint(fix.signatures)
        ]
        return _once([*lessons, *dead_ends])

    def _earlier_names(self, path: str) -> list[str]:
        with suppress(OutOfTime):
            return self._tree.earlier_names(path)
        return []


def _chief(blamed: list[Origin]) -> list[Origin]:
    """The longest line of each commit that wrote much: first that of the first line, which names what follows."""
    shares = Counter(origin.commit for origin in blamed)
    chosen = sorted(shares, key=lambda commit: (commit != blamed[0].commit, -shares[commit]))[:MAX_WRITERS]
    return [max((o for o in blamed if o.commit == commit), key=lambda o: lines.weight(o.text)) for commit in chosen]


def _cites(observation: Observation, names: list[str], text: str, first: int, last: int) -> bool:
    return any(
        start - NEARBY <= last and first <= end + NEARBY
        for citation in observation.citations
        if citation.path in names
        for start, end in lines.find(citation.lines or citation.dependency, text)
    )


def _with_commit(lesson: Observation, among: list[Observation]) -> Observation:
    return next((replace(lesson, commit=commit.commit) for commit in among if lesson.retells(commit)), lesson)


def _once(found: Iterable[Observation]) -> list[Observation]:
    first: dict[str, Observation] = {}
    for observation in found:
        first.setdefault(observation.uid, observation)
    return list(first.values())


def _ordered(found: Iterable[Observation]) -> list[Observation]:
    """Reasons before plain changes, and newest first."""
    return sorted(_once(found), key=lambda o: (_FIRST.index(o.type) if o.type in _FIRST else 3, -o.valid_from))
