"""What the user and the distillers may do to a lesson, by where it came from."""

from observer.records.observations import Observation, Source
from observer.store import lesson_files


def is_untrusted(observation: Observation) -> bool:
    """Anyone who can commit to a repository can write its shared lessons."""
    return observation.origin.startswith(lesson_files.ORIGIN)


def is_protected(observation: Observation) -> bool:
    """Whether only the user may decide that it no longer holds."""
    return observation.source is Source.USER or observation.pinned
