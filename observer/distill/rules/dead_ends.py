"""Words a dead end: what was tried, what came of it, and what was done in its place."""

import re

from observer.distill.citations import cite, is_inside
from observer.distill.note import Fate, Quote, Request, Stance, Task, Trial
from observer.distill.rules import changes, phrases, prose, quotes, titles, verdicts
from observer.records.observations import Attempt, Backing, Draft, ObservationType

ROOM = 650
MAX_WHAT = 140
MAX_OUTCOME = 160
MAX_UNDONE = 6


def dead_end(trial: Trial, task: Task) -> Draft:
    made = [change for change in trial.changes if not changes.is_scratch(change)]
    dropped = [change for change in made if change.fate is not Fate.STANDS]
    undone = [edit for change in dropped for edit in change.edits][:MAX_UNDONE]
    problem = trial.against or trial.result
    title, why = _title(trial), _why(trial)
    return Draft(
        type=ObservationType.DEAD_END,
        title=title,
        why=why,
        facts=_facts(trial, task, f"{title} {why}"),
        files=tuple(dict.fromkeys(change.path for change in dropped or made if is_inside(change.path))),
        evidence=tuple(dict.fromkeys([*([problem.event] if problem else []), *trial.evidence])),
        valid_from=trial.ended_at or (trial.result.at if trial.result else trial.at),
        symptom=problem.symptom if problem else "",
        cues=tuple(filter(None, (task.request.gist, *changes.symbols(undone)[:6]))),
        signatures=tuple(
            dict.fromkeys(s for failure in (trial.against, trial.result) if failure for s in failure.signatures)
        ),
        citations=cite((edit for change in dropped or made for edit in change.edits), undone=True),
        undone=tuple(undone),
        backing=Backing.OBJECTION if trial.objection else Backing.UNDO if dropped else None,
    )


def attempt(trial: Trial) -> Attempt:
    """The same in brief, for the lesson about what did work."""
    return Attempt(prose.capitalised(_what(trial)), prose.shorten(_why(trial), MAX_OUTCOME))


def _what(trial: Trial) -> str:
    if trial.command:
        return trial.what or f"`{trial.command}`"
    made = [change for change in trial.changes if not changes.is_scratch(change)]
    dropped = [change for change in made if change.fate is not Fate.STANDS] or made
    if trial.objection:
        what = verdicts.thing_retracted(trial.objection) or trial.what
    else:
        what = next((change.what for change in dropped if change.what), "")
    return prose.shorten(what or (changes.describe(dropped) if dropped else trial.what), MAX_WHAT)


def _title(trial: Trial) -> str:
    what, objection = titles.brief(_what(trial), 60), trial.objection
    if objection and objection.stance is Stance.RETRACTION:
        return _joined(f"Dropped {what}", _reason(objection))
    if objection and (trial.refused or objection.stance is Stance.CORRECTION):
        return _joined(f"Turned down: {what}", "")
    if (objection and objection.stance is Stance.STILL_FAILS) or verdicts.same_failure(trial.against, trial.result):
        symptom = trial.against.symptom if trial.against else ""
        full = f"{what} did not fix {symptom}"
        return titles.fit(full if symptom and len(what) <= 42 else f"{what} did not help")
    if trial.command and trial.verdict:
        return titles.best([(sentence, 0) for sentence in trial.verdict if phrases.VERDICT.search(sentence)], set())
    return titles.fit(f"{what} did not work" if trial.result or trial.condemned else f"Dropped {what}")


def _joined(head: str, reason: str) -> str:
    return titles.fit(f"{head}: {reason}" if reason and len(head) + len(reason) < titles.LENGTH + 15 else head)


def _reason(objection: Request) -> str:
    """The user's words without the order to remove it."""
    clauses = (
        phrases.without_interjection(clause).strip(" .!")
        for sentence in objection.words
        for clause in re.split(r"[,;:] (?:so |and )?| [—–-] |\b(?:because|since) ", sentence)
    )
    reasons = [clause for clause in clauses if len(clause.split()) >= 3 and not verdicts.RETRACTS.search(clause)]
    reason = next((clause for clause in reasons if not phrases.UNWANTED.search(clause)), reasons[0] if reasons else "")
    return reason[0].lower() + reason[1:] if re.match(r"[A-Z][a-z]+ ", reason) else reason


def _why(trial: Trial) -> str:
    if trial.objection and (trial.objection.stance is Stance.RETRACTION or not trial.verdict) and trial.objection.words:
        return _users_words(trial.objection)
    condemning = [sentence for sentence in trial.verdict if phrases.VERDICT.search(sentence)]
    if why := next(iter(condemning or trial.verdict), ""):
        return why
    if trial.result:
        return f"{'Still' if verdicts.same_failure(trial.against, trial.result) else 'Then'} failed: {trial.result.symptom}"
    return "It was undone." if any(change.fate is Fate.UNDONE for change in trial.changes) else "It was replaced."


def _users_words(objection: Request) -> str:
    return f"The user said: {prose.shorten(' '.join(objection.words[:3]), 240)}"


def _facts(trial: Trial, task: Task, said: str) -> tuple[str, ...]:
    facts = []
    what = _what(trial)
    if titles.bare(what).lower() not in said.lower():
        facts.append(f"Tried {what}.")
    if trial.objection and trial.objection.words and _users_words(trial.objection) not in said:
        facts.append(_users_words(trial.objection))
    if trial.result and trial.result.symptom not in said:
        facts.append(
            f"{'Still' if verdicts.same_failure(trial.against, trial.result) else 'Then'} failed: {trial.result.symptom}"
        )
    said = " ".join([said, *facts])
    subject = prose.terms(said)
    later = []
    if task.answered and not trial.command:
        later = [quote for quote in (quotes.cause(task.quotes, subject), quotes.change(task.quotes, subject)) if quote]
    verdict = [Quote(sentence, final=True) for sentence in trial.verdict]
    facts += [quote.text for quote in quotes.select([*verdict, *later], subject, said, ROOM - len(said))]
    return tuple(facts)
