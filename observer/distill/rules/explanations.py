"""Finds the words that were written to explain: a statement of cause, a commit message, a plan's motive."""

import re
from itertools import takewhile

from observer.distill.citations import is_inside
from observer.distill.episodes import size
from observer.distill.rules import english, prose
from observer.distill.trail import Explanation
from observer.records import messages
from observer.records.events import QUOTED, Event

MAX_WHY = 520
MAX_FACT = 280
MAX_DRAFT = 3000
MAX_LEAD = 6  # sentences; a reason that comes later is for a detail, not for the change
MIN_CAUSE = 60  # bytes
MIN_BODY = 70


def stated_cause(message: Event, *, final: bool, proved: bool, checked: bool) -> Explanation | None:
    """After a `proved` fix or `checked` edits, the answer need not call it the cause: "X was cached, so Y" will do.

    Its title is empty if no part of it states the fault by itself. A commit's subject may yet serve.
    """
    sections = prose.sections(english.PLACE.sub("", message.text))
    said = [sentence for _, section in sections for sentence in section]
    # Each passage comes with whether its first sentence was called the cause.
    found: list[tuple[list[str], bool]] = []
    for heading, section in sections:
        for at, sentence in enumerate(section):
            cause = english.CAUSE.search(sentence)
            if (cause or (at == 0 and english.CAUSE_HEADING.match(heading))) and not english.UNSURE.search(sentence):
                first = sentence[cause.end() :] if cause else sentence
                found.append(([first, *section[at + 1 :]], bool(cause and first)))
    # The first sentence may only point the way: "The bug is on line 135."
    found += [(passage[1:], False) for passage, _ in found if english.LEANS.match(passage[0])]
    if final and (proved or checked):
        faults = (at for at, each in enumerate(said) if _tells_of_the_fault(each))
        found += [(said[at:], False) for at in faults if proved or english.PAST.search(said[at])]
    causes = []
    for passage, is_called_cause in found:
        if worded := _cause(passage, is_called_cause=is_called_cause, proved=proved):
            title, why, rest = worded
            later = said[said.index(rest[0]) :] if rest else said
            causes.append(Explanation(message.uid, message.at, title, why, _remedy(why, later, sections), final))
    return next((cause for cause in causes if cause.title), next(iter(causes), None))


def planned(plan: Event) -> Explanation | None:
    """A plan's heading, and the section that says why it is needed, if that gives a reason."""
    sections = prose.sections(re.sub(rf"(?m)^{QUOTED}", "", plan.text))
    title = english.LABEL.sub("", next((heading for heading, _ in sections if heading), ""))
    return _with_reason(plan, title, _motive(sections)) if size(title) >= prose.MIN_TITLE - 8 else None


def drafted(call: Event) -> str:
    """Text that a call puts in a file, if a later command could take that for its message."""
    outside = (each.added for each in call.edits if each.whole_file and not is_inside(each.path))
    return (messages.drafted(call.input) or next(outside, ""))[:MAX_DRAFT]


def explained(call: Event, message: str) -> Explanation | None:
    """A commit message or a pull request's description, if it gives a reason."""
    text, cut, _ = message.strip().partition("\n[...]")
    subject, _, body = text.partition("\n")
    sections = prose.sections(prose.unwrapped(body))
    return _with_reason(call, subject, _motive(sections) or prose.without_checks(sections)[: -1 if cut else None])


def _cause(passage: list[str], *, is_called_cause: bool, proved: bool) -> tuple[str, str, list[str]] | None:
    """Its title, its reason, and the sentences that go on from the first."""
    first, *rest = [sentence for sentence in passage if sentence] or [""]
    rest = list(takewhile(_goes_on, rest))
    why = prose.joined([prose.capitalised(first), *takewhile(lambda each: not _is_remedy(each), rest)], MAX_WHY)
    title = prose.fitted(first)
    if not prose.is_statement(first) or not _goes_on(first) or english.LEANS.search(title):
        return None
    # "The API now returns cents" reads as a remedy, unless it was called the cause.
    if _is_remedy(title) and not is_called_cause:
        return None
    if english.TRIVIA.search(first) or not (proved or _stands_alone(title, why)):
        return None
    return title if proved else _headline(first, why), why, rest


def _remedy(why: str, later: list[str], sections: list[tuple[str, list[str]]]) -> tuple[str, ...]:
    remedies = [*filter(_is_remedy, later), *(s[0] for heading, s in sections if s and _is_remedy(heading))]
    facts = [prose.shorten(each, MAX_FACT) for each in remedies if each not in why and _goes_on(each)]
    return tuple(fact for fact in facts if not fact.endswith((":", "：")))[:1]


def _headline(first: str, why: str) -> str:
    """The part of the sentence that says what is wrong, or that the rest of it finds fault with."""
    if len(why) < len(first) + prose.MIN_TITLE and not english.CONSEQUENCE.search(why):
        return ""  # a bare fact about the code
    start, contrast = prose.title(first), prose.title(first.partition(", but ")[2])
    titles = [each for each in (start, contrast) if _is_amiss(each)]
    titles += [start] if _is_amiss(first) and not english.FINE.search(start) else []
    return next((each for each in titles if prose.is_statement(each) and not english.LEANS.search(each)), "")


def _is_amiss(text: str) -> bool:
    return bool(english.AMISS.search(text) or english.CONSEQUENCE.search(text))


def _motive(sections: list[tuple[str, list[str]]]) -> list[str]:
    return [each for heading, section in sections if english.MOTIVE_HEADING.match(heading) for each in section]


def _with_reason(event: Event, title: str, said: list[str]) -> Explanation | None:
    is_fix = bool(english.FIXES.search(title))
    reasons = [at for at, each in enumerate(said) if _gives_reason(each, is_fix=is_fix)]
    reasons = [at for at in reasons if is_fix or at < MAX_LEAD]
    if is_fix and prose.is_foreign(" ".join(said)):
        reasons = reasons or [at for at, each in enumerate(said) if each.endswith((".", "。"))]  # a list has no stops
    if not reasons or english.CHORE.search(title) or english.TRIVIA.search(title):
        return None
    # The reason must not be crowded out by the list of changes before it.
    before = [each for each in said[: reasons[0]] if not english.CHANGES.match(each)]
    while before and len(" ".join([*before, said[reasons[0]]])) > MAX_WHY:
        before.pop(len(before) // 2 if len(before) > 2 else 0)
    if reasons[0] and not before and english.LEANS.match(said[reasons[0]]):
        before = [prose.shorten(said[reasons[0] - 1], MAX_FACT)]
    kept = [*before, *said[reasons[0] :]]
    why = prose.joined(kept, MAX_WHY)
    if size(why) < MIN_BODY:
        return None
    rest = prose.joined((each for each in [*kept, *said] if each[:40] not in why and not each.endswith(":")), MAX_FACT)
    return Explanation(event.uid, event.at, prose.fitted(title), why, (rest,) if rest else (), final=True)


def _gives_reason(sentence: str, *, is_fix: bool) -> bool:
    """A sentence on what was changed needs a word of cause. One on how things stood need only show a fault."""
    if english.UNSURE.search(sentence):
        return False
    if english.REASON.search(sentence):
        return True
    if english.CHANGES.match(sentence) or _is_remedy(sentence):
        return False
    if not (sentence.endswith((".", "。", ":", "：")) or english.PAST.search(sentence)):
        return False  # an item in a list of changes
    signs = sum(bool(sign.search(sentence)) for sign in (english.AMISS, english.CONSEQUENCE, english.PAST))
    return signs >= (1 if is_fix else 2)


def _stands_alone(title: str, why: str) -> bool:
    is_specific = prose.names(why) or english.CONSEQUENCE.search(why)
    is_fault = _is_amiss(why) or prose.is_foreign(why)
    return size(why) >= MIN_CAUSE and bool(is_specific and is_fault) and not english.SLIP.search(title)


def _tells_of_the_fault(sentence: str) -> bool:
    return bool(english.CONSEQUENCE.search(sentence)) and not (_is_remedy(sentence) or english.LEANS.match(sentence))


def _goes_on(sentence: str) -> bool:
    return not any(each.search(sentence) for each in (english.NEXT_STEP, english.UNSURE, english.STATUS))


def _is_remedy(sentence: str) -> bool:
    return bool(english.REMEDY.search(sentence))
