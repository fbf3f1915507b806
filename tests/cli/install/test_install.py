"""`install`, `upgrade`, `uninstall` and `doctor`, with a real daemon."""

import contextlib
import json
import os
import plistlib
import pty
import re
import shlex
import signal
import sqlite3
import subprocess
import sys
import time

import psutil
import pytest

from observer import hook, relay
from observer.cli.install import launchers, service
from observer.cli.install.clients import CLIENTS
from observer.memory import client, wake
from observer.store import choices
from observer.store.config import load_config, save_settings
from observer.store.home import Home
from tests.support import CHECKOUT
from tests.support.installed import daemon_pid, eventually, observer, observer_json, run_hook
from tests.support.model_server import ModelServer
from tests.support.repos import commit, git, make_repo
from tests.support.stories import Story, invoice_rounding

KEY = "dummy-key-for-tests"


def failures(**options):
    checks = observer_json("doctor", code=1, **options)["checks"]
    return {check["name"]: f"{check['detail']} {check['remedy']}" for check in checks if not check["ok"]}


def fake_manager(programs, name):
    """A service manager that agrees to everything and starts nothing. Returns its log."""
    (programs / name).write_text(f'#!/bin/sh\necho "$@" >>{programs}/{name}.log\n')
    (programs / name).chmod(0o755)
    return programs / f"{name}.log"


def test_the_whole_life_of_an_installation(user_home, tmp_path):
    home = Home(user_home / "Zoë's data")
    os.environ.update(OBSERVER_HOME=str(home.path), LANG="C", ANTHROPIC_API_KEY=KEY)
    repo = make_repo(tmp_path / "shop")
    invoice_rounding(Story(repo, session="recent", at=time.time() - 3 * 86400)).save(user_home / ".claude")
    invoice_rounding(Story(repo, session="old", at=time.time() - 30 * 86400)).save(user_home / ".claude")
    commit(repo, {"docs/adr/0001-sqlite.md": "# 1. Use SQLite\n\n## Status\n\nAccepted\n\n## Decision\n\nOne file.\n"})
    try:
        report = observer_json("install", cwd=repo)
        assert f"observer import {repo}" in report["notes"][-1]
        assert report["agents"] == {"claude-code": ["hooks", "MCP server", "mem-search", "tool permissions"]}
        assert report["provider"] == "none" and "--provider anthropic" in report["notes"][0]
        assert KEY not in home.environment.read_text()
        eventually(lambda: observer_json("status")["pending"] == 0)
        assert {found["session"] for found in observer_json("search", cwd=repo)} == {"recent"}
        assert "invoice" in run_hook(home, "SessionStart", repo)
        assert git(repo, "status", "--porcelain", "--ignored").strip() == ""

        first, settings = daemon_pid(home), (user_home / ".claude" / "settings.json").read_bytes()
        (user_home / ".codex").mkdir()
        assert observer_json("upgrade")["changed_files"] == []
        assert (user_home / ".claude" / "settings.json").read_bytes() == settings
        assert daemon_pid(home) not in (None, first)

        assert "memories are still" in observer("uninstall").stdout
        assert daemon_pid(home) is None and home.database.exists()
        assert not (user_home / ".claude" / "settings.json").exists()
        assert "observer install" in observer("upgrade", code=1).stderr

        observer("uninstall", "--purge", code=2)
        assert "Deleted the memories" in observer("uninstall", "--purge", "--yes").stdout
        assert not home.path.exists()
    finally:
        client.stop_daemon(home)


def test_a_first_install_says_what_it_waits_for_and_names_no_backup_that_it_did_not_make(user_home):
    os.environ["HF_HOME"] = str(user_home / "empty")
    assert "No agent is wired" in observer("status").stdout
    done = observer("install", "--agents", "claude-code", "--no-backfill")
    assert done.stderr.startswith("Fetching the embedding model") and "search runs on keywords" in done.stderr
    assert "Changed these files:" in done.stdout
    assert "No agent is wired" not in observer("status").stdout


def test_purging_spares_what_observer_did_not_put_there(home):
    home.create()
    theirs = ["daemon.py", "hub.md", "thesis.tex"]
    named = [path.name for path in vars(home).values() if path != home.path]
    others = ["chroma.attempts", "daemon.log.1", "hub.json", "forgotten.jsonl", ".environment.json.k3j2h1g0"]
    for name in (*theirs, *named, *others, choices.FILE, wake.STARTS, relay.GREETINGS_FILE):
        (home.path / name).touch()
    assert "thesis.tex" in observer("uninstall", "--purge", "--yes").stderr
    assert sorted(path.name for path in home.path.iterdir()) == theirs


def test_each_import_that_install_offers_works_as_printed(user_home, tmp_path):
    repo = make_repo(tmp_path / "shop", {"docs/adr/0001-x.md": "# 1. Use SQLite\n\n## Decision\n\nOne file.\n"})
    commit(repo, {"memory-bank/systemPatterns.md": "# Patterns\n\n## Money\n\nAmounts are kept in whole cents.\n"})
    said = observer("install", "--agents", "none", "--no-backfill", cwd=repo).stderr
    offers = re.findall(r"`observer (import .+?)`", said)
    assert len(offers) == 2 and observer_json("search", cwd=repo) == []
    for offer in offers:
        observer(*shlex.split(offer))
    assert [found["source"] for found in observer_json("search", cwd=repo)] == ["import", "import"]


@pytest.mark.parametrize(
    "arguments", [("--agents", "claude"), ("--provider", "openai"), ("--provider", "litellm")], ids=" ".join
)
def test_a_wrong_option_changes_nothing(user_home, arguments):
    before = list(user_home.rglob("*"))
    assert len(observer("install", *arguments, code=2).stderr.splitlines()) == 1
    assert list(user_home.rglob("*")) == before


def test_a_hook_restarts_a_dead_daemon_with_nothing_of_the_agents(home, tmp_path):
    observer("install", "--agents", "claude-code", "--no-backfill")
    observer("remember", "Always write dates as ISO 8601", "--type", "preference", cwd=tmp_path)
    os.kill(daemon_pid(home), signal.SIGKILL)
    eventually(lambda: not daemon_pid(home))

    with (tmp_path / "agents-file").open("w") as file:
        agent = {"env": {**os.environ, "ANTHROPIC_API_KEY": KEY}, "pass_fds": [file.fileno()]}
        eventually(lambda: "ISO 8601" in run_hook(home, "SessionStart", tmp_path, **agent))
    daemon = psutil.Process(daemon_pid(home))
    assert KEY not in daemon.environ().values()
    assert file.name not in [opened.path for opened in daemon.open_files()]
    assert os.getsid(daemon.pid) != os.getsid(0)

    observer("stop")
    assert run_hook(home, "SessionStart", tmp_path) == ""
    assert daemon_pid(home) is None


def test_a_session_that_began_before_the_daemon_was_up_is_briefed_at_its_next_hook(home, tmp_path):
    observer("install", "--agents", "claude-code", "--no-backfill")
    observer("remember", "Always write dates as ISO 8601", "--type", "preference", cwd=tmp_path)
    client.stop_daemon(home)
    (home.path / wake.STARTS).write_text(str(int(time.time() * 1000) + 3000))  # as if one were on its way
    assert run_hook(home, "SessionStart", tmp_path, "early") == ""
    client.start_daemon(home)

    def prompt(session):
        payload = {"session_id": session, "cwd": str(tmp_path), "prompt": "thanks"}
        return hook.exchange(str(home.path), "/hook/claude-code/UserPromptSubmit", json.dumps(payload).encode())[1]

    assert prompt("another") == b""
    late = json.loads(prompt("early"))["hookSpecificOutput"]
    assert late["hookEventName"] == "UserPromptSubmit" and "ISO 8601" in late["additionalContext"]
    assert prompt("early") == b""


def test_the_user_is_told_at_session_start_why_the_daemon_cannot_run(home, tmp_path):
    observer("install", "--agents", "claude-code", "--no-backfill")
    client.stop_daemon(home)
    home.environment.write_text("{")
    answer = json.loads(eventually(lambda: run_hook(home, "SessionStart", tmp_path)))
    assert list(answer) == ["systemMessage"] and "environment.json" in answer["systemMessage"]
    assert run_hook(home, "PostToolUse", tmp_path) == ""


def test_the_request_to_remember_is_not_made_against_an_ask_rule(home, tmp_path):
    observer("install", "--agents", "claude-code", "--no-backfill")

    def is_asked(session):
        recorded = CHECKOUT / "tests/recordings/claude-code/flaky_webhook/hooks.jsonl"
        answers = b""
        for line in map(json.loads, recorded.read_text().splitlines()):
            payload = json.dumps({**line["payload"], "session_id": session, "cwd": str(tmp_path)})
            answers += hook.exchange(str(home.path), f"/hook/claude-code/{line['event']}", payload.encode())[1]
        return b"`remember`" in answers

    assert is_asked("before")
    (tmp_path / ".claude").mkdir()
    (tmp_path / ".claude/settings.local.json").write_text('{"permissions": {"ask": ["mcp__observer"]}}')
    assert not is_asked("after")


def test_hooks_only_ever_add_context_even_with_the_store_locked(home, tmp_path):
    observer("install", "--agents", "claude-code", "--no-backfill")
    observer("remember", "Always write dates as ISO 8601", "--type", "preference", cwd=tmp_path)
    with contextlib.closing(sqlite3.connect(home.database)) as database:
        database.execute("BEGIN IMMEDIATE")
        briefing = json.loads(eventually(lambda: run_hook(home, "SessionStart", tmp_path)))
        assert briefing.keys() <= {"hookSpecificOutput", "systemMessage"}
        assert briefing["hookSpecificOutput"].keys() == {"hookEventName", "additionalContext"}
        for event in ("Stop", "PreCompact", "PreToolUse", "PostToolUse", "SessionEnd"):
            assert run_hook(home, event, tmp_path) == ""


def test_the_question_preselects_the_best_model_and_only_its_key_is_kept(home):
    os.environ.update(ANTHROPIC_API_KEY=KEY, OPENAI_API_KEY="another-dummy-key")
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"7\n\n")
    command = [sys.executable, "-m", "observer", "install", "--no-backfill"]
    asked = subprocess.run(command, stdin=terminal, capture_output=True, text=True, check=True, timeout=200).stderr
    os.close(keyboard)
    os.close(terminal)
    assert "1. Claude Haiku with your Anthropic key: about $" in asked and "from 1 to 3" in asked
    assert load_config(home).model.provider == "anthropic"
    assert home.environment.stat().st_mode & 0o777 == 0o600
    assert KEY in home.environment.read_text() and "another-dummy-key" not in home.environment.read_text()

    del os.environ["ANTHROPIC_API_KEY"]
    observer("upgrade")
    assert KEY in home.environment.read_text()
    save_settings(home, "model", {"base_url": "http://127.0.0.1:9"})
    observer("install", "--provider", "litellm")
    assert (load_config(home).model.api_key_env, load_config(home).model.base_url) == ("OPENAI_API_KEY", "")
    assert KEY not in home.environment.read_text() and "another-dummy-key" in home.environment.read_text()


def test_doctor_passes_for_every_agent_and_leaves_nothing_behind(user_home, home):
    def everything():
        with contextlib.closing(sqlite3.connect(home.database)) as database:
            rows = [line for line in database.iterdump() if "bird" in line or "doctor/" in line or "-doctor" in line]
        return rows, sorted(path for path in user_home.rglob("*") if not path.is_relative_to(home.path))

    with ModelServer(default={"ok": True}) as model:
        save_settings(home, "model", model.settings())
        observer("install", "--agents", ",".join(CLIENTS), "--no-backfill")
        before = everything()
        checks = {check["name"]: check for check in observer_json("doctor", code=1)["checks"]}
    assert [name for name, check in checks.items() if not check["ok"]] == ["codex settings"]
    assert "trust" in checks["codex settings"]["remedy"]
    for name in ("claude-code", "codex", "gemini", "copilot"):
        assert checks[f"{name} canary"]["detail"] == "transcript → observation → hook → MCP"
    assert len(model.requests) == 1
    assert everything() == before
    assert observer_json("sessions", "--all-projects") == observer_json("search", "--all-projects") == []


def test_doctor_names_a_remedy_for_each_fault(user_home, home):
    assert "observer install" in failures()["installed"]
    observer("install", "--agents", "claude-code", "--no-backfill")
    observer("doctor")

    save_settings(home, "model", {"provider": "anthropic"})
    (user_home / ".claude.json").write_text("{}")
    (launchers.folder(home) / "observer-hook").unlink()
    found = failures(env={**os.environ, "ANTHROPIC_API_KEY": KEY})  # a key that the daemon does not have
    assert "MCP server" in found["claude-code settings"] and "observer install" in found["claude-code settings"]
    assert "hook" in found["claude-code canary"] and "observer upgrade" in found["claude-code canary"]
    assert "key" in found["model"].lower()

    observer("install", "--provider", "none")
    observer("stop")
    assert failures().keys() == {"daemon"}


def test_a_systemd_unit_is_enabled_and_removed_again(user_home, home, programs):
    log = fake_manager(programs, "systemctl")
    os.environ["ANTHROPIC_API_KEY"] = KEY
    unit = user_home / observer_json("install", "--provider", "anthropic", "--no-backfill")["service"]
    assert unit.parent == user_home / ".config" / "systemd" / "user"
    assert f'Environment="OBSERVER_HOME={home.path}"' in unit.read_text() and KEY not in unit.read_text()
    assert f"--user enable {unit.name}\n--user restart {unit.name}\n" in log.read_text()
    assert daemon_pid(home)

    observer("uninstall")
    assert f"--user disable --now {unit.name}" in log.read_text()
    assert not unit.exists()


def test_a_launchd_agent_is_loaded_and_removed_again(home, programs):
    log = fake_manager(programs, "launchctl")
    file = service.set_up(home, os.environ)
    agent = plistlib.loads(file.read_bytes())
    assert agent["EnvironmentVariables"] == {"OBSERVER_HOME": str(home.path)}
    assert agent["ProgramArguments"][-1] == "daemon" and agent["KeepAlive"] == {"SuccessfulExit": False}
    assert f"bootstrap gui/{os.getuid()} {file}" in log.read_text()
    service.remove(file)
    assert log.read_text().endswith(f"bootout gui/{os.getuid()}/{agent['Label']}\n") and not file.exists()


def test_a_service_that_the_manager_refuses_leaves_no_file(user_home, home, programs):
    fake_manager(programs, "systemctl")
    (programs / "systemctl").write_text('#!/bin/sh\n[ "$2" != enable ]\n')
    assert service.set_up(home, os.environ) is None
    assert not list(user_home.rglob("*.service"))
