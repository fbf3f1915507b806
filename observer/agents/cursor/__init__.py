"""Cursor. Its transcripts have no times, ids or results, so they serve only for history: live capture is by hooks."""

from observer.agents.agent import Agent, user_folder
from observer.agents.cursor.hooks import NAME, answer_hook, read_hook
from observer.agents.cursor.transcript import CursorReader

AGENT = Agent(
    name=NAME,
    label="Cursor",
    folder=lambda environ: user_folder(environ, "", ".cursor"),
    transcript_roots=lambda environ: [],
    history_roots=lambda environ: list(user_folder(environ, "", ".cursor").glob("projects/*/agent-transcripts")),
    transcript_name=r"agent-transcripts/.+\.jsonl",
    resume_command="cursor-agent --resume",
    start_command="cursor-agent",
    reader=CursorReader,
    hook_reader=read_hook,
    hook_answer=answer_hook,
)
