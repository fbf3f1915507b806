"""Scope comes from the full path."""

import shutil

import pytest

from observer import Memory
from observer.records.filters import EVERYWHERE
from observer.records.observations import Source
from observer.records.problems import ObserverError
from observer.store.config import save_settings
from tests.support.installed import observer, observer_json
from tests.support.repos import add_worktree, git, make_repo
from tests.support.stories import Story, invoice_rounding


@pytest.fixture
async def memory():
    async with Memory() as opened:
        yield opened


@pytest.fixture
def work(memory, user_home):
    async def ingest(story):
        return await memory.ingest([story.save(user_home / ".claude")])

    return ingest


async def fixes(memory, folder):
    return [hit.observation for hit in await memory.search(project=folder, type="bugfix")]


async def test_subfolders_symlinks_and_worktrees_share_one_memory_that_outlives_the_worktree(
    memory, work, repo, tmp_path
):
    worktree = add_worktree(repo, tmp_path / "hotfix", "hotfix")
    await work(invoice_rounding(Story(worktree, branch="hotfix")))
    shutil.rmtree(worktree)
    await work(invoice_rounding(Story(worktree, session="late", branch="hotfix")))
    (repo / "web").mkdir()
    (tmp_path / "link").symlink_to(repo)
    for folder in (repo, repo / "web", tmp_path / "link"):
        found = await fixes(memory, folder)
        assert [(fix.project, fix.branch, fix.files[0]) for fix in found] == [
            (str(repo), "hotfix", "shop/prices.py")
        ] * 2


async def test_paths_that_only_look_alike_stay_apart(memory, work, tmp_path):
    ours = make_repo(tmp_path / "x" / "a-b", remote="git@example.com:team/shop.git")
    await work(invoice_rounding(Story(ours)))
    for other in (tmp_path / "x" / "a" / "b", tmp_path / "y" / "a-b"):
        make_repo(other, remote="git@example.com:team/shop.git")
        assert await fixes(memory, other) == []
        assert await memory.observations([1, 2, 3], project=other) == []
    git(ours, "remote", "set-url", "origin", "git@example.com:team/renamed.git")
    assert len(await fixes(memory, ours)) == 1


async def test_a_session_that_changes_repository_is_split(memory, work, repo, tmp_path):
    other = make_repo(tmp_path / "other")
    story = Story(other).user("What does this service do?").answer("It sends mail.")
    story.cwd = str(repo)
    await work(invoice_rounding(story))
    assert (len(await fixes(memory, repo)), len(await fixes(memory, other))) == (1, 0)
    assert await memory.sessions("invoice", project=other, since="2027-01-01") == []
    await memory.projects.link(str(other), str(repo))
    (session,) = await memory.sessions(project=EVERYWHERE)
    assert session.prompts == 2


async def test_outside_git_a_folder_takes_in_only_its_own_sessions_subfolders(memory, work, tmp_path):
    (tmp_path / "notes" / "inner").mkdir(parents=True)
    story = Story(tmp_path / "notes", session="outer").user("Look inside")
    story.cwd = str(tmp_path / "notes" / "inner")
    await work(story.run("ls").answer("Nothing there."))
    await work(Story(tmp_path / "notes" / "inner", session="inner").user("And here?").answer("Nothing."))
    placed = {session.id: session.project for session in await memory.sessions(project=EVERYWHERE)}
    assert placed == {"outer": str(tmp_path / "notes"), "inner": str(tmp_path / "notes" / "inner")}


async def test_two_spellings_of_a_windows_path_are_one_project(memory, work):
    for name, cwd in (("one", "C:\\Repo"), ("two", "c:/repo")):
        await work(Story(cwd, session=name).user("Explain the build").answer("It uses make."))
    assert len(await memory.sessions(project="C:\\REPO")) == 2


def test_a_moved_repository_is_noticed_and_relinked(daemon, repo, user_home):
    observer("ingest", invoice_rounding(Story(repo)).save(user_home / ".claude"))
    (user_home / "moved").mkdir()
    moved = repo.rename(user_home / "moved" / "shop")
    answer = daemon.start().hook(
        "claude-code", "SessionStart", {"session_id": "new", "cwd": str(moved), "source": "startup"}
    )
    assert f"observer projects relink {repo} {moved}" in answer["systemMessage"]
    observer("projects", "relink", repo, cwd=moved)
    assert len(observer_json("search", "invoice rounding", cwd=moved)) == 3
    assert [project["path"] for project in observer_json("projects")] == [str(moved)]


def test_clones_with_one_remote_are_suggested_and_linked(user_home):
    clones = [make_repo(user_home / name, remote="https://example.com/team/shop") for name in ("one", "two")]
    for clone in clones:
        observer("ingest", invoice_rounding(Story(clone, session=clone.name)).save(user_home / ".claude"))
    assert f"observer projects link {clones[1]} {clones[0]}" in observer("projects").stdout
    observer("projects", "local-only", clones[1])
    observer("projects", "link", clones[1], clones[0])
    assert len(observer_json("search", "invoice", "--type", "bugfix", cwd=clones[1])) == 2
    assert [project["local_only"] for project in observer_json("projects")] == [True]
    assert "neither a folder nor" in observer("projects", "link", "/no/such", clones[0], code=1).stderr


async def test_a_session_goes_on_after_a_move_and_the_old_path_is_free_again(memory, work, repo, user_home):
    story = invoice_rounding(Story(repo))
    rest, story.records = story.records, story.records[:-5]
    await work(story)
    await memory.projects.restrict(str(repo), "local_only")
    await memory.projects.link(str(repo), str(moved := repo.rename(user_home / "moved")), moved=True)
    story.records = rest
    await work(story)
    assert sorted(hit.observation.type for hit in await memory.search(project=moved)) == ["bugfix", *["dead-end"] * 2]
    await work(Story(make_repo(repo), session="new").user("Start a new shop").answer("Started."))
    assert await fixes(memory, repo) == []
    assert next(project for project in await memory.projects.report() if project["path"] == str(moved))["local_only"]


async def test_exclusion_holds_for_subfolders_deleted_worktrees_and_agents_notes(memory, work, home, repo, user_home):
    secret = make_repo(user_home / "secret")
    worktree = add_worktree(secret, user_home / "hotfix", "hotfix")
    (repo / "vendor").mkdir()
    await memory.reconfigure(save_settings(home, "capture", {"exclude": ["~/secret", "~/work/shop/vendor"]}))
    stories = [invoice_rounding(Story(folder, session=folder.name)) for folder in (repo / "vendor", worktree)]
    await work(stories[1])
    shutil.rmtree(worktree)
    assert [(await work(story))["events"] for story in stories] == [0, 0]
    with pytest.raises(ObserverError, match="excluded"):
        await memory.remember("A note", project=secret, source=Source.AGENT)
    await memory.set_paused(True)
    with pytest.raises(ObserverError, match="paused"):
        await memory.remember("A note", project=repo, source=Source.AGENT)
    with pytest.raises(ObserverError, match="neither a folder"):
        await memory.projects.restrict("secrte", "exclude")


async def test_an_ingest_stops_when_the_settings_change_under_it(memory, home, repo, user_home):
    paths = [invoice_rounding(Story(repo, session=name)).save(user_home / ".claude") for name in "abc"]
    with pytest.raises(ObserverError, match="settings changed"):
        await memory.ingest(paths, progress=lambda *_: save_settings(home, "capture", {"exclude": [str(repo)]}))
    assert len(await memory.sessions(project=repo)) == 1
