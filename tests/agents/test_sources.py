"""Transcripts that are easy to miss: in other places, compressed, or in other tables."""

import json
import os
import re
import sqlite3
from contextlib import closing

import pytest

from observer import Memory
from observer.agents import AGENTS
from observer.capture.batches import files_below
from observer.capture.intake import Arrival, take_in
from observer.capture.lines import zstd
from observer.memory.tailer import CANARY_FOLDER, SILENT_TURNS
from observer.records.events import Kind, Outcome
from observer.store.config import save_settings
from tests.support import RECORDED_REPO
from tests.support.formats.prompts import PROMPTS
from tests.support.installed import eventually, observer
from tests.support.stories import Story, invoice_rounding
from tests.support.tailing import record
from tests.support.transcripts import Follower, jsonl

NOW = 1_798_190_000_000


def compress(home):
    (path,) = home.glob(".codex/**/rollout-*")
    path.with_suffix(".jsonl.zst").write_bytes(zstd.compress(path.read_bytes()))
    path.unlink()


def link(home):
    (folder,) = home.glob(".claude/projects/*")
    folder.symlink_to(folder.rename(home / "dotfiles"))


def sandbox(home):
    (home / ".cache").mkdir(exist_ok=True)
    (home / ".gemini").rename(home / ".cache/.gemini")


def choose_database(home):
    os.environ["OPENCODE_DB"] = str((home / ".local/share/opencode/opencode.db").rename(home / "work.sqlite"))


def add_journal(home):
    (folder,) = home.glob(".claude/projects/*")
    (workflow := folder / "s1/subagents/workflows/wf_1").mkdir(parents=True)
    (workflow / "journal.jsonl").write_bytes(jsonl({"type": "started", "key": "a"}))


@pytest.mark.parametrize(
    ("agent", "change"),
    [
        ("codex", compress),
        ("claude-code", link),
        ("claude-code", add_journal),
        ("gemini", sandbox),
        ("opencode", choose_database),
    ],
)
async def test_backfill_reads_the_session_and_nothing_else(home, user_home, agent, change):
    record(agent)
    change(user_home)
    async with Memory(home) as memory:
        report = await memory.backfill("2020-01-01")
        (session,) = await memory.sessions(project=RECORDED_REPO)
    assert (report["files"], report["failed"], session.agent, session.failed_calls) == (1, [], agent, 3)


def test_links_that_lead_in_a_circle_or_upwards_are_not_followed(tmp_path):
    for name in ("root/a", "away/b", "c"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    for name, target in {"root/up": "", "root/away": "away", "away/back": "root", "away/self": "away"}.items():
        (tmp_path / name).symlink_to(tmp_path / target)
    assert sorted(files_below(tmp_path / "root")) == [f"{tmp_path}/root/a", f"{tmp_path}/root/away/b"]


def test_a_message_in_opencode_2s_tables_is_read_once_it_is_complete(tmp_path):
    follower = Follower(tmp_path / "opencode.db")
    with closing(sqlite3.connect(follower.path, isolation_level=None)) as database:
        database.executescript(
            """CREATE TABLE session_v2 (id, parent_id, directory);
               CREATE TABLE session_message (id PRIMARY KEY, session_id, type, time_created, data);
               INSERT INTO session_v2 VALUES ('ses_1', NULL, '/work/shop')"""
        )

        def put(name, role, **data):
            upsert = """INSERT INTO session_message VALUES (?, 'ses_1', ?, ?, ?)
                        ON CONFLICT DO UPDATE SET data = excluded.data"""
            database.execute(upsert, (name, role, NOW, json.dumps(data)))
            return follower.read()

        (prompt,) = put("m1", "user", text="Build it", time={"created": NOW})
        assert put("m2", "assistant", content=[{"type": "text", "text": "It"}], time={"created": NOW}) == []
        ran = {"status": "completed", "input": {"command": "./go"}, "content": [{"type": "text", "text": "no"}]}
        tool = {"type": "tool", "id": "c1", "name": "bash", "state": ran | {"structured": {"exit": 2}}}
        content, times = [tool, {"type": "text", "text": "It fails."}], {"created": NOW, "completed": NOW + 9}
        call, message, end = put("m2", "assistant", content=content, finish="stop", time=times)
    assert (prompt.text, prompt.cwd, message.text, end.kind) == ("Build it", "/work/shop", "It fails.", Kind.TURN_END)
    assert (call.outcome, call.exit_code, call.text) == (Outcome.FAILED, 2, "no")


async def test_cursors_transcripts_are_history_unless_its_hooks_told_the_session(home, user_home, repo):
    def said(role, *blocks):
        return {"role": role, "message": {"content": list(blocks)}}

    slug = re.sub(r"[^A-Za-z0-9]+", "-", str(repo)).strip("-")
    for name in ("old", "hooked"):
        (folder := user_home / ".cursor/projects" / slug / "agent-transcripts" / name).mkdir(parents=True)
        asked = said("user", {"type": "text", "text": "<user_query>\nFix the export\n</user_query>"})
        call = said("assistant", {"type": "tool_use", "name": "Shell", "input": {"command": "./go"}})
        (folder / f"{name}.jsonl").write_bytes(jsonl(asked, call))
    payload = {"conversation_id": "hooked", "generation_id": "g", "workspace_roots": [str(repo)], "prompt": "Fix it"}
    async with Memory(home) as memory:
        async with memory.db.write() as tx:
            await take_in(
                tx, memory.config, AGENTS["cursor"].read_hook("beforeSubmitPrompt", payload).events, Arrival(0)
            )
        for _ in range(2):
            await memory.backfill("2020-01-01")
        found = {session.id: (session.prompts, session.tool_calls) for session in await memory.sessions(project=repo)}
    assert found == {"old": (1, 1), "hooked": (1, 0)}


async def test_a_cursor_transcript_of_an_excluded_folder_that_is_gone_is_not_read(home, user_home, repo):
    path = user_home / ".cursor/projects/work-client-app/agent-transcripts/old.jsonl"
    path.parent.mkdir(parents=True)
    path.write_bytes(jsonl(*PROMPTS["cursor"]("Fix the export")))
    save_settings(home, "capture", {"exclude": ["/work/client-app"]})
    async with Memory(home) as memory:
        assert (await memory.backfill("2020-01-01"))["events"] == 0
        assert (await memory.ingest([path], project=repo))["events"] == 1


def test_status_names_an_agent_that_ends_turns_and_yields_nothing(daemon, user_home, repo):
    daemon.start()
    for _ in range(SILENT_TURNS):
        assert daemon.problems() == []
        daemon.hook("claude-code", "Stop", {"session_id": "s1", "cwd": str(repo)})
    assert "Claude Code is in use" in eventually(daemon.problems)[0]
    canary = user_home / ".claude/projects" / CANARY_FOLDER / "made-up.jsonl"
    canary.parent.mkdir(parents=True)
    Story(repo, session="canary").user("From now on, always call the canary Tweety.").answer("OK.").save(
        user_home / "aside"
    ).rename(canary)
    eventually(lambda: "canary" in observer("search", cwd=repo).stdout)
    assert "Claude Code is in use" in daemon.problems()[0]
    invoice_rounding(Story(repo)).save(user_home / ".claude")
    eventually(lambda: not daemon.problems())
