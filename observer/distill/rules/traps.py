"""Traps of the environment: a command fails, and gets past that error once it is run differently.

It must still do all that it did before. A corrected path, option or quotation was the agent's own slip.
After an edit, only an error that plainly comes from the surroundings still counts.
"""

import re
import shlex
from collections import Counter
from dataclasses import replace
from itertools import takewhile

from observer.distill.rules import english, prose
from observer.distill.trail import Failure, Setback, Trail
from observer.records import failures, obstacles, shell
from observer.records.checks import check_key
from observer.records.codec import digest
from observer.records.events import Event, Outcome
from observer.records.observations import MAX_TITLE, Draft, ObservationType

MAX_SETBACKS = 3
MAX_BETWEEN = 10
MAX_COMMAND = 220
MAX_REMARK = 280
UNSANDBOXED = "ask to run it outside the sandbox"

_AROUND = re.compile(
    r"^(?:\s*cd \S+\s*(?:&&|;))*\s*|\s+2>&1|\s*\|\s*(?:tail|head|grep)\b(?:\"[^\"]*\"|'[^']*'|[^|;&\n])*"
)
_DOCUMENT = re.compile(r"(?s)(?:\"\$\(cat )?<<.*")
_JOINS = re.compile(r"\s*(?:&&|;|\n)\s*")
_VARIABLE = re.compile(r"(?<![\w-])[A-Z][A-Z_\d]+=")
_SETTING = re.compile(r"(?:\b(?:env|export) )?(?<![\w-])[A-Z][A-Z_\d]+=\S* *")
_SETS_UP = re.compile(r"\b(?:install|sync|ci|rm|kill|chmod|trust|allow|config|start|up|download)\b")
_SKIPS_CHECKS = re.compile(r"--no-verify|--force\b|\|\| *(?:true|echo)|2>/dev/null|\bsudo\b|git (?:stash|checkout)")


def follow(trail: Trail, call: Event) -> dict[str, Draft]:
    command = bare(call.input)
    if shell.only_looks(command) or not obstacles.acting(command):
        return {}
    found, waiting = {}, []
    for setback in trail.setbacks:
        if not _does_the_same(setback, command):
            between = (*setback.between, *[prose.shorten(command, MAX_COMMAND)] * (call.outcome is Outcome.OK))
            waiting += [replace(setback, between=between)] * (len(between) <= MAX_BETWEEN)
        elif not _got_past(setback, call):
            waiting.append(setback)
        elif (way := _way_round(setback, command, call)) and not _skips_checks(setback, command):
            found[f"detour:{digest(*setback.failure.signatures[:1])}"] = _observation(setback, command, way, call)
    new = _setback(call, command) if call.outcome is Outcome.FAILED else None
    if new and all(each.failure.signatures[:1] != new.failure.signatures[:1] for each in waiting):
        waiting.append(new)
    trail.setbacks = waiting[-MAX_SETBACKS:]
    return found


def remarked(trail: Trail, message: Event) -> None:
    """What the agent says of an obstacle before it tries again is mostly its cause."""
    for setback in trail.setbacks[-1:]:
        said = (each for each in prose.sentences(message.text) if english.BLOCKED.search(each))
        if is_barred(setback) and not (setback.remark or setback.between):
            trail.setbacks[-1] = replace(setback, remark=prose.shorten(next(said, ""), MAX_REMARK))


def is_barred(setback: Setback) -> bool:
    return obstacles.find(setback.failure.symptom) is not None


def bare(command: str) -> str:
    """Without what only changes where it runs and how much of its output shows."""
    return _DOCUMENT.sub("…", _AROUND.sub("", command)).strip()


def _setback(call: Event, command: str) -> Setback | None:
    obstacle = obstacles.find(call.text)
    symptom = obstacle.line if obstacle else failures.symptom(call.text)
    # What else the output says follows from an obstacle, and has other causes another time.
    signatures = obstacles.names(call) or failures.signatures(call.text)
    if not obstacle and (not signatures or "<<" in call.input or english.SLIP.search(symptom)):
        return None
    failure = Failure(call.uid, call.at, symptom, signatures, check_key(command))
    return Setback(failure, command, unsandboxed=call.unsandboxed)


def _got_past(setback: Setback, call: Event) -> bool:
    """Tests that get to run, and fail, are past an obstacle too."""
    if call.outcome is Outcome.OK:
        return True
    return is_barred(setback) and obstacles.find(call.text) is None and bool(failures.failing_tests(call.text))


def _skips_checks(setback: Setback, command: str) -> bool:
    before = _SKIPS_CHECKS.findall(_part(setback.command, setback))
    return bool(Counter(_SKIPS_CHECKS.findall(command)) - Counter(before))


def _does_the_same(setback: Setback, worked: str) -> bool:
    """Whether the arguments of the step that failed all come again, in order."""
    obstacle = obstacles.find(setback.failure.symptom)
    old = obstacles.stopped(setback.command, obstacle)
    if old is None:
        return False
    for new in obstacles.acting(worked):
        words = iter((new.program, *new.words[1:]))
        if len(old.words) > 1 and all(word in words for word in old.words[1:]):
            return True
        if old.program == new.program and len(old.words) == 1:
            return True
        # A cache that may not be written stops a runner whichever tests it is given.
        if obstacle and old.words[:2] == new.words[:2] and old.words[1:2] in (("test",), ("build",), ("check",)):
            return bool(_new_variables(setback, worked))
    check = check_key(shlex.join(old.words))
    return bool(check) and check == check_key(worked)


def _new_variables(setback: Setback, worked: str) -> list[str]:
    return list(dict.fromkeys(name[:-1] for name in _VARIABLE.findall(worked) if name not in setback.command))


def _way_round(setback: Setback, worked: str, call: Event) -> str:
    """What made the difference, in a few words; "" if that is not known."""
    barred = is_barred(setback)
    if (variables := _new_variables(setback, worked)) and (barred or len(setback.between) <= 2):
        besides = _way_round(setback, _SETTING.sub("", worked), call)
        return f"set {' and '.join(variables[:2])}{', and ' * bool(besides)}{besides}"
    if call.unsandboxed and not setback.unsandboxed:
        return UNSANDBOXED
    old, new = _part(setback.command, setback), _part(worked, setback)
    if old == new:
        first = [*setback.between, *filter(None, _JOINS.split(worked.partition(new)[0]))]
        setups = [command for command in first if _SETS_UP.search(command) and command not in setback.command]
        return f"run {setups[0]} first" if barred and len(setups) == 1 else ""
    before, after = old.split(), new.split()
    is_launched_otherwise = before[0] != after[0] and setback.failure.check == check_key(worked) != ""
    if not _does_the_same(setback, new) or not (barred or (is_launched_otherwise and not setback.between)):
        return ""
    if before[:3] == after[:3] and not set(after) - set(before):
        return ""  # it was only asked to do less
    if before[-len(after) :] == after:
        return f"leave out {before[0]}"
    if before[0] in after[1:]:
        return f"use {' '.join(after[: after.index(before[0], 1) + 1])}"
    return f"use {' '.join(after[: max(len(after) - len(before), 0) + 4])}" if before[:3] != after[:3] else f"use {new}"


def _part(command: str, setback: Setback) -> str:
    """The step of a command line that does what failed, with its wrappers."""
    return next((part for part in _JOINS.split(command) if _does_the_same(setback, part)), command)


def _observation(setback: Setback, worked: str, way: str, call: Event) -> Draft:
    failure = setback.failure
    failed = _part(setback.command, setback)
    words = _SETTING.sub("", failed).split()[:5]
    name = " ".join(takewhile(re.compile(r"--|[\w./][\w:./-]{0,24}").fullmatch, words)) or "The command"
    if not way.startswith("run ") and "export " not in worked:
        worked = _part(worked, setback)
    obstacle = obstacles.find(failure.symptom)
    setup = way.removeprefix("run ").removesuffix(" first") if way.startswith("run ") else ""
    how = f" after `{setup}`" if setup and setup not in worked else " outside the sandbox" * (UNSANDBOXED in way)
    way, symptom = prose.shorten(way, 56), prose.shorten(failure.symptom, failures.LINE_WIDTH)
    errors = (re.sub(r"^(?:\S*/\S+|\w*[Ee]rror|fatal): ", "", symptom), *([obstacle.words] if obstacle else []))
    titles = [*(f"{name} fails with “{error}”: {way}" for error in errors), f"To run {name} here, {way}"]
    again = "It" if worked == failed else f"`{prose.shorten(worked, 2 * MAX_COMMAND)}`"
    return Draft(
        type=ObservationType.DISCOVERY,
        title=next((title for title in titles if len(title) <= MAX_TITLE), prose.shorten(titles[-1], MAX_TITLE)),
        why=f"`{prose.shorten(failed, MAX_COMMAND)}` failed: {symptom.rstrip('.')}. "
        f"{again} {'worked' if call.outcome is Outcome.OK else 'got past that'}{how}.",
        facts=(f"The agent then: {setback.remark}",) if setback.remark else (),
        evidence=(failure.event, call.uid),
        valid_from=failure.at,
        symptom=symptom,
        signatures=failure.signatures,
    )
