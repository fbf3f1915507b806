"""Decides whether a lesson is worth an agent's attention unasked. Wrong memory is worse than none."""

from observer.recall.matching import Match, Matches
from observer.recall.query import Query


def worth_saying(query: Query, matches: Matches) -> list[Match]:
    return [
        match
        for match in matches.each
        if len(match.shared) >= 2 and match.coverage + (match.similarity or match.coverage) >= 1
    ]
