from observer.cli import demo
from observer.memory.facade import Memory
from observer.records.filters import EVERYWHERE
from observer.store import overview, review


async def test_the_demo_has_something_for_the_inbox_and_the_dead_ends(tmp_path):
    home, _ = demo.prepare(tmp_path)
    async with Memory(home) as memory:
        await demo.furnish(memory)
        (item,) = await memory.upkeep.inbox(EVERYWHERE)
        assert await review.waiting(memory.db.read, EVERYWHERE) == 1
        await memory.upkeep.accept(EVERYWHERE, item.id)
        assert await review.waiting(memory.db.read, EVERYWHERE) == 0
        assert await overview.troubled_files(memory.db.read, EVERYWHERE, 1, examples=1)
