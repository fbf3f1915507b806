"""An agent changes its format: observer says so, and reads the file again once its reader has learned the new one."""

import os
import sqlite3
from contextlib import closing

import pytest

from observer import Memory
from observer.agents import AGENTS
from observer.memory.tailer import Tailer
from observer.store import problems
from tests.support import RECORDED_REPO, RECORDINGS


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


@pytest.mark.parametrize("name", [name for name in AGENTS if (RECORDINGS / name).is_dir()])
async def test_drift_is_reported_and_an_upgrade_reads_the_file_again(home, monkeypatch, name):
    reader = AGENTS[name].reader
    async with Memory(home) as memory:
        await run_tailer(memory)
        record(name)
        with monkeypatch.context() as before_the_upgrade:
            before_the_upgrade.setattr(reader, "read", lambda self, record: None)
            assert "may have changed its format" in await run_tailer(memory)
        await run_tailer(memory)
        assert await memory.sessions(project=RECORDED_REPO) == []

        monkeypatch.setattr(reader, "version", reader.version + 1)
        assert await run_tailer(memory) == ""
        (session,) = await memory.sessions(project=RECORDED_REPO)
        assert (session.agent, session.prompts, session.failed_calls) == (name, 1, 3)
