"""Replies to real requests, written offline by a large model that saw nothing else, replayed through both SDKs.

They are stored by recording, so they outlast a change to the prompt, though not one to how events are numbered.
"""

import re

import pytest

from observer import Memory
from observer.store.config import save_settings
from tests.support import RECORDINGS
from tests.support.model_server import ModelServer, Text


@pytest.mark.parametrize("provider", ["anthropic", "litellm"])
async def test_a_models_replies_give_both_dead_ends_and_the_fix(provider, home):
    folders = {"claude-code": "projects", "codex": "sessions"}
    with ModelServer() as server:
        server.script(*(Text((RECORDINGS / "replies" / f"{a}-flaky_webhook.json").read_text()) for a in folders))
        save_settings(home, "model", server.settings(provider))
        save_settings(home, "search", {"embedding_model": "none"})
        async with Memory(home) as memory:
            unasked = []
            for agent, folder in folders.items():
                (project := home.path.parent / agent).mkdir()
                ingested = await memory.ingest([RECORDINGS / agent / "flaky_webhook" / folder], project=project)
                unasked += ingested["unasked"]
            assert await memory.ask_model(unasked) == {"queued": 0, "parked": 0, "problems": []}
            assert len(server.requests) == len(folders)
            for agent in folders:
                check([hit.observation for hit in await memory.search(project=home.path.parent / agent)])


def check(lessons):
    assert sorted(lesson.type.value for lesson in lessons) == ["bugfix", "dead-end", "dead-end"]
    assert {lesson.source.value for lesson in lessons} == {"model"}
    dead_ends = {lesson.undone[0].path: lesson.title for lesson in lessons if lesson.type == "dead-end"}
    assert re.search("retr", dead_ends["tests/test_webhooks.py"], re.IGNORECASE)
    assert re.search("timeout", dead_ends["shop/webhooks.py"], re.IGNORECASE)
    (fix,) = [lesson for lesson in lessons if lesson.type == "bugfix"]
    assert "shar" in fix.text.lower() and "connection" in fix.text.lower() and "tests/fixtures.py" in fix.files
    attempts = " ".join(attempt.what for attempt in fix.tried).lower()
    assert "retr" in attempts and "timeout" in attempts
