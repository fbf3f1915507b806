"""The mistakes that a newcomer makes at the command line."""

import pytest

from tests.support.installed import observer, observer_json


@pytest.mark.parametrize(("typed", "meant"), [("help", "--help"), ("version", "--version"), ("list", "search")])
def test_another_tools_command_gets_ours(typed, meant):
    assert f"Did you mean {meant!r}?" in observer(typed, code=2).stderr


def test_a_word_like_no_command_gets_no_guess():
    assert "Did you mean" not in observer("config", code=2).stderr


def test_ids_may_be_parted_by_commas_and_spaces(repo):
    ids = [observer_json("remember", text, cwd=repo)["id"] for text in ("We deploy on Railway", "Prices are in cents")]
    assert [found["id"] for found in observer_json("show", f"{ids[0]},", ids[1], cwd=repo)] == ids
    assert "not an observation's id" in observer("show", ",", code=2, cwd=repo).stderr


def test_an_attempt_without_an_outcome_points_at_nothing(repo):
    said = observer("remember", "Use pnpm", "--tried", "yarn", "--tried", "npm: too slow", cwd=repo).stdout
    assert "- yarn\n" in said and "- npm → too slow\n" in said


def test_an_export_to_a_folder_asks_for_a_file(repo):
    assert "is a folder. Name a file" in observer("export", ".", code=2, cwd=repo).stderr


def test_a_timeline_says_when_its_centre_is_only_the_nearest(repo):
    observer("remember", "Prices are in cents", cwd=repo)
    assert "Only the nearest" in observer("timeline", "prices of zebra giraffe and walrus fodder", cwd=repo).stderr
    assert "Only the nearest" not in observer("timeline", "prices in cents", cwd=repo).stderr
