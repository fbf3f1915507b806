"""Runs the rules over events as the pipeline does, episode by episode, and keeps what would be left in the store."""

from dataclasses import dataclass, field

from observer.distill.episodes import split
from observer.distill.rules.follow import distill
from observer.distill.trail import Trail, dump, load
from observer.records.sessions import Summary


@dataclass
class Learned:
    lessons: dict = field(default_factory=dict)
    withdrawn: list = field(default_factory=list)
    summary: Summary = field(default_factory=Summary)
    trail: Trail = field(default_factory=Trail)

    def of(self, kind):
        return [draft for draft in self.lessons.values() if draft.type == kind]

    def only(self, kind):
        [draft] = self.of(kind)
        return draft

    @property
    def types(self):
        return sorted(draft.type.value for draft in self.lessons.values())


def learn(story):
    """`story` is a Story, or one thread's events."""
    return learn_episodes(split(getattr(story, "events", story), flush=True))


def learn_episodes(episodes):
    learned = Learned()
    for episode in episodes:
        result = distill(episode, learned.trail, learned.summary)
        learned.trail, learned.summary = load(dump(result.trail)), result.summary
        learned.lessons |= result.observations
        learned.withdrawn += [learned.lessons.pop(key) for key in result.withdrawn]
    return learned
