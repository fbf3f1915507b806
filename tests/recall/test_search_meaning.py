"""Search with the embedding model: paraphrases, sessions, neighbours, and the model as a setting."""

import asyncio
import os
import shutil
from dataclasses import replace

import pytest

from observer.recall import render
from observer.recall.search.models import fetch_model, find_model
from observer.records.filters import Filters, Scope
from observer.records.observations import Ending
from observer.records.problems import ObserverError
from observer.records.times import DAY, from_iso
from observer.store import vectors
from observer.store.config import SearchConfig
from tests.support.shelf import add_project, add_session, closed, embed_all, finding, lesson, save, titles

LOGIN = "Users were signed out because the cookie expired too early"
OTHERS = ("Thumbnails are generated with libvips", "The tax table is loaded at import time")


@pytest.fixture
async def finder(db):
    async with finding(db) as found:
        yield found


@pytest.fixture
async def shop(db):
    project = await add_project(db, "/work/shop")
    await save(db, *(lesson(project, title) for title in (LOGIN, *OTHERS)))
    return project


def model_folder(tmp_path):
    files = find_model(SearchConfig().embedding_model)
    (folder := tmp_path / "model").mkdir()
    shutil.copy(files.tokenizer, folder / "tokenizer.json")
    (folder / "model.onnx").symlink_to(files.weights)
    return folder


async def session_ids(finder, project, query, **filters):
    return [s.id for s in await finder.sessions(Scope(project_id=project), query, Filters(**filters), limit=5)]


async def test_a_paraphrase_is_found_once_embedded_and_nonsense_never(finder, shop):
    question = "why do people keep getting logged off?"
    assert (await titles(finder, shop, question), await finder.semantics.pending()) == ([], 3)
    await embed_all(finder)
    assert (await titles(finder, shop, question), await finder.semantics.pending()) == ([LOGIN], 0)
    assert await titles(finder, shop, "zzqqxv") == []
    assert await titles(finder, shop, "\ud83d libvips \0") == [OTHERS[0]]


async def test_an_english_model_does_not_take_all_texts_in_another_script_for_alike(db, finder, shop):
    await save(db, lesson(shop, "Миграция базы данных зависает"), lesson(shop, "缓存过期导致页面变慢"))
    stored = await save(db, lesson(shop, "Пароль не сохраняется после выхода"))
    await embed_all(finder)
    assert await titles(finder, shop, "почему пароль пропадает") == [stored.title]
    assert await titles(finder, shop, "删除旧邮件") == []
    assert all(hit.weak for hit in await finder.neighbours(stored, limit=3))


async def test_a_weak_match_is_labelled_as_only_the_nearest(finder, shop):
    await embed_all(finder)
    near = await finder.search(Scope(project_id=shop), "how are rate limit tables sharded?", Filters(), limit=5)
    exact = await finder.search(Scope(project_id=shop), "tax table", Filters(), limit=5)
    assert near and all(hit.weak for hit in near) and render.index(near).startswith(render.ONLY_NEAREST)
    assert not exact[0].weak and "shares" in exact[0].reason


async def test_a_session_is_found_by_the_end_of_a_long_answer(db, finder, shop):
    routine = " ".join(f"Renamed variable number {number} in the parser module." for number in range(30))
    ending = "The laptop battery drains since the GPS chip never sleeps, so it must be charged again by noon. " * 5
    await add_session(db, shop, "long", "tidy up", f"{routine} {ending}")
    await add_session(db, shop, "short", "tidy up", routine[:300])
    await embed_all(finder)
    assert await session_ids(finder, shop, "location tracking uses too much energy on a notebook") == ["long"]


async def test_nonsense_finds_no_session(db, finder, shop):
    await add_session(db, shop, "odd", "rename foo, bar and baz in the gizmo widget", "Renamed qux and the doohickey.")
    await embed_all(finder)
    for nonsense in ("xyzzy plugh frobnicate", "asdfghjkl qwertyuiop", "blorptastic wibble", "zxqv"):
        assert await session_ids(finder, shop, nonsense) == []


async def test_a_session_that_covers_the_question_over_several_turns_wins(db, finder, shop):
    await add_session(db, shop, "both", "the kafka consumer lags", "we should look at it", "it began with the upgrade")
    await add_session(db, shop, "one", "the kafka consumer lags")
    await add_session(db, await add_project(db, "/other"), "foreign", "kafka consumer lags since the upgrade")
    await embed_all(finder)
    assert await session_ids(finder, shop, "kafka consumer lag after the upgrade") == ["both", "one"]
    assert await session_ids(finder, shop, "kafka", agent="gemini") == []


async def test_a_date_prefers_the_sessions_that_could_tell_of_it(db, finder, shop):
    day = from_iso("2025-03-04T12:00:00Z")
    for name, at in (("before", day - 20 * DAY), ("just after", day + 2 * DAY), ("long after", day + 60 * DAY)):
        await add_session(db, shop, name, "the release failed", at=at)
    await embed_all(finder)
    assert (await session_ids(finder, shop, "why did the release fail on 4 March 2025?"))[0] == "just after"


async def test_a_merged_lesson_still_finds_its_session(db, finder, shop):
    for name in ("first", "second"):
        await add_session(db, shop, name, "carry on")
    kept = await save(db, lesson(shop, "Vacuum needs twice the disk", session="first", agent="codex"))
    twin = closed(lesson(shop, "The same again", session="second", agent="codex"), successor=kept)
    await save(db, replace(twin, closure=replace(twin.closure, ending=Ending.MERGED)))
    assert set(await session_ids(finder, shop, "vacuum")) == {"first", "second"}


@pytest.mark.parametrize("embedded", [True, False])
async def test_neighbours_are_the_most_similar_others_of_the_project(db, finder, shop, embedded):
    await save(db, lesson(await add_project(db, "/other"), LOGIN))
    twin = await save(db, lesson(shop, "Users were signed out as the cookie expired early"))
    if embedded:
        await embed_all(finder)
    first, *rest = await finder.neighbours(twin, limit=3)
    assert (first.observation.title, first.observation.project_id) == (LOGIN, shop) and first.similarity > 0.85
    assert all(hit.similarity < 0.4 for hit in rest)


async def test_only_a_new_wording_is_embedded_again(db, finder, shop):
    stored = await save(db, lesson(shop, "First wording"))
    await embed_all(finder)
    stored = await save(db, replace(stored, pinned=True))
    assert await finder.semantics.pending() == 0
    stored = await save(db, replace(stored, title="Second wording"))
    (seq,) = await vectors.pending(db.read, 10)
    await save(db, replace(stored, title="Third wording"))
    async with db.write() as tx:
        await vectors.put(tx, [(seq, b"made from the second wording")])
    assert list((await vectors.pending(db.read, 10)).values()) == ["Third wording"]


async def test_another_model_reindexes_while_keywords_go_on(db, finder, shop, tmp_path):
    await embed_all(finder)
    async with finding(db, embedding_model=str(model_folder(tmp_path))) as changed:
        assert await changed.semantics.pending() == 3
        assert await changed.semantics.embed_pending(1) == 1
        assert await changed.semantics.pending() == 2
        assert await titles(changed, shop, "cookie") == [LOGIN]
        await embed_all(changed)
        assert await titles(changed, shop, "why do people keep getting logged off?") == [LOGIN]
    assert await titles(finder, shop, "why do people keep getting logged off?") == []


async def test_a_missing_model_is_fetched_in_the_background_and_said_to_be_missing(db, shop):
    async with finding(db, embedding_model="nobody/nothing", owner=True) as finder:
        assert await titles(finder, shop, "cookie") == [LOGIN]
        assert (await finder.semantics.embed_pending(10), await finder.semantics.pending()) == (0, 0)
        assert "keywords only" in finder.semantics.problems()[0].message
        async with asyncio.timeout(60):
            while "Cannot fetch" not in finder.semantics.problems()[0].remedy:
                await asyncio.sleep(0.05)


async def test_a_model_that_arrives_later_is_picked_up(db, shop, tmp_path):
    cache, os.environ["HF_HOME"] = os.environ["HF_HOME"], str(tmp_path / "hf")
    async with finding(db) as finder:
        assert await finder.semantics.embed_pending(10) == 0 and finder.semantics.problems()
        (tmp_path / "hf").symlink_to(cache)
        assert await finder.semantics.embed_pending(10) == 3 and not finder.semantics.problems()


async def test_a_damaged_model_leaves_keywords(db, shop, tmp_path):
    folder = model_folder(tmp_path)
    (folder / "tokenizer.json").write_text("{")
    async with finding(db, embedding_model=str(folder)) as finder:
        assert await finder.semantics.embed_pending(10) == 0
        assert await titles(finder, shop, "cookie") == [LOGIN]
        assert "does not load" in finder.semantics.problems()[0].message


def test_a_folder_without_a_model_is_refused_in_one_line(tmp_path):
    with pytest.raises(ObserverError, match="embedding_model"):
        fetch_model(str(tmp_path))
