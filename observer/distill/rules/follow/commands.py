"""What a shell command does to the note: a check passes or fails, work is committed, or changes are thrown away."""

import re
from dataclasses import replace

from observer.distill.note import Detour, Failure, Note, Task, Trial
from observer.distill.rules import changes, detours, naming, prose, verdicts
from observer.distill.rules.follow.edits import edited_in_place, reverted, stashed
from observer.distill.rules.follow.prompts import begin_work
from observer.records import failures, shell
from observer.records.events import Event, Outcome

MAX_CHECKS = 8
MAX_DETOURS = 4
MAX_COMMAND = 120

_COMMITTED = re.compile(r"^\[[^\]\n]{1,200} ([0-9a-f]{7,40})\] (.+)", re.M)
_INLINE = re.compile(r"<<| -[ce] [\"']")
_DISCARDS = re.compile(r"git (?:checkout|reset|restore|revert)[^;&|\n]*")
_IN_PLACE = re.compile(r"\b(?:sed|perl) -\w*i")
_WRONG_FOLDER = re.compile(r"no such file|file or directory not found|can't open file", re.I)
_STASHES_BRIEFLY = re.compile(r"git stash(?! (?:pop|apply|list|drop)).*git stash (?:pop|apply)", re.S)
_CHANGES_FILES = re.compile(
    r"\b(?:sed -\w*i|perl -\w*i|git (?:apply(?! --check| -R)|cherry-pick|mv)|"
    r"go get|(?:cargo|uv|poetry|pnpm|yarn|bun) add|npm (?:i|install) [@a-z])"
)


def ran(note: Note, call: Event) -> None:
    command, worked = call.input, call.outcome is Outcome.OK
    check, only_looks = failures.check_key(command), shell.only_looks(command)
    if "stash" in command:
        stashed(note, call)
    if worked or check:
        reverted(note, call)
    if shell.undoes(command) is not None:
        step = _DISCARDS.search(command)
        note.discarded = Trial([call.uid], call.at, command=_brief(step[0] if step else command), closed=True)
    if worked and _CHANGES_FILES.search(command):
        begin_work(note)
        edited_in_place(note, call)
        note.task.scripted |= not _IN_PLACE.search(command) or not changes.worked(note.task)
        note.task.at = call.at
        note.task.cite(call.uid)
    if "commit" in command and (committed := _COMMITTED.search(call.text)):
        _committed(note, call, committed[1], committed[2])
    failure = None if worked or only_looks else _failure(call, check)
    if failure and not _INLINE.search(command):
        earlier = note.setback if note.setback and note.setback.condemned else None
        what = naming.announced(note.remark)
        note.setback = earlier or Trial([call.uid], call.at, what, _brief(command), result=failure, closed=True)
    elif check or failure:
        note.setback = None
    if check and not _sees_old_code(note, command):
        _checked(note, call, check, failure)
        _started(note, call, check, failure)
    elif not only_looks:
        note.detours = [detour for detour in note.detours if detour.works]  # this may be what mends it
    if note.task.trials and not only_looks:
        note.task.trials[-1].exercised = True
    if check or failure:
        note.remark = []


def _sees_old_code(note: Note, command: str) -> bool:
    """With the changes stashed, a check says nothing about them."""
    work_went_on = note.task.at > note.stashed_at and not note.task.answered and changes.worked(note.task)
    return bool(note.stashed_at and not work_went_on) or bool(_STASHES_BRIEFLY.search(command))


def _checked(note: Note, call: Event, check: str, failure: Failure | None) -> None:
    task = note.task
    if task.trials and not task.trials[-1].closed:
        note.doubts = []  # they have been acted on
    verdicts.observe([trial for trial in task.trials if not trial.objection], call, check, failure)
    settled = [other for other in task.failing if verdicts.covers(check, other.check)]
    task.failing = [other for other in task.failing if other not in settled]
    fixing = task.scripted or any(not changes.is_test(change.path) for change in changes.lasting(task.trials))
    if failure:
        task.failing = [*task.failing, failure][-MAX_CHECKS:]
    else:
        task.passed_at = call.at
        if changes.worked(task):
            task.passing = list(dict.fromkeys([*task.passing, check]))[-MAX_CHECKS:]
    if fixing and not failure and not task.reproduced:
        left_over = (other for other in settled if other.at < task.request.at and not verdicts.could_not_run(other))
        task.reproduced = next(left_over, None)
    if not fixing and not any(map(verdicts.is_dead_end, task.trials[bool(task.objection) :])):
        # The first failures are often those of getting the check to run at all. The last is the problem.
        if failure and not verdicts.could_not_run(failure):
            task.reproduced = failure
        elif not failure and task.reproduced and task.reproduced.check == check:
            task.reproduced = None
    for index, earlier in enumerate(note.tasks[:-1]):
        untouched = not any(map(changes.worked, note.tasks[index + 1 :]))
        _rechecked(earlier, check, failure, untouched=untouched)


def _started(note: Note, call: Event, check: str, failure: Failure | None) -> None:
    launcher = detours.launcher(call.input, check)
    if launcher and failure and failure.signatures and not _WRONG_FOLDER.search(failure.symptom):
        note.detours = [*note.detours, Detour(failure, launcher)][-MAX_DETOURS:]
    elif launcher and not failure:
        rerun = [detour for detour in note.detours if not detour.works and detour.failure.check == check]
        note.detours = [detour for detour in note.detours if detour not in rerun]
        note.detours += [replace(old, works=launcher, event=call.uid) for old in rerun if old.fails != launcher]


def _rechecked(task: Task, check: str, failure: Failure | None, *, untouched: bool) -> None:
    """After other edits, only its own failure coming back speaks against a fix."""
    if failure and not task.relapse and not verdicts.could_not_run(failure):
        problem = task.reproduced or task.request.failure
        checked = check in task.passing or (problem is not None and problem.check == check)
        if changes.worked(task) and (verdicts.same_failure(problem, failure) or (checked and untouched)):
            task.relapse, task.changed = failure, True
    elif not failure and task.relapse and task.relapse.check == check and untouched:
        task.relapse, task.changed = None, True


def _committed(note: Note, call: Event, commit: str, subject: str) -> None:
    waiting = [task for task in note.tasks if not task.commit and not task.refuted and changes.worked(task)]
    # An amended commit, or one that holds several tasks, is not about this task alone.
    own = len(waiting) == 1 and "--amend" not in call.input and not subject.startswith(("fixup!", "squash!"))
    for task in waiting:
        task.commit, task.subject, task.changed = commit, prose.shorten(subject, 160) if own else "", True
        task.cite(call.uid)


def _failure(call: Event, check: str) -> Failure:
    symptom = failures.symptom(call.text) or prose.shorten(call.text.strip().rpartition("\n")[2], MAX_COMMAND)
    return Failure(call.uid, call.at, symptom, failures.signatures(call.text), check)


def _brief(command: str) -> str:
    return prose.shorten(re.sub(r"^cd \S+ && | 2>&1.*", "", command.strip().partition("\n")[0]), MAX_COMMAND)
