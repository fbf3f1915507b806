"""Decides which observations are worth an agent's attention unasked. Wrong memory is worse than none, so usually none
is.

Being alike in meaning is not enough: an observation must also share words that single it out.
"""

from dataclasses import replace

from observer.recall.search.matching import Match, Matches
from observer.recall.search.query import Query
from observer.records.terms import terms

ENOUGH = 1.0
MARGIN = 0.85  # of the best observation's evidence, for the others
PER_RARE_NAME = 0.1
MOST_RARE_NAMES = 3
RARE_SHARE = 0.03  # of the project's observations
ROUTINE_WEIGHT = 0.25

# What is said to a coding agent every day, whatever the subject.
_ROUTINE_WORDS = """
    add ahead already always another anything app bad better branch break broke broken bug build call change check
    clean code commit continue correct create current delete diff docs documentation edit error everything explain
    fail feature file find fine finish first fix function get git give go good great hello help hey hi idea implement
    issue keep know last let like line lint look main make maybe merge need never new next nice ok okay one open
    pass plan pr problem proceed project pull push read readme really refactor remove repo repository rerun review
    right run say see seem show something start status still stop sure take tell test thank thing think time try two
    undo up update use want way well work write wrong yeah yes"""
_ROUTINE = frozenset(terms(_ROUTINE_WORDS))


def focus(query: Query) -> Query | None:
    """The query with its routine words played down. None if it has no others."""
    if not query.has_topic or query.weights.keys() <= _ROUTINE:
        return None
    weights = {term: weight * (ROUTINE_WEIGHT if term in _ROUTINE else 1) for term, weight in query.weights.items()}
    return replace(query, weights=weights)


def worth_saying(query: Query, matches: Matches, same_error: set[int]) -> list[Match]:
    """`same_error` are the observations that explain an error which the prompt quotes."""
    few = max(3, RARE_SHARE * matches.size)
    rare_names = {name for name in query.names if matches.having[name] <= few}
    asked = query.weights.keys() - _ROUTINE if query.headline.rstrip().endswith("?") else None
    headline = set(terms(query.headline))
    if len(headline - _ROUTINE) < 2:  # "Look at this:" says nothing, so the whole text has to
        headline = set(query.weights)
    whole = sum(share for term, share in matches.shares.items() if term in headline)

    def evidence(match: Match) -> float:
        names = len(rare_names & match.shared.keys())
        # Without vectors, the share of words in common stands in for likeness of meaning.
        similarity = 0.3 + 0.4 * match.coverage if match.similarity is None else match.similarity
        of_headline = sum(share for term, share in match.shared.items() if term in headline) / (whole or 1)
        total = similarity + match.keywords + of_headline / 2 + PER_RARE_NAME * min(names, MOST_RARE_NAMES)
        if match.subject in same_error:
            return total + ENOUGH
        specific = match.shared.keys() - _ROUTINE
        # A short question may have only one word to share, which is enough if few observations have it.
        is_all_that_was_asked = specific == asked and all(matches.having[term] <= few for term in specific)
        is_singled_out = names or is_all_that_was_asked or len(specific) >= 2 or (specific and len(match.shared) >= 3)
        return total if is_singled_out else 0

    weighed = [(evidence(match), match) for match in matches.each]
    least = max(ENOUGH, MARGIN * max((weight for weight, _ in weighed), default=0))
    return [match for weight, match in weighed if weight >= least]
