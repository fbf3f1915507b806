"""From a transcript to the model's lessons, through the real store, gate and worker."""

import asyncio
import time
from dataclasses import replace

import pytest

from observer import Memory
from observer.distill import model_stage
from observer.distill.model_stage import ModelStage, replay_parked
from observer.records.filters import EVERYWHERE, Filters
from observer.records.observations import Backing, Signer, Source
from observer.records.sessions import ModelState
from observer.store import episodes, observations, problems, revisions
from observer.store.config import save_settings
from observer.store.lock import Lock
from tests.support import RECORDED_REPO, fake_claude
from tests.support.model_server import ModelServer, Refusal, Text
from tests.support.secrets import SECRETS
from tests.support.stories import Story, invoice_rounding

TOLERANCE = {"type": "dead-end", "title": "A tolerance does not hide the missing cent", "evidence": [2, 4, 5, 7]}
CEILING = {"type": "dead-end", "title": "Rounding up leaves the total wrong", "evidence": [2, 9, 10, 12]}
FIX = {
    "type": "bugfix",
    "title": "Float prices lost half cents",
    "evidence": [1, 2, 13, 14, 15],
    "questions": ["Why is the bill a penny short?"],
}
ALL = {"lessons": [FIX, CEILING, TOLERANCE]}
RECAP = {
    "goal": "Get the invoice test to pass",
    "constraints": ["Keep the ledger as it is"],
    "done": ["Prices are parsed as Decimal, and the suite is green"],
    "open": ["Nothing is committed"],
    "next": "Commit the change to shop/prices.py",
}


class Bench:
    def __init__(self, memory, server, folder):
        self.memory, self.db, self.server, self.folder = memory, memory.db, server, folder

    async def queue(self, story, *, live=False):
        unasked = (await self.memory.ingest([story.save(self.folder)]))["unasked"]
        async with self.db.write() as tx:
            await tx.run("UPDATE episodes SET live = ? WHERE state = 'unasked'", (live,))
            await episodes.set_state(tx, unasked, ModelState.QUEUED)
        return unasked

    @property
    def stage(self):
        return ModelStage(self.db, self.memory.gate, self.memory.home, self.memory.config)

    async def drain(self, *, later=0, flush=True):
        while await self.stage.step(time.time() + later, flush=flush):
            pass

    async def configure(self, section, **values):
        await self.memory.reconfigure(save_settings(self.memory.home, section, values))

    async def lessons(self):
        return await observations.by_time(self.db.read, EVERYWHERE, Filters(), 100)

    async def states(self):
        return await self.db.read.column("SELECT state FROM episodes ORDER BY id")

    async def problems(self):
        return [problem.key for problem in await problems.standing(self.db.read) if problem.key.startswith("model")]


@pytest.fixture
async def bench(home, tmp_path):
    fake_claude.install()
    lock = Lock(home)
    with ModelServer() as server:
        save_settings(home, "model", server.settings("claude-cli"))
        save_settings(home, "search", {"embedding_model": "none"})
        assert lock.take("command")
        async with Memory(home, lock=lock) as memory:
            yield Bench(memory, server, tmp_path)
        lock.release()


def tweak(story, number, calls=1):
    story.user(f"Rename helper {number}.")
    for call in range(calls):
        story.edit(f"shop/helper{number}_{call}.py", "def old():", "def new():")
    return story.answer(f"Renamed {number}.")


async def test_the_models_lessons_revise_the_rule_made_ones(bench):
    await bench.queue(invoice_rounding(Story()))
    before = {lesson.files[0]: lesson for lesson in await bench.lessons() if lesson.type == "dead-end"}
    identities = {(lesson.id, lesson.uid) for lesson in await bench.lessons()}
    bench.server.script(ALL)
    await bench.drain()
    after = {lesson.title: lesson for lesson in await bench.lessons()}
    assert {(lesson.id, lesson.uid) for lesson in after.values()} == identities
    assert {lesson.source for lesson in after.values()} == {Source.MODEL}
    for claim, path in ((TOLERANCE, "tests/test_invoice.py"), (CEILING, "shop/invoice.py")):
        lesson = after[claim["title"]]
        assert (lesson.id, lesson.undone, lesson.backing) == (before[path].id, before[path].undone, Backing.UNDO)
    hits = await bench.memory.search("bill a penny short", project=RECORDED_REPO)
    assert hits[0].observation.title == FIX["title"]
    assert await bench.states() == ["stored"]


def committed(story):
    story.user("Make the banner stand out on the shop's front page")
    story.edit("shop/banner.py", "def border():\n    return None", "def border():\n    return Border(RED, width=1)")
    subject = "Use a red border for the banner instead of a bigger font"
    body = "Shoppers scrolled past the banner because it had the page's colour, and a bigger font wraps on phones."
    story.run(f'git commit -am "{subject}" -m "{body}"', f"[main 1a2b3c4] {subject}")
    return story.answer(f"I decided to {subject.lower()}. {body}")


async def test_a_model_that_understood_and_found_nothing_withdraws_only_what_no_failure_proves(bench):
    await bench.queue(committed(invoice_rounding(Story())))
    before = await bench.lessons()
    bench.server.script({"lessons": [], "recap": RECAP})
    await bench.drain()
    proved = [lesson for lesson in before if lesson.signatures]
    assert len(before) > len(proved) == 3 and await bench.lessons() == proved
    assert await bench.states() == ["empty", "empty"]


PARROTED = "A lesson is for a maintainer two months from now who has the code and its diffs"
RAMBLING = "Weekly gardening advice keeps tomatoes happy during cold northern winters"


@pytest.mark.parametrize(
    "reply",
    [
        {"lessons": []},
        {"lessons": [], "recap": RECAP | {"done": [], "open": []}},
        {"lessons": [FIX | {"title": PARROTED}], "recap": dict.fromkeys(("goal", "next"), PARROTED)},
        {"lessons": [FIX | {"title": RAMBLING}]},
        {"lessons": [FIX | {"title": "invoice total " * 9}]},
        {"lessons": [FIX | dict.fromkeys(("title", "why"), "The invoice test fails on the ledger total")]},
    ],
)
async def test_a_weak_model_leaves_the_rules_lessons_as_they_were(bench, reply):
    await bench.queue(committed(invoice_rounding(Story())))
    before = await bench.lessons()
    bench.server.default = reply
    await bench.drain()
    assert bench.server.requests and await bench.lessons() == before


async def test_the_model_writes_the_sessions_record_and_is_shown_it_with_the_next_request(bench):
    async def record():
        (session,) = await bench.memory.sessions(project=RECORDED_REPO)
        return session.to_json()

    story = invoice_rounding(Story())
    await bench.queue(story)
    left_open = [*RECAP["open"], "See shop/invented.py", f"Revoke {SECRETS[0].text}"]
    bench.server.script(ALL | {"recap": RECAP | {"open": left_open}})
    await bench.drain()
    written = await record()
    assert [written[name] for name in ("title", "constraints", "done", "next_step")] == [
        RECAP[name] for name in ("goal", "constraints", "done", "next")
    ]
    assert written["left_open"][0] == RECAP["open"][0] and "invented" not in repr(written)
    assert SECRETS[0].value not in repr(written)

    await bench.queue(story.user("thanks").answer("Glad to."))
    await bench.drain()
    assert len(bench.server.requests) == 1 and (await record())["next_step"] == RECAP["next"]

    await bench.queue(story.user("commit it").run("git commit -am Prices", "1 file changed").answer("Committed."))
    outdated = await record()
    assert outdated["next_step"] is None and RECAP["open"][0] not in outdated["left_open"]
    bench.server.script({"lessons": [], "recap": RECAP | {"open": [], "next": "Nothing is left to do"}})
    await bench.drain()
    assert f"next: {RECAP['next']}" in bench.server.requests[1].user
    assert ((await record())["next_step"], (await record())["left_open"]) == ("Nothing is left to do", [])


async def test_forgetting_a_lesson_takes_the_models_account_of_its_session_too(bench):
    await bench.queue(invoice_rounding(Story()))
    bench.server.script(ALL | {"recap": RECAP})
    await bench.drain()
    await bench.memory.corrections.forget(EVERYWHERE, [(await bench.lessons())[0].id])
    assert RECAP["done"][0] not in repr(await bench.memory.sessions(project=RECORDED_REPO))


@pytest.mark.parametrize("pinned", [False, True])
async def test_a_guess_is_closed_by_the_later_episode_that_disproves_it(bench, pinned):
    story = Story().user("Why is the export slow?").run("make profile", "Error 1", code=1).answer("Likely the index.")
    await bench.queue(story)
    bench.server.script({"lessons": [{"type": "discovery", "title": "An index slows the export", "evidence": [3]}]})
    await bench.drain()
    (guess,) = await bench.lessons()
    async with bench.db.write() as tx:
        await revisions.save(tx, replace(guess, pinned=pinned), Signer(source=Source.USER))
    await bench.queue(story.user("It is still slow without it.").answer("Then it is the gzip level, not the index."))
    found = {"type": "discovery", "title": "The gzip level slows the export", "evidence": [1, 2], "replaces": [1, 7]}
    bench.server.script({"lessons": [found]})
    await bench.drain()
    assert f"L1 discovery: {guess.title}" in bench.server.requests[1].user
    assert {lesson.title for lesson in await bench.lessons()} == {found["title"], *[guess.title] * pinned}


@pytest.mark.parametrize("reply", [ALL, {"lessons": []}])
async def test_what_a_person_worded_stays(bench, reply):
    await bench.queue(invoice_rounding(Story()))
    (fix,) = [lesson for lesson in await bench.lessons() if lesson.type == "bugfix"]
    async with bench.db.write() as tx:
        await revisions.save(tx, replace(fix, title="Mine", source=Source.USER), Signer(source=Source.USER))
    bench.server.script(reply)
    await bench.drain()
    assert [lesson.title for lesson in await bench.lessons() if lesson.type == "bugfix"] == ["Mine"]


async def test_one_malformed_lesson_costs_neither_the_others_nor_the_rule_made_one(bench):
    await bench.queue(invoice_rounding(Story()))
    bench.server.script({"lessons": [FIX | {"type": "insight"}, CEILING]})
    await bench.drain()
    assert sorted(lesson.source.value for lesson in await bench.lessons()) == ["model", "rules", "rules"]


async def test_small_live_turns_wait_for_more_and_go_together(bench):
    story = tweak(tweak(Story(), 1), 2)
    await bench.queue(story, live=True)
    await bench.drain(flush=False)
    assert bench.server.requests == []
    await bench.queue(tweak(story, 3, calls=8), live=True)
    await bench.drain(flush=False)
    assert bench.server.requests[0].user.count("USER: Rename") == 3

    await bench.queue(tweak(story, 4), live=True)
    await bench.drain(flush=False, later=model_stage.QUIET_SECONDS)
    assert len(bench.server.requests) == 2 and "AGENT: Renamed 3.\n</earlier>" in bench.server.requests[1].user


async def test_live_work_goes_first_and_routine_costs_nothing(bench):
    await bench.queue(tweak(Story(session="old"), 1))
    await bench.queue(Story(session="idle").user("list the files").run("ls", "a.py").answer("One file."), live=True)
    await bench.queue(tweak(Story(session="new"), 2), live=True)
    await bench.drain()
    assert ["helper 2" in request.user for request in bench.server.requests] == [True, False]


async def test_a_long_turn_takes_a_few_capped_calls_as_estimated(bench):
    story = tweak(Story().write("shop/big.py", "x = 1\n" * 22_000), 1, calls=250)
    estimate = await bench.stage.estimate(await bench.queue(story))
    assert bench.server.requests == []
    await bench.drain()
    tokens = [request.tokens for request in bench.server.requests]
    assert estimate.calls == len(tokens) <= 5 and max(tokens) < 10_000
    assert estimate.input_tokens == pytest.approx(sum(tokens), rel=0.1)


async def test_unusable_replies_park_a_batch_that_blocks_nothing_and_can_be_replayed(bench):
    story = invoice_rounding(Story())
    await bench.queue(story)
    bench.server.script(Text('{"lessons": [{"ti'), {"notes": []}, {"lessons": [FIX | {"evidence": [99]}]})
    assert await bench.stage.step(time.time(), flush=True)
    assert not await bench.stage.step(time.time()), "a retry waits"
    await bench.queue(tweak(story, 1))
    await bench.drain()
    assert (await bench.states(), await bench.problems()) == (["parked", "empty"], ["model:parked"])
    assert len(await bench.lessons()) == 3

    bench.server.script(ALL)
    assert await replay_parked(bench.db) == 1
    await bench.drain()
    assert (await bench.states(), await bench.problems()) == (["stored", "empty"], [])


@pytest.mark.parametrize("ending", ["os.kill(os.getppid(), 9)", "emit(type='result', api_error_status=500)"])
async def test_a_batch_that_a_working_model_never_answers_is_parked(bench, monkeypatch, ending):
    monkeypatch.setattr("observer.distill.llm.gate.FIRST_WAIT", 0)
    fake_claude.install(f"sys.stdin = io.StringIO(text := sys.stdin.read())\nif 'cent' in text: sys.exit({ending})")
    story = invoice_rounding(Story())
    await bench.queue(story)
    await bench.drain()
    assert (await bench.states(), await bench.problems()) == (["parked"], ["model:parked"])
    assert len(await bench.lessons()) == 3


async def test_another_prompt_and_language_are_used_and_retry_what_was_parked(bench, home):
    await bench.queue(invoice_rounding(Story()))
    bench.server.script(*[Text("No.")] * 3, ALL)
    await bench.drain()
    home.prompts.mkdir()
    (home.prompts / "observe.md").write_text("My own prompt.")
    await bench.configure("model", language="German")
    await bench.drain()
    assert bench.server.requests[-1].system == "My own prompt.\n\nWrite in German."
    assert await bench.states() == ["stored"]


async def test_an_outage_loses_nothing_and_ends_unprompted(bench):
    await bench.queue(invoice_rounding(Story()))
    bench.server.script(Refusal(401), ALL)
    await bench.drain()
    assert (await bench.states(), await bench.problems()) == (["queued"], ["model:provider"])
    async with asyncio.timeout(60):
        while not await bench.stage.step(time.time()):
            await asyncio.sleep(0.1)
    assert (await bench.states(), await bench.problems()) == (["stored"], [])


async def test_a_failure_between_reply_and_commit_loses_and_doubles_nothing(bench):
    await bench.queue(invoice_rounding(Story()))
    before = await bench.lessons()
    bench.server.default = ALL
    async with bench.db.write() as tx:
        await tx.run("CREATE TRIGGER crash BEFORE UPDATE OF state ON episodes BEGIN SELECT raise(ABORT, 'crash'); END")
    with pytest.raises(Exception, match="crash"):
        await bench.drain()
    assert (await bench.lessons(), await bench.states()) == (before, ["queued"])
    async with bench.db.write() as tx:
        await tx.run("DROP TRIGGER crash")
    await bench.drain(later=60)
    assert sorted(lesson.title for lesson in await bench.lessons()) == sorted(c["title"] for c in ALL["lessons"])


async def test_what_is_forgotten_during_the_call_stays_forgotten(bench):
    await bench.queue(invoice_rounding(Story()))
    loop = asyncio.get_running_loop()
    ids = [lesson.id for lesson in await bench.lessons() if lesson.type == "bugfix"]

    def forget_then_reply(_):
        asyncio.run_coroutine_threadsafe(bench.memory.corrections.forget(EVERYWHERE, ids), loop).result()
        return ALL

    bench.server.script(forget_then_reply)
    await bench.drain()
    assert "bugfix" not in [lesson.type for lesson in await bench.lessons()]
    assert all("returned floats" not in request.user for request in bench.server.requests[1:])
    assert await bench.states() == ["empty"]


async def test_replies_are_redacted(bench):
    await bench.queue(invoice_rounding(Story()))
    secret = SECRETS[0]
    bench.server.script({"lessons": [FIX | {"facts": [f"Use {secret.text}"], "questions": [f"Is it {secret.text}?"]}]})
    await bench.drain()
    assert await bench.states() == ["stored"] and secret.value not in repr(await bench.lessons())


async def test_a_local_only_project_keeps_its_rule_made_lessons(bench):
    await bench.queue(invoice_rounding(Story()))
    await bench.configure("capture", local_only=["/home/dev/work"])
    await bench.drain()
    assert (bench.server.requests, await bench.states(), len(await bench.lessons())) == ([], ["unasked"], 3)
