"""Errors that come from the surroundings, not from the code: a sandbox, a lock, a missing tool, another shell."""

import re
import shlex
from typing import NamedTuple

from observer.records import failures, shell
from observer.records.checks import check_key
from observer.records.command_line import Step, steps
from observer.records.error_text import normalise
from observer.records.events import Event

# These stop a program at another file, host or port each time, so the program and the kind name them too.
_KINDS = {
    "port": r"\b(?:bind|listen)\b.*(?:not permitted|permission denied|\bEPERM\b)|already in use|\bEADDRINUSE\b",
    "network": r"no such host|could(?:n't| not) resolve host|\bENOTFOUND\b|\bEAI_AGAIN\b|error connecting to \S+\.\w"
    r"|network is unreachable|failed to lookup address|name resolution|nodename nor servname",
    "access": r"(?<!\d: )permission denied|operation not permitted|read-only file system|\bE(?:ACCES|PERM|ROFS)\b"
    r"|access is denied",
    "signing": r"failed to sign|gpg failed|signing failed",
    "trust": r"not trusted|dubious ownership",
    "lock": r"\.lock'?: file exists|(?:acquire|get|obtain) (?:\w+ ){0,2}lock|being used by another process",
}
_OTHERS = (
    r"command not found|: not found$|command \"?\S+ not found|not recognized as|no module named|not installed"
    r"|executable file not found|no such (?:sub)?command|unrecognized subcommand|no version is set|externally.managed"
    r"|requires (?:go|node|python|rustc)|does not match .*version|(?:variable|env)\b.*\bnot set|verify failed"
    r"|connection refused|\bECONNREFUSED\b|cannot connect to|no space left|out of memory|too many open files"
    r"|illegal option|read-only variable"
)
_OBSTACLE = re.compile("|".join([*(f"(?P<{kind}>{source})" for kind, source in _KINDS.items()), _OTHERS]), re.I)


class Obstacle(NamedTuple):
    line: str
    words: str  # those that give it away
    kind: str

    @property
    def name(self) -> str:
        """The same whenever this very error comes."""
        return next(iter(failures.signatures(self.line)), normalise(self.line)[: failures.MAX_SIGNATURE])


def find(output: str) -> Obstacle | None:
    for line in (*failures.error_lines(output), *output.splitlines()):
        line = line.strip()[: 2 * failures.LINE_WIDTH]
        if (found := _OBSTACLE.search(line)) and not line.lower().startswith("warn"):
            return Obstacle(line, found[0], found.lastgroup or "")
    return None


def names(call: Event) -> tuple[str, ...]:
    """Of the obstacle that a call met, if any, most specific first."""
    if (obstacle := find(call.text)) is None:
        return ()
    step = stopped(call.input, obstacle) if obstacle.kind else None
    return (obstacle.name, f"{step.program}: stopped by {obstacle.kind}") if step else (obstacle.name,)


def signatures(call: Event) -> tuple[str, ...]:
    """Every name of a call's failure, most specific first."""
    return tuple(dict.fromkeys((*failures.signatures(call.text), *names(call))))


def acting(command: str) -> list[Step]:
    return [step for step in steps(command) if not step.piped and not shell.only_looks(shlex.join(step.words))]


def stopped(command: str, obstacle: Obstacle | None) -> Step | None:
    """The step of a command line that most likely failed: the one that the error names, or a check, or the last."""
    found = acting(command)
    words = re.findall(r"[\w-]+", obstacle.line) if obstacle else []
    suspects = [step for step in found if step.program in words] or found
    checks = (step for step in suspects if obstacle and check_key(shlex.join(step.words)))
    return next(checks, None) or next(reversed(suspects), None)
