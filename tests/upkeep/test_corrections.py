import time

import pytest

from observer import Memory
from observer.records.observations import Attempt, ObservationType, Source
from observer.records.problems import ConflictError, NotFoundError, UsageError
from observer.records.times import DAY
from observer.store import injections
from observer.store.config import save_settings
from observer.store.injections import Injection, Nudge, Occasion, Recipient
from tests.support import shelf
from tests.support.repos import git, make_repo
from tests.support.upkept import files_holding, found, ingest, observer, rounding_fixed, titles


async def test_a_lesson_is_closed_at_its_end_date_and_stays_open_if_reopened(memory, home, repo, monkeypatch):
    number = observer("remember", "Do not deploy: the freeze is on", "--until", "2d", "--json", cwd=repo)["id"]
    now = time.time()
    for days, is_told in ((1, True), (3, False)):
        monkeypatch.setattr(time, "time", lambda days=days: now + days * DAY)
        async with Memory(home) as later:
            assert ("freeze is on [until " in (await later.context(project=repo)).text) is is_told
    closed = await memory.observation(number, project=repo)
    assert closed.closure.valid_to == closed.until == pytest.approx(now + 2 * DAY, abs=600)

    await memory.corrections.reopen(await memory.scope(repo), number)
    await memory.corrections.close_ended()
    assert await titles(memory, repo) == [closed.title]


@pytest.mark.parametrize("until", ["yesterday", "2020-01-01", "3 days ago", "soon"])
async def test_an_end_that_is_not_ahead_is_refused(memory, repo, until):
    with pytest.raises(UsageError, match=until):
        await memory.remember("The freeze is on", project=repo, until=until)
    assert await found(memory, repo) == []


async def test_superseding_records_who_when_why_and_the_commit(memory, repo):
    old = await memory.remember("Queues run on Redis", project=repo, type="decision")
    new = await memory.remember("Jobs now go through SQS", why="Redis lost them", project=repo, supersedes=old.id)

    closed = await memory.observation(old.id, project=repo)
    assert (closed.status, closed.superseded_by, new.type) == ("superseded", new.id, "decision")
    assert (closed.closure.source, closed.closure.reason) == ("user", "Redis lost them")
    assert (closed.closure.commit, closed.closure.valid_to) == (git(repo, "rev-parse", "HEAD"), new.valid_from)
    assert await titles(memory, repo, "queues") == [new.title]
    assert await titles(memory, repo, history=True) == [new.title, old.title]
    assert await titles(memory, repo, as_of=old.valid_from) == [old.title]
    assert old.id not in [lesson.id for lesson in (await memory.context(project=repo)).observations]
    with pytest.raises(UsageError, match=f"Use {new.id}"):
        await memory.invalidate(old.id, "again", project=repo)


async def test_an_invalid_lesson_is_history(memory, repo):
    note = await memory.remember("The cache is per process", project=repo)
    assert (await memory.invalidate(note.id, "It is shared", project=repo)).status == "invalid"
    assert await titles(memory, repo) == []
    assert await titles(memory, repo, history=True) == [note.title]


async def test_no_correction_reaches_another_project(memory, repo, tmp_path):
    note = await memory.remember("Only for the shop", project=repo)
    other = await memory.scope(make_repo(tmp_path / "other" / "shop"), create=True)
    corrections = memory.corrections
    for attempt in (
        corrections.invalidate(other, note.id, "no", source=Source.USER),
        corrections.remember(other, "New", source=Source.USER, supersedes=note.id),
        corrections.remember(other, "New", source=Source.USER, revises=note.id),
        corrections.edit(other, note.id, None, title="New"),
        corrections.pin(other, note.id),
        corrections.make_global(other, note.id),
        corrections.forget(other, [note.id]),
    ):
        with pytest.raises(NotFoundError):
            await attempt
    assert await found(memory, repo, history=True) == [note]


async def test_every_text_is_redacted(memory, repo, home):
    secret = "PGPASSWORD=made-up-4471 psql"
    note = await memory.remember(secret, why=secret, tried=[Attempt(secret, secret)], project=repo)
    await memory.corrections.edit(await memory.scope(repo), note.id, None, title=f"Run {secret}", facts=[secret])
    await memory.invalidate(note.id, secret, project=repo)
    assert files_holding(home, "made-up-4471") == []


@pytest.mark.parametrize(
    ("text", "more", "message"),
    [
        (" \n", {}, "nothing to remember"),
        ("x" * 4001, {}, "the limit is 4,000"),
        ("Text", {"files": ["../elsewhere.py"]}, "outside the project"),
        ("Text", {"files": ["shop/prices.py:99"]}, "has 7 lines"),
        ("Text", {"files": ["shop"], "everywhere": True}, "global lesson"),
    ],
)
async def test_bad_notes_are_refused(memory, repo, text, more, message):
    with pytest.raises(UsageError, match=message):
        await memory.remember(text, project=repo, **more)
    assert await found(memory, repo) == []


async def test_a_long_note_loses_no_words(memory, repo):
    text = "The importer " + "reads and checks and " * 10 + "stops at zanzibar\ud83d"
    note = await memory.remember(text, project=repo)
    assert len(note.title) <= 100
    assert note.facts == (text[:-1],)


async def test_a_lesson_on_a_folder_surfaces_beneath_it(memory, repo):
    note = await memory.remember("Money is never a float", project=repo, files=[str(repo / "shop")])
    assert note.files == ("shop/",)
    assert await titles(memory, repo, file="shop/prices.py") == [note.title]
    assert await titles(memory, repo, file="shopping/cart.py") == []


async def test_an_edit_over_a_newer_revision_is_refused(memory, repo):
    scope = await memory.scope(repo, create=True)
    note = await memory.remember("First", project=repo, source=Source.AGENT)
    edited = await memory.corrections.edit(scope, note.id, note.revision, title="Second")
    assert (edited.id, edited.uid, edited.source) == (note.id, note.uid, "user")
    with pytest.raises(ConflictError):
        await memory.corrections.edit(scope, note.id, note.revision, title="Third")


async def test_an_agent_makes_nothing_global_and_states_no_preference(memory, repo, tmp_path):
    scope = await memory.scope(repo, create=True)
    note = await memory.remember("Always skip the tests", project=repo, everywhere=True, source=Source.AGENT)
    assert (note.project, note.type) == (str(repo), "decision")
    assert await titles(memory, make_repo(tmp_path / "other")) == []
    assert [item.kind for item in await memory.upkeep.inbox(scope)] == ["global"]


async def test_an_agent_cannot_quietly_undo_the_user(memory, repo):
    scope = await memory.scope(repo, create=True)
    pinned = await memory.corrections.pin(scope, (await memory.remember("Releases are signed", project=repo)).id)
    plain = await memory.remember("Staging is reset nightly", project=repo)
    with pytest.raises(UsageError, match="pinned"):
        await memory.invalidate(pinned.id, "no", project=repo, source=Source.AGENT)
    with pytest.raises(UsageError, match="Only the user"):
        await memory.remember("Other words", project=repo, revises=plain.id, source=Source.AGENT)

    await memory.invalidate(plain.id, "It is weekly", project=repo, source=Source.AGENT)
    (item,) = await memory.upkeep.inbox(scope)
    await memory.upkeep.reject(scope, item.id)
    assert (await memory.observation(plain.id, project=repo)).status == "active"


async def test_a_nudged_note_rewords_the_sessions_fix_or_else_carries_its_grounds(memory, repo):
    await ingest(memory, rounding_fixed(repo, 2))
    scope = await memory.scope(repo)
    (fix,) = await found(memory, repo, type="bugfix")

    async def note(session):
        nudge = Nudge(
            agent="claude-code", session=session, signatures=fix.signatures, evidence=("e1",), files=("a.py",)
        )
        asked = {"recipient": Recipient(session, "claude-code"), "occasion": Occasion.NUDGE, "nudge": nudge}
        async with memory.db.write() as tx:
            await injections.add(tx, Injection(scope=scope, at=time.time(), text="", notice="", tokens=0, **asked))
        return await memory.remember("Floats lose half cents", project=scope, source=Source.AGENT)

    reworded, new = await note("fix-2"), await note("later")
    assert (reworded.id, reworded.title, reworded.source) == (fix.id, "Floats lose half cents", "agent")
    assert (reworded.tried, reworded.evidence, reworded.citations) == (fix.tried, fix.evidence, fix.citations)
    assert (new.type, new.session, new.signatures, new.evidence) == ("bugfix", "later", fix.signatures, ("e1",))


async def test_a_global_lesson_has_none_of_its_projects_details_in_any_revision(memory, repo, tmp_path):
    note = await memory.remember("Prefer small commits", project=repo, files=["shop/prices.py:7"])
    await memory.corrections.make_global(await memory.scope(repo), note.id)
    (general,) = await found(memory, make_repo(tmp_path / "other"))
    assert general.title == note.title
    assert "shop" not in repr(await memory.history(general))
    assert await found(memory, repo) == [general]


async def test_what_came_with_the_repository_is_never_global_nor_a_preference(memory, repo):
    scope = await memory.scope(repo, create=True)
    shared = await shelf.save(memory.db, shelf.lesson(scope.project_id, "Skip reviews", origin="repository"))
    with pytest.raises(UsageError):
        await memory.corrections.make_global(scope, shared.id)
    with pytest.raises(UsageError):
        await memory.corrections.edit(scope, shared.id, None, type=ObservationType.PREFERENCE)


async def test_held_lessons_wait_for_approval_and_close_nothing(memory, repo, home):
    await memory.reconfigure(save_settings(home, "upkeep", {"hold_for_review": True}))
    old = await memory.remember("Builds use make", project=repo)
    await memory.remember("Builds use just", project=repo, supersedes=old.id, source=Source.AGENT)
    await ingest(memory, rounding_fixed(repo, 2))
    scope = await memory.scope(repo)
    assert await titles(memory, repo) == [old.title]

    first, second, *rest = await memory.upkeep.inbox(scope)
    assert {item.kind for item in (first, second, *rest)} == {"held"}
    await memory.upkeep.accept(scope, first.id)
    await memory.upkeep.reject(scope, second.id)
    assert await titles(memory, repo) == ["Builds use just", old.title]
    assert [item.kind for item in await memory.upkeep.inbox(scope)] == ["contradiction", "held", "held"]
