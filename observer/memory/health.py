"""What `status` reports: what is watched, what waits, what was spent and what is wrong."""

import os
from collections.abc import Iterable
from dataclasses import asdict

from observer import __version__
from observer.agents import AGENTS
from observer.distill.llm.gate import Gate
from observer.recall.search.finder import Finder
from observer.records.codec import Json
from observer.records.filters import EVERYWHERE
from observer.records.problems import Problem
from observer.records.sessions import ModelState
from observer.records.times import to_iso
from observer.store import episodes, meta, overview, problems, transcripts
from observer.store.config import Config, unclear_folders
from observer.store.database import Database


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
        "vectors": await finder.pending(),
        "model": await episodes.count(db.read, ModelState.QUEUED) if config.model.provider != "none" else 0,
    }
    agents = []
    for agent in AGENTS.values():
        seen = activity.get(agent.name, transcripts.Activity())
        agents.append(
            {
                "agent": agent.name,
                "folders": [str(root) for root in agent.transcript_roots(os.environ) if root.is_dir()],
                "transcripts": seen.transcripts,
                "skipped_records": seen.skipped,
                "last_capture": to_iso(seen.captured_at),
            }
        )
    found = [*faults, *unclear_folders(config.capture), *await problems.standing(db.read), *await finder.problems()]
    return {
        **stopped(found + gate.delays()),
        "home": str(db.home.path),
        "pending": sum(queue.values()) - queue["model"],  # the rules have made the model's share searchable already
        "queue": queue | {"parked": await episodes.count(db.read, ModelState.PARKED)},
        "watching_since": to_iso(await meta.get(db.read, meta.WATCHING_SINCE)),
        "paused_since": to_iso(await meta.paused_since(db.read)),
        "last_capture": max(
            (agent["last_capture"] for agent in agents if agent["last_capture"]), key=str, default=None
        ),
        "agents": agents,
        "observations": await overview.total(db.read, EVERYWHERE),
        "model": {
            "provider": config.model.provider,
            "name": config.model.name or None,
            "daily_calls": config.model.daily_calls,
            "daily_tokens": config.model.daily_tokens,
            "agents": await gate.use_by_agent(),
        },
        "spend": (await gate.spend_today()).to_json() | {"budget_usd": config.model.daily_budget_usd},
    }


def stopped(found: Iterable[Problem]) -> Json:
    """The part of a report that needs neither a daemon nor a store."""
    listed = [asdict(problem) for problem in found]
    return {
        "running": False,
        "pid": None,
        "socket": None,
        "url": None,
        "version": __version__,
        "pending": 0,
        "problems": listed,
    }
