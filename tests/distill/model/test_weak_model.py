"""Real replies of SmolLM2-135M-Instruct, through Ollama, about the recorded flaky webhook.

It was held to short lists and to events that exist, without which its replies fail sooner. The addresses that it made
up were changed.
"""

from pathlib import Path

import pytest

from observer import Memory
from observer.distill.model.matching import check_reply
from observer.distill.model.request import write_excerpt
from observer.store.config import save_settings
from tests.support import RECORDINGS
from tests.support.model_server import ModelServer, Text
from tests.support.stories import Story, invoice_rounding

REPLIES = Path(__file__).with_name("small-model.jsonl").read_text().splitlines()


async def test_its_replies_leave_memory_as_the_rules_made_it_and_the_user_is_told(home, repo):
    async def remembered():
        return await memory.search(project=repo), [each.to_json() for each in await memory.sessions(project=repo)]

    with ModelServer() as server:
        save_settings(home, "model", server.settings())
        save_settings(home, "search", {"embedding_model": "none"})
        async with Memory(home) as memory:
            ingested = await memory.ingest([RECORDINGS / "claude-code" / "flaky_webhook" / "projects"], project=repo)
            before = await remembered()
            for number, reply in enumerate(REPLIES):
                server.default = Text(reply)
                outcome = await (memory.run_job("replay") if number else memory.ask_model(ingested["unasked"]))
                assert "may be too small" in outcome["problems"][0]
                assert all(before) and await remembered() == before


@pytest.mark.parametrize(
    ("recap", "is_kept"),
    [
        ({"goal": "Get the invoice test to pass", "done": ["Committed."], "next": "Nothing."}, True),
        ({"goal": "让发票测试通过", "done": ["价格改用Decimal解析", "invoice测试已通过"], "next": "提交"}, True),
        ({"goal": "Get the invoice test to pass"}, False),
    ],
)
def test_a_terse_recap_is_kept_if_it_says_more_than_the_goal(recap, is_kept):
    excerpt = write_excerpt(invoice_rounding(Story()).events)
    assert bool(check_reply({"lessons": [], "recap": recap}, "", excerpt, []).recap) is is_kept
