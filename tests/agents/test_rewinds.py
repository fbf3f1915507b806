"""What the user took back no longer holds, whether or not it was distilled first."""

import json
import os
import shutil
import sqlite3
import time
from contextlib import closing

import pytest

from observer import Memory
from observer.capture.batches import find_transcripts
from observer.capture.lines import zstd
from observer.distill import rules_stage
from tests.support import RECORDED_REPO, RECORDINGS
from tests.support.formats import codex, gemini
from tests.support.stories import Story, invoice_rounding
from tests.support.tailing import run_tailer
from tests.support.transcripts import jsonl, recorded

REWOUND = "From now on, always push straight to the release branch."
RETYPED = "From now on, always open a pull request first."


@pytest.fixture
async def memory(home):
    async with Memory(home) as memory:
        yield memory


async def titles(memory, project=RECORDED_REPO):
    return [hit.observation.title for hit in await memory.search(project=project)]


async def assert_only_the_retyped_rule_holds(memory, project=RECORDED_REPO):
    assert ["pull request" in title for title in await titles(memory, project)] == [True]
    assert "release branch" not in (await memory.context(project=project)).text


def at(second):
    return f"2026-12-01T10:00:{second:02}Z"


@pytest.mark.parametrize("agent", ["claude-code", "codex"])
@pytest.mark.parametrize("order", [1, -1])
async def test_what_the_real_clients_write(memory, agent, order):
    await memory.ingest(find_transcripts(RECORDINGS / agent / "rewind")[::order])
    await assert_only_the_retyped_rule_holds(memory)
    (session,) = await memory.sessions(project=RECORDED_REPO)
    assert set(session.summary.asked) == {"What does this project do?", RETYPED}


async def test_a_revert_is_found_in_compressed_rollouts(memory, user_home):
    shutil.copytree(RECORDINGS / "codex/rewind", user_home / ".codex")
    for path in find_transcripts(user_home / ".codex"):
        path.with_suffix(".jsonl.zst").write_bytes(zstd.compress(path.read_bytes()))
        path.unlink()
    await memory.backfill("2020-01-01")
    await assert_only_the_retyped_rule_holds(memory)


def older_codex():
    def turn(second, text):
        payloads = [
            {"type": "task_started", "turn_id": f"t{second}"},
            {"type": "user_message", "message": text},
            {"type": "task_complete", "turn_id": f"t{second}"},
        ]
        return [codex.record("event_msg", at(second), **payload) for payload in payloads]

    rollback = codex.record("event_msg", at(2), type="thread_rolled_back", num_turns=1)
    opening = codex.record("session_meta", id=codex.PARENT, cwd=str(RECORDED_REPO))
    return [opening, *turn(1, REWOUND)], [rollback, *turn(3, RETYPED)]


def gemini_cli():
    first = gemini.PROMPT | {"content": REWOUND, "timestamp": at(1)}
    second = gemini.PROMPT | {"id": "m3", "content": RETYPED, "timestamp": at(3)}
    return [gemini.HEADER, first], [{"$rewindTo": "m1"}, second]


@pytest.mark.parametrize("make", [older_codex, gemini_cli])
async def test_a_rewind_after_distilling(memory, tmp_path, repo, make):
    before, after = make()
    path = tmp_path / "session.jsonl"
    path.write_bytes(jsonl(*before))
    await memory.ingest([path], project=repo)
    assert "release branch" in (await titles(memory, repo))[0]
    path.write_bytes(jsonl(*before, *after))
    for _ in range(2):
        await memory.ingest([path], project=repo)
        await assert_only_the_retyped_rule_holds(memory, repo)


async def test_a_rewound_fix_is_no_bugfix_and_what_came_before_it_stays(memory, repo, user_home):
    story = Story(repo).user(RETYPED).answer("I will.")
    fork = story.records[-1]["uuid"]
    await memory.ingest([invoice_rounding(story).save(user_home / ".claude")])
    assert len(await titles(memory, repo)) == 4
    story.user("Leave the invoice alone for now.").records[-1]["parentUuid"] = fork
    await memory.ingest([story.answer("All right.").save(user_home / ".claude")])
    await assert_only_the_retyped_rule_holds(memory, repo)
    assert await memory.sessions("cent", project=repo) == []


async def test_opencodes_undo_deletes_rows_that_were_read(memory, user_home):
    await run_tailer(memory)
    (folder := user_home / ".local/share/opencode").mkdir(parents=True)
    with closing(sqlite3.connect(recorded("opencode", "injected", folder), isolation_level=None)) as database:
        session, last = database.execute("SELECT session_id, max(time_created) FROM message").fetchone()
        for number, text in enumerate([REWOUND, RETYPED], 1):
            now, name = last + 60_000 * number, f"new{number}"
            database.executescript("DELETE FROM part WHERE id = 'new1'; DELETE FROM message WHERE id = 'new1'")
            message, part = {"role": "user", "time": {"created": now}}, {"type": "text", "text": text}
            database.execute(
                "INSERT INTO message VALUES (?, ?, ?, ?, ?)", (name, session, now, now, json.dumps(message))
            )
            row = (name, name, session, now, now, json.dumps(part))
            database.execute("INSERT INTO part VALUES (?, ?, ?, ?, ?, ?)", row)
            os.utime(folder / "opencode.db", (now / 1000, now / 1000))
            await run_tailer(memory)
            await rules_stage.drain(memory.db, memory.config, time.time() + rules_stage.OPEN_CALL_SECONDS)
            assert text[20:30] in "".join(await titles(memory))
    await assert_only_the_retyped_rule_holds(memory)
