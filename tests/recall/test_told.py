"""What waits for review, was rejected or was never checked does not reach an agent as if it were sound."""

import re
from dataclasses import replace

import pytest

from observer import Memory
from observer.daemon.tools import Tools
from observer.distill.drafts import keep_observation, withdraw_observation
from observer.recall import render
from observer.recall.staleness import citations
from observer.records.observations import Attempt, Citation, Draft, ObservationType, Source
from observer.records.sessions import Recap
from observer.records.times import to_day
from observer.records.tokens import count_tokens
from observer.store import observations, sessions
from observer.store.config import save_settings
from tests.support.repos import make_repo
from tests.support.shelf import lesson, save
from tests.support.stories import Story
from tests.support.upkept import found, ingest

PARAPHRASE = "Amounts arrived as strings"


@pytest.fixture
async def memory(home):
    save_settings(home, "search", {"embedding_model": "none"})
    async with Memory(home) as opened:
        yield opened


@pytest.fixture
async def reviewing(memory, home):
    await memory.reconfigure(save_settings(home, "upkeep", {"hold_for_review": True}))
    return memory


async def learn_a_fix(memory, repo):
    story = Story(repo).user("The nightly import fails. Please look into it.")
    story.run("pytest", "FAILED tests/test_feed.py::test_sum - TypeError: cannot add str to int", code=1)
    story.edit("shop/feed.py", "    return row.total", "    return int(row.total)").run("pytest", "4 passed")
    await ingest(memory, story.answer("Fixed. The cause was that the Quokka feed sends its totals as text."))
    (session,) = await memory.sessions(project=repo)
    (fix,) = await observations.of_session(memory.db.read, session.project_id, session.id)
    return session, fix


async def recap(memory, session, *done):
    written = Recap(goal="Mend the import", done=done, until=session.last_at)
    async with memory.db.write() as tx:
        await sessions.summarise(tx, session, replace(session.summary, recap=written))


async def everything_told(memory, repo, number):
    tools, at = Tools(memory, str(repo), "codex"), (await memory.sessions(project=repo))[0].last_at
    calls = [("search", {"history": True}), ("find_sessions", {}), ("get_observations", {"ids": [number]})]
    (session,) = await memory.sessions(project=repo)
    calls += [("find_sessions", given) for given in ({"id": session.id}, {"id": session.id, "at": 0})]
    calls.append(("find_sessions", {"query": "feed totals as text"}))
    answers = [await tools.call(*call) for call in [*calls, ("timeline", {"anchor": number})]]
    given = [await memory.context(prompt, project=repo) for prompt in (None, f"What did we do on {to_day(at)}?")]
    assert all("import" in context.text for context in given)
    return "\n".join([*(context.text for context in given), *answers])


async def answer(memory, repo, kind, accept=True):
    scope = await memory.scope(repo)
    (item,) = [item for item in await memory.upkeep.inbox(scope) if item.kind == kind]
    await (memory.upkeep.accept if accept else memory.upkeep.reject)(scope, item.id)
    return item


@pytest.mark.parametrize("accept", [True, False])
@pytest.mark.parametrize("by_a_model", [True, False])
async def test_a_lesson_is_told_by_no_route_until_it_is_accepted(reviewing, repo, accept, by_a_model):
    session, fix = await learn_a_fix(reviewing, repo)
    if by_a_model:
        await recap(reviewing, session, PARAPHRASE)
    told = await everything_told(reviewing, repo, fix.id)
    assert "nightly import" in told and "Quokka" not in told and PARAPHRASE not in told

    await answer(reviewing, repo, "held", accept)
    told = await everything_told(reviewing, repo, fix.id)
    assert ("Quokka" in told, PARAPHRASE in told) == (accept, accept and by_a_model)


async def test_an_agent_cannot_read_a_held_lesson_by_closing_it(reviewing, repo):
    _, fix = await learn_a_fix(reviewing, repo)
    assert "Quokka" not in await Tools(reviewing, str(repo), "codex").call("invalidate", {"id": fix.id, "reason": "x"})


async def test_a_summary_does_not_go_on_telling_what_was_invalidated(memory, repo):
    session, fix = await learn_a_fix(memory, repo)
    await recap(memory, session, "Wrote the release notes", "Found that Quokka sends totals as text")
    await memory.invalidate(fix.id, "It was something else", project=repo)
    told = await Tools(memory, str(repo), "codex").call("find_sessions", {})
    assert "release notes" in told and "Quokka" not in told + (await memory.context(project=repo)).text


@pytest.mark.parametrize("accept", [True, False])
async def test_new_words_for_an_accepted_lesson_wait_and_the_old_ones_stand(reviewing, repo, accept):
    session, fix = await learn_a_fix(reviewing, repo)
    await answer(reviewing, repo, "held")

    async def reword(title):
        draft = Draft(type=fix.type, title=title, tried=(Attempt("Wombat", "no"),), evidence=fix.evidence)
        async with reviewing.db.write() as tx:
            await withdraw_observation(tx, fix.uid, Source.MODEL, "Nothing in it.")
            await keep_observation(
                tx, draft, source=Source.MODEL, session=session, episode_id=1, key="", revises=fix, hold=True
            )

    await reword("A wombat did it")
    await reword("Two wombats did it")
    await recap(reviewing, session, "Blamed some marsupials")
    told = await everything_told(reviewing, repo, fix.id)
    assert "Quokka" in told and "wombat" not in told.lower() and "marsupials" not in told

    assert "Two wombats" in (await answer(reviewing, repo, "reworded", accept)).draft
    assert ("marsupials" in await everything_told(reviewing, repo, fix.id)) == accept
    await reword("Two wombats did it")
    assert [o.title for o in await found(reviewing, repo)] == ["Two wombats did it" if accept else fix.title]
    assert [item for item in await reviewing.upkeep.inbox(await reviewing.scope(repo)) if item.kind == "reworded"] == []


@pytest.mark.parametrize("count", [3, 6, 18])
async def test_every_pin_is_in_the_briefing_or_named_there(memory, repo, count):
    scope = await memory.scope(repo, create=True)
    for number in range(count):
        why = "The reason for it takes a good many words to explain. " * 4
        note = await memory.remember(f"Service {number} must be drained before a deploy", why=why, project=repo)
        await memory.corrections.pin(scope, note.id)
    given = await memory.context(project=repo)
    assert set(re.findall(r"#(\d+)", given.text)) == {str(number + 1) for number in range(count)}
    assert ("did not fit" in given.notice) == (len(given.observations) < count) == (count == 18)
    assert count_tokens(given.text) <= 600


async def test_a_citation_that_was_not_checked_says_so(memory, tmp_path):
    repo = make_repo(tmp_path / "till", {"cart.py": "total = 0\n"})
    scope = await memory.scope(repo, create=True)
    cited = {"Sound": ("cart.py", "total = 0"), "Changed": ("cart.py", "total = 1"), "Absent": ("other.py", "x = 1")}
    for title, citation in cited.items():
        await save(
            memory.db,
            lesson(scope.project_id, title, citations=(Citation(*citation),), type=ObservationType.BUGFIX, pinned=True),
        )
    lessons = sorted(await found(memory, repo), key=lambda o: o.id)
    marks = [("[stale]" in render.row(o), "[not checked]" in render.row(o)) for o in lessons]
    assert marks == [(False, False), (True, False), (False, True)]
    assert "Absent [not checked]" in (await memory.context(project=repo)).text
    assert "other.py" in lessons[2].to_json()["unchecked"]

    assert {(o.stale, o.unchecked) for o in citations.check(lessons, str(repo), seconds=0)} == {("", "time ran out")}
    assert all(o.unchecked for o in citations.check(lessons, str(tmp_path / "gone")))
