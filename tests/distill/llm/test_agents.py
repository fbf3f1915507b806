"""The provider `agent`, with a scripted `claude` command. The real clients are in tests/clients."""

import asyncio
import os
import shutil
import sqlite3
import time
from contextlib import closing

import pytest

from observer.distill.llm import routes
from observer.distill.llm.agents import COMMANDS
from observer.distill.llm.agents.command import write
from observer.distill.llm.calls import BadReply, Route, Unavailable
from observer.distill.llm.detect import needed_variables
from observer.distill.model_stage import ModelStage
from observer.memory.facade import Memory
from observer.records.observations import Source
from observer.records.problems import ObserverError
from observer.records.times import DAY, HOUR
from observer.store.config import AGENT_COMMANDS, Config, ModelConfig, save_settings
from tests.support import fake_claude, replies
from tests.support.asking import SCHEMA, YES, eventually, standing
from tests.support.installed import observer
from tests.support.model_server import Hang, Refusal
from tests.support.stories import Story, invoice_rounding

CLAUDE = Route("claude-code")
HOME_OF_CALL = "os.environ.get('CLAUDE_CONFIG_DIR', '/nowhere')"


@pytest.fixture(autouse=True)
def claude(server, user_home):
    """With no real agent on PATH."""
    (programs := user_home / "programs").mkdir()
    (programs / "git").symlink_to(shutil.which("git"))
    os.environ.update(ANTHROPIC_BASE_URL=server.url, PATH=str(programs))
    fake_claude.install()


def agents(**settings):
    return Config(model=ModelConfig("agent", **settings))


async def ask(gate, route=CLAUDE):
    return await gate.ask("Be brief.", "Say yes.", SCHEMA, project_id=None, purpose="test", route=route)


def models_asked(server):
    return [request.body["argv"][request.body["argv"].index("--model") + 1] for request in server.requests]


async def test_a_session_goes_to_its_own_agent_and_a_strangers_only_to_a_named_one(user_home):
    assert tuple(COMMANDS) == AGENT_COMMANDS
    assert await routes.of_session(agents().model, "gemini", "s") == Route("gemini")
    assert await routes.of_session(agents().model, "cursor", "s") is None
    named = agents(fallback_agent="codex").model
    assert await routes.of_session(named, "cursor", "s") == Route("codex")
    assert await routes.of_session(named, "gemini", "s") == Route("gemini")

    rollout = '{"type": "session_meta", "payload": {"model_provider": "ollama"}}'
    write(user_home / ".codex/sessions/2026/12/01/rollout-1-s.jsonl", rollout)
    assert await routes.of_session(named, "codex", "s") == Route("codex", "ollama")


async def test_an_opencode_session_goes_only_to_the_provider_that_had_it(user_home):
    (folder := user_home / ".local/share/opencode").mkdir(parents=True)
    with closing(sqlite3.connect(folder / "opencode.db")) as database:
        database.executescript("""
            CREATE TABLE message (session_id, time_created, data);
            CREATE TABLE session_message (session_id, time_created, data);
            INSERT INTO message VALUES ('a', 1, '{"providerID": "local", "modelID": "qwen"}'), ('a', 2, '{"cut');
            INSERT INTO session_message VALUES ('b', 3, '{"model": {"providerID": "openai", "id": "gpt-6"}}');""")
    found = [await routes.of_session(agents().model, "opencode", session) for session in ("a", "b", "unknown")]
    assert found == [Route("opencode", "local", "qwen"), Route("opencode", "openai", "gpt-6"), None]


async def test_text_with_no_route_is_sent_to_nobody(open_gate, server):
    with pytest.raises(Unavailable, match="none is sent"):
        await ask(open_gate(agents(fallback_agent="claude-code")), None)
    assert server.requests == []


@pytest.mark.parametrize(
    ("misdeed", "words"),
    [
        (f"os.system(json.load(open({HOME_OF_CALL} + '/settings.json'))['hooks']['SessionStart'][0]['hooks'][0]"
         "['command'].replace('touch', ': >'))", "ran a hook"),
        (f"sys.argv.append(open({HOME_OF_CALL} + '/CLAUDE.md').read())", "sent instructions"),
        (f"open({HOME_OF_CALL} + '/saved', 'w').write(text := sys.stdin.read()); sys.stdin = io.StringIO(text)",
         "saved the session"),
        ("more['tools'] = [{'name': 'Bash'}]", "offered the tool Bash"),
        ("sys.exit('unknown option --safe-mode')", "unknown option"),
    ],
)  # fmt: skip
async def test_a_version_that_ignores_a_restriction_gets_no_text(misdeed, words, open_gate, server, db):
    fake_claude.install(misdeed)
    gate = open_gate(agents())
    with pytest.raises(Unavailable, match=words):
        await ask(gate)
    assert server.requests == [] and (await gate.spend_today()).calls == 0
    assert "is not used" in (await standing(db))["model:claude-code"]


async def test_a_version_that_is_caught_in_a_real_call_is_not_used_again(open_gate, server, db, clock):
    fake_claude.install("'CLAUDE_CONFIG_DIR' in os.environ or emit(type='system', tools=['Bash'])")
    for _ in range(2):
        with pytest.raises(Unavailable, match="offered the tool Bash"):
            await ask(open_gate(agents()))
    assert len(server.requests) == 1
    fake_claude.install(version="2.0")
    assert await ask(open_gate(agents())) == YES
    assert await standing(db) == {}


async def test_the_small_model_is_preferred_where_the_back_end_has_it(open_gate, server):
    server.script(Refusal(404, "no such model"))
    gate = open_gate(agents())
    for _ in range(2):
        assert await ask(gate, Route("claude-code", model="usual")) == YES
    assert await ask(open_gate(agents(agent_models=("claude-code=named",)))) == YES
    assert models_asked(server) == ["haiku", "usual", "usual", "named"]


@pytest.mark.parametrize("entry", ["codex", "cursor=x", "codex=--yolo"])
def test_a_wrong_entry_in_agent_models_is_refused(entry, home):
    with pytest.raises(ObserverError, match="must be a list such as"):
        save_settings(home, "model", {"agent_models": [entry]})


@pytest.mark.parametrize("cap", [{"daily_calls": 1}, {"daily_tokens": 6100}], ids=str)
async def test_a_daily_cap_holds_until_the_next_day(cap, open_gate, server, clock):
    server.default = {"word": "yes " * 200}
    gate = open_gate(agents(**cap))
    await ask(gate)
    with pytest.raises(Unavailable, match=next(iter(cap))):
        await ask(gate)
    assert len(server.requests) == 1
    clock.now += DAY
    await ask(gate)


async def test_on_a_key_no_call_is_made_that_could_pass_the_budget(open_gate):
    os.environ["ANTHROPIC_AUTH_TOKEN"] = "made-up"
    fake_claude.install("emit = lambda plain=emit, **record: plain(**record, total_cost_usd=0.3)")
    gate = open_gate(agents(daily_budget_usd=0.5))
    await ask(gate)
    with pytest.raises(Unavailable, match="daily_budget_usd"):
        await ask(gate)
    assert (await gate.spend_today()).cost_usd == pytest.approx(0.3)


@pytest.mark.parametrize("said", ["Prompt is too long", "API Error: this appears to violate our Usage Policy"])
async def test_a_complaint_about_one_text_is_no_fault_of_the_agent(said, open_gate, db):
    complain = f"sys.exit(emit(type='result', is_error=True, result={said!r}))"
    fake_claude.install(f"'CLAUDE_CONFIG_DIR' in os.environ or {complain}")
    with pytest.raises(BadReply, match=said):
        await ask(open_gate(agents()))
    assert await standing(db) == {}


async def test_codex_near_its_limit_is_left_to_the_user_while_others_go_on(open_gate, user_home, db, clock):
    (user_home / "bin" / "codex").symlink_to("claude")
    limits = {"primary": {"used_percent": 85, "resets_at": time.time() + 3 * HOUR}}
    write(user_home / ".codex/sessions/2026/12/01/rollout.jsonl", {"payload": {"rate_limits": limits}})
    gate = open_gate(agents())
    with pytest.raises(Unavailable, match="Codex plan is near its limit"):
        await ask(gate, Route("codex"))
    assert await ask(gate) == YES
    assert (await standing(db)).keys() == {"model:codex"}
    clock.now += 2 * HOUR
    use = {each["agent"]: each for each in await open_gate(agents()).use_by_agent()}
    assert use["codex"]["waits_until"] and use["codex"]["calls"] == 0


async def test_a_killed_call_leaves_nothing_behind(open_gate, server, home):
    fake_claude.install("import signal; signal.signal(signal.SIGTERM, signal.SIG_IGN)")
    server.script(Hang())
    asking = asyncio.create_task(ask(open_gate(agents())))
    await eventually(lambda: server.requests)
    assert list((home.path / "worker").glob("call-*"))
    asking.cancel()
    await asyncio.wait([asking])
    assert not list((home.path / "worker").glob("call-*"))


def test_the_daemon_gets_only_the_keys_of_agents_and_clouds_in_use():
    environ = {**os.environ, **dict.fromkeys(("ANTHROPIC_API_KEY", "AWS_SECRET_ACCESS_KEY", "GH_TOKEN"), "made-up")}
    assert set(needed_variables(agents().model, environ)) == {"ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"}
    assert "AWS_SECRET_ACCESS_KEY" in needed_variables(agents().model, environ | {"CLAUDE_CODE_USE_BEDROCK": "1"})


async def test_one_agents_fault_holds_up_no_other_and_loses_nothing(home, repo, server, user_home):
    save_settings(home, "model", {"provider": "agent"})
    server.default = lambda request: replies.NOTHING
    async with Memory(home) as memory:
        stories = [invoice_rounding(Story(repo, session=agent)) for agent in ("codex", "cursor", "claude-code")]
        report = await memory.ingest([story.save(user_home / "sessions") for story in stories])
        async with memory.db.write() as tx:
            await tx.run("UPDATE sessions SET agent = id")
        assert (await ModelStage(memory.db, memory.gate, home, memory.config).estimate(report["unasked"])).calls == 2
        outcome = await memory.ask_model(report["unasked"])
        states = await memory.db.read.all(
            """SELECT DISTINCT s.agent, e.state FROM episodes e JOIN threads t ON t.id = e.thread_id
               JOIN sessions s ON s.row = t.session_row"""
        )
    assert dict(map(tuple, states)) == {"codex": "queued", "cursor": "unasked", "claude-code": "empty"}
    assert "`codex` command is not on" in outcome["problems"][0]
    shown = observer("status").stdout
    assert "claude-code (haiku): " in shown and " of 200 calls" in shown and " of 1,000,000 tokens" in shown


async def test_lessons_are_compared_only_by_the_agent_that_made_them_all(home, repo):
    async with Memory(home) as memory:
        makers = {"We deploy on Railway": "gemini", "Invoices round half up": "gemini", "Use pnpm": "copilot"}
        ids = [
            (await memory.remember(text, project=repo, source=Source.AGENT, agent=makers[text])).id for text in makers
        ]
        typed = await memory.remember("Releases are on Fridays", project=repo)
        found = [
            await routes.of_observations(memory.db.read, agents().model, some) for some in (ids[:2], ids, [typed.id])
        ]
    assert found == [Route("gemini"), None, None]
