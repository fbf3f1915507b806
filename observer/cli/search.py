"""search, timeline, show and sessions: from the index down to the evidence."""

from collections.abc import Iterable
from typing import Annotated

import typer

from observer.cli.common import ask, from_here, print_json, say, show, styled, warn_if_no_folder
from observer.cli.options import AllProjectsOption, JsonOption, ProjectOption
from observer.cli.printing import print_event, print_field, print_record, print_row, print_session
from observer.records.codec import Json
from observer.records.problems import NotFoundError

_WHEN = "yesterday, 7d, 2026-12-01, ..."
QueryArgument = Annotated[list[str] | None, typer.Argument(metavar="QUERY", help="Words, a question or an error.")]
AgentOption = Annotated[str | None, typer.Option(help="Only this agent's.")]
SinceOption = Annotated[str | None, typer.Option(metavar="WHEN", help=f"From then on: {_WHEN}")]
UntilOption = Annotated[str | None, typer.Option(metavar="WHEN", help="Up to and including then.")]
LimitOption = Annotated[int, typer.Option(help="At most this many.")]


def search(
    query: QueryArgument = None,
    type: Annotated[list[str] | None, typer.Option(help="bugfix, decision, dead-end, ...; repeatable.")] = None,
    file: Annotated[str | None, typer.Option(help="Only about this file, or beneath this folder.")] = None,
    agent: AgentOption = None,
    session: Annotated[str | None, typer.Option(help="Only from the session whose id starts so.")] = None,
    since: SinceOption = None,
    until: UntilOption = None,
    as_of: Annotated[str | None, typer.Option(metavar="WHEN", help="What was true then.")] = None,
    history: Annotated[bool, typer.Option("--history", help="Include superseded and invalid ones.")] = False,
    limit: LimitOption = 20,
    project: ProjectOption = None,
    all_projects: AllProjectsOption = False,
    as_json: JsonOption = False,
) -> None:
    criteria = dict(type=type, agent=agent, session=session, since=since, until=until, as_of=as_of, history=history)
    criteria["file"] = file and from_here(file, project)
    found = ask("search", project, all_projects, q=" ".join(query or ()), limit=limit, **criteria)
    for place, row in _unless_json(as_json, found):
        if row["weak"] and (place == 0 or not found[place - 1]["weak"]):
            show(styled("Weaker, only the nearest:" if place else "No close match. Only the nearest:", dim=True))
        print_row(row, with_project=all_projects)
    if not found:
        _say_nothing_found(project, all_projects, **criteria)


def timeline(
    anchor: Annotated[
        list[str], typer.Argument(metavar="ID|QUERY", help="An observation's id, or words to find one by.")
    ],
    before: Annotated[int, typer.Option(help="How many earlier ones.")] = 5,
    after: Annotated[int, typer.Option(help="How many later ones.")] = 5,
    project: ProjectOption = None,
    all_projects: AllProjectsOption = False,
    as_json: JsonOption = False,
) -> None:
    try:
        rows = ask("timeline", project, all_projects, q=" ".join(anchor), before=before, after=after)
    except NotFoundError as error:  # no match is no failure
        say(error)
        rows = []
    if any(row.get("weak") for row in rows):
        say("No close match. Only the nearest:")
    for _, row in _unless_json(as_json, rows):
        print_row(row, mark="→ " if row["anchor"] else "  ")
    if not rows:
        _say_nothing_found(project, all_projects)


def show_records(
    ids: Annotated[list[str], typer.Argument(metavar="ID", help="Ids from a search.")],
    evidence: Annotated[bool, typer.Option("--evidence", help="Add the events behind each.")] = False,
    project: ProjectOption = None,
    all_projects: AllProjectsOption = False,
    as_json: JsonOption = False,
) -> None:
    from observer.memory.criteria import to_id  # not for a search that the daemon answers

    wanted = [to_id(typed) for typed in " ".join(ids).replace(",", " ").split() or ids]
    found = ask("observations", project, all_projects, ids=",".join(map(str, wanted)), evidence=evidence, related=True)
    for place, record in _unless_json(as_json, found):
        if place:
            show()
        print_record(record)
        print_field("Related", *(f"#{other['id']} {other['title']}" for other in record.get("related", ())))
        if evidence:
            show("\n  ", styled("Evidence" if record["events"] else "No events are kept for it here.", dim=True))
        for event in record.get("events", ()):
            print_event(event)
    if missing := sorted(set(wanted) - {record["id"] for record in found}):
        listed = ", ".join(f"#{number}" for number in missing)
        say(f"Not in this project's memory: {listed}. Check the id{'' if all_projects else ', or add --all-projects'}.")


def sessions(
    query: QueryArgument = None,
    agent: AgentOption = None,
    since: SinceOption = None,
    until: UntilOption = None,
    limit: LimitOption = 20,
    project: ProjectOption = None,
    all_projects: AllProjectsOption = False,
    as_json: JsonOption = False,
) -> None:
    criteria = dict(agent=agent, since=since, until=until)
    found = ask("sessions", project, all_projects, q=" ".join(query or ()), limit=limit, **criteria)
    for place, session in _unless_json(as_json, found):
        if place:
            show()
        print_session(session, with_project=all_projects)
    if not found:
        _say_nothing_found(project, all_projects, **criteria)


def _unless_json(as_json: bool, found: list[Json]) -> Iterable[tuple[int, Json]]:
    """Prints them as JSON, or else numbers them for the caller to print."""
    if as_json:
        print_json(found)
    return () if as_json else enumerate(found)


def _say_nothing_found(project: str | None, all_projects: bool, **criteria: object) -> None:
    say(f"Nothing found. {ask('coverage', project, all_projects, **criteria)['text']}")
    warn_if_no_folder(project)
