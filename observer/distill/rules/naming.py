"""Finds what to call an attempt: "a retry wrapper", "pinning the version". Always in words that someone used."""

import re
from functools import lru_cache

from observer.distill.note import Change, Request, Stance, Task, Topic, Trial
from observer.distill.rules import changes, phrases, prose
from observer.distill.rules.phrases import pattern
from observer.distill.rules.requests import FORBIDS, RETRACTS

MAX_NAME = 160

_MERE_VERBS = ("fixing", "running", "checking", "looking", "reading", "testing", "understand", "find", "run", "see")
_TEST_WORK = pattern(r"(?:now |i )?(?:writ|add|updat|creat|fix)\w* (?:\S+ ){0,3}tests?\b")
_MEANS = pattern(r"^(?:fix|implement|apply|updat|modify|chang|handl)\w* .*?\b(?:by (?=\w+ing\b)|to (?=use\b))(.+)")
_ASSURANCE = pattern(r"^keep\w* .{3,80}?,? (?:but|while) (?=\w+ing\b)")
_AFTERWARDS = pattern(r"""
    ,? (?:because|since)\b|,? (?:and )?then\b|,? and (?:i\b|see\b|re-?run|check|verif)| to (?:see|rule out)\b|
    \s[—–-] let\b|:\s
""")
_ABANDONED = pattern(r"""
    \b(?:undo(?:ing)?|revert(?:ing|ed)?|abandon(?:ing|ed)?|back(?:ing|ed) out|remov(?:ing|ed|e)) ((?:the|my) [^,.;:—]+)|
    \b(?:switch|mov)\w+ (?:\w+ )?(?:from|off) ((?:[^,.;:—]|\.\w)+?) (?:to|and onto)\b|
    \b(?:swapp|replac)\w+ ((?:[^,.;:—]|\.\w)+?) (?:for|with)\b|
    \b(?:us(?:e|es|ing)|switch\w*) .{3,80}? (?:instead of|rather than) ((?:[^,.;:—]|\.\w)+)|^(the [\w -]+ approach)\b
""")
_UNWANTED = pattern(
    r"\b(?:need|want|no need for) ((?:the|a|an|that|this|any) [^,.;:—–]+)|^(the [^,.;:]+?) (?:is|are)\b"
)
_THING_ENDS = pattern(
    r"[,;:!?]|\.(?:\s|$)| [—–-] | (?:again|out|because|since|as|after all|please|you|and|so|entirely|is|was|i)\b"
)


@lru_cache(maxsize=256)
def intent(sentence: str) -> str:
    """What a sentence says is being tried, as a noun phrase; empty if it says nothing in particular."""
    sentence = phrases.without_interjection(sentence)
    match = phrases.INTENT.search(sentence)
    if not match or not match.lastindex:
        return ""
    what = _AFTERWARDS.split(sentence[slice(*match.span(match.lastindex))], maxsplit=1)[0].rstrip(".:! ")
    what = _ASSURANCE.sub("", what)
    if means := _MEANS.match(what):
        what = means[1]
    verb, space, rest = what.partition(" ")
    verb = phrases.GERUNDS.get(verb.lower(), verb)
    is_own_verb = verb.endswith("ing") and verb not in phrases.GERUNDS  # "rounding up" says what it is
    if (
        not what
        or verb in _MERE_VERBS
        or (phrases.VAGUE.match(what) and not is_own_verb and (rest or not what.endswith("ing")))
    ):
        return ""
    return prose.shorten(verb + space + rest, MAX_NAME)


def announced(remark: list[str]) -> str:
    return next(filter(None, map(intent, reversed(remark))), "")


def abandoned(said: list[str]) -> str:
    """What the agent says that it is moving away from."""
    for match in filter(None, map(_ABANDONED.search, said)):
        thing = _THING_ENDS.split(match[match.lastindex or 0])[0].strip()
        if _is_specific(thing):
            return prose.shorten(thing, MAX_NAME)
    return ""


def retracted(request: Request) -> str:
    """What the user wants gone, in their words; empty if they only say "it"."""
    for sentence in request.words if request.stance is Stance.RETRACTION else ():
        removal, unwanted = RETRACTS.search(sentence), _UNWANTED.search(sentence)
        for phrase in (removal and removal["thing"], unwanted and (unwanted[1] or unwanted[2])):
            if _is_specific(thing := _THING_ENDS.split(phrase or "")[0].strip()):
                return prose.uncapitalised(thing)
    return ""


def reason(words: tuple[str, ...]) -> str:
    """Why it is not wanted, without the order to remove it."""
    clauses = (
        re.sub(r"(?i)^actually ", "", phrases.without_interjection(clause)).strip(" .!")
        for sentence in words
        for clause in re.split(r"[,;:] (?:so |and )?| [—–-] |\b(?:because|since) ", sentence)
    )
    reasons = [clause for clause in clauses if len(clause.split()) >= 3 and not RETRACTS.search(clause)]
    return prose.uncapitalised(min(reasons, key=lambda clause: bool(phrases.UNWANTED.search(clause)), default=""))


def name_after(trial: Trial, task: Task, made: list[Change]) -> None:
    """Names an objection's trial after the earlier work: as that was announced, or else as it was reported."""
    if trial.what:
        return
    made = sorted(made, key=lambda change: changes.is_test(change.path) + 2 * changes.is_prose(change.path))
    written = prose.terms(" ".join(edit.added for change in made for edit in change.edits))
    overlap = {quote.text: len(prose.terms(quote.text) & written) for quote in task.quotes if quote.final}
    reports = [
        quote
        for quote in task.quotes
        if overlap.get(quote.text) and quote.topic is not Topic.OPTIONS and not phrases.NARRATION.match(quote.text)
    ]
    reports.sort(key=lambda quote: (not phrases.CHANGED.search(quote.text), -min(overlap[quote.text], 4)))
    trial.report = reports[0].text if reports else ""
    said = (change.what for change in made if not changes.is_prose(change.path))
    trial.what = next(filter(None, (intent(trial.report), *said)), "") or (changes.describe(made) if made else "")


def faulted(trial: Trial) -> str:
    """The word by which the user points at the code that went, as in "we can't run Kafka here"."""
    gone = " ".join(edit.added for change in trial.changes for edit in change.edits).lower()
    for match in filter(None, map(FORBIDS.search, trial.objection.words if trial.objection else ())):
        words = re.findall(r"[\w@./-]*\w", match.string[match.end() :])
        if word := next((word for word in words if prose.terms(word) and word.lower() in gone), ""):
            return word
    return ""


def is_about(said: list[str], trial: Trial) -> bool:
    """Whether words about giving something up point at this trial: by a pronoun, by "my change" or by its terms."""
    text = " ".join(said)
    if re.search(r"\b(?:revert\w*|undo\w*|roll\w*|back\w*|remov\w+) (?:it|that|this)\b", text, re.I):
        return True
    own = " ".join([trial.what, *(edit.added for change in trial.changes for edit in change.edits)])
    return bool(phrases.OWN_WORK.search(text)) or len(prose.terms(text) & prose.terms(own)) >= 2


def is_about_tests(text: str) -> bool:
    return bool(_TEST_WORK.match(text))


def _is_specific(thing: str) -> bool:
    return not phrases.VAGUE.match(f"remove {thing}".strip())
