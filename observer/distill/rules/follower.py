"""Follows a thread event by event, and writes into the note what was asked, tried, seen and taken back.

It judges nothing: `dead_ends` and `work` read the note. So the lessons do not depend on where episodes were cut.
"""

import re
from dataclasses import replace

from observer.distill.note import Change, Failure, Fate, Note, Request, Stance, Task, Trial
from observer.distill.rules import changes, phrases, prose, quotes, verdicts
from observer.distill.rules.requests import read_request
from observer.records import failures, shell
from observer.records.events import Action, Edit, Event, Kind, Outcome

MAX_TRIALS = 20
MAX_EVIDENCE = 12
MAX_LISTED = 8
MAX_PROGRESS_NOTE = 300
RECENT_TASKS = 3  # how far back "it still fails" can point, past turns such as "commit this"

_COMMITTED = re.compile(r"^\[[^\]\n]{1,200} ([0-9a-f]{7,40})\] (.+)", re.M)
_SCRIPTED = re.compile(
    r"\b(?:sed -\w*i|perl -\w*i|git (?:apply|cherry-pick|mv)|go get|cargo add|uv add|(?:npm|pnpm|yarn|bun) (?:add|i|install) \w)"
)


class Follower:
    def __init__(self, note: Note) -> None:
        self.note = note
        self.touched: dict[str, Task] = {}  # the tasks whose lessons may have changed

    @property
    def task(self) -> Task:
        return self.note.tasks[-1]

    def see(self, event: Event, *, final: bool) -> None:
        delegated = bool(event.subagent) and event.kind is Kind.MESSAGE and not self.note.tasks
        if event.kind is Kind.PROMPT or delegated:
            self._asked(read_request(event))
        elif event.kind is Kind.TURN_END:
            return
        else:
            if not self.note.tasks:
                self.note.tasks.append(Task(key=f"task:{event.uid}"))
            if event.kind is Kind.MESSAGE:
                self._said(event, final)
            elif event.kind is Kind.CALL:
                self._called(event)
            elif len(event.text) <= MAX_PROGRESS_NOTE and not self.note.remark:
                # Some clients put their notes between calls here. It can name an attempt, and no more.
                self.note.remark = [line for line in prose.split(prose.plain(event.text)) if quotes.intent(line)]
        self._touch(self.task)

    def _touch(self, task: Task) -> None:
        self.touched[task.key] = task

    def _asked(self, request: Request) -> None:
        self.note.remark = []
        earlier = self.note.tasks[-1] if self.note.tasks else None
        objects = request.stance not in (Stance.NONE, Stance.ASSENT)
        if earlier and earlier.trials:
            last = earlier.trials[-1]
            last.closed = True
            if last.refused and objects and not last.objection:
                last.objection = request
                last.evidence.append(request.event)
                self._touch(earlier)
        if earlier and _continues(earlier, request):
            words = (*earlier.request.words[:4], *request.words[:4])
            earlier.request, earlier.answered = replace(earlier.request, words=words), False
            _add(earlier.evidence, request.event, MAX_EVIDENCE)
            return
        task = Task(request, f"task:{request.event}", evidence=[request.event], at=request.at)
        worked = [task for task in self.note.tasks[-RECENT_TASKS:] if changes.lasting(task.trials) or task.scripted]
        if worked and (objects or request.failure):
            self._objected(task, worked[-1])
        self.note.tasks.append(task)

    def _objected(self, task: Task, earlier: Task) -> None:
        """Opens the trial that gathers whatever of the earlier work now goes."""
        request, problem = task.request, earlier.request.failure or earlier.reproduced
        if verdicts.same_failure(problem, request.failure):
            request = replace(request, stance=Stance.STILL_FAILS)
        trial = Trial(
            [request.event], request.at, against=problem, result=request.failure, objection=request, closed=True
        )
        task.trials.append(trial)
        if request.stance is Stance.STILL_FAILS and (earlier.request.complains or problem):
            trial.changes = changes.lasting(earlier.trials)[: changes.MAX_CHANGES]
            trial.what = verdicts.what_was_done(earlier, trial.changes)
            trial.evidence += earlier.evidence[-4:]
            for other in earlier.trials:
                other.changes = [change for change in other.changes if change not in trial.changes]
            earlier.refuted = True
            self._touch(earlier)
            names = tuple(dict.fromkeys(request.names + earlier.request.names))[:16]
            task.request = replace(
                earlier.request, names=names, failure=request.failure or problem, stance=request.stance
            )

    def _said(self, event: Event, final: bool) -> None:
        said = prose.sentences(event.text, event.uid, final=final)
        task = self.task
        task.quotes = quotes.strongest([*task.quotes, *quotes.worth_keeping(said)])
        self.note.remark = [] if final else [quote.text for quote in (said if len(said) <= 6 else said[:3] + said[-3:])]
        if final:
            task.answered, task.at = True, event.at
        if task.trials and not (final and len(said) > 4):
            verdicts.hear(task.trials[-1], [quote.text for quote in said[:6]], event)

    def _called(self, call: Event) -> None:
        task = self.task
        task.calls += 1
        task.answered = False
        if call.outcome is Outcome.REJECTED:
            self._refused(call)
        elif call.outcome is Outcome.UNKNOWN:
            return
        elif call.edits and call.outcome is Outcome.OK:
            self._edited(call)
        elif call.action is Action.SHELL:
            self._ran(call)
        if not call.edits:
            for path in call.files[:2]:
                _add(task.looked_at, path, MAX_LISTED)

    def _refused(self, call: Event) -> None:
        if call.action is Action.EDIT and (what := self._intent()):
            self._begin(Trial([call.uid], call.at, what, refused=True, closed=True))
        if call.text:
            self._asked(read_request(call))

    def _edited(self, call: Event) -> None:
        task, what = self.task, self._intent()
        for path in dict.fromkeys(edit.path for edit in call.edits):
            edits = [edit for edit in call.edits if edit.path == path]
            if not self._follow(edits, call):
                trial = self._open_trial(call, what)
                _add(trial.evidence, call.uid, MAX_EVIDENCE)
                for edit in edits:
                    changes.record(trial, edit, what)
        _add(task.evidence, call.uid, MAX_EVIDENCE)
        task.at = call.at
        self.note.remark = []

    def _follow(self, edits: list[Edit], call: Event) -> bool:
        """Tells earlier changes to the file. True if the edits only took some back, or put them in again."""
        nothing_new = False
        for task, trial, change in self._changes():
            if change.path != edits[0].path:
                continue
            before = change.fate
            takes_back = changes.follow(change, edits)
            nothing_new |= takes_back
            if change.fate is Fate.STANDS and before is Fate.UNDONE:
                self._restored(task, trial)
            elif change.fate is not before:
                self._dropped(task, trial, change, call)
            elif takes_back and task is not self.task and (objection := self._objection(Stance.RETRACTION)):
                # One edit built several things, and the user wants only one of them gone.
                undone = [changes.shortened(replace(edit, removed=edit.added, added=edit.removed)) for edit in edits]
                objection.changes.append(Change(change.path, edits=undone[: changes.MAX_EDITS], fate=Fate.UNDONE))
                verdicts.close(objection, self.note.remark, call)
                self._unwanted(task)
        return nothing_new

    def _dropped(self, task: Task, trial: Trial, change: Change, call: Event) -> None:
        if task is not self.task and (objection := self._objection()) and not changes.is_scratch(change):
            trial.changes.remove(change)
            objection.what = objection.what or verdicts.what_was_done(task, [change])
            objection.changes = [*objection.changes, change][: changes.MAX_CHANGES]
            _add(objection.evidence, trial.evidence[0], MAX_EVIDENCE)
            trial = objection
            if change.fate is Fate.UNDONE:
                self._unwanted(task)
        else:
            self._touch(task)
        if trial.closed or change.fate is Fate.UNDONE:
            verdicts.close(trial, self.note.remark, call)

    def _unwanted(self, task: Task) -> None:
        """Its lesson must no longer announce what has gone."""
        thing = prose.terms(verdicts.thing_retracted(self.task.request))
        rest = [quote for quote in task.quotes if not thing or not thing <= prose.terms(quote.text)]
        task.quotes = rest if any(quote.final for quote in rest) else task.quotes
        self._touch(task)

    def _restored(self, task: Task, trial: Trial) -> None:
        """It was only taken out to see a check fail, so those failures are no news."""
        task.failing = [failure for failure in task.failing if failure.at < trial.ended_at]
        task.relapse, trial.given_up, trial.condemned = None, False, False
        self._touch(task)

    def _ran(self, call: Event) -> None:
        command, task = call.input, self.task
        worked = call.outcome is Outcome.OK
        check = failures.check_key(command)
        self.note.stashed = shell.stashes(command) or (self.note.stashed and not shell.unstashes(command))
        if worked or check:
            self._reverted(call)
        if "git stash" in command or (self.note.stashed and changes.lasting(task.trials) and not self._edited_since()):
            return
        if worked and _SCRIPTED.search(command):
            task.scripted, task.at = True, call.at
            _add(task.evidence, call.uid, MAX_EVIDENCE)
        if "commit" in command and (committed := _COMMITTED.search(call.text)):
            self._committed(call, committed[1], committed[2])
        failure = None if worked else _failure(call, check)
        if check:
            self._checked(call, check, failure)
        elif failure and not shell.only_looks(command):
            self._begin(Trial([call.uid], call.at, self._intent(), _first_line(command), result=failure, closed=True))
        if check or failure:
            self.note.remark = []

    def _edited_since(self) -> bool:
        return bool(self.task.trials) and not self.task.trials[-1].closed

    def _reverted(self, call: Event) -> None:
        paths, removed = shell.undoes(call.input), shell.files_removed(call.input)
        if paths is None and not removed:
            return
        rewinds = bool(re.search(r"\bHEAD[~^]|git revert", call.input))
        for task, trial, change in self._changes():
            reverted = paths is not None and (not paths or changes.is_named(change.path, paths))
            # Git restores what was committed, and leaves new files alone.
            reverted = reverted and (rewinds if task.commit else not change.created)
            deleted = change.created and changes.is_named(change.path, removed, folders=False)
            if (reverted or deleted) and change.fate is Fate.STANDS:
                change.fate, change.standing = Fate.UNDONE, []
                self.note.remark += [call.intent] if call.intent and call.intent not in self.note.remark else []
                self._dropped(task, trial, change, call)

    def _checked(self, call: Event, check: str, failure: Failure | None) -> None:
        task = self.task
        changed = bool(changes.lasting(task.trials)) or task.scripted
        trial = next((trial for trial in reversed(task.trials) if trial.changes and not trial.objection), None)
        if trial and not trial.ended_at:
            verdicts.observe(trial, call, check, failure)
        elif failure:
            self._begin(
                Trial([call.uid], call.at, self._intent(), _first_line(call.input), result=failure, closed=True)
            )
        task.failing = [other for other in task.failing if not verdicts.covers(check, other.check)]
        if failure:
            task.failing = [*task.failing, failure][-MAX_LISTED:]
            if not changed and not verdicts.could_not_run(failure):
                task.reproduced = task.reproduced or failure
        elif changed:
            _add(task.passing, check, MAX_LISTED)
        for earlier in self.note.tasks[:-1]:
            problem = earlier.reproduced or earlier.request.failure
            again = verdicts.same_failure(problem, failure) or (
                check in earlier.passing and self._untouched_since(earlier)
            )
            if failure and again and not earlier.relapse and not verdicts.could_not_run(failure):
                earlier.relapse = failure
                self._touch(earlier)
            elif not failure and earlier.relapse and earlier.relapse.check == check and self._untouched_since(earlier):
                earlier.relapse = None
                self._touch(earlier)

    def _untouched_since(self, earlier: Task) -> bool:
        later = self.note.tasks[self.note.tasks.index(earlier) + 1 :]
        return not any(task.scripted or changes.lasting(task.trials) for task in later)

    def _committed(self, call: Event, commit: str, subject: str) -> None:
        waiting = [
            task for task in self.note.tasks if not task.commit and (changes.lasting(task.trials) or task.scripted)
        ]
        for task in waiting:
            task.commit, task.subject = commit, prose.shorten(subject, 160) if len(waiting) == 1 else ""
            _add(task.evidence, call.uid, MAX_EVIDENCE)
            self._touch(task)

    def _open_trial(self, call: Event, what: str) -> Trial:
        task = self.task
        if not task.trials or task.trials[-1].closed:
            against = task.failing[-1] if task.failing else None if task.passing else task.request.failure
            excused = any(phrases.EXCUSE.search(sentence) for sentence in self.note.remark)
            self._begin(Trial([call.uid], call.at, what, against=against, excused=excused))
        return task.trials[-1]

    def _begin(self, trial: Trial) -> None:
        trials = self.task.trials
        if trials and trials[-1].command and not trials[-1].condemned:
            trials.pop()  # a failed command that nobody remarked on
        if trials:
            trials[-1].closed = True
        trials.append(trial)
        if len(trials) > MAX_TRIALS:
            trials.remove(next((old for old in trials if not changes.lasting([old]) and not old.condemned), trials[1]))

    def _objection(self, stance: Stance | None = None) -> Trial | None:
        first = self.task.trials[0] if self.task.trials else None
        return first if first and first.objection and stance in (None, first.objection.stance) else None

    def _changes(self) -> list[tuple[Task, Trial, Change]]:
        return [(task, trial, change) for task in self.note.tasks for trial in task.trials for change in trial.changes]

    def _intent(self) -> str:
        return next(filter(None, map(quotes.intent, reversed(self.note.remark))), "")


def _continues(task: Task, request: Request) -> bool:
    """Whether a prompt only sends the agent on: a yes to its proposal, or a word put in while it works."""
    if changes.lasting(task.trials) or task.scripted:
        return not task.answered and request.stance in (Stance.NONE, Stance.ASSENT) and not request.failure
    return request.stance is Stance.ASSENT


def _failure(call: Event, check: str) -> Failure:
    symptom = failures.symptom(call.text) or _first_line(call.text.strip().rpartition("\n")[2])
    return Failure(call.uid, call.at, symptom, failures.signatures(call.text), check)


def _first_line(text: str) -> str:
    return prose.shorten(re.sub(r"^cd \S+ && | 2>&1.*", "", text.partition("\n")[0]).strip(), 120)


def _add(items: list[str], item: str, limit: int) -> None:
    """Keeps the earliest and the newest."""
    if item not in items:
        items[limit - 1 :] = [item]
