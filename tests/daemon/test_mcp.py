"""The official MCP client, through `observer mcp`."""

import json
import os
import re
import sys
from contextlib import asynccontextmanager

import pytest
from mcp import Client, StdioServerParameters

from observer.store.config import save_settings
from tests.support.daemons import append, flaky_webhook
from tests.support.installed import observer
from tests.support.repos import make_repo


@asynccontextmanager
async def connected(folder):
    server = StdioServerParameters(
        command=sys.executable, args=["-m", "observer", "mcp"], env=dict(os.environ), cwd=folder
    )
    async with Client(server) as client:

        async def call(tool, fails=False, **arguments):
            result = await client.call_tool(tool, arguments)
            assert bool(result.is_error) == fails, result.content[0].text
            return result.content[0].text

        call.client = client
        yield call


@pytest.fixture
def monday(daemon, repo, user_home):
    path, data = flaky_webhook("claude-code", repo, user_home)
    append(path, data)
    observer("ingest", path)
    daemon.start()


async def test_search_then_timeline_then_records_each_within_its_size(monday, repo):
    async with connected(repo) as call:
        tools = (await call.client.list_tools()).tools
        definitions = [tool.model_dump(by_alias=True, exclude_none=True) for tool in tools]
        assert len(json.dumps(definitions)) / 4 <= 750

        rows = re.findall(r"^#\d+ .*", await call("search", query="why is the webhook test flaky?"), re.MULTILINE)
        assert len(rows) == 3 and all(len(row) / 4 <= 30 for row in rows)
        (fix,) = [int(row[1:].split()[0]) for row in rows if " bugfix " in row]
        assert (await call("timeline", anchor=fix)).count(" dead-end ") == 2
        record = await call("get_observations", ids=[fix])
        assert all(word in record.lower() for word in ("connection", "retry", "timeout"))
        assert len(record) / 4 <= 260
        assert "Related: #" in record
        assert f"#{fix} " in await call("why", at="tests/")
        assert "claude --resume" in await call("find_sessions", query="webhook")


async def test_claude_mems_parameters_are_understood(monday, repo):
    async with connected(repo) as call:
        found = await call(
            "search", type="observations", obs_type="dead-end", project="shop", platformSource="claude",
            dateStart="2026-12-01", orderBy="date_asc", limit="1", offset=1, unheard_of=True,
        )  # fmt: skip
        assert re.findall(r"^#\d+ \S+ (\S+)", found, re.MULTILINE) == ["dead-end"] and "timeout" in found
        assert "Resume" in await call("search", type="sessions")
        assert "dead-end" not in await call(
            "timeline", query="shared connection fixture", depth_before=0, depth_after=0
        )
        assert "Only the nearest" in await call(
            "search", query="connection between kubernetes ingress and certificate renewal"
        )
        assert "no sessions" in (await call("search", dateEnd="2020-01-01")).lower()
        assert "someday" in await call("search", dateStart="someday", fails=True)


async def test_a_folder_of_the_same_name_sees_nothing_not_even_by_id(monday, home, repo, user_home):
    empty = user_home / "empty" / "shop"
    empty.mkdir(parents=True)
    for folder in (make_repo(user_home / "other" / "shop"), empty):
        async with connected(folder) as call:
            answers = [
                await call("search", query="webhook"),
                await call("search", query="webhook", project=str(repo)),
                await call("search", project="*"),
                await call("timeline", anchor=1, fails=True),
                await call("timeline", query="webhook"),
                await call("get_observations", ids=[1, 2, 3]),
                await call("find_sessions"),
                await call("invalidate", id=1, reason="wrong", fails=True),
            ]
        assert not re.search("webhook|connection|retry", " ".join(answers), re.IGNORECASE)
    save_settings(home, "recall", {"cross_project": True})
    observer("status")
    async with connected(empty) as call:
        assert "bugfix" in await call("search", query="webhook", project=str(repo))


async def test_an_agent_confirms_or_corrects_a_stale_lesson_in_one_call(daemon, repo):
    (repo / "ledger.py").write_text("ledger_lock.acquire(timeout=5)\n")
    observer("remember", "Never wait long", "--file", repo / "ledger.py:1", "--project", repo)
    daemon.start()
    async with connected(repo) as call:
        for text in ("Take the lock first", "Wait five seconds"):
            await call("remember", text=text, files=["ledger.py:1"])
        (repo / "ledger.py").write_text("ledger_lock.acquire(timeout=9)\n")
        told = await call("get_observations", ids=[1, 2])
        assert "confirms=2" in told and "confirms=1" not in told

        await call("remember", confirms=2)
        await call("remember", text="Wait nine seconds", supersedes=3)
        assert "Only the user" in await call("remember", fails=True, confirms=1)
        rows = re.findall(r"^#(\d) .*?(\[stale\])? [A-Z]", await call("search"), re.MULTILINE)
        assert rows == [("4", ""), ("2", ""), ("1", "[stale]")]


async def test_an_agent_remembers_and_invalidates(daemon, repo):
    async with connected(repo) as call:  # the relay starts the daemon
        tried = [{"what": "A bigger pool", "outcome": "still deadlocks"}]
        kept = await call("remember", text="Take the ledger lock first", why="Deadlock", type="decision", tried=tried)
        number = int(re.search(r"#(\d+)", kept)[1])
        assert "A bigger pool" in await call("get_observations", ids=[number])
        assert "[invalid]" in await call("invalidate", id=number, reason="The lock is gone")
        nothing = await call("search", query="ledger lock")
        assert "Nothing found" in nothing and "find_sessions" in nothing
