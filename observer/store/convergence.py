"""Decides which of an observation's revisions is current, the same way on every machine and in any order of arrival.

A revision's *weight* counts the changes in its ancestry, itself included: those by users, then by agents, models,
imports and rules. The heaviest is current, comparing those counts in that order, and then time and uid. So a revision
always beats its ancestors whatever the clocks say, one change by a user beats any number by others made meanwhile,
and a version that lost never comes back by itself. Weights travel, so a gap in the history changes nothing.
"""

from collections.abc import Mapping, Sequence

from observer.records.observations import Revision, Source

Weight = tuple[int, ...]

_BY_AUTHORITY = tuple(reversed(Source))
_NOTHING = (0,) * len(Source)


def weigh(history: Sequence[Revision], known: Mapping[str, Weight]) -> dict[str, Weight]:
    """The weight of each revision. Those in `known` are fixed, since others have seen them."""
    by_uid = {revision.uid: revision for revision in history}
    weights = {uid: known[uid] for uid in by_uid if uid in known}
    for revision in history:
        chain: dict[str, Revision] = {}
        uid = revision.uid
        while uid in by_uid and uid not in weights and uid not in chain:
            chain[uid] = by_uid[uid]
            uid = by_uid[uid].parent
        weight = weights.get(uid, _NOTHING)
        for link in reversed(chain.values()):
            weight = tuple(n + (source is link.signer.source) for n, source in zip(weight, _BY_AUTHORITY, strict=True))
            weights[link.uid] = weight
    return weights


def winner(history: Sequence[Revision], weights: Mapping[str, Weight]) -> Revision:
    return max(history, key=lambda revision: (weights[revision.uid], revision.at, revision.uid))


def losers(history: Sequence[Revision], current: Revision) -> list[Revision]:
    """The last revisions of other branches, where they say something else than the current one."""
    parents = {revision.uid: revision.parent for revision in history}
    line, followed = _ancestry(current.uid, parents), set(parents.values())
    return [
        revision
        for revision in history
        if revision.uid not in line and revision.uid not in followed and _says(revision) != _says(current)
        # With no ancestor in common, it is an earlier revision that a gap has cut off.
        if not line.isdisjoint(_ancestry(revision.uid, parents))
    ]


def _ancestry(uid: str, parents: Mapping[str, str]) -> set[str]:
    """Ends with the empty parent of a first revision, or with the first uid that is missing."""
    line: set[str] = set()
    while uid not in line:
        line.add(uid)
        uid = parents.get(uid, uid)
    return line


def _says(revision: Revision) -> tuple[str, bool]:
    return revision.state.text, revision.state.closure is None
