import json

import pytest

from observer import Memory
from observer.records.failures import signatures
from observer.records.hooks import Moment
from observer.records.observations import Source
from observer.records.problems import UsageError
from tests.support import RECORDED_REPO
from tests.support.hooked import Visitor, recalling, recorded_hooks, scope_of
from tests.support.shelf import add_project

RED = "FAILED tests/test_cart.py::test_total - KeyError: 'price'\nE   KeyError: 'price'\n1 failed in 0.1s"
OTHER = "E   SyntaxError: unmatched bracket\n1 error in 0.1s"


@pytest.fixture
async def visitor(db, home):
    (home.path / "installed.json").write_text(json.dumps({"may_remember": ["codex", "claude-code"]}))
    await add_project(db, RECORDED_REPO)
    async with recalling(db) as recall:
        yield Visitor(recall, await scope_of(db, RECORDED_REPO))


async def play(visitor, steps, **fields):
    """r: red, o: another error, e: edit, u: undo, g: green, k: one test alone is green. Returns the nudges."""
    acts = {
        "r": lambda: visitor.run("pytest", RED, code=1),
        "o": lambda: visitor.run("pytest", OTHER, code=1),
        "e": lambda: visitor.edit("shop/cart.py", "a = 1", "a = 2"),
        "u": lambda: visitor.run("git checkout -- shop/cart.py"),
        "g": lambda: visitor.run("pytest -q | tail", "1 passed", **fields),
        "k": lambda: visitor.run("pytest -k total", "1 passed"),
    }
    return [at for at, step in enumerate(steps) if "`remember`" in (await acts[step]()).text]


async def note(visitor, home, project=RECORDED_REPO, text="The price was missing", **fields):
    await visitor.recall.last(visitor.scope)  # waits until the nudge is recorded
    async with Memory(home) as memory:
        return await memory.remember(text, project=project, source=Source.AGENT, **fields)


@pytest.mark.parametrize(
    ("steps", "asked_at"),
    [
        ("rerereg", [6]),
        ("reruerukeg", [9]),
        ("rereoereg", [8]),
        ("rereregrerereg", [6]),
        ("reg", []),
        ("rereg", []),
        ("rrrreg", []),
        ("reeereg", []),
        ("rererug", []),
        ("reoereg", []),
    ],
)
async def test_it_asks_once_when_a_failure_that_survived_two_attempts_turns_green(visitor, steps, asked_at):
    assert await play(visitor, steps) == asked_at


@pytest.mark.parametrize("agent", ["claude-code", "codex"])
async def test_a_real_session_is_asked_after_its_last_test_run(visitor, agent):
    calls = [hook for hook in recorded_hooks(agent, "flaky_webhook") if hook.moment is Moment.TOOL]

    asked = [hook for hook in calls if (await visitor.recall.answer(hook, visitor.scope)).text]

    assert asked == [calls[-2]]


@pytest.mark.parametrize("installed", [None, "{", "[]", '{"may_remember": "codex"}', '{"may_remember": ["gemini"]}'])
async def test_it_never_asks_where_that_could_raise_a_permission_prompt(home, visitor, installed):
    file = home.path / "installed.json"
    file.unlink() if installed is None else file.write_text(installed)

    assert await play(visitor, "rerereg") == []


async def test_it_does_not_ask_in_plan_mode(visitor):
    assert await play(visitor, "rerereg", planning=True) == []


async def test_a_nudge_is_answered_once_and_only_in_its_project(home, visitor):
    await play(visitor, "rerereg")

    assert (await note(visitor, home, "/elsewhere")).session == ""
    fix = await note(visitor, home)
    assert (fix.type, fix.agent, fix.session, fix.files) == ("bugfix", "codex", "thursday", ("shop/cart.py",))
    assert fix.signatures == signatures(RED)
    assert fix.evidence == tuple(event.uid for event in visitor.story.events)
    assert (await note(visitor, home)).session == ""


@pytest.mark.parametrize("mistake", [{"text": " "}, {"why": "x" * 5000}, {"everywhere": True, "files": ["a.py"]}])
async def test_a_refused_note_leaves_the_nudge_open(home, visitor, mistake):
    await play(visitor, "rerereg")
    with pytest.raises(UsageError):
        await note(visitor, home, **mistake)

    assert (await note(visitor, home)).session == "thursday"


async def test_an_old_nudge_cannot_be_answered(db, home, visitor):
    await play(visitor, "rerereg")
    await visitor.recall.last(visitor.scope)
    async with db.write() as tx:
        await tx.run("UPDATE injections SET at = at - 31 * 60")

    assert (await note(visitor, home)).session == ""
