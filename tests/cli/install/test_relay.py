"""The MCP relay, between real clients and a real daemon."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import time

import psutil
from mcp import Client, StdioServerParameters, types

from observer import relay
from observer.memory import client
from tests.support.installed import daemon_pid, eventually, observer
from tests.support.repos import make_repo

COMMAND = [sys.executable, "-m", "observer", "mcp"]
SEARCH = {"jsonrpc": "2.0", "id": 7, "method": "tools/call", "params": {"name": "search", "arguments": {}}}


@contextlib.contextmanager
def running_relay():
    with subprocess.Popen(COMMAND, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

        def ask(message):
            print(message if isinstance(message, str) else json.dumps(message), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        yield process, ask


async def test_old_and_new_clients_get_their_own_projects_memory(tmp_path):
    repo = make_repo(tmp_path / "Zoë's 100% shop")
    observer("remember", "Refunds go through the ledger", cwd=repo)
    versions = set()
    for mode in ("legacy", "auto"):
        server = StdioServerParameters(command=COMMAND[0], args=COMMAND[1:], cwd=repo, env=dict(os.environ))
        async with Client(server, mode=mode) as mcp:
            assert "get_observations" in [tool.name for tool in (await mcp.list_tools()).tools]
            assert "ledger" in (await mcp.call_tool("search", {"query": "refunds"})).content[0].text
            assert (await mcp.call_tool("näh\r\nX: 1", {})).is_error
            versions.add(mcp.protocol_version)
    assert len(versions) == 2


def test_it_outlives_daemons_and_bad_input_and_stays_small(home):
    with running_relay() as (process, ask):
        assert "result" in ask(SEARCH)
        assert ask("{ not json")["error"]["code"] == -32700
        assert ask("[]")["error"]["code"] == -32600

        os.kill(daemon_pid(home), signal.SIGKILL)
        eventually(lambda: not daemon_pid(home))
        assert "result" in ask(SEARCH)
        assert psutil.Process(process.pid).children() == []
        assert psutil.Process(process.pid).memory_info().rss < 15 * 2**20

        observer("stop")
        assert "observer start" in ask(SEARCH)["error"]["message"]
        assert daemon_pid(home) is None
    assert process.returncode == 0


def test_a_hung_daemon_costs_an_error_and_does_not_keep_the_relay_alive(home):
    client.start_daemon(home)
    os.kill(daemon_pid(home), signal.SIGSTOP)
    answer = relay.Relay(str(home.path)).answer(json.dumps(SEARCH).encode(), deadline=time.monotonic())
    assert answer["id"] == 7 and "did not answer" in answer["error"]["message"]
    assert (
        subprocess.run(COMMAND, input=json.dumps(SEARCH).encode(), timeout=relay.ANSWER_WITHIN_SECONDS).returncode == 0
    )


def test_a_client_gets_its_tools_listed_without_waiting_for_a_daemon(home):
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    messages = [{"method": "initialize", "params": hello}, {"method": "tools/list"}]

    def connect(first_id):
        session = relay.Relay(str(home.path))
        lines = (json.dumps({"jsonrpc": "2.0", "id": n, **each}) for n, each in enumerate(messages, first_id))
        return [session.answer(line.encode(), time.monotonic() + 60) for line in lines]

    client.start_daemon(home)
    first = connect(1)
    observer("stop")
    assert connect(11) == [{**answer, "id": answer["id"] + 10} for answer in first]
    assert first[1]["result"]["tools"] and daemon_pid(home) is None


def remembering(number, text):
    return SEARCH | {"id": number, "params": {"name": "remember", "arguments": {"text": text}}}


def test_a_batch_gets_one_answer_and_a_cancelled_request_none(home):
    client.start_daemon(home)
    with running_relay() as (process, ask):
        batch = [SEARCH, {"jsonrpc": "2.0", "method": "notifications/initialized"}, 1, SEARCH | {"id": "7"}]
        assert [(each["id"], "result" in each) for each in ask(batch)] == [(7, True), (None, False), ("7", True)]

        os.kill(daemon_pid(home), signal.SIGSTOP)
        cancel = {"jsonrpc": "2.0", "method": "notifications/cancelled"}
        cancels = [cancel | {"params": {"requestId": number}} for number in (7, 8, 9)]
        # The padding is more than a pipe holds, so the relay has read the rest by the time that it is written.
        for message in (SEARCH, remembering(8, "Kumquats"), cancels, cancel | {"padding": "x" * 2**20}):
            print(json.dumps(message), file=process.stdin, flush=True)
        os.kill(daemon_pid(home), signal.SIGCONT)
        answer = ask(SEARCH | {"id": 9})
        assert answer["id"] == 9 and "Nothing found" in answer["result"]["content"][0]["text"]


async def test_each_workspace_of_cursor_has_its_own_memory(home, user_home):
    shop, blog = make_repo(user_home / "Zoë's 100% shop"), make_repo(user_home / "blog")
    client.start_daemon(home)

    async def remember(text, *roots, named="", cwd=user_home, agent="cursor", **arguments):
        async def list_roots(_):
            return types.ListRootsResult(roots=[types.Root(uri=root.as_uri()) for root in roots])

        command = ["-I", "-S", relay.__file__, str(home.path), agent]
        env = os.environ | {"WORKSPACE_FOLDER_PATHS": str(named)}
        server = StdioServerParameters(command=sys.executable, args=command, cwd=cwd, env=env)
        async with Client(server, mode="legacy", list_roots_callback=list_roots if roots else None) as mcp:
            return await mcp.call_tool("remember", {"text": text, **arguments})

    await remember("By roots", shop, blog, named=blog)
    await remember("By its file", shop, blog, files=[str(blog / "post.md")])
    await remember("By the variable", named=f"{blog},{shop}")
    await remember("Another agent in its terminal", named=blog, cwd=shop, agent="codex")
    assert (await remember("With no folder open")).is_error
    found = client.request(home, "GET", "/api/search", query={"all_projects": True})
    assert {lesson["title"]: lesson["project"] for lesson in found} == {
        **dict.fromkeys(("By roots", "Another agent in its terminal"), str(shop)),
        **dict.fromkeys(("By its file", "By the variable"), str(blog)),
    }
