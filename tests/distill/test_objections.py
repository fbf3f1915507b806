"""Dead ends that the user reveals."""

import pytest

from tests.support.distilling import learn
from tests.support.stories import Story

RETRY = "def retry(times):\n    def wrap(call):\n        return backoff(call, times)\n    return wrap"
BATCH = "@tool\ndef batch_status(batch_id):\n    return batches.lookup(batch_id).status"
ERROR = 'Traceback (most recent call last):\n  File "upload.py", line 9\nConnectionResetError: peer closed the upload'
SMALL, LARGE = "CHUNK = 1024", "CHUNK = 65536"


def built_in_two_turns():
    story = Story().user("Add a retry decorator for API calls").write("retry.py", RETRY)
    story.answer("Added a `retry` decorator with exponential backoff.")
    story.user("Now add a batch status tool").write("batch.py", BATCH).answer("Added the batch status tool.")
    return story, lambda: story.run("rm batch.py")


def built_in_one_edit():
    story = Story().user("Add a retry decorator and a batch status tool").edit("tools.py", "", f"{RETRY}\n{BATCH}")
    story.answer("Added a `retry` decorator with exponential backoff. Added the batch status tool.")
    return story, lambda: story.edit("tools.py", BATCH, "")


def reported_in_one_sentence():
    story = (
        Story().user("Add a batch status tool and a retry decorator").write("retry.py", RETRY).write("batch.py", BATCH)
    )
    story.answer("I added a retry decorator and a batch_status tool.")
    return story, lambda: story.run("rm batch.py")


@pytest.mark.parametrize("built", [built_in_two_turns, built_in_one_edit, reported_in_one_sentence])
@pytest.mark.parametrize(
    "words",
    [
        "Remove the batch status tool, nothing is batched here.",
        "Actually nothing is batched, so we don't need the batch status tool. Take it out.",
        "Drop the batch status tool because nothing is batched",
    ],
)
def test_something_built_and_then_not_needed(built, words):
    story, remove = built()
    story.user(words)
    remove()
    learned = learn(story.answer("Removed it."))
    assert learned.types == ["dead-end", "feature"]
    dead_end = learned.only("dead-end")
    assert dead_end.title.startswith("Dropped the batch status tool: nothing is batched")
    assert "retry" not in dead_end.text
    assert dead_end.backing == "objection" and "batch_status" in dead_end.undone[0].added
    assert "retry" in learned.only("feature").title and "batch" not in learned.only("feature").title
    assert learned.summary.done == (learned.only("feature").title,)


def test_the_agent_itself_sees_that_it_is_not_needed():
    story = Story().user("Improve the tools").say("Adding a batch status tool.").write("batch.py", BATCH)
    story.say("Nothing is batched in this service, so the tool is not needed. Removing it.").run("rm batch.py")
    assert learn(story).only("dead-end").title.endswith("batch status tool: nothing is batched in this service")


def test_removing_old_code_on_request_is_no_dead_end():
    story = Story().user("Remove the batch status tool, nothing is batched.").edit("tools.py", BATCH, "")
    learned = learn(story.answer("Removed the batch status tool."))
    assert not learned.of("dead-end")
    assert "nothing is batched" in next(iter(learned.lessons.values())).text


def seemingly_fixed():
    story = Story().user(f"Uploads crash:\n{ERROR}").say("I'll raise the chunk size.").edit("upload.py", SMALL, LARGE)
    return story.answer("Raised the chunk size, because small chunks made the server give up.")


@pytest.mark.parametrize("words", ["That didn't work.", "It still crashes", ERROR])
def test_a_fix_that_the_user_refutes_becomes_a_dead_end(words):
    story = seemingly_fixed()
    assert learn(story).types == ["bugfix"]
    learned = learn(story.user("Commit it").answer("Committed.").user(words))
    assert learned.types == ["dead-end"] and learned.withdrawn[0].type == "bugfix"
    assert learned.only("dead-end").title.startswith("Raising the chunk size did not")

    story.edit("proxy.conf", "timeout 5s;", "timeout 300s;")
    fix = learn(story.answer("The cause was the proxy, which closed uploads after five seconds.")).only("bugfix")
    assert "proxy" in fix.why and fix.tried[0].what == "Raising the chunk size" and fix.signatures


def test_a_different_error_is_progress_and_not_an_objection():
    learned = learn(seemingly_fixed().user("PermissionError: bucket invoices is read-only"))
    assert learned.types == ["bugfix"]


def test_a_rejected_edit_with_a_reason():
    story = Story().user("Speed up the report").say("I'll add a global cache for the rows.")
    story.edit("report.py", "rows = load()", "rows = CACHE.get()", refused="No, globals break our workers.")
    dead_end = learn(story).only("dead-end")
    assert "global cache" in dead_end.title and "globals break our workers" in dead_end.text
    assert (dead_end.backing, dead_end.undone) == ("objection", ())


def test_a_rejection_that_only_buys_time_is_no_dead_end():
    story = Story().user("Speed up the report").say("I'll add an index on the date.")
    assert not learn(story.edit("schema.sql", "", "create index by_date", refused="One second, saving my file")).lessons


def paged():
    story = Story().user("Add paging to the orders list").say("I'll use offset paging.")
    story.edit("orders.py", "rows = query.all()", "rows = query.offset(page * size).limit(size)")
    return story.answer("Added offset paging to the orders list.")


def test_the_agent_concedes_and_replaces_its_work_a_prompt_later():
    story = paged().user("what if orders come in while I page?")
    story.answer("You're right: offset paging skips rows because new orders shift every page. Shall I use a cursor?")
    story.user("yes please").edit("orders.py", "rows = query.offset(page * size).limit(size)", "rows = after(cursor)")
    dead_end = learn(story.answer("The list now pages by cursor.")).only("dead-end")
    assert "skips rows" in dead_end.why and dead_end.backing == "objection"


def test_the_agent_names_what_it_moves_away_from():
    story = paged().user("Keep the position stable").say("I'm undoing the offset approach and switching to a cursor.")
    story.edit("orders.py", "rows = query.offset(page * size).limit(size)", "rows = after(cursor)")
    assert learn(story).only("dead-end").title == "Dropped the offset approach"


def test_building_on_earlier_work_is_no_objection():
    story = paged().user("Also sort them by date")
    story.edit("orders.py", "rows = query.offset(page * size).limit(size)", "rows = by_date(query, page, size)")
    assert not learn(story.answer("Orders are now sorted by date.")).of("dead-end")
