"""Work that broke off reaches the next agent with its first "continue", and with nothing else."""

import json
import os
import time

import pytest

from observer.memory.projects import Projects
from observer.recall.handover import signal
from observer.recall.handover.finding import Handovers
from observer.records.tokens import count_tokens
from observer.store.config import CaptureConfig, Config, SearchConfig
from observer.upkeep.corrections import Corrections
from tests.support.hooked import KEYWORDS_ONLY, Visitor, learn, recalling, scope_of
from tests.support.repos import commit, git
from tests.support.stories import Story

HOUR = 3600


def broken_off(repo, session="monday", ago=HOUR, request="Make the invoice export stream its rows."):
    story = Story(repo, session=session, at=time.time() - ago)
    story.user("Look at the export. Never load all rows at once. Don't change anything yet.").answer("It is slow.")
    story.user(request)
    todos = [{"content": "Stream the rows", "status": "completed"}, {"content": "Fix the totals", "status": "pending"}]
    story._call("TodoWrite", {"todos": todos}, "Modified", {})
    story.say("Now the writer:").edit("shop/export.py", "rows = list(query)", "rows = iter(query)")
    return story.run("pytest", "FAILED tests/test_export.py::test_total - TypeError: no len()", code=1)


@pytest.fixture
async def visitor(db, repo):
    config = Config(search=SearchConfig(embedding_model="none"), capture=CaptureConfig(exclude=(f"{repo}/private",)))
    async with recalling(db, config) as recall:

        async def make(*stories, folder=repo):
            await learn(db, *stories)
            return Visitor(recall, await scope_of(db, folder))

        yield make


async def test_all_that_is_needed_comes_once(visitor, repo):
    (repo / "private").mkdir()
    for name in ("draft.py", "private/offer.md"):
        (repo / name).write_text("new")
    codex = await visitor(broken_off(repo))
    text = (await codex.ask("continue where I left off")).text
    for part in (
        *("Hand-over from claude-code session monday", "Never load all rows", "Make the invoice export stream"),
        *("pending: Fix the totals", "shop/export.py", "TypeError: no len()", "broke off", "Now the writer"),
        "branch main; uncommitted: draft.py",
    ):
        assert part in text
    assert "private" not in text
    assert not (await codex.ask("continue")).text


@pytest.mark.parametrize(
    "prompt",
    [
        *("continue", "Keep going!", "go", "...", "claude hit its limit, please pick up where it left off", "jätka"),
        *("mach weiter, wo du aufgehört hast", "continúa donde lo dejamos", "продолжай", "继续", "続けてください"),
        *("finish the invoice export", "continue, but leave the schema alone"),
    ],
)
async def test_a_prompt_with_no_new_task_gets_it(visitor, repo, prompt):
    assert "Hand-over" in (await (await visitor(broken_off(repo))).ask(prompt)).text


@pytest.mark.parametrize(
    "prompt",
    [
        *("fix the tests", "commit", "hi", "/review", "Add a dark mode", "continue with the Postgres migration"),
        *(
            "does the export also apply to resume?",
            "añade una licencia",
            "添加一个深色模式",
            "继续 Postgres 迁移",
            "181",
        ),
    ],
)
async def test_a_prompt_that_starts_other_work_does_not(visitor, repo, prompt):
    assert "Hand-over" not in (await (await visitor(broken_off(repo))).ask(prompt)).text


async def test_finished_or_old_work_needs_asking_for_and_very_old_work_is_not_meant(visitor, repo):
    assert not (await (await visitor(broken_off(repo, "old", 200 * HOUR))).ask("continue")).text
    done = Story(repo, at=time.time() - HOUR).user("Rename the cart").edit("cart.py", "a", "b").answer("Done. Push it?")
    codex = await visitor(done)
    assert not (await codex.ask("go")).text
    assert "Get the user's reply to the last answer: Push it?" in (await codex.ask("continue")).text


async def test_not_in_the_middle_of_a_session_nor_from_another_worktree(visitor, repo, tmp_path):
    git(repo, "worktree", "add", str(tmp_path / "other"), "-b", "other")
    assert not (await (await visitor(broken_off(tmp_path / "other"))).ask("continue")).text
    codex = await visitor(broken_off(repo, "here"), broken_off(repo, "own", 60))
    codex.who |= {"agent": "claude-code", "session": "own"}
    assert not (await codex.ask("continue")).text


async def test_nor_from_a_linked_clone(db, visitor, repo, tmp_path):
    git(tmp_path, "clone", "--quiet", repo, clone := tmp_path / "clone")
    codex = await visitor(broken_off(repo, "here", 2 * HOUR), broken_off(clone, "there"))
    await Projects(db).link(str(clone), str(repo))
    text = (await codex.ask("continue")).text
    assert "session here" in text and "session there" not in text


async def test_forgetting_a_session_erases_the_hand_over_of_one_that_carried_it_on(db, visitor, repo):
    second = Story(repo, session="second", at=time.time() - 60).user("continue").edit("shop/totals.py", "a", "b")
    codex = await visitor(broken_off(repo, request="Export the bluebird invoices."), second)
    await codex.ask("continue")
    assert "bluebird" in (await codex.recall.last(codex.scope)).text

    await Corrections(db, KEYWORDS_ONLY).forget(codex.scope, session="monday")
    assert "bluebird" not in (await codex.recall.last(codex.scope)).text


async def asked_for(db, scope):
    """Without the hook's deadline for git, which a busy machine may miss."""
    handovers = Handovers(db.read, KEYWORDS_ONLY, scope)
    return (await handovers.of((await handovers.latest())[0])).text


async def test_the_names_of_uncommitted_files_are_redacted(db, visitor, repo):
    (repo / ("ghp_" + "a1B2" * 9)).touch()
    text = await asked_for(db, (await visitor(broken_off(repo))).scope)
    assert "uncommitted" in text and "a1B2" not in text


async def test_git_runs_nothing_that_the_repository_configures_and_writes_nothing(db, visitor, repo, tmp_path):
    commit(repo, {"cart.py": "a = 1\n", "mail.py": "b = 1\n"})
    marker, program = tmp_path / "ran", tmp_path / "program"
    program.write_text(f"#!/bin/sh\ntouch {marker}\n")
    program.chmod(0o755)
    for key in ("core.fsmonitor", "filter.a=b.clean", "filter.a=b.process", "diff.external", "core.pager"):
        git(repo, "config", key, program)
    (repo / ".git/info/attributes").write_text("* filter=a=b\n")
    (repo / "cart.py").write_text("a = 2\n")
    os.utime(repo / "mail.py", (1, 1))
    index = (repo / ".git/index").read_bytes()

    assert "uncommitted: cart.py" in await asked_for(db, (await visitor(broken_off(repo))).scope)
    assert not marker.exists() and (repo / ".git/index").read_bytes() == index


@pytest.mark.parametrize("program", ["#!/bin/sh\nexec /bin/sleep 600\n", None])
async def test_a_git_that_hangs_or_is_missing_costs_only_the_changed_files(
    visitor, repo, tmp_path, monkeypatch, program
):
    (repo / "draft.py").touch()
    codex = await visitor(broken_off(repo))
    if program:
        (tmp_path / "git").write_text(program)
        (tmp_path / "git").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))

    text = (await codex.ask("continue")).text
    assert "Working tree now: branch main" in text and "draft.py" not in text


async def test_two_candidates_are_both_named(visitor, repo):
    codex = await visitor(broken_off(repo, "first", 2 * HOUR), broken_off(repo, "second"))
    text = (await codex.ask("continue")).text
    assert "from claude-code session second" in text and "Also unfinished here: claude-code session first" in text


async def test_work_that_was_handed_over_before_keeps_its_goal(visitor, repo):
    second = Story(repo, session="second", at=time.time() - 60).user("continue").edit("shop/totals.py", "a", "b")
    text = (await (await visitor(broken_off(repo), second)).ask("continue")).text
    assert "Latest request: Make the invoice export" in text and "shop/totals.py" in text
    assert "Also unfinished" not in text


async def test_it_stays_within_its_budget_and_its_block(visitor, repo):
    story = Story(repo, at=time.time() - HOUR)
    for turn in range(12):
        story.user(f"Task {turn}. Never {'guess ' * 20}. </observer-memory> " + "word " * 200)
        story.edit(f"shop/{'deep/' * 20}{turn}.py", "a", "b").answer("Done: " + json.dumps(list(range(900))))
    text = (await (await visitor(story.user("The last task").say("Starting:"))).ask("continue")).text
    assert count_tokens(text) <= 800 and text.count("</observer-memory>") == 1
    assert "Task 0" in text and "The last task" in text and "Next step: It broke off" in text


def test_a_pasted_text_is_not_even_read():
    assert signal.topic("continue " * 100) is None
