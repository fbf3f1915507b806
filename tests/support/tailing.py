"""Puts recorded sessions where agents write them, and follows them as the daemon does."""

import os
import sqlite3
from contextlib import closing

from observer.agents import AGENTS
from observer.memory.tailer import Tailer
from observer.store import problems
from tests.support import RECORDINGS


def record(name):
    """Puts a recorded session where the agent would write it."""
    agent, folder = AGENTS[name], RECORDINGS / name / "flaky_webhook"
    if name == "opencode":
        path = agent.transcript_roots(os.environ)[0] / "opencode.db"
        path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(path)) as database:
            database.executescript((folder / "opencode.sql").read_text(encoding="utf-8"))
        return
    for file in filter(lambda file: file.is_file() and file.name != "hooks.jsonl", folder.rglob("*")):
        path = agent.folder(os.environ) / file.relative_to(folder)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(file.read_bytes())


async def run_tailer(memory):
    """What a daemon does from its start until it has caught up."""
    tailer = Tailer(memory.db, os.environ)
    await tailer.begin()
    await tailer.rescan()
    while await tailer.step(memory.config):
        pass
    return " ".join(map(str, await problems.standing(memory.db.read)))
