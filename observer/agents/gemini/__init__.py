"""Gemini CLI."""

import glob
import os
import shlex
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


def _resume_moved(session: str, folder: str) -> str:
    """It looks for an id only among the sessions of the current folder."""
    found = [path for root in _roots(os.environ) for path in root.glob(f"*/chats/*-{glob.escape(session[:8])}.json*")]
    return shlex.join(["gemini", "--session-file", str(max(found))]) if found else ""


AGENT = Agent(
    name=GeminiReader.agent,
    label="Gemini CLI",
    folder=_folder,
    transcript_roots=_roots,
    transcript_name=r"chats/(?:[^/]+/)?[^/]+\.jsonl?",
    resume_command="gemini --resume",
    start_command="gemini --prompt-interactive",
    resume_moved=_resume_moved,
    reader=GeminiReader,
    hook_reader=read_hook,
    hook_answer=answer_nested,
)
