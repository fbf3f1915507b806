"""Words the one lesson of a task, if it has one: what was wrong or wanted, why, and what was done about it."""

import re
from pathlib import PurePosixPath

from observer.distill.citations import cite, is_inside
from observer.distill.note import Change, Failure, Quote, Stance, Task, Topic
from observer.distill.rules import changes, dead_ends, phrases, prose, quotes, titles, verdicts
from observer.distill.rules.phrases import pattern
from observer.records.observations import MAX_TEXT, Attempt, Draft, ObservationType

ROOM = {ObservationType.BUGFIX: 760, ObservationType.DECISION: 700, ObservationType.DISCOVERY: 640}
DEFAULT_ROOM = 560
MAX_TRIED = 3
MAX_FILES = 12
MAX_CUES = 20

_REFACTORS = pattern(r"\b(?:refactor|renam|extract|restructur|simplif|reorgani[sz]|dedup|clean ?up|tidy|reus)\w*")
_BUILDS = pattern(r"\b(?:add(?:ed|s)?|implement\w*|creat(?:e|ed)|buil[dt]|support|introduc\w+|new)\b")
_DIRECTS = pattern(r"""
    \b(?:instead|rather than|by default|should(?:n't| not| never| always| only)|must(?:n't| not)?|(?:i|we) (?:don't )?want|
    let's (?:go with|use|keep)|go with|(?:i|we) (?:like|prefer) the)\b
""")
_ASKS_WHY = pattern(r"\b(?:why|how come|what(?:'s| is) (?:causing|wrong|going on)|investigate|any reason)\b")


def lesson(task: Task) -> Draft | None:
    kept = changes.lasting(task.trials)
    subject = prose.terms(" ".join([task.request.gist, *task.request.words, *task.request.names]))
    subject |= prose.terms(" ".join(PurePosixPath(change.path).stem for change in kept))
    cause, change = quotes.cause(task.quotes, subject), quotes.change(task.quotes, subject)
    kind = _kind(task, kept, cause)
    if kind is None:
        return None
    problem = task.reproduced or task.request.failure
    explains = kind in (ObservationType.BUGFIX, ObservationType.DISCOVERY)
    title = _title(task, kept, subject, explains)
    if not title:
        return None
    lead = cause if explains else _reason(task)
    why = lead.text if lead else _asked(task, title)
    failed = [trial for trial in task.trials if verdicts.is_dead_end(trial)]
    tried = tuple(map(dead_ends.attempt, failed[-MAX_TRIED:]))
    still = [f"`{failure.check}` still fails: {failure.symptom}" for failure in _unfixed(task)[:1] if kept]
    room = _room(kind, [title, why, *still], tried)
    chosen = quotes.select(task.quotes, subject, why, room, first=change)
    chosen = [quote for quote in chosen if titles.bare(quote.text) != title]
    edits = [edit for change in sorted(kept, key=lambda change: changes.is_test(change.path)) for edit in change.edits]
    said = [quote.event for quote in (lead, *chosen) if quote]
    return Draft(
        type=kind,
        title=title,
        why=why,
        facts=(*(quote.text for quote in chosen), *still),
        tried=tried,
        files=_files(task, kept, " ".join([why, *(quote.text for quote in chosen)])),
        evidence=tuple(
            dict.fromkeys([*task.evidence[:1], *([problem.event] if problem else []), *task.evidence, *said])
        ),
        valid_from=task.at,
        symptom=(problem.symptom if problem else task.request.gist) if explains else "",
        cues=tuple(filter(None, dict.fromkeys([task.request.gist, *changes.symbols(edits)[:8], *task.request.names])))[
            :MAX_CUES
        ],
        signatures=_signatures(task) if explains else (),
        citations=cite(edits, undone=False),
        commit=task.commit,
    )


def _kind(task: Task, kept: list[Change], cause: Quote | None) -> ObservationType | None:
    request = task.request
    said = " ".join(request.words)
    explained = cause is not None and quotes.cause_weight(cause) > 2
    if task.refuted:
        return None
    if not kept and not task.scripted:
        if not task.answered:
            return None
        if explained and task.calls and (request.complains or _ASKS_WHY.search(said)):
            return ObservationType.DISCOVERY
        chose = any(_DIRECTS.search(sentence) and not sentence.endswith("?") for sentence in request.words)
        return ObservationType.DECISION if chose and not request.complains and _agrees(task) else None
    if not task.answered and not task.commit and not (task.passing and not task.failing and (cause or task.reproduced)):
        return None
    claims_fix = any(phrases.CLAIMS_FIX.search(quote.text) or quote.topic is Topic.CAUSE for quote in task.quotes)
    cured = task.reproduced is not None and not _BUILDS.search(request.gist)
    if request.complains or cured or (explained and claims_fix and not _BUILDS.search(request.gist)):
        if task.relapse or (
            _unfixed(task) and any(verdicts.covers(f.check, c) for f in _unfixed(task) for c in task.passing)
        ):
            return None
        if _unfixed(task):
            return ObservationType.CHANGE if any(quote.final for quote in task.quotes) else None
        return ObservationType.BUGFIX if task.quotes or task.reproduced else None
    if not task.quotes and not task.subject and not kept:
        return None
    if _DIRECTS.search(said) or request.stance is Stance.CORRECTION:
        return ObservationType.DECISION
    if _REFACTORS.search(request.gist):
        return ObservationType.REFACTOR
    code = [change for change in kept if not changes.is_test(change.path) and not change.path.endswith((".md", ".rst"))]
    builds = _BUILDS.search(request.gist) or any(change.created for change in code)
    return ObservationType.FEATURE if code and builds else ObservationType.CHANGE


def _agrees(task: Task) -> bool:
    return sum(quote.final for quote in task.quotes) >= 2


def _unfixed(task: Task) -> list[Failure]:
    """Failures, since the last change, of the check that showed the problem or of one that had passed."""
    first = task.reproduced or task.request.failure
    return [
        failure
        for failure in task.failing
        if failure.at >= max((trial.at for trial in task.trials if changes.lasting([trial])), default=0)
        and not verdicts.could_not_run(failure)
        and (
            verdicts.same_failure(first, failure)
            or (first and first.check == failure.check)
            or failure.check in task.passing
            or not task.passing
        )
    ]


def _title(task: Task, kept: list[Change], subject: set[str], explains: bool) -> str:
    candidates = [
        (
            quote.text,
            max(
                min(quotes.cause_weight(quote), 2.5) * (0.8 if explains else 0),
                min(quotes.change_weight(quote), 2.5) * 0.7,
            )
            + 0.5 * quote.final
            + 0.6 * quote.opens,
        )
        for quote in task.quotes
        if quote.topic not in (Topic.OPTIONS, Topic.OPEN) and not quotes.only_locates(quote.text)
    ]
    candidates.append((re.sub(r"^\w+(?:\([^)]*\))?!?: ", "", task.subject), 2.2))
    if kept or task.scripted:
        candidates.append((task.request.gist, 0))
    return titles.best(candidates, subject) or titles.fit(changes.describe(kept) if kept else "")


def _reason(task: Task) -> Quote | None:
    reasons = (
        quote
        for quote in task.quotes
        if quote.final and re.search(r"\b(?:because|since|so that|avoids?)\b", quote.text)
    )
    return None if _DIRECTS.search(" ".join(task.request.words)) else next(reasons, None)


def _asked(task: Task, title: str) -> str:
    words = [sentence for sentence in task.request.words if _DIRECTS.search(sentence)]
    asked = " ".join(words[:2]) or task.request.gist
    return f"Asked: {prose.shorten(asked, 200)}" if len(asked) > 15 and titles.bare(asked) != title else ""


def _room(kind: ObservationType, written: list[str], tried: tuple[Attempt, ...]) -> int:
    used = sum(len(text) + 1 for text in written)
    attempts = sum(len(attempt.what) + len(attempt.outcome) + 3 for attempt in tried)
    return min(ROOM.get(kind, DEFAULT_ROOM) - attempts // 3, MAX_TEXT - attempts) - used


def _files(task: Task, kept: list[Change], text: str) -> tuple[str, ...]:
    named = (path for path in task.looked_at if PurePosixPath(path).name in text)
    paths = [change.path for change in kept] or named
    return tuple(dict.fromkeys(filter(is_inside, paths)))[:MAX_FILES]


def _signatures(task: Task) -> tuple[str, ...]:
    seen = (task.reproduced, task.request.failure)
    return tuple(dict.fromkeys(signature for failure in seen if failure for signature in failure.signatures))
