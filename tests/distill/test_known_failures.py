"""Failures that the work in hand did not cause."""

import pytest

from tests.support.distilling import learn
from tests.support.stories import ROUNDING_FAILURE, Story

LINT = "shop/db.go:12:1: Open returns an interface (ireturn)\nshop/cart.go:3:1: total is shadowed (govet)"


def failing(command="pytest", output=ROUNDING_FAILURE):
    return Story().user("Add a coupon").edit("shop/coupon.py", "a = 1", "a = 2").run(command, output, code=1)


def test_a_test_that_passes_when_nothing_has_changed_is_flaky():
    assert "test_total_with_tax is flaky" in learn(failing().run("pytest", "8 passed")).only("discovery").title


@pytest.mark.parametrize(
    "between",
    [
        lambda story: story.edit("shop/coupon.py", "a = 2", "a = 3"),
        lambda story: story.run("git stash"),
        lambda story: story.answer("It fails.").user("I have mended it, try again"),
    ],
)
def test_it_is_not_if_anything_may_have_changed(between):
    assert not learn(between(failing()).run("pytest", "8 passed")).of("discovery")


def test_a_failure_that_was_there_before_is_kept_until_the_check_passes():
    story = failing().answer("That failure is pre-existing: it also fails on main.")
    assert "test_total_with_tax was failing already" in learn(story).only("discovery").title

    story.user("Mend it too").edit("shop/prices.py", "float(text)", "Decimal(text)").run("pytest", "8 passed")
    assert not learn(story).of("discovery")


def test_of_other_errors_only_those_that_the_agent_names_are_kept():
    story = failing("golangci-lint run", LINT).say("The `ireturn` issue is pre-existing.")
    assert learn(story).only("discovery").signatures == ("Open returns an interface (ireturn)",)


@pytest.mark.parametrize(
    "words", ["It might be pre-existing.", "Let me see if it is pre-existing.", "It is not pre-existing."]
)
def test_a_guess_is_no_lesson(words):
    assert not learn(failing().say(words)).lessons
