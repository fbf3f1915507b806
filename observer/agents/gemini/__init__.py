"""Gemini CLI."""

from pathlib import Path

from observer.agents.agent import Agent, Environ, user_folder
from observer.agents.gemini.hooks import read_hook
from observer.agents.gemini.transcript import GeminiReader
from observer.agents.hooks import answer_nested


def _folder(environ: Environ) -> Path:
    return user_folder(environ, "GEMINI_CLI_HOME", "") / ".gemini"


AGENT = Agent(
    name=GeminiReader.agent,
    label="Gemini CLI",
    folder=_folder,
    transcript_roots=lambda environ: [_folder(environ) / "tmp"],
    transcript_name=r"chats/(?:[^/]+/)?[^/]+\.jsonl?",
    resume_command="gemini --resume",
    reader=GeminiReader,
    hook_reader=read_hook,
    hook_answer=answer_nested,
)
