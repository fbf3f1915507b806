"""Words a dead end: what was tried, what came of it, and what was done in its place."""

import re

from observer.distill.citations import cite, is_inside
from observer.distill.note import Change, Fate, Quote, Request, Stance, Task, Trial
from observer.distill.rules import changes, kinds, naming, phrases, prose, quotes, titles, verdicts
from observer.records.observations import Attempt, Backing, Draft, ObservationType

ROOM = 700
MAX_OUTCOME = 200
MAX_UNDONE = 6
MAX_FILES = 12

_TEST_NAME = re.compile(r"([Tt]est\w+): ")
_OWN_WORK_DID = phrases.pattern(r"^(?:my|that|this|the) (?:\w+ )?(?:fix|change|approach|edit|patch) (.+)")


def dead_end(trial: Trial, task: Task, context: list[Quote]) -> Draft:
    """`context` is what the agent said in this task and those around it."""
    involved = _involved(trial)
    edits = [edit for change in involved for edit in change.edits]
    dropped = any(change.fate is not Fate.STANDS for change in involved)
    failures = [failure for failure in (trial.against, trial.result) if failure]
    what = _what(trial)
    title, why = _title(trial, what, task.request), _why(trial)
    return Draft(
        type=ObservationType.DISCOVERY if _is_mishap(trial) else ObservationType.DEAD_END,
        title=title,
        why=why,
        facts=_facts(trial, task, context, what, f"{title}\n{why}"),
        files=tuple(dict.fromkeys(change.path for change in involved if is_inside(change.path)))[:MAX_FILES],
        evidence=tuple(dict.fromkeys([*(failure.event for failure in failures[:1]), *trial.evidence])),
        valid_from=trial.ended_at or (trial.result.at if trial.result else trial.at),
        symptom=failures[0].symptom if failures else "",
        cues=tuple(filter(None, (task.request.gist, *changes.symbols(edits)[:6]))),
        signatures=tuple(dict.fromkeys(signature for failure in failures for signature in failure.signatures)),
        citations=cite(edits, undone=True),
        undone=tuple(edits[:MAX_UNDONE]) if dropped else (),
        backing=Backing.OBJECTION if verdicts.objects(trial) else Backing.UNDO if dropped else None,
    )


def attempt(trial: Trial) -> Attempt:
    """The same in brief, for the lesson about what did work."""
    what = _what(trial) or "a first guess"
    return Attempt(prose.capitalised(what), prose.shorten(_why(trial), MAX_OUTCOME))


def _is_mishap(trial: Trial) -> bool:
    """A command that lost work is worth a warning, but was no attempt at anything."""
    return bool(trial.command) and not trial.result


def _involved(trial: Trial) -> list[Change]:
    made = [change for change in trial.changes if not changes.is_scratch(change)]
    dropped = [change for change in made if change.fate is not Fate.STANDS]
    return sorted(dropped or made, key=lambda change: changes.is_test(change.path))


def _what(trial: Trial) -> str:
    if trial.command:
        return f"`{trial.command}`"
    involved = _involved(trial)
    announced = [trial.what] if trial.objection or not involved else [change.what for change in involved]
    names = [_named(trial), *announced] if trial.objection else [*announced, _named(trial)]
    return next(filter(None, names), "") or (changes.describe(involved) if involved else "")


def _named(trial: Trial) -> str:
    """What it was called when it was dropped, which is the surest name for the part that went."""
    by_user = (
        trial.objection
        and not trial.refused
        and (naming.retracted(trial.objection) or naming.abandoned([*trial.objection.words]) or naming.faulted(trial))
    )
    return by_user or trial.named or naming.abandoned(trial.verdict)


def _title(trial: Trial, what: str, request: Request) -> str:
    """The attempt and its outcome; or, where the attempt has no good name, the verdict on it."""
    said = [
        (sentence, float(bool(verdicts.condemning([sentence]))))
        for sentence in verdicts.judging(trial) or trial.verdict * trial.guess
    ]
    if trial.objection and verdicts.objects(trial):
        said += [(sentence, 0.5) for sentence in kinds.directions(trial.objection)]
    spoken = titles.best(said, prose.terms(what))
    if _is_mishap(trial):
        return f"{' '.join(trial.command.split()[:3])[:50].removesuffix(' --')} threw away uncommitted work"
    if trial.guess or trial.command:
        return spoken or _outcome(what, "did not work")
    name, stance = titles.brief(what, 56), trial.objection.stance if trial.objection else None
    if trial.objection and stance is Stance.RETRACTION:
        if not naming.reason(trial.objection.words):  # the agent may have said more than the user did
            name = titles.brief(max(what, trial.named, key=len), 74)
        return _joined(f"Dropped {name.removeprefix('adding ')}", naming.reason(trial.objection.words))
    if verdicts.unwanting(trial.verdict) and not verdicts.condemning(trial.verdict):
        return _joined(f"Dropped {name.removeprefix('adding ')}", naming.reason(tuple(trial.verdict)))
    for did in filter(None, map(_OWN_WORK_DID.match, verdicts.condemning(trial.verdict))):
        if len(title := f"{name} {titles.brief(did[1], 50)}") <= titles.LENGTH:
            return titles.fit(title)
    partial = trial.objection and stance is not Stance.STILL_FAILS and not trial.refused and not _named(trial)
    is_about_it = verdicts.condemning([spoken]) or prose.terms(spoken) & prose.terms(f"{what} {trial.report}")
    if (partial or what.startswith("`") or name.endswith("…")) and is_about_it and titles.stands_alone(spoken):
        return spoken
    if trial.objection and re.match(r"`[^`]* ", what):
        name = what = f"the first version in {what.rpartition(' ')[2]}"  # one line of it would say nothing
        if fault := _fault(trial):
            return fault
    if trial.objection and stance is not Stance.STILL_FAILS and not partial:
        return _joined(
            f"Dropped {titles.brief(what, 74)}",
            prose.uncapitalised(spoken)
            or (naming.reason(trial.objection.words) if trial.refused or naming.faulted(trial) else ""),
        )
    if stance is Stance.STILL_FAILS or verdicts.persisted(trial):
        return _did_not_fix(what, _problems(trial, request)) or _outcome(what, "did not help")
    if partial and verdicts.objects(trial):
        return _fault(trial) or titles.fit(f"Replaced: {titles.brief(what, 75)}")
    return (not trial.result and _did_not_fix(what, _problems(trial, request))) or _outcome(what, "did not work")


def _outcome(what: str, outcome: str) -> str:
    return titles.fit(f"{titles.brief(what, titles.LENGTH - len(outcome) - 1)} {outcome}")


def _fault(trial: Trial) -> str:
    """What the agent found wrong with it, if that makes a title."""
    fault = titles.best(((sentence, 0) for sentence in verdicts.judging(trial)), set())
    return fault if titles.stands_alone(fault) else ""


def _did_not_fix(what: str, problems: list[str]) -> str:
    for problem in problems:
        name = titles.brief(what, max(titles.LENGTH - len(f" did not fix {problem}"), 24))
        title = titles.bare(f"{name} did not fix {problem}")
        if len(title) <= titles.LENGTH and not name.endswith("…"):
            return title
    return ""


def _problems(trial: Trial, request: Request) -> list[str]:
    """Names for what it was meant to fix, best first. A tally such as "3 tests, 1 failure" names nothing."""
    found: list[str] = []
    if trial.against:
        test = _TEST_NAME.match(next(iter(trial.against.signatures), ""))
        if test or len(prose.terms(trial.against.symptom)) >= 3:
            found.append(test[1] if test else trial.against.symptom)
    if request.complains and not request.failure:
        report = next(iter(prose.split(request.gist)), "").partition(", ")[0].rstrip(".!")
        if len(prose.terms(report)) >= 3 and not titles.tells_of_a_change(report) and not report.endswith(("?", ":")):
            found.append(f"“{report}”")
    return found


def _joined(head: str, reason: str) -> str:
    room = titles.LENGTH - len(head) - 2
    reason = titles.brief(reason, room) if reason and room >= 20 else ""
    return titles.fit(f"{head}: {reason}" if reason and not reason.endswith("…") else head)


def _why(trial: Trial) -> str:
    objection, judging = trial.objection, verdicts.judging(trial)
    if objection and (
        objection.stance is Stance.RETRACTION or (verdicts.objects(trial) and not (judging or trial.result))
    ):
        return _users_words(objection)
    why = next(iter(judging or trial.verdict), "") or _result(trial)
    return why or (
        "It was undone." if any(change.fate is Fate.UNDONE for change in trial.changes) else "It was replaced."
    )


def _result(trial: Trial) -> str:
    if not trial.result or not trial.result.symptom:
        return ""
    symptom = prose.shorten(" ".join(trial.result.symptom.split()), 160)
    return f"Still failed: {symptom}" if verdicts.persisted(trial) else f"Failed: {symptom}"


def _users_words(objection: Request) -> str:
    return f"The user said: {prose.shorten(' '.join(objection.words[:3]) or objection.gist, 200)}"


def _facts(trial: Trial, task: Task, context: list[Quote], what: str, said: str) -> tuple[str, ...]:
    stated = [
        trial.report or (f"Tried {what}." if what and titles.bare(what).lower() not in said.lower() else ""),
        _users_words(trial.objection) if trial.objection and verdicts.objects(trial) and not trial.result else "",
        _result(trial),
    ]
    facts = [fact for fact in stated if fact and fact not in said]
    said = "\n".join([said, *facts])
    subject = prose.terms(f"{what} {trial.report} {' '.join(trial.verdict)}")
    pool = [Quote(sentence, final=True, opens=True) for sentence in trial.verdict]
    if not trial.command:
        # A verdict elsewhere is on another attempt, or repeats this one.
        fresh = [quote for quote in context if not verdicts.condemning([quote.text])]
        related = [quote for quote in fresh if len(prose.terms(quote.text) & subject) >= 2]
        since = [
            quote
            for quote in task.quotes
            if task.answered and quote in (fresh if verdicts.persisted(trial) else related)
        ]
        found = (*quotes.causes(related, subject)[:2], quotes.cause(since, subject), quotes.change(since, subject))
        pool += [quote for quote in found if quote and quote.text not in trial.verdict]
    facts += [quote.text for quote in quotes.select(pool, subject, said, ROOM - len(said), least=0)]
    return tuple(facts)
