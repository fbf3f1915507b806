"""A hook that reaches its deadline ends and says nothing. What it would have said is not lost with it."""

import json
import signal
import subprocess

import pytest

from observer.cli.install import launchers
from scripts.faults import workload
from tests.support.faults import learned, work
from tests.support.installed import eventually


@pytest.fixture
def later(machine, repo):
    """A session that comes after one which the daemon has learned from."""
    launchers.write(machine.home)
    assert machine.start()
    learned(machine, work(machine, repo, 1))
    return workload.session(repo, 2, 0)


def miss_deadline(machine, event, story, **fields):
    hook = [launchers.folder(machine.home) / "observer-hook", "claude-code", event]
    payload = json.dumps({"session_id": story.session, "cwd": story.cwd, **fields}).encode()
    machine.process.send_signal(signal.SIGSTOP)
    try:
        assert subprocess.run(hook, input=payload, env=machine.environ, capture_output=True, check=True).stdout == b""
    finally:
        machine.process.send_signal(signal.SIGCONT)


def test_a_warning_that_came_too_late_is_given_at_the_next_failure(machine, later):
    name = workload.topic(1)
    call = {"tool_name": "Bash", "tool_input": {"command": "pytest"}, "error": workload.failure(name)}
    miss_deadline(machine, "PostToolUseFailure", later, tool_use_id="1", **call)

    assert f"parse_{name}" in machine.hook("PostToolUseFailure", later, tool_use_id="2", **call)
    assert machine.hook("PostToolUseFailure", later, tool_use_id="3", **call) == ""


@pytest.mark.parametrize("late_prompts", [0, 1])
def test_a_briefing_that_came_too_late_is_given_at_the_next_prompt(machine, later, late_prompts):
    miss_deadline(machine, "SessionStart", later, source="startup")
    for _ in range(late_prompts):
        eventually(lambda: list(machine.home.spool.glob("*")))
        miss_deadline(machine, "UserPromptSubmit", later, prompt="Go on")

    eventually(lambda: "Last sessions:" in machine.hook("UserPromptSubmit", later, prompt="Go on"))
    assert machine.hook("UserPromptSubmit", later, prompt="Go on") == ""
