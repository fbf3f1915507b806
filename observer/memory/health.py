"""What `status` reports: what is watched, what waits, what was spent and what is wrong."""

import os
from collections.abc import Iterable

from msgspec import UNSET, Struct, UnsetType

from observer import __version__
from observer.agents import AGENTS
from observer.distill.llm.gate import Gate
from observer.recall.search.finder import Finder
from observer.records import public
from observer.records.codec import Json
from observer.records.filters import EVERYWHERE
from observer.records.problems import Problem
from observer.records.public import TextOrNull, Time
from observer.records.sessions import ModelState
from observer.store import episodes, meta, overview, problems, transcripts
from observer.store.config import Config, unclear_folders
from observer.store.database import Database


class Queue(Struct):
    transcripts: int
    history: int
    repositories: int
    turns: int
    vectors: int
    model: int
    parked: int


class Watched(Struct):
    agent: str
    folders: list[str]
    transcripts: int
    skipped_records: int
    last_capture: Time | None


class Spent(Struct):
    day: str
    calls: int
    input_tokens: int
    output_tokens: int
    cost_usd: float


class Budget(Spent):
    budget_usd: float


class Use(Spent):
    agent: str
    model: TextOrNull
    waits_until: Time | None


class Model(Struct):
    provider: str
    name: TextOrNull
    daily_calls: int
    daily_tokens: int
    agents: list[Use]


class Whereabouts(Struct):
    running: bool
    pid: int | None
    socket: str | None
    url: str | None
    version: str


class Status(Whereabouts):
    pending: int
    problems: list[Problem]

    # While the store can be read.
    home: str | UnsetType = UNSET
    queue: Queue | UnsetType = UNSET
    watching_since: Time | UnsetType | None = UNSET
    paused_since: Time | UnsetType | None = UNSET
    last_capture: Time | UnsetType | None = UNSET
    agents: list[Watched] | UnsetType = UNSET
    observations: int | UnsetType = UNSET
    model: Model | UnsetType = UNSET
    spend: Budget | UnsetType = UNSET


async def report(
    db: Database, config: Config, finder: Finder, gate: Gate, *, backlog: int = 0, faults: Iterable[Problem] = ()
) -> Json:
    """`backlog` and `faults` are what only a running daemon knows."""
    activity = await transcripts.activity(db.read)
    reads_history = await meta.get(db.read, meta.HISTORY_ORDER) is not None
    queue = {
        "transcripts": backlog,
        "history": (await meta.get(db.read, meta.HISTORY_UNREAD) or 0) if reads_history else 0,
        "repositories": int(reads_history),
        "turns": await episodes.open_turns(db.read),
        "vectors": await finder.semantics.pending(),
        "model": await episodes.count(db.read, ModelState.QUEUED) if config.model.provider != "none" else 0,
    }
    agents = []
    for agent in AGENTS.values():
        seen = activity.get(agent.name, transcripts.Activity())
        folders = [str(root) for root in agent.transcript_roots(os.environ) if root.is_dir()]
        captured = {"skipped_records": seen.skipped, "last_capture": seen.captured_at}
        agents.append(public.of(Watched, seen, agent=agent.name, folders=folders, **captured))
    found = [*faults, *unclear_folders(config.capture), *await problems.standing(db.read), *finder.semantics.problems()]
    return stopped(
        found + gate.delays(),
        home=str(db.home.path),
        pending=sum(queue.values()) - queue["model"],  # the rules have made the model's share searchable already
        queue=queue | {"parked": await episodes.count(db.read, ModelState.PARKED)},
        watching_since=await meta.get(db.read, meta.WATCHING_SINCE),
        paused_since=await meta.paused_since(db.read),
        last_capture=max(filter(None, (agent["last_capture"] for agent in agents)), default=None),
        agents=agents,
        observations=await overview.total(db.read, EVERYWHERE),
        model=public.of(Model, config.model, agents=await gate.use_by_agent()),
        spend=(await gate.spend_today()).to_json() | {"budget_usd": config.model.daily_budget_usd},
    )


def stopped(found: list[Problem], pending: int = 0, **stored: object) -> Json:
    """A report that names no daemon. It needs no store either."""
    nowhere = {"running": False, "pid": None, "socket": None, "url": None}
    return public.of(Status, **nowhere, version=__version__, pending=pending, problems=found, **stored)
