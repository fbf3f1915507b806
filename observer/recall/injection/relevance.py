"""Decides which observations are worth an agent's attention unasked. Wrong memory is worse than none: usually none is.

Being alike in meaning is not enough. The prompt must also use words of what the agent would be shown, above all of its
title: an observation is found by its files and by the request behind it too, and those say little of its point.
"""

import re
from collections.abc import Mapping
from dataclasses import replace

from observer.recall.search.matching import Match, Matches
from observer.recall.search.query import Query
from observer.records.checks import check_key
from observer.records.error_text import is_same_error
from observer.records.observations import Observation, ObservationType, Source
from observer.records.terms import is_unspaced, terms

ENOUGH = 0.87
ENOUGH_FOR_QUOTED = 0.95  # the rules' words were written for their moment, and bear on less
MARGIN = 0.9  # of the best observation's evidence, for the others
SHORTLIST = 20
FOR_HEADLINE = 0.5
FOR_TITLE = 0.25
PER_RARE_NAME = 0.1
AGAINST_NEWS = 0.3
MOST_RARE_NAMES = 3
RARE_SHARE = 0.03  # of the project's observations
ROUTINE_WEIGHT = 0.25

# What was built is in the code, where the agent will see it.
_NEWS = (ObservationType.CHANGE, ObservationType.FEATURE, ObservationType.REFACTOR)
# Links, a slash command's name, and the folders of a path.
_NO_TOPIC = re.compile(r"https?://\S+|\]\([^\s)]*\)|\A/[\w:-]+(?!\S)|(?<![^\s`'\"(@])(?:[\w.~-]*/)+(?=[\w-]+\.\w)")
_COMMAND = re.compile(r"(?m)^(?:[$❯!] .*|[a-z][\w.-]*(?: \S+){0,3}? (?:--?\w|\.?/|\S+/\S).*)$")

# What is said to a coding agent every day, whatever the subject.
_ROUTINE_WORDS = """
    add address again ahead already always another anything app bad better branch break broke broken bug build call
    change check clean code commit continue correct create current delete diff docs documentation edit error
    everything explain fail feature file find fine finish first fix function get git give go good great hello help
    hey hi idea implement issue keep know last let like line lint look main make maybe merge need never new next
    nice ok okay one open pass plan pr problem proceed project pull push read readme really refactor remove repo
    repository rerun review right run say see seem show something start status still stop sure take tell test thank
    thing think time try two undo up update use want way well work write wrong yeah yes"""
_ROUTINE = frozenset(terms(_ROUTINE_WORDS))


def topic(prompt: str) -> str:
    """Without what says only where or how to work: addresses and pasted commands."""

    def unless_command(line: re.Match[str]) -> str:
        return "" if line[0].startswith(("$", "❯", "!", "git ", "gh ")) or check_key(line[0]) else line[0]

    return _NO_TOPIC.sub("", _COMMAND.sub(unless_command, prompt))


def focus(query: Query) -> Query | None:
    """The query with its routine words played down. None if it has no others."""
    if not query.has_topic or query.weights.keys() <= _ROUTINE:
        return None
    weights = {term: weight * (ROUTINE_WEIGHT if term in _ROUTINE else 1) for term, weight in query.weights.items()}
    return replace(query, weights=weights)


def shortlist(matches: Matches, same_error: set[int]) -> list[int]:
    def promise(match: Match) -> tuple[bool, float]:
        return match.subject in same_error, _similarity(match) + match.coverage

    return [match.subject for match in sorted(matches.each, key=promise, reverse=True)[:SHORTLIST]]


def worth_saying(query: Query, matches: Matches, found: Mapping[int, Observation], same_error: set[int]) -> list[Match]:
    """`found` are those of the shortlist. `same_error` explain an error which the prompt quotes."""
    few = max(3, RARE_SHARE * matches.size)
    rare_names = {name for name in query.names if matches.having[name] <= few}
    asked = query.weights.keys() - _ROUTINE
    headline = set(terms(query.headline))
    if len(headline - _ROUTINE) < 2:  # "Look at this:" says nothing, so the whole text has to
        headline = set(query.weights)
    whole = sum(share for term, share in matches.shares.items() if term in headline)
    quoted = set(query.signatures if same_error else ())

    def evidence(match: Match, o: Observation) -> float:
        """As a multiple of what is enough."""
        title = set(terms(o.title)) - _ROUTINE
        in_title, in_text = _count(asked & title), _count(asked.intersection(terms(o.text)))
        total = (
            _similarity(match)
            + FOR_HEADLINE * sum(share for term, share in match.shared.items() if term in headline) / (whole or 1)
            + FOR_TITLE * len(asked & title) / max(len(title), 1)
            + PER_RARE_NAME * min(len(rare_names & match.shared.keys()), MOST_RARE_NAMES)
            - AGAINST_NEWS * (o.type in _NEWS and not asked <= title)
        ) / (ENOUGH_FOR_QUOTED if o.source is Source.RULES else ENOUGH)
        if o.id in same_error and any(is_same_error(name, o.files, query.text) for name in quoted & {*o.signatures}):
            return total + 1
        is_that_very_thing = bool(rare_names & title) or (in_title >= 2 and asked <= title)
        # The title of a failure's fix names the cause, of which a complaint knows little.
        shares_its_point = in_title > 0 and in_text >= (3 if in_title >= 2 or o.signatures else 5)
        return total if is_that_very_thing or shares_its_point else 0

    weighed = [(evidence(match, found[match.subject]), match) for match in matches.each if match.subject in found]
    least = max(1, MARGIN * max((weight for weight, _ in weighed), default=0))
    return [match for weight, match in weighed if weight >= least]


def _similarity(match: Match) -> float:
    """Without vectors, the share of words in common stands in for likeness of meaning."""
    return 0.3 + 0.4 * match.coverage if match.similarity is None else match.similarity


def _count(shared: set[str]) -> float:
    """In words. An unspaced script has a term for every two neighbouring characters."""
    return sum(0.5 if is_unspaced(term) else 1 for term in shared)
