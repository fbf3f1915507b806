import time
from dataclasses import replace

import pytest

from observer.records.observations import Citation, ObservationType, Source
from observer.records.problems import NotFoundError, UsageError
from observer.records.sessions import ModelState
from observer.records.times import DAY
from observer.store import episodes
from observer.store.config import save_settings
from observer.upkeep import backups
from observer.upkeep.duplicates import are_same
from tests.support import shelf
from tests.support.repos import make_repo
from tests.support.stories import Story
from tests.support.upkept import as_told, files_holding, found, ingest, rounding_fixed, said, titles

DAYS = range(2, 7)


@pytest.fixture
async def five(memory, repo):
    await ingest(memory, *(rounding_fixed(repo, day) for day in DAYS))
    return await found(memory, repo)


def states(lessons):
    return [lesson.portable() for lesson in lessons]


async def test_a_bug_fixed_five_times_becomes_one_lesson_with_five_sources(memory, repo, five):
    run = await memory.upkeep.consolidate()

    (fix,) = await found(memory, repo, type="bugfix")
    assert {event.session for event in await memory.evidence(fix)} == {f"fix-{day}" for day in DAYS}
    assert fix.to_json()["sessions"] == [f"fix-{day}" for day in DAYS]
    assert len(fix.tried) == len(await found(memory, repo, type="dead-end")) == 2
    assert (run.outcome, run.counts["merged"]) == ("finished", 12)
    for day in DAYS:
        assert await found(memory, repo, type="bugfix", session=f"fix-{day}") == [fix]
        assert await found(memory, repo, type="bugfix", as_of=f"2026-03-0{day}") == [fix]
    assert len(await memory.sessions("parse_price floats", project=repo)) == 5


async def test_a_lesson_is_not_merged_into_an_older_one_that_is_never_told(memory, repo, five):
    *older, newest = sorted(await found(memory, repo, type="bugfix"), key=lambda o: o.valid_from)
    async with memory.db.write() as tx:
        await tx.many("INSERT INTO unconfirmed VALUES (?)", [(o.id,) for o in older])

    await memory.upkeep.consolidate()

    assert [o.id for o in await found(memory, repo, type="bugfix")] == [newest.id]


async def test_undoing_the_run_restores_all_five_for_good(memory, repo, five):
    run = await memory.upkeep.consolidate()
    await memory.run_job("index")
    await memory.upkeep.undo(run.id)
    assert states(await found(memory, repo)) == states(five)

    await memory.run_job("consolidate")
    assert states(await found(memory, repo)) == states(five)
    with pytest.raises(UsageError, match="already undone"):
        await memory.upkeep.undo(run.id)
    with pytest.raises(NotFoundError):
        await memory.upkeep.undo()


async def test_whatever_was_found_before_a_run_is_found_as_early_after_it(memory, repo, five):
    await ingest(memory, said(repo, 8, "We use Postgres for invoices."), said(repo, 9, "Always round half up."))
    queries = {text for o in await found(memory, repo) for text in (o.title, o.why, o.symptom, *o.cues) if text}
    before = {query: await titles(memory, repo, query) for query in queries}
    await memory.upkeep.consolidate()
    for query, listed in before.items():
        after = await titles(memory, repo, query)
        assert listed and set(listed) <= set(after), query
        assert after.index(listed[0]) == 0, query


async def test_undo_keeps_what_the_user_changed_since(memory, repo, five):
    await memory.upkeep.consolidate()
    (fix,) = await found(memory, repo, type="bugfix")
    await memory.corrections.edit(await memory.scope(repo), fix.id, None, title="Prices are Decimals")
    await memory.upkeep.undo()
    (before,) = [lesson for lesson in five if lesson.id == fix.id]
    now = await memory.observation(fix.id, project=repo)
    assert now.portable() == replace(before, title="Prices are Decimals", source=Source.USER).portable()


async def test_a_later_duplicate_joins_the_same_lesson_and_runs_are_undone_last_first(memory, repo, five):
    first = await memory.upkeep.consolidate()
    (fix,) = await found(memory, repo, type="bugfix")
    await ingest(memory, rounding_fixed(repo, 9))
    second = await memory.upkeep.consolidate()
    (grown,) = await found(memory, repo, type="bugfix")
    assert (grown.id, len({event.session for event in await memory.evidence(grown)})) == (fix.id, 6)

    with pytest.raises(UsageError, match=f"Run {second.id}"):
        await memory.upkeep.undo(first.id)
    await memory.upkeep.undo()
    await memory.upkeep.undo()
    assert len(await found(memory, repo, type="bugfix")) == 6


async def test_a_dry_run_says_the_same_and_changes_nothing(memory, repo, home, five):
    planned = await memory.upkeep.consolidate(dry_run=True)
    assert (await found(memory, repo), await memory.upkeep.runs(), backups.available(home)) == (five, [], [])
    done = await memory.upkeep.consolidate()
    assert [a for a in planned.actions if "Merge" in a] == [a for a in done.actions if "Merge" in a]


async def test_a_run_may_yield_at_any_point_and_the_next_one_finishes(memory, repo, five):
    for patience in range(100):
        answers = iter([False] * patience)
        run = await memory.upkeep.consolidate(should_yield=lambda answers=answers: next(answers, True))
        if run.outcome == "finished":
            break
        assert run.outcome == "yielded"
    assert patience > 3
    assert len(await found(memory, repo)) == 3


async def test_with_nothing_new_it_does_nothing(memory, repo, home, model, five):
    await memory.run_job("consolidate")
    assert (await memory.run_job("consolidate"))["counts"] == {}
    assert (len(backups.available(home)), model.requests) == (1, [])


async def test_duplicates_in_two_projects_stay_two(memory, repo, tmp_path):
    other = make_repo(tmp_path / "other")
    await ingest(memory, rounding_fixed(repo, 2), rounding_fixed(other, 3))
    assert "merged" not in (await memory.upkeep.consolidate()).counts


async def test_a_choice_that_was_reversed_and_made_again_is_not_merged(memory, repo):
    texts = ("Always use npm for installs.", "Always use pnpm for installs.", "Always use npm for installs.")
    await ingest(memory, *(said(repo, day, text) for day, text in enumerate(texts, 1)))
    await memory.upkeep.consolidate()
    assert len(await found(memory, repo)) == 3


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ({"title": "Prefer A over B"}, {"title": "Prefer B over A"}),
        ({"title": "Keep the pool > 5"}, {"title": "Keep the pool < 5"}),
        ({"why": "The clock was local"}, {"why": "The lock was dropped"}),
        ({"files": ("a.py",)}, {"files": ("b.py",)}),
        ({"citations": (Citation("a.py", "x = 1"),)}, {"citations": (Citation("a.py", "y = 2"),)}),
        ({"pinned": True}, {"pinned": True}),
        ({}, {"origin": "repository"}),
    ],
)
def test_what_only_looks_alike_is_kept_apart(one, other):
    def fix(title="The export test fails", **fields):
        return shelf.lesson(1, title, type=ObservationType.BUGFIX, **fields)

    assert are_same(fix(), fix())
    assert not are_same(fix(**one), fix(**other))


async def test_a_model_that_calls_everything_a_duplicate_loses_no_original(memory, repo, model):
    model.default = as_told("duplicate", summary="Things happened.")
    scope = await memory.scope(repo, create=True)
    for number in range(50):
        title = f"Service s{number} reads the key k{number} from the shared vault once during its start"
        await shelf.save(
            memory.db, shelf.lesson(scope.project_id, title, source=Source.MODEL, valid_from=1.7e9 + number)
        )
    await memory.run_job("consolidate")
    assert model.requests
    assert len(await found(memory, repo)) == 50


async def test_a_sure_model_merges_two_wordings_and_that_can_be_undone(memory, repo, model):
    model.default = as_told("duplicate")
    for text in ("The staging database is reset every night", "Every night the staging database gets reset"):
        await memory.remember(text, project=repo, source=Source.AGENT)
    await memory.run_job("consolidate")
    assert await titles(memory, repo) == ["The staging database is reset every night"]
    await memory.upkeep.undo()
    assert len(await found(memory, repo)) == 2


async def test_a_trap_becomes_one_lesson_with_the_way_round_that_worked_last_and_no_question(memory, repo):
    ways = ["mise exec -- golangci-lint run", "mise exec -- golangci-lint run", "go tool golangci-lint run"]
    calls = [*(("golangci-lint run", way) for way in ways), ("staticcheck ./...", "go tool staticcheck ./...")]
    for day, (failing, way) in enumerate(calls, 1):
        story = Story(repo, session=f"day-{day}", at=f"2026-03-{day:02}T09:00:00Z").user("Lint it.")
        story.run(failing, f"bash: {failing.split()[0]}: command not found", code=127)
        await ingest(memory, story.run(way, "ok").answer("Clean."))
    await memory.run_job("consolidate")

    other, trap = await found(memory, repo)
    assert "staticcheck" in other.title and "go tool golangci-lint" in trap.title and len(trap.other_sessions) == 2
    assert await memory.upkeep.inbox(await memory.scope(repo)) == []
    await memory.upkeep.undo()
    assert len(await found(memory, repo)) == 4


async def consolidate_on(memory, monkeypatch, days):
    """Runs once on each of those days from now, and returns the events' text that is left."""
    now = time.time()
    for day in days:
        with monkeypatch.context() as patch:
            patch.setattr(time, "time", lambda day=day: now + day * DAY)
            await memory.upkeep.consolidate()
    return "".join(await memory.db.read.column("SELECT body FROM events WHERE body NOTNULL"))


async def test_events_are_pruned_by_when_they_were_read_and_evidence_stays(memory, repo, monkeypatch):
    old = rounding_fixed(repo, 2).user("List the files.").run("ls", "kumquat.txt").answer("One file.")
    await ingest(memory, old)
    (fix,) = await found(memory, repo, type="bugfix")
    evidence = await memory.evidence(fix)
    assert "kumquat" in await consolidate_on(memory, monkeypatch, range(0, 90, 3))

    await ingest(memory, old.user("And now?").run("ls", "lychee.txt").answer("Another."))
    await consolidate_on(memory, monkeypatch, [90, 91])
    await ingest(memory, old)
    bodies = await consolidate_on(memory, monkeypatch, [92])
    assert "kumquat" not in bodies and "lychee" in bodies
    assert await memory.evidence(fix) == evidence


async def test_a_clock_that_jumps_prunes_nothing(memory, repo, monkeypatch):
    await ingest(memory, rounding_fixed(repo, 2).user("List the files.").run("ls", "kumquat.txt").answer("One."))
    assert "kumquat" in await consolidate_on(memory, monkeypatch, [-400, 0, 400, 401, 0, 4000])


async def test_backups_rotate(memory, repo, home):
    for number in range(5):
        await memory.remember(f"Note {number}", project=repo)
        await memory.upkeep.consolidate()
    assert len(backups.available(home)) == 3


async def test_each_week_gets_a_digest_and_the_last_one_a_paragraph_that_forgetting_removes(memory, repo, home, model):
    model.default = as_told(summary="Mostly about the zeppelin importer.")
    scope = await memory.scope(repo, create=True)
    for title, days in (("Zeppelin importer", 7), ("Tax tables", 7), ("Login page", 7), ("Old news", 28)):
        lesson = shelf.lesson(scope.project_id, title, source=Source.MODEL, valid_from=time.time() - days * DAY)
        await shelf.save(memory.db, lesson)
    await memory.upkeep.consolidate()
    await memory.upkeep.consolidate()

    last, old = await memory.upkeep.digests(scope)
    assert (last.summary, len(last.observations)) == ("Mostly about the zeppelin importer.", 3)
    assert (old.summary, len(old.observations), len(model.requests)) == ("", 1, 1)
    await memory.corrections.forget(scope, [lesson.id for lesson in await found(memory, repo, "zeppelin")])
    assert files_holding(home, "zeppelin") == []


async def test_the_model_gets_one_more_try_at_a_parked_episode(memory, repo, model):
    await ingest(memory, rounding_fixed(repo, 2))
    unasked = await memory.upkeep.unasked(await memory.scope(repo))
    for expected in (1, None):
        async with memory.db.write() as tx:
            await episodes.set_state(tx, unasked, ModelState.PARKED)
        assert (await memory.upkeep.consolidate()).counts.get("requeued") == expected


async def test_a_dry_run_that_would_prune_and_write_digests_leaves_every_row_as_it_is(memory, home, five):
    await memory.reconfigure(save_settings(home, "capture", {"keep_events_days": 0}))

    async def rows():
        tables = ("events", "meta", "digests", "revisions", "review")
        return [await memory.db.read.tuples(f"SELECT * FROM {table}") for table in tables]

    before = await rows()
    planned = await memory.upkeep.consolidate(dry_run=True)
    assert planned.counts["pruned"] and planned.counts["digests"]
    assert await rows() == before
