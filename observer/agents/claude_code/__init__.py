"""Claude Code."""

from pathlib import Path

from observer.agents.agent import Agent, Environ, user_folder
from observer.agents.claude_code.hooks import read_hook
from observer.agents.claude_code.transcript import ClaudeCodeReader
from observer.agents.hooks import answer_nested


def _folder(environ: Environ) -> Path:
    return user_folder(environ, "CLAUDE_CONFIG_DIR", ".claude")


AGENT = Agent(
    name=ClaudeCodeReader.agent,
    label="Claude Code",
    folder=_folder,
    transcript_roots=lambda environ: [_folder(environ) / "projects"],
    transcript_name=r"(?!journal\.)[^/]+\.jsonl",  # a workflow's journal only lists its subagents
    resume_command="claude --resume",
    start_command="claude",
    reader=ClaudeCodeReader,
    hook_reader=read_hook,
    hook_answer=answer_nested,
)
