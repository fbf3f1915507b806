"""What an edit or an undo does to the note: it adds to a trial, or replaces, takes back or restores an earlier one."""

import re
from dataclasses import replace

from observer.distill.note import Change, Fate, Note, Stance, Task, Trial
from observer.distill.rules import changes, naming, phrases, prose, verdicts
from observer.distill.rules.follow.prompts import begin_work
from observer.records import shell
from observer.records.command_line import steps
from observer.records.events import Edit, Event


def edited(note: Note, call: Event) -> None:
    begin_work(note)
    task, what = note.task, naming.announced(note.remark)
    for path in dict.fromkeys(edit.path for edit in call.edits):
        edits = [edit for edit in call.edits if edit.path == path]
        if not _follow(note, edits, call):
            trial = _open_trial(note, call, what)
            trial.cite(call.uid)
            for edit in edits:
                changes.record(trial, edit, "" if naming.is_about_tests(what) and not changes.is_test(path) else what)
    task.cite(call.uid)
    task.at = call.at
    note.remark, note.setback = [], None
    note.detours = [detour for detour in note.detours if detour.works]


def reverted(note: Note, call: Event) -> None:
    """A command that may have checked files out, or removed them."""
    paths, removed = shell.undoes(call.input), shell.files_removed(call.input)
    if paths is None and not removed:
        return
    rewinds = bool(re.search(r"\bHEAD[~^]|git revert", call.input))
    for task, trial, change in _changes(note):
        named = paths is not None and (not paths or changes.is_named(change.path, paths))
        # Git restores what was committed, and leaves new files alone.
        restored = named and (rewinds if task.commit else not change.created)
        deleted = change.created and changes.is_named(change.path, removed, folders=False)
        if (restored or deleted) and change.fate is Fate.STANDS:
            change.fate, change.standing = Fate.UNDONE, []
            _dropped(note, task, trial, change, call)


def edited_in_place(note: Note, call: Event) -> None:
    """As by `sed -i`: the files are known, but not the lines."""
    for step in steps(call.input):
        if step.program in ("sed", "perl") and any(re.match(r"-\w*i", word) for word in step.words):
            path = step.path(step.words[-1])
            if not re.fullmatch(r"[\w./-]+", path):
                continue
            trial = _open_trial(note, call, what := naming.announced(note.remark))
            if all(change.path != path for change in trial.changes):
                trial.changes = [*trial.changes, Change(path, what)][: changes.MAX_CHANGES]


def stashed(note: Note, call: Event) -> None:
    """Setting aside an attempt that was found wanting is an undo, unless it is brought back."""
    if shell.stashes(call.input):
        note.stashed_at = call.at
        for task, trial, change in _changes(note):
            if trial.condemned and not trial.objection and not task.commit and not change.created and not change.fate:
                change.fate = Fate.UNDONE
                _dropped(note, task, trial, change, call)
    elif shell.unstashes(call.input) and note.stashed_at:
        for task, trial, change in _changes(note):
            if trial.ended_at == note.stashed_at:
                change.fate, task.changed = Fate.STANDS, True
        for trial in (trial for task in note.tasks for trial in task.trials if trial.ended_at == note.stashed_at):
            trial.ended_at, trial.given_up = 0, False
        note.stashed_at = 0


def _follow(note: Note, edits: list[Edit], call: Event) -> bool:
    """Tells earlier changes to the file. True if the edits only took some back, or put them in again."""
    nothing_new = False
    for task, trial, change in _changes(note):
        if change.path != edits[0].path:
            continue
        fate, standing = change.fate, len(change.standing)
        takes_back = changes.follow(change, edits)
        nothing_new |= takes_back
        if change.fate is Fate.STANDS and fate is not Fate.STANDS:
            # It was only taken out to see a check fail, so those failures are no news.
            for affected in (task, note.task):
                affected.failing = [failure for failure in affected.failing if failure.at < trial.ended_at]
            task.relapse, task.changed = None, True
            trial.given_up, trial.condemned, trial.result, trial.ended_at = False, False, None, 0
        elif change.fate is not fate:
            _dropped(note, task, trial, change, call)
        elif task is note.task:
            if (
                trial.closed
                and changes.is_gutted(change)
                and len(change.standing) < standing
                and verdicts.condemning(note.remark)
            ):
                change.fate = Fate.REPLACED
                _dropped(note, task, trial, change, call)
        elif len(change.standing) < standing or (naming.abandoned(note.remark) and any(edit.removed for edit in edits)):
            _partly_dropped(note, task, edits, call, takes_back=takes_back)
    return nothing_new


def _dropped(note: Note, task: Task, trial: Trial, change: Change, call: Event) -> None:
    said = [*note.doubts, *note.remark, *filter(None, [call.intent])]
    objection = note.task.objection
    if task is note.task or not objection or trial.objection or changes.is_scratch(change) or verdicts.persisted(trial):
        task.changed = True
        is_over = trial.closed or change.fate is Fate.UNDONE or (trial.exercised and verdicts.condemning(note.remark))
        if is_over and (task is note.task or not trial.objection):
            verdicts.close(trial, said, call)
        return
    verdicts.close(objection, said, call)
    if change.fate is Fate.UNDONE and not verdicts.objects(objection):
        trial.ended_at, task.changed = call.at, True
        return  # perhaps only for a moment, so it stays where it can be restored
    naming.name_after(objection, task, [change])
    objection.changes = [*objection.changes, replace(change)][: changes.MAX_CHANGES]
    objection.cite(trial.evidence[0])
    if change.fate is Fate.UNDONE:
        trial.changes.remove(change)
    if change.fate is Fate.UNDONE or naming.faulted(objection):
        _unwanted(note, task, change.edits)


def _partly_dropped(note: Note, task: Task, edits: list[Edit], call: Event, *, takes_back: bool) -> None:
    """One edit built several things, and the user objects to only one of them."""
    objection = note.task.objection
    if not objection or not objection.objection:
        return
    retracted = takes_back and objection.objection.stance is Stance.RETRACTION
    named = naming.abandoned(note.remark) and (verdicts.objects(objection) or verdicts.condemning(note.doubts))
    if retracted or ((objection.conceded or named) and not objection.changes):
        undone = [changes.shortened(replace(edit, removed=edit.added, added=edit.removed)) for edit in edits]
        change = Change(
            edits[0].path, edits=undone[: changes.MAX_EDITS], fate=Fate.UNDONE if retracted else Fate.REPLACED
        )
        objection.changes = [*objection.changes, change][: changes.MAX_CHANGES]
        naming.name_after(objection, task, [change])
        verdicts.close(objection, [*note.doubts, *note.remark], call)
    if retracted:
        _unwanted(note, task, [replace(edit, context="") for edit in edits])


def _unwanted(note: Note, task: Task, edits: list[Edit]) -> None:
    """Its lesson must no longer announce what has gone."""
    objection = note.task.objection
    named = naming.retracted(note.task.request) or (objection and naming.faulted(objection))
    thing = prose.terms(named or " ".join(changes.symbols(edits)[:1]))
    if thing:
        rest = (replace(quote, text=prose.without(quote.text, thing)) for quote in task.quotes)
        task.quotes = [quote for quote in rest if quote.text]
        task.request = replace(task.request, gist=prose.without(task.request.gist, thing))
    if objection and " and " in objection.report:
        objection.report = ""  # it also tells of work that stays
    task.changed = True


def _open_trial(note: Note, call: Event, what: str) -> Trial:
    task = note.task
    if not task.trials or task.trials[-1].closed:
        failing = [failure for failure in task.failing if not verdicts.could_not_run(failure)]
        against = failing[-1] if failing else None if task.passing else task.request.failure
        excused = any(phrases.EXCUSE.search(sentence) for sentence in note.remark)
        task.begin(Trial([call.uid], call.at, what, against=against, excused=excused))
    return task.trials[-1]


def _changes(note: Note) -> list[tuple[Task, Trial, Change]]:
    return [(task, trial, change) for task in note.tasks for trial in task.trials for change in trial.changes]
