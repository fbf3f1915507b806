"""Which type of lesson a task gives, if any. A bugfix needs an edit, and no later failure of the same check."""

from observer.distill.note import Failure, Quote, Request, Stance, Task, Topic
from observer.distill.rules import changes, naming, phrases, quotes, titles, verdicts
from observer.distill.rules.phrases import pattern
from observer.distill.rules.statements import kind_of_statement
from observer.records.observations import Draft, ObservationType

FEW_LINES = 3

_REFACTORS = pattern(r"\b(?:refactor|renam|extract|restructur|simplif|reorgani[sz]|dedup|clean ?up|tidy|reus)\w*")
_BUILDS = pattern(r"\b(?:add(?:ed|s)?|implement\w*|creat(?:e|ed)|buil[dt] (?:a|an|the)|support|introduc\w+|new)\b")
_CHOOSES = pattern(r"""
    \b(?:(?:i|we) (?:don't |do not )?want (?!to (?:know|see|understand))|let's (?:go with|use|keep|stick)|go with|
    (?:i|we) (?:like|prefer) the (?:first|second|lat+er|former|last)|should(?:n't| not| never| always| only)|
    must(?:n't| not)?)\b
""")
_ASKS_WHY = pattern(r"\b(?:why|how come|what(?:'s| is) (?:causing|wrong|going on)|investigate|any reason)\b")


def kind_of(task: Task, cause: Quote | None) -> ObservationType | None:
    if task.refuted:
        return None
    if not changes.worked(task):
        return _of_discussion(task, cause)
    is_green = bool(task.passing) and not task.failing
    if not task.answered and not task.commit and not (is_green and (cause or task.reproduced)):
        return None
    return _of_repair(task, cause) if _repairs(task, cause) else _of_other_work(task)


def is_routine(task: Task, draft: Draft) -> bool:
    """Work done as asked, with no reason and nothing learned: the session's record mentions it, and that is enough."""
    if draft.type not in (ObservationType.CHANGE, ObservationType.FEATURE, ObservationType.REFACTOR) or draft.tried:
        return False
    if any(citation.dependency for citation in draft.citations) or task.scripted:
        return False
    if titles.says_nothing(draft.title):
        return True  # its row would tell nobody what it is about
    kept = changes.lasting(task.trials)
    code = [change for change in kept if not changes.is_test(change.path) and not changes.is_prose(change.path)]
    lines = sum(len(change.added) + len(change.removed) for change in code)
    has_reason = any(quotes.cause_weight(quote) > 2 or phrases.CHOICE.search(quote.text) for quote in task.quotes)
    is_plain = not task.quotes or (draft.type is ObservationType.CHANGE and not has_reason)
    return not code or (lines <= FEW_LINES and is_plain)


def refactors(task: Task) -> bool:
    return bool(_REFACTORS.search(task.request.gist))


def builds(task: Task) -> bool:
    return bool(_BUILDS.search(task.request.gist)) or any(change.created for change in changes.lasting(task.trials))


def directions(request: Request) -> list[str]:
    """The user's sentences that say how it shall be, or why something has to go."""
    if request.stance is Stance.RETRACTION and naming.reason(request.words):
        return list(request.words)
    return [
        sentence
        for sentence in request.words
        if phrases.CHOICE.search(sentence) or (_CHOOSES.search(sentence) and not sentence.endswith("?"))
        if not kind_of_statement(sentence)  # that is a lesson of its own
    ]


def unfixed(task: Task) -> list[Failure]:
    """Failures since the last change that speak against it. Another check that fails beside a passing one does not."""
    problem = task.reproduced or task.request.failure
    changed_at = max((trial.at for trial in task.trials if changes.lasting([trial])), default=0)
    scratch = [change.path for trial in task.trials for change in trial.changes if changes.is_scratch(change)]

    def is_experiment(failure: Failure) -> bool:
        return any(changes.is_named(path, failure.check.replace("::", " ").split()) for path in scratch)

    return [
        failure
        for failure in task.failing
        if failure.at >= changed_at
        and not verdicts.could_not_run(failure)
        and not (is_experiment(failure) and not (problem and problem.check == failure.check and not task.passing))
        and (
            verdicts.same_failure(problem, failure)
            or (problem is not None and problem.check == failure.check)
            or failure.check in task.passing
            or not task.passing
        )
    ]


def _of_discussion(task: Task, cause: Quote | None) -> ObservationType | None:
    if not task.answered:
        return None
    request = task.request
    wonders = request.complains or _ASKS_WHY.search(" ".join(request.words))
    if verdicts.dead_ends_of(task):
        return None  # what was found out is told there
    is_finding = cause is not None and (cause.place <= 5 or cause.topic is Topic.CAUSE)
    if (
        cause
        and is_finding
        and task.calls
        and wonders
        and (quotes.cause_weight(cause) > 2 or (cause.final and request.complains))
    ):
        return ObservationType.DISCOVERY
    chose = any(_CHOOSES.search(sentence) and not sentence.endswith("?") for sentence in directions(request))
    return ObservationType.DECISION if chose and sum(quote.final for quote in task.quotes) >= 2 else None


def _repairs(task: Task, cause: Quote | None) -> bool:
    kept = changes.lasting(task.trials)
    if kept and all(changes.is_prose(change.path) for change in kept) and not (cause and cause.final):
        return False  # a note about a problem does not mend it
    if task.request.complains or task.subject.lower().startswith("fix"):
        return True
    if _BUILDS.search(task.request.gist):
        return False  # a test that is red before its feature exists shows no bug
    claims_fix = any(phrases.CLAIMS_FIX.search(quote.text) or quote.topic is Topic.CAUSE for quote in task.quotes)
    return task.reproduced is not None or (cause is not None and quotes.cause_weight(cause) > 2 and claims_fix)


def _of_repair(task: Task, cause: Quote | None) -> ObservationType | None:
    if task.relapse or unfixed(task):
        return None
    is_told = cause is not None or any(quote.final or quotes.change_weight(quote) > 1 for quote in task.quotes)
    return ObservationType.BUGFIX if is_told or task.reproduced or task.subject else None


def _of_other_work(task: Task) -> ObservationType:
    request = task.request
    decided = any(quote.final and phrases.DECIDES.search(quote.text) for quote in task.quotes)
    overruled = request.stance is Stance.CORRECTION and task.objection is not None and bool(task.objection.changes)
    if decided or directions(request) or overruled:
        return ObservationType.DECISION
    if refactors(task):
        return ObservationType.REFACTOR
    return ObservationType.FEATURE if builds(task) else ObservationType.CHANGE
