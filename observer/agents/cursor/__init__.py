"""Cursor. Its transcripts have no times, ids or results, so its sessions are captured from its hooks."""

from observer.agents.agent import Agent, user_folder
from observer.agents.cursor.hooks import NAME, answer_hook, read_hook

AGENT = Agent(
    name=NAME,
    label="Cursor",
    folder=lambda environ: user_folder(environ, "", ".cursor"),
    transcript_roots=lambda environ: [],
    transcript_name="",
    resume_command="cursor-agent --resume",
    reader=None,
    hook_reader=read_hook,
    hook_answer=answer_hook,
)
