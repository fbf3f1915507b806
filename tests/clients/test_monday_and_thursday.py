"""One real client learns why a test fails; another meets the failure and is told, unasked. That one then hits its
limit, and hands its task to the first."""

import json
import re
import shlex

import pytest

from tests.support.harness.week import FAILURE, MONDAY, RING, THURSDAY, after_the_failure
from tests.support.installed import eventually

pytestmark = [pytest.mark.full, pytest.mark.timeout(900)]


def assert_warned(result):
    blocks = re.findall(r"observer-memory(.*?)/observer-memory", after_the_failure(result), re.DOTALL)
    warning = "\n".join(blocks).lower()
    assert "connection" in warning and "shared" in warning, warning
    assert "retry" in warning and "longer timeout" in warning, warning


def teach(lab, teacher):
    lab.finish(teacher, MONDAY)
    lab.wait_for_lesson("--type", "bugfix", "--agent", teacher)
    assert lab.run(["git", "revert", "--no-edit", "HEAD"]).ok


def break_off(lab, name):
    result = lab.play(name, THURSDAY | {"steps": THURSDAY["steps"][:1], "breaks_off": True})
    assert result.steps_left == 0, result.stdout + result.stderr
    eventually(lambda: any(session["failed_calls"] for session in sessions_of(lab, name)))
    return result


def sessions_of(lab, name):
    return json.loads(lab.observer("sessions", "--json", "--agent", name))


def assert_handed_over(lab, giver, taker):
    (lab.repo / "notes.txt").write_text("half done")
    result = lab.finish(taker, {"prompt": "continue", "steps": [{"say": "Going on."}]})
    (lab.repo / "notes.txt").unlink()
    given = next(request for request in result.requests if request.label == "main:0").text
    given = given.partition(f"Hand-over from {giver}")[2].partition("/observer-memory")[0]
    for part in (f"Latest request: {THURSDAY['prompt']}", "broke off", "test_webhooks", "uncommitted: notes.txt"):
        assert part in given


def assert_resumes_after_a_move(lab, name):
    """By the command that observer gives, with what makes the client answer once and exit."""
    old, lab.repo = lab.repo, lab.repo.rename(lab.repo.with_name("moved"))
    lab.observer("projects", "relink", old, lab.repo)
    command = sessions_of(lab, name)[0]["resume"]
    command = command.replace(" resume ", " exec resume ").replace("opencode --session", "opencode run --session")
    rest = ["Go"] if name in ("codex", "opencode") else lab.clients[name].argv("Go", False)
    result = lab.finish(name, {"shell": f"{command} {shlex.join(rest)}", "prompt": "Go", "steps": [{"say": "Back."}]})
    given = next(request for request in result.requests if request.label == "main:0").text
    assert FAILURE in given and str(lab.repo) in given


@pytest.mark.parametrize(("teacher", "learner"), [("claude-code", "codex"), ("codex", "claude-code")])
def test_the_next_agent_is_warned_and_a_namesake_repository_is_not(lab_with, teacher, learner):
    lab = lab_with(teacher, learner)
    teach(lab, teacher)
    assert_warned(break_off(lab, learner))
    assert lab.run(["git", "status", "--porcelain", "--ignored"]).stdout == ""
    if learner == "codex":  # the ring has the other four
        assert_handed_over(lab, learner, teacher)
        assert_resumes_after_a_move(lab, learner)

    lab.move_to_new_repo(lab.home / "elsewhere" / "shop")
    stranger = lab.finish(learner, THURSDAY)
    assert "observer-memory" not in after_the_failure(stranger)
    assert not stranger.first_seen("retry wrapper") and not stranger.first_seen("SQLite connection")


@pytest.mark.parametrize(("teacher", "learner"), list(zip(RING, RING[1:] + RING[:1], strict=True))[1:])
def test_the_lesson_goes_on_around_the_ring(lab_with, teacher, learner):
    lab = lab_with(teacher, learner)
    teach(lab, teacher)
    thursday = break_off(lab, learner)
    assert_warned(thursday)
    assert thursday.first_seen("observer-memory") == "main:0"  # the briefing
    assert_handed_over(lab, learner, teacher)
    assert_resumes_after_a_move(lab, learner)
