"""The hub as people use it: commands, daemons and hooks."""

import json
import os
import stat
import subprocess
import sys
import time

import pytest

from observer.memory import client
from tests.support import RECORDINGS
from tests.support.daemons import RECORDED_REPO, Daemon, append, assert_tells_the_webhook_story, flaky_webhook
from tests.support.hubs import SHOP, Machine
from tests.support.installed import eventually, observer, observer_json
from tests.support.repos import make_repo
from tests.support.stories import Story, invoice_rounding

pytestmark = pytest.mark.full


@pytest.fixture
def desk(user_home):
    """Makes a machine that is only used through commands, and stops its daemon at the end."""
    made = []

    def make(name):
        made.append(Machine(user_home / name))
        return made[-1]

    yield make
    for each in made:
        client.stop_daemon(each.home)


def at(machine, **variables):
    return {"env": machine.environment(**variables), "cwd": machine.repo}


def as_operator(hub):
    return {"env": os.environ | {"OBSERVER_HUB_DATABASE_URL": hub.database_url}}


async def test_monday_and_thursday_between_two_homes(hub, desk):
    alice, bob = desk("alice"), desk("elsewhere/bob")
    for person, machine in (("alice", alice), ("bob", bob)):
        token = await hub.token(person)
        observer("hub", "join", "--url", hub.replica.url, "--yes", **at(machine, OBSERVER_HUB_TOKEN=token))
        client.start_daemon(machine.home, machine.environment())
    append(*flaky_webhook("claude-code", alice.repo, alice.folder))

    thursday = Daemon(bob.home)
    eventually(lambda: len(thursday.search(bob.repo, type=["bugfix", "dead-end"])) == 3)
    assert_tells_the_webhook_story(thursday.search(bob.repo))
    recorded = (RECORDINGS / "claude-code" / "flaky_webhook" / "hooks.jsonl").read_text(encoding="utf-8")
    hooks = map(json.loads, recorded.replace(RECORDED_REPO, str(bob.repo)).splitlines())
    failure = next(hook for hook in hooks if hook["event"] == "PostToolUseFailure")
    told = json.dumps(thursday.hook("claude-code", failure["event"], failure["payload"] | {"session_id": "thursday"}))
    assert all(word in told.lower() for word in ("connection", "retry", "timeout", "alice"))
    assert thursday.sessions() == [] and thursday.problems() == []


async def test_a_fresh_sandbox_pulls_only_its_project_and_pushes_at_the_end(hub, desk, machine):
    laptop = await machine("alice")
    await laptop.remember("Refunds settle overnight")
    await laptop.remember("Answer in British English", everywhere=True)
    await laptop.sync()
    sandbox = desk("sandbox")
    given = at(sandbox, OBSERVER_HUB_URL=hub.replica.url, OBSERVER_HUB_TOKEN=laptop.token)
    observer(
        "install", "--yes", "--no-service", "--no-backfill", "--provider", "none", "--agents", "claude-code", **given
    )
    assert [o["title"] for o in observer_json("search", "--all-projects", **given)] == ["Refunds settle overnight"]
    assert sandbox.files_with(laptop.token) == ["hub.json"]
    assert stat.S_IMODE((sandbox.home.path / "hub.json").stat().st_mode) == 0o600

    # The last turn has no end, so only the end of the session closes it.
    story = invoice_rounding(Story(sandbox.repo, at=time.time()))
    story.records[-1]["message"]["stop_reason"] = None
    ending = {"session_id": "story", "cwd": story.cwd, "transcript_path": str(story.save(sandbox.folder / ".claude"))}
    Daemon(sandbox.home).hook("claude-code", "SessionEnd", ending)
    eventually(lambda: "parse_price" in hub.dump(), seconds=30)
    story.user("Always run ruff before committing.").save(sandbox.folder / ".claude")
    observer("sync", "--final", **given)
    client.stop_daemon(sandbox.home)
    await laptop.sync()
    assert {"bugfix", "dead-end"} <= {lesson.type for lesson in await laptop.lessons()}
    assert [s.prompts for s in await laptop.memory.sessions(project=laptop.repo)] == [2]


def test_an_operator_creates_lists_audits_and_revokes_a_token(hub, desk):
    operator, alice = as_operator(hub), desk("alice")
    made = observer_json("hub", "token", "create", "alice", "--admin", SHOP, "--label", "laptop", **operator)
    given = at(alice, OBSERVER_HUB_TOKEN=made["token"])
    observer("remember", "Refunds settle overnight", **at(alice))
    assert "1 lesson and" in observer("hub", "join", "--url", hub.replica.url, code=2, **given).stderr
    assert alice.files_with(made["token"]) == []  # nothing is set up without a yes
    observer("hub", "connect", hub.replica.url, **given)
    assert f"{SHOP}: 0 pulled, 1 pushed." in observer("hub", "join", "--yes", **at(alice)).stdout
    assert SHOP in observer("hub", "status", **at(alice)).stdout
    assert [line["action"] for line in observer_json("hub", "audit", **at(alice))] == ["grant", "revision"]

    observer("hub", "token", "revoke", made["id"], **operator)
    assert "revoked" in observer("sync", code=1, **at(alice)).stderr
    assert f"{made['id']}  alice  revoked  laptop" in observer("hub", "token", "list", **operator).stdout
    assert f"operator  -  revoke  {made['id']}" in observer("hub", "audit", **operator).stdout
    observer("hub", "leave", **at(alice))
    observer("hub", "disconnect", **at(alice))
    assert alice.files_with(made["token"]) == [] and made["token"] not in hub.dump()
    assert observer_json("status", **at(alice))["problems"] == []


async def test_tls_needs_a_trusted_certificate(hub, desk, user_home):
    certificate, key = user_home / "hub.pem", user_home / "hub.key"
    request = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=hub", "-out", certificate]
    subprocess.run(
        [*request, "-keyout", key, "-addext", "subjectAltName=IP:127.0.0.1"], check=True, capture_output=True
    )
    url = hub.launch("--tls-cert", certificate, "--tls-key", key).ready().url
    alice = at(desk("alice"), OBSERVER_HUB_TOKEN=await hub.token("alice"))
    assert "not trusted" in observer("hub", "connect", url, code=1, **alice).stderr
    observer("hub", "connect", url, "--ca-file", certificate, **alice)
    observer("hub", "join", "--yes", **alice)


async def test_a_project_is_never_sent_to_another_hub_or_name_by_accident(hub, machine, postgres):
    alice = await machine("alice")
    diary = make_repo(alice.folder / "diary")
    await alice.remember("In the diary", project=diary)
    assert "Name one of" in observer("hub", "join", "--yes", "--project", diary, code=1, **at(alice)).stderr
    with type(hub)(postgres) as other:
        token = await other.token("alice")
        refusal = observer("hub", "connect", other.replica.url, code=2, **at(alice, OBSERVER_HUB_TOKEN=token))
    assert "another hub" in refusal.stderr


def test_plain_http_beyond_loopback_is_refused_on_both_sides(hub, desk):
    assert "--plain-http" in observer("hub", "serve", "--host", "0.0.0.0", code=2, **as_operator(hub)).stderr
    assert "--plain-http" in observer("hub", "connect", "http://hub.invalid", code=2, **at(desk("alice"))).stderr


def test_a_database_that_cannot_be_used_is_one_line_without_its_password(hub, user_home):
    for url, code in ((f"postgresql://hub:hunter2@/hub?host={user_home}", 1), ("hunter2", 2)):
        said = observer("hub", "serve", code=code, env=os.environ | {"OBSERVER_HUB_DATABASE_URL": url}).stderr
        assert said.count("\n") == 1 and "hunter2" not in said
    observer("hub", "token", "list", **as_operator(hub))
    hub.query("INSERT INTO hub_migrations VALUES ('9999_later')")
    assert "newer observer" in observer("hub", "serve", code=1, **as_operator(hub)).stderr


def test_without_the_extra_serving_names_it():
    code = "import sys; sys.modules['psycopg'] = None; from observer.__main__ import main; main()"
    result = subprocess.run([sys.executable, "-c", code, "hub", "serve"], capture_output=True, text=True)
    assert result.returncode == 1 and "session-observer[hub]" in result.stderr
