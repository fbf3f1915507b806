"""Session records and global lessons reach the same person's machines, and nobody else's."""

import pytest

from observer.records.filters import EVERYWHERE
from observer.sharing.sync.connection import Sessions
from tests.support.hubs import settle
from tests.support.repos import make_repo
from tests.support.stories import Story, invoice_rounding

pytestmark = pytest.mark.full


def vpn_story(folder):
    folder.mkdir(exist_ok=True)
    story = Story(str(folder), session="vpn").user("Set up the WireGuard VPN for the office.")
    return story.run("wg-quick up office").answer("The tunnel is up, and starts at boot.")


async def sessions(machine, query=""):
    return await machine.memory.sessions(query, project=EVERYWHERE)


async def test_which_session_set_up_the_vpn_and_on_which_machine(machine, monkeypatch):
    desktop = await machine("alice", "desktop", sessions=Sessions.ALL)
    laptop, bob = await machine("alice"), await machine("bob")
    monkeypatch.setenv("OBSERVER_MACHINE", "desktop")
    await desktop.live(vpn_story(desktop.folder / "network"))
    await desktop.live(invoice_rounding(Story(str(desktop.repo))))
    await desktop.remember("Answer in British English", everywhere=True)
    await settle(desktop, laptop, bob)

    found = (await sessions(laptop, "which session set up the VPN?"))[0]
    assert (found.id, found.machine, found.project) == ("vpn", "desktop", f"desktop:{desktop.folder}/network")
    assert "vpn" in found.resume
    assert [s.id for s in await sessions(laptop, "tunnel at boot")] == ["vpn"]
    assert [s.id for s in await laptop.memory.sessions(project=laptop.repo)] == ["story"]
    assert [(o.title, o.type) for o in await laptop.lessons() if o.project is None] == [
        ("Answer in British English", "preference")
    ]
    assert await sessions(bob) == []
    assert bob.files_with("WireGuard") == bob.files_with("British") == []
    assert [(log["pushed"], log["pulled"]) for log in (await laptop.sync()).values()] == [(0, 0), (0, 0)]


@pytest.mark.parametrize(("choice", "expected"), [(Sessions.JOINED, ["story"]), (Sessions.NONE, [])])
async def test_records_of_projects_that_did_not_opt_in_stay_here(hub, machine, choice, expected):
    desktop, laptop = await machine("alice", "desktop", sessions=choice), await machine("alice")
    await desktop.live(vpn_story(desktop.folder / "network"))
    await desktop.live(invoice_rounding(Story(str(desktop.repo))))
    await settle(desktop, laptop)
    assert [session.id for session in await sessions(laptop)] == expected
    assert "WireGuard" not in hub.dump()


async def test_all_sessions_leaves_out_a_project_that_is_local_only(hub, machine):
    desktop = await machine("alice", "desktop", sessions=Sessions.ALL)
    await desktop.live(vpn_story(desktop.folder / "network"))
    await desktop.memory.projects.restrict(str(desktop.folder / "network"), "local_only")
    await desktop.sync()
    assert "WireGuard" not in hub.dump()


async def test_a_record_follows_its_session_and_moves_into_a_clone_that_joins_later(hub, machine):
    desktop, laptop = await machine("alice", "desktop"), await machine("alice", join=False)
    story = vpn_story(desktop.repo)
    await desktop.live(story)
    await settle(desktop, laptop)
    await laptop.join()
    await desktop.live(story.user("Now add the printer.").answer("It prints."))
    await settle(desktop, laptop)

    assert [(s.project, s.prompts) for s in await sessions(laptop, "printer")] == [(str(laptop.repo), 2)]
    assert len(await laptop.memory.projects.report()) == 1
    assert hub.query("SELECT count(*), count(entry) FROM entries WHERE kind = 'session'") == [(2, 1)]


@pytest.mark.parametrize("forgetter", [0, 1], ids=["where it ran", "on the other machine"])
async def test_a_forgotten_session_goes_everywhere(hub, machine, forgetter):
    both = await machine("alice", "desktop"), await machine("alice")
    await both[0].live(vpn_story(both[0].repo))
    await settle(*both)
    await both[forgetter].memory.corrections.forget(await both[forgetter].scope(), session="vpn")
    await settle(*both)
    assert "WireGuard" not in hub.dump()
    assert [each.files_with("WireGuard") for each in both] == [[], []]


async def test_forgetting_a_session_in_one_project_lets_its_record_of_another_arrive(machine):
    desktop, laptop = await machine("alice", "desktop", sessions=Sessions.ALL), await machine("alice")
    story = vpn_story(desktop.repo)
    await desktop.live(story)
    await settle(desktop, laptop)
    await laptop.memory.corrections.forget(await laptop.scope(), session="vpn")
    story.cwd = str(make_repo(desktop.folder / "printers"))
    await desktop.live(story.user("Now add the printer.").answer("It prints."))
    await settle(desktop, laptop)
    for each in (desktop, laptop):
        assert [session.project.rpartition("/")[2] for session in await sessions(each)] == ["printers"]
        assert each.files_with("WireGuard") == []


async def test_a_project_that_is_forgotten_after_a_link_takes_its_records_from_the_hub(hub, machine):
    desktop = await machine("alice", "desktop", sessions=Sessions.ALL)
    await desktop.live(vpn_story(desktop.folder / "network"))
    await desktop.sync()
    assert "WireGuard" in hub.dump()
    await desktop.memory.projects.link(str(desktop.folder / "network"), str(desktop.repo))
    await desktop.memory.corrections.forget(await desktop.scope(), project=True)
    await desktop.sync()
    assert "WireGuard" not in hub.dump()


async def test_a_forgotten_lesson_leaves_the_sessions_record_too(hub, machine):
    desktop, laptop, bob = await machine("alice", "desktop"), await machine("alice"), await machine("bob")
    await desktop.live(invoice_rounding(Story(str(desktop.repo))))
    await settle(desktop, laptop, bob)
    (fix,) = [lesson for lesson in await bob.lessons() if lesson.type == "bugfix"]
    assert "half cents" in hub.dump()
    await bob.forget(fix)
    await settle(bob, desktop, laptop)
    assert "half cents" not in hub.dump()
    assert laptop.files_with("half cents") == []
