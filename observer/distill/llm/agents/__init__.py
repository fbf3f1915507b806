"""The agents whose own command can serve as a plain model. Cursor's has not been run, so it is not among them."""

from observer.distill.llm.agents.claude import Claude
from observer.distill.llm.agents.codex import Codex
from observer.distill.llm.agents.command import Command
from observer.distill.llm.agents.copilot import Copilot
from observer.distill.llm.agents.gemini import Gemini
from observer.distill.llm.agents.opencode import OpenCode

COMMANDS: dict[str, Command] = {each.agent: each for each in (Claude(), Codex(), Gemini(), Copilot(), OpenCode())}
