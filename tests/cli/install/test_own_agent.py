"""How a user comes to have their agents write the lessons."""

import json
import os
import pty
import subprocess
import sys
import time

import pytest

from observer.store.config import load_config
from tests.support import fake_claude, replies
from tests.support.installed import eventually, observer, observer_json, run_hook
from tests.support.model_server import ModelServer, Refusal
from tests.support.stories import Story, invoice_rounding


@pytest.fixture
def server(programs, repo, user_home):
    fake_claude.install()
    invoice_rounding(Story(repo, at=time.time() - 86400)).save(user_home / ".claude")
    with ModelServer(lambda request: {"ok": True} if "Are you" in request.user else replies.NOTHING) as server:
        os.environ["ANTHROPIC_BASE_URL"] = server.url
        yield server


def install_typing(keys):
    keyboard, terminal = pty.openpty()
    os.write(keyboard, keys)
    command = [sys.executable, "-m", "observer", "install"]
    asked = subprocess.run(command, stdin=terminal, capture_output=True, text=True, check=True, timeout=200).stderr
    os.close(keyboard)
    os.close(terminal)
    return asked


def notice(home, repo):
    return json.loads(eventually(lambda: run_hook(home, "SessionStart", repo))).get("systemMessage", "")


def test_enter_turns_it_on_for_new_work_and_recent_history(server, home):
    asked = install_typing(b"\n")
    assert "Claude Code, with your Claude subscription" in asked and "tokens for a session" in asked
    assert asked.count("[Y/n]") == 1 and "Claude Code answered with haiku" in asked
    assert "the 1 transcript of the last 7 days" in asked.partition("[Y/n]")[0]
    assert load_config(home).model.provider == "agent"
    eventually(lambda: any("invoice" in request.user for request in server.requests))


def test_a_no_is_respected(server, home, repo):
    install_typing(b"n\n")
    assert "--provider" not in notice(home, repo)
    assert "[y/N]" in install_typing(b"\n")
    assert server.requests == []


def test_yes_alone_spends_nothing_and_the_user_is_told_once(server, home, repo):
    observer("install", "--yes")
    assert "`observer install --provider agent`" in notice(home, repo)
    observer("install", "--yes")
    assert "--provider" not in run_hook(home, "SessionStart", repo)
    assert server.requests == []


def test_the_option_asks_nothing_sends_no_history_and_fails_loudly(server):
    server.script(Refusal(401, "Not logged in"))
    said = observer("install", "--provider", "agent", code=1).stderr
    assert "Run `claude` and log in" in said and "`observer backfill --since 7d`" in said
    checks = {check["name"]: check for check in observer_json("doctor")["checks"]}
    assert "your Claude subscription" in checks["claude-code model"]["detail"]
    assert [request.user.count("Are you there?") for request in server.requests] == [1, 1]
