"""read and handoff: one session, for a person or for the next agent."""

import os
import shlex
import shutil
from typing import Annotated

import typer

from observer.agents import AGENTS
from observer.cli.common import in_scope, print_text
from observer.cli.options import AllProjectsOption, JsonOption, ProjectOption
from observer.memory.conversations import READ_TOKENS
from observer.memory.facade import Memory
from observer.recall.conversation import Conversation
from observer.recall.handover.finding import Handover
from observer.records.filters import Scope
from observer.records.problems import ObserverError, UsageError

SessionArgument = Annotated[
    str | None, typer.Argument(metavar="[SESSION]", help="Its id or the start of it; by default this worktree's last.")
]


def read(
    session: SessionArgument = None,
    at: Annotated[int | None, typer.Option(help="The place to read around; by default the end.")] = None,
    tokens: Annotated[int, typer.Option(help="At most about this many.")] = READ_TOKENS,
    project: ProjectOption = None,
    all_projects: AllProjectsOption = False,
    as_json: JsonOption = False,
) -> None:
    async def turns(memory: Memory, scope: Scope) -> Conversation:
        return await memory.conversations.read(await memory.conversations.session(scope, session or ""), at, tokens)

    found = in_scope(project, all_projects, turns)
    print_text(as_json, found.to_json(), found.text)


def handoff(
    session: SessionArgument = None,
    to: Annotated[str | None, typer.Option(metavar="AGENT", help="Start this agent with it: codex, ...")] = None,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    async def written(memory: Memory, scope: Scope) -> tuple[Handover, str]:
        found = await memory.conversations.session(scope, session or "")
        return await memory.conversations.handover(scope, found), scope.worktree

    if to and as_json:
        raise UsageError("--to starts an agent, and --json prints the hand-over. Use one of them.")
    command = _start_command(to) if to else []
    handover, worktree = in_scope(project, False, written)
    if command:
        if project and os.path.isdir(worktree):
            os.chdir(worktree)
        os.execvp(command[0], [*command, handover.prompt])
    print_text(as_json, handover.to_json(), handover.text)


def _start_command(name: str) -> list[str]:
    for agent in AGENTS.values():
        command = shlex.split(agent.start_command)
        if name.lower() in (agent.name, command[0]):
            if not shutil.which(command[0]):
                raise ObserverError(f"`{command[0]}` is not on PATH. Leave out --to, and paste the hand-over there.")
            return command
    raise UsageError(f"There is no agent {name!r}. Use one of: {', '.join(AGENTS)}.")
