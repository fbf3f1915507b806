"""The real SDKs and the real `claude` command, against loopback and with made-up credentials."""

import os
import time

import pytest

from observer.distill.llm.calls import BadReply, Unavailable
from observer.records.times import DAY, HOUR
from observer.store.config import Config, ModelConfig
from tests.support import CHECKOUT, fake_claude
from tests.support.asking import SCHEMA, YES, ask, standing
from tests.support.model_server import Refusal, Text

KEY = "made-up-credential"


@pytest.mark.parametrize("provider", ["anthropic", "litellm"])
async def test_an_sdk_answers_and_recovers_from_every_fault(provider, server, open_gate, db, clock):
    os.environ["MY_MODEL"] = KEY
    gate = open_gate(server.config(provider, api_key_env="MY_MODEL"))
    assert await ask(gate) == YES
    (request,) = server.requests
    assert request.schema == SCHEMA and request.system.startswith("Be brief.") and "tools" not in request.body
    assert KEY in request.headers.get("x-api-key", request.headers.get("authorization"))
    spent = await gate.spend_today()
    assert (spent.calls, spent.input_tokens) == (1, request.tokens)

    faults = {401: "no working login", 403: "no working login", 429: "limiting", 529: "not answer", 404: "set up"}
    for status, words in faults.items():
        server.script(Refusal(status, f"the key {KEY} is refused", retry_after=900))
        with pytest.raises(Unavailable, match=words):
            await ask(gate)
        assert KEY not in (await standing(db))["model:provider"]
        assert gate.opens_at == clock.now + 900
        clock.now += 900
    assert len(server.requests) == 1 + len(faults), "the SDK must not retry by itself"

    for unusable in (Text('{"word": "ye', cut_off=True), Refusal(400, "prompt is too long")):
        server.script(unusable)
        with pytest.raises(BadReply):
            await ask(gate)
    assert await ask(gate) == YES
    assert await standing(db) == {}

    server.__exit__()
    spent = await gate.spend_today()
    with pytest.raises(Unavailable, match="does not answer"):
        await ask(gate)
    assert (await gate.spend_today()).calls == spent.calls


@pytest.mark.parametrize(
    ("provider", "path"),
    [
        ("vertex", "/projects/made-up/locations/global/publishers/anthropic/models/claude-haiku-5-5:rawPredict"),
        ("bedrock", "/model/global.anthropic.claude-haiku-5-5/invoke"),
    ],
)
async def test_a_cloud_gets_the_default_model_with_a_static_token(provider, path, server, open_gate):
    os.environ.update(MY_MODEL=KEY, ANTHROPIC_VERTEX_PROJECT_ID="made-up", AWS_REGION="us-east-1")
    os.environ.update(AWS_EC2_METADATA_DISABLED="true", NO_GCE_CHECK="true")
    gate = open_gate(server.config(provider, api_key_env="MY_MODEL"))
    assert await ask(gate) == YES
    (request,) = server.requests
    assert (request.path, request.headers["authorization"]) == (path, f"Bearer {KEY}")
    assert request.body["output_config"]["effort"] == "low"
    assert (await gate.spend_today()).cost_usd > 0


async def test_a_key_in_a_dotenv_file_is_not_used(server, open_gate, home, user_home, monkeypatch):
    for folder in (user_home, home.path):
        (folder / ".env").write_text(f"MY_MODEL={KEY}\n")
    monkeypatch.chdir(user_home)
    with pytest.raises(Unavailable, match="is not set"):
        await ask(open_gate(server.config("litellm", api_key_env="MY_MODEL")))
    assert server.requests == []


async def test_the_command_runs_without_tools_hooks_session_or_a_stray_key(server, open_gate, home):
    fake_claude.install()
    os.environ["ANTHROPIC_API_KEY"] = KEY
    assert await ask(open_gate(server.config("claude-cli"))) == YES
    run = server.requests[0].body
    assert {"--safe-mode", "--no-session-persistence"} <= set(run["argv"])
    assert run["argv"][run["argv"].index("--tools") + 1] == ""
    assert "ANTHROPIC_API_KEY" not in run["environ"]
    assert run["cwd"] == str(home.path / "worker" / "claude-code") and os.listdir(run["cwd"]) == [".git"]


@pytest.mark.parametrize("is_error", [True, False])
async def test_not_logged_in_is_no_reply(is_error, server, open_gate, db):
    fake_claude.install(f"emit(type='result', is_error={is_error}, result='Not logged in')", forward=False)
    with pytest.raises(Unavailable):
        await ask(open_gate(server.config("claude-cli")))
    assert "Run `claude` and log in" in (await standing(db))["model:provider"]


async def test_a_missing_command_is_reported(open_gate, user_home):
    os.environ["PATH"] = str(user_home)
    with pytest.raises(Unavailable, match="not on the daemon's PATH"):
        await ask(open_gate(Config(model=ModelConfig(provider="claude-cli"))))


async def test_a_limit_warning_pauses_calls_until_the_reset_even_over_a_restart(server, open_gate, db, clock):
    limit = {"status": "allowed_warning", "resetsAt": time.time() + 3 * HOUR}
    fake_claude.install(f"emit(type='rate_limit_event', rate_limit_info={limit})")
    assert await ask(open_gate(server.config("claude-cli"))) == YES
    fake_claude.install()
    clock.now += 2 * HOUR
    restarted = open_gate(server.config("claude-cli"))
    with pytest.raises(Unavailable, match="near its limit"):
        await ask(restarted)
    assert len(server.requests) == 1
    clock.now += DAY
    assert await ask(restarted) == YES
    assert await standing(db) == {}


@pytest.mark.full
async def test_the_real_command_answers_and_leaves_no_session(server, open_gate, user_home, clock):
    clients = CHECKOUT / ".cache" / "clients" / "node_modules" / ".bin"
    assert (clients / "claude").exists(), "run scripts/setup --all"
    os.environ.update(PATH=f"{clients}:{os.environ['PATH']}", MY_MODEL=KEY, CLAUDE_CODE_TMPDIR=str(user_home))
    gate = open_gate(server.config("claude-cli", api_key_env="MY_MODEL"))
    assert await ask(gate) == YES
    assert {tool["name"] for tool in server.requests[0].body["tools"]} <= {
        "StructuredOutput",
        "DeferredToolPlaceholder",
    }
    assert "<observer-request>" in server.requests[0].user
    assert (await gate.spend_today()).input_tokens > 0
    assert not list(user_home.glob(".claude/projects/**/*.jsonl"))
    server.default = {"not": "the schema"}
    with pytest.raises(BadReply):
        await ask(gate)
    assert len(server.requests) <= 5
    for status, words in ((401, "log in"), (429, "limit"), (529, "does not answer")):
        server.default = Refusal(status)
        with pytest.raises(Unavailable, match=words):
            await ask(gate)
        clock.now += DAY
    with pytest.raises(Unavailable, match="log in"):
        await ask(open_gate(server.config("claude-cli")))
