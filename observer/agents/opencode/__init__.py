"""OpenCode."""

from pathlib import Path

from observer.agents.agent import Agent, Environ, user_folder
from observer.agents.opencode.hooks import answer_hook, read_hook
from observer.agents.opencode.transcript import OpenCodeReader


def _data(environ: Environ) -> Path:
    return user_folder(environ, "XDG_DATA_HOME", ".local/share") / "opencode"


def _chosen_database(environ: Environ) -> list[Path]:
    chosen = environ.get("OPENCODE_DB", "")
    return [] if chosen in ("", ":memory:") else [_data(environ) / chosen]


AGENT = Agent(
    name=OpenCodeReader.agent,
    label="OpenCode",
    folder=lambda environ: user_folder(environ, "XDG_CONFIG_HOME", ".config") / "opencode",
    transcript_roots=lambda environ: [_data(environ)],
    other_transcripts=_chosen_database,
    transcript_name=r"opencode[^/]*\.db",
    resume_command="opencode --session",
    reader=OpenCodeReader,
    hook_reader=read_hook,
    hook_answer=answer_hook,
    uses_subfolders=False,
)
