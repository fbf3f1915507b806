import json
import os
import re
from dataclasses import replace

import pytest

from observer.records.observations import Source
from observer.records.problems import ObserverError, UsageError
from observer.records.times import to_iso
from observer.sharing.importing.sources import find_sources
from tests.support.hooked import Visitor, titles
from tests.support.repos import commit
from tests.support.secrets import SECRETS
from tests.support.shelf import save
from tests.support.transfers import everything, homes, stored_bytes, write

TOPIC = """---
name: real-database
description: Café tests use a real database
type: feedback
---
Do not mock the database.

**Why:** a mocked test hid a broken migration.
"""
HANDBOOK = """# Task Group: shop checkout

scope: payments
applies_to: cwd={repo}; reuse_rule=this checkout only

## Task 1: Fix double charges, success

### rollout_summary_files

- rollout_summaries/a.md (cwd={repo}, rollout_path=/x.jsonl, updated_at=2026-03-04T10:00:00+00:00, thread_id=t-1)

### keywords

- idempotency, gateway

## User preferences

- when testing, the user asked: "run only the touched tests" [Task 1]

## Reusable knowledge

- The gateway gives up after 8 seconds and the client then sends the charge again [Task 1]

# Task Group: laptop chores

applies_to: cwd=/gone/a and /gone/b; reuse_rule=any

## Failures and how to do differently

- brew hangs -> a stale lock -> remove it
"""


def adr(number, title, status, date="2024-01-10"):
    sections = f"## Status\n\n{status}\n\n## Context\n\nLoad.\n\n## Decision\n\nWe will.\n"
    return f"# {number}. {title}\n\nDate: {date}\n\n{sections}"


def claude_memory(user_home, project, *, transcript=True):
    folder = user_home / ".claude" / "projects" / re.sub("[^a-zA-Z0-9]", "-", str(project))
    write(folder / "memory" / "MEMORY.md", "# Memory\n\n- [Tests](tests.md) - no mocks\n")
    if transcript:
        write(folder / "s.jsonl", f'{{"type":"mode"}}\n{json.dumps({"cwd": f"{project}/src"})}\n')
    return write(folder / "memory" / "tests.md", TOPIC)


async def test_claude_codes_memory_reaches_other_agents_only(memory, repo, user_home):
    claude_memory(user_home, repo)
    (found,) = find_sources(os.environ)
    await memory.sharing.import_(found.path)
    (lesson,) = (await everything(memory)).values()
    assert (lesson.project, lesson.type, lesson.origin) == (str(repo), "preference", "claude-code-memory")
    assert (lesson.why, lesson.facts) == ("a mocked test hid a broken migration.", ("Do not mock the database.",))
    scope = await memory.scope(repo)
    assert titles(await Visitor(memory.recall, scope, agent="codex").start()) == [lesson.title]
    assert titles(await Visitor(memory.recall, scope, agent="claude-code").start()) == []


@pytest.mark.parametrize(("known", "place"), [([], None), (["/x/a-b"], "/x/a-b"), (["/x/a-b", "/x/a/b"], None)])
async def test_a_slug_only_confirms_a_known_path(memory, user_home, known, place):
    for path in known:
        await memory.scope(path, create=True)
    await memory.sharing.import_(claude_memory(user_home, "/x/a-b", transcript=False).parent)
    assert list((await homes(memory)).values()) == [place or "unplaced:claude-code/-x-a-b"]


@pytest.mark.parametrize(
    "data",
    [
        *(TOPIC.replace("\n", "\r\n").encode(encoding) for encoding in ("utf-8-sig", "utf-16", "utf-16-le")),
        TOPIC.replace("\n", "\r").encode(),
        TOPIC.replace(" ", "\xa0").encode(),
        ("\n\n" + TOPIC.replace("---\n", "--- \n")).encode(),
        TOPIC.replace("type: feedback\n---", "metadata:\n  Type: Feedback\n...").encode(),
        TOPIC.replace("type:", "note: not: valid: YAML\ntype:").encode(),
        re.sub(r"(?m)^(\w+): (.*)", r'\1 = "\2"', TOPIC).replace("---", "+++").encode(),
        ("<!-- markdownlint-disable -->\n" + TOPIC).encode(),
        TOPIC.replace("type: feedback", "type: [feedback]").encode(),
        TOPIC.replace("description: Café", "note: a: b\ndescription: >-\n  Café\n ").encode(),
    ],
    ids=[
        "bom",
        "utf-16",
        "utf-16-le",
        "cr",
        "nbsp",
        "spaces",
        "nested",
        "invalid",
        "toml",
        "comment",
        "list",
        "folded",
    ],
)
async def test_a_file_saved_another_way_reads_the_same(memory, repo, user_home, data):
    file = claude_memory(user_home, repo)
    await memory.sharing.import_(file)
    file.write_bytes(data)
    report = await memory.sharing.import_(file)
    assert (report.added, report.revised, report.unchanged, report.skipped) == (0, 0, 1, [])


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (TOPIC.encode("latin-1"), "line 3: not valid UTF-8"),
        (TOPIC.replace("---\nDo", "Do").encode(), "front matter is not closed"),
        (b"text\0\0\1\2", "not a text file"),
        (b"<<<<<<< HEAD\na\n=======\nb\n>>>>>>> main\n", "merge conflict"),
    ],
)
async def test_a_file_that_cannot_be_read_is_named_and_the_others_are_read(memory, repo, user_home, data, cause):
    folder = claude_memory(user_home, repo).parent
    (folder / "bad.md").write_bytes(data)
    report = await memory.sharing.import_(folder)
    (message,) = report.skipped
    assert "bad.md" in message and cause in message and report.added == 1


async def test_a_change_is_a_revision_that_keeps_what_the_user_did(memory, repo, user_home):
    file = claude_memory(user_home, repo)
    await memory.sharing.import_(file)
    (first,) = (await everything(memory)).values()
    await save(memory.db, replace(first, pinned=True))
    write(file, TOPIC.replace("broken migration", f"bad index {SECRETS[0].text}"))
    assert (await memory.sharing.import_(file)).revised == 1
    second = await memory.observation(first.id, project=repo)
    assert "bad index" in second.why and second.pinned and second.valid_from == first.valid_from
    assert SECRETS[0].value.encode() not in stored_bytes(memory.home)

    await save(memory.db, replace(second, why="My own words", source=Source.USER))
    await memory.sharing.import_(write(file, TOPIC))
    assert (await memory.observation(first.id, project=repo)).why == "My own words"


async def test_codex_memories(memory, repo, user_home):
    file = write(user_home / ".codex" / "memories" / "MEMORY.md", HANDBOOK.format(repo=repo))
    await memory.sharing.import_(user_home / ".codex")
    liked, known, chore = (await everything(memory)).values()
    assert (liked.type, liked.project, liked.origin, liked.session) == ("preference", str(repo), "codex-memory", "t-1")
    assert (to_iso(known.valid_from), known.cues) == ("2026-03-04T10:00:00.000Z", ("idempotency", "gateway"))
    assert chore.project == "unplaced:codex/laptop-chores"

    write(file, file.read_text().replace("8 seconds", "12 seconds"))
    report = await memory.sharing.import_(file)
    assert (report.added, report.revised) == (0, 1)
    assert "12 seconds" in (await memory.observation(known.id, project=repo)).title
    await memory.corrections.forget(await memory.scope(repo), [known.id])
    assert (await memory.sharing.import_(file)).added == 0


async def test_a_cline_memory_bank_is_cut_at_its_headings_and_loses_nothing(memory, repo):
    long = "\n".join(f"- item {number} of the plan" for number in range(300))
    patterns = "# System Patterns\n\n## Key decisions\n\n- One queue\n\n## Layout\n\n```sh\n# no heading\n```\n"
    commit(repo, {"memory-bank/systemPatterns.md": patterns, "memory-bank/activeContext.md": long})
    await memory.sharing.import_(repo)
    found = await everything(memory)
    decisions = found["System Patterns: Key decisions"]
    assert (decisions.type, decisions.facts, decisions.project) == ("decision", ("One queue",), str(repo))
    assert "# no heading" in found["System Patterns: Layout"].why
    assert len(found["Active context"].facts + found["Active context (part 2)"].facts) == 300


async def test_decision_records_follow_their_status(memory, repo):
    madr = "---\nstatus: accepted\ndate: 5 March 2025\n---\n# Use Kafka\n\n## Decision Outcome\n\nIt replays.\n"
    files = {
        "0001-redis.md": adr(1, "Use Redis", "Accepted"),
        "0003-soap.md": adr(3, "Offer SOAP", "Deprecated"),
        "0004-mongo.md": adr(4, "Use Mongo", "Rejected", date="03/04/2024"),
        "0005-rust.md": adr(5, "Rewrite it", "Proposed"),
        "template.md": adr(0, "Title", "Accepted"),
    }
    commit(repo, {f"docs/adr/{name}": text for name, text in files.items()})
    undecided, date = sorted((await memory.sharing.import_(repo)).notes, reverse=True)
    assert "not decided" in undecided and "several ways" in date
    superseded = adr(1, "Use Redis", "Superseded by [2. Use Kafka](0002-kafka.md)")
    commit(repo, {"docs/adr/0001-redis.md": superseded, "docs/adr/0002-kafka.md": madr})
    await memory.sharing.import_(repo / "docs" / "adr")

    found = await everything(memory)
    assert {title: (o.type, o.status) for title, o in found.items()} == {
        "Use Redis": ("decision", "superseded"),
        "Use Kafka": ("decision", "active"),
        "Offer SOAP": ("decision", "invalid"),
        "Rejected: Use Mongo": ("dead-end", "active"),
    }
    redis, kafka = found["Use Redis"], found["Use Kafka"]
    assert (redis.superseded_by, redis.closure.valid_to) == (kafka.id, kafka.valid_from)
    assert (to_iso(redis.valid_from)[:10], to_iso(kafka.valid_from)[:10]) == ("2024-01-10", "2025-03-05")
    assert (kafka.why, kafka.files) == ("It replays.", ("docs/adr/0002-kafka.md",))

    moved = repo.rename(repo.with_name("moved"))
    await memory.projects.link(str(repo), str(moved))
    again = await memory.sharing.import_(moved)
    assert (again.added, again.revised) == (0, 0)


async def test_a_status_is_read_as_people_write_it(memory, repo):
    expected = {
        "Accepted. Replaced ADR-0099.": "active",
        "Accepted, partially superseded by ADR-0099": "active",
        "Accepted\n\nDeprecated endpoints stay until June. Two options were rejected.": "active",
        "<!-- proposed | accepted | superseded by ADR-x -->\nAccepted": "active",
        "Proposed, then accepted at the review": "active",
        "Accepted\n\nReplaced by ADR-0099": "superseded",
        "~~Accepted~~ Deprecated": "invalid",
        "- 2023-01-01 Accepted\n- 2024-01-01 Deprecated": "invalid",
        "2023-01-01 Proposed\n\n2023-02-01 Rejected": "dead-end",
    }
    for number, status in enumerate(expected):
        write(repo / "adr" / f"{number}.md", adr(number, f"Record {number}", status))
    await memory.sharing.import_(repo)
    found = [o.type if o.type == "dead-end" else o.status for o in (await everything(memory)).values()]
    assert dict(zip(expected, found, strict=True)) == expected


async def test_a_decision_keeps_its_code_and_tables_and_other_markup_is_named(memory, repo):
    decided = "```yaml\nstatus: rejected\n<!-- kept -->\n```\n\n| Status | Meaning |\n|--|--|\n| 200 | ok |"
    write(repo / "adr" / "1.md", f"# Answers\n\n* Status: accepted\n\n## Decision\n\n<!-- A hint -->\n{decided}\n")
    write(repo / "adr" / "2.adoc", "= Use Redis\n")
    (message,) = (await memory.sharing.import_(repo)).skipped
    (lesson,) = (await everything(memory)).values()
    assert (lesson.type, lesson.why, lesson.facts) == ("decision", decided, ())
    assert "2.adoc: only Markdown" in message


async def test_records_outside_a_repository_wait_to_be_placed(memory, repo, tmp_path):
    folder = write(tmp_path / "records" / "1.md", adr(1, "Use Redis", "Accepted")).parent
    assert (await memory.sharing.import_(folder)).unplaced
    assert (await memory.sharing.import_(folder, project=str(repo))).added == 0
    assert await homes(memory) == {"Use Redis": str(repo)}


async def test_what_is_not_one_source_is_refused(memory, repo):
    with pytest.raises(ObserverError, match="is none of"):
        await memory.sharing.import_(repo)
    with pytest.raises(ObserverError, match="does not exist"):
        await memory.sharing.import_(repo / "missing")
    commit(repo, {"memory-bank/progress.md": "Half done", "adr/1.md": adr(1, "Use Redis", "Accepted")})
    with pytest.raises(UsageError, match="--kind: cline, adr"):
        await memory.sharing.import_(repo)
    assert (await memory.sharing.import_(repo, kind="adr")).added == 1
