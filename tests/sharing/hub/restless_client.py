"""A client that changes lessons at random and syncs, until it is killed: HOME REPO SEED JOURNAL URL...

The journal gets a line for each change once the store has confirmed it, and before each forgetting.
"""

import asyncio
import contextlib
import json
import random
import sys
from dataclasses import replace

from observer.memory.facade import Memory
from observer.records.filters import Filters
from observer.records.observations import Source
from observer.records.problems import ObserverError, UsageError
from observer.sharing.sync import connection
from observer.store import observations


async def change(memory, scope, chance, note):
    lessons = await observations.by_time(memory.db.read, scope, Filters(history=True), 6, oldest_first=True)
    words, dice = f"text{chance.getrandbits(64):016x}", chance.random()
    if dice < 0.25 or not lessons:
        source = chance.choice([Source.USER, Source.AGENT])
        return await memory.remember(words, project=scope, source=source)
    lesson = chance.choice(lessons)
    if dice < 0.55:
        return await memory.corrections.edit(scope, lesson.id, None, title=words)
    if dice < 0.75:
        return await memory.remember(words, project=scope, source=Source.AGENT, revises=lesson.id)
    if dice < 0.85:
        return await memory.corrections.pin(scope, lesson.id, not lesson.pinned)
    if dice < 0.92:
        return await memory.invalidate(lesson.id, words, project=scope)
    note("forgetting", lesson.uid)
    await memory.corrections.forget(scope, [lesson.id])
    return note("forgot", lesson.uid)


async def main(home, repo, seed, journal, *urls):
    chance = random.Random(seed)

    def note(*what):
        with open(journal, "a") as file:
            file.write(json.dumps(what) + "\n")

    async with Memory(home) as memory:
        scope = await memory.scope(repo)
        while True:
            for _ in range(chance.randint(1, 3)):
                with contextlib.suppress(UsageError):  # it is closed already, or only the user may reword it
                    if saved := await change(memory, scope, chance, note):
                        note("saved", saved.uid, saved.revision, saved.title)
            connection.save(memory.home, replace(connection.load(memory.home), url=chance.choice(urls)))
            try:
                for log in (await memory.sync.run(lambda *_: None))["logs"]:
                    note("synced", log)
            except ObserverError:
                note("outage")
            await asyncio.sleep(chance.random() / 10)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
