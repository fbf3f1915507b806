"""The agents that observer knows: where their files are, what their records mean and how their hooks talk."""

from observer.agents.agent import Agent
from observer.agents.claude_code import ClaudeCode
from observer.agents.codex import Codex
from observer.agents.copilot import Copilot
from observer.agents.cursor import Cursor
from observer.agents.gemini import Gemini
from observer.agents.generic import GenericReader
from observer.agents.opencode import OpenCode

__all__ = ["AGENTS", "READERS", "Agent"]

AGENTS = {agent.name: agent for agent in (ClaudeCode(), Codex(), Gemini(), OpenCode(), Copilot(), Cursor())}
READERS = {reader.agent: reader for reader in (GenericReader, *(agent.reader for agent in AGENTS.values()))}
