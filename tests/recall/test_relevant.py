"""What a prompt recalls unasked, in a store of a few lessons: with the embedding model, and without."""

import pytest

from observer.records.failures import signatures
from observer.records.filters import Scope
from observer.records.observations import Attempt, ObservationType
from observer.store.config import SearchConfig
from tests.support.shelf import add_project, closed, embed_all, finding, lesson, save

ERROR = "sqlite3.OperationalError: no such column: orders.shipped_at"
BATCH = "Dropped the batch status tool"
RETRY = "Added a retry decorator to the HTTP client"
MIGRATE = "Run the migrations before the fixtures load"
CENT = "Invoice totals lost a cent because parse_price returned floats"

RECALLED = {
    "should I add a batch status tool?": BATCH,
    "Does the HTTP client retry already?": RETRY,
    "the invoice total is off by a cent again": CENT,
    "please simplify parse_price": CENT,
    f"I get this:\n$ pytest -q\ncollected 12 items\n{ERROR}\n1 failed": MIGRATE,
}
SILENT = (
    *("Where are the invoices in this app?", "1 and 2", "https://example.com/shop/invoice/totals/lost-a-cent"),
    *("pytest tests/http/client/test_retry.py -k decorator", "/batch-status-tool", "see http/client/retry/notes.md"),
    *("thanks", "ok, go ahead", "run the tests", "the tests are failing, please fix them", "commit and push"),
    *(
        "what's the git status?",
        "add a tool",
        "update the client",
        "write a haiku about autumn",
        "what did we do last week?",
    ),
    *("how did we implement rate limiting?", "why did we drop the Redis cache?", "add a websocket client for chat"),
)


@pytest.fixture(params=[SearchConfig().embedding_model, "none"])
async def recall(db, request):
    shop = await add_project(db, "/work/shop")
    why = "Nothing is batched, so there was no status to report."
    tried = (Attempt("A tolerance in the test", "the test still failed"),)
    await save(
        db,
        lesson(shop, BATCH, type=ObservationType.DEAD_END, why=why, files=("tools/batch_status.py",)),
        lesson(shop, RETRY, why="Requests failed on a flaky network.", facts=("It backs off and the tests pass.",)),
        lesson(shop, MIGRATE, why="The tests were failing on an old schema.", signatures=signatures(ERROR)),
        lesson(shop, CENT, why="Half cents were rounded down. It now returns a Decimal.", tried=tried),
        closed(lesson(shop, "We dropped the Redis cache")),
        lesson(await add_project(db, "/work/other"), "How we implement rate limiting"),
    )
    async with finding(db, embedding_model=request.param) as finder:
        await embed_all(finder)

        async def ask(prompt):
            return [hit.observation.title for hit in await finder.relevant(Scope(project_id=shop), prompt, limit=3)]

        yield ask


async def test_a_pasted_crash_that_names_nothing_brings_a_lesson_only_about_its_file(db):
    crash = 'I get this:\n  File "/work/shop/{}", line 3, in total\nIndexError: list index out of range'.format
    shop = await add_project(db, "/work/shop")
    await save(db, lesson(shop, "Coupons were read too soon", signatures=signatures(crash("")), files=("cart.py",)))

    async with finding(db, embedding_model="none") as finder:
        found = [await finder.relevant(Scope(project_id=shop), crash(name), limit=3) for name in ("cart.py", "log.py")]
    assert list(map(len, found)) == [1, 0]


async def test_a_prompt_about_a_lesson_brings_that_lesson_alone(recall):
    assert {prompt: await recall(prompt) for prompt in RECALLED} == {key: [title] for key, title in RECALLED.items()}


async def test_routine_and_unrelated_prompts_bring_nothing(recall):
    assert {prompt: found for prompt in SILENT if (found := await recall(prompt))} == {}


async def test_new_commits_do_not_change_what_a_running_daemon_recalls(db):
    shop = await add_project(db, "/work/shop")
    commits = [lesson(shop, f"Bump version {number}", origin="git") for number in range(420)]
    others = (lesson(shop, f"The client of shop {number} is slow") for number in range(10))
    await save(db, lesson(shop, RETRY), *others, *commits[:400])

    async def recalled(finder):
        hits = await finder.relevant(Scope(project_id=shop), "Does the HTTP client retry already?", limit=3)
        return [(hit.observation.title, hit.score) for hit in hits]

    async with finding(db, embedding_model="none") as finder:
        ((title, score),) = await recalled(finder)
        await save(db, *commits[400:])
        assert title == RETRY and await recalled(finder) == [(RETRY, pytest.approx(score))]
