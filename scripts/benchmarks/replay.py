"""Plays a project's history against observer: every start, prompt and call in order of time, as a hook.

A session is read, and shown to the model, once its last event has passed, so nothing is known before it happened. The
clock shows the time of the event, the checkout is the newest commit of the session's branch at that time, and
consolidation runs daily, without a model.
"""

import contextlib
import subprocess
import time
from bisect import bisect_right
from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from unittest import mock

from observer import Memory
from observer.capture.scope import locate, relativise
from observer.memory.ingest import ingest
from observer.memory.jobs import Worker
from observer.recall.injection.context import Context
from observer.records.codec import Json
from observer.records.events import Event, Kind, Outcome
from observer.records.hooks import HookEvent, Moment
from observer.records.sessions import ModelState
from observer.records.times import DAY
from observer.store import episodes
from observer.store.config import ModelConfig, save_settings
from observer.store.home import Home
from observer.store.lock import Lock
from scripts.benchmarks.counts import read_events


@dataclass(frozen=True)
class Step:
    event: Event  # for a session's start, its first event
    moment: Moment
    task: str  # the latest prompt before it
    answers: list[Context]  # of each memory


class Checkout:
    def __init__(self, repository: Path, folder: Path) -> None:
        subprocess.run(["git", "clone", "--quiet", "--shared", "--no-checkout", repository, folder], check=True)
        self.folder, self._commit = folder, ""
        self._log = cache(self._read_log)

    def move(self, branch: str, at: float) -> None:
        """A branch that was deleted since is stood in for by the default one."""
        log = self._log(branch) or self._log("HEAD")
        commit = log[max(bisect_right(log, (at, "")) - 1, 0)][1]
        if commit != self._commit:
            try:
                self._git("checkout", "--quiet", "--force", "--detach", commit)
            except subprocess.CalledProcessError:
                if self._git("rev-parse", "HEAD").strip() != commit:  # otherwise the clone only lacks some large file
                    raise
            self._commit = commit

    def _read_log(self, branch: str) -> list[tuple[float, str]]:
        listed = self._git(
            "rev-list", "--first-parent", "--timestamp", "--ignore-missing", f"origin/{branch or 'HEAD'}"
        )
        return sorted((float(at), commit) for at, commit in map(str.split, listed.splitlines()))

    def _git(self, *arguments: str) -> str:
        return subprocess.run(["git", "-C", self.folder, *arguments], check=True, capture_output=True, text=True).stdout


@contextlib.asynccontextmanager
async def opened(folder: Path, model: Json, embedding_model: str) -> AsyncIterator[Memory]:
    """A new store, held as the daemon holds it."""
    home = Home.at(folder)
    save_settings(home, "model", model)
    save_settings(home, "search", {"embedding_model": embedding_model})
    lock = Lock(home)
    lock.take("command")
    try:
        async with Memory(home, lock=lock) as memory:
            yield memory
    finally:
        lock.release()


async def replay(files: Sequence[Path], checkout: Checkout, memories: Sequence[Memory]) -> AsyncIterator[Step]:
    sessions = {path: events for path in files if (events := read_events(path))}
    unread = sorted((max(event.at for event in events), path) for path, events in sessions.items())
    # A forked session repeats its parent's events.
    played = {event.uid: (event, events[0]) for events in reversed(sessions.values()) for event in events}
    tasks: dict[str, str] = {}
    clock, consolidated = time.time, 0.0
    for event, first in sorted(played.values(), key=lambda pair: pair[0].at):
        shift = event.at - clock()
        with mock.patch("time.time", lambda shift=shift: clock() + shift):
            if event.kind is Kind.PROMPT or event.session not in tasks:
                checkout.move(event.branch, event.at)
            while unread and unread[0][0] < event.at:
                _, path = unread.pop(0)
                for memory in memories:
                    await _learn(memory, path, checkout.folder)
            if event.at > consolidated + DAY:
                consolidated = event.at
                for memory in memories:
                    await _consolidate(memory)
            steps = [
                Step(hook.call or event, hook.moment, tasks.get(event.session, ""), await _answers(memories, hook))
                for hook in _hooks(event, first.cwd, str(checkout.folder), is_first=event.session not in tasks)
            ]
        tasks[event.session] = event.text if event.kind is Kind.PROMPT else tasks.get(event.session, "")
        for step in steps:
            yield step


def _hooks(event: Event, ran_in: str, cwd: str, *, is_first: bool) -> Iterator[HookEvent]:
    hook = HookEvent(agent=event.agent, name="", moment=Moment.SESSION_START, session=event.session, cwd=cwd)
    hook = replace(hook, subagent=event.subagent, can_inject=True)
    if is_first:
        yield hook
    if event.kind is Kind.PROMPT:
        yield replace(hook, moment=Moment.PROMPT, prompt=event.text)
    elif event.outcome in (Outcome.OK, Outcome.FAILED):
        yield replace(hook, moment=Moment.TOOL, call=replace(relativise(event, ran_in), cwd=cwd))


async def _answers(memories: Sequence[Memory], hook: HookEvent) -> list[Context]:
    return [await memory.answer_hook(hook) for memory in memories]


async def _learn(memory: Memory, path: Path, project: Path) -> None:
    async def carry_on(_: int) -> None:
        pass

    read = await ingest(memory.db, memory.config, [path], into=locate(str(project)), between_batches=carry_on)
    async with memory.db.write() as tx:  # no hook uses these, and embedding them would be most of the run
        await tx.run("UPDATE vectors SET data = x'' WHERE kind = 'passage' AND data IS NULL")
    if memory.config.model.provider != "none":
        async with memory.db.write() as tx:
            await episodes.set_state(tx, await episodes.unasked(tx, read.session_rows), ModelState.QUEUED)
        while await memory.worker.model_step(flush=True, judge=False):
            pass
    await memory.run_job("index")


async def _consolidate(memory: Memory) -> None:
    worker = Worker(memory.db, replace(memory.config, model=ModelConfig()), memory.finder, memory.sharing)
    try:
        await worker.upkeep.consolidate(dry_run=False)
    finally:
        await worker.close()
