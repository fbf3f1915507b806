import codecs
import time
from dataclasses import replace

import pytest
import yaml

from observer.records.observations import Revision, Source
from observer.records.problems import NotFoundError, ObserverError
from observer.records.review import ReviewKind
from observer.records.times import DAY
from observer.store import review, revisions
from tests.support.hooked import Visitor
from tests.support.repos import commit, git, make_repo
from tests.support.shelf import SIGNER
from tests.support.upkept import found, ingest, rounding_fixed, said


async def inbox(memory, repo):
    return await memory.upkeep.inbox(await memory.scope(repo))


async def recurring_preference(memory, repo):
    await ingest(memory, *(said(repo, day, "Always run the linter before committing.") for day in (1, 2, 3)))
    await memory.upkeep.consolidate()
    (item,) = await inbox(memory, repo)
    return item


@pytest.mark.parametrize(("answer", "status"), [("accept", "invalid"), ("reject", "active")])
async def test_a_stale_lesson_is_listed_while_it_is_stale(memory, repo, answer, status):
    note = await memory.remember("Prices are exact", project=repo, files=["shop/prices.py:7"])
    git(repo, "switch", "-c", "floats")
    commit(repo, {"shop/prices.py": "pass\n"})
    (item,) = await inbox(memory, repo)
    assert (item.kind, item.observations[0].stale) == ("stale", "the cited lines of shop/prices.py have changed")
    git(repo, "switch", "main")
    assert await inbox(memory, repo) == []

    git(repo, "switch", "floats")
    await getattr(memory.upkeep, answer)(await memory.scope(repo), item.id)
    assert (await memory.observation(note.id, project=repo)).status == status
    assert await inbox(memory, repo) == []


async def test_a_stale_lesson_is_a_question_only_if_the_user_wrote_or_pinned_it(memory, repo):
    note = await memory.remember("Prices are exact", project=repo, files=["shop/prices.py:7"], source=Source.AGENT)
    commit(repo, {"shop/prices.py": "pass\n"})
    assert ((await memory.observation(note.id, project=repo)).status, await inbox(memory, repo)) == ("stale", [])

    await memory.corrections.pin(await memory.scope(repo), note.id)
    assert [item.kind for item in await inbox(memory, repo)] == ["stale"]


async def test_a_recurring_lesson_is_written_only_once_accepted_and_in_the_files_own_form(memory, repo):
    before = codecs.BOM_UTF8 + b"# Rules\r\n- Be brief"
    (repo / "AGENTS.md").write_bytes(before)
    commit(repo)
    item = await recurring_preference(memory, repo)
    assert (item.target, git(repo, "status", "--porcelain")) == ("AGENTS.md", "")
    await memory.upkeep.accept(await memory.scope(repo), item.id)
    assert (repo / "AGENTS.md").read_bytes() == before + b"\r\n- Always run the linter before committing.\r\n"


async def test_nothing_is_written_through_a_link_out_of_the_repository(memory, repo, tmp_path):
    (repo / "AGENTS.md").symlink_to(tmp_path / "outside.md")
    item = await recurring_preference(memory, repo)
    with pytest.raises(ObserverError, match="not inside"):
        await memory.upkeep.accept(await memory.scope(repo), item.id)
    assert not (tmp_path / "outside.md").exists()
    assert await inbox(memory, repo) == [item]


async def test_a_recurring_fix_is_drafted_as_a_skill(memory, repo):
    await ingest(memory, *(rounding_fixed(repo, day) for day in (1, 2, 3)))
    await memory.upkeep.consolidate()
    (item,) = [item for item in await inbox(memory, repo) if item.observations[0].type == "bugfix"]
    await memory.upkeep.accept(await memory.scope(repo), item.id)
    _, head, body = (repo / item.target).read_text().split("---\n")
    assert yaml.safe_load(head)["name"] == (repo / item.target).parent.name
    assert "differs from ledger" in yaml.safe_load(head)["description"]
    assert "tolerance" in body


async def test_an_answered_item_is_not_asked_again_and_cannot_be_answered_from_elsewhere(memory, repo, tmp_path):
    item = await recurring_preference(memory, repo)
    with pytest.raises(NotFoundError):
        await memory.upkeep.accept(await memory.scope(make_repo(tmp_path / "other"), create=True), item.id)
    await memory.upkeep.reject(await memory.scope(repo), item.id)
    await ingest(memory, said(repo, 9, "Always run the linter before committing."))
    await memory.upkeep.consolidate()
    assert (await inbox(memory, repo), git(repo, "status", "--porcelain")) == ([], "")


async def test_the_revision_that_lost_a_conflict_can_be_chosen(memory, repo):
    note = await memory.remember("Ours", project=repo)
    async with memory.db.write() as tx:
        theirs = Revision(uid="theirs", at=0, signer=SIGNER, state=replace(note, title="Theirs").portable())
        await revisions.keep(tx, note.id, theirs)
        await review.file(tx, ReviewKind.CONFLICT, note.id, revision=theirs.uid)
    (item,) = await inbox(memory, repo)
    assert (item.kind, item.draft) == ("conflict", "Theirs")
    await memory.upkeep.accept(await memory.scope(repo), item.id)
    assert [(lesson.id, lesson.title) for lesson in await found(memory, repo)] == [(note.id, "Theirs")]


async def test_the_inbox_is_mentioned_at_most_weekly(memory, repo, monkeypatch):
    scope = await memory.scope(repo, create=True)
    visitor = Visitor(memory.recall, scope)
    assert (await visitor.start()).notice == ""
    await recurring_preference(memory, repo)
    start, mentioned = time.time(), []
    for day in range(15):
        monkeypatch.setattr(time, "time", lambda day=day: start + day * (DAY + 1))
        mentioned += [day] if "observer review" in (await visitor.start()).notice else []
    assert mentioned == [0, 7, 14]
