"""Whether an observation explains an error, or merely met it on the way.

Most failures in a session are incidental (the wrong interpreter, a mistyped path) and get cited by the observation
about the real work. To give that observation as their cause would be worse than silence, so a shared signature is not
enough.
"""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from observer.recall.injection.dead_ends import is_dead_end
from observer.records import obstacles
from observer.records.checks import check_key
from observer.records.command_line import steps
from observer.records.events import Action, Event, Outcome
from observer.records.failures import failing_tests, signatures
from observer.records.observations import Observation, ObservationType, Source
from observer.store import events, guard
from observer.store.sql import Sql

MAX_CALLS = 250  # looked at, from the failure on
NAMED = 0.5  # the share of an error's words that an observation must use to be about it

_WORD = re.compile(r"[^\W\d]\w{2,}")
_COMMON = frozenset({"the", "has", "not", "for", "when", "object", "file", "line", "error", "failed", "but", "see"})


async def explains(sql: Sql, observation: Observation, signature: str, call: Event) -> bool:
    """`signature` is one that the observation and the failed call share."""
    if is_dead_end(observation) or observation.source in (Source.AGENT, Source.USER):
        return True
    is_obstacle, tests = signature in obstacles.names(call), failing_tests(call.text)
    if signature in tests or (is_obstacle and observation.type is ObservationType.DISCOVERY):
        return True  # the same test, or a way round, which changes no file
    if observation.source is Source.MODEL and not (is_obstacle or _leads(signature, tests, call.text)):
        return False
    if _names_the_error(observation, signature):
        return True
    evidence = await events.by_uid(sql, observation.project_id, observation.evidence)
    failure = next((event for event in evidence if signature in signatures(event.text)), None)
    if failure is None and is_obstacle:
        return False
    if failure is None or failure.action is None:
        return True  # the user pasted it as their complaint, or the events are on another machine
    return _cured(
        observation, signature, failure, await guard.calls_after(sql, observation.project_id, failure.uid, MAX_CALLS)
    )


def _leads(signature: str, tests: Sequence[str], output: str) -> bool:
    """A model's observation has every error of the outputs that it cites, also those that a runner always logs."""
    return any(signature in test for test in tests) or signature in signatures(output)[len(tests) : len(tests) + 1]


def _names_the_error(observation: Observation, signature: str) -> bool:
    words = set(_WORD.findall(signature.lower())) - _COMMON
    used = words.intersection(_WORD.findall(" ".join([observation.text, *observation.cues]).lower()))
    return len(used) > NAMED * len(words)


def _cured(observation: Observation, signature: str, failure: Event, later: Sequence[Event]) -> bool:
    """Whether the error lasted until the observation's files were changed, and was gone when the command ran again."""
    # To mend the script that shows a bug is not to fix the bug.
    files = {path for path in observation.files if PurePosixPath(path).name not in failure.input} or set(
        observation.files
    )
    changed = False
    for call in later:
        changed |= any(edit.path in files for edit in call.edits)
        if call.action is Action.EDIT:
            continue
        if signature in signatures(call.text):
            changed = False
        elif _is_rerun(call, failure):
            # Getting past it with another program, such as python3 for python, is no work of the fix.
            return (changed or not files) and _programs(call) == _programs(failure)
    # It never ran again, so only its own output can point at the fix.
    return changed and any("/".join(PurePosixPath(path).parts[-2:]) in failure.text for path in files)


def _is_rerun(call: Event, failure: Event) -> bool:
    key = check_key(failure.input)
    if not key:
        return call.input == failure.input
    return check_key(call.input) == key or (call.outcome is Outcome.OK and _programs(call) == _programs(failure))


def _programs(call: Event) -> set[str]:
    return {step.words[0] for step in steps(call.input) if check_key(" ".join(step.words))}
