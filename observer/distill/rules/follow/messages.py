"""What the agent's words do to the note: findings are kept, and a verdict goes to the trial that it is about."""

from collections.abc import Set

from observer.distill.note import Note, Quote, Topic, Trial
from observer.distill.rules import changes, naming, phrases, prose, quotes, verdicts
from observer.records.copying import replace
from observer.records.events import Event

MAX_PROGRESS_NOTE = 300
MAX_DOUBTS = 4
OPENING = 5  # sentences; a verdict comes early in a message


def said(note: Note, message: Event, *, final: bool) -> None:
    found = prose.sentences(message.text, message.uid, final=final)
    if not found:
        return
    task, texts = note.task, [quote.text for quote in found if quote.topic is not Topic.OPTIONS] or [""]
    opening = texts[:OPENING]
    if task.objection and not task.spoken:
        task.objection.conceded |= bool(phrases.CONCEDES.match(texts[0]))
    task.spoken = True
    note.remark = [] if final else texts[:3] + texts[3:][-3:]
    if final:
        task.answered, task.at = True, message.at
    if not (_lost_work(note, opening, message) or (not final and _about_command(note, opening, message))):
        _about_trial(note, opening, message, final=final)
    still_fails = any(verdicts.same_failure(task.reproduced, failure) for failure in task.failing)
    aside = not final and changes.worked(task) and not still_fails
    task.quotes = quotes.strongest(
        [*task.quotes, *quotes.worth_keeping(replace(quote, aside=True) if aside else quote for quote in found)]
    )


def thought(note: Note, event: Event) -> None:
    """Some clients put their notes between calls here. One can name an attempt, and no more."""
    if len(event.text) <= MAX_PROGRESS_NOTE and not note.remark:
        note.remark = [sentence for sentence in prose.split(prose.plain(event.text)) if naming.intent(sentence)]


def _about_trial(note: Note, said: list[str], message: Event, *, final: bool) -> None:
    task = note.task
    if verdicts.condemning(said) or verdicts.unwanting(said) or verdicts.gives_up(said):
        note.doubts = [*note.doubts, *verdicts.telling(said)][-MAX_DOUBTS:]
    trial = next((trial for trial in reversed(task.trials) if trial.changes or trial.objection), None)
    if trial and _is_in_question(trial, said, final=final):
        verdicts.weigh(trial, said, message)
        if trial.changes:
            return
    disproof = [sentence for sentence in said if phrases.asserts(phrases.DISPROVES, sentence)]
    if disproof and not any(verdicts.is_dead_end(trial) for trial in task.trials[-1:]):
        _disproved(note, disproof, said, message)


def _is_in_question(trial: Trial, said: list[str], *, final: bool) -> bool:
    if any(phrases.OWN_WORK.search(sentence) for sentence in verdicts.condemning(said)):
        return True
    if trial.objection:
        return verdicts.objects(trial) or verdicts.gives_up(said)
    if trial.ended_at:  # it is over, so only a judgement can still be about it
        return bool(verdicts.condemning(said) or verdicts.unwanting(said) or verdicts.gives_up(said))
    return bool(trial.result) or (verdicts.gives_up(said) and not final and naming.is_about(said, trial))


def _disproved(note: Note, disproof: list[str], said: list[str], message: Event) -> None:
    """A guess that turned out wrong is a dead end, and must not live on as a finding."""
    verdict = [sentence for sentence in verdicts.telling(said) if sentence in said[: said.index(disproof[-1]) + 2]]
    terms = prose.terms(" ".join(disproof))
    for task in note.tasks[-2:]:
        guesses = [quote for quote in task.quotes if _is_guess(quote, terms)]
        if guesses and not (changes.worked(task) and task.answered):
            task.quotes, task.changed = [quote for quote in task.quotes if quote not in guesses], True
    if len(prose.terms(" ".join(verdict))) >= 5:
        failure = note.task.request.failure or note.task.reproduced
        note.task.begin(Trial([message.uid], message.at, against=failure, verdict=verdict, guess=True, closed=True))


def _is_guess(quote: Quote, disproved: Set[str]) -> bool:
    return quotes.cause_weight(quote) > 1 and bool(prose.terms(quote.text) & (disproved - {"cause", "wrong"}))


def _about_command(note: Note, said: list[str], message: Event) -> bool:
    """After a failed command, the agent may blame the command itself and not the code that it checks."""
    setback = note.setback
    if not setback or setback.given_up:
        return False
    blame = [
        sentence for sentence in said if phrases.UNUSABLE.search(sentence) and not phrases.OWN_WORK.search(sentence)
    ]
    if not blame:
        return False
    at = said.index(blame[0])
    setback.verdict = [*said[at : at + 2], *setback.verdict][
        : verdicts.MAX_VERDICT
    ]  # the blame, and what is done instead
    setback.condemned = True
    setback.given_up = any(phrases.TURNS_TO.search(sentence) for sentence in said)
    setback.cite(message.uid)
    if setback.given_up:
        note.task.begin(setback)
        note.setback = None
    return True


def _lost_work(note: Note, said: list[str], message: Event) -> bool:
    """A command that threw away more than was meant is the lesson; what it threw away is no dead end."""
    discarded = note.discarded
    if not discarded or not (loss := list(filter(phrases.LOSS.search, verdicts.telling(said)))):
        return False
    for task in note.tasks:
        for trial in task.trials:
            if trial.ended_at >= discarded.at:
                trial.excused = task.changed = True
    discarded.verdict, discarded.condemned, discarded.given_up = loss[: verdicts.MAX_VERDICT], True, True
    discarded.cite(message.uid)
    note.task.begin(discarded)
    note.discarded = None
    return True
