"""Picks out of a shell call the commands that build, test or lint, in a form that is safe to pass on.

Only known tools and tasks count, written in plain words: nothing is expanded, redirected or redacted.
"""

import re
from collections.abc import Callable
from enum import StrEnum
from itertools import pairwise
from typing import NamedTuple

from observer.records import failures
from observer.records.command_line import Step, steps
from observer.records.events import Action, Event, Outcome

MAX_COMMAND = 160


class Purpose(StrEnum):
    BUILD = "Build"
    TEST = "Test"
    LINT = "Lint"
    TYPES = "Types"
    CHECK = "Check"


class CheckRun(NamedTuple):
    event_uid: str
    purpose: Purpose
    folder: str
    command: str
    at: float
    passed: bool
    error: str


_NAMES = {
    Purpose.TYPES: r"tsc|vue-tsc|mypy|pyright|phpstan|type-?check|check-types",
    Purpose.TEST: r"tests?|pytest|unittest|jest|vitest|mocha|nextest|gotestsum|rspec|phpunit|ctest|bats|tox|nox",
    Purpose.LINT: r"lint|vet|clippy|ruff|flake8|pylint|eslint|biome|oxlint|golangci-lint|staticcheck|rubocop",
    Purpose.BUILD: r"build|compile",
    Purpose.CHECK: r"check|verify",
}
_RUNS_TASKS = re.compile(
    r"go|cargo|npm|pnpm|yarn|bun|deno|dotnet|swift|mix|zig|flutter|mise|make|just|task|rake|mvnw?|gradlew?|sbt|bazel"
    r"|cmake|turbo|nx|vite|next|playwright|python[\d.]*|node|bash|sh"
)
_BEFORE_TASK = re.compile(r"-.*|\d+|run|manage\.py")
_TAKES_VALUE = {"-B", "-C", "-c", "-f", "--cwd", "--dir", "--prefix"}
_JOINS = re.compile(r"&&|[;\n]")
_OUTPUT = re.compile(r"\s+2>&1|\s*\|(?!\|).*")
_LETTER = r"[\w@+=:,./ -]"
_PLAIN = re.compile(rf"""(?:{_LETTER}|'{_LETTER}+'|"{_LETTER}+")+""", re.ASCII)
# These destroy, rewrite or publish something, or never end.
_UNSAFE = re.compile(
    r"(?<![a-z])(?:sudo|rm|clean\w*|clobber|purge|prune|drop\w*|delete|destroy|reset|wipe|flush|truncate|force|fix|write"
    r"|format|update\w*|bless|deploy|publish|release|push|install|migrate|prod\w*|live|watch\w*|basetemp|u)(?![a-z])",
    re.IGNORECASE,
)
_CHANGES_SHELL = {"export", "source", ".", "eval", "unset", "nvm"}  # what follows may not work without them


def in_call(call: Event, place: Callable[[str], str | None]) -> list[CheckRun]:
    """`place` says where in the checkout a step's folder is. If a call fails, each of its commands counts as failed."""
    if call.action is not Action.SHELL or call.outcome not in (Outcome.OK, Outcome.FAILED):
        return []
    whole = {step.words: step for step in steps(call.input)}
    if any(step.program in _CHANGES_SHELL for step in whole.values()):
        return []
    found = []
    for part in _JOINS.split(call.input):
        command = " ".join(_OUTPUT.sub("", part).split())
        if len(command) > MAX_COMMAND or not _PLAIN.fullmatch(command) or _UNSAFE.search(command):
            continue
        step = next((whole.get(each.words) for each in steps(command)), None)
        if step is None or (purpose := _purpose(step)) is None:
            continue
        if (folder := place(step.folder)) and _PLAIN.fullmatch(folder):
            passed = call.outcome is Outcome.OK
            error = "" if passed else next(iter(failures.signatures(call.text)), "")
            found.append(CheckRun(call.uid, purpose, "" if folder == "." else folder, command, call.at, passed, error))
    return found


def _purpose(step: Step) -> Purpose | None:
    words = [step.program.removesuffix(".exe"), *step.words[1:]]
    if words[1:2] == ["exec"] and "--" in words:
        words = words[words.index("--") + 1 :]
    elif words[:1] == ["rtk"]:
        words = words[1:]
    if not words or {"--version", "--help", "-h", "--list", "--collect-only", "--dry-run"} & set(words):
        return None
    if words[0] == "xcodebuild":  # its action may stand anywhere, and it builds if there is none
        is_other = any(re.match(r"archive|-(?:list|version|show|export|resolve)", word) for word in words)
        return None if is_other else Purpose.TEST if "test" in words else Purpose.BUILD
    if not _RUNS_TASKS.fullmatch(words[0]):
        return None if words[0] == "test" else _named(words[0])  # `test` is the shell's own
    for before, word in pairwise(words):
        if before not in _TAKES_VALUE and (_named(word) or not _BEFORE_TASK.fullmatch(word)):
            return _named(word)
    return None


def _named(word: str) -> Purpose | None:
    name = re.split(r"[:.]", word.removeprefix("--").rpartition("/")[2])[0]
    return next((purpose for purpose, names in _NAMES.items() if re.fullmatch(names, name)), None)
