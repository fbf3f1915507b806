"""One real call to the chosen model, or to each agent, made as the daemon would make it."""

import contextlib
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from observer.agents import AGENTS
from observer.cli.install import environment
from observer.distill.llm import routes
from observer.distill.llm.agents import COMMANDS
from observer.distill.llm.calls import Route
from observer.memory.facade import Memory
from observer.records.problems import ObserverError

NO_MODEL = "None is chosen, so rules write the lessons. `observer install --provider agent` adds one."


@dataclass(frozen=True, slots=True)
class Check:
    name: str
    ok: bool
    detail: str = ""
    remedy: str = ""


async def try_model(memory: Memory) -> list[Check]:
    """For a process of its own: meanwhile, the environment is the daemon's."""
    model = memory.gate.model
    if not memory.gate.enabled:
        return [Check("model", True, NO_MODEL)]
    with _environment(environment.of_daemon(memory.home, os.environ)):
        if model.provider != "agent":
            error = await _call(memory, Route())
            return [Check("model", not error, error or f"{model.name} answered, through {model.provider}.")]
        if agents := [name for name, each in COMMANDS.items() if each.find(os.environ) or name == model.fallback_agent]:
            return [await _try_agent(memory, agent) for agent in agents]
    programs = ", ".join(each.program for each in COMMANDS.values())
    remedy = "Run `observer install` from a shell that has one, or choose another provider."
    return [Check("model", False, f"None of these commands is on the daemon's PATH: {programs}.", remedy)]


async def _try_agent(memory: Memory, agent: str) -> Check:
    name, label = f"{agent} model", AGENTS[agent].label
    if (route := await routes.of_session(memory.gate.model, agent)) is None:
        return Check(name, True, f"{label} was not tried: it has no session yet, and its settings name no model.")
    if error := await _call(memory, route):
        return Check(name, False, error)
    used = next((use["model"] for use in await memory.gate.use_by_agent() if use["agent"] == agent), None)
    login = COMMANDS[agent].login(os.environ).words
    return Check(name, True, f"{label} answered with {used or 'its default model'}. It uses {login}.")


async def _call(memory: Memory, route: Route) -> str:
    """What went wrong, if anything did."""
    try:
        await memory.gate.greet(route)
    except ObserverError as error:
        return str(error)
    return ""


@contextlib.contextmanager
def _environment(variables: Mapping[str, str]) -> Iterator[None]:
    """A key that only this shell has would hide that the daemon lacks it."""
    before = dict(os.environ)
    os.environ.clear()
    os.environ.update(variables)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)
