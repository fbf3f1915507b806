import asyncio
import json
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from observer import Memory
from observer.capture.redact import redact
from observer.records.events import Edit
from observer.records.filters import EVERYWHERE
from observer.records.observations import (
    Attempt,
    Backing,
    Citation,
    Closure,
    Ending,
    Observation,
    ObservationType,
    Revision,
    Signer,
    Source,
)
from observer.records.problems import ObserverError, UsageError
from observer.records.sessions import Session, Summary
from observer.store import observations, projects, revisions, sessions, transfer
from tests.support.installed import observer, observer_json
from tests.support.repos import make_repo
from tests.support.shelf import add_project, add_session, lesson, save
from tests.support.transfers import everything, export, homes, stored_bytes


def some(strategy, most=2):
    return st.lists(strategy, max_size=most).map(tuple)


TEXT = (st.text(max_size=12) | st.sampled_from(["a\u2028b", "修复 😀", 'say "hi"\\n', "x\n\ny"])).map(redact)
NAME = st.sampled_from(["", "codex", "Zoë"])
PATH = st.sampled_from(["src/a.py", "docs/", "/etc/hosts", "../beside.txt"])
TIME = st.floats(0, 2e9)
SOURCE = st.sampled_from(Source)
CLOSURE = st.builds(
    Closure,
    ending=st.sampled_from(Ending),
    valid_to=TIME,
    closed_at=TIME,
    source=SOURCE,
    reason=TEXT,
    successor=st.sampled_from(["", "o0", "o1"]),
)
STATE = st.builds(
    Observation,
    uid=st.just(""),
    project_id=st.none(),
    type=st.sampled_from(ObservationType),
    **dict.fromkeys(("title", "why", "symptom"), TEXT),
    **dict.fromkeys(("facts", "cues", "signatures"), some(TEXT)),
    **dict.fromkeys(("agent", "session", "author", "machine", "origin", "branch"), NAME),
    tried=some(st.builds(Attempt, TEXT, TEXT)),
    files=some(PATH),
    evidence=some(st.sampled_from(["e1", "call/2"])),
    citations=some(st.builds(Citation, PATH, TEXT, st.none() | st.integers(1, 99))),
    undone=some(st.builds(Edit, PATH, TEXT, TEXT, whole_file=st.booleans())),
    backing=st.none() | st.sampled_from(Backing),
    valid_from=TIME,
    recorded_at=TIME,
    source=SOURCE,
    pinned=st.booleans(),
    held=st.booleans(),
    closure=st.none() | CLOSURE,
)
# Each revision, and whether it became the current one; sync keeps the others beside it.
HISTORY = st.lists(
    st.tuples(STATE, TIME, st.builds(Signer, source=SOURCE, author=NAME), st.booleans()), min_size=1, max_size=3
)
SESSION = st.builds(
    Session,
    id=st.sampled_from(["s1", "s2"]),
    agent=st.just("codex"),
    project_id=st.integers(0, 2),
    machine=NAME,
    started_at=TIME,
    last_at=TIME,
    prompts=st.integers(0, 9),
    summary=st.builds(Summary, title=TEXT, asked=some(TEXT.filter(bool)), left_open=some(TEXT.filter(bool))),
)


async def contents(memory):
    sql = memory.db.read
    lessons = [o async for o in transfer.each_observation(sql, EVERYWHERE)]
    records = [s async for s in transfer.each_session(sql, EVERYWHERE)]
    return (
        [(replace(o, project_id=None), await memory.history(o)) for o in lessons],
        [(replace(s, project_id=0, row=0), await transfer.passages(sql, s.row)) for s in records],
        [(replace(p, id=0), await projects.aliases(sql, p.id)) for p in await projects.every(sql)],
    )


@settings(max_examples=25, phases=[Phase.generate])  # shrinking would build two stores at every step
@given(st.lists(st.tuples(st.integers(0, 3), HISTORY), max_size=4), st.lists(st.tuples(SESSION, TEXT), max_size=4))
def test_export_then_import_gives_an_equal_store(lessons, talks):
    async def run(folder):
        async with Memory(folder / "a") as source, Memory(folder / "b") as target:
            async with source.db.write() as tx:
                made = [
                    await projects.create(tx, "/gone/shop", "repository", "example.com/shop"),
                    await projects.create(tx, "d:/shop", "folder"),
                    await projects.create(tx, "unplaced:s1", "folder"),
                ]
                await projects.add_alias(tx, made[0].id, "/gone/shop-fix", "worktree")
                ids = [*(project.id for project in made), None]
                for number, (place, history) in enumerate(lessons):
                    for step, (state, at, signer, is_current) in enumerate(history):
                        state = replace(state, uid=f"o{number}")
                        revision = Revision(uid=f"r{number}-{step}", at=at, signer=signer, state=state)
                        if is_current or step == 0:
                            saved = await revisions.apply(tx, revision, ids[place])
                        else:
                            await revisions.keep(tx, saved.id, revision)
                    await observations.record_use(tx, [saved.id] * (number % 2))
                for session, text in talks:
                    row = await sessions.save(tx, replace(session, project_id=ids[session.project_id]))
                    await sessions.add_passage(tx, (await sessions.get(tx, [row]))[0], "e9", 5.0, text)
            file = await export(source, folder / "all.jsonl")
            first, second = await target.sharing.import_(file), await target.sharing.import_(file)
            assert (first.skipped, first.added) == ([], len(lessons))
            assert (second.added, second.revised, second.sessions) == (0, 0, 0)
            assert await contents(target) == await contents(source)

    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(run(Path(folder)))


async def test_forgotten_things_stay_forgotten_here_and_on_the_next_machine(memory, other, repo, tmp_path):
    note = await memory.remember("The zanzibar flag is a trap", project=repo)
    await add_session(memory.db, note.project_id, "s1", "Rename the quokka module")
    old = await export(memory, tmp_path / "old.jsonl")
    scope = await memory.scope(repo)
    await memory.corrections.forget(scope, [note.id])
    await memory.corrections.forget(scope, session="s1")
    await other.sharing.import_(await export(memory, tmp_path / "new.jsonl"))

    for store in (memory, other):
        report = await store.sharing.import_(old)
        assert (report.added, report.sessions, report.forgotten) == (0, 0, 2)
        assert b"zanzibar" not in stored_bytes(store.home) and b"quokka" not in stored_bytes(store.home)


async def test_a_later_export_updates_an_older_one_does_not_and_a_conflict_is_kept(memory, other, repo, tmp_path):
    note = await memory.remember("First wording", project=repo)
    first = await export(memory, tmp_path / "1.jsonl")
    await other.sharing.import_(first)
    note = await save(memory.db, replace(note, title="Second wording"))
    assert (await other.sharing.import_(await export(memory, tmp_path / "2.jsonl"))).revised == 1
    assert (await other.sharing.import_(first)).unchanged == 1

    await save(other.db, replace((await everything(other))["Second wording"], title="Mine"))
    await save(memory.db, replace(note, title="Theirs, later"))
    await other.sharing.import_(await export(memory, tmp_path / "3.jsonl"))
    assert list(await everything(other)) == ["Theirs, later"]
    assert [item.kind for item in await other.upkeep.inbox(await other.scope(repo))] == ["conflict"]


async def test_an_agents_later_change_does_not_beat_the_users_edit(memory, other, repo, tmp_path):
    note = await memory.remember("First wording", project=repo, source=Source.AGENT)
    await other.sharing.import_(await export(memory, tmp_path / "1.jsonl"))
    copy = (await everything(other))["First wording"]
    await other.corrections.edit(await other.scope(repo), copy.id, None, title="Mine")
    await memory.remember("The agent's, later", project=repo, source=Source.AGENT, revises=note.id)
    await other.sharing.import_(await export(memory, tmp_path / "2.jsonl"))
    await memory.sharing.import_(await export(other, tmp_path / "3.jsonl"))
    assert list(await everything(other)) == list(await everything(memory)) == ["Mine"]
    assert [item.draft for item in await other.upkeep.inbox(await other.scope(repo))] == ["The agent's, later"]


async def test_projects_are_mapped_to_this_machines_folders(memory, other, user_home, tmp_path):
    for name in ("shop", "blog"):
        await save(memory.db, lesson(await add_project(memory.db, f"/Users/me/code/{name}"), f"About {name}"))
    shop, blog = make_repo(user_home / "src" / "shop"), make_repo(user_home / "src" / "blog")
    file = await export(memory, tmp_path / "all.jsonl")
    with pytest.raises(UsageError, match="holds 2 projects"):
        await other.sharing.import_(file, project=str(shop))
    await other.sharing.import_(file, mapping={"/Users/me/code": str(user_home / "src")})
    await other.sharing.import_(file)
    assert await homes(other) == {"About shop": str(shop), "About blog": str(blog)}
    assert len(await other.projects.report()) == 2


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
async def test_an_export_saved_on_windows_reads_the_same(memory, other, repo, tmp_path, encoding):
    await memory.remember("Café totals", project=repo)
    file = await export(memory, tmp_path / "a.jsonl")
    file.write_bytes(file.read_text(encoding="utf-8").replace("\n", "\r\n\r\n").encode(encoding))
    assert (await other.sharing.import_(file)).skipped == []
    assert await contents(other) == await contents(memory)


async def test_damage_is_named_and_the_rest_is_read(memory, other, repo, tmp_path):
    for title in ("Café totals", "Plain totals", "Last totals"):
        await memory.remember(title, project=repo)
    file = await export(memory, tmp_path / "a.jsonl")
    text = file.read_text(encoding="utf-8")
    file.write_bytes(text[: text.index("Last totals")].encode("latin-1"))
    encoding, cut, end = (await other.sharing.import_(file)).skipped
    assert "line 3: not valid UTF-8" in encoding and "line 5: not valid JSON" in cut and "cut off" in end
    assert list(await everything(other)) == ["Plain totals"]
    file.write_text(text.replace('"version":1', '"version":2'), encoding="utf-8")
    with pytest.raises(ObserverError, match="needs a newer observer"):
        await other.sharing.import_(file)


async def test_the_commands(memory, other, repo, user_home, tmp_path, monkeypatch):
    await memory.remember("Totals are cents", why="Floats drift.", project=repo)
    await memory.remember("Another project's lesson", project=make_repo(user_home / "blog"))
    observer("export", tmp_path / "shop.md", cwd=repo)
    readable = (tmp_path / "shop.md").read_text()
    assert "## Totals are cents" in readable and "Floats drift." in readable and "Another" not in readable
    assert (tmp_path / "shop.md").stat().st_mode & 0o777 == 0o600
    lines = observer("export", cwd=repo).stdout
    assert [json.loads(line)["kind"] for line in lines.splitlines()] == [
        "observer-export",
        "project",
        "observation",
        "end",
    ]

    (tmp_path / "shop.jsonl").write_text(lines)
    clone = make_repo(user_home / "clone")
    monkeypatch.setenv("OBSERVER_HOME", str(other.home.path))
    assert "for reading" in observer("import", tmp_path / "shop.md", code=1).stderr
    assert "Would add 1 observation" in observer("import", tmp_path / "shop.jsonl", "--dry-run").stdout
    assert await contents(other) == ([], [], [])
    assert observer_json("import", tmp_path / "shop.jsonl", "--project", clone)["projects"] == {str(clone): 1}
    assert [hit.observation.title for hit in await other.search("floats", project=clone)] == ["Totals are cents"]
