"""Which of an excerpt's edits were taken back, and which took them back."""

from collections.abc import Sequence

from observer.records import shell
from observer.records.events import Action, Edit, Event, Outcome


def undone_at(events: Sequence[Event], position: int, edit: Edit) -> int | None:
    """The position of the later event that reverts this edit of the event at `position`."""
    for later in range(position + 1, len(events)):
        event = events[later]
        if any(_reverses(other, edit) for other in event.edits) or _discards(event, edit):
            return later
    return None


def is_an_undo(events: Sequence[Event], position: int, edit: Edit) -> bool:
    """Whether it does nothing but put back what an earlier edit changed."""
    earlier = (other for event in events[:position] for other in event.edits)
    return any(_reverses(edit, other) and _lines(edit.added) <= _lines(other.removed) for other in earlier)


def with_reworkings(events: Sequence[Event], edits: Sequence[Edit]) -> list[Edit]:
    """The edits and those that later changed their lines, in order. An observation must not cite what is already
    gone."""
    found: list[Edit] = []
    for edit in (edit for event in events for edit in event.edits):
        if edit in edits or any(old.path == edit.path and _lines(old.added) & _lines(edit.removed) for old in found):
            found.append(edit)
    return found


def _reverses(later: Edit, edit: Edit) -> bool:
    if later.path != edit.path:
        return False
    if later.whole_file and not later.added:
        return bool(edit.added)
    if added := _lines(edit.added) - _lines(edit.removed):
        return added <= _lines(later.removed) - _lines(later.added)
    removed = _lines(edit.removed) - _lines(edit.added)
    return bool(removed) and removed <= _lines(later.added)


def _discards(event: Event, edit: Edit) -> bool:
    if event.action is not Action.SHELL or event.outcome is not Outcome.OK:
        return False
    reverted = shell.undoes(event.input)
    paths = (*(reverted or ()), *shell.files_removed(event.input))
    return reverted == () or any(
        f"/{path}".endswith(f"/{edit.path}") or f"/{path.strip('/')}/" in f"/{edit.path}/" for path in paths
    )


def _lines(text: str) -> set[str]:
    return {stripped for line in text.splitlines() if (stripped := line.strip())}
