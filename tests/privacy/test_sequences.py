"""No order of capture, pause, exclude, forget, backup, restore, export and sync lets barred text in or out.

Every turn has a word of its own, so that it can be looked for in files, requests and answers.
"""

import io
import random
from dataclasses import dataclass

import pytest

from observer import Memory
from observer.capture.scope import locate
from observer.records.filters import EVERYWHERE
from observer.store import choices
from observer.store.config import save_settings
from observer.upkeep import backups
from tests.support import fake_claude
from tests.support.hubs import Hub, Machine
from tests.support.model_server import ModelServer
from tests.support.postgres import Postgres
from tests.support.repos import make_repo
from tests.support.stories import Story
from tests.support.upkept import files_holding

STEPS = 24


@dataclass
class Turn:
    word: str
    is_clients: bool
    is_barred: bool = False
    is_local: bool = False  # it must reach neither the model nor the hub
    is_after_leaving: bool = False
    was_read: bool = False


class Life:
    """One machine, and what the user may expect of each turn."""

    def __init__(self, machine, server, seed, hub=None):
        self.machine, self.home, self.server, self.hub = machine, machine.home, server, hub
        self.random = random.Random(seed)
        self.client = make_repo(machine.folder / "client", {"rates.py": "x = 1\n"})
        self.turns, self.done, self.listed = [], [], set()
        self.clock, self.is_paused, self.has_left = 1_772_000_000, False, False
        save_settings(self.home, "model", server.settings("claude-cli"))

    async def run(self):
        steps = [self.work] * 6 + [self.capture, self.pause] * 2
        steps += [self.restrict, self.rename, self.forget, self.back_up, self.restore, self.lose]
        steps += [self.sync, self.sync, self.leave] if self.hub else []
        last = [self.capture, self.sync] if self.hub else [self.capture]
        for step in [self.work, self.capture, *self.random.choices(steps, k=STEPS), *last]:
            self.done.append(step.__name__)
            await step()
            barred = [turn.word for turn in self.turns if turn.is_barred]
            assert [word for word in barred if files_holding(self.home, word)] == [], self.done
        told = await self.answers()
        assert [turn.word for turn in self.turns if turn.is_barred and turn.word in told] == [], self.done
        free = [turn.word for turn in self.turns if not (turn.is_barred or turn.is_clients)]
        assert [word for word in free if word not in told] == [], self.done

    async def work(self):
        where = self.random.choice(["shop", "client", "shop, on the client's file"])
        turn = Turn(f"quokka{len(self.turns):02}x", where != "shop", self.is_paused, is_after_leaving=self.has_left)
        self.turns.append(turn)
        story = Story(self.client if where == "client" else self.machine.repo, session=turn.word[6:], at=self.clock)
        story.user(f"We decided to use {turn.word} for the rates.")
        story.edit(f"{self.client}/rates.py" if turn.is_clients else "rates.py", "x = 1", f"x = {turn.word}()")
        story.answer(f"The rates now come from {turn.word}.").save(self.machine.folder / "transcripts")
        self.clock = story.at + 10
        self._expect()

    async def pause(self):
        self.is_paused, self.clock = not self.is_paused, self.clock + 10
        async with Memory(self.home) as memory, memory.db.write() as tx:
            await choices.set_paused(tx, self.is_paused, self.clock)

    async def restrict(self):
        self.listed.add(restriction := self.random.choice(["exclude", "local_only"]))
        async with Memory(self.home) as memory:
            await memory.projects.restrict(str(self.client), restriction)
        self._expect()

    async def rename(self):
        if self.listed:  # else the old name is that of a project which was never restricted
            await self.capture()  # a name that observer never met cannot be known once it is gone
            self.client = self.client.rename(f"{self.client}2")

    async def capture(self):
        self.server.requests.clear()
        async with Memory(self.home) as memory:
            report = await memory.ingest([self.machine.folder / "transcripts"])
            await memory.ask_model(report["unasked"])
        sent = "\n".join(request.user for request in self.server.requests)
        assert [t.word for t in self.turns if (t.is_barred or t.is_local) and t.word in sent] == [], self.done
        assert len(self.done) > 2 or self.turns[0].word in sent
        for turn in self.turns:
            turn.was_read = True

    async def forget(self):
        async with Memory(self.home) as memory:
            if stored := await memory.sessions(project=EVERYWHERE):
                session = self.random.choice(sorted(stored, key=lambda each: each.id))
                await memory.corrections.forget(await memory.scope(session.project), session=session.id)
                self.turns[int(session.id[:2])].is_barred = True

    async def back_up(self):
        if self.home.database.exists():
            await backups.backup(self.home)

    async def restore(self):
        if backups.available(self.home):
            await backups.restore(self.home, self.random.choice(backups.available(self.home)))

    async def lose(self):
        for file in self.home.path.glob("observer.db*"):
            file.unlink()

    async def sync(self):
        before = self.hub.dump()
        async with Memory(self.home) as memory:
            await memory.sync.run(lambda *_: None)
        after = self.hub.dump()
        held = [turn.word for turn in self.turns if turn.is_barred or turn.is_local or turn.is_after_leaving]
        assert [word for word in held if word in after and word not in before] == [], self.done

    async def leave(self):
        async with Memory(self.home) as memory:
            if not self.has_left and await memory.db.read.value("SELECT 1 FROM hub_logs WHERE project_id"):
                await memory.sync.membership.leave(locate(str(self.machine.repo)))
                self.has_left = True

    async def answers(self):
        async with Memory(self.home) as memory:
            await memory.sharing.export(EVERYWHERE, exported := io.StringIO())
            told = [exported.getvalue(), await memory.sessions(project=EVERYWHERE)]
            for folder in (self.machine.repo, self.client):
                told += [await memory.search("rates", project=folder), await memory.context(project=folder)]
        return str(told)

    def _expect(self):
        for turn in self.turns:
            turn.is_local = turn.is_clients and bool(self.listed)
            turn.is_barred |= turn.is_clients and "exclude" in self.listed and not turn.was_read


@pytest.fixture
def server():
    fake_claude.install()
    with ModelServer() as running:
        yield running


@pytest.mark.parametrize("seed", range(6))
async def test_barred_text_stays_out(user_home, server, seed):
    await Life(Machine(user_home / "laptop"), server, seed).run()


@pytest.mark.full
async def test_barred_text_stays_off_the_hub(user_home, server):
    with Postgres() as postgres:
        for seed in (0, 3):
            with Hub(postgres) as hub:
                async with Machine(user_home / f"laptop{seed}") as machine:
                    await machine.connect(hub.replica.url, await hub.token("alice"))
                    await machine.join()
                    await machine.remember("Wombat prices are in cents")
                    await machine.sync()
                assert "Wombat" in hub.dump()
                await Life(machine, server, seed, hub).run()
