"""The distiller that needs no model. It quotes the agent and the user, and invents nothing.

`follow` writes what happens into the note; `dead_ends`, `work`, `detours` and `statements` word the lessons.
The same events always give the same lessons, and the arguments are left as they were.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from observer.distill.episodes import answers
from observer.distill.note import Note
from observer.distill.rules import dead_ends, detours, kinds, verdicts, work
from observer.distill.rules.follow import follow
from observer.distill.rules.statements import statements
from observer.distill.rules.summary import with_lessons, with_tasks
from observer.records.codec import from_plain, to_plain
from observer.records.events import Event, Kind, Outcome
from observer.records.observations import Draft
from observer.records.sessions import Summary

_ROUTINE = "routine:"  # marks work that is listed in the session's record but is no lesson


@dataclass(frozen=True, slots=True)
class Distilled:
    lessons: dict[str, Draft]  # a key that was given before is a revision, also if it was withdrawn in between
    withdrawn: tuple[str, ...]
    note: Note
    summary: Summary


def distill(events: Sequence[Event], note: Note, summary: Summary) -> Distilled:
    """One episode of a thread, given the note from the episode before it and the session's record so far."""
    note = from_plain(Note, to_plain(note))
    final = {event.uid for event in answers(events)}
    drafts: dict[str, Draft | None] = {}
    for event in events:
        follow(note, event, final=event.uid in final)
        if not event.subagent and (event.kind is Kind.PROMPT or event.outcome is Outcome.REJECTED):
            drafts |= statements(event)
    drafts |= _read_off(note)

    current = {key: draft for key, draft in drafts.items() if draft}
    earlier = {key: note.told.pop(key) for key in drafts if key in note.told}
    note.told |= {key: draft.title for key, draft in current.items()}
    summary = with_lessons(summary, current.values(), set(earlier.values()) - set(note.told.values()))
    if not any(event.subagent for event in events):
        summary = with_tasks(summary, note.tasks, {event.uid for event in events})
    note.trim()
    lessons = {key: draft for key, draft in current.items() if not key.startswith(_ROUTINE)}
    withdrawn = tuple(key for key in earlier if key not in current and not key.startswith(_ROUTINE))
    return Distilled(lessons, withdrawn, note, summary)


def _read_off(note: Note) -> dict[str, Draft | None]:
    """What each key of the tasks that changed now stands for, if anything."""
    drafts: dict[str, Draft | None] = {
        detours.key(each): detours.discovery(each) for each in note.detours if each.works
    }
    note.detours = [detour for detour in note.detours if not detour.works]
    for index, task in enumerate(note.tasks):
        if not task.changed:
            continue
        task.changed = False
        context = [quote for other in note.tasks[: index + 1] for quote in other.quotes]
        drafts |= dict.fromkeys(trial.key for trial in task.trials)
        drafts |= {trial.key: dead_ends.dead_end(trial, task, context) for trial in verdicts.dead_ends_of(task)}
        draft = work.lesson(task, note.tasks[:index])
        routine = draft is not None and kinds.is_routine(task, draft)
        drafts[task.key], drafts[_ROUTINE + task.key] = (None, draft) if routine else (draft, None)
    return drafts
