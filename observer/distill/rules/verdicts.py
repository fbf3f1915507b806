"""What became of a trial: the checks after it, what the agent said about it, and whether that makes it a dead end."""

import re

from observer.distill.note import Failure, Fate, Quote, Stance, Task, Trial
from observer.distill.rules import changes, naming, phrases, prose, quotes
from observer.distill.rules.requests import FORBIDS
from observer.records.events import Event

MAX_VERDICT = 4

_SLIP = re.compile(
    r"SyntaxError|IndentationError|NameError|ReferenceError|syntax error|undefined:|not used|Cannot find name"
)
_STATIC = re.compile(r"^(?!.*test).*(?:lint|ruff|flake8|mypy|pyright|tsc|vet|clippy|fmt|types|typecheck)")
_COULD_NOT_RUN = re.compile(
    r"command not found|: not found$|No module named|can't open file|cd:.*[Nn]o such file|unrecognized arguments|"
    r"unknown flag|ImproperlyConfigured|file or directory not found|ERROR: (?:not found|usage)|^ImportError"
)


def dead_ends_of(task: Task) -> list[Trial]:
    """Trials that fell to the very same words are steps of one attempt, and the first stands for it."""
    found: dict[str, Trial] = {}
    for trial in filter(is_dead_end, task.trials):
        if _lives_on(trial, task):
            continue
        verdict = next(
            (sentence for sentence in condemning(trial.verdict) if len(prose.terms(sentence)) > 3), trial.key
        )
        found.setdefault(verdict, trial)
    return list(found.values())


def is_dead_end(trial: Trial) -> bool:
    made = [change for change in trial.changes if not changes.is_scratch(change)]
    fates = {change.fate for change in made}
    judged = trial.condemned or trial.given_up
    if trial.excused:
        return False
    if trial.guess or trial.command:
        return True  # these are only recorded once the agent has ruled them out
    if trial.objection:
        if trial.refused or (trial.objection.stance is Stance.STILL_FAILS and trial.what):
            return True
        if Fate.UNDONE in fates:
            return objects(trial) or judged
        # Code is rewritten all the time, so a replacement needs words that find fault with it.
        return Fate.REPLACED in fates and (
            judged or (objects(trial) and bool(trial.named or judging(trial) or _directs(trial)))
        )
    if trial.result and _is_slip(trial.result) and not (trial.condemned and trial.given_up):
        return False
    if Fate.UNDONE in fates:
        return judged or bool(trial.against and trial.result)
    if all(changes.is_test(change.path) for change in made):
        return bool(made) and trial.condemned and trial.given_up  # otherwise a test that is still being written
    if Fate.REPLACED in fates:
        return judged or persisted(trial)
    return trial.condemned and trial.given_up


def objects(trial: Trial) -> bool:
    """Whether the prompt behind this trial was an objection, by its own words or by the agent's reply."""
    return trial.objection is not None and (
        trial.objection.stance not in (Stance.NONE, Stance.ASSENT) or trial.conceded
    )


def persisted(trial: Trial) -> bool:
    return same_failure(trial.against, trial.result)


def same_failure(before: Failure | None, after: Failure | None) -> bool:
    """The most specific signature of one is among the other's."""
    if not before or not after:
        return False
    first, second = _distinctive(before), _distinctive(after)
    if not first or not second:
        return bool(before.symptom) and before.symptom == after.symptom
    return first[0] in second or second[0] in first


def _lives_on(trial: Trial, task: Task) -> bool:
    """An idea that was only refined is no dead end, unless someone says what was wrong with its first form."""
    if trial.objection or any(map(phrases.OWN_WORK.search, condemning(trial.verdict))):
        return False
    later = changes.lasting(other for other in task.trials if other.at > trial.at)
    return changes.is_kept_in(trial.changes, [change for change in later if change.fate is Fate.STANDS])


def _finds_fault(sentence: str) -> bool:
    return quotes.cause_weight(Quote(sentence)) > 1 and not phrases.NARRATION.match(sentence)


def _directs(trial: Trial) -> bool:
    words = trial.objection.words if trial.objection else ()
    return any(phrases.CHOICE.search(sentence) or FORBIDS.search(sentence) for sentence in words)


def _is_slip(failure: Failure) -> bool:
    """What a compiler or linter finds is a mistake in the writing, not in the idea."""
    return bool(_SLIP.search(failure.symptom) or _STATIC.search(failure.check))


def _distinctive(failure: Failure) -> list[str]:
    """That the same test fails says little if it fails for another reason."""
    return [signature for signature in failure.signatures if not signature.endswith(": failed")] or list(
        failure.signatures
    )


def could_not_run(failure: Failure) -> bool:
    """It says that something is not installed, and nothing about the code."""
    return bool(_COULD_NOT_RUN.search(failure.symptom))


def covers(check: str, other: str) -> bool:
    """Whether passing one check means that another passes: it is the same, or a wider run of the same tool."""
    is_narrower = other.startswith(check) and other.startswith((" ", "/", ".", "::"), len(check))
    return check == other or other in check.split(" && ") or is_narrower


def observe(trials: list[Trial], call: Event, check: str, failure: Failure | None) -> None:
    """A check ran. A failure counts against the latest change, and a pass clears all that still stand."""
    edited = [trial for trial in trials if trial.changes]
    for trial in edited:
        trial.closed = True
        for change in trial.changes:
            change.run |= change.created and changes.is_named(change.path, check.split()[:1])
    real = [trial for trial in edited if not all(map(changes.is_scratch, trial.changes))]
    if failure and not could_not_run(failure):
        for trial in real[-1:]:
            if not trial.ended_at and (not trial.result or same_failure(trial.against, failure)):
                trial.result = failure
                trial.cite(call.uid)
    elif not failure:
        test_was_at_fault = bool(real) and all(changes.is_test(change.path) for change in real[-1].changes)
        for trial in real:
            cleared = (
                not trial.result or covers(check, trial.result.check) or (test_was_at_fault and trial is not real[-1])
            )
            if cleared and not trial.ended_at and not trial.given_up:
                trial.result, trial.passed, trial.condemned, trial.verdict = None, True, False, []


def close(trial: Trial, said: list[str], call: Event) -> None:
    """One of its changes has just been replaced or undone, after these words."""
    trial.closed, trial.ended_at = True, call.at
    trial.named = trial.named or naming.abandoned(said)
    weigh(trial, said, call)
    trial.cite(call.uid)


def weigh(trial: Trial, said: list[str], event: Event) -> None:
    """The agent said this about the trial."""
    if any(map(phrases.BLAMES_TEST.search, said)) and not all(changes.is_test(change.path) for change in trial.changes):
        trial.result = None
        return
    undone = any(change.fate is Fate.UNDONE for change in trial.changes)
    condemns, abandons = bool(condemning(said) or (undone and unwanting(said))), gives_up(said)
    excuses = any(phrases.EXCUSE.search(sentence) for sentence in said)
    trial.excused |= excuses and not (condemns or trial.condemned or objects(trial))
    trial.condemned |= condemns
    trial.closed |= condemns
    trial.given_up |= abandons and not excuses
    new = [sentence for sentence in telling(said) if sentence not in trial.verdict]
    if new and (condemns or abandons or not trial.verdict):
        trial.verdict = [*trial.verdict, *new[:3]][-MAX_VERDICT:]  # the latest words are the best informed
        trial.cite(event.uid)


def judging(trial: Trial) -> list[str]:
    """Of what the agent said about it, what finds fault: verdicts first, then explanations."""
    if trial.command:
        return trial.verdict[:1]
    faults = (sentence for sentence in trial.verdict if _finds_fault(sentence))
    return list(dict.fromkeys([*condemning(trial.verdict), *unwanting(trial.verdict), *faults]))


def condemning(said: list[str]) -> list[str]:
    return [sentence for sentence in said if phrases.asserts(phrases.VERDICT, sentence)]


def unwanting(said: list[str]) -> list[str]:
    return [sentence for sentence in said if phrases.asserts(phrases.UNWANTED, sentence)]


def gives_up(said: list[str]) -> bool:
    return any(phrases.asserts(phrases.GIVES_UP, sentence) for sentence in said)


def telling(said: list[str]) -> list[str]:
    """The sentences that judge or explain, as against those that only say what comes next."""
    cleaned = (prose.capitalised(phrases.without_interjection(sentence)) for sentence in said)
    return [
        re.sub(r":$", ".", sentence)
        for sentence in cleaned
        if (len(sentence) < 200 and (condemning([sentence]) or unwanting([sentence])))
        or (len(sentence) > 36 and not phrases.NARRATION.match(sentence) and not phrases.CHATTER.search(sentence))
    ]
