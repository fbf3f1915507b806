"""The agents that observer knows: where their files are, what their records mean and how their hooks talk."""

from observer.agents import claude_code, codex, copilot, cursor, gemini, opencode
from observer.agents.agent import Agent
from observer.agents.generic import GenericReader
from observer.agents.reader import Reader

__all__ = ["AGENTS", "READERS", "Agent"]

AGENTS: dict[str, Agent] = {
    agent.name: agent
    for agent in (claude_code.AGENT, codex.AGENT, gemini.AGENT, opencode.AGENT, copilot.AGENT, cursor.AGENT)
}
READERS: dict[str, type[Reader]] = {GenericReader.agent: GenericReader}
READERS |= {name: agent.reader for name, agent in AGENTS.items()}
