"""Traps of the environment: a command fails, and works once it is run differently.

It must still do all that it did before. A corrected path, option or quotation was the agent's own slip.
After an edit, only an error that plainly comes from the surroundings still counts.
"""

import re
import shlex
from itertools import takewhile

from observer.distill.note import Failure, Note, Setback
from observer.distill.rules import english, prose
from observer.records import failures, shell
from observer.records.codec import digest
from observer.records.command_line import Step, steps
from observer.records.events import Event, Outcome
from observer.records.observations import MAX_TITLE, Draft, ObservationType

MAX_SETBACKS = 3
MAX_BETWEEN = 10
MAX_COMMAND = 220

_AROUND = re.compile(r"^(?:\s*cd \S+\s*(?:&&|;))*\s*|\s+2>&1|\s*\|\s*(?:tail|head|grep)\b[^|;&\n]*")
_JOINS = re.compile(r"\s*(?:&&|;|\n)\s*")
_VARIABLE = re.compile(r"(?<![\w-])[A-Z][A-Z_\d]+=")
_SETTING = re.compile(r"(?:\b(?:env|export) )?(?<![\w-])[A-Z][A-Z_\d]+=\S* *")
_SETS_UP = re.compile(r"\b(?:install|sync|ci|rm|kill|chmod|trust|allow|config|start|up|download)\b")
_SKIPS_CHECKS = re.compile(r"--no-verify|--force\b|\|\| *(?:true|echo)|2>/dev/null|\bsudo\b|git (?:stash|checkout)")


def follow(note: Note, call: Event) -> dict[str, Draft]:
    command = _AROUND.sub("", call.input).strip()
    if shell.only_looks(command) or "<<" in command or not _acting(command):
        return {}
    if call.outcome is Outcome.FAILED:
        lines = [*failures.error_lines(call.text), *call.text.splitlines()]
        barred = next((line.strip() for line in lines if english.SURROUNDINGS.search(line)), "")
        symptom = prose.shorten(barred or failures.symptom(call.text), failures.LINE_WIDTH)
        if barred or (failures.signatures(call.text) and not english.SLIP.search(symptom)):
            failure = Failure(call.uid, call.at, symptom, failures.signatures(call.text), failures.check_key(command))
            if not any(each.failure.symptom == symptom for each in note.setbacks):
                note.setbacks = [*note.setbacks, Setback(failure, command)][-MAX_SETBACKS:]
        return {}
    found, waiting = {}, []
    for setback in note.setbacks:
        if not _does_the_same(setback.command, command):
            between = (*setback.between, prose.shorten(command, MAX_COMMAND))
            waiting += [Setback(setback.failure, setback.command, between)] * (len(between) <= MAX_BETWEEN)
        elif (way := _way_round(setback, command)) and not _SKIPS_CHECKS.search(command):
            name = next(iter(setback.failure.signatures), setback.failure.symptom)
            found[f"detour:{digest(name)}"] = _observation(setback, command, way, call)
    note.setbacks = waiting
    return found


def _does_the_same(failed: str, worked: str) -> bool:
    """Whether the arguments of the failed command's last step all come again, in order."""
    before = _acting(failed)[-1:]
    for old, new in ((old, new) for old in before for new in _acting(worked)):
        words = iter((new.program, *new.words[1:]))
        if len(old.words) > 1 and all(word in words for word in old.words[1:]):
            return True
        if old.program == new.program and len(old.words) == 1:
            return True
    return bool(failures.check_key(failed)) and failures.check_key(failed) == failures.check_key(worked)


def _way_round(setback: Setback, worked: str) -> str:
    """What made the difference, in a few words; "" if that is not known."""
    failed = setback.command
    is_barred = english.SURROUNDINGS.search(setback.failure.symptom)
    variables = [name[:-1] for name in _VARIABLE.findall(worked) if name not in failed]
    if variables and (is_barred or len(setback.between) <= 2):
        besides = _way_round(setback, _SETTING.sub("", worked))
        return f"set {' and '.join(list(dict.fromkeys(variables))[:2])}{', and ' * bool(besides)}{besides}"
    old, new = _part(failed, failed), _part(worked, failed)
    if old == new:
        first = [*setback.between, *filter(None, _JOINS.split(worked.partition(new)[0]))]
        setups = [command for command in first if _SETS_UP.search(command) and command not in failed]
        return f"run {setups[0]} first" if is_barred and len(setups) == 1 else ""
    before, after = old.split(), new.split()
    is_launched_otherwise = before[0] != after[0] and setback.failure.check == failures.check_key(worked) != ""
    if not (is_barred or (is_launched_otherwise and not setback.between)):
        return ""
    if before[:3] == after[:3] and not set(after) - set(before):
        return ""  # it was only asked to do less
    if before[-len(after) :] == after:
        return f"leave out {before[0]}"
    if before[0] in after[1:]:
        return f"use {' '.join(after[: after.index(before[0], 1) + 1])}"
    return f"use {' '.join(after[: max(len(after) - len(before), 0) + 4])}" if before[:3] != after[:3] else f"use {new}"


def _part(command: str, failed: str) -> str:
    """The step of a command line that does what failed, with its wrappers."""
    return next((part for part in _JOINS.split(command) if _does_the_same(failed, part)), command)


def _observation(setback: Setback, worked: str, way: str, call: Event) -> Draft:
    failure = setback.failure
    failed = _part(setback.command, setback.command)
    name = " ".join(takewhile(re.compile(r"--|[\w./][\w:./-]{0,24}").fullmatch, failed.split()[:5])) or "The command"
    if way.startswith(("use", "leave")):
        worked = _part(worked, failed)
    barred = english.SURROUNDINGS.search(failure.symptom)
    setup = way.removeprefix("run ").removesuffix(" first") if way.startswith("run ") else ""
    after = f" after `{setup}`" if setup and setup not in worked else ""
    way = prose.shorten(way, 50)
    errors = (re.sub(r"^(?:\S*/\S+|\w*[Ee]rror|fatal): ", "", failure.symptom), *([barred[0]] if barred else []))
    titles = [*(f"{name} fails with “{error}”: {way}" for error in errors), f"To run {name} here, {way}"]
    return Draft(
        type=ObservationType.DISCOVERY,
        title=next((title for title in titles if len(title) <= MAX_TITLE), prose.shorten(titles[-1], MAX_TITLE)),
        why=f"`{prose.shorten(failed, MAX_COMMAND)}` failed: {failure.symptom.rstrip('.')}. "
        f"`{prose.shorten(worked, 2 * MAX_COMMAND)}` worked{after}.",
        evidence=(failure.event, call.uid),
        valid_from=failure.at,
        symptom=failure.symptom,
        signatures=failure.signatures,
    )


def _acting(command: str) -> list[Step]:
    return [step for step in steps(command) if not step.piped and not shell.only_looks(shlex.join(step.words))]
