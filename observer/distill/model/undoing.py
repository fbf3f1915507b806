"""Which of an excerpt's edits were taken back, and which took them back."""

from collections.abc import Iterable, Sequence

from observer.distill.citations import lines_of
from observer.records import shell
from observer.records.events import Action, Edit, Event, Outcome


def fates(events: Sequence[Event], positions: Iterable[int]) -> tuple[list[Edit], list[Edit]]:
    """Of the edits at these positions, those that stand and those that were undone. A mere undo is neither."""
    standing: list[Edit] = []
    undone: list[Edit] = []
    for position in positions:
        earlier = [edit for event in events[:position] for edit in event.edits]
        for edit in events[position].edits:
            if not any(_reverses(edit, old) and lines_of(edit.added) <= lines_of(old.removed) for old in earlier):
                (undone if any(_undoes(event, edit) for event in events[position + 1 :]) else standing).append(edit)
    return standing, undone


def with_reworkings(events: Sequence[Event], edits: Sequence[Edit]) -> list[Edit]:
    """The edits and those that later changed their lines, in order. An observation must not cite what is already
    gone."""
    found: list[Edit] = []
    for edit in (edit for event in events for edit in event.edits):
        if edit in edits or lines_of(edit.removed) & lines_of(*(old.added for old in found if old.path == edit.path)):
            found.append(edit)
    return found


def _reverses(later: Edit, edit: Edit) -> bool:
    if later.path != edit.path:
        return False
    if later.whole_file and not later.added:
        return bool(edit.added)
    if added := lines_of(edit.added) - lines_of(edit.removed):
        return added <= lines_of(later.removed) - lines_of(later.added)
    removed = lines_of(edit.removed) - lines_of(edit.added)
    return bool(removed) and removed <= lines_of(later.added)


def _undoes(event: Event, edit: Edit) -> bool:
    if any(_reverses(later, edit) for later in event.edits):
        return True
    if event.action is not Action.SHELL or event.outcome is not Outcome.OK:
        return False
    reverted = shell.undoes(event.input)
    paths = (*(reverted or ()), *shell.files_removed(event.input))
    return reverted == () or any(
        f"/{path}".endswith(f"/{edit.path}") or f"/{path.strip('/')}/" in f"/{edit.path}/" for path in paths
    )
