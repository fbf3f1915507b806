import time
from dataclasses import replace

import pytest

from observer.records.observations import Citation, Closure, Ending, ObservationType, Source
from observer.records.problems import Problem
from observer.records.times import to_day
from observer.records.tokens import count_tokens
from observer.store import meta, problems
from tests.support.hooked import KEYWORDS_ONLY, Visitor, learn, recalling, scope_of, titles
from tests.support.repos import make_repo
from tests.support.shelf import add_project, add_session, lesson, save
from tests.support.stories import Story

PREFERENCE = {"type": ObservationType.PREFERENCE, "source": Source.USER}
TRAP = {"type": ObservationType.DISCOVERY, "signatures": ("no such host",)}
NO_LOGIN = Problem("model:provider", "The model refuses the key.", "Run `observer doctor`.")


@pytest.fixture
def repo(tmp_path):
    return make_repo(tmp_path / "shop", {"cart.py": "a = 1\n", "pay/card.py": "b = 1\n", "mail.py": "c = 1\n"})


@pytest.fixture
async def visitor(db, repo):
    await add_project(db, str(repo))
    async with recalling(db) as recall:
        yield Visitor(recall, await scope_of(db, repo))


async def test_a_new_project_gets_nothing_but_global_preferences(db, visitor):
    await save(db, lesson(visitor.scope.project_id, "Of another project"), lesson(None, "A global fact"))
    newcomer = Visitor(visitor.recall, await scope_of(db, "/never/seen"))

    assert (await newcomer.start()).text == ""
    await save(db, lesson(None, "Answer briefly", **PREFERENCE))
    assert titles(await newcomer.start()) == ["Answer briefly"]


async def test_what_was_built_and_dropped_is_told_with_its_date_and_nothing_is_made_up(db, repo, visitor):
    story = Story(repo, at=time.time() - 600).user("Add a retry decorator for the API calls")
    story.write("retry.py", "def retry(times):\n    return backoff(times)\n")
    story.answer("Added a `retry` decorator with exponential backoff in retry.py.")
    story.user("Add a batch status tool").write("batch.py", "def batch_status(job):\n    return jobs[job].state\n")
    story.answer("Added the `batch_status` tool in batch.py.")
    story.user("Remove the batch status tool, because nothing is batched").run("rm batch.py")
    await learn(db, story.answer("Removed the batch status tool."))

    briefing = (await visitor.start()).text
    assert f"{to_day(story.at)} session (claude-code, main" in briefing
    assert "retry" in briefing and "batch status tool" in briefing and "get_observations" in briefing
    assert "Done: Added the `batch" not in briefing
    assert "nothing is batched" in (await visitor.ask("should I add a batch status tool?")).text
    assert (await visitor.ask("how did we implement rate limiting?")).text == ""
    assert (await visitor.ask("what did we do last month?")).text == "" or to_day(story.at) < to_day(time.time())


async def test_a_large_memory_fits_the_budget_with_something_of_each_kind(db, visitor):
    project, words = visitor.scope.project_id, "a long and winding explanation " * 40
    kinds = [PREFERENCE, {"pinned": True}, TRAP]
    await save(db, *(lesson(project, f"{n} {words}", why=words, **kinds[n % 3]) for n in range(150)))
    for n in range(9):
        await add_session(db, project, f"s{n}", words, at=1e9 + n)
    async with db.write() as tx:
        await problems.report(tx, Problem("capture:x", words, words))

    told = await visitor.start(can_notify=False)

    assert count_tokens(told.text) <= 600
    assert all(part in told.text for part in ("Last sessions", "preferences", "Pinned", "traps", "dig", "pass on"))


async def test_stale_lessons_are_labelled_and_last_and_closed_ones_absent(db, visitor):
    project = visitor.scope.project_id
    closed = Closure(ending=Ending.INVALID, valid_to=1, closed_at=1, source=Source.USER)
    await save(
        db,
        lesson(project, "Holds", valid_from=1e9, **PREFERENCE),
        lesson(project, "Changed", citations=(Citation("cart.py", "total = sum(prices)"),), **PREFERENCE),
        lesson(project, "Wrong", closure=closed, pinned=True),
        lesson(project, "Unreviewed", held=True, **PREFERENCE),
    )

    told = await visitor.start()

    assert titles(told) == ["Holds", "Changed"]
    assert "Changed [stale: the cited lines of cart.py have changed]" in told.text


async def test_a_resumed_session_gets_only_news_and_a_compacted_one_everything(db, visitor):
    project = visitor.scope.project_id
    await save(db, lesson(project, "Use tabs", **PREFERENCE), lesson(project, "Old", **TRAP))
    await add_session(db, project, "monday", "Build the cart")
    first = await visitor.start()

    assert (await visitor.start(resumed=True)).text == ""
    assert (await visitor.start(context_lost=True)).text == first.text
    await save(db, lesson(project, "New", **PREFERENCE))
    assert titles(await visitor.start(resumed=True)) == ["New"]


async def test_a_standing_fault_reaches_the_user_directly_or_through_the_agent(db, visitor):
    async with db.write() as tx:
        await problems.report(tx, NO_LOGIN)
        await problems.report(tx, Problem("search:model", "Keywords only.", ""))

    shown = await visitor.start()
    assert (shown.text, shown.notice) == ("", f"observer: {NO_LOGIN}")
    assert str(NO_LOGIN) in (await visitor.start(can_notify=False)).text
    assert (await Visitor(visitor.recall, visitor.scope, subagent="a1").start(can_notify=False)).text == ""


async def test_a_reminder_is_used_up_only_where_the_user_will_see_it(db, visitor):
    async with db.write() as tx:
        await meta.put(tx, meta.MODEL_NOTICE, "A model is on offer.")

    await visitor.recall.briefing(visitor.scope)
    await visitor.start(can_notify=False)
    assert [(await visitor.start()).notice for _ in range(2)] == ["A model is on offer.", ""]


async def test_each_kind_of_recall_can_be_switched_off(db, visitor):
    await save(
        db,
        lesson(visitor.scope.project_id, "`parse_coupon` trims its input", files=("pay/",), source=Source.USER),
        lesson(None, "Use tabs", **PREFERENCE),
    )
    off = replace(KEYWORDS_ONLY, recall=replace(KEYWORDS_ONLY.recall, briefing=False, prompts=False, guard=False))

    for config, expected in ((off, False), (KEYWORDS_ONLY, True)):
        async with recalling(db, config) as recall:
            one, two = (Visitor(recall, visitor.scope, session=name) for name in "ab")
            told = [
                await one.start(),
                await one.ask("does parse_coupon trim its input?"),
                await two.read("pay/card.py"),
            ]
        assert [bool(context.text) for context in told] == [expected] * 3


async def test_the_budget_holds_in_a_script_that_takes_a_token_for_each_character(db, visitor):
    project, words = visitor.scope.project_id, "發票的總額必須先加總再四捨五入" * 20
    kinds = [PREFERENCE, {"pinned": True}, TRAP]
    await save(db, *(lesson(project, f"{n} {words}", why=words, **kinds[n % 3]) for n in range(30)))
    for n in range(3):
        await add_session(db, project, f"s{n}", words, at=1e9 + n)

    text = (await visitor.start()).text

    chinese = sum(each in words for each in text)
    assert chinese + (len(text) - chinese) / 4 <= 600
    assert all(part in text for part in ("Last sessions", "standing preferences", "Pinned", "Known traps"))
