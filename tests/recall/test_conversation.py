"""From a session hit to the turns around it, and on to another agent."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from observer import Memory
from observer.daemon.tools import Tools
from observer.records.problems import NotFoundError, UsageError
from observer.records.tokens import count_tokens
from observer.store.config import save_settings
from tests.support.repos import make_repo
from tests.support.stories import Story
from tests.support.upkept import ingest

REASON = "We keep the ledger in Postgres because SQLite cannot lock a single row."


@pytest.fixture
async def memory(home, repo):
    save_settings(home, "search", {"embedding_model": "none"})
    story = Story(repo, session="4f2a91c0-aaaa")
    for turn in range(30):
        story.user(f"Question number {turn} about the shop?").run("ls", "shop")
        story.answer("Some opening words. " * 40 + REASON if turn == 12 else f"Answer number {turn}. " + "Fine. " * 50)
    async with Memory(home) as opened:
        await ingest(opened, story, Story(repo, session="4f2a0000-bbbb").user("Say hello to the team").answer("Hello."))
        yield opened


async def test_a_hit_shows_its_passage_and_leads_to_the_turns_around_it(memory, repo):
    tools = Tools(memory, str(repo), "codex")
    hit = await tools.call("find_sessions", {"query": "why postgres for the ledger"})
    place = re.search(rf"Matched at=(\d+): …?[^\n]*{REASON}", hit)[1]
    turns = await tools.call("find_sessions", {"id": "4f2a9", "at": place, "tokens": 600})
    assert re.search(rf"\[{place}\] Agent: .*{REASON}", turns) and count_tokens(turns) <= 600
    assert "User: Question number 12" in turns and "number 13" in turns and "number 20" not in turns
    later = re.search(r"Later: at=(\d+)", turns)[1]
    assert f"[{later}] " not in turns
    assert f"[{later}] " in await tools.call("find_sessions", {"id": "4f2a9", "at": later})
    assert "Question number 0" in await tools.call("find_sessions", {"id": "4f2a9", "at": 0})


async def test_a_session_is_found_by_the_start_of_its_id_and_only_in_its_project(memory, repo, tmp_path):
    assert [session.id for session in await memory.sessions("4f2a9", project=repo)] == ["4f2a91c0-aaaa"]
    with pytest.raises(UsageError, match="4f2a0000-bbbb, 4f2a91c0-aaaa"):
        await memory.conversations.session(await memory.scope(repo), "4f2a")
    with pytest.raises(NotFoundError):
        await memory.conversations.session(await memory.scope(tmp_path), "4f2a9")


async def test_the_resume_command_follows_a_relink(memory, repo):
    moved = repo.rename(repo.with_name("moved"))
    await memory.projects.link(str(repo), str(moved), moved=True)
    (session,) = await memory.sessions("4f2a9", project=moved)
    assert session.resume == f"cd {moved} && claude --resume 4f2a91c0-aaaa"


async def test_a_session_that_changed_folder_resumes_where_its_user_was(memory, repo, tmp_path):
    visited, moved_to = (make_repo(tmp_path / name, {"src/a.py": "1"}) for name in ("visited", "moved-to"))
    story = Story(repo, session="wanderer").user("Look around")
    for folder in (repo / "shop", visited / "src"):
        story.cwd = str(folder)
        story.run("make", "ok")
    story.cwd = str(moved_to)
    await ingest(memory, story.user("Now this one").answer("Done."))

    for asked_from, folder in ((repo, repo), (visited, repo), (moved_to, moved_to)):
        (session,) = await memory.sessions(project=asked_from, session="wanderer")
        assert session.resume == f"cd {folder} && claude --resume wanderer"


async def test_handoff_starts_the_agent_with_it(memory, repo, tmp_path):
    (program := tmp_path / "gemini").write_text('#!/bin/sh\nprintf "%s|" "$@"\n')
    program.chmod(0o755)
    environment = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}", "OBSERVER_HOME": str(memory.home.path)}
    command = [Path(sys.executable).with_name("observer"), "handoff", "--to", "gemini"]
    given = subprocess.run(command, cwd=repo, env=environment, capture_output=True, text=True, check=True).stdout
    option, prompt, _ = given.split("|")
    assert option == "--prompt-interactive" and "Latest request: Question number 29" in prompt

    assert "Hand-over" not in (await memory.context(prompt, project=repo)).text
    await ingest(memory, Story(repo, session="next", at="2026-03-03T09:00:00Z").user(prompt).edit("a.py", "a", "b"))
    scope = await memory.scope(repo)
    again = await memory.conversations.handover(scope, await memory.conversations.session(scope))
    assert again.session.id == "next" and "Latest request: Question number 29" in again.text


async def test_the_budget_holds_in_a_script_where_a_character_is_a_token(memory, repo):
    story = Story(repo, session="77aa")
    for number in range(20):
        story.user(f"第{number}個問題：" + "帳本為什麼要加鎖" * 5).answer("因為兩個程序會同時寫入同一列。" * 20)
    await ingest(memory, story)
    turns = await Tools(memory, str(repo), "codex").call("find_sessions", {"id": "77aa", "at": 9, "tokens": 600})
    assert 200 < sum(not character.isascii() for character in turns) <= 600
