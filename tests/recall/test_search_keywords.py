"""Search with no embedding model: the tokenizer, scope, filters and what moves a rank."""

import time
from dataclasses import replace

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from observer.recall.search.query import MAX_QUERY
from observer.records.filters import EVERYWHERE, Filters, Scope
from observer.records.observations import ObservationType
from observer.records.problems import UsageError
from observer.records.review import ReviewKind
from observer.records.times import DAY
from observer.store import index, observations, review
from observer.store.database import Database
from tests.support.shelf import A_DAY_IN_2025, add_project, add_session, closed, finding, lesson, save, titles


@pytest.fixture
async def finder(db):
    async with finding(db, embedding_model="none") as found:
        yield found


@pytest.fixture
async def shop(db):
    return await add_project(db, "/work/shop")


@pytest.mark.parametrize(
    ("query", "title"),
    [
        ("getUserId", "get_user_id returns None for guests"),
        ("get_user_id", "getUserID returns None for guests"),
        ("header", "parseHTTPHeader drops the last byte"),
        ("token_store.py", "Lock src/auth/token_store.py before writing"),
        ("auth", "Lock src/auth/token_store.py before writing"),
        ("gpt-4o", "The gpt-4o replies are cut off"),
        ("c++", "The C++ binding leaks"),
        ("3.11", "Pinned to Python 3.11"),
        ("retried connections", "Retry the connection once"),
        ("cafe", "The Café menu is cached"),
        ("ПАРОЛЬ", "Пароль не сохраняется"),
        ("пароль", "Пароли базы данных меняем каждый квартал"),
        ("новая база", "Для новых баз нет паролей"),
        ("паролей", "Пароль не сохраняется"),
        ("σύνδεση", "Οι συνδέσεις κλείνουν"),
        ("Datenbank", "Die Datenbanken werden nicht gesichert"),
        ("connessione", "Le connessioni del pool sono chiuse ogni notte"),
        ("用户", "修复了用户身份验证"),
        ("户", "修复了用户身份验证"),
        ("pytest", "重跑pytest后"),
        ("タイムアウト", "接続タイムアウトを直した"),
        ("연결", "데이터베이스 연결이 끊어짐"),
        ("परीक्षण", "परीक्षण विफल रहा"),
        ("why on earth does the invoice lose a cent at midnight?", "Invoice totals lose a cent"),
    ],
)
async def test_a_query_finds_its_lesson_and_no_other(db, finder, shop, query, title):
    await save(db, lesson(shop, title), lesson(shop, "The C driver needs version 3.9"))
    assert await titles(finder, shop, query) == [title]


async def test_no_query_is_an_error(db, finder, shop):
    await save(db, lesson(shop, "Status is done after a retry"))
    await add_session(db, shop, "one", "say hi to the retry queue")
    pieces = ['"', "'", "*", "(", ")", ":", "^", "-", "+", " OR ", " NOT ", "NEAR", "§1", "\0", "\ud83d", "\n", "_"]
    pieces += ["retry", "用", "9999-99-99", "31 feb", "99999 years ago", " in may ", "0001-01-01", "http://", "x" * 300]
    queries = ["gpt-4o", "don't", "src/app.py", "status: done", "retry OR", 'say "hi', "c++", "*", ""]

    @given(st.lists(st.sampled_from(pieces) | st.text(max_size=8)).map("".join))
    @example("\n" * 5 + "https://example.com/" + "a" * 400)
    def collect(query):
        queries.append(query)

    collect()
    for query in queries + pieces:
        assert len(await titles(finder, shop, query)) <= 1
        assert len(await finder.sessions(Scope(project_id=shop), query, Filters(), limit=5)) <= 1
        assert len(await finder.relevant(Scope(project_id=shop), query, limit=3)) <= 1


async def test_a_query_past_the_limit_is_refused_but_a_prompt_is_not(finder, shop):
    with pytest.raises(UsageError, match="limit is 100,000"):
        await titles(finder, shop, "x" * (MAX_QUERY + 1))
    assert await finder.relevant(Scope(project_id=shop), "word " * MAX_QUERY, limit=3) == []


async def test_closer_matches_in_another_project_hide_nothing_and_never_show(db, finder, shop):
    other = await add_project(db, "/elsewhere/shop")
    await save(db, lesson(shop, "A note that mentions the deadlock once, among many other words"))
    await save(db, lesson(None, "Any deadlock deserves a test"))
    await save(db, *(lesson(other, f"deadlock deadlock §{shop}") for _ in range(1001)))
    assert {title[:6] for title in await titles(finder, shop, "deadlock")} == {"A note", "Any de"}
    assert await titles(finder, Scope(), f"deadlock §{other}") == ["Any deadlock deserves a test"]
    assert len(await titles(finder, EVERYWHERE, "deadlock", limit=30)) == 30


async def test_an_old_lesson_is_found_by_a_pair_of_common_words(db, finder, shop, monkeypatch):
    monkeypatch.setattr("observer.recall.search.matching.POSTINGS_PER_TERM", 50)
    await save(db, lesson(shop, "queue timeout"))
    await save(db, *(lesson(shop, f"{word} {number}") for number in range(60) for word in ("queue", "timeout")))
    assert await titles(finder, shop, "queue timeout", limit=1) == ["queue timeout"]


@pytest.mark.parametrize(
    "filters",
    [
        {"types": (ObservationType.DEAD_END,)},
        {"agent": "gemini"},
        {"session": "abc"},
        {"file": "billing"},
        {"until": A_DAY_IN_2025 - DAY},
    ],
)
async def test_filters_apply_before_ranking(db, finder, shop, filters):
    fields = {"type": ObservationType.DEAD_END, "agent": "gemini", "session": "abcdef", "files": ("billing/tax.py",)}
    await save(db, lesson(shop, "Wanted", why="A cache, among much else.", valid_from=1000.0, **fields))
    await save(db, *(lesson(shop, "cache cache") for _ in range(70)))
    assert await titles(finder, shop, "cache", **filters) == ["Wanted"]


async def test_closed_and_held_lessons_show_only_where_they_should(db, finder, shop):
    old = await save(db, lesson(shop, "The queue runs on Redis"))
    new = await save(db, lesson(shop, "The queue runs on Postgres", valid_from=A_DAY_IN_2025 + 1000))
    await save(db, closed(old, successor=new), lesson(shop, "The queue awaits review", held=True))
    assert await titles(finder, shop, "queue") == [new.title]
    assert await titles(finder, shop, "queue", as_of=A_DAY_IN_2025 + 1) == [old.title]
    assert await titles(finder, shop, "queue", history=True, order="date_asc") == [old.title, new.title]


async def test_an_old_wording_is_not_found(db, finder, shop):
    first = await save(db, lesson(shop, "Blame the proxy"))
    await save(db, replace(first, title="Blame the resolver"))
    assert await titles(finder, shop, "proxy") == []
    assert await titles(finder, shop, "resolver") == ["Blame the resolver"]


async def test_deleted_words_leave_the_file_even_by_a_cascade(db, finder, shop, home):
    await save(db, lesson(shop, "Mind the qwzxplk"))
    await add_session(db, shop, "one", "what about the vbnmjkh?")
    async with db.write() as tx:
        await tx.run("DELETE FROM observations")
        await tx.run("DELETE FROM projects")
        await index.scrub(tx)
    async with db.maintain() as sql:
        await sql.run("PRAGMA wal_checkpoint(TRUNCATE)")
    stored = home.database.read_bytes()
    assert b"qwzxplk" not in stored and b"vbnmjkh" not in stored


async def test_use_and_pins_raise_a_rank_and_age_does_not_lower_it(db, finder, shop):
    plain, used, pinned = [await save(db, lesson(shop, f"Rotate keys {name}")) for name in ("aa", "bb", "cc")]
    await save(db, replace(pinned, pinned=True), lesson(shop, "Rotate keys", valid_from=1000.0))
    await save(db, lesson(shop, "Keys are listed in the vault", pinned=True, valid_from=time.time()))
    async with db.write() as tx:
        for _ in range(7):
            await observations.record_use(tx, [used.id])
    found = await titles(finder, shop, "rotate keys")
    assert found == [pinned.title, used.title, "Rotate keys", plain.title, "Keys are listed in the vault"]


async def test_a_stale_lesson_ranks_lower_and_other_projects_are_not_checked(db, shop):
    other = await add_project(db, "/work/other")
    await save(
        db, lesson(shop, "Flush the cache, then wait"), lesson(shop, "Flush cache"), lesson(other, "Flush cache")
    )

    def check(found, worktree):
        return [replace(o, stale=f"gone from {worktree}") if o.title == "Flush cache" else o for o in found]

    async with finding(db, embedding_model="none", check=check) as finder:
        scope = Scope(project_id=shop, all_projects=True, worktree="/work/shop")
        hits = await finder.search(scope, "flush cache", Filters(), limit=5)
    assert [hit.observation.stale for hit in hits] == ["", "", "gone from /work/shop"]


async def test_a_time_in_the_question_prefers_that_time_and_hides_nothing(db, finder, shop):
    await save(db, lesson(shop, "The deploy script hung"))
    await save(db, lesson(shop, "The deploy script ran out of disk space", valid_from=time.time() - DAY))
    assert (await titles(finder, shop, "deploy script"))[0] == "The deploy script hung"
    both = ["The deploy script ran out of disk space", "The deploy script hung"]
    assert await titles(finder, shop, "deploy script in the last 3 days") == both
    assert await titles(finder, shop, "what did we work on in the last 3 days?") == both[:1]
    assert await titles(finder, shop, "what happened 2 years ago in 2019?", since=time.time()) == []


async def test_a_date_in_quotes_is_text(db, finder, shop):
    await save(db, lesson(shop, "Send API version 2019-10-21"))
    assert await titles(finder, shop, '"2019-10-21"') == ["Send API version 2019-10-21"]


async def test_pages_do_not_overlap(db, finder, shop):
    await save(db, *(lesson(shop, f"Cache {number}", valid_from=float(number)) for number in range(120)))
    for query, order in (("cache", "relevance"), ("cache", "date_asc"), ("", "relevance")):
        pages = [await titles(finder, shop, query, limit=40, offset=at, order=order) for at in (0, 40, 80)]
        assert len({title for page in pages for title in page}) == 120


async def test_a_later_rival_comes_directly_before_the_lesson_it_may_replace(db, finder, shop):
    earlier = await save(db, lesson(shop, "Format with black"))
    later = await save(db, lesson(shop, "Use ruff", type=ObservationType.DECISION, valid_from=A_DAY_IN_2025 + DAY))
    async with db.write() as tx:
        await review.file(tx, ReviewKind.CONTRADICTION, earlier.id, other=later.id)
    assert await titles(finder, shop, "black") == ["Use ruff", "Format with black"]
    assert await titles(finder, shop, "black", types=(ObservationType.DISCOVERY,)) == ["Format with black"]


async def test_a_pasted_log_is_searched_by_its_error_and_not_its_noise(db, finder, shop):
    await save(db, lesson(shop, "The ledger is locked while the export runs", symptom="LedgerBusy: ledger is locked"))
    await save(db, lesson(shop, "Collecting plugins is slow", why="Every worker loads each plugin from the rootdir."))
    noise = "\n".join(f"worker {number} collecting plugins from rootdir" for number in range(4))
    log = f"$ make export\n{noise}\nRuntimeError: ledger is locked by the export"
    assert (await titles(finder, shop, log))[0] == "The ledger is locked while the export runs"


async def test_a_store_from_before_the_stems_is_indexed_again_when_opened(db, shop):
    await save(db, lesson(shop, "Пароли меняем каждый квартал"))
    await add_session(db, shop, "monday", "Где хранятся пароли?")
    async with db.write() as tx:
        for kind in index.KINDS:
            await tx.run(f"UPDATE {kind}_terms SET title = 'пароли'")
        await tx.run("DELETE FROM migrations WHERE name LIKE '%stems'")
    async with Database(db.home) as upgraded, finding(upgraded, embedding_model="none") as finder:
        assert await titles(finder, shop, "пароль") == ["Пароли меняем каждый квартал"]
        assert len(await upgraded.read.all("SELECT 1 FROM passage_terms WHERE passage_terms MATCH 'парол'")) == 1
