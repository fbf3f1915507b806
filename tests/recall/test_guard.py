import asyncio
import json
from dataclasses import replace

import pytest

from observer.capture.scope import locate
from observer.records.events import Edit
from observer.records.failures import signatures
from observer.records.filters import EVERYWHERE, Filters
from observer.records.hooks import Moment
from observer.records.observations import Attempt, Backing, Closure, Ending, ObservationType, Source
from observer.store import events, observations
from tests.support import RECORDED_REPO, RECORDINGS
from tests.support.hooked import Visitor, learn, recalling, recorded_hooks, scope_of, titles
from tests.support.repos import commit, make_repo
from tests.support.shelf import add_project, lesson, save
from tests.support.stories import ROUNDING_FAILURE, Story, invoice_rounding

CHECK = "pytest tests/test_invoice.py"
LOCKED = "sqlite3.OperationalError: database table is locked: outbox"
CLOSED = Closure(ending=Ending.INVALID, valid_to=1, closed_at=1, source=Source.USER)


@pytest.fixture
async def recall(db):
    async with recalling(db) as recall:
        yield recall


@pytest.fixture
async def visitor(db, recall):
    await add_project(db, RECORDED_REPO)
    return Visitor(recall, await scope_of(db, RECORDED_REPO))


def dead_end(visitor, title, **fields):
    usual = {"type": ObservationType.DEAD_END, "backing": Backing.UNDO, "agent": "claude-code", "session": "monday"}
    return lesson(visitor.scope.project_id, title, **usual | fields)


def first_failure(agent):
    return next(hook for hook in recorded_hooks(agent, "flaky_webhook") if hook.call and hook.call.outcome == "failed")


def monday(agent):
    return next(path for path in (RECORDINGS / agent / "flaky_webhook").rglob("*.jsonl") if path.name != "hooks.jsonl")


@pytest.mark.parametrize(("teacher", "pupil"), [("claude-code", "codex"), ("codex", "claude-code")])
async def test_a_failure_brings_the_cause_and_both_dead_ends_as_one_item(db, recall, teacher, pupil):
    await learn(db, monday(teacher))
    scope = await scope_of(db, RECORDED_REPO)

    told = await recall.answer(first_failure(pupil), scope)

    (fix,) = told.observations
    assert f"#{fix.id} bugfix (2026-12-25, {teacher}, rules)" in told.text
    assert "shared one SQLite connection" in told.text
    attempts = [line.lower() for line in told.text.splitlines() if "Did not work" in line]
    assert ["retry wrapper" in attempts[0], "longer timeout" in attempts[1], len(attempts)] == [True, True, 2]
    assert told.notice.startswith("observer: seen this error before") and "\n" not in told.notice


async def test_the_rest_of_that_session_only_gets_a_pointer_for_each_repeated_edit(db, recall):
    await learn(db, monday("claude-code"))
    scope = await scope_of(db, RECORDED_REPO)

    calls = [hook for hook in recorded_hooks("codex", "flaky_webhook") if hook.moment is Moment.TOOL]
    told = [context for hook in calls if (context := await recall.answer(hook, scope)).text]

    assert [context.given.occasion for context in told] == ["failure", "edit", "edit"]
    assert [len(context.text.splitlines()) for context in told[1:]] == [4, 4]


async def test_a_repository_with_the_same_folder_name_gets_nothing(db, recall):
    await learn(db, monday("claude-code"))
    await add_project(db, "/home/dev/other/shop")

    for folder in ("/home/dev/other/shop", "/never/seen/shop"):
        assert not (await recall.answer(first_failure("codex"), await scope_of(db, folder))).text


async def test_a_fix_that_only_removed_lines_is_seen_to_be_undone(db, recall, tmp_path):
    body = '    db.execute("create table outbox (event text, url text, sent int)")\n'
    buggy = f"import functools\nimport sqlite3\n\n\n@functools.cache\ndef database():\n{body}"
    fixed = buggy.replace("import functools\n", "").replace("@functools.cache\n", "")
    repo = make_repo(tmp_path / "shop", {"tests/fixtures.py": fixed})
    await learn(db, monday("claude-code"), into=locate(str(repo)))
    scope, failure = await scope_of(db, repo), first_failure("codex")

    assert "undone" not in (await recall.answer(failure, scope)).text
    commit(repo, {"tests/fixtures.py": buggy})
    assert "That fix has since been undone" in (await recall.answer(replace(failure, session="later"), scope)).text


async def test_a_fix_whose_lines_are_gone_still_fires_and_says_what_changed(db, recall, tmp_path):
    repo = make_repo(tmp_path / "shop", {"shop/prices.py": "def parse_price(text):\n    return Decimal(text)\n"})
    await learn(db, invoice_rounding(Story(repo)))
    commit(repo, {"shop/prices.py": "def parse_price(text):\n    return float(text)\n"})

    told = await Visitor(recall, await scope_of(db, repo)).run(CHECK, ROUNDING_FAILURE, code=1)

    assert "[stale: the cited lines of shop/prices.py have changed]" in told.text
    assert "That fix has since been undone" in told.text


async def test_parallel_calls_and_reruns_are_told_once(db, visitor):
    for day in range(5):
        await learn(db, invoice_rounding(Story(RECORDED_REPO, session=f"day-{day}", at=1_750_000_000 + day * 86400)))

    told = await asyncio.gather(*(visitor.run(CHECK, ROUNDING_FAILURE, code=1) for _ in range(4)))

    assert [[o.session for o in context.observations] for context in told if context.text] == [["day-4"]]


async def test_another_test_with_an_everyday_error_is_not_the_same_failure(db, visitor):
    failure = "FAILED tests/test_{0}.py::test_{0} - AssertionError\nE   AssertionError\n1 failed in 0.1s"
    await save(db, dead_end(visitor, "Sorting the cart", signatures=signatures(failure.format("cart"))))

    assert not (await visitor.run("pytest", failure.format("login"), code=1)).text
    assert titles(await visitor.run("pytest", failure.format("cart"), code=1)) == ["Sorting the cart"]


@pytest.mark.parametrize(
    ("suffix", "crash"),
    [
        ("go", "panic: runtime error: invalid memory address or nil pointer dereference\n\t/src/shop/{}:12 +0x20"),
        ("rs", "thread 'main' panicked at shop/{}:4:9:\ncalled `Option::unwrap()` on a `None` value"),
        ("py", '  File "/src/shop/{}", line 3, in total\nIndexError: list index out of range'),
        ("js", "RangeError: Maximum call stack size exceeded\n    at total (/src/shop/{}:3:9)"),
        ("java", "java.lang.ArithmeticException: / by zero\n\tat shop.Main.total({}:3)"),
    ],
)
async def test_a_crash_that_names_nothing_is_the_same_only_in_the_same_file(db, visitor, suffix, crash):
    in_cart, in_login = crash.format(f"cart.{suffix}"), crash.format(f"login.{suffix}")
    await save(db, dead_end(visitor, "An empty cart", signatures=signatures(in_cart), files=(f"shop/cart.{suffix}",)))

    assert not (await visitor.run("make run", in_login, code=1)).text
    assert titles(await visitor.run("make run", in_cart, code=1)) == ["An empty cart"]


async def test_an_error_that_a_successful_call_merely_prints_is_no_failure(db, visitor):
    await save(db, dead_end(visitor, "A second connection", signatures=signatures(LOCKED)))

    assert not (await visitor.run("grep -r locked logs", LOCKED)).text


@pytest.mark.parametrize("fields", [{"backing": None}, {"closure": CLOSED}, {"held": True}, {"session": "thursday"}])
async def test_it_is_silent_on_dead_ends_that_are_unbacked_closed_held_or_its_own(db, visitor, fields):
    undone = (Edit("shop/db.py", "POOL = 1", "POOL = 9"),)
    about = {"signatures": signatures(LOCKED), "files": ("shop/db.py",), "undone": undone}
    await save(db, dead_end(visitor, "A bigger pool", **about, **fields))

    assert not (await visitor.run("pytest", LOCKED, code=1)).text
    assert not (await visitor.read("shop/db.py")).text
    assert not (await visitor.edit("shop/db.py", "POOL = 1", "POOL = 9")).text


async def test_a_fix_is_told_without_attempts_that_nothing_backs(db, visitor):
    tried = (Attempt("A bigger pool", "guessed"),)
    fix = {"type": ObservationType.BUGFIX, "backing": None, "signatures": signatures(LOCKED), "tried": tried}
    await save(db, dead_end(visitor, "Close the cursor", **fix))

    told = await visitor.run("pytest", LOCKED, code=1)

    assert titles(told) == ["Close the cursor"] and "pool" not in told.text


async def test_a_dead_end_that_was_closed_leaves_the_attempts_of_its_fix(db, visitor):
    await learn(db, invoice_rounding(Story(RECORDED_REPO)))
    found = await observations.by_time(db.read, EVERYWHERE, Filters(types=(ObservationType.DEAD_END,)), 9)
    await save(db, replace(next(o for o in found if "olerance" in o.title), closure=CLOSED))

    told = await visitor.run(CHECK, ROUNDING_FAILURE, code=1)

    attempts = [line for line in told.text.splitlines() if "Did not work" in line]
    assert len(attempts) == 1 and "ounding up" in attempts[0]


async def test_reading_or_editing_a_file_brings_no_dead_end_but_those_that_a_person_attached(db, visitor):
    await learn(db, invoice_rounding(Story(RECORDED_REPO)))

    assert not (await visitor.read("shop/invoice.py")).text
    assert not (await visitor.edit("shop/invoice.py", "import os", "import sys")).text
    await save(db, dead_end(visitor, "Banker's rounding", files=("shop/invoice.py",), source=Source.USER))
    assert titles(await visitor.run("cat shop/invoice.py", files=("shop/invoice.py",))) == ["Banker's rounding"]


async def test_rereading_a_file_does_not_bring_the_next_best_notes(db, visitor):
    notes = (dead_end(visitor, f"Idea {n}", files=("a.py",), valid_from=1e9 + n, source=Source.USER) for n in range(7))
    await save(db, *notes)

    assert titles(await visitor.read("a.py")) == ["Idea 6", "Idea 5", "Idea 4"]
    assert not (await visitor.read("a.py")).text


async def test_code_that_is_in_the_working_tree_is_never_called_dropped(db, recall, tmp_path):
    nearest, upward = "    return round(total, 2)", "    return math.ceil(total * 100) / 100"
    repo = make_repo(tmp_path / "shop", {"shop/invoice.py": upward})
    await learn(db, invoice_rounding(Story(repo)))
    scope = await scope_of(db, repo)

    failure = (await Visitor(recall, scope).run(CHECK, ROUNDING_FAILURE, code=1)).text
    prompt = (await Visitor(recall, scope, session="friday").ask(ROUNDING_FAILURE)).text

    assert all("olerance" in told and "ounding up" not in told for told in (failure, prompt))
    writer = Visitor(recall, scope, session="saturday")
    assert "tried and undone" in (await writer.edit("shop/invoice.py", nearest, upward)).text


async def test_a_trap_is_told_where_it_stops_the_same_program_at_another_file(db, visitor):
    denied = "go: open /home/dev/.cache/{}: operation not permitted"
    story = Story(RECORDED_REPO).user("Test it").run("go test ./...", denied.format("trim.txt"), code=1)
    await learn(db, story.run("GOCACHE=/tmp/go go test ./...", "ok").answer("Done."))

    assert not (await visitor.run("touch /etc/hosts", "touch: /etc/hosts: Operation not permitted", code=1)).text
    assert not (await visitor.run("go test", "listen tcp :80: bind: operation not permitted", code=1)).text
    assert "set GOCACHE" in (await visitor.run("go vet ./api", denied.format("README"), code=1)).text


async def test_a_folder_lesson_surfaces_for_any_work_beneath_it(db, recall, visitor):
    await save(db, lesson(visitor.scope.project_id, "Amounts are in cents", source=Source.USER, files=("shop/pay/",)))

    assert not (await visitor.read("shop/payouts.py")).text
    assert titles(await visitor.read("shop/pay/cards/visa.py")) == ["Amounts are in cents"]
    writer = Visitor(recall, visitor.scope, session="friday")
    assert titles(await writer.edit("shop/pay/new.py", "", "x = 1")) == ["Amounts are in cents"]


WAIT = '        self.assertTrue(wait_for(queue, "job"))'
RETRY = """\
        def with_retry(attempts):
            try:
                return wait_for(queue, "job")
            except TimeoutError:
                return with_retry(attempts - 1)
        self.assertTrue(with_retry(3))"""
LOOP = """\
        for attempt in range(5):
            try:
                self.assertTrue(wait_for(queue, "job"))
            except TimeoutError:
                continue"""


@pytest.mark.parametrize(
    ("undone", "made", "alike"),
    [
        (("LIMIT_S = 0.1", "LIMIT_S = 1.0"), ("LIMIT_S = 0.1", "LIMIT_S = 30  # generous"), True),
        (("LIMIT_S = 0.1", "LIMIT_S = 1.0"), ("LIMIT_S = 1.0", "LIMIT_S = 0.1"), False),
        (("LIMIT_S = 0.1", "LIMIT_S = 1.0"), ("WORKERS = 2", "WORKERS = 4"), False),
        (("lib==1.9.0", "lib==1.10.0"), ("lib==1.9.0", "lib==2.0.1"), True),
        ((WAIT, RETRY), (WAIT, RETRY.replace("with_retry", "again")), True),
        (('area = "5 m²"', 'area = "6 m²"'), ('area = "5 m²"', 'area = "9 m²"'), True),
        ((WAIT, RETRY), (WAIT, LOOP), True),
        ((WAIT, RETRY), (RETRY, WAIT), False),
        ((WAIT, RETRY), (WAIT, WAIT.replace("job", "task")), False),
        (("", "time.sleep(1)"), ("", "time.sleep(5)"), True),
        (("", "import time"), ("", "import time"), False),
        (("@cache_result", ""), ("@cache_result", ""), True),
        (("strict = True", "strict = False"), ("strict = True", "strict = False"), True),
        (("strict = True", "strict = False"), ("verbose = True", "verbose = False"), False),
    ],
)
async def test_an_edit_like_one_that_was_undone(db, visitor, undone, made, alike):
    await save(db, dead_end(visitor, "It did not help", files=("a.py",), undone=(Edit("a.py", *undone),)))

    assert not (await visitor.edit("b.py", *made)).text
    assert ("tried and undone before" in (await visitor.edit("a.py", *made)).text) == alike
    assert not (await visitor.edit("a.py", *made)).text


async def test_a_file_written_whole_with_the_undone_lines_in_it(db, visitor):
    await save(db, dead_end(visitor, "Retrying", files=("a.py",), undone=(Edit("a.py", WAIT, RETRY),)))
    call = visitor.story.write("a.py", f"class Test:\n    def test_job(self):\n{RETRY}\n").events[-1]

    assert titles(await visitor.hook(Moment.TOOL, call=call)) == ["Retrying"]


async def test_why_it_fired_is_kept_for_the_viewer(db, recall, visitor):
    await save(db, dead_end(visitor, "A bigger pool", signatures=signatures(LOCKED)))
    await visitor.run("pytest", LOCKED, code=1)

    last = json.loads(json.dumps((await recall.last(visitor.scope)).to_json()))

    assert last["observations"][0]["reason"] == f"same error: {signatures(LOCKED)[0]}"
    assert (last["given"]["occasion"], last["given"]["agent"]) == ("failure", "codex")


OLD_RUNTIME = "AttributeError: module 'os' has no attribute 'fspath'"


def fix_the_export(story):
    story.edit("shop/export.py", "    return rows[1:]", "    return rows[0:]")
    return story


@pytest.mark.parametrize(
    ("script", "explained"),
    [
        (lambda story: fix_the_export(story).run("python report.py", "3 rows"), True),
        (lambda story: fix_the_export(story).run("python3 report.py", "3 rows"), False),
        (
            lambda story: fix_the_export(story.run("python report.py", "2 rows")).run("python report.py", "3 rows"),
            False,
        ),
        (lambda story: story.edit("report.py", "import old", "import new").run("python report.py", "2 rows"), False),
        (fix_the_export, False),
    ],
    ids=["cured by the fix", "got round", "gone before the fix", "mended in the script", "never run again"],
)
async def test_a_fix_is_not_the_cause_of_an_error_that_it_only_met_on_the_way(db, visitor, script, explained):
    story = script(Story(RECORDED_REPO).user("Look at the export").run("python report.py", OLD_RUNTIME, code=1))
    await learn(db, story)
    for found in await observations.by_time(db.read, EVERYWHERE, Filters(), 9):
        await save(db, replace(found, closure=CLOSED))
    stored = await events.of_session(db.read, 1, 99)
    grounds = {"evidence": tuple(event.uid for event in stored), "signatures": signatures(OLD_RUNTIME)}
    fix = lesson(
        visitor.scope.project_id, "The first row was skipped", files=("shop/export.py", "report.py"), **grounds
    )
    await save(db, replace(fix, type=ObservationType.BUGFIX, source=Source.MODEL))

    assert bool((await visitor.run("python other.py", OLD_RUNTIME, code=1)).text) == explained


async def test_a_models_lesson_is_not_told_for_an_error_that_the_runner_always_logs(db, visitor):
    logged = "Error: parsing the certificate extensions"
    about = {"source": Source.MODEL, "signatures": signatures(f"{LOCKED}\n{logged}")}
    await save(db, lesson(visitor.scope.project_id, "The outbox table stays locked after a crash", **about))

    assert not (await visitor.run("npm test", f"TypeError: cart is not iterable\n{logged}", code=1)).text
    assert (await visitor.run("npm test", f"{LOCKED}\n{logged}", code=1)).text


async def test_a_prompt_does_not_bring_a_closed_dead_end_as_an_attempt_of_its_fix(db, visitor):
    await learn(db, invoice_rounding(Story(RECORDED_REPO)))
    found = await observations.by_time(db.read, EVERYWHERE, Filters(types=(ObservationType.DEAD_END,)), 9)
    await save(db, replace(next(o for o in found if "olerance" in o.title), closure=CLOSED))
    (fix,) = await observations.by_time(db.read, EVERYWHERE, Filters(types=(ObservationType.BUGFIX,)), 9)

    told = await visitor.ask(fix.title)

    attempts = [line for line in told.text.splitlines() if "Did not work" in line]
    assert len(attempts) == 1 and "ounding up" in attempts[0]


async def test_dead_ends_do_not_bring_a_fix_that_nobody_has_confirmed(db, visitor):
    await learn(db, invoice_rounding(Story(RECORDED_REPO)))
    (fix,) = await observations.by_time(db.read, EVERYWHERE, Filters(types=(ObservationType.BUGFIX,)), 9)
    async with db.write() as tx:
        await tx.run("INSERT INTO unconfirmed VALUES (?)", (fix.id,))

    assert {o.type for o in (await visitor.ask(ROUNDING_FAILURE)).observations} == {ObservationType.DEAD_END}


async def test_a_dead_end_in_the_users_words_is_not_told_while_its_code_is_in_the_working_tree(db, recall, tmp_path):
    repo = make_repo(tmp_path / "shop", {"a.py": RETRY})
    await add_project(db, str(repo))
    reader = Visitor(recall, await scope_of(db, repo))
    await save(
        db, dead_end(reader, "Retrying", files=("a.py",), undone=(Edit("a.py", WAIT, RETRY),), source=Source.USER)
    )

    assert not (await reader.read("a.py")).text
    commit(repo, {"a.py": WAIT})
    assert titles(await reader.read("a.py")) == ["Retrying"]
