"""A project's handbook: the commands that work, the traps with their ways round, and the user's standing rules.

It is put together each time that it is asked for, so it is never behind a correction, a review or a forgetting.
"""

import asyncio
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from observer.recall import told
from observer.recall.injection.items import MarkStale, headline
from observer.recall.staleness.worktree import read_file
from observer.records import traps
from observer.records.check_runs import CheckRun, Purpose
from observer.records.checks import check_key
from observer.records.codec import Json
from observer.records.filters import Scope
from observer.records.observations import Observation, ObservationType, Source
from observer.records.terms import terms
from observer.records.times import to_iso
from observer.store import guard, handbook
from observer.store.handbook import Command
from observer.store.sql import Sql

RECENT_SESSIONS = 30
RECURS = 2  # sessions
MAX_RULES = 12
MAX_TRAPS = 8
MAX_DISCOVERIES = 80
MAX_INSTRUCTIONS = 100_000  # characters
SAME_TERMS = 0.8  # a line of the instructions says a rule if it has this much of its terms

RULES = "The user's standing preferences and notes:"
PINNED = "Pinned lessons:"
COMMANDS = "Commands that passed here lately:"
TRAPS = "Known traps:"

_SELECTION = re.compile(
    r" (?:-run|-k|-t|-g|--grep|--filter|--tests|-only-testing)\b| [\w./-]*(?:\w/[\w.]|::|\.test\.|\.py\b)"
)
_SELECTS_NOTHING = re.compile(r" (?:-o|-project|-workspace|-derivedDataPath|--manifest-path|--config)[ =]\S+")
_OWN_FILES = {"claude-code": ("CLAUDE.md", ".claude/CLAUDE.md"), "gemini": ("GEMINI.md",)}


class Trap(NamedTuple):
    observation: Observation
    sessions: int  # that met it

    @property
    def line(self) -> str:
        return headline(self.observation) + (f" [met in {self.sessions} sessions]" if self.sessions > 1 else "")


@dataclass(frozen=True, slots=True)
class Handbook:
    rules: Sequence[Observation] = ()
    pinned: Sequence[Observation] = ()
    commands: Sequence[Command] = ()
    traps: Sequence[Trap] = ()

    @property
    def command_lines(self) -> list[str]:
        return [f"{c.purpose}: `{c.text}`{f' in {c.folder}/' if c.folder else ''}" for c in self.commands]

    @property
    def text(self) -> str:
        parts = {
            RULES: list(map(headline, self.rules)),
            PINNED: list(map(headline, self.pinned)),
            COMMANDS: self.command_lines,
            TRAPS: [trap.line for trap in self.traps],
        }
        return "\n\n".join("\n".join([heading, *lines]) for heading, lines in parts.items() if lines)

    def to_json(self) -> Json:
        return {
            "text": self.text,
            "rules": [o.to_json() for o in self.rules],
            "pinned": [o.to_json() for o in self.pinned],
            "commands": [
                {
                    "purpose": c.purpose.lower(),
                    "command": c.text,
                    "folder": c.folder or None,
                    "sessions": c.sessions,
                    "passed_at": to_iso(c.at),
                }
                for c in self.commands
            ],
            "traps": [trap.observation.to_json() | {"met": trap.sessions} for trap in self.traps],
        }


async def compose(sql: Sql, scope: Scope, check: MarkStale, agent: str = "") -> Handbook:
    """Without what that agent reads in the repository's instructions; or with none named, what any agent does."""
    project = scope.project_id or 0
    standing, ran, said = await asyncio.gather(
        guard.standing(sql, scope, MAX_RULES),
        handbook.commands(sql, project, RECENT_SESSIONS),
        asyncio.to_thread(_instructions, scope.worktree, agent),
    )
    standing = [o for o in told.observations(standing) if o.pinned or not _is_said(o.title, said)]
    met = [t for t in await _traps(sql, project, ran) if not _is_said(t.observation.title, said)]
    met = [trap for trap in met if trap.observation not in standing][:MAX_TRAPS]
    checked = {o.id: o for o in await check([*standing, *(trap.observation for trap in met)])}
    standing = sorted(
        (checked[o.id] for o in standing),
        key=lambda o: (bool(o.stale), o.type is not ObservationType.PREFERENCE, o.source is not Source.USER),
    )
    return Handbook(
        rules=[o for o in standing if not o.pinned],
        pinned=[o for o in standing if o.pinned],
        commands=[c for c in _usual(ran, scope.worktree) if not _names(said, c.text)],
        traps=[trap for trap in met if not checked[trap.observation.id].stale],
    )


def _usual(ran: Sequence[Command], worktree: str) -> list[Command]:
    """For each purpose, the command that passed in most sessions. A run of a few tests never stands in for them all."""
    working = [
        c
        for c in ran
        if c.passed and c.sessions >= RECURS and not _is_narrow(c)
        if not c.folder or os.path.isdir(os.path.join(worktree, c.folder))
    ]
    best = {c.purpose: c for c in sorted(working, key=lambda c: (c.sessions, c.at))}
    return [best[purpose] for purpose in Purpose if purpose in best]


def _is_narrow(command: Command) -> bool:
    return bool(_SELECTION.search(_SELECTS_NOTHING.sub("", check_key(command.text) or command.text)))


async def _traps(sql: Sql, project: int, ran: Sequence[Command]) -> list[Trap]:
    """One answer for each, those that most sessions met first. One that was met once is kept only while recent."""
    found = told.observations(await handbook.discoveries(sql, project, MAX_DISCOVERIES))
    found = [o for o in found if not traps.was_failing(o)]
    if not found:
        return []
    groups = traps.grouped(found)
    answers = list(map(traps.current, groups))
    since, again, corrected, runs = await asyncio.gather(
        handbook.began(sql, project, RECENT_SESSIONS),
        handbook.last_merged(sql, (o.uid for o in found)),
        handbook.last_corrected(sql, project, (name for o in answers for name in o.signatures[:1])),
        handbook.runs_among(sql, project, (uid for o in answers for uid in o.evidence[:2])),
    )
    met = []
    for group, answer in zip(groups, answers, strict=True):
        sessions = len({session for o in group for session in (o.session, *o.other_sessions)})
        last = max(again.get(o.uid, o.valid_from) for o in group)
        if any(last < corrected.get(name, 0) for name in answer.signatures[:1]):
            continue  # a twin of one that was corrected
        is_wanted = sessions >= RECURS or (traps.is_trap(answer) and last >= since)
        if is_wanted and not _is_over(answer, [run for run in runs if run.event_uid in answer.evidence], ran, last):
            met.append((sessions, last, answer))
    return [Trap(answer, sessions) for sessions, _, answer in sorted(met, key=lambda each: each[:2], reverse=True)]


def _is_over(trap: Observation, own: Sequence[CheckRun], ran: Sequence[Command], last_met: float) -> bool:
    """Whether the way round has since failed with the same error, or what failed now passes without it."""
    failed, worked = ({(run.folder, run.command) for run in own if run.passed == passed} for passed in (False, True))
    last_met = max([last_met, *(run.at for run in own)])
    for command in ran:
        key = (command.folder, command.text)
        if command.at > last_met and key in worked - failed and command.error in trap.signatures:
            return True
        # Each agent has its own sandbox.
        if command.at > last_met and key in failed - worked and command.passed and command.agent == trap.agent:
            return bool(worked)
    return False


def _instructions(worktree: str, agent: str) -> str:
    """What the agent reads in the repository by itself. Claude Code and Gemini read AGENTS.md only if led there."""

    def read(names: Sequence[str]) -> str:
        return "\n".join((read_file(worktree, name) or "")[:MAX_INSTRUCTIONS] for name in names if worktree)

    own = read(_OWN_FILES.get(agent, ()) if agent else [name for names in _OWN_FILES.values() for name in names])
    return own if agent in _OWN_FILES and "AGENTS.md" not in own else f"{own}\n{read(['AGENTS.md'])}"


def _names(instructions: str, command: str) -> bool:
    return bool(re.search(rf"{re.escape(command)}(?![\w:/-])", instructions))


def _is_said(title: str, instructions: str) -> bool:
    wanted = set(terms(title))
    clue = max(re.findall(r"\w+", title.lower()), key=len, default="")[:6]  # spares reading the terms of every line
    lines = (line for line in instructions.lower().splitlines() if clue in line)
    return len(wanted) > 1 and any(
        len(wanted.intersection(terms(line))) >= SAME_TERMS * len(wanted) and _denies(line) == _denies(title)
        for line in lines
    )


def _denies(text: str) -> bool:
    return bool(re.search(r"\b(?:never|not|no|avoid)\b|n['’]t\b", text, re.IGNORECASE))
