"""Words the one lesson of a task, if it has one: what was wrong or wanted, why, and what was done about it."""

import re
from collections.abc import Set
from pathlib import PurePosixPath

from observer.distill.citations import cite, is_inside
from observer.distill.note import Change, Failure, Quote, Task, Topic
from observer.distill.rules import changes, dead_ends, kinds, naming, phrases, prose, quotes, titles, verdicts
from observer.records.observations import MAX_TEXT, Attempt, Draft, ObservationType

ROOM = {ObservationType.BUGFIX: 720, ObservationType.DECISION: 700, ObservationType.DISCOVERY: 620}
DEFAULT_ROOM = 620
MAX_TRIED = 3
MAX_FILES = 12
MAX_CUES = 20

_GIVES_REASON = re.compile(r"\b(?:because|since|so that|avoids?|otherwise)\b")
_COMMIT_PREFIX = re.compile(r"^\w+(?:\([^)]*\))?!?: |^\[[^\]]*\] ")


def lesson(task: Task, before: list[Task]) -> Draft | None:
    """`before` are the tasks that came earlier, in which the same failure may have been worked on."""
    kept = changes.lasting(task.trials)
    failed = verdicts.dead_ends_of(task)
    judgements = {sentence for trial in failed for sentence in trial.verdict if not trial.objection}
    tried_in_vain = {trial.what for trial in failed if trial.what}
    said = [
        quote
        for quote in quotes.quotable(task.quotes)
        if quote.final or (quote.text not in judgements and naming.intent(quote.text) not in tried_in_vain)
    ]
    said = [
        quote
        for quote in said
        if not (failed and verdicts.condemning([quote.text]) and verdicts.gives_up([quote.text]))
    ]
    subject = prose.terms(" ".join([task.request.gist, *task.request.words, *task.request.names]))
    subject |= prose.terms(" ".join(PurePosixPath(change.path).stem for change in kept))
    cause = quotes.cause(said, subject)
    kind = kinds.kind_of(task, cause)
    if kind is ObservationType.BUGFIX and not (cause and (cause.final or quotes.cause_weight(cause) > 2)):
        cause = quotes.account(said) or cause
    explains = kind in (ObservationType.BUGFIX, ObservationType.DISCOVERY)
    if kind is None or not (title := _title(task, said, subject, cause if explains else None, kind)):
        return None

    problems = _problems(task)
    problem = next(iter(problems), None)
    earlier = [
        dead_ends.attempt(trial)
        for other in before
        for trial in verdicts.dead_ends_of(other)
        if verdicts.same_failure(trial.against, problem)
    ]
    tried = (*earlier, *map(dead_ends.attempt, failed))[-MAX_TRIED:]
    lead = cause if explains else _reason(task)
    why = lead.text if lead else _asked(task, title)
    still = [f"`{failure.check}` still fails: {failure.symptom}" for failure in kinds.unfixed(task)[:1] if kept]
    still = [prose.shorten(text, 160) for text in still]
    room = _room(kind, [title, why, *still], tried)
    known = " ".join([title, why, *(attempt.what for attempt in tried)])
    chosen = quotes.select(said, subject, known, room, first=quotes.change(said, subject))
    edits = changes.standing_edits(kept)
    grounds = [
        *task.evidence[:1],
        problem.event if problem else "",
        *task.evidence,
        *(q.event for q in (lead, *chosen) if q),
    ]
    cues = [task.request.gist, *changes.symbols(edits)[:8], *task.request.names]
    return Draft(
        type=kind,
        title=title,
        why=why,
        facts=(*(quote.text for quote in chosen), *still),
        tried=tried,
        files=_files(task, kept, " ".join([why, *(quote.text for quote in chosen)])),
        evidence=tuple(dict.fromkeys(filter(None, grounds))),
        valid_from=task.at,
        symptom=(problem.symptom if problem else task.request.gist) if explains else "",
        cues=tuple(dict.fromkeys(filter(None, cues)))[:MAX_CUES],
        signatures=tuple(dict.fromkeys(name for each in problems for name in each.signatures)) if explains else (),
        citations=cite(edits, undone=False),
        commit=task.commit,
    )


def _title(task: Task, said: list[Quote], subject: Set[str], cause: Quote | None, kind: ObservationType) -> str:
    """A fix is best known by its cause, and other work by what it changed."""
    causes = [cause, *quotes.causes(said, subject)] if cause else []
    told = {sentence for trial in verdicts.dead_ends_of(task) if not cause for sentence in trial.verdict}
    candidates = [
        (quote.text, _head_start(quote, cause, is_cause=quote in causes))
        for quote in said
        if quote.topic not in (Topic.OPTIONS, Topic.OPEN)
        and quote.text not in told
        and not quotes.only_locates(quote.text)
        if quote in causes or (kind is not ObservationType.DISCOVERY and _may_head(quote, subject))
    ]
    candidates.append((_COMMIT_PREFIX.sub("", task.subject), 2.7 if cause else 3.5))
    gist = task.request.gist
    if kind is ObservationType.BUGFIX and task.request.headline:
        candidates.append((gist, 1.7))
    elif kind is ObservationType.DECISION:
        candidates += [(sentence, 1.0) for sentence in kinds.directions(task.request)]
    elif kind is not ObservationType.DISCOVERY:
        candidates.append((gist, 0.5 if titles.tells_of_a_change(gist) else -1))
    title = titles.best(candidates, subject)
    if kept := changes.lasting(task.trials):
        return title or titles.fit(changes.describe(kept))
    return title if task.scripted or titles.stands_alone(title) else ""


def _may_head(quote: Quote, subject: Set[str]) -> bool:
    """It tells of a change, or opens the answer and speaks of what was asked."""
    opens = quote.final and quote.place <= 1 and bool(prose.terms(quote.text) & subject or not quote.text.isascii())
    return opens or quotes.change_weight(quote) > 0


def _head_start(quote: Quote, cause: Quote | None, *, is_cause: bool) -> float:
    as_cause = min(max(quotes.cause_weight(quote), 1.1), 2.2) + 0.6 * (quote is cause) if is_cause else 0
    as_change = min(quotes.change_weight(quote), 2.2) * (0.6 if cause else 0.9)
    return (
        max(as_cause, as_change)
        + 2.0 * bool(phrases.DECIDES.search(quote.text))
        + 0.6 * quote.final
        + 0.4 * quote.opens
        + 0.6 * 0.7**quote.place
        - 0.8 * quote.listed
        - 1.5 * bool(phrases.NARRATION.match(quote.text))
        - 2.0 * naming.is_about_tests(quote.text)
    )


def _reason(task: Task) -> Quote | None:
    reasons = (quote for quote in task.quotes if quote.final and _GIVES_REASON.search(quote.text))
    return None if kinds.directions(task.request) else next(reasons, None)


def _asked(task: Task, title: str) -> str:
    directed = kinds.directions(task.request)
    asked = " ".join(directed[:2]) or task.request.gist
    return (
        f"Asked: {prose.shorten(asked, 200)}"
        if len(prose.terms(asked) - prose.terms(title)) >= (1 if directed else 2)
        else ""
    )


def _room(kind: ObservationType, written: list[str], tried: tuple[Attempt, ...]) -> int:
    used = sum(len(text) + 1 for text in written)
    attempts = sum(len(attempt.what) + len(attempt.outcome) + 3 for attempt in tried)
    return min(ROOM.get(kind, DEFAULT_ROOM) - attempts // 3, MAX_TEXT - attempts) - used


def _files(task: Task, kept: list[Change], text: str) -> tuple[str, ...]:
    named = [path for path in task.looked_at if PurePosixPath(path).name in text]
    return tuple(dict.fromkeys(filter(is_inside, [change.path for change in kept] or named)))[:MAX_FILES]


def _problems(task: Task) -> list[Failure]:
    """The failures that it explains. One that never turned green, while other checks did, was beside the point."""
    seen, pasted = task.reproduced, task.request.failure
    if seen and task.passing and not verdicts.same_failure(seen, pasted):
        seen = seen if any(verdicts.covers(check, seen.check) for check in task.passing) else None
    return [failure for failure in (seen, pasted) if failure]
