"""Reads a query: a few words, a question, or a pasted log or issue, which is reduced to what identifies it."""

import math
from collections import Counter
from dataclasses import dataclass

from observer.recall.dates import Period, find_period
from observer.records.problems import UsageError
from observer.records.terms import is_identifier, terms, terms_of, words

MAX_QUERY = 100_000  # characters
MAX_TERMS = 64
QUESTION = 400  # characters; what is longer was pasted, and its dates are those of a log

# With a period and nothing else, these ask what happened then.
_ASKS_FOR_NEWS = frozenset(terms("work happen change learn session go get make made show tell list recap anything"))


@dataclass(frozen=True, slots=True)
class Query:
    text: str  # what is embedded
    weights: dict[str, float]  # of its terms
    names: frozenset[str]  # the terms that are whole identifiers
    period: Period | None = None

    @property
    def only_asks_when(self) -> bool:
        return self.period is not None and self.weights.keys() <= _ASKS_FOR_NEWS


def read_query(text: str, now: float) -> Query:
    if len(text) > MAX_QUERY:
        raise UsageError(f"The query has {len(text):,} characters, and the limit is {MAX_QUERY:,}. Shorten it.")
    text = text.strip()
    period, rest = find_period(text, now) if len(text) <= QUESTION else (None, text)
    written = words(rest)
    counts = Counter(term for word in written for term in terms_of(word))
    names = frozenset(term for word in written if is_identifier(word) for term in terms_of(word)[-1:])
    heading = set(terms(rest.partition("\n")[0][:QUESTION]))
    weights = {term: (1 + math.log(count)) * (2 if term in heading else 1) for term, count in counts.items()}
    kept = sorted(weights, key=lambda term: -weights[term] - (term in names))[:MAX_TERMS]
    return Query(rest, {term: weights[term] for term in kept}, names.intersection(kept), period)
