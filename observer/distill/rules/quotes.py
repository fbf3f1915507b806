"""Chooses the few sentences that say the most: the cause, the change, and whatever else names something new."""

import functools
import re
from collections.abc import Iterable, Set

from observer.distill.note import Quote, Topic
from observer.distill.rules import naming, phrases, prose
from observer.records.copying import replace

MAX_QUOTES = 36
MAX_FACTS = 6
MIN_GAIN = 3.2  # below it a sentence is filler, and room is no reason to quote it

_DANGLING = phrases.Phrase(
    r"\b(?:from|to|is|was|are|were|with|by|of|like|example|following|follows|this|these|\w+ing|lines?|i|here)\W*:$"
)
_NEXT_STEP = phrases.pattern(r"\bi(?:'ll|'m (?:\w+ )?[\w-]+ing)\b")
_NO_ACCOUNT = (phrases.SUCCEEDS, phrases.CLAIMS_FIX, phrases.HEDGE, phrases.VERDICT)


def worth_keeping(said: Iterable[Quote]) -> list[Quote]:
    """Of an answer, all that has substance. Of a remark between calls, only findings and plans to change something."""
    kept = []
    for quote in said:
        text = phrases.without_interjection(quote.text)
        if len(text.encode(errors="replace")) < 20 or quote.topic is Topic.CHECKS:
            continue
        if phrases.NARRATION.match(text) and (quote.final or not naming.intent(text)):
            continue
        if text.endswith(":") and _DANGLING.search(text):
            continue
        if phrases.CHATTER.search(text) and not phrases.NAMES_CAUSE.search(text):
            continue
        if phrases.SUCCEEDS.search(text) and len(prose.terms(text)) <= 4:
            continue
        text = prose.capitalised(text)
        quote = replace(quote, text=text[:-1] + "." if text.endswith(":") else text)
        if quote.final or cause_weight(quote) > 1 or change_weight(quote) > 0:
            kept.append(quote)
    return kept


def strongest(quotes: list[Quote]) -> list[Quote]:
    """At most `MAX_QUOTES`, in order. Of equals, the later stays."""
    if len(quotes) <= MAX_QUOTES:
        return quotes
    ranked = sorted(enumerate(quotes), key=lambda pair: (_weight(pair[1]), pair[0]))
    return [quote for _, quote in sorted(ranked[-MAX_QUOTES:], key=lambda pair: pair[0])]


@functools.lru_cache(maxsize=512)
def cause_weight(quote: Quote) -> float:
    """Above 2 the sentence is offered as a cause; above 1 it reads like one."""
    text = quote.text
    if phrases.NARRATION.match(text) or quote.topic in (Topic.OPTIONS, Topic.OPEN):
        return 0
    return (
        {Topic.CAUSE: 2.1, Topic.PROBLEM: 1.3, Topic.FIX: -1}.get(quote.topic, 0)
        + 2.1 * bool(phrases.NAMES_CAUSE.search(text))
        + 1.1 * bool(phrases.EXPLAINS.search(text))
        + 1.1 * bool(phrases.FAULT.search(text))
        - 1.5 * bool(phrases.HEDGE.search(text))
        - 1.5 * bool(phrases.CHANGED.search(text))
        - 2.1 * only_locates(text)
    )


@functools.lru_cache(maxsize=512)
def change_weight(quote: Quote) -> float:
    if quote.topic in (Topic.OPTIONS, Topic.OPEN):
        return 0
    return (
        1.5 * (quote.topic is Topic.FIX)
        + 0.5 * (quote.topic is Topic.FIX and quote.opens)
        + (1.5 if phrases.CHANGED.search(quote.text) else 0.5 * bool(naming.intent(quote.text)))
        + 0.8 * bool(phrases.CHOICE.search(quote.text))
    )


def only_locates(text: str) -> bool:
    """As in "The issue was in `parse` at line 12", which says where and not why."""
    where = re.match(
        r"The (?:\w+ )?(?:issue|problem|bug|cause|failure) (?:is|was|occurred|occurs) (?:\w+ed )?(?:in|at|on)\b", text
    )
    return bool(where) and not re.search(r"\b(?:where|which|because|when)\b|[:—] | - ", text)


def cause(quotes: list[Quote], subject: Set[str]) -> Quote | None:
    return next(iter(causes(quotes, subject)), None)


def causes(quotes: list[Quote], subject: Set[str]) -> list[Quote]:
    """Best first. The answer outranks a remark, and a later remark an earlier one: first guesses are often wrong."""
    answer = prose.terms(" ".join(quote.text for quote in quotes if quote.final))
    scores = {
        quote: weight
        + _relevance(quote, subject)
        + (1.2 + 0.8 * 0.8**quote.place if quote.final else index / len(quotes))
        for index, quote in enumerate(quotes)
        if (weight := cause_weight(quote)) > 1 and _is_to_the_point(quote, subject, answer)
    }
    return sorted(scores, key=lambda quote: -scores[quote])


def account(quotes: list[Quote]) -> Quote | None:
    """An answer to a bug report opens with what was wrong, often with no "because" to mark it."""
    for quote in quotes:
        if not quote.final or quote.place > 2 or quote.topic is not Topic.NONE or len(prose.terms(quote.text)) < 4:
            continue
        if phrases.CHANGED.search(quote.text):
            return None
        if not any(kind.search(quote.text) for kind in _NO_ACCOUNT) and not only_locates(quote.text):
            return quote
    return None


def change(quotes: list[Quote], subject: Set[str]) -> Quote | None:
    scored = [
        (
            weight
            + 1.5 * quote.final
            + 0.85**quote.place
            - quote.aside
            + 0.3 * quote.opens
            + _relevance(quote, subject),
            quote,
        )
        for quote in quotes
        if (weight := change_weight(quote)) >= 1.5
    ]
    return max(scored, key=lambda pair: pair[0])[1] if scored else None


def quotable(quotes: list[Quote]) -> list[Quote]:
    """Once there is an answer, an earlier remark adds to it only if it gives a diagnosis or a choice."""
    if not any(quote.final for quote in quotes):
        return quotes
    return [
        quote
        for quote in quotes
        if quote.final
        or (phrases.NAMES_CAUSE.search(quote.text) and cause_weight(quote) > 3)
        or (
            not quote.aside
            and not _reports_progress(quote.text)
            and (cause_weight(quote) > 1 or phrases.CHOICE.search(quote.text))
        )
    ]


def select(
    quotes: list[Quote], subject: Set[str], said: str, room: int, *, first: Quote | None = None, least: float = MIN_GAIN
) -> list[Quote]:
    """Sentences that add the most to what is `said` already, within `room` characters, in their own order."""
    known = _content(said)
    left = {quote: (_content(quote.text), _weight(quote) + _relevance(quote, subject)) for quote in quotes}
    chosen: list[Quote] = []
    while len(chosen) < MAX_FACTS:
        gains = {
            quote: weight * new / len(content) * min(new, 8) ** 0.5
            for quote, (content, weight) in left.items()
            if len(quote.text) <= room and (new := len(content - known)) >= max(2, 0.3 * len(content))
        }
        if max(gains.values(), default=0) <= least and first not in gains:
            break
        pick = first if first and first in gains else max(gains, key=lambda quote: gains[quote])
        chosen.append(pick)
        known |= left.pop(pick)[0]
        room -= len(pick.text) + 1
    return sorted(chosen, key=quotes.index)


def _reports_progress(text: str) -> bool:
    """As in "The cache is cold, so I'm rerunning it": the agent's next step, and that is no change to the code."""
    return bool(_NEXT_STEP.search(text)) and not naming.intent(text) and not phrases.NAMES_CAUSE.search(text)


def _content(text: str) -> frozenset[str]:
    return prose.terms(text).union(prose.names(text))


@functools.lru_cache(maxsize=512)
def _weight(quote: Quote) -> float:
    return (
        1
        + min(max(cause_weight(quote), change_weight(quote)), 3) * 0.6
        + 1.2 * quote.final
        + 0.3 * quote.opens
        + 1.2 * 0.85**quote.place
        - 0.8 * quote.aside
        + 0.3 * min(len(prose.names(quote.text)), 3)
        - 0.6 * (quote.listed and not quote.opens and not prose.names(quote.text))
        - 1.0 * bool(phrases.NARRATION.match(quote.text))
        - 1.5 * (quote.topic is Topic.OPTIONS)
    )


def _is_to_the_point(quote: Quote, subject: Set[str], answer: Set[str]) -> bool:
    """In a progress report, or the odds and ends that close an answer, a "not" or a "so" explains nothing."""
    if quote.topic in (Topic.CAUSE, Topic.PROBLEM) or phrases.NAMES_CAUSE.search(quote.text):
        return True
    shared = len(prose.terms(quote.text) & subject)
    if quote.final:
        return cause_weight(quote) > 2 or shared >= (3 if quote.place > 2 else 1)
    # Agents remark on all that they meet on the way. What mattered comes up again in the answer.
    own = prose.terms(quote.text)
    return shared >= 1 and (not answer or len(own & answer) >= min(len(own) / 3, 3))


def _relevance(quote: Quote, subject: Set[str]) -> float:
    return 0.25 * min(len(prose.terms(quote.text) & subject), 5)
