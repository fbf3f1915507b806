"""Codex CLI."""

import shlex
from pathlib import Path

from observer.agents.agent import Agent, Environ, user_folder
from observer.agents.codex.hooks import read_hook
from observer.agents.codex.transcript import CodexReader
from observer.agents.hooks import answer_nested


def _folder(environ: Environ) -> Path:
    return user_folder(environ, "CODEX_HOME", ".codex")


AGENT = Agent(
    name=CodexReader.agent,
    label="Codex",
    folder=_folder,
    transcript_roots=lambda environ: [_folder(environ) / "sessions", _folder(environ) / "archived_sessions"],
    transcript_name=r"rollout-[^/]+\.jsonl(?:\.zst)?",
    resume_command="codex resume",
    start_command="codex",
    resume_moved=lambda session, folder: shlex.join(["codex", "--cd", folder, "resume", session]),
    reader=CodexReader,
    hook_reader=read_hook,
    hook_answer=answer_nested,
)
