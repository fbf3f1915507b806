"""OpenCode."""

from observer.agents.agent import Agent, user_folder
from observer.agents.opencode.hooks import answer_hook, read_hook
from observer.agents.opencode.transcript import OpenCodeReader

AGENT = Agent(
    name=OpenCodeReader.agent,
    label="OpenCode",
    folder=lambda environ: user_folder(environ, "XDG_CONFIG_HOME", ".config") / "opencode",
    transcript_roots=lambda environ: [user_folder(environ, "XDG_DATA_HOME", ".local/share") / "opencode"],
    transcript_name=r"opencode[^/]*\.db",
    resume_command="opencode --session",
    reader=OpenCodeReader,
    hook_reader=read_hook,
    hook_answer=answer_hook,
    uses_subfolders=False,
)
