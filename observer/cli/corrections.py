"""The commands that correct memory: remember, invalidate, edit, pin and forget."""

from collections.abc import Callable
from typing import Annotated

import typer

from observer.cli.common import can_ask, confirm, from_here, in_scope, print_json, say, show, styled, with_memory
from observer.cli.options import AllProjectsOption, JsonOption, ProjectOption, YesOption
from observer.cli.printing import print_record, print_row
from observer.memory.criteria import to_id
from observer.memory.facade import Memory
from observer.records.filters import Scope
from observer.records.observations import Attempt, Observation, ObservationType
from observer.records.problems import UsageError
from observer.records.wording import counted
from observer.upkeep.forgetting.erasure import WHAT_REMAINS, Forgotten
from observer.upkeep.notes import split_place

MAX_NAMED = 20

IdArgument = Annotated[str, typer.Argument(metavar="ID", help="The observation, as `search` numbers it.")]
TypeOption = Annotated[str | None, typer.Option("--type", help=f"One of: {', '.join(ObservationType)}.")]
FileOption = Annotated[
    list[str] | None,
    typer.Option("--file", metavar="PATH", help="A folder, FILE, FILE:LINE or FILE:FIRST-LAST. May be repeated."),
]
TriedOption = Annotated[
    list[str] | None,
    typer.Option("--tried", metavar='"WHAT: OUTCOME"', help="An attempt that failed. May be repeated."),
]


def remember(
    text: Annotated[str, typer.Argument(metavar="TEXT", help="The lesson, in a sentence or a few.")],
    type: TypeOption = None,
    why: Annotated[str, typer.Option("--why", help="The reason behind it.")] = "",
    tried: TriedOption = None,
    file: FileOption = None,
    everywhere: Annotated[bool, typer.Option("--global", help="It holds in every project.")] = False,
    supersedes: Annotated[str | None, typer.Option(metavar="ID", help="The lesson that this one replaces.")] = None,
    until: Annotated[
        str | None, typer.Option(metavar="WHEN", help="Close it after a day (2027-03-01) or a span (14d).")
    ] = None,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """Keep a lesson in your own words."""
    kept = with_memory(
        lambda memory: memory.remember(
            text,
            project=project,
            type=type,
            why=why,
            tried=_attempts(tried or []),
            files=[place_from_here(path, project) for path in file or []],
            everywhere=everywhere,
            supersedes=None if supersedes is None else to_id(supersedes),
            until=until,
        )
    )
    _print(kept, as_json)


def invalidate(
    id: IdArgument,
    reason: Annotated[str, typer.Option("--reason", help="Why it is wrong, or no longer holds.")],
    project: ProjectOption = None,
    all_projects: AllProjectsOption = False,
    as_json: JsonOption = False,
) -> None:
    """Close a lesson. It is no longer recalled, and stays in the history."""

    number = to_id(id)
    closed = in_scope(project, all_projects, lambda memory, scope: memory.invalidate(number, reason, project=scope))
    _print(closed, as_json)


def edit(
    id: IdArgument,
    title: Annotated[str | None, typer.Option("--title", help="A new title.")] = None,
    why: Annotated[str | None, typer.Option("--why", help="A new reason.")] = None,
    fact: Annotated[list[str] | None, typer.Option("--fact", help="Replaces the facts. May be repeated.")] = None,
    tried: TriedOption = None,
    type: TypeOption = None,
    file: FileOption = None,
    everywhere: Annotated[bool, typer.Option("--global", help="Make it hold in every project.")] = False,
    local: Annotated[bool, typer.Option("--local", help="Take a global lesson back to its project.")] = False,
    reopen: Annotated[bool, typer.Option("--reopen", help="It was closed by mistake, and still holds.")] = False,
    revision: Annotated[str | None, typer.Option(help="Refuse unless this is still its newest revision.")] = None,
    project: ProjectOption = None,
    all_projects: AllProjectsOption = False,
    as_json: JsonOption = False,
) -> None:
    """Reword a lesson. No model or rule rewords it after that."""
    if everywhere and local:
        raise UsageError("Give either --global or --local.")
    if not (everywhere or local or reopen) and all(change is None for change in (title, why, fact, tried, type, file)):
        raise UsageError(
            "Nothing to change. Give --title, --why, --fact, --tried, --type, --file, --global, --local or --reopen."
        )

    async def work(memory: Memory, scope: Scope) -> Observation:
        edited = await memory.corrections.edit(
            scope,
            to_id(id),
            revision,
            title=title,
            why=why,
            facts=fact,
            tried=None if tried is None else _attempts(tried),
            type=None if type is None else ObservationType.parse(type),
            files=None if file is None else [place_from_here(path, project) for path in file],
        )
        if reopen:
            edited = await memory.corrections.reopen(scope, edited.id)
        if local:
            return await memory.corrections.make_local(scope, edited.id)
        return await memory.corrections.make_global(scope, edited.id) if everywhere else edited

    _print(in_scope(project, all_projects, work), as_json)


def pin(
    id: IdArgument,
    remove: Annotated[bool, typer.Option("--remove", help="Take the pin off.")] = False,
    project: ProjectOption = None,
    all_projects: AllProjectsOption = False,
    as_json: JsonOption = False,
) -> None:
    """Keep a lesson in the briefing, where only you can close it."""

    pinned = in_scope(project, all_projects, lambda memory, scope: memory.corrections.pin(scope, to_id(id), not remove))
    if as_json:
        print_json(pinned.to_json())
    else:
        print_row(pinned.to_json(), mark="Unpinned " if remove else "Pinned ")


def forget(
    ids: Annotated[list[str] | None, typer.Argument(metavar="ID", help="Observations to erase.")] = None,
    session: Annotated[str, typer.Option(metavar="ID", help="Erase this session; the start of its id will do.")] = "",
    project: Annotated[
        str | None, typer.Option(metavar="DIR", help="Where the ids or the session are. By itself: erase that project.")
    ] = None,
    all_projects: AllProjectsOption = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only say what would go, and what else would change.")
    ] = False,
    yes: YesOption = False,
    as_json: JsonOption = False,
) -> None:
    """Erase lessons, a session or a project for good, from backups too."""
    numbers = [to_id(typed) for typed in ids or []]
    is_whole = bool(project) and not (numbers or session)

    async def work(memory: Memory, scope: Scope) -> Forgotten | None:
        # A script that names ids has said exactly what it means.
        is_sure = yes or (bool(numbers) and not can_ask())
        if dry_run or not is_sure:
            foreseen = await memory.corrections.forget(scope, numbers, session=session, project=is_whole, dry_run=True)
            if dry_run:
                return foreseen
            if can_ask():
                _print_forgetting(foreseen, say, done=False)
        if numbers:
            what = ", ".join(f"#{number}" for number in numbers)
        else:
            what = f"session {session}" if session else f"everything about the project at {scope.worktree or project}"
        if not confirm(f"Forget {what}? This cannot be undone.", is_sure):
            return None
        return await memory.corrections.forget(scope, numbers, session=session, project=is_whole)

    if (forgotten := in_scope(project, all_projects, work)) is None:
        say("Nothing was forgotten.")
        return
    if as_json:
        print_json(forgotten.to_json())
        return
    _print_forgetting(forgotten, lambda line: show(styled(line)), done=not dry_run)
    show(WHAT_REMAINS)


def _print_forgetting(forgotten: Forgotten, write: Callable[[str], None], *, done: bool) -> None:
    def named(ids: list[int]) -> str:
        return ", ".join(f"#{number}" for number in ids[:MAX_NAMED]) + (", …" if ids[MAX_NAMED:] else "")

    observations = counted(len(forgotten.observations), "observation")
    observations += f" ({named(forgotten.observations)})" if forgotten.observations and not done else ""
    rest = f"{counted(forgotten.sessions, 'session')} and {counted(forgotten.events, 'event')}"
    write(f"{'Forgot' if done else 'This would forget'} {observations}, {rest}.")
    if forgotten.changed:
        write(f"These {'lost' if done else 'would lose'} what was copied from it: {named(forgotten.changed)}.")
    if forgotten.echoes:
        write(f"These say some of the same, and stay unless you forget them too: {named(forgotten.echoes)}.")
    for path in forgotten.files:
        write(f"Its shared copy is yours to delete, and git's history keeps it: {path}")


def place_from_here(place: str, project: str | None) -> str:
    """`from_here` for a path that may end in a line number."""
    path, _, _ = split_place(place)
    return from_here(path, project) + place.removeprefix(path)


def _attempts(typed: list[str]) -> list[Attempt]:
    return [Attempt(*(part.strip() for part in attempt.partition(": ")[::2])) for attempt in typed]


def _print(observation: Observation, as_json: bool) -> None:
    (print_json if as_json else print_record)(observation.to_json())
