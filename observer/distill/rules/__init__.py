"""The distiller that needs no model. It quotes the agent and the user, and invents nothing.

`follower` writes what happens into the note; `dead_ends`, `work` and `statements` word the lessons. The same events
always give the same lessons, and the arguments are left as they were.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from observer.distill.episodes import answers
from observer.distill.note import Note, Task
from observer.distill.rules import dead_ends, verdicts, work
from observer.distill.rules.follower import Follower
from observer.distill.rules.statements import statements
from observer.distill.rules.summary import with_lessons, with_tasks
from observer.records.codec import from_plain, to_plain
from observer.records.events import Event, Kind, Outcome
from observer.records.observations import Draft
from observer.records.sessions import Summary


@dataclass(frozen=True, slots=True)
class Distilled:
    lessons: dict[str, Draft]  # a key that was given before is a revision, also if it was withdrawn in between
    withdrawn: tuple[str, ...]
    note: Note
    summary: Summary


def distill(events: Sequence[Event], note: Note, summary: Summary) -> Distilled:
    """One episode of a thread, given the note from the episode before it and the session's record so far."""
    note = from_plain(Note, to_plain(note))
    follower = Follower(note)
    final = {event.uid for event in answers(events)}
    drafts: dict[str, Draft | None] = {}
    for event in events:
        follower.see(event, final=event.uid in final)
        if not event.subagent and (event.kind is Kind.PROMPT or event.outcome is Outcome.REJECTED):
            drafts |= statements(event)
    for task in follower.touched.values():
        drafts |= _drafts(task)

    lessons = {key: draft for key, draft in drafts.items() if draft}
    earlier = {key: note.told.pop(key) for key in drafts if key in note.told}
    note.told |= {key: draft.title for key, draft in lessons.items()}
    summary = with_lessons(summary, lessons.values(), set(earlier.values()) - set(note.told.values()))
    if not any(event.subagent for event in events):
        summary = with_tasks(summary, note.tasks)
    note.trim()
    return Distilled(lessons, tuple(key for key in earlier if key not in lessons), note, summary)


def _drafts(task: Task) -> dict[str, Draft | None]:
    found = {
        trial.key: dead_ends.dead_end(trial, task) if verdicts.is_dead_end(trial) else None for trial in task.trials
    }
    return found | {task.key: work.lesson(task)}
