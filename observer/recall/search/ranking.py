"""One score from keywords and meaning, and what moves it. Age alone never does."""

import math
import re
from collections.abc import Iterable

from observer.recall.search.matching import Match
from observer.recall.search.query import Query
from observer.records.terms import FILLER, terms, terms_of, words

# Below UNRELATED a cosine says nothing. From CLOSE on, or with half of the query's weight in common, a match is close.
UNRELATED = 0.25
UNRELATED_TO_ONE_WORD = 0.35  # a made-up word or an id is fairly near to anything
CLOSE = 0.5
CLOSE_COVERAGE = 0.5
EXCERPT = 280  # characters

KEYWORDS_FOR_PROSE = 0.5
KEYWORDS_FOR_NAMES = 0.7

STALE = 0.7
PINNED = 1.2
PER_DOUBLING_OF_USES = 0.03
MOST_FOR_USES = 0.15
IN_PERIOD = 1.5

SESSION_BEST = (1, 0.5, 0.25)  # the weights of a session's best matches
SESSION_COVERAGE = 0.25


def fuse(match: Match, query: Query) -> float:
    """Names from code are matched more by their letters, and prose more by its meaning."""
    by_keywords = KEYWORDS_FOR_NAMES if query.names else KEYWORDS_FOR_PROSE
    similarity = match.keywords if match.similarity is None else max(0, match.similarity)
    return by_keywords * match.keywords + (1 - by_keywords) * similarity


def fuse_session(matches: list[Match], query: Query) -> float:
    """Its best passages and observations, and how much of the query they cover between them."""
    best = sorted((fuse(match, query) for match in matches), reverse=True)
    covered: dict[str, float] = {}
    for match in matches:
        covered |= match.shared
    together = sum(weight * score for weight, score in zip(SESSION_BEST, best, strict=False))
    return together + SESSION_COVERAGE * sum(covered.values())


def related(matches: Iterable[Match], query: Query) -> list[Match]:
    least = UNRELATED if " " in query.text else UNRELATED_TO_ONE_WORD
    return [match for match in matches if match.shared or (match.similarity or 0) >= least]


def is_weak(match: Match) -> bool:
    return match.coverage < CLOSE_COVERAGE and (match.similarity or 0) < CLOSE


def means_something(matches: Iterable[Match], query: Query) -> bool:
    """Among many passages, some are as near to nonsense as to a paraphrase. But nonsense has no "the" or "why"."""
    is_phrase = not FILLER.isdisjoint(words(query.text.lower()))
    return is_phrase or any(match.shared or (match.similarity or 0) >= CLOSE for match in matches)


def excerpt(text: str, match: Match) -> str:
    """On one line, the stretch of a passage that has most of the query."""
    line = " ".join(text.split())

    def weight(start: int) -> float:
        return sum(match.shared.get(term, 0) for term in set(terms(line[start : start + EXCERPT])))

    starts = [0, *(end.end() for end in re.finditer(r"[.!?:] |[。！？]|(?:[^.!?:。]{120}\S{0,30} ?)", line))]
    start = max(reversed(starts), key=weight) if match.shared and len(line) > EXCERPT else 0
    return f"{'…' * (start > 0)}{line[start : start + EXCERPT]}{'…' * (start + EXCERPT < len(line))}"


def standing(uses: int, pinned: bool) -> float:
    """A factor that decides between near equals, and cannot lift a poor match over a good one."""
    return (PINNED if pinned else 1) + min(MOST_FOR_USES, PER_DOUBLING_OF_USES * math.log2(1 + uses))


def spellings(query: Query) -> dict[str, str]:
    """A word of the query for each of its terms."""
    return {term: word for word in reversed(words(query.text)) for term in terms_of(word)}


def reason(match: Match, spelled: dict[str, str]) -> str:
    shared = dict.fromkeys(spelled.get(term, term) for term in sorted(match.shared, key=lambda t: -match.shared[t]))
    parts = (
        f"shares {', '.join(list(shared)[:4])}" if shared else "",
        "" if match.similarity is None else f"similarity {match.similarity:.2f}",
    )
    return "; ".join(filter(None, parts))
