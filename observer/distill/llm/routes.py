"""Who may be sent a text. With the provider `agent`, that is the agent that has seen it, or one that the user named."""

import asyncio
import os
from collections.abc import Sequence

from observer.distill.llm.agents import COMMANDS
from observer.distill.llm.calls import Route
from observer.records.filters import EVERYWHERE
from observer.records.observations import Source
from observer.store import lineage, observations
from observer.store.config import ModelConfig
from observer.store.sql import Sql
from observer.store.writer import is_merged


def reader_of(model: ModelConfig, agent: str) -> str | None:
    """The agent that reads this agent's sessions: "" if the provider is no agent, and None if nobody may."""
    if model.provider != "agent":
        return ""
    return agent if agent in COMMANDS else model.fallback_agent or None


async def of_session(model: ModelConfig, agent: str, session: str = "") -> Route | None:
    if not (reader := reader_of(model, agent)):
        return None if reader is None else Route()
    return await asyncio.to_thread(COMMANDS[reader].route, os.environ, session if reader == agent else "")


async def of_observations(sql: Sql, model: ModelConfig, ids: Sequence[int]) -> Route | None:
    """None unless one reader may see them all, and all that was merged into them."""
    if model.provider != "agent":
        return Route()
    found = await observations.get(sql, EVERYWHERE, ids)
    before = await lineage.predecessors(sql, (observation.uid for observation in found))
    merged = filter(is_merged, before)
    # No agent has seen what the user typed.
    makers = {("", "") if each.source is Source.USER else (each.agent, each.session) for each in (*found, *merged)}
    if len({reader_of(model, agent) for agent, _ in makers}) > 1:
        return None
    routes = [await of_session(model, *maker) for maker in sorted(makers)]
    return routes[0] if len({route and (route.agent, route.back_end) for route in routes}) == 1 else None
