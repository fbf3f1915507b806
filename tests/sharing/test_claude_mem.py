import os
import sqlite3
from contextlib import closing

import pytest

from observer.records.filters import EVERYWHERE
from observer.records.problems import ObserverError
from observer.sharing.importing.sources import find_sources
from observer.store.config import save_settings
from observer.store.migrate import migrate
from tests.support.installed import observer
from tests.support.repos import add_worktree
from tests.support.secrets import SECRETS
from tests.support.transfers import MARCH_2025, ClaudeMem, everything, homes, stored_bytes, write

UNPLACED = "unplaced:claude-mem/api"


@pytest.fixture
def source(user_home):
    database = ClaudeMem(user_home / ".claude-mem" / "claude-mem.db")
    yield database
    database.close()


def two_of_a_name(source):
    source.session("s1", "api", "/gone/ours/api").observation("Ours", "/gone/ours/api/a.py", "a.py", "/etc/hosts")
    source.session("s2", "api", "/gone/ours/api/web").observation("Subfolder", "page.ts")
    source.session("s3", "api/api-fix", "/gone/ours/api-fix").observation("Worktree", "/gone/ours/api-fix/b.py")
    source.session("s4", "api", "/gone/theirs/api").observation("Theirs")
    source.session("s5", "api").observation("By hand")
    return source.close()


async def test_repositories_of_one_name_stay_apart(memory, source):
    report = await memory.sharing.import_(two_of_a_name(source))
    assert {title: (o.project, o.files) for title, o in (await everything(memory)).items()} == {
        "Ours": ("/gone/ours/api", ("a.py",)),
        "Subfolder": ("/gone/ours/api", ("web/page.ts",)),
        "Worktree": ("/gone/ours/api", ("b.py",)),
        "Theirs": ("/gone/theirs/api", ()),
        "By hand": (UNPLACED, ()),
    }
    assert report.unplaced == [UNPLACED]
    again = await memory.sharing.import_(source.path)
    assert (again.added, again.revised, again.sessions, again.unchanged) == (0, 0, 0, 5)


@pytest.mark.parametrize("way", ["map", "project", "relink"])
async def test_unplaced_rows_move_only_when_the_user_says_where(memory, source, repo, way):
    await memory.sharing.import_(two_of_a_name(source))
    if way == "relink":
        await memory.projects.link(UNPLACED, str(repo))
    else:
        options = {"mapping": {UNPLACED: str(repo)}} if way == "map" else {"project": str(repo)}
        await memory.sharing.import_(source.path, **options)
    again = await memory.sharing.import_(source.path)
    assert (again.added, again.sessions, again.unplaced) == (0, 0, [])
    assert (await homes(memory))["By hand"] == str(repo)
    assert (await homes(memory))["Theirs"] == "/gone/theirs/api"
    assert [s.project for s in await memory.sessions(project=EVERYWHERE) if s.id == "s5"] == [str(repo)]
    assert UNPLACED not in [project["path"] for project in await memory.projects.report()]


def test_the_command_does_not_take_the_current_folder_for_an_answer(source, repo, home):
    save_settings(home, "search", {"embedding_model": "none"})
    result = observer("import", two_of_a_name(source), cwd=repo)
    assert "Added 5 observations, 5 sessions" in result.stdout and str(repo) not in result.stdout
    assert f"--map {UNPLACED}=DIR" in result.stderr


async def test_without_tool_records_file_lists_decide_where_they_can(memory, tmp_path, repo, user_home):
    worktree = add_worktree(repo, user_home / "far" / "fix", "fix")
    old = ClaudeMem(tmp_path / "old.db", without=("tool_uses", "user_prompts", "session_summaries"))
    old.session("s1", "api").observation("Plain", "/gone/api/setup.py")
    old.session("s2", "api").observation("Settled by another session", "/gone/api/api/views.py")
    old.session("s3", "api").observation("The only one of its name")
    old.session("s4", "lib").observation("Nested", "/gone/lib/lib/x.py")
    old.session("s5", "shop").observation("Settled by the disk", f"{repo}/shop/cart.py")
    old.session("s6", "shop/fix").observation("Real worktree", f"{worktree}/a.py")
    old.session("s7", "App").observation("Windows", "D:\\Code\\App\\Src\\Main.cs")
    old.session("s8", "x").observation("One", "/a/x/1").observation("Other", "/b/x/1").observation("Neither")
    old.session("s9", "x/wip").observation("Whose worktree", "/c/wip/1")
    await memory.sharing.import_(old.close())
    assert await homes(memory) == {
        **dict.fromkeys(("Plain", "Settled by another session", "The only one of its name"), "/gone/api"),
        **dict.fromkeys(("Settled by the disk", "Real worktree"), str(repo)),
        "Nested": "unplaced:claude-mem/lib",
        "Windows": "d:/code/app",
        "One": "/a/x",
        "Other": "/b/x",
        "Neither": "unplaced:claude-mem/x",
        "Whose worktree": "unplaced:claude-mem/x/wip",
    }
    assert (await everything(memory))["Windows"].files == ("Src/Main.cs",)


async def test_rows_keep_their_dates_and_words_and_lose_their_secrets(memory, source, repo):
    secret = SECRETS[0]
    source.session("s1", "shop", repo, prompt=f"Set up the wireguard tunnel {secret.text}")
    source.observation("Odd type", type="security_alert", narrative=secret.text, facts=["One", 2])
    source.observation(None, text="An early row\nwith a body", facts="not JSON", files_read=None)
    source.observation("x" * 90 + f" {secret.text}")
    source.add("session_summaries", learned="The MTU was too high", next_steps="Rotate keys")
    await memory.sharing.import_(source.close())

    found = await everything(memory)
    odd = found["Odd type"]
    assert (odd.type, odd.facts, odd.origin, odd.source, odd.session) == (
        "discovery",
        ("One", "2"),
        "claude-mem",
        "import",
        "s1",
    )
    assert MARCH_2025 < odd.valid_from < MARCH_2025 + 100
    assert found["An early row"].facts == ("not JSON",)
    (session,) = await memory.sessions("wireguard", project=repo)
    assert (session.summary.learned, session.summary.left_open) == (("The MTU was too high",), ("Rotate keys",))
    assert "claude --resume s1" in session.resume
    assert secret.value.encode() not in stored_bytes(memory.home)


async def test_the_source_is_left_as_it_was_running_or_at_rest(memory, source, repo):
    def on_disk():
        return {path.name: path.read_bytes() for path in source.path.parent.iterdir() if "-shm" not in path.name}

    source.session("s1", "shop", repo).observation("Still in the WAL")
    for added in (1, 0):
        before = on_disk()
        assert (await memory.sharing.import_(source.path.parent)).added == added
        assert [(found.label, found.count) for found in find_sources(os.environ)] == [("claude-mem", 1)]
        assert on_disk() == before
        source.close()
    assert os.listdir(source.path.parent) == ["claude-mem.db"]


async def test_a_forgotten_row_does_not_return_with_its_sessions_summary(memory, source, repo):
    source.session("s1", "shop", repo).observation("The zanzibar flag corrupts the nightly ledger")
    source.add("session_summaries", learned="The zanzibar flag corrupts the nightly ledger")
    await memory.sharing.import_(source.path)
    (lesson,) = (await everything(memory)).values()
    await memory.corrections.forget(await memory.scope(repo), [lesson.id])
    source.add("session_summaries", completed="More work")
    assert (await memory.sharing.import_(source.path)).forgotten == 1
    assert b"zanzibar" not in stored_bytes(memory.home)


async def test_excluded_projects_stay_out(memory, source, repo):
    await memory.reconfigure(save_settings(memory.home, "capture", {"exclude": [str(repo)]}))
    source.session("s1", "shop", repo).observation("Confidential")
    assert (await memory.sharing.import_(source.close())).excluded == 2
    assert await memory.projects.report() == []


async def test_other_and_damaged_databases_are_named(memory, source, tmp_path):
    with closing(sqlite3.connect(tmp_path / "other.db")) as database:
        database.execute("CREATE TABLE t (x)")
    with pytest.raises(ObserverError, match="not claude-mem's"):
        await memory.sharing.import_(tmp_path / "other.db")
    (tmp_path / "cut.db").write_bytes(two_of_a_name(source).read_bytes()[:5000])
    with pytest.raises(ObserverError, match="cannot be read"):
        await memory.sharing.import_(tmp_path / "cut.db")


def with_a_merger(source, repo, **fields):
    source.session("s1", "shop", repo).observation("Prices are cents").observation("Zanzibar buys us", **fields)
    source.add("session_summaries", learned="Zanzibar buys us in May")
    return source.session("s2", "shop", repo).observation("Taxes round down").close()


async def test_what_is_marked_sensitive_is_left_out(memory, source, repo, home):
    report = await memory.sharing.import_(with_a_merger(source, repo, type="sensitive"))
    assert report.added == 2 and "sensitive" in report.notes[0]
    assert b"zanzibar" not in stored_bytes(home).lower()


async def test_what_an_earlier_import_let_in_is_held_for_review(memory, source, repo):
    await memory.sharing.import_(with_a_merger(source, repo, concepts=["gotcha", "sensitive"]))  # as it was stored
    assert await memory.search("zanzibar", project=repo) and await memory.sessions("zanzibar", project=repo)
    async with memory.db.maintain() as sql:
        await sql.run("DELETE FROM migrations WHERE name LIKE '%sensitive_imports'")
        await migrate(sql)
    assert not await memory.search("zanzibar", project=repo) and not await memory.sessions("zanzibar", project=repo)
    assert "Zanzibar" not in repr(await memory.sessions(project=repo))
    assert len(await memory.search("", project=repo)) == 2
    scope = await memory.scope(repo)
    (item,) = await memory.upkeep.inbox(scope)
    await memory.upkeep.accept(scope, item.id)
    assert await memory.search("zanzibar", project=repo)


@pytest.mark.parametrize(
    "settings", ['{"CLAUDE_MEM_DATA_DIR": "~/mem"}', '\ufeff{"env": {"CLAUDE_MEM_DATA_DIR": "~/mem"}}']
)
async def test_a_data_folder_named_in_its_settings_is_found(memory, user_home, repo, settings):
    moved = with_a_merger(ClaudeMem(user_home / "mem" / "claude-mem.db"), repo)
    write(user_home / ".claude-mem" / "settings.json", settings)
    assert [found.path for found in find_sources(os.environ)] == [moved]
    assert (await memory.sharing.import_(user_home / ".claude-mem")).added == 3
