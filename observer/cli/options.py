"""The options that many commands have."""

from typing import Annotated

import typer

JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
YesOption = Annotated[bool, typer.Option("--yes", "-y", help="Answer yes instead of asking.")]
ProjectOption = Annotated[
    str | None, typer.Option("--project", metavar="DIR", help="A folder of the project; by default the current one.")
]
AllProjectsOption = Annotated[bool, typer.Option("--all-projects", help="Cover every project.")]
