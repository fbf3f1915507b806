"""The agents that observer knows: where their files are, what their records mean and how their hooks talk."""

from observer.agents import claude_code, codex
from observer.agents.agent import Agent
from observer.agents.reader import Reader

__all__ = ["AGENTS", "READERS", "Agent"]

AGENTS: dict[str, Agent] = {agent.name: agent for agent in (claude_code.AGENT, codex.AGENT)}
READERS: dict[str, type[Reader]] = {name: agent.reader for name, agent in AGENTS.items() if agent.reader}
