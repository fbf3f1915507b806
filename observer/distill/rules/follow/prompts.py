"""What a prompt does to the note: it begins a task or sends one on, and may object to the work before it."""

from dataclasses import replace

from observer.distill.note import Note, Request, Stance, Task, Trial
from observer.distill.rules import changes, kinds, naming, prose, quotes, verdicts
from observer.distill.rules.requests import MAX_NAMES, read_request
from observer.records.events import Action, Event, Kind

RECENT_TASKS = 3  # how far back "it still fails" can point, past turns such as "commit this"
BRIEF = 7  # terms; a prompt with fewer leans on what went before


def asked(note: Note, event: Event) -> None:
    request = read_request(event)
    note.remark, note.doubts, note.setback, note.discarded = [], [], None, None
    if note.tasks and note.task.trials:
        last = note.task.trials[-1]
        last.closed = True
        if last.refused and not last.objection and request.stance in (Stance.CORRECTION, Stance.RETRACTION):
            last.objection = request
            last.cite(request.event)
            note.task.changed = True
    if note.tasks and _continues(note.task, request, interrupts=event.kind is Kind.CALL):
        task = note.task
        task.request = replace(task.request, words=(*task.request.words[:4], *request.words[:4]))
        task.answered = False
        task.cite(request.event)
        return
    task = Task(request, f"task:{request.event}", evidence=[request.event], at=request.at)
    task.failing = note.task.unresolved if note.tasks else []
    if worked := [other for other in reversed(note.tasks) if changes.worked(other)]:
        named = _named_again(request, worked)
        recent = named is not None or any(worked[0] is other for other in note.tasks[-RECENT_TASKS:])
        _open_objection(task, named or worked[0], recent=recent)
    note.tasks.append(task)


def refused(note: Note, call: Event) -> None:
    if call.action is Action.EDIT and (what := naming.announced(note.remark)):
        note.task.begin(Trial([call.uid], call.at, what, refused=True, closed=True))
    if call.text:
        asked(note, call)


def begin_work(note: Note) -> None:
    """At a task's first change: it takes over the discussion that led to it, whose answers become mere findings."""
    task = note.task
    if changes.worked(task):
        return
    earlier = next((other for other in reversed(note.tasks[-3:-1]) if other.quotes or changes.worked(other)), None)
    if earlier and not earlier.refuted and not changes.worked(earlier) and _follows_from(task.request, earlier):
        before, now = earlier.request, task.request
        task.request = replace(
            now,
            gist=before.gist if len(prose.terms(now.gist)) < 4 else now.gist,
            names=tuple(dict.fromkeys(now.names + before.names))[:MAX_NAMES],
            complains=now.complains or before.complains,
            failure=now.failure or before.failure,
        )
        task.quotes = quotes.strongest([*earlier.quotes, *task.quotes])
        task.evidence[:0] = earlier.evidence[:1]
        task.reproduced = task.reproduced or earlier.reproduced
        if earlier.objection and verdicts.objects(earlier.objection):
            task.trials = [earlier.trials.pop(0), *(trial for trial in task.trials if trial is not task.objection)]
        if before.complains and len(prose.terms(" ".join(now.words))) <= BRIEF:
            # What was a discovery is revised into the lesson about its fix.
            task.key, earlier.key = earlier.key, task.key
            earlier.refuted = earlier.changed = True
    task.quotes = [replace(quote, final=False, opens=False) for quote in task.quotes]


def _follows_from(request: Request, earlier: Task) -> bool:
    if request.failure or request.stance is Stance.RETRACTION:
        return False
    terms = prose.terms(" ".join([request.gist, *request.words]))
    shared = terms & prose.terms(" ".join(quote.text for quote in earlier.quotes))
    return len(terms) <= 2 or len(shared) >= max(2, len(terms) / 3 if len(terms) > BRIEF else 0)


def _continues(task: Task, request: Request, *, interrupts: bool) -> bool:
    """Whether a prompt only sends the agent on: a yes to its proposal, or a word put in while it works."""
    if changes.worked(task):
        aside = interrupts and request.stance is Stance.NONE and not request.gist.endswith("?")
        return not task.answered and (request.stance is Stance.ASSENT or aside)
    return request.stance is Stance.ASSENT or (interrupts and request.stance is not Stance.RETRACTION)


def _named_again(request: Request, worked: list[Task]) -> Task | None:
    """As in "the export is still empty", which is about the export whatever was done since. The latest comes first."""
    if request.stance is not Stance.STILL_FAILS:
        return None
    terms = prose.terms(request.gist) - prose.terms("still same fails failing error broken work working")
    shared = [len(terms & prose.terms(task.request.gist)) for task in worked]
    return worked[shared.index(max(shared))] if max(shared) >= 2 and not shared[0] else None


def _is_one_adjustment(task: Task) -> bool:
    """Then "still" shows that it was meant as a fix. Of larger work, nobody knows which part is at fault."""
    files = {change.path for change in changes.lasting(task.trials)}
    return len(files) == 1 and not task.request.headline and not kinds.builds(task) and not kinds.refactors(task)


def _open_objection(task: Task, earlier: Task, *, recent: bool) -> None:
    """Any prompt may turn out to be an objection. This trial gathers whatever earlier work goes because of it."""
    request, problem = task.request, earlier.request.failure or earlier.reproduced
    if recent and verdicts.same_failure(problem, request.failure):
        request = replace(request, stance=Stance.STILL_FAILS)
    elif request.stance is Stance.STILL_FAILS and (not recent or (request.failure and problem)):
        request = replace(request, stance=Stance.NONE)  # it is about something else
    trial = Trial([request.event], request.at, result=request.failure, objection=request, closed=True)
    task.trials.append(trial)
    if request.stance is not Stance.STILL_FAILS:
        return
    if earlier.request.complains or problem or (_is_one_adjustment(earlier) and not request.failure):
        trial.against = problem
        trial.changes = changes.lasting(other for other in earlier.trials if not other.objection)[: changes.MAX_CHANGES]
        naming.name_after(trial, earlier, trial.changes)
        trial.evidence += earlier.evidence[-4:]
        for other in earlier.trials:
            other.changes = [change for change in other.changes if change not in trial.changes or other.objection]
        earlier.refuted = earlier.changed = True
        names = tuple(dict.fromkeys(request.names + earlier.request.names))[:MAX_NAMES]
        task.request = replace(earlier.request, names=names, failure=request.failure or problem)
    task.request = replace(task.request, complains=True)
