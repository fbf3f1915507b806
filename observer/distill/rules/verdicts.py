"""What became of a trial: the checks after it, what the agent said about it, and whether that makes it a dead end."""

import re

from observer.distill.note import Change, Failure, Fate, Request, Stance, Task, Trial
from observer.distill.rules import changes, phrases, prose, quotes
from observer.distill.rules.requests import RETRACTS
from observer.records.events import Event

MAX_VERDICT = 3
MAX_EVIDENCE = 16

_SLIP = re.compile(
    r"SyntaxError|IndentationError|NameError|ReferenceError|syntax error|undefined:|not used|Cannot find name"
)
_COULD_NOT_RUN = re.compile(
    r"command not found|: not found$|No module named|can't open file|No such file or directory|unrecognized arguments|"
    r"ImproperlyConfigured|ERROR: (?:not found|file or directory|usage)|^ImportError"
)
_THING = phrases.pattern(
    r"\b(?:need|want|no need for) ((?:the|a|an|that|this|any) [^,.;:—–]+)|^(the [^,.;:]+?) (?:is|are)\b"
)


def observe(trial: Trial, call: Event, check: str, failure: Failure | None) -> None:
    """A check ran while this was the latest change."""
    trial.closed = True
    for change in trial.changes:
        change.run |= change.created and changes.is_named(change.path, check.split()[:1])
    if failure and not trial.passed and not could_not_run(failure):
        trial.result = trial.result or failure
        _cite(trial, call)
    elif failure and not could_not_run(failure):
        trial.result = failure
    elif not failure and (trial.result is None or covers(check, trial.result.check)):
        trial.result, trial.passed, trial.condemned, trial.verdict = None, True, False, []


def hear(trial: Trial, said: list[str], message: Event) -> None:
    """The agent spoke while this was the latest trial."""
    gives_up = any(phrases.GIVES_UP.search(sentence) for sentence in said)
    if trial.result or trial.objection or gives_up or any(change.fate is Fate.UNDONE for change in trial.changes):
        if trial.command and trial.ended_at:
            return  # only the first word after a failed command is about that command
        if _weigh(trial, said):
            _cite(trial, message)
        if trial.command:
            trial.ended_at = message.at
            trial.given_up |= any(phrases.TURNS_TO.search(sentence) for sentence in said)


def close(trial: Trial, remark: list[str], call: Event) -> None:
    """One of its changes has just been replaced or undone, after this remark."""
    trial.closed, trial.ended_at = True, call.at
    _weigh(trial, remark)
    _cite(trial, call)


def is_dead_end(trial: Trial) -> bool:
    made = [change for change in trial.changes if not changes.is_scratch(change)]
    fates = {change.fate for change in made}
    if trial.objection:
        if trial.refused or (trial.objection.stance is Stance.STILL_FAILS and trial.what):
            return True
        asked = trial.objection.stance is not Stance.NONE or trial.condemned or trial.given_up
        return asked and (bool(fates - {Fate.STANDS}) or (bool(trial.what) and trial.condemned and trial.given_up))
    if trial.excused or (trial.result and _SLIP.search(trial.result.symptom) and not _persisted(trial)):
        return False
    if trial.command:
        return trial.condemned and trial.given_up and not (trial.result and could_not_run(trial.result))
    if Fate.UNDONE in fates:
        return trial.condemned or trial.given_up or bool(trial.against and trial.result)
    if not made or all(changes.is_test(change.path) for change in made):
        return False  # a test that is still being written
    if Fate.REPLACED in fates:
        return trial.condemned or trial.given_up or _persisted(trial)
    return trial.condemned and trial.given_up


def same_failure(before: Failure | None, after: Failure | None) -> bool:
    return bool(before and after and set(before.signatures) & set(after.signatures))


def could_not_run(failure: Failure) -> bool:
    """It says that something is not installed, and nothing about the code."""
    return bool(_COULD_NOT_RUN.search(failure.symptom))


def covers(check: str, other: str) -> bool:
    """Whether passing one check means that another passes: it is the same, or a wider run of the same tool."""
    return (
        check == other
        or other.startswith((f"{check} ", f"{check}/", f"{check}::", f"{check}."))
        or other in check.split(" && ")
    )


def what_was_done(task: Task, made: list[Change]) -> str:
    """A name for finished work: as it was announced, or else as it was reported."""
    announced = (change.what for change in made if not changes.is_test(change.path))
    reported = (quotes.intent(quote.text) for quote in task.quotes if quote.final)
    return next(filter(None, (*announced, *reported)), "") or (changes.describe(made) if made else "")


def thing_retracted(request: Request) -> str:
    """What the user wants gone, in their words; empty if they only say "it"."""
    for sentence in request.words if request.stance is Stance.RETRACTION else ():
        removal, unwanted = RETRACTS.search(sentence), _THING.search(sentence)
        for thing in (removal and removal["thing"], unwanted and (unwanted[1] or unwanted[2])):
            thing = re.split(
                r"[,;:!?]|\.(?:\s|$)| [—–-] | (?:again|out|because|since|as|after all|please|you|and)\b", thing or ""
            )[0]
            if not phrases.VAGUE.match(f"remove {thing}".strip()):
                return thing.strip()
    return ""


def _persisted(trial: Trial) -> bool:
    return same_failure(trial.against, trial.result)


def _weigh(trial: Trial, said: list[str]) -> bool:
    sure = [phrases.without_interjection(sentence) for sentence in said if not sentence.endswith("?")]
    condemning = [
        sentence for sentence in sure if phrases.VERDICT.search(sentence) or phrases.UNWANTED.search(sentence)
    ]
    trial.condemned |= bool(condemning)
    trial.given_up |= any(phrases.GIVES_UP.search(sentence) for sentence in sure)
    trial.excused |= not trial.condemned and any(phrases.EXCUSE.search(sentence) for sentence in sure)
    telling = [
        prose.capitalised(sentence)
        for sentence in sure
        if sentence in condemning or (len(sentence) > 40 and not phrases.NARRATION.match(sentence))
    ]
    new = [sentence for sentence in telling if sentence not in trial.verdict]
    if condemning or trial.given_up or not trial.verdict:
        # The latest words are the best informed.
        trial.verdict = [*trial.verdict, *new[:MAX_VERDICT]][-MAX_VERDICT - 1 :]
    return bool(new)


def _cite(trial: Trial, event: Event) -> None:
    if event.uid not in trial.evidence:
        trial.evidence[MAX_EVIDENCE - 1 :] = [event.uid]
