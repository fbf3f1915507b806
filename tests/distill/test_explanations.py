"""Only what was written to explain is quoted; and the session's record and the trail."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from observer.distill.rules.follow import distill
from observer.distill.trail import MAX_SIZE, Trail, dump, load
from observer.records.codec import dumps
from observer.records.events import Action, Kind
from observer.records.observations import MAX_TEXT, MAX_TITLE
from observer.records.sessions import Recap, Summary
from tests.support.distilling import learn
from tests.support.stories import Story, invoice_rounding

CHECK = "pytest tests/test_login.py"
RED = "FAILED tests/test_login.py::test_expiry - AssertionError: token expired too early\n1 failed in 0.2s"
OLD, NEW = "    return datetime.now() > expires", "    return datetime.now(UTC) > expires"
CAUSE = "The cause was that `is_expired` compared local time with UTC, so tokens ended hours early."
SUBJECT = "Compare expiry in UTC"
BODY = "Tokens ended hours early east of Greenwich, because the\ncheck read the local clock."


def edited():
    return Story().user("People are logged out too early").edit("auth.py", OLD, NEW).run(CHECK, "1 passed")


@pytest.mark.parametrize(
    "command",
    [
        f"git add -A && git commit -m \"$(cat <<'EOF'\n{SUBJECT}\n\n{BODY}\n\nCo-Authored-By: A <a@b.c>\nEOF\n)\"",
        f"git commit -q -F - <<'EOF'\n{SUBJECT}\n\n{BODY}\nEOF",
        f"git -C . commit -am '{SUBJECT}' -m '{BODY}'",
        f'git commit -m "{SUBJECT}\n\n{BODY}" && git push',
        f"gh pr create --title '{SUBJECT}' --body \"$(cat <<'EOF'\n## Summary\n{BODY}\nEOF\n)\"",
    ],
)
def test_a_message_that_gives_a_reason_is_a_lesson(command):
    [lesson] = learn(edited().run(command, "[main 1a2b3c4] Compare").answer("Committed.")).lessons.values()
    assert (lesson.title, lesson.why, lesson.facts) == (SUBJECT, BODY.replace("\n", " "), ())


def test_cause_commit_and_pull_request_make_one_lesson():
    story = edited().answer(CAUSE).user("commit it").run(f"git commit -am '{SUBJECT}' -m '{BODY}'", "[main 1a2b3c4] C")
    fix = learn(story.run(f"gh pr create --title 'Fix early logouts' --body '{BODY}'").answer("Done.")).only("bugfix")
    assert (fix.title, fix.commit, fix.files) == (SUBJECT, "1a2b3c4", ("auth.py",))


@pytest.mark.parametrize(
    ("command", "code"),
    [
        (f"git commit -m '{SUBJECT}'", 0),
        (
            f"git commit -m '{SUBJECT}' -m '- Add a helper for the clock\n- Update the callers\n- Add three new tests'",
            0,
        ),
        (f"git commit -m '{SUBJECT}' -m '{BODY}'", 1),
        (f"echo \"git commit -m '{SUBJECT}' -m '{BODY}'\"", 0),
    ],
)
def test_a_change_log_or_a_commit_that_was_not_made_is_none(command, code):
    assert not learn(edited().run(command, code=code).answer("Expiry now uses UTC.")).lessons


@pytest.mark.parametrize("opening", ["The root cause was that ", "The issue is that ", "Root cause: ", ""])
def test_a_change_elsewhere_is_a_cause_only_if_it_was_called_one(opening):
    said = f"{opening}the login API now sends `expires` in UTC, so `is_expired` ended tokens hours early."
    assert learn(edited().answer(said)).types == (["bugfix"] if opening else [])


def test_a_cause_and_the_fix_in_the_next_turn_make_one_lesson():
    story = Story().user("Why are people logged out?").read("auth.py").answer(CAUSE)
    assert learn(story).types == ["discovery"]
    story.user("Fix it").edit("auth.py", f"def is_expired():\n{OLD}", f"def is_expired():\n{NEW}").run(
        CHECK, "1 passed"
    )
    assert learn(story.answer("Done.")).types == ["bugfix"]


@pytest.mark.parametrize("hedge", ["The cause might be that", "I suspect the issue is that", "The problem is probably"])
def test_a_supposition_is_no_cause(hedge):
    answer = f"{hedge} `is_expired` compares local time with UTC, so tokens end hours early."
    assert not learn(Story().user("Why?").read("auth.py").answer(answer)).lessons


@pytest.mark.parametrize(
    "guess",
    [
        "They are sent twice because the cron job is registered on both servers.",
        "The cause is that the cron job `send_receipts` is registered on both of the web servers.",
    ],
)
def test_a_guess_that_is_withdrawn_gives_way_to_the_cause(guess):
    story = Story().user("Why are receipts sent twice?").read("mail.py").answer(guess).user("There is one server.")
    story.read("signals.py").answer(
        "I was wrong, sorry. The real cause is that `signals.py` connects the handler twice, so each save fires two."
    )
    [lesson] = learn(story).lessons.values()
    assert lesson.type == "discovery" and lesson.title.startswith("signals.py connects")


@pytest.mark.parametrize(("asks_observer", "opening"), [(True, ""), (False, "From lesson #1: ")])
def test_an_answer_from_memory_is_not_learned_again(asks_observer, opening):
    story = Story().user("Why were people logged out last week?").read("auth.py").run("search").answer(opening + CAUSE)
    events = [replace(e, action=Action.MEMORY) if asks_observer and e.input == "search" else e for e in story.events]
    assert not learn(events).lessons


def test_a_fix_is_withdrawn_when_the_user_says_that_it_still_fails():
    learned = learn(edited().answer(CAUSE).user("No, it still fails.").answer("Sorry."))
    assert not learned.lessons and len(learned.withdrawn) == 1


def test_the_record_quotes_requests_and_answers():
    story = invoice_rounding(Story()).user("Now make the login tests pass").run(CHECK, RED, code=1)
    learned = learn(story.answer("I could not find the reason yet.").user("What is the weather like?"))
    summary = learned.summary
    assert summary.title == "The invoice total is off by a cent"
    assert summary.asked[1] == "Now make the login tests pass"
    assert summary.done[-1] == "I could not find the reason yet." and len(summary.learned) == 3
    assert summary.left_open == (f"{CHECK} fails: AssertionError: token expired too early",)


def test_a_models_recap_is_left_alone():
    recap = Recap(goal="Fix rounding", constraints=("No new dependency",))
    assert distill(invoice_rounding(Story()).events, Trail(), Summary(recap=recap)).summary.recap == recap


def test_a_subagent_gives_lessons_but_does_not_speak_for_the_user():
    story = Story().user("Always use tabs.").edit("auth.py", OLD, NEW).run(CHECK, "1 passed").answer(CAUSE)
    events = [replace(e, subagent="a1", kind=Kind.MESSAGE if e.kind is Kind.PROMPT else e.kind) for e in story.events]
    learned = learn(events)
    assert learned.types == ["bugfix"] and (learned.summary.title, learned.summary.asked) == ("", ())


def test_the_arguments_are_left_as_they_were():
    events = invoice_rounding(Story()).events
    trail = distill(events[:6], Trail(), Summary()).trail
    before = dump(trail)
    assert distill(events[6:], trail, Summary()) == distill(events[6:], trail, Summary())
    assert dump(trail) == before


def test_a_trail_of_other_rules_is_not_misread():
    assert load("{}") == Trail() and load('{"tasks":[],"remark":["Trying it."]}') is None


def test_trail_and_record_stay_small_however_long_the_session():
    story = Story()
    for turn in range(12):
        story.user(f"Add report number {turn} with its export")
        for part in range(20):
            story.edit(f"m{part}.py", "pass", "\n".join(f"value_{turn}_{line} = {part}" for line in range(90)))
            story.run(CHECK)
        story.answer(" ".join(f"Added column {turn}.{column} because finance wants it." for column in range(40)))
    learned = learn(story)
    assert len(dumps(learned.trail)) <= MAX_SIZE and len(dumps(learned.summary)) < 4_000


WORDS = st.one_of(
    st.text(max_size=40),
    st.sampled_from([CAUSE, CAUSE * 9, RED, "Trying a cache.", "```", "**:**", "#", "Never " + "push " * 90]),
    st.sampled_from(["Still failing", "The cause is", "That didn't work.", "I was wrong", "make: command not found"]),
)
LINES = st.sampled_from([OLD, NEW, "", "}", "x" * 900])
COMMANDS = [CHECK, f"A=1 {CHECK}", "git checkout .", "git stash", "git stash pop", "rm auth.py", "make", "sed -i"]
STEPS = st.one_of(
    st.tuples(st.sampled_from(["user", "say", "answer", "think"]), WORDS),
    st.tuples(st.just("edit"), st.sampled_from(["auth.py", "tests/test_login.py"]), LINES, LINES),
    st.tuples(st.just("run"), st.sampled_from([*COMMANDS, f"git commit -m '{SUBJECT}' -m '{BODY}'"]), WORDS),
)


@given(st.lists(st.lists(STEPS, min_size=25, max_size=25), min_size=1, max_size=2))
def test_any_session_gives_well_formed_lessons(script):
    story = Story()
    for method, *arguments in (step for part in script for step in part):
        getattr(story, method)(*arguments, **({"code": len(arguments[1]) % 2} if method == "run" else {}))
    for draft in learn(story).lessons.values():
        assert 0 < len(draft.title) <= MAX_TITLE and "\n" not in draft.title and len(draft.text) <= MAX_TEXT
        assert draft.valid_from and draft.evidence and set(draft.evidence) <= {event.uid for event in story.events}


MOTIVE = "Prices are rounded in three places, so totals were off by a cent whenever a cart had a discount."


@pytest.mark.parametrize(
    ("motive", "carried_out", "kept"),
    [
        (MOTIVE, True, 1),
        (MOTIVE, False, 0),
        ("We want the totals to be computed in one helper in the cart module.", True, 0),
    ],
)
def test_a_plan_that_gives_a_reason_is_kept_once_it_is_carried_out(motive, carried_out, kept):
    plan = f"# Plan: Round totals once, at the end\n\n>> ## Context\n>> {motive}\n>> ## Steps\n>> 1. Edit cart.py"
    story = Story().user(f"Implement the following plan:\n\n{plan}")
    if carried_out:
        story.edit("cart.py", "    return round(price)", "    return price").run(CHECK, "1 passed")
    lessons = learn(story.answer("Done.")).lessons.values()
    assert [(each.title, each.why) for each in lessons] == [("Round totals once, at the end", MOTIVE)] * kept


@pytest.mark.parametrize("by_shell", [False, True])
def test_a_description_is_read_from_its_file_and_its_section_on_the_cause_comes_first(by_shell):
    story, text = edited(), f"## Summary\n- Touch auth.py\n\n## Root cause\n{BODY}\n"
    story.run(f"cat > /tmp/pr.md <<'EOF'\n{text}EOF") if by_shell else story.write("/tmp/pr.md", text)
    [lesson] = learn(story.run(f"gh pr create --title '{SUBJECT}' --body-file /tmp/pr.md")).lessons.values()
    assert (lesson.title, lesson.why) == (SUBJECT, BODY.replace("\n", " "))


def test_a_description_that_changes_its_quotes_midway_is_read_whole():
    body = r"""$'The export skipped a day, because the range left out its end.\n\nIt was found with '"'day'"' rows.'"""
    story = Story().user("Fix the export").edit("export.py", "<", "<=")
    (lesson,) = learn(story.run(f"gh pr create --title 'fix: export the last day' --body {body}")).lessons.values()
    assert "left out its end" in lesson.why and "DOCUMENT" not in str(lesson)


def test_a_change_elsewhere_is_a_cause_only_if_it_is_called_one():
    def lessons(answer):
        story = Story().user("Fix the login").run(CHECK, RED, code=1).edit("auth.py", OLD, NEW).run(CHECK, "1 passed")
        return [lesson.why for lesson in learn(story.answer(answer)).lessons.values()]

    assert lessons("The cause was that the issuer now stamps tokens in UTC.") == [
        "The issuer now stamps tokens in UTC."
    ]
    assert lessons("Found it. The check now compares both times in UTC.") == []
