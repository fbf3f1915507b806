"""GitHub Copilot CLI."""

from pathlib import Path

from observer.agents.agent import Agent, Environ, user_folder
from observer.agents.copilot.hooks import answer_hook, read_hook
from observer.agents.copilot.transcript import CopilotReader


def _folder(environ: Environ) -> Path:
    return user_folder(environ, "COPILOT_HOME", ".copilot")


AGENT = Agent(
    name=CopilotReader.agent,
    label="Copilot CLI",
    folder=_folder,
    transcript_roots=lambda environ: [_folder(environ) / "session-state"],
    transcript_name=r"events\.jsonl|session-state/[^/]+\.jsonl",
    resume_command="copilot --resume",
    start_command="copilot --interactive",
    reader=CopilotReader,
    hook_reader=read_hook,
    hook_answer=answer_hook,
)
