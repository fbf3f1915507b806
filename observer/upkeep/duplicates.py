"""Tells when two observations are one, and what the one then holds. In doubt they stay two.

A merge rewords nothing. The observation that stays gains the others' evidence and attempts, and is found by their
words.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from observer.recall.staleness import lines
from observer.records.codec import digest
from observer.records.observations import UNTRUE, Ending, Observation, ObservationType, Revision, Source
from observer.records.terms import is_identifier, terms, words
from observer.store import lineage, unconfirmed
from observer.store.sql import Sql
from observer.store.writer import Editor, is_merged
from observer.upkeep.forgetting.quotes import plain

SAME_FIX_WORDS = 0.2  # the share of words in common, where the error and the lines of the fix are the same
SAME_ERROR_WORDS = 0.8  # where only the error and the files are
MAX_CUES = 60
MAX_ATTEMPTS = 8

_ABSORBED = "absorbed a duplicate"
_GATHERED = ("evidence", "signatures", "files", "tried", "undone", "cues", "citations")


def keys(observation: Observation) -> list[str]:
    """Duplicates have at least one of these in common, so only observations that do are compared."""
    files = sorted(observation.files)
    found = [digest(observation.type, plain(observation.title))]
    if observation.type is ObservationType.BUGFIX:
        found += [digest(signature, files) for signature in observation.signatures]
    return found


def are_same(one: Observation, other: Observation) -> bool:
    if not may_merge(one, other) or set(one.files) != set(other.files):
        return False
    if one.signatures and other.signatures and set(one.signatures).isdisjoint(other.signatures):
        return False
    if _statement(one) == _statement(other):
        # A bare title such as "Updated the config" can be true of quite different changes.
        return bool(one.why or one.facts) or _code(one) == _code(other)
    if one.type is not ObservationType.BUGFIX or not (one.signatures and other.signatures):
        return False
    is_same_fix = bool(_code(one)) and _code(one) == _code(other)
    if is_same_fix:
        return overlap(one, other) >= SAME_FIX_WORDS
    return overlap(one, other) >= SAME_ERROR_WORDS and not name_different_things(one, other)


def repeats_ended(observation: Observation, ended: Observation) -> bool:
    """Whether it says the same, dates from before that one ended, and was not yet known to whoever ended it."""
    closure = ended.closure
    return (
        closure is not None
        and closure.ending in UNTRUE
        and observation.valid_from < closure.valid_to
        and observation.recorded_at > closure.closed_at
        and observation.type is ended.type
        and are_same(observation, replace(ended, closure=None))
    )


def may_merge(one: Observation, other: Observation) -> bool:
    """Lessons from elsewhere have owners there, so they are left alone."""
    return (
        (one.project_id, one.type, one.until) == (other.project_id, other.type, other.until)
        and not any(observation.closure or observation.held or observation.origin for observation in (one, other))
        and not (one.pinned and other.pinned)
    )


def overlap(one: Observation, other: Observation) -> float:
    first, second = (set(terms("\n".join((o.title, o.why, *o.facts)))) for o in (one, other))
    return len(first & second) / max(len(first | second), 1)


def name_different_things(one: Observation, other: Observation) -> bool:
    """Whether each has a number or an identifier that the other lacks."""
    first, second = ({w for w in words(o.text) if is_identifier(w) or any(map(str.isdigit, w))} for o in (one, other))
    return bool(first - second and second - first)


def keeper(group: Iterable[Observation]) -> Observation:
    """The one that stays: pinned, then by authority, then one that gives a reason, then the first."""
    return min(group, key=lambda o: (not o.pinned, -list(Source).index(o.source), not o.why, o.valid_from, o.id))


async def fit_to_stay(sql: Sql, group: Sequence[Observation]) -> Sequence[Observation]:
    """One that is never told unasked would silence those merged into it."""
    return await unconfirmed.others(sql, group) or group


async def merge(editor: Editor, group: Sequence[Observation], kept: Observation | None = None) -> Observation:
    kept = kept or keeper(await fit_to_stay(editor.tx, group))
    others = sorted((o for o in group if o is not kept), key=lambda o: o.valid_from)
    merged_before = filter(is_merged, await lineage.predecessors(editor.tx, (o.uid for o in others)))
    for observation in (*merged_before, *others):
        await editor.close(observation, Ending.MERGED, observation.valid_from, "A duplicate.", successor=kept.uid)
    return await absorb(editor, kept, others)


async def absorb(editor: Editor, kept: Observation, others: Sequence[Observation]) -> Observation:
    group = [kept, *others]
    latest = max(
        (observation for observation in group if observation.citations),
        key=lambda observation: observation.valid_from,
        default=kept,
    )
    gathered: dict[str, Any] = {
        name: tuple(dict.fromkeys(item for observation in group for item in getattr(observation, name)))
        for name in _GATHERED
    }
    attempts = {plain(attempt.what): attempt for attempt in reversed(gathered["tried"])}
    tried = [attempt for attempt in gathered["tried"] if attempt in kept.tried or attempt in attempts.values()]
    wording = [text for observation in others for text in _words(observation) if text and text not in _words(kept)]
    gathered |= {
        "tried": tuple(tried[: max(MAX_ATTEMPTS, len(kept.tried))]),
        "cues": tuple(dict.fromkeys((*kept.cues, *wording)))[: max(MAX_CUES, len(kept.cues))],
        "citations": latest.citations,
        "valid_from": min(observation.valid_from for observation in group),
        "backing": next((observation.backing for observation in group if observation.backing), None),
    }
    return await editor.save(replace(kept, **gathered), _ABSORBED)


def contributed(merged: Sequence[Observation], history: Sequence[Revision], rest: Sequence[Observation]) -> set[object]:
    """What an observation with this history has from the `merged` ones only, and not of its own or from the `rest`."""
    first_merge = next((n for n, revision in enumerate(history) if revision.note == _ABSORBED), len(history))
    own = [*(revision.state for revision in history[:first_merge]), *rest]
    return _items(merged) - _items(own)


def without(observation: Observation, items: set[object]) -> Observation:
    kept: dict[str, Any] = {name: tuple(i for i in getattr(observation, name) if i not in items) for name in _GATHERED}
    return replace(observation, **kept)


def _items(observations: Iterable[Observation]) -> set[object]:
    return {
        item for o in observations for items in (_words(o), *(getattr(o, name) for name in _GATHERED)) for item in items
    }


def _words(observation: Observation) -> tuple[str, ...]:
    return (observation.title, observation.why, observation.symptom, *observation.facts, *observation.cues)


def _statement(observation: Observation) -> list[list[str]]:
    """Word for word, signs included: "A over B" is not "B over A", nor "> 5" "< 5"."""
    return [
        lines.tokens(text.casefold().rstrip(".! ")) for text in (observation.title, observation.why, *observation.facts)
    ]


def _code(observation: Observation) -> set[tuple[str, ...]]:
    cited = {
        (c.path, c.dependency, c.version, *lines.tokens(c.lines)) for c in observation.citations if c.lines or c.version
    }
    return cited | {(edit.path, *lines.tokens(edit.added)) for edit in observation.undone}
