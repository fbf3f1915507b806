"""An agent changes its format: observer says so, and reads the file again once its reader has learned the new one."""

import pytest

from observer import Memory
from observer.agents import AGENTS
from tests.support import RECORDED_REPO, RECORDINGS
from tests.support.tailing import record, run_tailer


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
