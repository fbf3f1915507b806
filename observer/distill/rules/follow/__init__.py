"""Follows a thread event by event, and writes into the note what was asked, tried, seen and taken back.

No lesson is worded here. Lessons are read off the note afterwards, so they do not depend on where episodes were cut.
"""

from observer.distill.note import Note, Task
from observer.distill.rules.follow import commands, edits, messages, prompts
from observer.records.events import Action, Event, Kind, Outcome

MAX_LOOKED_AT = 8


def follow(note: Note, event: Event, *, final: bool) -> None:
    """`final` says that a message is the answer that ends its turn."""
    if event.kind is Kind.TURN_END:
        return
    delegated = bool(event.subagent) and event.kind is Kind.MESSAGE and not note.tasks
    if event.kind is Kind.PROMPT or delegated:
        prompts.asked(note, event)
    else:
        # Work can begin with no prompt, as after a slash command. It does not belong to a task that is wrapped up.
        if not note.tasks or (note.task.answered and note.task.commit):
            note.tasks.append(Task(key=f"task:{event.uid}"))
        if event.kind is Kind.MESSAGE:
            messages.said(note, event, final=final)
        elif event.kind is Kind.THOUGHT:
            messages.thought(note, event)
        else:
            _called(note, event)
    note.task.changed = True


def _called(note: Note, call: Event) -> None:
    task = note.task
    task.calls += 1
    task.answered = False
    if call.outcome is Outcome.REJECTED:
        prompts.refused(note, call)
    elif call.edits and call.outcome is Outcome.OK:
        edits.edited(note, call)
    elif call.outcome is not Outcome.UNKNOWN:
        task.looked_at = list(dict.fromkeys([*task.looked_at, *call.files[:2]]))[-MAX_LOOKED_AT:]
        if call.action is Action.SHELL:
            commands.ran(note, call)
