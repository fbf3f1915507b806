"""Three clients and two replicas, under random edits and kills. The choices are seeded; the interleaving is real."""

import json
import random
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.hubs import settle
from tests.support.installed import eventually

# Ten faults, each waited out, start a dozen processes in turn: minutes on a busy machine.
pytestmark = [pytest.mark.full, pytest.mark.timeout(900)]

SEED = 8
FAULTS = ["client"] * 4 + ["replica"] * 2 + ["database"] * 2 + ["both replicas", "frozen client"]


class Restless:
    def __init__(self, machine, urls):
        self.machine, self._urls = machine, urls
        self._journal = machine.folder / "journal"
        self._journal.touch()
        self._lives = 0

    def start(self):
        self._lives += 1
        seed = f"{SEED} {self.machine.folder.name} {self._lives}"
        arguments = [self.machine.home.path, self.machine.repo, seed, self._journal, *self._urls]
        self.process = subprocess.Popen([sys.executable, Path(__file__).with_name("restless_client.py"), *arguments])

    def kill(self):
        self.process.kill()
        assert self.process.wait() == -signal.SIGKILL, "it failed by itself"

    def noted(self, *kinds):
        lines = map(json.loads, self._journal.read_text().split("\n")[:-1])
        return [rest for kind, *rest in lines if kind in kinds]


def carry_on(clients, *kinds, times=2):
    """Returns once each has noted one of these that many more times."""
    for client, before in [(client, len(client.noted(*kinds))) for client in clients]:
        eventually(lambda c=client, n=before: len(c.noted(*kinds)) >= n + times or c.process.poll() is not None)


def strike(fault, chance, clients, replicas, postgres):
    client = chance.choice(clients)
    if fault == "client":
        client.kill()
        client.start()
    elif fault == "frozen client":
        client.process.send_signal(signal.SIGSTOP)
        carry_on([other for other in clients if other is not client], "synced", times=6)
        client.process.send_signal(signal.SIGCONT)
    elif fault == "database":
        postgres.kill()
        carry_on(clients, "outage", times=1)
        postgres.start()
    else:
        down = replicas if fault == "both replicas" else [chance.choice(replicas)]
        for replica in down:
            replica.kill()
        carry_on(clients, "outage")
        for replica in [replica.launch() for replica in down]:
            replica.ready()


async def state_of(machine):
    lessons = await machine.lessons()
    return {
        o.uid: (o.revision, o.title, o.pinned, o.status, {r.uid for r in await machine.memory.history(o)})
        for o in lessons
    }


async def test_clients_converge_and_no_acknowledged_change_is_lost(hub, machine, postgres):
    replicas = [replica.ready() for replica in (hub.launch(), hub.launch())]
    machines = [await machine(person) for person in ("alice", "bob", "carol")]
    clients = [Restless(each, [replica.url for replica in replicas]) for each in machines]
    chance = random.Random(SEED)
    for client in clients:
        client.start()
    try:
        for fault in chance.sample(FAULTS, len(FAULTS)):
            carry_on(clients, "synced", times=4)
            strike(fault, chance, clients, replicas, postgres)
        carry_on(clients, "synced", times=6)
    finally:
        postgres.start()
        for client in clients:
            client.process.kill()
    for client in clients:
        client.kill()

    # Before anyone could send them again: the hub has all that it acknowledged, and never looked restored.
    on_hub = {uid for (uid,) in hub.query("SELECT uid FROM entries")}
    for each in machines:
        sent = await each.memory.db.read.column("SELECT key FROM hub_entries WHERE sent AND kind = 'revision'")
        lessons = {r.uid: o.uid for o in await each.lessons() for r in await each.memory.history(o)}
        assert [uid for uid in sent if uid in lessons and not {uid, lessons[uid]} & on_hub] == []
    rounds = [log for client in clients for (log,) in client.noted("synced")]
    assert [log for log in rounds if log["refilled"] or log["skipped"] or log["error"]] == []

    newcomer = await machine("dave")
    await settle(*machines, newcomer)
    first, *others = [await state_of(each) for each in (*machines, newcomer)]
    assert others == [first] * 3

    forgotten = {uid for client in clients for (uid,) in client.noted("forgot")}
    perhaps_forgotten = {uid for client in clients for (uid,) in client.noted("forgetting")}
    assert forgotten and forgotten.isdisjoint(first) and sum(log["conflicts"] for log in rounds)
    dump = hub.dump()
    for uid, revision, title in (saved for client in clients for saved in client.noted("saved")):
        if uid in first:
            assert revision in first[uid][-1]
        else:
            assert uid in perhaps_forgotten and title not in dump
