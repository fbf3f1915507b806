"""A running daemon asks the model unprompted, and takes its worker along when it stops."""

import asyncio
import time

from observer import Memory
from observer.memory import client
from observer.store.config import save_settings
from tests.support import fake_claude
from tests.support.asking import eventually, is_gone
from tests.support.model_server import ModelServer, Refusal
from tests.support.stories import Story, invoice_rounding


async def test_a_live_turn_reaches_the_model_after_an_outage(home, user_home, tmp_path):
    fake_claude.install()
    fix = {"type": "bugfix", "title": "Float prices lost half cents", "evidence": [13, 15]}
    with ModelServer() as server:
        server.script(Refusal(529), {"lessons": [fix]})
        save_settings(home, "model", server.settings("claude-cli"))
        save_settings(home, "search", {"embedding_model": "none"})
        await asyncio.to_thread(client.start_daemon, home)
        try:
            story = invoice_rounding(Story(tmp_path, at=time.time())).user("Check again.")
            story.run("pytest", "8 passed").run("ruff check", "ok").answer("All good.").save(user_home / ".claude")
            async with Memory(home) as memory, asyncio.timeout(60):
                while fix["title"] not in [hit.observation.title for hit in await memory.search(project=tmp_path)]:
                    await asyncio.sleep(0.1)
        finally:
            await asyncio.to_thread(client.stop_daemon, home)
        await eventually(lambda: is_gone(server.requests[-1].body["worker"]))
        assert len(server.requests) == 2
