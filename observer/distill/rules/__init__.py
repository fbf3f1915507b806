"""The distiller that needs no model. It states what the events prove, and quotes only what was written to explain.

`follow` writes what happens into the trail, by way of `attempts` and `explanations`; `findings`, `traps` and
`statements` word the observations. The same events always give the same observations, and the arguments are left as
they were.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from observer.distill.episodes import answers
from observer.distill.rules import findings
from observer.distill.rules.follow import follow
from observer.distill.rules.summary import with_episode, with_observations
from observer.distill.trail import Trail
from observer.records.codec import from_plain, to_plain
from observer.records.events import Event
from observer.records.observations import Draft
from observer.records.sessions import Summary


@dataclass(frozen=True, slots=True)
class Distilled:
    observations: dict[str, Draft]  # a key that was given before is a revision, also if it was withdrawn in between
    withdrawn: tuple[str, ...]
    trail: Trail
    summary: Summary


def distill(events: Sequence[Event], trail: Trail, summary: Summary) -> Distilled:
    """One episode of a thread, given the trail from the episode before it and the session's record so far."""
    before = _read_off(trail)
    trail = from_plain(Trail, to_plain(trail))
    final = {event.uid for event in answers(events)}
    drafts: dict[str, Draft | None] = {}
    for event in events:
        drafts |= follow(trail, event, final=event.uid in final)
    drafts |= {key: draft for key, draft in _read_off(trail).items() if draft != before.get(key)}

    current = {key: draft for key, draft in drafts.items() if draft}
    earlier = {key: trail.told.pop(key) for key in drafts if key in trail.told}
    trail.told |= {key: draft.title for key, draft in current.items()}
    summary = with_observations(summary, (draft.title for draft in current.values()), set(earlier.values()))
    if not any(event.subagent for event in events):
        summary = with_episode(summary, events, trail)
    trail.trim()
    return Distilled(current, tuple(key for key in earlier if key not in current), trail, summary)


def _read_off(trail: Trail) -> dict[str, Draft | None]:
    return {key: draft for work in trail.works for key, draft in findings.of(work).items()}
