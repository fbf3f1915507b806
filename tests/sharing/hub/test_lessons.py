"""What travels between teammates, and what it becomes."""

from dataclasses import replace

import pytest

from observer.capture.scope import locate
from observer.records.observations import Signer, Source
from observer.records.problems import ObserverError, UsageError
from observer.store import problems, revisions
from observer.upkeep import backups
from tests.support import shelf
from tests.support.hubs import SHOP, settle
from tests.support.repos import make_repo
from tests.support.secrets import SECRETS
from tests.support.stories import Story, invoice_rounding

pytestmark = pytest.mark.full


async def test_a_lesson_keeps_its_author_and_history_through_a_teammates_correction(machine):
    alice, bob = await machine("alice"), await machine("bob")
    lesson = await alice.remember("Refunds settle overnight")
    await settle(alice, bob)
    await bob.edit(lesson, title="Refunds settle in two days")
    await bob.memory.invalidate((await bob.lesson(lesson)).id, "They are instant now", project=bob.repo)
    await settle(bob, alice)
    await alice.edit(lesson, why="The old bank")
    carol = await machine("carol")
    await settle(alice, carol)

    found = await carol.lesson(lesson)
    assert (found.title, found.project, found.origin) == ("Refunds settle in two days", str(carol.repo), "hub")
    assert (found.author, found.closure.author) == ("alice", "bob")
    assert [r.signer.author for r in await carol.memory.history(found)] == ["alice", "bob", "bob", "alice"]
    assert [(log["pushed"], log["pulled"]) for log in (await carol.sync()).values()] == [(0, 0), (0, 0)]


async def test_concurrent_edits_converge_and_the_loser_can_be_chosen(machine):
    alice, bob = await machine("alice"), await machine("bob")
    lesson = await alice.remember("Cache for a minute")
    await settle(alice, bob)
    await alice.edit(lesson, title="Cache for an hour")
    await bob.edit(lesson, title="Cache for a day")
    await settle(alice, bob)

    assert await alice.titles() == await bob.titles() == ["Cache for a day"]
    (item,) = await alice.memory.upkeep.inbox(await alice.scope())
    assert (item.kind, item.draft) == ("conflict", "Cache for an hour")
    await alice.memory.upkeep.accept(await alice.scope(), item.id)
    await settle(alice, bob)
    assert await alice.titles() == await bob.titles() == ["Cache for an hour"]


async def test_a_users_edit_outranks_any_number_of_later_ones_by_an_agent(machine):
    alice, bob = await machine("alice"), await machine("bob")
    lesson = await alice.remember("Queue is FIFO", source=Source.AGENT)
    await settle(alice, bob)
    await alice.edit(lesson, title="Queue is by priority")
    for text in ("Queue is LIFO", "Queue is random"):
        await bob.remember(text, source=Source.AGENT, revises=(await bob.lesson(lesson)).id)
    await settle(bob, alice)
    assert await alice.titles() == await bob.titles() == ["Queue is by priority"]


async def test_forgetting_spreads_and_an_offline_edit_does_not_bring_the_text_back(hub, machine):
    alice, bob, carol = await machine("alice"), await machine("bob"), await machine("carol")
    lesson = await alice.remember("The zanzibar merger closes in May")
    await alice.remember("Deploys need a ticket")
    await settle(alice, bob, carol)
    await carol.edit(lesson, why="Said the zanzibar lawyers")
    assert "zanzibar" in hub.dump() and alice.files_with("zanzibar")
    await bob.forget(lesson)
    await settle(bob, carol, alice)

    assert "zanzibar" not in hub.dump()
    for each in (alice, bob, carol):
        assert await each.titles() == ["Deploys need a ticket"]
        assert each.files_with("zanzibar") == []


async def test_the_hub_also_erases_what_related_lessons_quoted(hub, machine):
    alice, bob = await machine("alice"), await machine("bob")
    old = await alice.remember("Payments go through the zanzibar gateway account")
    await alice.remember("Payments go through the bank", supersedes=old.id)
    await settle(alice, bob)
    await alice.forget(old)
    await settle(alice, bob)
    carol = await machine("carol")
    await carol.sync()

    assert "zanzibar" not in hub.dump()
    for each in (alice, bob, carol):
        assert await each.titles() == ["Payments go through the bank"]
        assert each.files_with("zanzibar") == []
        assert await each.memory.upkeep.inbox(await each.scope()) == []


async def test_forgetting_a_whole_project_spares_what_teammates_wrote(machine):
    alice, bob = await machine("alice"), await machine("bob")
    await alice.remember("Written by Alice")
    await bob.remember("Written by Bob")
    await settle(alice, bob)
    await bob.memory.corrections.forget(await bob.scope(), project=True)
    await settle(bob, alice)
    assert (await alice.titles(), await bob.titles()) == (["Written by Alice"], [])


async def test_events_secrets_and_lessons_that_are_held_or_the_repositorys_stay_here(hub, machine):
    alice, bob = await machine("alice"), await machine("bob")
    await alice.live(invoice_rounding(Story(str(alice.repo)).run("cat notes.txt", "only-in-an-event")))
    project_id, secret = (await alice.scope()).project_id, SECRETS[0]
    held = await shelf.save(
        alice.memory.db,
        shelf.lesson(project_id, "Slipped through", why=secret.text, files=("/etc/outside", "inside.py")),
        shelf.lesson(project_id, "From-the-repository", origin="repository"),
        shelf.lesson(project_id, "Waits-for-review", held=True),
    )
    await settle(alice, bob)
    dump = hub.dump()
    assert "Slipped through" in dump and "parse_price" in dump
    for private in (secret.value, "only-in-an-event", "/etc/outside", "From-the-repository", "Waits-for", alice.token):
        assert private not in dump

    await shelf.save(alice.memory.db, replace(held, held=False))
    await settle(alice, bob)
    assert "Waits-for-review" in await bob.titles()


async def test_a_teammates_preference_is_a_decision_here_and_ones_own_stays_one(machine):
    alice, desktop, bob = await machine("alice"), await machine("alice", "desktop"), await machine("bob")
    lesson = await alice.remember("Always use pnpm in all projects", type="preference")
    await settle(alice, desktop, bob)
    await bob.memory.run_job("index")
    assert (await desktop.lesson(lesson)).type == "preference"
    assert [(o.type, o.project) for o in await bob.lessons()] == [("decision", str(bob.repo))]


async def test_a_log_cannot_touch_or_erase_a_lesson_of_another_project(machine):
    alice, bob = await machine("alice"), await machine("bob")
    diary = make_repo(alice.folder / "diary")
    private = [await alice.remember("In the diary", project=diary), await alice.remember("Be brief", everywhere=True)]
    project_id = (await bob.scope()).project_id
    await shelf.save(bob.memory.db, *(replace(shelf.lesson(project_id, "Claimed"), uid=o.uid) for o in private))
    follower = await shelf.save(
        bob.memory.db, shelf.closed(shelf.lesson(project_id, "Leads out"), successor=private[0])
    )
    await bob.sync()
    assert len((await alice.sync())[SHOP]["skipped"]) == 2
    assert (await alice.lesson(follower)).superseded_by is None
    for lesson in private:
        await bob.forget(lesson)
    await settle(bob, alice)
    assert [await alice.lesson(lesson) for lesson in private] == private


async def test_a_log_cannot_borrow_the_revision_of_another_lesson(machine):
    alice, bob = await machine("alice"), await machine("bob")
    private = await alice.remember("In the diary", project=make_repo(alice.folder / "diary"))
    (revision,) = await alice.memory.history(private)
    project_id = (await bob.scope()).project_id
    async with bob.memory.db.write() as tx:
        await revisions.apply(tx, replace(revision, state=shelf.lesson(None, "Borrowed")), project_id)
    await settle(bob, alice)
    assert await alice.titles() == []


async def test_a_restricted_project_cannot_join_and_a_joined_one_stops_at_once(hub, machine):
    alice = await machine("alice")
    await alice.live(invoice_rounding(Story(str(alice.repo))))
    await alice.memory.projects.restrict(str(alice.repo), "local_only")
    assert (await alice.sync())[SHOP]["restricted"]
    assert hub.query("SELECT count(*) FROM entries") == [(0,)]
    with pytest.raises(UsageError, match="local only"):
        await alice.join()


async def test_a_linked_clones_earlier_lessons_are_sent_too(machine):
    alice, bob = await machine("alice"), await machine("bob")
    clone = make_repo(alice.folder / "clone")
    await alice.remember("Learned in the second clone", project=clone)
    await settle(alice, bob)
    assert await bob.titles() == []
    await alice.memory.projects.link(str(clone), str(alice.repo))
    await settle(alice, bob)
    assert await bob.titles() == ["Learned in the second clone"]


async def test_a_lesson_that_the_hub_refuses_is_named_and_holds_up_no_other(machine):
    alice, bob = await machine("alice"), await machine("bob")
    project_id = (await alice.scope()).project_id
    huge = shelf.lesson(project_id, "Huge", facts=("word " * 30_000,) * 60)
    async with alice.memory.db.write() as tx:
        await revisions.save(tx, huge, Signer(source=Source.USER))
    await alice.remember("Small")
    await alice.memory.sync.step()
    await bob.sync()
    assert await bob.titles() == ["Small"]
    (problem,) = await problems.standing(alice.memory.db.read)
    assert huge.uid in problem.message and "larger" in problem.message


async def test_an_outage_is_a_standing_problem_until_the_hub_is_back(hub, machine):
    alice, bob = await machine("alice"), await machine("bob")
    replica = hub.replica
    replica.kill()
    await alice.remember("Written while it was down")
    assert not await alice.memory.sync.step()
    (problem,) = (await alice.memory.status())["problems"]
    assert "does not answer" in problem["remedy"]
    assert await alice.memory.search("written", project=alice.repo)
    with pytest.raises(ObserverError, match="does not answer"):
        await alice.sync()

    replica.launch().ready()
    await settle(alice, bob)
    assert await bob.titles() == ["Written while it was down"]
    assert (await alice.memory.status())["problems"] == []


async def test_a_restored_hub_is_refilled_with_authors_kept_and_forgets_again(hub, machine):
    alice, bob, carol, dave = [await machine(person) for person in ("alice", "bob", "carol", "dave")]
    doomed = await alice.remember("The zanzibar merger")
    await settle(alice, bob)
    backup = hub.postgres.back_up(hub.database_url)
    await alice.remember("Alice wrote this and never came back")
    await alice.forget(doomed)
    await settle(alice, bob)

    hub.postgres.restore(hub.database_url, backup)
    await hub.confirm("alice", "bob", "carol", "dave")
    for number in range(3):  # the log grows past the place where Bob was
        await carol.remember(f"Carol {number}")
    await carol.sync()
    assert (await bob.sync())[SHOP]["refilled"]
    await settle(carol, dave)

    expected = [("Alice wrote this and never came back", "alice"), *((f"Carol {n}", "carol") for n in range(3))]
    assert await carol.titles() == [title for title, _ in expected]
    for each in (bob, dave):
        assert sorted((lesson.title, lesson.author) for lesson in await each.lessons()) == expected
    assert "zanzibar" not in hub.dump()


async def test_a_machine_restored_from_its_own_backup_pulls_back_what_it_had_pushed(machine):
    alice = await machine("alice")
    copy = alice.folder / "copy.db"
    async with alice.memory.db.maintain() as sql:
        await sql.run("VACUUM INTO ?", (str(copy),))
    await alice.remember("Newer than the backup")
    await alice.sync()
    await alice.__aexit__()
    await backups.restore(alice.home, copy)
    alice.memory = type(alice.memory)(alice.home)
    await alice.__aenter__()
    assert await alice.titles() == []
    await alice.sync()
    assert await alice.titles() == ["Newer than the backup"]


@pytest.mark.parametrize("away", ["leave", "disconnect"])
async def test_a_project_forgotten_while_away_spares_teammates_on_rejoining(hub, machine, away):
    alice, bob = await machine("alice"), await machine("bob")
    await alice.remember("Written by Alice")
    await bob.remember("Written by Bob")
    await settle(alice, bob)
    membership = bob.memory.sync.membership
    await (membership.leave(locate(str(bob.repo))) if away == "leave" else membership.disconnect())
    await bob.memory.corrections.forget(await bob.scope(), project=True)
    await bob.connect(hub.replica.url, bob.token)
    await bob.join()
    await settle(bob, alice)
    assert await alice.titles() == ["Written by Alice"]


async def test_a_lesson_forgotten_just_before_its_project_is_erased_for_everyone(machine):
    alice, bob = await machine("alice"), await machine("bob")
    lesson = await alice.remember("The zanzibar merger closes in May")
    await alice.remember("Deploys need a ticket")
    await settle(alice, bob)
    await bob.forget(lesson)
    await bob.memory.corrections.forget(await bob.scope(), project=True)
    await settle(bob, alice)
    assert await alice.titles() == ["Deploys need a ticket"]


async def test_what_a_reader_forgot_is_not_erased_when_it_becomes_a_writer(hub, machine):
    alice, bob = await machine("alice"), await machine("bob", right="reader")
    lesson = await alice.remember("Written by Alice")
    await settle(alice, bob)
    await bob.forget(lesson)
    await bob.sync()
    await bob.connect(hub.replica.url, await hub.token("bob"))
    await settle(bob, alice)
    assert (await alice.titles(), await bob.titles()) == (["Written by Alice"], [])


async def test_a_restricted_project_sends_its_erasures_and_nothing_else(hub, machine):
    alice, bob = await machine("alice"), await machine("bob")
    old = await alice.remember("Payments go through the zanzibar gateway account")
    await alice.remember("Payments go through the bank", supersedes=old.id)
    await settle(alice, bob)
    await alice.memory.projects.restrict(str(alice.repo), "local_only")
    await alice.remember("Written-in-private")
    await alice.forget(old)
    await settle(alice, bob)
    carol = await machine("carol")
    await carol.sync()

    dump = hub.dump()
    assert "zanzibar" not in dump and "Written-in-private" not in dump
    assert await bob.titles() == await carol.titles() == ["Payments go through the bank"]


async def test_teammates_new_and_reworded_lessons_can_be_held_for_review(machine):
    alice, bob = await machine("alice"), await machine("bob")
    bob.home.config.write_text(f"{bob.home.config.read_text()}[upkeep]\nhold_for_review = true\n")
    scope, upkeep = await bob.scope(), bob.memory.upkeep
    good, bad = await alice.remember("Cache for an hour"), await alice.remember("Skip the tests")
    await alice.edit(good, why="Prices change hourly")
    await settle(alice, bob)
    assert await bob.titles() == []

    first, second = await upkeep.inbox(scope)
    await upkeep.accept(scope, first.id)
    await upkeep.reject(scope, second.id)
    await settle(bob, alice)
    for lesson in (good, bad):
        await alice.memory.corrections.pin(await alice.scope(), lesson.id, True)
    await settle(alice, bob)
    assert [(o.title, o.pinned) for o in await bob.lessons()] == [("Cache for an hour", True)]
    assert (await alice.lesson(bad)).closure is None
    assert await upkeep.inbox(scope) == await alice.memory.upkeep.inbox(await alice.scope()) == []

    await alice.edit(good, title="Cache for ever")
    await settle(alice, bob)
    assert await bob.titles() == []
    (item,) = await upkeep.inbox(scope)
    await upkeep.accept(scope, item.id)
    await settle(bob, alice)
    assert await bob.titles() == ["Cache for ever"]
    assert (await alice.lesson(good)).revision == (await bob.lesson(good)).revision

    await alice.edit(bad, title="Skip the slow tests")
    await settle(alice, bob)
    assert [item.observations[0].title for item in await upkeep.inbox(scope)] == ["Skip the slow tests"]
