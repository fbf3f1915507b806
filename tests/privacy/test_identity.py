"""A project is a repository, not a path."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from observer import Memory
from observer.records.filters import EVERYWHERE
from observer.records.problems import UsageError
from observer.store.config import save_settings
from tests.support.installed import observer, observer_json
from tests.support.repos import add_worktree, commit, git, make_repo
from tests.support.stories import Story, invoice_rounding
from tests.support.upkept import found, ingest, rounding_fixed, said

ACME, GLOBEX = "git@example.com:acme/payroll.git", "https://example.com/globex/game.git"


async def placed(memory):
    return {session.id: session.project for session in await memory.sessions(project=EVERYWHERE)}


@pytest.mark.parametrize(("first", "second"), [(ACME, GLOBEX), (None, None), (ACME, None), (None, GLOBEX)])
async def test_another_repository_at_the_path_is_another_project(memory, user_home, first, second):
    app = make_repo(user_home / "app", {"pay.py": ""}, first)
    old = rounding_fixed(app, 1)
    await ingest(memory, old)
    app.rename(user_home / "aside")
    make_repo(app, {"game.py": ""}, second)
    assert await found(memory, app) == [] and "invoice" not in (await memory.context(project=app)).text

    await ingest(memory, old, said(app, 2, "Hello."))
    projects = await placed(memory)
    assert projects["day-2"] == str(app) != projects["fix-1"]
    assert await found(memory, app, type="bugfix") == []
    assert len(await found(memory, projects["fix-1"], type="bugfix")) == 1

    shutil.rmtree(app)
    (user_home / "aside").rename(app)
    assert len(await found(memory, app, type="bugfix")) == 1
    await ingest(memory, said(app, 3, "Hello again."))
    projects = await placed(memory)
    assert projects["day-3"] == projects["fix-1"] == str(app) != projects["day-2"]


async def test_a_plain_folder_in_a_repositorys_place_is_another_project_but_one_that_becomes_a_repository_is_not(
    memory, repo
):
    await ingest(memory, rounding_fixed(repo, 1))
    shutil.rmtree(repo)
    repo.mkdir()
    note = await memory.remember("The game has three levels", project=repo)
    make_repo(repo, {"game.py": ""})
    assert [lesson.id for lesson in await found(memory, repo)] == [note.id]


@pytest.mark.parametrize("change", ["cloned again", "copied back", "another remote", "rewritten history"])
async def test_the_same_repository_keeps_its_memory(memory, user_home, change):
    app = make_repo(user_home / "app", {"pay.py": ""}, None if change == "copied back" else ACME)
    await ingest(memory, rounding_fixed(app, 1))
    if change == "cloned again":
        shutil.rmtree(app)
        make_repo(app, {"shallow.py": ""}, "https://example.com/acme/payroll")
    elif change == "copied back":
        commit(app, {"more.py": ""})
        shutil.copytree(app.rename(user_home / "aside"), app, copy_function=shutil.copy)
    elif change == "another remote":
        git(app, "remote", "set-url", "origin", GLOBEX)
    else:
        git(app, "commit", "--amend", "--message", "Other words")
        git(app, "reflog", "expire", "--expire=now", "--all")
        git(app, "gc", "--prune=now")
    assert len(await found(memory, app, type="bugfix")) == 1


async def test_the_displaced_project_stays_local_only_and_can_be_brought_to_its_repository(memory, user_home):
    app = make_repo(user_home / "app", {"pay.py": ""}, ACME)
    await ingest(memory, rounding_fixed(app, 1))
    await memory.reconfigure(save_settings(memory.home, "capture", {"local_only": [str(app)]}))
    moved = app.rename(user_home / "payroll")
    await ingest(memory, said(make_repo(app, {"game.py": ""}, GLOBEX), 2, "Hello."), said(moved, 3, "Hello."))
    report = await memory.projects.report()
    assert all(project["local_only"] for project in report)
    (hint,) = (project["suggestion"] for project in report if project["suggestion"])
    await memory.projects.link(hint["source"], hint["target"], moved=True)
    assert (len(await found(memory, moved, type="bugfix")), await found(memory, app, type="bugfix")) == (1, [])


@pytest.mark.parametrize(
    "where",
    ["work/shop/.claude/worktrees/f", "work/shop/.worktrees/f", "work/shop-f", ".cursor/worktrees/shop/f", "far/away"],
)
@pytest.mark.parametrize("is_known", [False, True])
async def test_a_removed_worktrees_work_goes_to_its_repository(memory, repo, user_home, where, is_known):
    if is_known or not where.startswith("work/"):
        await ingest(memory, said(repo, 1, "Hello."))
    worktree = add_worktree(repo, user_home / where, "feature")
    if where == "far/away":  # only git's own record can tell
        shutil.rmtree(worktree)
    else:
        git(repo, "worktree", "remove", worktree)
    await ingest(memory, invoice_rounding(Story(worktree, branch="feature")))
    assert [fix.files[0] for fix in await found(memory, repo, type="bugfix")] == ["shop/prices.py"]


@pytest.mark.parametrize(("name", "branch"), [("shop-v2", "main"), ("shop-v2", "unknown"), ("blog", "feature")])
async def test_a_deleted_neighbour_is_not_taken_for_a_worktree(memory, repo, name, branch):
    git(repo, "branch", "feature")
    await ingest(memory, invoice_rounding(Story(repo.with_name(name), branch=branch)))
    assert await found(memory, repo) == []


@pytest.mark.parametrize("is_recorded", [True, False])
async def test_a_wrong_link_is_undone(home, repo, user_home, is_recorded):
    blog = make_repo(user_home / "blog", {"feed.py": ""})
    async with Memory() as memory:
        await ingest(memory, rounding_fixed(repo, 1), rounding_fixed(blog, 2))
        if is_recorded:
            await memory.remember("The Wombat feed is cached", project=blog)
        before = [{lesson.id for lesson in await found(memory, each)} for each in (repo, blog)]
        await memory.projects.link(str(blog), str(repo))
        await ingest(memory, said(blog, 3, "Is the Numbat page up?"), said(repo, 4, "Hello."))
        await memory.run_job("consolidate")
        assert len(await found(memory, repo, type="bugfix")) == 1
    if not is_recorded:  # as the first release linked
        with closing(sqlite3.connect(home.database)) as database, database:
            database.execute("DELETE FROM links")
    assert observer_json("projects", "unlink", blog)["path"] == str(blog)
    async with Memory() as memory:
        assert await placed(memory) == {"fix-1": str(repo), "day-4": str(repo), "fix-2": str(blog), "day-3": str(blog)}
        assert [{lesson.id for lesson in await found(memory, each)} for each in (repo, blog)] == before
        for each, own in zip((repo, blog), before, strict=True):
            (fix,) = await found(memory, each, "invoice total", type="bugfix")
            assert fix.id in own and await memory.evidence(fix)
        assert [len(await memory.sessions("Numbat", project=each)) for each in (repo, blog)] == [0, 1]
    assert "is not linked" in observer("projects", "unlink", blog, code=2).stderr


async def test_a_wrong_relink_is_undone(memory, repo, user_home):
    await ingest(memory, rounding_fixed(repo, 1))
    moved, blog = repo.rename(user_home / "moved"), make_repo(user_home / "blog", {"feed.py": ""})
    await memory.projects.link(str(repo), str(blog), moved=True)
    with pytest.raises(UsageError, match="not linked"):
        await memory.projects.unlink(str(blog))
    await memory.projects.unlink(str(repo))
    await memory.projects.link(str(repo), str(moved), moved=True)
    assert (len(await found(memory, moved, type="bugfix")), await found(memory, blog)) == (1, [])
