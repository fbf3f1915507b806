"""Fixes, findings and other work, and the session's record."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from observer.distill.note import MAX_SIZE, Note
from observer.distill.rules import distill
from observer.records.codec import dumps
from observer.records.events import Kind
from observer.records.observations import MAX_TEXT
from observer.records.sessions import Summary
from tests.support.distilling import learn
from tests.support.stories import Story, invoice_rounding

CHECK = "pytest tests/test_login.py"
RED = "FAILED tests/test_login.py::test_login\nE   ValueError: token expired too early\n1 failed in 0.2s"
OLD, NEW = "    now = datetime.now()", "    now = datetime.now(UTC)"
CAUSE = "The cause was that `is_expired` compared local time with UTC."


def edited():
    return Story().user("Please fix the login bug").run(CHECK, RED, code=1).edit("auth.py", OLD, NEW, line=8)


def test_a_fix_states_its_cause_and_grounds():
    story = edited().run(CHECK, "1 passed").answer(f"Done! {CAUSE} It now uses UTC throughout. All 12 tests pass.")
    fix = learn(story).only("bugfix")
    assert (fix.title, fix.why) == ("is_expired compared local time with UTC", CAUSE)
    assert "tests pass" not in fix.text
    assert (fix.symptom, fix.files, fix.citations[0].lines) == (
        "ValueError: token expired too early",
        ("auth.py",),
        NEW,
    )
    assert "Please fix the login bug" in fix.cues and fix.valid_from == story.events[-2].at


@pytest.mark.parametrize(
    "story",
    [
        Story().user("list the files").run("ls", "a.py b.py").answer("There are two files: a.py and b.py."),
        Story().user("Good morning!").answer("Good morning! What shall we work on today?").user("thanks"),
        Story().user("Please fix the login bug").answer("I fixed the login bug for you."),
        Story().user("How does login work?").read("auth.py").answer("It signs a token, so no session is stored."),
        edited(),
        edited().run(CHECK, RED, code=1).answer(f"Fixed. {CAUSE}"),
    ],
)
def test_nothing_to_remember(story):
    assert learn(story).lessons == {}


def test_a_fix_is_withdrawn_when_its_check_fails_later_and_returns_when_it_passes():
    story = edited().run(CHECK, "1 passed").answer(CAUSE)
    [key] = learn(story).lessons
    learned = learn(story.user("Run it once more").run(CHECK, RED, code=1).answer("It failed this time."))
    assert not learned.lessons and len(learned.withdrawn) == 1 and learned.summary.done == ()
    assert list(learn(story.user("And again").run(CHECK, "1 passed").answer("Green.")).lessons) == [key]


def test_a_red_test_for_the_next_feature_does_not_withdraw_a_fix():
    story = edited().run(CHECK, "1 passed").answer(CAUSE).user("Add logout").edit("tests/test_login.py", "", "logout()")
    assert learn(story.run(CHECK, "E   AttributeError: no attribute 'logout'", code=1)).types == ["bugfix"]


def test_a_later_commit_revises_the_lesson():
    story = edited().run(CHECK, "1 passed").answer(CAUSE)
    [key] = learn(story).lessons
    story.user("commit").run("git commit -am 'Expire in UTC'", "[main 1a2b3c4] Expire in UTC").answer("Committed.")
    assert {key: draft.commit for key, draft in learn(story).lessons.items()} == {key: "1a2b3c4"}


@pytest.mark.parametrize("words", ["yes please", "I want a proper fix"])
def test_a_finding_is_revised_into_its_fix(words):
    story = (
        Story().user("Login fails after five in the afternoon").read("auth.py").answer(f"{CAUSE} Shall I change it?")
    )
    found = learn(story)
    learned = learn(story.user(words).edit("auth.py", OLD, NEW).answer("Changed the clock in auth.py to UTC."))
    assert (found.types, learned.types) == (["discovery"], ["bugfix"])
    assert found.lessons.keys() == learned.lessons.keys() and learned.only("bugfix").why == CAUSE


def test_trouble_in_starting_a_check_is_not_the_bug_but_a_lesson_of_its_own():
    story = (
        Story().user("Please fix the login bug").run("python login.py", "SyntaxError: invalid f-string here", code=1)
    )
    story.run("python3 login.py").run(CHECK, RED, code=1).edit("auth.py", OLD, NEW).run(CHECK, "1 passed")
    learned = learn(story.answer(CAUSE))
    assert not any("SyntaxError" in signature for signature in learned.only("bugfix").signatures)
    assert learned.only("discovery").title == "Use python3: python fails with invalid f-string here"
    assert learned.only("discovery").signatures


def test_a_check_that_passes_after_an_install_shows_no_way_round():
    story = Story().user("Run the tests").run("pytest", "ModuleNotFoundError: No module named 'yaml'", code=1)
    assert not learn(story.run("pip install pyyaml").run("python -m pytest", "3 passed")).lessons


def test_a_pasted_ticket_and_a_report_under_headings():
    ticket = "Fix this issue:\nid: 4711\ntitle: Tokens expire early east of Greenwich\n\nWe always use `is_expired`."
    report = f"""Perfect! Here's a summary:

## Root Cause
The issue was in `auth.py` at line 8. The `is_expired()` function in `src/shop/auth.py` (lines 5-9) compared local \
time with a UTC deadline, which made tokens expire hours early in eastern time zones.

## The Fix
Changed line 8 from:
```python
def is_expired(token):
{OLD}
```

## Testing
- Checked Tokyo and Berlin by hand
"""
    learned = learn(Story().user(ticket).edit("auth.py", OLD, NEW).answer(report))
    assert learned.types == ["bugfix"]
    fix = learned.only("bugfix")
    assert fix.title == "is_expired() compared local time with a UTC deadline"
    assert not any(noise in fix.text for noise in ("Perfect", "##", "Tokyo", "Changed line"))
    assert learned.summary.title == "Tokens expire early east of Greenwich" and "is_expired" in fix.cues


def test_a_short_list_stays_with_its_line_and_remarks_on_details_stay_out():
    story = Story().user("Add roles to accounts").write("roles.py", "class Role: ...")
    story.say("The linter complains because an import is unused.").edit("roles.py", "import os", "")
    feature = learn(story.answer("Accounts now have two roles:\n- viewer, who reads\n- owner, who pays")).only(
        "feature"
    )
    assert "viewer, who reads; owner, who pays" in feature.text and "linter" not in feature.text


def test_work_done_the_way_the_user_directs_is_a_decision():
    story = Story().user("Store prices in cents instead of floats.").edit("price.py", "amount: float", "cents: int")
    decision = learn(story.answer("`Price` now holds whole cents, so totals add up exactly.")).only("decision")
    assert "instead of floats" in decision.text and "add up exactly" in decision.text


def test_a_choice_that_the_agent_explains_is_a_decision():
    story = Story().user("Add a job queue").write("jobs.py", "class Queue: ...")
    story.answer("The queue lives in `jobs.py`. I chose Postgres over Redis because jobs must commit with orders.")
    assert learn(story).only("decision").title == "Chose Postgres over Redis because jobs must commit with orders"


def test_routine_work_is_only_listed_in_the_record():
    story = Story().user("Mention the port in the README").edit("README.md", "Run it.", "Run it on port 8000.")
    learned = learn(story.answer("Added the port number to the README."))
    assert not learned.lessons and learned.summary.done == ("Added the port number to the README",)


def test_the_record_says_what_was_asked_done_learned_and_left_open():
    story = invoice_rounding(Story()).user("Now make the login tests pass").run(CHECK, RED, code=1)
    learned = learn(story.answer("I could not find the reason yet."))
    summary = learned.summary
    assert summary.title == "The invoice total is off by a cent"
    assert summary.asked[1:] == ("Now make the login tests pass",)
    assert summary.done == (f"Fixed: {learned.only('bugfix').title}",) and len(summary.learned) == 2
    assert "token expired too early" in summary.left_open[0]
    assert "Still failing: pytest tests/test_login.py" in learned.note.render()


def test_a_failure_that_was_overtaken_is_not_left_open():
    story = Story().user("Add a logout button").edit("nav.js", "", "logout()").run("jest old.test.js", RED, code=1)
    story.run("npm test", "ok").answer("Added the logout button.").user("thanks").answer("You're welcome.")
    assert learn(story).summary.left_open == ()


def test_a_title_keeps_the_reason_when_there_is_no_room_for_both_halves():
    said = (
        "Customers in eastern time zones were logged out too early because `is_expired` compared local time with UTC."
    )
    assert learn(edited().answer(said)).only("bugfix").title == "is_expired compared local time with UTC"


def test_a_title_is_not_about_the_tests_or_the_state_of_the_build():
    story = edited().say("Now update the login test that expected local time.").edit("tests/test_login.py", "a", "b")
    story.answer("The Windows job is still running, so it is not merged. Token expiry now uses the UTC clock.")
    assert learn(story).only("bugfix").title == "Token expiry now uses the UTC clock"


def test_a_progress_report_is_no_cause():
    story = edited().say("The checklist guides this pass, so nothing is merged without it.").run(CHECK, "1 passed")
    assert "checklist" not in learn(story.answer("Token expiry now uses the UTC clock.")).only("bugfix").title


def test_a_long_title_is_cut_at_a_joint_and_a_pasted_heading_loses_its_mark():
    said = "The login form was rejecting valid one-time passwords from hardware tokens for customers outside of Europe."
    title = learn(edited().answer(f"**Problem:** {said}")).only("bugfix").title
    assert title == "The login form was rejecting valid one-time passwords from hardware tokens"
    assert learn(Story().user("# Rework the login form")).summary.title == "Rework the login form"


def test_a_subagent_gives_lessons_but_does_not_speak_for_the_user():
    story = Story().user("Always use tabs. Fix the login bug.").edit("auth.py", OLD, NEW).answer(CAUSE)
    events = [replace(e, subagent="a1", kind=Kind.MESSAGE if e.kind is Kind.PROMPT else e.kind) for e in story.events]
    learned = learn(events)
    assert learned.types == ["bugfix"] and (learned.summary.title, learned.summary.asked) == ("", ())


def test_the_arguments_are_left_as_they_were():
    events = invoice_rounding(Story()).events
    note = distill(events[:6], Note(), Summary()).note
    before = dumps(note)
    assert distill(events[6:], note, Summary()) == distill(events[6:], note, Summary())
    assert dumps(note) == before


def test_note_and_record_stay_small_however_long_the_session():
    story = Story()
    for turn in range(40):
        story.user(f"Add report number {turn} with its export")
        for part in range(12):
            story.edit(f"m{part}.py", "pass", "\n".join(f"value_{turn}_{line} = {part}" for line in range(90))).run(
                CHECK
            )
        story.answer(" ".join(f"Added column {turn}.{column} because finance wants it." for column in range(40)))
    learned = learn(story)
    assert len(dumps(learned.note)) <= MAX_SIZE and len(dumps(learned.summary)) < 4_000


WORDS = st.one_of(
    st.text(max_size=40),
    st.sampled_from([CAUSE, CAUSE * 9, RED, "Trying", "```", "**:**", "#", "We use it:", "Never " + "push " * 90]),
    st.sampled_from(["Still failing", "Remove it", "No.", "yes", "You're right.", "That didn't work. Reverting it."]),
    st.sampled_from(["I was wrong about the clock, the zone and the token store.", "My changes are gone."]),
    st.just("It isn't available, so I'm using `x` instead."),
)
LINES = st.sampled_from([OLD, NEW, "", "}", "x" * 900])
STEPS = st.one_of(
    st.tuples(st.sampled_from(["user", "say", "answer", "think"]), WORDS),
    st.tuples(st.just("edit"), st.sampled_from(["auth.py", "tests/test_login.py"]), LINES, LINES),
    st.tuples(st.just("run"), st.sampled_from([CHECK, "git checkout .", "git stash", "rm auth.py", "make"]), WORDS),
)


@given(st.lists(st.lists(STEPS, min_size=25, max_size=25), min_size=1, max_size=2))
def test_any_session_gives_well_formed_lessons(script):
    story = Story()
    for method, *arguments in (step for part in script for step in part):
        getattr(story, method)(*arguments, **({"code": len(arguments[1]) % 2} if method == "run" else {}))
    for draft in learn(story).lessons.values():
        assert 0 < len(draft.title) <= 85 and "\n" not in draft.title and len(draft.text) <= MAX_TEXT
        assert draft.valid_from and draft.evidence and set(draft.evidence) <= {event.uid for event in story.events}
