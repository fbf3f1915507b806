"""Words what a piece of work has shown: its dead ends, and its fix or the cause that was found."""

import re
from collections.abc import Iterable
from dataclasses import replace

from observer.distill.citations import cite, is_inside
from observer.distill.rules import changes, english, prose
from observer.distill.trail import Attempt, Change, Explanation, Failure, State, Work
from observer.records import observations
from observer.records.observations import MAX_TEXT, MAX_TITLE, Backing, Draft, ObservationType

MAX_FILES = 12
MAX_TRIED = 4
MAX_UNDONE = 6

_TEST_NAME = re.compile(r"([Tt]est\w+): ")


def of(work: Work) -> dict[str, Draft | None]:
    """What each of its keys now stands for, if anything."""
    dead = [attempt for attempt in work.attempts if _is_dead_end(attempt)]
    drafts: dict[str, Draft | None] = {_key(attempt): None for attempt in work.attempts}
    drafts |= {_key(attempt): _dead_end(attempt, work) for attempt in dead}
    unwanted = [each for each in work.attempts if each.objection and all(c.gone for c in each.changes)][:1]
    drafts |= {_key(each): _unwanted(each, each.objection) for each in unwanted if each.objection}
    return drafts | {work.key: _conclusion(work, dead)}


def explained(words: Explanation, works: Iterable[Work], commit: str = "") -> Draft:
    """A commit message or a cause, on the grounds of the work that it tells of."""
    kept = [change for work in works for change in standing(work)]
    edits = changes.standing_edits(kept)
    return Draft(
        type=ObservationType.BUGFIX if english.FIXES.search(words.title) else ObservationType.CHANGE,
        title=words.title,
        why=words.why,
        facts=words.facts,
        files=_files(kept),
        evidence=(words.event,),
        valid_from=words.at,
        cues=tuple(changes.symbols(edits)[:6]),
        citations=cite(edits, undone=False),
        commit=commit,
    )


def standing(work: Work) -> list[Change]:
    return [change for attempt in work.attempts for change in changes.meant(attempt) if not change.gone]


def _conclusion(work: Work, dead: list[Attempt]) -> Draft | None:
    kept, cause = standing(work), _titled(work)
    is_checked = bool(kept and (work.passed or work.commit)) and not any(each.found for each in work.failing)
    plan = work.plan if is_checked else None
    if work.message and (kept or not work.attempts) and not (plan and not english.CONSEQUENCE.search(work.message.why)):
        words, is_fix = work.message, bool(work.fixed or work.cause)
    elif plan:
        words, is_fix = plan, False
    elif cause and is_checked:
        words, is_fix = cause, True
    elif work.fixed and is_checked and dead:
        words, is_fix = _unexplained(work, work.fixed, kept), True
    elif cause and work.looked and not work.recalled and _is_finding(cause, work):
        return replace(explained(cause, [work]), type=ObservationType.DISCOVERY, cues=(work.report or work.request,))
    else:
        return None
    draft = explained(words, [work], work.commit)
    problem = work.fixed or next((attempt.against for attempt in dead if attempt.against), None)
    edits = (attempt.evidence[0] for attempt in work.attempts if attempt.state is State.PASSED)
    evidence = (*work.evidence, problem.event if problem else "", *edits, work.passed, words.event)
    draft = replace(
        draft,
        type=ObservationType.BUGFIX if is_fix else draft.type,
        tried=tuple(observations.Attempt(_what(each), _outcome(each)) for each in dead[-MAX_TRIED:]),
        evidence=tuple(dict.fromkeys(filter(None, evidence))),
        valid_from=work.at or words.at,
        symptom=problem.symptom if problem else "",
        signatures=problem.signatures if problem else (),
        cues=tuple(filter(None, ((is_fix and work.report) or work.request, *draft.cues))),
    )
    while len(draft.text) > MAX_TEXT:
        draft = replace(draft, facts=()) if draft.facts else replace(draft, tried=draft.tried[1:])
    return draft


def _titled(work: Work) -> Explanation | None:
    """A commit's subject was written as a title, so it is taken if it tells of the same thing as the cause."""
    cause = work.cause
    if cause is None or (english.TRIVIA.search(work.subject) and not work.fixed):
        return None
    is_same = english.FIXES.search(work.subject) and len(prose.terms(work.subject) & prose.terms(cause.why)) >= 2
    if is_same and not english.CHORE.search(work.subject):
        return replace(cause, title=work.subject)
    return cause if cause.title else None


def _is_finding(cause: Explanation, work: Work) -> bool:
    """No check bears it out, so it must say both what is wrong and what comes of that."""
    is_settled = standing(work) and work.answer if work.attempts else cause.final
    return bool(is_settled and english.CONSEQUENCE.search(cause.why))


def _unexplained(work: Work, failure: Failure, kept: list[Change]) -> Explanation:
    """No cause was recognised, so it has none. The answer is quoted as that, in whatever language it is."""
    what = kept[-1].name
    facts = [f"`{failure.check}` passed after {what}." if failure.check else ""]
    facts += [f"The agent's answer: {work.answer}"] if work.answer else []
    return Explanation(work.passed, work.at, _title(kept[-1], "", "fixed", failure), "", tuple(filter(None, facts)))


def _is_dead_end(attempt: Attempt) -> bool:
    """Getting its own new code to run is not the agent's attempt at anything."""
    if attempt.state is not State.DEAD or not changes.meant(attempt):
        return False
    if attempt.result and english.SLIP.search(attempt.result.symptom):
        return False
    check = attempt.result.check if attempt.result else ""
    if check and all(change.created and change.path.endswith(check) for change in _dropped(attempt)):
        return False  # a script that it wrote to see the failure
    return bool(attempt.against.found if attempt.against else attempt.dismissal and attempt.announced)


def _dead_end(attempt: Attempt, work: Work) -> Draft:
    dropped, against = _dropped(attempt), attempt.against
    edits = [edit for change in dropped for edit in change.edits if edit.added or edit.removed]
    return Draft(
        type=ObservationType.DEAD_END,
        title=_title(dropped[0], attempt.announced, "did not fix" if against else "did not help", against),
        why=f"{_what(attempt)}: {_outcome(attempt)}",
        facts=(f"The failure: {against.symptom}",) if against and attempt.dismissal else (),
        files=_files(dropped),
        evidence=tuple(dict.fromkeys([*([against.event] if against else []), *attempt.evidence])),
        valid_from=attempt.result.at if attempt.result else attempt.at,
        symptom=against.symptom if against else "",
        cues=tuple(filter(None, (work.request, *changes.symbols(edits)[:6]))),
        signatures=against.signatures if against else (),
        citations=cite(edits, undone=True),
        undone=tuple(edits[:MAX_UNDONE]),
        backing=Backing.UNDO,
    )


def _unwanted(attempt: Attempt, objection: Explanation) -> Draft:
    dropped = _dropped(attempt)
    return Draft(
        type=ObservationType.DEAD_END,
        title=objection.title,
        why=f"{_what(attempt)} was undone when the user said: {objection.why}",
        files=_files(dropped),
        evidence=(*attempt.evidence, objection.event),
        valid_from=objection.at,
        undone=tuple(edit for change in dropped for edit in change.edits if edit.added)[:MAX_UNDONE],
        backing=Backing.OBJECTION,
    )


def _title(change: Change, announced: str, outcome: str, failure: Failure | None) -> str:
    """The fullest wording that fits. Nothing is cut off, least of all the word that changed."""
    problems = [""]
    if failure:
        test = _TEST_NAME.match(next(iter(failure.signatures), ""))
        problems = [test[1] if test else f"“{failure.symptom}”", failure.check, "the failure"]
    whats = [announced, change.name if "…" not in change.name else "", change.gist, f"changing {change.path}"]
    titles = (
        f"{prose.capitalised(what)} {outcome} {problem}".replace("`", "").strip()
        for group in (whats[:3], whats[3:])
        for problem in problems
        for what in group
        if what and (problem or not failure)
    )
    return next((title for title in titles if len(title) <= MAX_TITLE), f"An edit {outcome} {problems[-1]}".strip())


def _what(attempt: Attempt) -> str:
    code = " and ".join(change.name for change in _dropped(attempt)[:2])
    return prose.capitalised(f"{attempt.announced} ({code})" if attempt.announced else code)


def _outcome(attempt: Attempt) -> str:
    result, against = attempt.result, attempt.against
    if attempt.dismissal or not result:
        return prose.shorten(attempt.dismissal, 200)
    if not result.check and not result.signatures:
        return f"the user said: {result.symptom}"
    again = "still failed" if against and result.symptom == against.symptom else "then failed"
    return f"it {again} with {prose.shorten(result.symptom, 140)}"


def _dropped(attempt: Attempt) -> list[Change]:
    meant = changes.meant(attempt)
    return [change for change in meant if change.gone] or meant


def _key(attempt: Attempt) -> str:
    return f"trial:{attempt.evidence[0]}"


def _files(involved: Iterable[Change]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(change.path for change in involved if is_inside(change.path)))[:MAX_FILES]
