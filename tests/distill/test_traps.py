"""A command fails, and works when it is run differently."""

import pytest

from tests.support.distilling import learn
from tests.support.stories import Story

DENIED = "open /home/dev/.cache/go-build/88: operation not permitted\nFAIL\t./... [setup failed]"
LOCKED = "fatal: Unable to create '/home/dev/work/shop/.git/index.lock': File exists."


def after(failed, output, *worked):
    story = Story().user("Run the checks").run(failed, output, code=1)
    for command in worked:
        story.run(command, "ok")
    return learn(story.answer("Done."))


@pytest.mark.parametrize(
    ("failed", "output", "worked", "way"),
    [
        ("go test ./...", DENIED, ["GOCACHE=/tmp/cache go test ./... 2>&1 | tail"], "set GOCACHE"),
        ("python -m pytest", "bash: python: command not found", ["python3 -m pytest"], "python3 -m pytest"),
        ("pytest -q", "ModuleNotFoundError: No module named 'yaml'", ["ls", "uv run pytest -q"], "uv run pytest"),
        ("timeout 9 make all", "zsh: command not found: timeout", ["make all"], "leave out timeout"),
        ("git add a.py", LOCKED, ["rm .git/index.lock", "git add a.py"], "rm .git/index.lock"),
        ("git commit -m x", "error: gpg failed to sign the data", ["git -c commit.gpgsign=0 commit -m x"], "gpgsign"),
    ],
)
def test_the_error_and_what_got_past_it_are_kept(failed, output, worked, way):
    trap = after(failed, output, *worked).only("discovery")
    assert way in trap.title and failed in trap.why and trap.symptom and trap.signatures


@pytest.mark.parametrize(
    ("failed", "output", "worked"),
    [
        ("pytest test/a.py", "ERROR: file or directory not found: test/a.py", "pytest tests/a.py"),
        ("git apply fix.patch", "error: patch failed: a.py:1", "git apply --3way fix.patch"),
        ("pytest --fast", "pytest: error: unrecognized arguments: --fast", "pytest"),
        ("go test ./...", DENIED, "go test ./..."),
        ("go test ./...", DENIED, "GOFLAGS=-v go vet ./cmd"),
        ("git commit -m x", "hook: lint: command not found", "git commit --no-verify -m x"),
    ],
)
def test_slips_luck_and_skipped_checks_are_no_lessons(failed, output, worked):
    assert not after(failed, output, worked).lessons


@pytest.mark.parametrize(("output", "traps"), [(DENIED, 1), ("panic: the cart has no currency", 0)])
def test_after_an_edit_only_an_error_of_the_surroundings_counts(output, traps):
    story = Story().user("Test").run("go test ./...", output, code=1).write("notes.md", "x")
    assert len(learn(story.run("GOCACHE=/tmp/c go test ./...", "ok")).of("discovery")) == traps
