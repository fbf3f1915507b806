"""History is read while agents are at work."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from observer.records.times import DAY
from scripts.faults import workload
from tests.support.faults import assert_recall_works, learned, work
from tests.support.installed import eventually

FILES = 22
EVENTS_PER_FILE = 2000
MARCH = 1_740_800_000


@pytest.mark.timeout(900)
def test_hooks_search_and_live_capture_are_served_amid_44000_events_of_history(machine, repo):
    for number in range(FILES):
        story = workload.session(repo, 100 + number, MARCH + number * DAY)
        while len(story.events) < EVENTS_PER_FILE:
            story.user(f"Show me part {len(story.events)}")
            for page in range(37):
                story.read(f"docs/{page}.md")
            story.answer("That is all of it.")
        story.save(machine.folder / "history")
    assert machine.start()
    learned(machine, work(machine, repo, 1))
    machine.tool(repo, "search")  # the first call loads the MCP server

    with ThreadPoolExecutor(1) as pool:
        backfill = pool.submit(machine.job, "ingest", paths=[str(machine.folder / "history")])
        eventually(lambda: machine.count("sessions") > 1)
        assert_recall_works(machine, repo, 1)
        learned(machine, work(machine, repo, 2))
        assert not backfill.done(), "live work waited for the backfill"
        assert backfill.result()["events"] >= FILES * EVENTS_PER_FILE

    (oldest,) = machine.get("search", project=str(repo), session="session-100", type="bugfix")
    assert oldest["valid_from"].startswith("2025-03-01")
