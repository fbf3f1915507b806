"""Keeps a dead end from being told twice, after it was closed, or of code that is in the working tree.

A dead end is an observation of its own and also a `tried` entry of the fix that came after it, in words that may
differ.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

from observer.recall.current_work import is_in_place
from observer.records.events import Edit
from observer.records.observations import UNTRUE, Attempt, Observation, ObservationType, Source

SAME_WORDS = 0.6

_WORD = re.compile(r"[^\W_]{3,}")
_EMPTY = frozenset(
    """the and for with that this did does doesn didn not was were try trying tried help helps helped work works worked
    let reverted reverting either dead end still fails failed""".split()  # noqa: SIM905
)


def is_dead_end(observation: Observation) -> bool:
    return observation.type is ObservationType.DEAD_END


def is_backed(observation: Observation) -> bool:
    return observation.backing is not None or observation.source is Source.USER


def is_listed_in(dead_end: Observation, observation: Observation) -> bool:
    """Whether telling the observation, with its attempts, tells the dead end."""
    if not is_dead_end(dead_end) or dead_end.id == observation.id:
        return False
    return any(is_attempt(dead_end, attempt) for attempt in observation.tried)


def vetted(observation: Observation, dead_ends: Sequence[Observation]) -> Observation:
    """With only the attempts that were really dropped and have not been found to work since."""
    if not (is_dead_end(observation) or is_backed(observation)):
        backed = list(filter(is_backed, _related(observation, dead_ends)))
        tried = tuple(attempt for attempt in observation.tried if any(is_attempt(o, attempt) for o in backed))
        observation = replace(observation, tried=tried)
    return without_closed(observation, dead_ends)


def without_closed(observation: Observation, dead_ends: Sequence[Observation]) -> Observation:
    if is_dead_end(observation):
        return observation
    closed = [o for o in _related(observation, dead_ends) if o.closure and o.closure.ending in UNTRUE]
    tried = tuple(attempt for attempt in observation.tried if not any(is_attempt(o, attempt) for o in closed))
    undone = tuple(edit for edit in observation.undone if not any(edit in o.undone for o in closed))
    return replace(observation, tried=tried, undone=undone)


def still_dropped(
    found: Sequence[Observation], dead_ends: Sequence[Observation], worktree: str, made: Sequence[Edit] = ()
) -> list[Observation]:
    """Without the dead ends, and the attempts of fixes, whose code is in the working tree after all.

    `made` are the edits of the call in hand: what it has only just written does not count.
    """
    adopted = [o for o in (*found, *dead_ends) if o.undone and is_in_place(o.undone, worktree, besides=made)]
    gone = [o for o in adopted if is_dead_end(o)]
    return [
        replace(o, tried=(), undone=())
        if o in adopted
        else replace(o, tried=tuple(each for each in o.tried if not any(is_attempt(end, each) for end in gone)))
        for o in found
        if o not in gone
    ]


def is_attempt(dead_end: Observation, attempt: Attempt) -> bool:
    if any(own.what == attempt.what for own in dead_end.tried):
        return True
    text = dead_end.text.lower()
    if attempt.outcome and all(part.lower().rstrip(".…") in text for part in (attempt.what, attempt.outcome)):
        return True
    words = _words(attempt.what)
    for name in (dead_end.title, *(own.what for own in dead_end.tried)):
        fewer = min(len(words), len(named := _words(name)))
        if fewer and len(words & named) >= max(min(2, len(words)), SAME_WORDS * fewer):
            return True
    return False


def _related(observation: Observation, dead_ends: Sequence[Observation]) -> list[Observation]:
    return [
        o for o in dead_ends if o.session == observation.session or not set(o.evidence).isdisjoint(observation.evidence)
    ]


def _words(text: str) -> set[str]:
    # Paths are left out: two attempts in one file are still two.
    prose = " ".join(word for word in text.lower().split() if "/" not in word)
    return {word[:5] for word in _WORD.findall(prose) if word not in _EMPTY}
