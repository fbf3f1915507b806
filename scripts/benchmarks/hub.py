"""How a hub does with many clients: `python -m scripts.benchmarks.hub [--clients 50] [--lessons 10000]`.

It starts PostgreSQL and two replicas on this machine. Each client is a real store with the real sync code; they share
one process, and all of it shares this machine's cores.
"""

import argparse
import asyncio
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import replace
from itertools import accumulate
from pathlib import Path

import psutil

from observer.records.observations import Attempt, Citation, Observation, ObservationType, Revision, Signer, Source
from observer.sharing.exchange import encode_revision
from observer.sharing.sync.service import ROUND_SECONDS
from observer.store import revisions, sync
from tests.support.hubs import Hub, Machine, Replica
from tests.support.postgres import Postgres

PUSH_SECONDS = 10
ROUNDS = 4
RUNS = 3

chance = random.Random(8)
_WORDS = ["".join(chance.choices("abcdefghilmnoprstu", k=chance.randint(3, 9))) for _ in range(5000)]
_WEIGHTS = list(accumulate(1 / rank for rank in range(1, len(_WORDS) + 1)))


def words(count: int) -> str:
    return " ".join(chance.choices(_WORDS, cum_weights=_WEIGHTS, k=count))


def made_up() -> Revision:
    """A lesson of about 70 words with files, evidence and a citation: 1 KB as it travels."""
    path = f"src/{words(1)}/{words(1)}.py"
    state = Observation(
        uid=uuid.uuid4().hex[:20],
        project_id=None,
        type=ObservationType.BUGFIX,
        source=Source.MODEL,
        recorded_at=time.time(),
        valid_from=time.time(),
        title=words(9),
        why=words(24),
        facts=(words(10), words(10)),
        tried=(Attempt(words(6), words(6)),),
        files=(path,),
        evidence=tuple(uuid.uuid4().hex[:20] for _ in range(4)),
        citations=(Citation(path, words(6), 10),),
    )
    return Revision(uid=uuid.uuid4().hex[:20], at=time.time(), signer=Signer(source=Source.MODEL), state=state)


async def write(machine: Machine, count: int) -> list[Revision]:
    lessons, project_id = [made_up() for _ in range(count)], (await machine.scope()).project_id
    async with machine.memory.db.write() as tx:
        await revisions.add_all(tx, [(lesson, [lesson]) for lesson in lessons], project_id)
    return lessons


def cpu_seconds(pids: Sequence[int]) -> float:
    processes = [each for pid in pids for each in (psutil.Process(pid), *psutil.Process(pid).children())]
    return sum(sum(process.cpu_times()[:4]) for process in processes)


async def throughput(hub: Hub, replicas: Sequence[Replica], machines: Sequence[Machine], batch: int) -> str:
    """Every client pushes to one project's log as fast as it is acknowledged. Nobody pulls meanwhile."""
    name, accepted = f"busy-{batch}", 0
    template = json.dumps({"kind": "revision", "uid": "REVISION", "weight": [0, 0, 1, 0, 0], "body": _body()})

    async def push(machine: Machine, token: str) -> None:
        nonlocal accepted
        membership = machine.memory.sync.membership
        async with membership.remote(replace(membership.connection(), token=token)) as remote:
            while time.monotonic() < started + PUSH_SECONDS:
                uids = (uuid.uuid4().hex for _ in range(batch))
                entries = [template.replace("REVISION", f"r{uid}").replace("LESSON", uid) for uid in uids]
                receipt = await remote.push(name, entries, "")
                accepted += receipt.accepted

    tokens = [await hub.token(f"person{number}", project=name) for number in range(len(machines))]
    pids = [replica.process.pid for replica in replicas] + [hub.postgres.pid]
    started, used = time.monotonic(), cpu_seconds(pids)
    await asyncio.gather(*map(push, machines, tokens))
    rate, cost = accepted / (time.monotonic() - started), 1000 * (cpu_seconds(pids) - used) / accepted
    return f"{rate:,.0f} changes a second in pushes of {batch} ({cost:.1f} ms of hub and database CPU each)"


def _body() -> object:
    lesson = made_up()
    return encode_revision(replace(lesson, uid="REVISION", state=replace(lesson.state, uid="LESSON")))


async def delay(machines: Sequence[Machine]) -> str:
    """Each client syncs at the daemon's pace. Once a second, one of them learns a lesson and syncs at once."""
    written: dict[str, tuple[Machine, float]] = {}
    delays: list[float] = []
    total = ROUNDS * ROUND_SECONDS

    async def follow(machine: Machine) -> None:
        seen: set[str] = set()
        await asyncio.sleep(chance.random() * ROUND_SECONDS)
        while True:
            await machine.memory.sync.step()
            arrived = set(await sync.stored(machine.memory.db.read, written)) - seen
            delays.extend(time.monotonic() - written[uid][1] for uid in arrived if written[uid][0] is not machine)
            seen |= arrived
            if len(seen) == total:
                return
            await asyncio.sleep(await machine.memory.sync.rest())

    async def learn() -> None:
        for machine in chance.choices(machines, k=total):
            (lesson,) = await write(machine, 1)
            written[lesson.state.uid] = machine, time.monotonic()
            await asyncio.gather(machine.memory.sync.step(), asyncio.sleep(1))

    await asyncio.gather(learn(), *map(follow, machines))
    middle, slow = statistics.median(delays), statistics.quantiles(delays, n=20)[-1]
    return f"delay to a teammate: median {middle:.1f} s, 95th percentile {slow:.1f} s (n = {len(delays):,})"


async def sandbox(hub: Hub, folder: Path, author: Machine, count: int) -> str:
    """From starting `observer hub join` in an empty data folder until it returns, when every lesson can be found."""
    last = (await write(author, count))[-1].state
    await author.sync()
    walls, cpus = [], []
    for number in range(RUNS):
        fresh = Machine(folder / f"sandbox{number}")
        environment = fresh.environment(OBSERVER_HUB_URL=hub.replica.url, OBSERVER_HUB_TOKEN=await hub.token("sandbox"))
        command = [sys.executable, "-m", "observer", "hub", "join", "--yes"]
        started, before = time.monotonic(), sum(os.times()[2:4])
        subprocess.run(command, env=environment, cwd=fresh.repo, check=True, capture_output=True)
        walls.append(time.monotonic() - started)
        cpus.append(sum(os.times()[2:4]) - before)
        async with fresh:
            assert last.uid in [
                hit.observation.uid for hit in await fresh.memory.search(last.title, project=fresh.repo)
            ]
    wall, cpu = statistics.median(walls), statistics.median(cpus)
    return f"a sandbox can search {count:,} lessons after {wall:.1f} s ({cpu:.1f} s of its own CPU; median of {RUNS})"


async def main(clients: int, lessons: int) -> None:
    async with AsyncExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory())).resolve()
        hub = stack.enter_context(Hub(stack.enter_context(Postgres())))
        replicas = [hub.launch("--requests-per-minute", "1000000").ready() for _ in range(2)]
        machines = [await stack.enter_async_context(Machine(folder / f"client{number}")) for number in range(clients)]
        for number, machine in enumerate(machines):
            await machine.connect(replicas[number % 2].url, await hub.token(f"person{number}"))
            await machine.join()
        print(f"{clients} clients, 2 replicas, {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f} at the start")
        if clients > 1:
            print(await delay(machines), flush=True)
            for batch in (1, 50):
                print(await throughput(hub, replicas, machines, batch), flush=True)
        print(await sandbox(hub, folder, machines[0], lessons), f"; load {os.getloadavg()[0]:.1f}", sep="")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clients", type=int, default=50, help="with 1, only the sandbox is measured")
    parser.add_argument("--lessons", type=int, default=10_000)
    asyncio.run(main(**vars(parser.parse_args())))
