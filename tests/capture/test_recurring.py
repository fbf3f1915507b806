"""A secret that is recognised once leaves its whole session. Each `read` opens the store anew, as after a restart."""

import json
import os
import time

import pytest

from observer import Memory
from observer.agents import AGENTS
from observer.capture.intake import Arrival, take_in
from observer.daemon.spool import Spool
from observer.memory import wake
from observer.memory.tailer import Tailer
from observer.records.times import to_iso
from tests.support.repos import make_repo
from tests.support.stories import Story, invoice_rounding
from tests.support.upkept import found, ingest

SECRET = "Kevemibo41!"


@pytest.fixture
def repo(tmp_path):
    return make_repo(tmp_path / "shop")


async def read(story):
    async with Memory() as memory:
        await ingest(memory, story)


def is_stored(home, text):
    return any(text.lower().encode() in file.read_bytes().lower() for file in home.database.parent.glob("*.db*"))


@pytest.mark.parametrize(
    "tell",
    [
        lambda story: story.user(f"the db password for staging is {SECRET}"),
        lambda story: story.user("look").run(f"mysql -u root -p{SECRET} shop"),
        lambda story: story.user("look").read(".env", f"DB_PASSWORD={SECRET}\n"),
    ],
)
async def test_a_secret_is_removed_where_it_recurs_later(home, repo, tell):
    story = Story(repo)
    tell(story)
    await read(story.answer("Noted."))
    story.user("go on").run(f"./connect staging x{SECRET}", f"refused: {SECRET.upper()}, Kevemibo41%21", code=1)
    await read(story.edit("a.py", "pass", f"login('{SECRET}')").answer(f"I tried {SECRET} against staging."))
    assert is_stored(home, "I tried [redacted] against staging")
    assert not is_stored(home, "Kevemibo")


async def test_a_secret_is_removed_from_what_was_stored_before_it_was_known(home, repo):
    story = Story(repo).user(f"From now on, always run the tests after ./connect {SECRET}")
    await read(invoice_rounding(story.run(f"./connect {SECRET}").answer(f"Connected with {SECRET}.")))
    async with Memory() as memory:
        assert any("Kevemibo41" in lesson.title for lesson in await found(memory, repo))

    await read(story.user(f"By the way, the password is {SECRET}").answer("Noted."))
    assert not is_stored(home, "Kevemibo")
    async with Memory() as memory:
        assert any("./connect [redacted]" in lesson.title for lesson in await found(memory, repo, "connect"))


async def test_a_stand_in_is_not_followed(home, repo):
    story = Story(repo).user("start it with POSTGRES_PASSWORD=postgres").run("API_KEY=test-key make")
    await read(story.answer("postgres is up, and test-key works."))
    assert is_stored(home, "postgres is up, and test-key works.")


async def test_a_call_that_awaits_its_result_does_not_keep_the_secret(home, user_home, repo):
    story = Story(repo).user(f"the password is {SECRET}").run(f"./connect {SECRET}")
    async with Memory() as memory:
        tailer = Tailer(memory.db, os.environ)
        await tailer.begin()
        path = story.save(user_home / ".claude")
        path.write_text("".join(path.read_text().splitlines(keepends=True)[:-1]))
        tailer.notice(str(path), AGENTS["claude-code"])
        assert await tailer.step(memory.config)
    assert is_stored(home, "./connect [redacted]")
    assert not is_stored(home, "Kevemibo")


async def test_a_secret_that_waited_in_the_spool_is_still_followed(home, repo):
    home.create()
    for prompt in [f"the password is {SECRET}", f"now try {SECRET} again"]:
        payload = {"conversation_id": "c", "workspace_roots": [str(repo)], "prompt": prompt}
        wake.spool(str(home.path), "cursor", "beforeSubmitPrompt", json.dumps(payload).encode())
    async with Memory() as memory, memory.db.write() as tx:
        await Spool(home).drain(lambda events: take_in(tx, memory.config, events, Arrival(0)))
    assert is_stored(home, "now try [redacted] again")
    assert not is_stored(home, "Kevemibo")


async def test_a_note_does_not_repeat_the_secret_of_a_recent_session(home, repo):
    await read(Story(repo, at=to_iso(time.time() - 60)).user(f"the password is {SECRET}").answer("Noted."))
    async with Memory() as memory:
        note = await memory.remember(f"Staging takes ./connect {SECRET} only", project=repo)
    assert note.title == "Staging takes ./connect [redacted] only"
    assert not is_stored(home, "Kevemibo")


async def test_what_was_private_stays_out_when_the_agent_repeats_it(home, repo):
    story = Story(repo).user(f"Bill <private>Quixote Holdings</private>, and use <private>ops or {SECRET}.</private>")
    await read(story.run(f"./connect {SECRET}").answer("I billed Quixote Holdings as ops."))
    assert is_stored(home, "I billed") and not is_stored(home, "quixote") and not is_stored(home, SECRET)


async def test_the_tag_in_a_tools_output_removes_nothing_elsewhere(home, repo):
    story = Story(repo).user("look").run("make docs", "Unknown tag <private> in build2024a")
    await read(story.answer("So build2024a is broken."))
    assert is_stored(home, "So build2024a is broken")
