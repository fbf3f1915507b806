"""why: blame, for reasons."""

from typing import Annotated

import typer

from observer.cli.common import ask, from_here, in_scope, print_json, print_text, show, styled
from observer.cli.options import JsonOption, ProjectOption
from observer.records.problems import UsageError


def why(
    place: Annotated[str | None, typer.Argument(metavar="PLACE", help="FILE[:LINE], a folder or a symbol.")] = None,
    branch: Annotated[bool, typer.Option("--branch", help="What was tried and dropped on this branch.")] = False,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show the commits and lessons behind some code, and the alternatives that failed."""
    if branch == (place is not None):
        raise UsageError("Give either FILE[:LINE], a symbol or --branch.")

    if place is None:
        report = in_scope(project, False, lambda memory, scope: memory.upkeep.why_branch(scope))
        nothing = f"Nothing is known to have been tried and dropped on {report['branch']}."
        print_text(as_json, report, report["markdown"].rstrip(), nothing)
        return
    path, colon, lines = place.partition(":")
    answer = ask("why", project, False, at=from_here(path, project) + colon + lines)
    if as_json:
        print_json(answer["observations"])
    else:
        for line in answer["text"].split("\n"):
            show(styled(line, bold=line.startswith(("[", "#"))))
