"""A real hub for a test, and the machines that use it."""

import asyncio
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import httpx

from observer.capture.scope import locate
from observer.memory.facade import Memory
from observer.records.filters import Filters
from observer.sharing.hub import database, tokens
from observer.sharing.sync.connection import Connection
from observer.sharing.sync.protocol import Right
from observer.store import observations
from observer.store.home import Home
from tests.support.installed import eventually
from tests.support.repos import make_repo

SHOP = "example.com/acme/shop"


class Replica:
    """`observer hub serve`. It comes back on the same port."""

    def __init__(self, database_url, *options):
        self._database_url, self._options = database_url, options
        self.url, self.port, self.process = "", 0, None

    def launch(self):
        self._said = tempfile.TemporaryFile()  # noqa: SIM115
        command = [sys.executable, "-m", "observer", "hub", "serve", "--port", str(self.port), *self._options]
        environment = os.environ | {"OBSERVER_HUB_DATABASE_URL": self._database_url}
        self.process = subprocess.Popen(command, env=environment, stderr=self._said)
        return self

    def ready(self):
        eventually(lambda: "listens" in self.log() or self.process.poll() is not None)
        found = re.search(r"listens on (\S+:(\d+))", self.log())
        assert found, self.log()
        self.url, self.port = found[1], int(found[2])
        return self

    def log(self):
        return os.pread(self._said.fileno(), 10**7, 0).decode()

    def kill(self):
        self.process.kill()
        self.process.wait()


class Hub:
    def __init__(self, postgres):
        self.postgres, self.database_url = postgres, postgres.create()
        self._replicas = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for replica in self._replicas:
            replica.kill()
        assert not [replica.log() for replica in self._replicas if "Traceback" in replica.log()]

    def launch(self, *options):
        self._replicas.append(Replica(self.database_url, *options).launch())
        return self._replicas[-1]

    @property
    def replica(self):
        return (self._replicas[0] if self._replicas else self.launch()).ready()

    async def token(self, person, right="writer", project=SHOP, **options):
        async with database.connect(self.database_url) as postgres:
            return (await tokens.create(postgres, person, {project: Right(right)}, **{"days": 1} | options))[1]

    async def revoke(self, person):
        async with database.connect(self.database_url) as postgres:
            await tokens.revoke(postgres, person=person)

    async def confirm(self, *persons):
        async with database.connect(self.database_url) as postgres:
            await tokens.confirm(postgres, (), persons)

    def http(self, token, url=None):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        return httpx.Client(base_url=url or self.replica.url, headers=headers, timeout=60, verify=False)

    def query(self, statement, *parameters):
        return self.postgres.query(self.database_url, statement, *parameters)

    def dump(self):
        return self.postgres.dump(self.database_url)


class Machine:
    """A data folder and a clone of the shop, each at a path of its own. It searches by keywords only."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.home = Home.at(self.folder / "observer")
        self.home.create()
        self.home.config.write_text('[search]\nembedding_model = "none"\n[viewer]\nport = 0\n')
        self.repo = make_repo(self.folder / "shop", remote="git@example.com:acme/shop.git")
        self.memory = Memory(self.home)

    async def __aenter__(self):
        await self.memory.__aenter__()
        return self

    async def __aexit__(self, *_):
        await self.memory.__aexit__()

    def environment(self, **more):
        own = {"HOME": str(self.folder), "OBSERVER_HOME": str(self.home.path), "OBSERVER_MACHINE": self.folder.name}
        return os.environ | own | more

    async def connect(self, url, token, **settings):
        return await self.memory.sync.membership.connect(Connection(url=url, token=token, **settings))

    async def join(self, repo=None, name=""):
        membership = self.memory.sync.membership
        await membership.join(await membership.propose(locate(str(repo or self.repo)), name))

    async def sync(self):
        """What happened to each log, by name; the personal one's is None."""
        return {log["name"]: log for log in (await self.memory.sync.run(lambda *_: None))["logs"]}

    async def scope(self):
        return await self.memory.scope(self.repo, create=True)

    async def remember(self, text, **options):
        return await self.memory.remember(text, **{"project": self.repo} | options)

    async def lesson(self, like):
        return await observations.by_uid(self.memory.db.read, like.uid)

    async def lessons(self):
        return await observations.by_time(self.memory.db.read, await self.scope(), Filters(history=True), 10**6)

    async def titles(self):
        return sorted(lesson.title for lesson in await self.lessons())

    async def edit(self, like, **wording):
        return await self.memory.corrections.edit(await self.scope(), (await self.lesson(like)).id, None, **wording)

    async def forget(self, like):
        await self.memory.corrections.forget(await self.scope(), [(await self.lesson(like)).id])

    async def live(self, story):
        await self.memory.ingest([await asyncio.to_thread(story.save, self.folder / "transcripts")])

    def files_with(self, text):
        return [
            path.name for path in self.home.path.rglob("*") if path.is_file() and text.encode() in path.read_bytes()
        ]


async def settle(*machines):
    for machine in machines * 2:
        await machine.sync()
