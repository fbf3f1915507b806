"""One real client learns why a test fails; another meets the failure and is told, unasked."""

import re

import pytest

from tests.support.harness.week import MONDAY, RING, THURSDAY, after_the_failure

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


@pytest.mark.parametrize(("teacher", "learner"), [("claude-code", "codex"), ("codex", "claude-code")])
def test_the_next_agent_is_warned_and_a_namesake_repository_is_not(lab_with, teacher, learner):
    lab = lab_with(teacher, learner)
    teach(lab, teacher)
    assert_warned(lab.finish(learner, THURSDAY))
    assert lab.run(["git", "status", "--porcelain", "--ignored"]).stdout == ""

    lab.move_to_new_repo(lab.home / "elsewhere" / "shop")
    stranger = lab.finish(learner, THURSDAY)
    assert "observer-memory" not in after_the_failure(stranger)
    assert not stranger.first_seen("retry wrapper") and not stranger.first_seen("SQLite connection")


@pytest.mark.parametrize(("teacher", "learner"), list(zip(RING, RING[1:] + RING[:1], strict=True))[1:])
def test_the_lesson_goes_on_around_the_ring(lab_with, teacher, learner):
    lab = lab_with(teacher, learner)
    teach(lab, teacher)
    thursday = lab.finish(learner, THURSDAY)
    assert_warned(thursday)
    assert thursday.first_seen("observer-memory") == "main:0"  # the briefing
