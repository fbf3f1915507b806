"""What the tests of faults do before, during and after one."""

import json
import subprocess
import time

from observer.cli.install import launchers
from scripts.faults import workload
from tests.support.installed import eventually

# Preludes for Machine.start. Waits that are minutes long in real life would only slow a test down.
IMPATIENT = """
from observer.daemon import loops
from observer.store import database
loops.LONGEST_RETRY_SECONDS = loops.IDLE_SECONDS = database.BUSY_SECONDS = 0.5
"""
NEVER_RESCANNING = "from observer.daemon import loops; loops.RESCAN_SECONDS = 10**6\n"


def work(machine, repo, number, at=None):
    """An agent debugs something. Returns the story, whose transcript is written."""
    story = workload.session(repo, number, time.time() if at is None else at)
    story.save(machine.claude)
    return story


def lessons(machine, story):
    return sorted(o["type"] for o in machine.get("search", project=story.cwd, session=story.session))


def learned(machine, story):
    """Returns the story once its two lessons are there, each of them once."""
    assert eventually(lambda: lessons(machine, story)) == ["bugfix", "dead-end"]
    return story


def assert_recall_works(machine, repo, number):
    """A new session is told of that session's lessons: at its start, on the same failure, and over MCP."""
    name, story = workload.topic(number), workload.session(repo, time.monotonic_ns(), 0)
    call = {"tool_name": "Bash", "tool_use_id": "1", "tool_input": {"command": f"pytest tests/test_{name}.py"}}
    assert f"parse_{name}" in machine.hook("PostToolUseFailure", story, error=workload.failure(name), **call)
    assert "observer-memory" in machine.hook("SessionStart", story, source="clear")
    assert machine.hook("Stop", story) == ""
    first = machine.tool(repo, "search", query=name, type="bugfix").partition("#")[2].split()[0]
    assert f"parse_{name}" in machine.tool(repo, "get_observations", ids=[first])


def notice(machine, repo):
    """What the user is shown at the start of a session."""
    answer = machine.hook("SessionStart", workload.session(repo, time.monotonic_ns(), 0), source="startup")
    return json.loads(answer or "{}").get("systemMessage", "")


def assert_hooks_are_harmless(machine, repo):
    """The real hook, which `launchers.write` has put in place."""
    for event in ("SessionStart", "UserPromptSubmit", "Stop"):
        payload = json.dumps({"session_id": "harmless", "cwd": str(repo), "prompt": "Go on"}).encode()
        command = [launchers.folder(machine.home) / "observer-hook", "claude-code", event]
        result = subprocess.run(command, input=payload, env=machine.environ, capture_output=True, timeout=60)
        assert (result.returncode, result.stderr) == (0, b"")
        assert json.loads(result.stdout or "{}").keys() <= {"hookSpecificOutput", "systemMessage"}


def cursor_says(machine, repo, prompt):
    """Cursor keeps no transcript that could be read again: a hook's event is the only copy."""
    payload = {"conversation_id": "cursor-1", "generation_id": prompt, "workspace_roots": [str(repo)], "prompt": prompt}
    machine.post("/hook/cursor/beforeSubmitPrompt", payload)


def cursor_prompts(machine):
    return sum(session["prompts"] for session in machine.get("sessions", all_projects=True, agent="cursor"))
