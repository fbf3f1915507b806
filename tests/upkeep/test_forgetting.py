import os
import sqlite3
from pathlib import Path

import pytest

from observer import Memory
from observer.capture.batches import Position, read_batch
from observer.records import codec
from observer.records.observations import Attempt, ObservationType, Source
from observer.records.problems import NotFoundError, ObserverError, UsageError
from observer.store import changes, tombstones, transcripts
from observer.upkeep import backups
from observer.upkeep.backups import restore
from observer.upkeep.forgetting import forget as forgetting
from tests.support.repos import make_repo
from tests.support.shelf import lesson, save
from tests.support.stories import Story
from tests.support.upkept import files_holding, found, ingest, observer, rounding_fixed, said, saved, titles

WORD = "quokka"


def private(repo, session="private", day=4):
    """A fix whose words also turn up in a later turn, which no lesson cites."""
    cause = "the Quokka merger feed sends its totals as text"
    story = Story(repo, session=session, at=f"2026-03-{day:02}T09:00:00Z")
    story.user("The import of the Quokka merger feed fails. Please fix it.")
    story.run("pytest", "FAILED tests/test_feed.py::test_sum - TypeError: cannot add str to int", code=1)
    story.edit("shop/feed.py", "    return row.total", "    return int(row.total)").run("pytest", "4 passed")
    story.answer(f"Fixed. The cause was that {cause}.")
    return story.user("Say that again, briefly.").answer(f"In short, {cause}.")


async def fill(memory, repo):
    await ingest(memory, rounding_fixed(repo, 2), private(repo))
    await memory.upkeep.consolidate()
    await memory.upkeep.backup()
    await memory.corrections.pin(await memory.scope(repo), (await found(memory, repo, WORD))[0].id)


async def forget(memory, repo, how):
    scope = await memory.scope(repo)
    if how == "id":
        return await memory.corrections.forget(scope, [lesson.id for lesson in await found(memory, repo, WORD)])
    return await memory.corrections.forget(scope, session="priv" * (how == "session"), project=how == "project")


@pytest.mark.parametrize("how", ["id", "session", "project"])
@pytest.mark.parametrize("damaged", [False, True])
async def test_the_text_leaves_every_file_and_no_ingest_or_restore_brings_it_back(
    home, keywords_only, repo, tmp_path, how, damaged
):
    others = 0 if how == "project" else 3
    async with Memory() as memory:
        await fill(memory, repo)
        elsewhere = await memory.upkeep.backup(tmp_path / "elsewhere.db")
        assert len(files_holding(home, WORD)) >= 3

        await forget(memory, repo, how)
        assert files_holding(home, WORD) == []
        await memory.ingest([saved(private(repo)).parent])
        assert (files_holding(home, WORD), len(await found(memory, repo, history=True))) == ([], others)

    for backup in (None, elsewhere):
        if damaged:
            home.database.write_bytes(os.urandom(8192))
        await restore(home, backup)
        async with Memory() as memory:
            await memory.ingest([saved(private(repo)).parent])
            assert (files_holding(home, WORD), len(await found(memory, repo, history=True))) == ([], others)


@pytest.mark.parametrize("how", ["id", "session", "project"])
@pytest.mark.parametrize("start", ["an empty backup", "no database"])
async def test_a_database_that_never_knew_the_project_does_not_let_it_in_again(home, keywords_only, repo, how, start):
    async with Memory() as memory:
        empty = await memory.upkeep.backup()
        await ingest(memory, private(repo))
        assert (await forget(memory, repo, how)).events > 0
    if start == "an empty backup":
        await restore(home, empty)
    else:
        home.database.unlink()
    async with Memory() as memory:
        await memory.ingest([saved(private(repo))])
    assert files_holding(home, WORD) == []


async def test_the_request_goes_with_the_lesson_though_it_is_not_cited(memory, repo, home):
    story = Story(repo).user("The nightly import for Quokka blows up, can you look?")
    story.run("pytest", "FAILED tests/test_feed.py::test_sum - TypeError: cannot add str to int", code=1)
    story.edit("shop/feed.py", "    return row.total", "    return int(row.total)").run("pytest", "4 passed")
    await ingest(memory, story.answer("Fixed. The cause was that the feed sends its totals as text."))
    await memory.corrections.forget(await memory.scope(repo), [(await found(memory, repo))[0].id])
    assert files_holding(home, WORD) == []


def test_it_names_the_shared_file_that_remains_and_discards_chroma(home, keywords_only, repo):
    note = observer("remember", "The Quokka deal closes in May", "--json", cwd=repo)
    observer("share", note["id"], cwd=repo)
    (shared,) = repo.glob(".observer/lessons/*quokka*")
    (home.path / "chroma").mkdir()
    assert str(shared) in observer("forget", note["id"], cwd=repo)
    assert (observer("search", "--json", cwd=repo), files_holding(home, WORD)) == ([], [])
    assert shared.exists() and not (home.path / "chroma").exists()


async def test_a_backup_from_before_the_session_does_not_let_it_in_again(home, keywords_only, repo):
    async with Memory() as memory:
        await ingest(memory, rounding_fixed(repo, 2))
        early = await memory.upkeep.backup()
        await ingest(memory, private(repo))
        await forget(memory, repo, "id")
    await restore(home, early)
    async with Memory() as memory:
        await memory.ingest([saved(private(repo)).parent])
    assert files_holding(home, WORD) == []


async def test_what_is_learned_after_forgetting_a_project_survives_a_restore(home, keywords_only, repo):
    async with Memory() as memory:
        await ingest(memory, private(repo))
        await forget(memory, repo, "project")
        await memory.remember("A fresh start", project=repo)
        await memory.upkeep.backup()
    await restore(home)
    async with Memory() as memory:
        assert await titles(memory, repo) == ["A fresh start"]


async def test_merged_duplicates_go_with_the_lesson_and_the_run_can_still_be_undone(memory, repo, home):
    await ingest(memory, private(repo), private(repo, "again", 5), rounding_fixed(repo, 2), rounding_fixed(repo, 3))
    await memory.upkeep.consolidate()
    seq = await changes.latest(memory.db.read)
    forgotten = await forget(memory, repo, "id")

    logged = [change.subject for change in await changes.after(memory.db.read, seq) if change.kind == "forgotten"]
    assert len(forgotten.observations) == 2 and sorted(logged) == forgotten.observations
    await memory.upkeep.undo()
    assert (files_holding(home, WORD), len(await found(memory, repo))) == ([], 6)


@pytest.mark.parametrize("day", [1, 9], ids=["it stayed", "it was merged away"])
async def test_forgetting_a_session_keeps_what_other_sessions_taught_too(memory, repo, home, day):
    story = Story(repo, session="private", at=f"2026-03-0{day}T09:00:00Z").user("Quokka is our client.").answer("OK.")
    story.user("We use Postgres for orders. The Quokka audit comes in May.").answer("Noted.")
    await ingest(memory, story, said(repo, 5, "We use Postgres for orders."))
    assert (await memory.upkeep.consolidate()).counts["merged"] == 1
    await forget(memory, repo, "session")
    assert await titles(memory, repo) == ["We use Postgres for orders"]
    assert files_holding(home, WORD) == []


@pytest.mark.parametrize("which", [0, 1])
async def test_earlier_wordings_and_the_copies_that_superseding_made_go_too(memory, repo, home, which):
    texts = ["Mail goes through the relay", "Mail goes through the gateway"]
    texts[which] += " of Quokka"
    old = await memory.remember(texts[0], project=repo)
    new = await memory.remember(texts[1], project=repo, supersedes=old.id)
    scope, doomed = await memory.scope(repo), (old, new)[which]
    await memory.corrections.edit(scope, doomed.id, None, title="Something else")
    await memory.corrections.forget(scope, [doomed.id])
    assert files_holding(home, WORD) == []
    assert await titles(memory, repo, history=True) == [texts[1 - which]]


async def test_forgetting_a_dead_end_takes_it_out_of_the_fix_and_leaves_the_rest(memory, repo, home):
    await ingest(memory, rounding_fixed(repo, 2))
    (doomed,) = [o for o in await found(memory, repo, type="dead-end") if "tolerance" in o.title]
    await memory.corrections.forget(await memory.scope(repo), [doomed.id])
    (fix,) = await found(memory, repo, type="bugfix")
    assert len(fix.tried) == 1 and "parse_price" in fix.text
    assert len(await found(memory, repo)) == 2
    assert files_holding(home, "tolerance") == []


async def test_a_dictated_note_leaves_the_session_that_it_was_dictated_in(memory, repo, home):
    text = "The Quokka deal closes in May"
    await ingest(memory, said(repo, 3, f"Make a note of this: {text}"))
    note = await memory.remember(text, project=repo)
    await memory.corrections.forget(await memory.scope(repo), [note.id])
    assert files_holding(home, WORD) == []


async def test_what_the_user_made_global_outlasts_its_session_and_is_named(memory, repo):
    await ingest(memory, said(repo, 3, "In all my projects, never mention Quokka.", session="private"))
    scope = await memory.scope(repo)
    general = await memory.corrections.make_global(scope, (await found(memory, repo))[0].id)
    assert (await memory.corrections.forget(scope, session="private")).echoes == [general.id]
    assert await found(memory, repo) == [general]


async def test_an_open_call_leaves_the_transcripts_position(memory, repo, home):
    story = private(repo).user("Look again.").run("grep -r quokka .")
    story.records.pop()
    await ingest(memory, story)
    position = read_batch(saved(story), Position()).position
    assert WORD in codec.dumps(position)
    async with memory.db.write() as tx:
        await transcripts.save(tx, [transcripts.Transcript("/t.jsonl", "claude-code", position=codec.dumps(position))])
    await forget(memory, repo, "session")
    assert files_holding(home, WORD) == []


async def test_another_projects_copy_of_the_session_is_not_touched(memory, repo, tmp_path):
    other, path = make_repo(tmp_path / "other"), saved(private(repo))
    await memory.ingest([path])
    await memory.ingest([path], project=other)
    (kept,) = await found(memory, other)
    evidence = await memory.evidence(kept)
    await forget(memory, repo, "session")
    assert (await found(memory, other), await memory.evidence(kept)) == ([kept], evidence)


async def test_a_request_that_is_partly_wrong_forgets_nothing(memory, repo):
    await ingest(memory, rounding_fixed(repo, 2), rounding_fixed(repo, 3))
    scope = await memory.scope(repo)
    with pytest.raises(NotFoundError):
        await memory.corrections.forget(scope, [1, 999])
    with pytest.raises(UsageError, match="2 sessions"):
        await memory.corrections.forget(scope, session="fix")
    with pytest.raises(UsageError):
        await memory.corrections.forget(scope)
    assert len(await found(memory, repo)) == 6


async def test_what_was_forgotten_elsewhere_can_be_erased_by_uid(memory, repo, home):
    note = await memory.remember("The Quokka deal closes in May", project=repo)
    await forgetting.erase(memory.db, forgetting.Forgetting(observations=(note.uid, "never-seen")))
    assert files_holding(home, WORD) == []
    assert len(await tombstones.forgotten(memory.db.read, "observation", [note.uid, "never-seen"])) == 2


async def test_a_forget_that_a_reader_held_up_says_so_and_is_finished_by_consolidation(memory, repo, home):
    note = await memory.remember("The Quokka deal closes in May", project=repo)
    async with memory.db.maintain() as sql:
        await sql.run("PRAGMA busy_timeout = 50")
    reader = sqlite3.connect(home.database, isolation_level=None)
    reader.execute("BEGIN").execute("SELECT * FROM meta").fetchall()
    with pytest.raises(ObserverError, match="a copy remains"):
        await memory.corrections.forget(await memory.scope(repo), [note.id])
    reader.close()
    await memory.upkeep.consolidate()
    assert files_holding(home, WORD) == []


async def test_a_backup_that_cannot_be_scrubbed_is_deleted(memory, repo, home):
    note = await memory.remember("The Quokka deal closes in May", project=repo)
    backup = await memory.upkeep.backup()
    backup.write_bytes(b"ruined" + backup.read_bytes())
    await memory.corrections.forget(await memory.scope(repo), [note.id])
    assert (files_holding(home, WORD), backups.available(home)) == ([], [])


async def two_dead_ends(memory, repo):
    """A fix and its dead ends, which give the same reason and cite the same events."""
    story = Story(repo, session="monday").user("The totals are wrong.")
    story.run("pytest", "FAILED test_sum - TypeError: cannot add str to int", code=1)
    story.answer("I tried the host db-77.quokka.example for the feed. The feed sends its totals as text.")
    story.user("Ping it.").run("ping -c1 DB-77.quokka.example && echo reachable", "reachable").answer("It is up.")
    await ingest(memory, story)
    project_id = (await memory.scope(repo)).project_id
    attempts = (
        Attempt("Reading the feed from db-77.quokka.example", "The same"),
        Attempt("Reading the feed twice", "No"),
    )
    shared = {"session": "monday", "why": "The feed sends its totals as text.", "source": Source.MODEL}
    shared["evidence"] = tuple(await memory.db.read.column("SELECT uid FROM events ORDER BY id LIMIT 2 OFFSET 1"))
    made = [lesson(project_id, each.what, type=ObservationType.DEAD_END, tried=(each,), **shared) for each in attempts]
    made.append(lesson(project_id, "Totals are parsed", type=ObservationType.BUGFIX, tried=attempts, **shared))
    return [await save(memory.db, each) for each in made]


async def test_other_lessons_keep_their_own_findings_and_a_rare_literal_goes(memory, repo, home):
    doomed, other, fix = await two_dead_ends(memory, repo)
    scope = await memory.scope(repo)
    foreseen = await memory.corrections.forget(scope, [doomed.id], dry_run=True)
    assert await memory.observations([doomed.id, fix.id], project=repo) == [doomed, fix]
    assert await memory.corrections.forget(scope, [doomed.id]) == foreseen
    assert (foreseen.changed, foreseen.echoes) == ([fix.id], [other.id, fix.id])

    kept, fixed = await memory.observations([other.id, fix.id], project=repo)
    assert kept == other and (fixed.why, fixed.tried) == (fix.why, fix.tried[1:])
    failure, answer = await memory.evidence(fixed)
    assert "cannot add str" in failure.text and answer.text.endswith(fix.why)
    await memory.ingest([Path.home() / "transcripts"])
    assert files_holding(home, WORD) == []


@pytest.mark.parametrize("how", ["pin", "edit"])
async def test_what_the_user_pinned_or_worded_is_named_and_not_changed(memory, repo, how):
    doomed, _, fix = await two_dead_ends(memory, repo)
    scope, corrections = await memory.scope(repo), memory.corrections
    fix = await (
        corrections.pin(scope, fix.id) if how == "pin" else corrections.edit(scope, fix.id, None, title="Mine")
    )
    assert f"#{fix.id}" in observer("forget", doomed.id, "--dry-run", cwd=repo)
    assert fix.id in (await corrections.forget(scope, [doomed.id])).echoes
    assert await memory.observation(fix.id, project=repo) == fix


@pytest.mark.parametrize("name", ["Schröder", "Ørsted", "Кузнецов"])
async def test_a_name_in_any_alphabet_leaves_a_later_command(memory, repo, home, name):
    story = Story(repo).user(f"We decided to sell the unit to {name} in spring.").answer("Noted.")
    await ingest(memory, story.user("Look around.").run(f"./report --buyer {name}", "done").answer("Done."))
    (hit,) = await memory.search(project=repo)
    await memory.corrections.forget(await memory.scope(repo), [hit.observation.id])
    stored = home.database.read_bytes()
    assert b"--buyer" in stored and name.encode() not in stored
