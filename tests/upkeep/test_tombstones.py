"""What is forgotten stays out of its own project, whatever becomes of that, and out of no other."""

import json
import shutil
import time

import pytest

from observer import Memory
from observer.records.filters import EVERYWHERE
from observer.store.config import save_settings
from observer.store.home import Home
from observer.upkeep.backups import restore
from tests.support.repos import add_worktree, make_repo
from tests.support.stories import Story
from tests.support.transfers import ClaudeMem, export
from tests.support.upkept import files_holding, ingest, said

HOW = pytest.mark.parametrize("how", ["session", "project"])


def begun(repo):
    return Story(repo, session="roaming").user("The Quokka deal closes in May.").answer("Noted.")


def whole(repo, other):
    """The session as it went on, unread: first where it began, then in another repository."""
    story = begun(repo).user("The Quokka price is secret.").answer("Noted.")
    story.cwd = str(other)
    return story.user("The Wombat blog needs a feed.").answer("Noted.")


async def forget(memory, repo, how):
    await memory.corrections.forget(
        await memory.scope(repo), session="roaming" * (how == "session"), project=how == "project"
    )


async def places(memory):
    return [session.project for session in await memory.sessions(project=EVERYWHERE)]


def another_store(tmp_path):
    home = Home.at(tmp_path / "laptop")
    save_settings(home, "search", {"embedding_model": "none"})
    return Memory(home)


@pytest.fixture
def blog(tmp_path):
    return make_repo(tmp_path / "blog")


@HOW
@pytest.mark.parametrize("then", ["nothing", "an empty backup", "no database"])
async def test_the_sessions_work_in_another_repository_still_arrives(home, keywords_only, repo, blog, how, then):
    async with Memory() as memory:
        empty = await memory.upkeep.backup()
        await ingest(memory, begun(repo))
        await forget(memory, repo, how)
    if then == "an empty backup":
        await restore(home, empty)
    elif then == "no database":
        home.database.unlink()
    async with Memory() as memory:
        await ingest(memory, whole(repo, blog))
        assert await places(memory) == [str(blog)]
    assert files_holding(home, "quokka") == []


@HOW
async def test_a_new_database_keeps_out_what_was_said_in_a_deleted_worktree(
    home, keywords_only, repo, blog, tmp_path, how
):
    worktree = add_worktree(repo, tmp_path / "side", "side")
    async with Memory() as memory:
        await ingest(memory, begun(worktree))
        await forget(memory, repo, how)
    shutil.rmtree(worktree)
    home.database.unlink()
    async with Memory() as memory:
        await ingest(memory, whole(worktree, blog))
        assert await places(memory) == [str(blog)]


@HOW
@pytest.mark.parametrize("change", ["link", "relink", "relink, and another repository in its place"])
async def test_it_outlasts_linking(memory, home, repo, blog, tmp_path, how, change):
    await ingest(memory, begun(repo))
    await forget(memory, repo, how)
    target = make_repo(tmp_path / "clone") if change == "link" else repo.rename(tmp_path / "moved")
    await memory.projects.link(str(repo), str(target), moved=change != "link")
    if "another" in change:
        make_repo(repo)
    await ingest(memory, whole(repo, blog))
    assert (await places(memory), files_holding(home, "quokka")) == ([str(blog)], [])


async def test_linking_a_forgotten_clone_keeps_none_of_the_others_history_out(memory, repo, tmp_path):
    clone = make_repo(tmp_path / "clone")
    await ingest(memory, begun(clone))
    await forget(memory, clone, "project")
    await memory.projects.link(str(clone), str(repo))
    await ingest(memory, begun(clone), said(repo, 1, "We use Postgres for orders."))
    assert [session.id for session in await memory.sessions(project=repo)] == ["day-1"]


async def test_a_repository_that_had_the_same_worktree_path_is_not_forgotten(home, keywords_only, repo, blog, tmp_path):
    async with Memory(home) as memory:
        await ingest(memory, said(add_worktree(blog, tmp_path / "wt", "feed"), 1, "The Wombat blog needs a feed."))
        await memory.upkeep.backup()
        shutil.rmtree(tmp_path / "wt")
        await ingest(memory, begun(add_worktree(repo, tmp_path / "wt", "deal")))
        await forget(memory, repo, "project")
    await restore(home)
    async with Memory(home) as memory:
        await ingest(memory, said(blog, 2, "We use Atom for the feed."))
        assert await places(memory) == [str(blog)] * 2


@HOW
async def test_forgetting_does_not_redo_a_link_that_a_restore_undid(home, keywords_only, repo, blog, tmp_path, how):
    clone = make_repo(tmp_path / "clone")
    async with Memory(home) as memory:
        await ingest(memory, said(repo, 1, "We use Postgres for orders."))
        await memory.upkeep.backup()
        await ingest(memory, begun(clone))
        await memory.projects.link(str(clone), str(repo))
        await forget(memory, repo, how)
    await restore(home)
    async with Memory(home) as memory:
        await ingest(memory, begun(clone), Story(clone, session="new", at=time.time() + 60).user("Add a feed."))
        assert [session.id for session in await memory.sessions(project=clone)] == ["new"]
        assert files_holding(home, "quokka") == []


@HOW
async def test_a_backup_from_before_a_link_is_cleared_too(memory, home, repo, tmp_path, how):
    clone = make_repo(tmp_path / "clone")
    await ingest(memory, begun(clone))
    await memory.upkeep.backup()
    await memory.projects.link(str(clone), str(repo))
    await forget(memory, repo, how)
    assert files_holding(home, "quokka") == []


@HOW
@pytest.mark.parametrize("mapped", [False, True])
async def test_it_travels_with_an_export_to_a_store_that_has_the_project_already(
    memory, repo, blog, tmp_path, how, mapped
):
    await ingest(memory, begun(repo))
    await forget(memory, repo, how)
    file = await export(memory, tmp_path / "all.jsonl")
    there = make_repo(tmp_path / "there") if mapped else repo
    async with another_store(tmp_path) as laptop:
        await laptop.remember("Known before", project=there)
        report = await laptop.sharing.import_(file, mapping={str(repo): str(there)} if mapped else {})
        await ingest(laptop, whole(there, blog))
        assert (report.skipped, await places(laptop)) == ([], [str(blog)])


async def test_an_imported_record_does_not_return_by_way_of_another_project(memory, repo, blog, tmp_path):
    async with another_store(tmp_path) as laptop:
        await ingest(laptop, begun(make_repo(tmp_path / "there")))
        file = await export(laptop, tmp_path / "all.jsonl")
    await memory.sharing.import_(file, project=str(repo))
    await forget(memory, repo, "session")
    await memory.sharing.import_(file, project=str(blog))
    assert await places(memory) == []


async def test_a_session_that_was_forgotten_while_unplaced_does_not_return_once_it_is_placed(memory, repo, tmp_path):
    source = ClaudeMem(tmp_path / "claude-mem.db").session("roaming", "nameless", prompt="The Quokka deal").close()
    (unplaced,) = (await memory.sharing.import_(source)).unplaced
    await forget(memory, unplaced, "session")
    await memory.sharing.import_(source, mapping={unplaced: str(repo)})
    assert await places(memory) == []


@pytest.mark.parametrize("kept_in", ["forgotten.jsonl", "an export"])
async def test_a_tombstone_of_the_first_release_holds_in_every_project(
    home, keywords_only, repo, blog, tmp_path, kept_in
):
    at = whole(repo, blog).at + 1
    if kept_in == "forgotten.jsonl":
        home.create()
        line = {"sessions": ["roaming"], "within": "a-project", "at": at, "uid": "g1"}
        (home.path / kept_in).write_text(json.dumps(line))
    async with Memory() as memory:
        if kept_in == "an export":
            lines = [{"kind": "observer-export", "version": 1}]
            lines += [{"kind": "forgotten", "what": "session", "id": "roaming", "at": at}, {"kind": "end", "lines": 3}]
            (tmp_path / "old.jsonl").write_text("\n".join(map(json.dumps, lines)))
            await memory.sharing.import_(tmp_path / "old.jsonl")
        await ingest(memory, whole(repo, blog))
        assert await places(memory) == []
