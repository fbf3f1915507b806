"""A hook that reaches its deadline ends and says nothing. What it would have said is not lost with it."""

import json
import signal
import subprocess

from observer.install import launchers
from scripts.faults import workload
from tests.support.faults import learned, work


def test_an_answer_that_came_too_late_is_given_at_the_next_hook(machine, repo):
    launchers.write(machine.home)
    assert machine.start()
    learned(machine, work(machine, repo, 1))
    name, later = workload.topic(1), workload.session(repo, 2, 0)
    call = {"tool_name": "Bash", "tool_input": {"command": "pytest"}, "error": workload.failure(name)}
    payload = json.dumps({"session_id": later.session, "cwd": str(repo), "tool_use_id": "1", **call}).encode()
    hook = [launchers.folder(machine.home) / "observer-hook", "claude-code", "PostToolUseFailure"]

    machine.process.send_signal(signal.SIGSTOP)
    try:
        assert subprocess.run(hook, input=payload, env=machine.environ, capture_output=True, check=True).stdout == b""
    finally:
        machine.process.send_signal(signal.SIGCONT)

    assert f"parse_{name}" in machine.hook("PostToolUseFailure", later, tool_use_id="2", **call)
    assert machine.hook("PostToolUseFailure", later, tool_use_id="3", **call) == ""
