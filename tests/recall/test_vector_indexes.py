"""One suite for both vector indexes, then what only Chroma can get wrong."""

import asyncio
import signal
from dataclasses import replace

import numpy as np
import psutil
import pytest

from observer.recall.search import chroma, exact
from observer.records.filters import EVERYWHERE, Filters, Scope
from observer.store import index, keywords, vectors
from observer.store.database import Database
from tests.support.shelf import add_project, closed, embed_all, finding, lesson, save, titles

WIDTH = 8
needs_chroma = pytest.mark.full


def direction(angle):
    return np.array([np.cos(angle), np.sin(angle), *[0] * (WIDTH - 2)], np.float32)


async def place(db, *observations):
    """Stores each with a vector whose angle is its title."""
    last = await save(db, *observations)
    async with db.write() as tx:
        texts = await vectors.pending(tx, 10_000)
        await vectors.put(
            tx, [(seq, (direction(float(t)) * 127).astype(np.int8).tobytes()) for seq, t in texts.items()]
        )
    return last


async def nearest(db, copy, project, limit=10, **filters):
    scope = EVERYWHERE if project is None else Scope(project_id=project)
    if isinstance(copy, chroma.ChromaIndex):
        assert await copy.settle()
    return await copy.nearest(
        direction(0), await keywords.field(db.read, "observation", scope, Filters(**filters)), limit
    )


def chroma_process():
    (child,) = (process for process in psutil.Process().children() if "chroma" in process.cmdline()[-1])
    return child


def open_chroma(db, model="model"):
    return chroma.ChromaIndex(db.read, WIDTH, model, db.home.path / "chroma")


@pytest.fixture(params=["exact", pytest.param("chroma", marks=needs_chroma)])
async def copy(db, request, monkeypatch):
    monkeypatch.setattr(exact, "PAGE", 4)
    opened = exact.ExactIndex(db.read, WIDTH) if request.param == "exact" else open_chroma(db)
    yield opened
    await opened.close()


@pytest.fixture
async def shop(db):
    """Its observations 1 to 10 are ever farther from the query."""
    project = await add_project(db, "/work/shop")
    await place(db, *(lesson(project, f"{tenths / 10}", agent=f"agent{tenths}") for tenths in range(3, 13)))
    return project


async def test_nearest_first_within_scope_and_filters(db, copy, shop):
    other = await add_project(db, "/work/other")
    foreign, everyones = await place(db, lesson(other, "0.0")), await place(db, lesson(None, "0.35"))
    assert await nearest(db, copy, shop, 3) == [1, everyones.id, 2]
    assert await nearest(db, copy, None, 2) == [foreign.id, 1]
    assert await nearest(db, copy, shop, 1, agent="agent12") == [10]
    assert await nearest(db, copy, shop, agent="nobody") == []


async def test_it_follows_what_another_process_adds_revises_closes_and_deletes(db, copy, shop):
    assert await nearest(db, copy, shop) == await nearest(db, copy, None) == list(range(1, 11))
    async with Database(db.home) as elsewhere:
        added = await place(elsewhere, lesson(shop, "0.1"))
        assert await nearest(db, copy, shop, 2) == [added.id, 1]
        added = await place(elsewhere, replace(added, title="0.35"))
        assert await nearest(db, copy, shop, 3) == [1, added.id, 2]
        await place(elsewhere, closed(added))
        assert await nearest(db, copy, shop, 2) == [1, 2]
        assert await nearest(db, copy, shop, 2, history=True) == [1, added.id]
        async with elsewhere.write() as tx:
            await tx.run("DELETE FROM observations WHERE id = 1")
        newcomer = await place(elsewhere, lesson(await add_project(elsewhere, "/work/new"), "0.0"))
    assert await nearest(db, copy, shop, 20) == list(range(2, 11))
    assert await nearest(db, copy, None, 2) == [newcomer.id, 2]


async def test_a_linked_project_takes_the_vectors_along(db, copy, shop):
    clone = await add_project(db, "/work/clone")
    assert (await nearest(db, copy, shop, 1), await nearest(db, copy, clone)) == ([1], [])
    async with db.write() as tx:
        await index.move_project(tx, shop, clone)
    assert (await nearest(db, copy, shop), await nearest(db, copy, clone, 1)) == ([], [1])


async def test_a_store_that_went_back_in_time_is_read_again(db, copy, shop):
    await place(db, lesson(shop, "0.0"))
    assert await nearest(db, copy, shop, 1) == [11]
    async with db.write() as tx:
        await tx.run("DELETE FROM vectors WHERE subject = 11")
    assert await nearest(db, copy, shop, 1) == [1]


async def test_commits_can_be_left_out(db, copy, shop):
    commit = await place(db, lesson(shop, "0.0", origin="git"))
    assert await nearest(db, copy, shop, 1) == [commit.id]
    assert await nearest(db, copy, shop, 1, commits=False) == [1]


@pytest.mark.parametrize("lean", [0, 3], ids=["around zero", "all to one side"])
async def test_a_shortlist_keeps_the_nearest_also_of_those_added_later(db, monkeypatch, lean):
    monkeypatch.setattr(exact, "SHORTLIST", 30)
    monkeypatch.setattr(exact, "PAGE", 64)
    width, noise = 200, np.random.default_rng(1)
    topics = noise.normal(size=(60, width)) + lean * noise.normal(size=width)
    points = np.repeat(topics, 5, axis=0) + noise.normal(0, 0.7, (300, width))
    stored = np.rint(points * 127 / np.abs(points).max(axis=1, keepdims=True)).astype(np.int8)
    project, copy = await add_project(db, "/work/shop"), exact.ExactIndex(db.read, width)
    for start, end in ((0, 200), (200, 300)):
        await save(db, *(lesson(project, str(row), agent=f"agent{row % 2}") for row in range(start, end)))
        async with db.write() as tx:
            await vectors.put(tx, [(seq, bytes(stored[int(t)])) for seq, t in (await vectors.pending(tx, 300)).items()])
        for filters, rows in ((Filters(), np.arange(end)), (Filters(agent="agent0"), np.arange(0, end, 2))):
            within = await keywords.field(db.read, "observation", Scope(project_id=project), filters)
            for topic in topics[: end // 5].astype(np.float32):
                cosines = stored[rows] @ topic / np.linalg.norm(stored[rows], axis=1)
                assert await copy.nearest(topic, within, 2) == list(rows[np.argsort(-cosines)[:2]] + 1)


@needs_chroma
class TestChroma:
    @pytest.fixture
    async def stopped(self, db, shop):
        """The folder as a clean stop left it, with a file that only a rebuild removes."""
        copy = open_chroma(db)
        await copy.settle()
        await copy.close()
        (witness := db.home.path / "chroma" / "witness").touch()
        return witness

    async def reopened(self, db, shop, model="model"):
        copy = open_chroma(db, model)
        try:
            return await nearest(db, copy, shop, 20)
        finally:
            await copy.close()

    async def test_a_clean_stop_is_resumed(self, db, shop, stopped):
        await place(db, lesson(shop, "0.0"))
        assert await self.reopened(db, shop) == [11, *range(1, 11)] and stopped.exists()

    async def test_a_kill_means_a_rebuild(self, db, shop, stopped):
        copy = open_chroma(db)
        assert await copy.settle()
        chroma_process().kill()
        await copy.close()
        assert stopped.exists()
        assert await self.reopened(db, shop) == list(range(1, 11)) and not stopped.exists()

    async def test_a_damaged_file_is_never_opened(self, db, shop, stopped):
        next(stopped.parent.glob("*/link_lists.bin")).write_bytes(b"\xff" * 100_000)
        assert await self.reopened(db, shop) == list(range(1, 11)) and not stopped.exists()

    async def test_a_damaged_database_is_rebuilt(self, db, shop, stopped):
        (stopped.parent / "chroma.sqlite3").write_bytes(b"not a database" * 1000)
        assert await self.reopened(db, shop) == list(range(1, 11)) and not stopped.exists()

    async def test_another_model_gets_a_fresh_index(self, db, shop, stopped):
        assert await self.reopened(db, shop, "another") == list(range(1, 11)) and not stopped.exists()

    async def test_a_gap_is_found_by_comparing_ids(self, db, shop, stopped):
        import chromadb

        client = chromadb.PersistentClient(stopped.parent, chromadb.Settings(anonymized_telemetry=False))
        client.get_collection(f"observation-{shop}").delete(ids=["4"])
        client.close()
        assert await self.reopened(db, shop) == list(range(1, 11))

    async def test_a_forgotten_vector_leaves_the_disk(self, db, shop, stopped):
        async with db.write() as tx:
            await tx.run("DELETE FROM observations WHERE id = 1")
        assert await self.reopened(db, shop) == list(range(2, 11)) and not stopped.exists()

    async def test_a_failed_batch_leaves_no_gap_and_no_double(self, db, shop):
        copy = open_chroma(db)
        assert await copy.settle()
        chroma_process().send_signal(signal.SIGABRT)
        await place(db, lesson(shop, "0.0"))
        assert await nearest(db, copy, shop, 20) == [11, *range(1, 11)]
        await copy.close()

    @pytest.mark.parametrize("dies_idle", [False, True])
    async def test_exact_search_answers_what_crashes_it_and_in_the_end_everything(self, db, shop, dies_idle):
        copy, within = open_chroma(db), await keywords.field(db.read, "observation", EVERYWHERE, Filters())
        for _ in range(chroma.MOST_FAILURES):
            assert await copy.settle()
            (process := chroma_process()).send_signal(signal.SIGSEGV)
            while dies_idle and process.is_running():
                await asyncio.sleep(0.01)
            assert await copy.nearest(direction(0), within, 2) == [1, 2]
        assert not await copy.settle() and "Segmentation fault" in copy.fault
        await copy.close()

    async def test_a_library_that_always_crashes_ends_in_exact_search_and_a_problem(self, db, tmp_path, monkeypatch):
        (tmp_path / "chromadb.py").write_text("import os; os.abort()")
        monkeypatch.syspath_prepend(tmp_path)
        project = await add_project(db, "/work/shop")
        await save(db, lesson(project, "The cookie expired"))
        async with finding(db, index="chroma", owner=True) as finder:
            await embed_all(finder)
            while not (problems := finder.semantics.problems()):
                assert await titles(finder, project, "browser session timed out") == ["The cookie expired"]
            assert "Aborted" in problems[0].remedy

    async def test_only_the_owner_opens_it_and_it_goes_when_it_is_turned_off(self, db):
        project, folder = await add_project(db, "/work/shop"), db.home.path / "chroma"
        await save(db, lesson(project, "The cookie expired"))
        for settings, exists in (({}, False), ({"owner": True}, True), ({"owner": True, "index": "exact"}, False)):
            async with finding(db, **{"index": "chroma"} | settings) as finder:
                await embed_all(finder)
                assert await titles(finder, project, "browser session timed out") == ["The cookie expired"]
            assert folder.exists() == exists
