"""The last release is installed, used and upgraded while its daemon runs. It needs a clone with that commit."""

import contextlib
import json
import os
import shutil
import sqlite3
import subprocess
import sys
import time
from functools import partial

import pytest

from observer.store import migrate
from tests.support import CHECKOUT
from tests.support.daemons import append, assert_tells_the_webhook_story, flaky_webhook
from tests.support.hubs import SHOP, Hub
from tests.support.installed import daemon_pid, eventually, run
from tests.support.postgres import Postgres
from tests.support.repos import make_repo

pytestmark = [pytest.mark.full, pytest.mark.timeout(900)]

RELEASE = "d644fed"
KEPT = ("id", "uid", "type", "title", "why", "facts", "tried", "files", "pinned", "source")
PATIENCE_SECONDS = 180


@pytest.fixture(scope="module")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture
def release(tmp_path):
    """Its source, with today's lock: those are the libraries that scripts/setup has cached."""
    run("git", "archive", "--output", tmp_path / "release.zip", RELEASE, cwd=CHECKOUT)
    shutil.unpack_archive(tmp_path / "release.zip", tmp_path / "release")
    shutil.copy(CHECKOUT / "uv.lock", tmp_path / "release")
    return tmp_path / "release"


def check_out(transcript, repo):
    """Writes the files as that session found them, and gives the call that failed with its output."""
    records = [json.loads(line) for line in transcript.splitlines()]
    for result in (record.get("toolUseResult") for record in records):
        if isinstance(result, dict) and "originalFile" in result:
            append(repo / result["filePath"], result["originalFile"].encode())
    contents = [record.get("message", {}).get("content") for record in records]
    blocks = [block for content in contents if isinstance(content, list) for block in content]
    failure = next(block for block in blocks if block.get("is_error"))
    call = next(block for block in blocks if block.get("id") == failure["tool_use_id"])
    return {"tool_name": "Bash", "tool_use_id": "call", "tool_input": call["input"], "error": failure["content"]}


def told(hooks, event, repo, **payload):
    """What Claude Code's hook prints for a new session. It prints nothing if a busy machine makes it late."""
    [command] = {hook["command"] for group in hooks[event] for hook in group["hooks"]}
    sent = json.dumps({"session_id": str(time.time_ns()), "cwd": str(repo), "hook_event_name": event} | payload)
    return subprocess.run(command, shell=True, input=sent, capture_output=True, text=True, check=True).stdout


def test_nothing_is_lost_and_its_hooks_keep_working(release, clone, postgres, user_home, home, tmp_path):
    repo = make_repo(user_home / "shop", remote="git@example.com:acme/shop.git")
    other = make_repo(user_home / "other")
    wait = partial(eventually, seconds=PATIENCE_SECONDS)

    def observer(*arguments, cwd=repo, **variables):
        program = user_home / ".local" / "bin" / "observer"
        return json.loads(run(program, *arguments, "--json", cwd=cwd, env=os.environ | variables))

    def lessons(**options):
        found = observer("search", "--history", "--limit", 100, **options)
        return {each["uid"]: {key: each[key] for key in KEPT} for each in found}

    def story(cwd):
        found = observer("search", cwd=cwd)
        return any(each["type"] == "bugfix" for each in found) and found

    run("sh", release / "scripts" / "install", "--agents", "claude-code,codex", "--no-service", cwd=tmp_path)
    wired = [user_home / name for name in (".claude/settings.json", ".claude.json", ".codex/hooks.json")]
    settings, servers, codex_hooks = (json.loads(file.read_bytes()) for file in wired)

    transcript, monday = flaky_webhook("claude-code", repo, user_home)
    failure = check_out(monday, repo)
    append(transcript, monday)
    assert_tells_the_webhook_story(wait(lambda: story(repo)))
    rollout, unfinished = flaky_webhook("codex", other, user_home)
    append(rollout, unfinished[: len(unfinished) // 2])  # the upgrade comes in the middle of a turn, and of a line

    pinned, wrong, secret = (
        observer("remember", text)["id"]
        for text in ("We deploy on Vercel", "Invoices are rounded up", "The partner is called Zanzibar")
    )
    observer("edit", pinned, "--title", "We deploy on Railway", "--why", "Video jobs timed out")
    observer("pin", pinned)
    observer("invalidate", wrong, "--reason", "The ledger rounds to even")

    with Hub(postgres) as hub:
        with contextlib.chdir(release):  # so that `python -m observer` is the release
            former_hub = hub.replica
            operator = [sys.executable, "-m", "observer", "hub", "token", "create", "ann"]
            token = run(*operator, "--writer", SHOP, "--database-url", hub.database_url).strip()
        observer("hub", "join", "--url", former_hub.url, "--yes", OBSERVER_HUB_TOKEN=token)
        observer("sync", "--final")  # the release's rules go over the half turn, however fast this machine is
        observer("forget", secret, "--yes")
        before, former_daemon = lessons(), daemon_pid(home)
        assert len(before) >= 5 and former_daemon

        run(clone / "scripts" / "install", cwd=tmp_path)

        assert daemon_pid(home) not in (None, former_daemon)
        with contextlib.closing(sqlite3.connect(home.database)) as store:
            applied = {name for (name,) in store.execute("SELECT name FROM migrations")}
        assert applied == {step.stem for step in migrate.STEPS.glob("*.sql")}
        assert json.loads(wired[1].read_bytes()) == servers
        assert json.loads(wired[2].read_bytes()) == codex_hooks  # or Codex would ask to trust them again

        append(rollout, unfinished[len(unfinished) // 2 :])
        assert_tells_the_webhook_story(wait(lambda: story(other)))
        wait(lambda: observer("status")["pending"] == 0)
        after, current = lessons(), observer("search")
        assert all(after[uid]["id"] == each["id"] for uid, each in before.items())
        assert "Zanzibar" not in json.dumps(after)
        assert all(after[uid] == each for uid, each in before.items() if each["source"] == "user")
        assert_tells_the_webhook_story(current)
        assert wrong not in [each["id"] for each in current]

        briefing = wait(lambda: told(settings["hooks"], "SessionStart", repo, source="startup"))
        assert "Railway" in briefing and "rounded up" not in briefing
        warning = wait(lambda: told(settings["hooks"], "PostToolUseFailure", repo, **failure))
        assert all(word in warning.lower() for word in ("connection", "retry", "timeout"))

        wait(lambda: not observer("status")["problems"])

        # The hub is upgraded later than its members, and their tokens still serve.
        observer("remember", "Refunds go through the outbox")
        observer("sync")
        former_hub.kill()
        with contextlib.chdir(clone):
            former_hub.launch().ready()
        observer("sync")
        held = hub.dump()
        assert "Railway" in held and "Refunds go through" in held and "Zanzibar" not in held
