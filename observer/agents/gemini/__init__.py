"""Gemini CLI."""

from pathlib import Path

from observer.agents.agent import Agent, Environ, user_folder
from observer.agents.gemini.hooks import read_hook
from observer.agents.gemini.transcript import GeminiReader
from observer.agents.hooks import answer_nested


def _folder(environ: Environ) -> Path:
    return user_folder(environ, "GEMINI_CLI_HOME", "") / ".gemini"


def _roots(environ: Environ) -> list[Path]:
    """The second is where it writes under the macOS sandbox."""
    return [_folder(environ) / "tmp", _folder(environ).parent / ".cache/.gemini/tmp"]


AGENT = Agent(
    name=GeminiReader.agent,
    label="Gemini CLI",
    folder=_folder,
    transcript_roots=_roots,
    transcript_name=r"chats/(?:[^/]+/)?[^/]+\.jsonl?",
    resume_command="gemini --resume",
    reader=GeminiReader,
    hook_reader=read_hook,
    hook_answer=answer_nested,
)
