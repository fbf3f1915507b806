"""`observer share`."""

import os
import shlex
from typing import Annotated

import typer

from observer.cli.common import in_scope, print_json, say, show, styled
from observer.cli.options import JsonOption, ProjectOption
from observer.memory.criteria import to_id
from observer.records.wording import counted
from observer.sharing.shared_file import FOLDER


def share(
    ids: Annotated[list[str], typer.Argument(metavar="ID", help="The observations to share.")],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print the files instead of writing them.")] = False,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write lessons into the repository, one Markdown file each, for teammates who pull it.

    Nothing is committed. To take a lesson back, delete its file.
    """
    numbers = list(map(to_id, ids))
    files = in_scope(project, False, lambda memory, scope: memory.sharing.share(scope, numbers, dry_run=dry_run))
    if as_json:
        print_json([file.to_json() for file in files])
    else:
        for file in files:
            show(styled(os.path.relpath(file.path), bold=dry_run), "" if file.changed else " (unchanged)")
            if dry_run:
                show(styled(file.text))
    if any(file.ignored for file in files):
        say(f"Git ignores {FOLDER}, so teammates will not get these. Take it out of .gitignore.")
    elif not dry_run and (written := sum(file.changed for file in files)):
        folder = shlex.quote(os.path.relpath(files[0].path.parent))
        say(f"Wrote {counted(written, 'lesson')}. Review, then commit: git add {folder}")
