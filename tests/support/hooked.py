"""Plays an agent against `Recall`: earlier sessions go in through the real pipeline, and hooks come out as text."""

import json
from contextlib import asynccontextmanager
from dataclasses import replace

from observer.agents import AGENTS
from observer.capture.compact import clean
from observer.capture.scope import relativise
from observer.memory.ingest import ingest
from observer.recall.injection.context import Recall
from observer.recall.search.finder import Finder
from observer.recall.staleness.citations import check
from observer.records.filters import Scope
from observer.records.hooks import HookEvent, Moment
from observer.store import projects
from observer.store.config import Config, SearchConfig
from tests.support import RECORDINGS
from tests.support.stories import Story

KEYWORDS_ONLY = Config(search=SearchConfig(embedding_model="none"))


@asynccontextmanager
async def recalling(db, config=KEYWORDS_ONLY):
    finder = Finder(db, config, db.home, check=check)
    recall = Recall(db, finder, config, check=check)
    try:
        yield recall
    finally:
        await recall.close()
        await finder.close()


async def learn(db, *sessions, into=None):
    """Takes stories or transcript files."""

    async def carry_on(_):
        pass

    files = [each.save(db.home.path.parent / "past") if isinstance(each, Story) else each for each in sessions]
    result = await ingest(db, KEYWORDS_ONLY, files, into=into, between_batches=carry_on)
    assert not result.failed


async def scope_of(db, folder):
    found = await projects.at_nearest(db.read, [str(folder)], ["repository", "worktree", "folder"])
    return Scope(project_id=found and found[0].id, worktree=str(folder))


def recorded_hooks(agent, scenario):
    lines = (RECORDINGS / agent / scenario / "hooks.jsonl").read_text(encoding="utf-8").splitlines()
    hooks = (AGENTS[agent].read_hook(line["event"], line["payload"]) for line in map(json.loads, lines))
    return [replace(hook, call=hook.call and relativise(clean(hook.call), hook.cwd)) for hook in hooks if hook]


class Visitor:
    """One context of an agent. Each method sends a hook and returns the `Context` that answers it."""

    def __init__(self, recall, scope, *, agent="codex", session="thursday", subagent=""):
        self.recall, self.scope = recall, scope
        self.who = {"agent": agent, "session": session, "subagent": subagent}
        self.story = Story(scope.worktree, session=session)

    async def hook(self, moment, **fields):
        fields = {"can_inject": True, "can_notify": True, **self.who, **fields}
        return await self.recall.answer(
            HookEvent(name="", moment=moment, cwd=self.scope.worktree, **fields), self.scope
        )

    async def start(self, **fields):
        return await self.hook(Moment.SUBAGENT_START if self.who["subagent"] else Moment.SESSION_START, **fields)

    async def ask(self, prompt):
        return await self.hook(Moment.PROMPT, prompt=prompt)

    async def run(self, command, output="", *, code=0, files=(), **fields):
        call = replace(self.story.run(command, output, code=code).events[-1], files=files)
        return await self.hook(Moment.TOOL, call=clean(call), **fields)

    async def read(self, path):
        return await self.hook(Moment.TOOL, call=self.story.read(path).events[-1])

    async def edit(self, path, old, new):
        return await self.hook(Moment.TOOL, call=self.story.edit(path, old, new).events[-1])


def titles(context):
    return [observation.title for observation in context.observations]
