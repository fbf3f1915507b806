"""Scores observations against the corpus's labelled lessons. Observations are JSON, as `observer search` prints them.

Every function takes `found`: for each transcript that could be read (named as in lessons.json, "transcripts/..."), the
observations of its session. Labels of other transcripts are left out of the score.
"""

import random
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from observer.distill.episodes import answers
from observer.records.codec import Json
from observer.records.events import Event
from observer.records.observations import MAX_TEXT

Found = Mapping[str, Sequence[Json]]

SAMPLE = 40
_CLAIMS = ("bugfix", "decision", "dead-end")


@dataclass(frozen=True)
class Coverage:
    covered: list[str]  # lesson ids
    missed: list[str]

    @property
    def share(self) -> float:
        return len(self.covered) / max(len(self.covered) + len(self.missed), 1)

    def __str__(self) -> str:
        return f"{self.share:.0%} ({len(self.covered)} of {len(self.covered) + len(self.missed)})"


@dataclass(frozen=True)
class Size:
    observations: int
    calls_per_observation: float  # must be 12 or more
    mean_characters: float  # must be under 600
    longest: int
    longest_title: int


def text(observation: Json) -> str:
    parts = [observation["title"], observation["why"], *observation["facts"], *_tried(observation)]
    return "\n".join(filter(None, parts))


def lessons_covered(labels: Json, found: Found) -> Coverage:
    """One observation of the lesson's session holds a term of every `must_mention` group."""
    return _coverage(labels["lessons"], {file: list(map(text, observations)) for file, observations in found.items()})


def dead_ends_covered(labels: Json, found: Found) -> Coverage:
    """The same, but only a `dead-end` counts, or a single `tried` entry by itself."""
    texts = {
        file: [text(o) for o in observations if o["type"] == "dead-end"] + [t for o in observations for t in _tried(o)]
        for file, observations in found.items()
    }
    return _coverage([lesson for lesson in labels["lessons"] if lesson["kind"] == "dead-end"], texts)


def baseline(labels: Json, events: Mapping[str, Sequence[Event]]) -> Coverage:
    """Lessons covered if each turn's last message were an observation. `events` are each transcript's."""
    texts = {file: [a.text for a in answers([e for e in seen if not e.subagent])] for file, seen in events.items()}
    return _coverage(labels["lessons"], texts)


def sample_dead_ends(found: Found, size: int = SAMPLE) -> list[tuple[str, Json]]:
    """A repeatable sample, for a model to label as really tried and abandoned or not."""
    dead_ends = [(file, o) for file in sorted(found) for o in sorted(found[file], key=text) if o["type"] == "dead-end"]
    return random.Random(0).sample(dead_ends, min(size, len(dead_ends)))


def from_nothing(labels: Json, found: Found) -> tuple[int, int]:
    """From the sessions with nothing to remember: bugfixes, decisions and dead ends; and all other types."""
    types = [o["type"] for file in labels["nothing_to_remember"] for o in found.get(file, ())]
    claims = sum(kind in _CLAIMS for kind in types)
    return claims, len(types) - claims


def size(found: Found, tool_calls: int) -> Size:
    observations = [observation for each in found.values() for observation in each]
    lengths = [len(text(observation)) for observation in observations]
    count = max(len(observations), 1)
    longest_title = max((len(observation["title"]) for observation in observations), default=0)
    return Size(len(observations), tool_calls / count, sum(lengths) / count, max(lengths, default=0), longest_title)


def _tried(observation: Json) -> list[str]:
    return [f"{attempt['what']}: {attempt['outcome']}" for attempt in observation["tried"]]


def _coverage(lessons: Iterable[Json], texts: Mapping[str, Sequence[str]]) -> Coverage:
    result = Coverage([], [])
    for lesson in lessons:
        if lesson["file"] in texts:
            covered = any(_mentions(candidate, lesson["must_mention"]) for candidate in texts[lesson["file"]])
            (result.covered if covered else result.missed).append(lesson["id"])
    return result


def _mentions(candidate: str, groups: Sequence[Sequence[str]]) -> bool:
    lowered = candidate[:MAX_TEXT].lower()
    return all(any(term.lower() in lowered for term in group) for group in groups)
