"""Every command, with a model chosen, in plain text and as JSON. They run in this process, which is far quicker."""

import json
import os
import shlex

import pytest
import typer
from typer.testing import CliRunner

from observer.cli.app import app
from observer.store.config import save_settings
from tests.support import RECORDINGS
from tests.support.daemons import append, flaky_webhook
from tests.support.hubs import SHOP, Hub
from tests.support.model_server import ModelServer
from tests.support.postgres import Postgres
from tests.support.repos import make_repo

SERVERS = {"daemon", "mcp", "hub serve"}
# In order: a command, its arguments, and what its plain text says.
LOCAL = [
    ("ingest", "{story} --yes", "The model has seen everything"),
    ("status", "", "1 call"),
    ("remember", "'Prices are in cents' --why 'Floats round badly'", "Floats round badly"),
    ("search", "webhook", "came from a cached database() fixture"),
    ("timeline", "1", "webhook"),
    ("show", "1 --evidence", "Evidence"),
    ("sessions", "", "claude --resume"),
    ("read", "", "Agent: Fixed"),
    ("handoff", "", "Next step"),
    ("why", "tests/fixtures.py", "one SQLite connection"),
    ("context", "", "webhook"),
    ("edit", "1 --why 'It is no matter of chance'", "It is no matter of chance"),
    ("pin", "1", "Pinned #1"),
    ("handbook", "", "Pinned lessons:"),
    ("share", "1", "Wrote 1 lesson"),
    ("invalidate", "2 --reason 'Measured wrongly'", "Measured wrongly"),
    ("review", "", "review"),
    ("backfill", "--yes", "nothing new"),
    ("replay", "", "The model has seen everything"),
    ("consolidate", "", "Run 1"),
    ("digest", "", "Week of"),
    ("export", "../out.jsonl", "Exported"),
    ("import", "../out.jsonl", "export"),
    ("backup", "../copy.db", "copy.db"),
    ("forget", "2 --yes", "Forgot 1"),
    ("restore", "../copy.db --yes", "Restored"),
    ("projects list", "", "1 session"),
    ("projects link", "../clone", "one memory"),
    ("projects unlink", "../clone", "its own memory again"),
    ("projects trust", "", "may now reach"),
    ("projects relink", ". ../moved", "one memory"),
    ("projects local-only", "../moved", "stays on this machine"),
    ("projects exclude", "../moved", "no longer observed"),
    ("pause", "", "Capture is paused"),
    ("resume", "", "Capture goes on"),
    ("install", "--yes --agents none --no-service", "anthropic"),
    ("start", "", "already watching"),
    ("status", "", "anthropic"),
    ("view", "--no-open", "http://"),
    ("doctor", "", "claude-haiku-5-5"),
    ("upgrade", "", "anthropic"),
    ("logs", "", "observer"),
    ("stop", "", "has stopped"),
    ("uninstall", "", "is uninstalled"),
    ("demo", "--no-view", "told, unasked"),
]
WITH_A_HUB = [
    ("ingest", "{story} --yes", "The model has seen everything"),
    ("hub token create", f"bob --writer {SHOP}", "obh_"),
    ("hub token list", "", f"writer of {SHOP}"),
    ("hub token confirm", "--person bob", "Confirmed"),
    ("hub connect", "", "as alice"),
    ("hub join", "--yes", SHOP),
    ("sync", "", SHOP),
    ("hub status", "", "Joined"),
    ("hub audit", "", "alice"),
    ("hub expel", "bob --yes", "1 token lost"),
    ("hub token revoke", "--person bob", "Revoked 1 token"),
    ("hub leave", "", "no longer synced"),
    ("hub disconnect", "", "Disconnected"),
]


@pytest.fixture(params=["plain", "json"])
def play(request, home, user_home, daemon, monkeypatch):
    repo = make_repo(user_home / "shop", remote="git@example.com:acme/shop.git")
    make_repo(user_home / "clone"), make_repo(user_home / "moved")
    monkeypatch.chdir(repo)
    story, data = flaky_webhook("claude-code", repo, user_home)
    append(story, data)

    def play(steps):
        faults = []
        for name, arguments, words in steps:
            line = shlex.split(f"{name} {arguments}".format(story=story)) + ["--json"] * (request.param == "json")
            result = CliRunner().invoke(app, line)
            if result.exit_code or not (is_json(result.stdout) if "--json" in line else words in result.output):
                faults.append(f"{shlex.join(line)}: {result.exception!r}\n{result.output}")
        assert not faults, "\n".join(faults)

    lessons = json.loads((RECORDINGS / "replies" / "claude-code-flaky_webhook.json").read_text())
    with ModelServer(lambda asked: lessons if "lessons" in asked.schema["properties"] else {"ok": True}) as server:
        save_settings(home, "model", server.settings())
        save_settings(home, "search", {"embedding_model": "none"})
        save_settings(home, "viewer", {"port": 0})
        yield play


def is_json(text):
    try:
        return isinstance(json.loads(text), dict | list)
    except ValueError:
        return False


def names(group):
    for name in group.list_commands(None):
        command = group.get_command(None, name)
        yield from [f"{name} {rest}" for rest in names(command)] if hasattr(command, "commands") else [name]


def test_no_command_is_left_out():
    assert set(names(typer.main.get_group(app))) == {name for name, _, _ in LOCAL + WITH_A_HUB} | SERVERS


def test_the_local_commands(play):
    play(LOCAL)


@pytest.mark.full
def test_the_commands_of_a_hub(play):
    with Postgres() as postgres, Hub(postgres) as hub:
        create = ["hub", "token", "create", "alice", "--admin", SHOP, "--database-url", hub.database_url]
        os.environ.update(OBSERVER_HUB_TOKEN=CliRunner().invoke(app, create).stdout.strip())
        os.environ.update(OBSERVER_HUB_URL=hub.replica.url, OBSERVER_HUB_DATABASE_URL=hub.database_url)
        play(WITH_A_HUB)
