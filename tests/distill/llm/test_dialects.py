"""What each provider is sent, and how its answers are read: the real SDKs against loopback, with made-up keys."""

import asyncio
import json
import os

import pytest

from observer import Memory
from observer.cli.install import environment
from observer.distill.llm import catalog, dialect
from observer.distill.llm.calls import BadReply, Unavailable
from observer.distill.llm.detect import needed_variables
from observer.records.times import HOUR
from observer.store.config import Config, ModelConfig, save_settings
from tests.support.asking import SCHEMA, YES, ask, eventually, standing
from tests.support.daemons import append, flaky_webhook
from tests.support.model_server import Hang, Refusal, Text

KEY = "made-up-credential"
IN_WORDS = json.dumps(SCHEMA, separators=(",", ":"))


@pytest.fixture
def gate_for(server, open_gate):
    os.environ.update(MY_MODEL=KEY, AWS_EC2_METADATA_DISABLED="true", NO_GCE_CHECK="true")

    def gate_for(name, provider="litellm", **more):
        return open_gate(Config(model=ModelConfig(provider, name, server.url, "MY_MODEL", **more)))

    return gate_for


@pytest.fixture
def story(home, repo, user_home):
    save_settings(home, "search", {"embedding_model": "none"})
    path, data = flaky_webhook("claude-code", repo, user_home)
    append(path, data)
    return path


async def test_vertex_is_asked_in_words_because_its_default_policy_forbids_a_schema(server, gate_for):
    os.environ["ANTHROPIC_VERTEX_PROJECT_ID"] = "made-up"
    assert await ask(gate_for("", "vertex")) == YES
    (request,) = server.requests
    assert request.schema is None and "tools" not in request.body and IN_WORDS in request.system


async def test_deepseek_is_asked_for_an_object_and_shown_the_schema(server, gate_for):
    assert await ask(gate_for("deepseek/deepseek-chat")) == YES
    (request,) = server.requests
    assert request.body["response_format"] == {"type": "json_object"} and IN_WORDS in request.system


async def test_openai_gets_a_strict_schema_and_low_effort(server, gate_for):
    assert await ask(gate_for("openai/gpt-6-luna")) == YES
    (request,) = server.requests
    assert request.body["response_format"]["json_schema"]["strict"] is True
    assert request.body["reasoning_effort"] == "low" and IN_WORDS not in request.system


async def test_an_azure_deployment_with_its_own_name_gets_the_newer_limit(server, gate_for):
    assert await ask(gate_for("azure/team-small")) == YES
    (request,) = server.requests
    assert "max_tokens" not in request.body and request.body["max_completion_tokens"] > 0
    assert request.schema == SCHEMA


@pytest.mark.parametrize(
    ("name", "url", "output"),
    [
        ("vertex_ai/claude-haiku-5-5", "", "TEXT"),
        ("vertex_ai/gemini-3.1-flash-lite", "", "SCHEMA"),
        ("openai/deepseek-chat", "https://api.deepseek.com/v1", "OBJECT"),
        ("openai/not-listed-yet", "", "SCHEMA"),
        ("openai/not-listed-yet", "https://gateway.example.com/v1", "TEXT"),
    ],
)
def test_the_way_of_asking_follows_who_serves_the_model(name, url, output):
    assert dialect.output(ModelConfig("litellm", name, url)).name == output


@pytest.mark.parametrize(
    ("name", "effort"),
    [
        ("o4-mini", "low"),
        ("gemini/gemini-3.1-flash-lite", "low"),
        ("groq/openai/gpt-oss-120b", "low"),
        ("anthropic/claude-haiku-5-5", "low"),
        ("anthropic/claude-haiku-4-5", None),  # it would switch thinking on
        ("openai/gpt-4.1-mini", None),
    ],
)
def test_models_that_think_unasked_are_told_to_think_little(name, effort):
    assert dialect.effort(ModelConfig("litellm", name)) == effort


@pytest.mark.parametrize("name", ["ollama_chat/small", "ollama/small"])
async def test_ollama_gets_room_for_the_request_and_may_not_cut_it(name, server, open_gate):
    os.environ["OLLAMA_API_BASE"] = server.url
    assert await ask(open_gate(Config(model=ModelConfig("litellm", name))), "Say yes, please. " * 4000) == YES
    (request,) = (request for request in server.requests if request.path == "/api/chat")
    options = request.body["options"]
    assert options["num_ctx"] > request.tokens + options["num_predict"]
    assert (request.body["truncate"], request.body["think"], request.schema) == (False, False, SCHEMA)


@pytest.mark.parametrize(
    ("provider", "name", "url", "local"),
    [
        ("litellm", "ollama_chat/qwen3:8b", "", True),
        ("litellm", "ollama/cloudy", "", True),
        ("litellm", "ollama_chat/qwen3:8b", "http://box.example.com:11434", False),
        ("litellm", "ollama_chat/glm-4.6:cloud", "", False),
        ("litellm", "openai/gpt-oss:120b-cloud", "http://localhost:11434/v1", False),
        ("anthropic", "glm-4.6:Cloud", "http://localhost:11434", False),
    ],
)
def test_which_ollama_models_are_local(provider, name, url, local):
    assert catalog.is_local(ModelConfig(provider, name, url)) is local


def test_ollama_is_not_local_where_the_environment_points_elsewhere():
    os.environ["OLLAMA_API_BASE"] = "http://box.example.com:11434"
    assert not catalog.is_local(ModelConfig("litellm", "ollama_chat/qwen3:8b"))


async def test_a_count_that_fills_a_context_exactly_means_the_request_was_cut(server, gate_for):
    gate, text = gate_for("openai/local"), "请说是。" * 2000
    server.script(Text(json.dumps(YES), usage={"prompt_tokens": 4096}))
    with pytest.raises(BadReply, match="read only 4096 tokens"):
        await ask(gate, text)
    assert await ask(gate, text) == YES


@pytest.mark.parametrize(
    "answer",
    [Text('{"lessons": []}', usage={"prompt_tokens": 500}), Refusal(400, "Output blocked by content filtering policy")],
    ids=["cut", "filtered"],
)
async def test_a_cut_or_filtered_request_is_parked_and_changes_nothing(answer, server, home, repo, story, monkeypatch):
    monkeypatch.setattr("observer.distill.model_stage.RETRY_SECONDS", ())
    server.default = answer
    save_settings(home, "model", server.settings("litellm"))
    async with Memory(home) as memory:
        unasked = (await memory.ingest([story]))["unasked"]
        before = await memory.search("", project=repo)
        result = await memory.ask_model(unasked)
        assert result["parked"] and not result["queued"]
        assert before and await memory.search("", project=repo) == before


@pytest.mark.parametrize(
    ("name", "provider", "status", "said"),
    [
        ("", "anthropic", 400, "Output blocked by content filtering policy"),
        ("deepseek/deepseek-chat", "litellm", 400, "Content Exists Risk"),
        ("openrouter/maker/unlisted", "litellm", 403, 'This model requires moderation. Your input was flagged for "x"'),
    ],
)
async def test_a_filter_refuses_one_request_and_not_the_next(name, provider, status, said, server, gate_for, db):
    gate = gate_for(name, provider)
    server.script(Refusal(status, said))
    with pytest.raises(BadReply):
        await ask(gate)
    assert await standing(db) == {}
    assert await ask(gate) == YES


async def test_what_openrouter_says_it_charged_counts_against_the_budget(server, gate_for):
    server.default = Text(json.dumps(YES), usage={"cost": 0.2, "prompt_tokens": 100, "completion_tokens": 6000})
    gate = gate_for("openrouter/maker/unlisted", daily_budget_usd=0.5)
    assert [await ask(gate), await ask(gate)] == [YES, YES]
    with pytest.raises(Unavailable, match="budget"):
        await ask(gate)
    assert (await gate.spend_today()).cost_usd == pytest.approx(0.4)


@pytest.mark.parametrize(
    ("name", "variables"),
    [
        ("claude-haiku-5-5", {"ANTHROPIC_API_KEY": KEY}),
        ("gemini/gemini-3.1-flash-lite", {"GOOGLE_API_KEY": KEY}),
        ("azure/team-small", {"AZURE_OPENAI_API_KEY": KEY}),
        (
            "bedrock/global.anthropic.claude-haiku-5-5",
            {"AWS_ACCESS_KEY_ID": KEY, "AWS_SECRET_ACCESS_KEY": "made-up", "AWS_REGION_NAME": "us-east-1"},
        ),
    ],
)
async def test_the_daemon_is_given_the_credentials_that_litellm_uses(name, variables, server, home, open_gate):
    model = ModelConfig("litellm", name, server.url)
    environment.save_variables(home, model, variables | {"MISTRAL_API_KEY": "other"}, former=ModelConfig())
    assert environment.load_variables(home) == variables
    os.environ.update(variables, AWS_EC2_METADATA_DISABLED="true", NO_GCE_CHECK="true")
    server.default = Refusal(429)
    with pytest.raises(Unavailable, match="limiting"):
        await ask(open_gate(Config(model=model)))
    assert KEY in str(server.requests[0].headers) + server.requests[0].path


def test_the_daemon_is_given_what_litellm_needs_for_vertex():
    variables = dict.fromkeys(("GOOGLE_APPLICATION_CREDENTIALS", "VERTEXAI_PROJECT", "VERTEXAI_LOCATION"), "made-up")
    model = ModelConfig("litellm", "vertex_ai/gemini-3.1-flash-lite")
    assert set(needed_variables(model, variables | {"OPENAI_API_KEY": KEY})) == set(variables)


async def test_a_fault_is_listed_while_work_waits_and_no_longer(server, home, repo, story):
    server.default = Refusal(401)
    save_settings(home, "model", server.settings())
    async with Memory(home) as memory:
        assert (await memory.ask_model((await memory.ingest([story]))["unasked"]))["problems"]
    async with Memory(home) as memory:
        assert (await memory.ask_model([]))["problems"]
        await memory.corrections.forget(await memory.scope(repo), [], project=True)
        assert (await memory.ask_model([]))["problems"] == []


async def test_a_call_that_hangs_is_shown_after_a_minute(server, open_gate, clock):
    server.script(Hang())
    gate = open_gate(server.config())
    asking = asyncio.create_task(ask(gate))
    await eventually(lambda: server.requests)
    assert gate.delays() == []
    clock.now += 61
    assert "has not answered for 61 s" in str(gate.delays()[0])
    asking.cancel()
    await asyncio.wait([asking])
    clock.now += HOUR
    assert gate.delays() == []
