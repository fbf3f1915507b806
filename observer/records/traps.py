"""A trap is a discovery about an error that no file of the project is to blame for. Each has one current answer."""

import re
from collections.abc import Sequence

from observer.records.command_line import steps
from observer.records.observations import Observation, ObservationType, Source

WAS_FAILING = "was failing already"


def is_trap(observation: Observation) -> bool:
    return observation.type is ObservationType.DISCOVERY and bool(observation.signatures) and not observation.files


def was_failing(observation: Observation) -> bool:
    """Such a one has no way round, and holds only until someone mends the check."""
    return observation.source is Source.RULES and WAS_FAILING in observation.title


def grouped(found: Sequence[Observation]) -> list[list[Observation]]:
    """Those about one trap together, and any other observation alone."""
    groups: list[list[Observation]] = []
    known: dict[tuple[str, ...], list[Observation]] = {}
    for observation in found:
        keys = _topics(observation)
        group = next((known[key] for key in keys if key in known), [])
        groups += [] if group else [group]
        group.append(observation)
        known = dict.fromkeys(keys, group) | known
    return groups


def _topics(observation: Observation) -> list[tuple[str, ...]]:
    """The error with the program that met it, or with the way round. A model may cite an error only in passing."""
    if not is_trap(observation) or observation.source is not Source.RULES:
        return []
    failed = steps(observation.why.partition("`")[2].partition("`")[0])
    way = re.split(",? and ", _way_round(observation))[0]
    ways = [(signature, way) for signature in observation.signatures]
    return [*ways, *((observation.signatures[0], "in", step.program) for step in failed[:1])]


def current(group: Sequence[Observation]) -> Observation:
    """Of those that give the way round that worked last, the first."""
    way = _way_round(max(group, key=lambda o: o.valid_from))
    return min((o for o in group if _way_round(o) == way), key=lambda o: (o.valid_from, o.id))


def _way_round(observation: Observation) -> str:
    return observation.title.rpartition("”: ")[2].rpartition(" here, ")[2]
