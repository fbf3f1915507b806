import time

from observer import Memory
from observer.distill import rules_stage
from tests.support.stories import Story
from tests.support.tailing import run_tailer


async def test_what_a_running_session_left_open_is_not_handed_over(home, user_home, repo):
    async with Memory(home) as memory:

        async def briefing(story):
            story.save(user_home / ".claude")
            await run_tailer(memory)
            await rules_stage.drain(memory.db, memory.config, time.time())
            return (await memory.context(project=repo)).text

        await run_tailer(memory)
        story = Story(repo, at=time.time()).user("Migrate the orders table")
        story.run("pytest tests/test_orders.py", "KeyError: 'uuid'\n1 failed", code=1).answer("One test still fails.")
        await briefing(story)
        await rules_stage.drain(memory.db, memory.config, time.time() + 2 * rules_stage.SILENCE_SECONDS)
        told = await briefing(story)
        assert "Open:" in told and "still running" not in told

        told = await briefing(story.user("Go on").read("orders.py"))
        assert "still running" in told and "Open:" not in told and "Done:" not in told
