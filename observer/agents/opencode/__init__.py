"""OpenCode."""

import shlex
from pathlib import Path

from observer.agents.agent import Agent, Environ, user_folder
from observer.agents.opencode.hooks import answer_hook, read_hook
from observer.agents.opencode.transcript import OpenCodeReader


def _data(environ: Environ) -> Path:
    return user_folder(environ, "XDG_DATA_HOME", ".local/share") / "opencode"


def _chosen_database(environ: Environ) -> list[Path]:
    chosen = environ.get("OPENCODE_DB", "")
    return [] if chosen in ("", ":memory:") else [_data(environ) / chosen]


def _resume_moved(session: str, folder: str) -> str:
    """It fails on a session whose folder is gone, and an import puts that session in the current one."""
    name = shlex.quote(session)
    return (
        f'f=$(mktemp) && opencode export {name} > "$f" && opencode import "$f" && rm "$f" && opencode --session {name}'
    )


AGENT = Agent(
    name=OpenCodeReader.agent,
    label="OpenCode",
    folder=lambda environ: user_folder(environ, "XDG_CONFIG_HOME", ".config") / "opencode",
    transcript_roots=lambda environ: [_data(environ)],
    other_transcripts=_chosen_database,
    transcript_name=r"opencode[^/]*\.db",
    resume_command="opencode --session",
    start_command="opencode --prompt",
    resume_moved=_resume_moved,
    reader=OpenCodeReader,
    hook_reader=read_hook,
    hook_answer=answer_hook,
    uses_subfolders=False,
)
