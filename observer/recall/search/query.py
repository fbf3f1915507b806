"""Reads a query: a few words, a question, or a pasted log or issue, which is reduced to what identifies it."""

import math
import re
from collections import Counter
from dataclasses import dataclass

from observer.recall.search.dates import Period, find_period
from observer.records.problems import UsageError
from observer.records.terms import is_identifier, terms, terms_of, words

MAX_QUERY = 100_000  # characters
MAX_TERMS = 128
QUESTION = 300  # characters; what is longer was pasted, and its dates are those of a log

HEADLINE_WEIGHT = 3
NAME_WEIGHT = 2
PERIOD_WEIGHT = 0.5  # "Monday" may also be what the observation is about

_STARTS_A_LOG = re.compile(r"^\[?[$>={\d-]|:$")  # a shell prompt, a rule, JSON, a time, or "I get this:"
_LINK = re.compile(r"https?://\S+")
# With a period and nothing else, these ask what happened then.
_ASKS_FOR_NEWS = frozenset(terms("work happen change learn session go get make made show tell list recap anything"))


@dataclass(frozen=True, slots=True)
class Query:
    text: str  # without the words that name its period
    headline: str  # what a pasted text is about: its first line, or the error of a log; else the whole text
    weights: dict[str, float]  # of its terms
    names: frozenset[str]  # the terms that are whole identifiers
    period: Period | None
    has_topic: bool  # false if it is empty, or only asks what happened in its period

    @property
    def signatures(self) -> tuple[str, ...]:
        """Of the errors that it quotes."""
        from observer.records.failures import signatures  # a typed search need not compile its patterns

        return signatures(self.text)


def read_query(typed: str, now: float) -> Query:
    if len(typed) > MAX_QUERY:
        raise UsageError(f"The query has {len(typed):,} characters, and the limit is {MAX_QUERY:,}. Shorten it.")
    typed = typed.strip()
    if len(typed) <= QUESTION and typed.count("\n") < 2:
        period, text = find_period(typed, now)
        headline = text
    else:
        period, text = None, _LINK.sub("", typed).strip() or typed
        headline = _headline(text)
    written = words(text)
    counts = Counter(term for word in written for term in terms_of(word))
    names = frozenset(term for word in written if is_identifier(word) for term in terms_of(word)[-1:])
    leading = set(terms(headline))
    weights = dict.fromkeys(terms(typed), PERIOD_WEIGHT) if period else {}
    for term, count in counts.items():
        emphasis = (HEADLINE_WEIGHT if term in leading else 1) * (NAME_WEIGHT if term in names else 1)
        weights[term] = emphasis * (1 + math.log(count))
    kept = sorted(weights, key=lambda term: -weights[term])[:MAX_TERMS]
    return Query(
        text=text,
        headline=headline,
        weights={term: weights[term] for term in kept},
        names=names.intersection(kept),
        period=period,
        has_topic=not counts.keys() <= _ASKS_FOR_NEWS if period else bool(text),
    )


def _headline(text: str) -> str:
    from observer.records.failures import symptom

    first = text.partition("\n")[0][:QUESTION].strip()
    if len(terms(first)) >= 3 and not _STARTS_A_LOG.search(first):
        return first
    return symptom(text)[:QUESTION] or first
