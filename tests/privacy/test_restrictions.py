"""`exclude` and `local_only` go by what is touched and by which repository it is, not only by the working folder."""

import os
import shutil
import time

import pytest

from observer import Memory
from observer.memory.tailer import Tailer
from observer.records.filters import EVERYWHERE
from observer.records.observations import Source
from observer.records.problems import ObserverError
from observer.store.config import save_settings
from tests.support.repos import add_worktree, git, make_repo
from tests.support.stories import Story, invoice_rounding
from tests.support.upkept import files_holding, ingest, said

TOUCHES = {
    "an edit": lambda story: story.edit("client/app.py", "x = 1", "rate_zanzibar = 0.37"),
    "a read": lambda story: story.read("client/app.py"),
    "a change of folder": lambda story: story.run("cd client && pytest", "FAILED test_zanzibar", code=1),
    "an operand": lambda story: story.run("git -C client log --oneline", "1a2b3c4 Add the zanzibar rate"),
    "an option": lambda story: story.run("make --directory=~/work/client", "zanzibar built"),
    "a variable": lambda story: story.run('python "$HOME/work/client/app.py"', "zanzibar"),
    "a search from above": lambda story: story.run("grep -rn rate .", "./client/app.py:2:rate_zanzibar = 0.37"),
    "a symlink": lambda story: story.read("shortcut/app.py"),
    "a worktree": lambda story: story.read("hotfix/app.py"),
}


@pytest.fixture
def client(user_home):
    return make_repo(user_home / "work" / "client", {"app.py": "x = 1\n", "secret/rates.py": "y = 1\n"})


async def listing(memory, restriction, *entries):
    await memory.reconfigure(save_settings(memory.home, "capture", {restriction: list(entries)}))


async def follow(memory):
    """Reads as the daemon does."""
    tailer = Tailer(memory.db, os.environ)
    await tailer.begin()
    await tailer.rescan()
    while await tailer.step(memory.config):
        pass


async def is_shared(memory, folder):
    note = await memory.remember("Rates are kept in cents", project=folder, type="decision")
    try:
        return bool(await memory.sharing.share(await memory.scope(folder), [note.id], dry_run=True))
    except ObserverError as error:
        assert "local only" in str(error)
        return False


@pytest.mark.parametrize("how", TOUCHES)
async def test_a_turn_that_touches_an_excluded_project_stays_out_and_the_others_enter(memory, client, how):
    (client.parent / "shortcut").symlink_to(client)
    add_worktree(client, client.parent / "hotfix", "hotfix")
    await listing(memory, "exclude", "~/work/client")
    story = Story(client.parent).user("Is the Wombat blog up?").answer("Yes.").user("Fix the zanzibar payout")
    TOUCHES[how](story).answer("The zanzibar rate was rounded twice.").user("Add a Numbat feed").answer("Added.")
    await ingest(memory, story)
    (session,) = await memory.sessions(project=EVERYWHERE)
    assert (files_holding(memory.home, "zanzibar"), session.prompts) == ([], 2)
    assert files_holding(memory.home, "wombat") and files_holding(memory.home, "numbat")
    assert await memory.upkeep.backup()  # which checks the database


async def test_a_turn_that_is_read_piece_by_piece_is_taken_back_and_can_be_read_once_that_is_lifted(
    memory, client, user_home
):
    await listing(memory, "exclude", str(client))
    await follow(memory)
    story = Story(client.parent, at=time.time())
    for step in (
        lambda: story.user("Fix the zanzibar payout"),
        lambda: TOUCHES["an edit"](story),
        lambda: story.answer("The zanzibar rate was rounded twice."),
        lambda: story.user("Add a Numbat feed"),
    ):
        path = step().save(user_home / ".claude")
        await follow(memory)
    assert [body for body in await memory.db.read.column("SELECT body FROM events") if "zanzibar" in body] == []
    assert [session.prompts for session in await memory.sessions(project=EVERYWHERE)] == [1]
    await listing(memory, "exclude")
    await memory.ingest([path])
    assert [session.prompts for session in await memory.sessions(project=EVERYWHERE)] == [2]


async def test_a_call_on_an_excluded_file_stays_off_the_disk_while_it_runs(memory, client, user_home):
    await listing(memory, "exclude", str(client))
    await follow(memory)
    story = TOUCHES["an edit"](Story(client.parent, at=time.time()).user("Fix the payout"))
    story.records.pop()
    story.save(user_home / ".claude")
    await follow(memory)
    assert files_holding(memory.home, "zanzibar") == []


async def test_naming_or_listing_an_excluded_folder_keeps_nothing_out(memory, client):
    await listing(memory, "exclude", str(client))
    await ingest(memory, Story(client.parent).user("What is here?").run("ls", "client\nshop").answer("Two projects."))
    assert [session.tool_calls for session in await memory.sessions(project=EVERYWHERE)] == [1]


async def test_an_agents_note_on_an_excluded_file_is_refused(memory, client):
    await listing(memory, "exclude", str(client))
    with pytest.raises(ObserverError, match="excluded"):
        await memory.remember("A rate", project=client.parent, files=["client/app.py"], source=Source.AGENT)


def elsewhere(client, how):
    target = client.parent.parent / "client-2026"
    if how == "renamed":
        return client.rename(target)
    if how == "moved to another disk":
        shutil.copytree(client, target, copy_function=shutil.copy)
        shutil.rmtree(client)
        return target
    if how == "cloned":
        git(client.parent, "clone", "--quiet", client, target)
        return target
    return make_repo(target, remote="https://example.com/acme/client")


@pytest.mark.parametrize("entry", ["~/work/client", "~/work", "~/w*/cl*", "~/work/client/secret", "~/work/*/secret"])
@pytest.mark.parametrize("how", ["renamed", "moved to another disk", "cloned", "cloned from its remote"])
async def test_an_exclusion_follows_the_repository_also_without_the_database(home, client, entry, how):
    if "remote" in how:
        git(client, "remote", "add", "origin", "git@example.com:acme/client.git")
    async with Memory() as memory:
        await listing(memory, "exclude", entry)
    moved = elsewhere(client, how)
    (moved / "secret").mkdir(exist_ok=True)
    home.database.unlink()
    async with Memory() as memory:
        await ingest(memory, said(moved / "secret", 1, "We decided to sell the Quixote unit."))
        await ingest(memory, said(make_repo(moved.with_name("blog"), {"a": "b"}), 2, "We use Wombat."))
    assert files_holding(home, "wombat") and not files_holding(home, "quixote")


@pytest.mark.parametrize("how", ["renamed", "moved to another disk", "cloned"])
async def test_work_under_a_later_name_stays_out_when_that_is_gone_too(memory, client, how):
    await listing(memory, "exclude", str(client))
    story = said(moved := elsewhere(client, how), 1, "We decided to sell the Quixote unit.")
    await ingest(memory, story)
    shutil.rmtree(moved)
    await ingest(memory, story)
    assert files_holding(memory.home, "quixote") == []


@pytest.mark.parametrize("entry", ["~/work/client", "~/work"])
async def test_it_is_lifted_under_the_new_name(memory, client, entry):
    await ingest(memory, said(client, 2, "Hello."))
    await listing(memory, "exclude", entry)
    moved = elsewhere(client, "renamed")
    await memory.projects.restrict(str(moved), "exclude", on=False)
    await memory.reconfigure(save_settings(memory.home, "capture", {}))
    await ingest(memory, said(moved, 1, "We decided to sell the Quixote unit."))
    assert files_holding(memory.home, "quixote")


@pytest.mark.parametrize("where", ["work/client/.claude/worktrees/f", "work/client-f", ".codex/worktrees/1a/client"])
async def test_an_exclusion_covers_a_worktree_that_came_and_went_unseen(memory, client, user_home, where):
    await listing(memory, "exclude", str(client))
    worktree = add_worktree(client, user_home / where, "feature")
    git(client, "worktree", "remove", worktree)
    await ingest(memory, Story(worktree, branch="feature").user("We decided to sell the Quixote unit.").answer("OK."))
    assert files_holding(memory.home, "quixote") == []


async def test_excluding_the_folder_of_a_worktree_leaves_the_repository_observed(memory, client, user_home):
    add_worktree(client, user_home / "scratch" / "try", "try")
    await listing(memory, "exclude", "~/scratch")
    await ingest(memory, said(client, 1, "Hello."), said(client, 2, "We use Wombat."))
    assert len(await memory.sessions(project=client)) == 2


async def test_work_done_under_an_exclusion_is_read_afterwards_only_on_request(memory, client, user_home):
    await follow(memory)
    await listing(memory, "exclude", str(client))
    story = Story(client, at=time.time() - 0.9).user("We decided to sell the Quixote unit.")
    path = story.save(user_home / ".claude")
    time.sleep(0.2)
    await listing(memory, "exclude")
    await follow(memory)
    assert files_holding(memory.home, "quixote") == []
    await memory.ingest([path])
    assert files_holding(memory.home, "quixote")


@pytest.mark.parametrize("entry", ["~/work/client/secret", "~/work/*/secret", "*/secret", "~/w?rk/client", "~/work/c*"])
async def test_local_only_holds_a_project_back_by_any_spelling_and_after_a_rename(memory, client, repo, entry):
    await listing(memory, "local_only", entry)
    assert (await is_shared(memory, client), await is_shared(memory, repo)) == (False, True)
    assert not await is_shared(memory, elsewhere(client, "renamed"))


async def test_a_project_whose_session_touched_a_local_only_file_is_held_back_while_that_is_listed(
    memory, client, repo
):
    await listing(memory, "local_only", str(client))
    await ingest(memory, Story(repo).user("Copy the rate").read("../client/app.py").answer("It is 0.37."))
    assert not await is_shared(memory, repo)
    assert [project["local_only"] for project in await memory.projects.report()] == [True]
    await listing(memory, "local_only", "~/other")
    assert await is_shared(memory, repo)


@pytest.mark.parametrize("restriction", ["exclude", "local_only"])
async def test_what_was_learned_of_a_file_before_it_was_listed_stays_here(memory, repo, restriction):
    await ingest(memory, invoice_rounding(Story(repo)))
    await listing(memory, restriction, "*/prices.py")
    assert not await is_shared(memory, repo)
