"""What the user and the distillers may do to an observation, by where it came from."""

from observer.records.observations import Observation, Source
from observer.store import shared_files


def is_untrusted(observation: Observation) -> bool:
    """Anyone who can commit to a repository can write its shared observations."""
    return observation.origin.startswith(shared_files.ORIGIN)


def is_protected(observation: Observation) -> bool:
    """Whether only the user may decide that it no longer holds."""
    return observation.source is Source.USER or observation.pinned
