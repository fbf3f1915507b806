"""What edits, checks and undos prove about each attempt. Only `TRANSITIONS` changes an attempt's state.

An attempt is a run of edits up to the next check. It is a dead end once it has left its failure in place and has been
taken out again. It is part of a fix once the check that failed has passed. A signal that a row lacks changes nothing.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from enum import Enum, auto

from observer.distill.rules import changes, english, prose
from observer.distill.rules.changes import Effect
from observer.distill.trail import Attempt, Change, Failure, State, Trail, Work
from observer.records import failures, shell
from observer.records.checks import check_key
from observer.records.command_line import steps
from observer.records.events import Edit, Event, Outcome

MAX_ATTEMPTS = 16
MAX_FAILING = 4
MAX_EVIDENCE = 6


class Result(Enum):
    """What became of the failure that an attempt was made against."""

    SAME = auto()
    OTHER = auto()
    PASS = auto()


TRANSITIONS: dict[State, dict[Result | Effect, State]] = {
    State.OPEN: {
        Result.SAME: State.FAILED,
        Result.OTHER: State.ALTERED,
        Result.PASS: State.PASSED,
        Effect.UNDONE: State.GONE,
        Effect.OVERWRITTEN: State.GONE,
        Effect.REFINED: State.GONE,
    },
    State.FAILED: {
        Result.PASS: State.PASSED,  # it was not enough alone, but it stayed
        Effect.UNDONE: State.DEAD,
        Effect.OVERWRITTEN: State.DEAD,
        Effect.REFINED: State.GONE,
    },
    State.ALTERED: {
        Result.SAME: State.FAILED,
        Result.PASS: State.PASSED,
        Effect.UNDONE: State.DEAD,
        Effect.OVERWRITTEN: State.GONE,  # most likely a slip that was put right
        Effect.REFINED: State.GONE,
    },
    State.PASSED: {Result.SAME: State.FAILED, Effect.UNDONE: State.SET_ASIDE, Effect.OVERWRITTEN: State.SET_ASIDE},
    State.SET_ASIDE: {Effect.RESTORED: State.PASSED},  # as when a fix is taken out to see the test fail
    State.DEAD: {Effect.RESTORED: State.OPEN},
    State.GONE: {Effect.RESTORED: State.OPEN},
}

_REWINDS = re.compile(r"\bHEAD[~^]|git revert")
_STASHES_BRIEFLY = re.compile(r"git stash(?! (?:pop|apply|list|drop)).*git stash (?:pop|apply)", re.S)


def edited(trail: Trail, call: Event) -> None:
    for path in dict.fromkeys(edit.path for edit in call.edits):
        edits = [edit for edit in call.edits if edit.path == path]
        effects = set()
        for attempt, change in _changes(trail):
            if change.path == path:
                effects.add(effect := changes.follow(change, edits))
                _affect(attempt, effect, call)
        if not effects & {Effect.UNDONE, Effect.RESTORED}:
            _record(trail, call, edits)
    trail.remark, trail.stashed = "", False


def ran(trail: Trail, call: Event) -> None:
    command = call.input
    if shell.only_looks(command):
        return
    check = check_key(command)
    if call.outcome is Outcome.OK or check:
        _undo(trail, call)
        _edit_in_place(trail, call)
    if trail.stashed or _STASHES_BRIEFLY.search(command):
        return
    for attempt in trail.work.attempts[-1:]:
        attempt.exercised |= attempt.evidence[-1] != call.uid
    if check and call.outcome is Outcome.OK:
        _passed(trail.work, call, check)
    elif check:
        symptom, signatures = failures.symptom(call.text), failures.signatures(call.text)
        _failed(trail.work, Failure(call.uid, call.at, symptom, signatures, check, found=not trail.edited))
    if check:
        trail.remark = ""


def _failed(work: Work, failure: Failure) -> None:
    earlier = next((other for other in work.failures if is_same(other, failure)), None)
    is_back = work.fixed is not None and is_same(work.fixed, failure)
    for attempt in work.attempts:
        if attempt.against and is_same(attempt.against, failure):
            if attempt.state is not State.PASSED or is_back:
                _signal(attempt, Result.SAME, failure)
        else:
            _signal(attempt, Result.OTHER, failure)
    if is_back and any(attempt.state is State.FAILED for attempt in work.attempts):
        work.fixed, work.cause, work.passed = None, None, ""
    if not (is_back and work.fixed):
        # A slip on the way does not end the failure that the work is about.
        lasting = (each for each in work.failing if each.check != failure.check or (each.found and not failure.found))
        others = (each for each in lasting if each is not earlier)
        work.failing = [*others, _again(earlier, failure)][-MAX_FAILING:]


def refuted(work: Work, report: Failure) -> None:
    """The user says that the problem remains."""
    for attempt in work.attempts:
        attempt.against = attempt.against or Failure(work.evidence[0], attempt.at, work.request, found=True)
        _signal(attempt, Result.SAME, report)
    work.failing = work.failures[-MAX_FAILING:]
    work.fixed, work.cause, work.message, work.passed, work.commit = None, None, None, "", ""


def judged(work: Work, sentence: str) -> None:
    """The agent says that what it has just run is no good. That counts where no check can show it."""
    for attempt in work.attempts[-1:]:
        if attempt.exercised and not attempt.dismissal and attempt.state is not State.PASSED:
            attempt.dismissal = sentence
            _signal(attempt, Result.SAME, attempt.result)


def is_same(one: Failure, other: Failure) -> bool:
    if one.signatures and other.signatures:
        return not set(one.signatures).isdisjoint(other.signatures)
    return bool(one.symptom) and (one.check, one.symptom) == (other.check, other.symptom)


def _again(earlier: Failure | None, failure: Failure) -> Failure:
    if earlier is None:
        return failure
    # A narrower run of the same runner takes its place. A script that only shows the failure again does not.
    is_same_runner = failure.check.split()[:1] == earlier.check.split()[:1]
    return replace(earlier, check=failure.check) if is_same_runner or not earlier.check else earlier


def _passed(work: Work, call: Event, check: str) -> None:
    settled = [failure for failure in work.failing if _covers(check, failure)]
    work.failing = [failure for failure in work.failing if failure not in settled]
    for attempt in work.attempts:
        if not attempt.against or not any(is_same(attempt.against, failure) for failure in work.failing):
            _signal(attempt, Result.PASS, None)
    passed = [attempt for attempt in work.attempts if attempt.state is State.PASSED and changes.meant(attempt)]
    if passed:
        work.passed, work.at = call.uid, call.at
        mended = (each for each in settled if any(attempt.at >= each.at for attempt in passed))
        work.fixed = work.fixed or next((each for each in mended if each.found and each.symptom), None)


def _covers(check: str, failure: Failure) -> bool:
    """Whether a check that passed takes in the one that failed: it is the same, or selects no less."""
    if not failure.check:
        return True
    test = next(iter(failure.signatures), "").partition(": ")[0]
    for ran in (part.split() for part in check.split(" && ")):
        # A folder, or Go's `./...`, takes in what lies below it.
        selected = [word.removesuffix("...") for word in ran[1:]]
        if ran[0] in failure.check.split() and all(word in failure.check for word in selected):
            return True
        if len(test) > 8 and test in ran[-1]:
            return True
    return False


def _signal(attempt: Attempt, result: Result, failure: Failure | None) -> None:
    if state := TRANSITIONS[attempt.state].get(result):
        attempt.state, attempt.result = state, failure
        if failure:
            _cite(attempt, failure.event)


def _affect(attempt: Attempt, effect: Effect, call: Event) -> None:
    """An attempt goes with the last of its changes to the code. A test that it added may stay."""
    meant = changes.meant(attempt)
    code = [change for change in meant if not changes.is_test(change.path)] or meant
    is_whole = effect is Effect.RESTORED or all(change.gone for change in code or attempt.changes)
    if is_whole and (state := TRANSITIONS[attempt.state].get(effect)):
        attempt.state = state
        _cite(attempt, call.uid)


def _record(trail: Trail, call: Event, edits: list[Edit]) -> None:
    work = trail.work
    last = work.attempts[-1] if work.attempts else None
    if not last or last.state is not State.OPEN or last.committed or (last.exercised and not last.against):
        against = next((failure for failure in work.failing if failure.found), None) or next(iter(work.failing), None)
        tries = english.TRIES.search(prose.plain(trail.remark))
        last = Attempt([], call.at, tries["what"].strip() if tries else "", against=against)
        work.attempts.append(last)
        if len(work.attempts) > MAX_ATTEMPTS:
            del work.attempts[MAX_ATTEMPTS // 2]  # how it began and how it ends say the most
    _cite(last, call.uid)
    for edit in edits:
        changes.record(last, edit)
    trail.edited |= bool(changes.meant(last))


def _edit_in_place(trail: Trail, call: Event) -> None:
    """As by `sed -i`: the file and the script are known, but not the lines."""
    for step in filter(shell.edits_in_place, steps(call.input)):
        if re.fullmatch(r"[\w./-]+", path := step.path(step.words[-1])):
            _record(trail, call, [Edit(path)])
            for change in trail.work.attempts[-1].changes:
                if change.path == path and not change.added:
                    change.name = f"`sed {prose.shorten(step.words[-2], 80)}` on {path}"


def _undo(trail: Trail, call: Event) -> None:
    command = call.input
    paths, removed = shell.undoes(command), shell.files_removed(command)
    stashes, unstashes = shell.stashes(command), trail.stashed and shell.unstashes(command)
    trail.stashed = stashes or (trail.stashed and not unstashes)
    for attempt, change in _changes(trail):
        if unstashes and change.gone and change.standing:
            change.gone = False
            _affect(attempt, Effect.RESTORED, call)
        elif stashes and attempt.state is State.FAILED and not (attempt.committed or change.created):
            change.gone = True
            _affect(attempt, Effect.UNDONE, call)
        elif not change.gone:
            named = paths is not None and (not paths or changes.is_named(change.path, paths))
            # Git restores what was committed, and leaves new files alone.
            restored = named and (_REWINDS.search(command) if attempt.committed else not change.created)
            if restored or (change.created and changes.is_named(change.path, removed)):
                change.gone, change.standing = True, []
                _affect(attempt, Effect.UNDONE, call)


def _cite(attempt: Attempt, event: str) -> None:
    """Keeps the earliest events, and the newest."""
    if event not in attempt.evidence:
        attempt.evidence[MAX_EVIDENCE - 1 :] = [event]


def _changes(trail: Trail) -> Iterator[tuple[Attempt, Change]]:
    return ((attempt, change) for work in trail.works for attempt in work.attempts for change in attempt.changes)
