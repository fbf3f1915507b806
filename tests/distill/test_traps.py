"""A command fails, and works when it is run differently."""

import json
from dataclasses import replace

import pytest

from observer.agents import calls
from observer.agents.codex.results import script_call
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
        ("go test ./api", DENIED, ["env GOCACHE=/tmp/cache go test ./cmd"], "set GOCACHE"),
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
        ("vet --version; make lint", "zsh: command not found: vet", "make lint"),
        ("git commit -m x", "hook: lint: command not found", "git commit --no-verify -m x"),
    ],
)
def test_slips_luck_and_skipped_checks_are_no_lessons(failed, output, worked):
    assert not after(failed, output, worked).lessons


@pytest.mark.parametrize(("output", "traps"), [(DENIED, 1), ("panic: the cart has no currency", 0)])
def test_after_an_edit_only_an_error_of_the_surroundings_counts(output, traps):
    story = Story().user("Test").run("go test ./...", output, code=1).write("notes.md", "x")
    assert len(learn(story.run("GOCACHE=/tmp/c go test ./...", "ok")).of("discovery")) == traps


@pytest.mark.parametrize(
    "ask",
    [
        lambda call: calls.asked(call, "exec_command", {"cmd": call.input, "sandbox_permissions": "require_escalated"}),
        lambda call: calls.asked(call, "Bash", {"command": call.input, "dangerouslyDisableSandbox": True}),
        lambda call: script_call(
            call, f'run({{cmd: {json.dumps(call.input)}, sandbox_permissions: "require_escalated"}})'
        ),
    ],
)
def test_leaving_the_sandbox_is_a_way_round(ask):
    story = Story().user("Look at the checks").run("gh pr checks", "error connecting to api.github.com", code=1)
    story.say("The sandbox blocks the network. Asking for access.").run("gh pr checks", "all pass")
    assert not learn(story).lessons
    story.events[-1] = replace(story.events[-1], unsandboxed=ask(story.events[-1]).unsandboxed)

    trap = learn(story).only("discovery")

    assert "outside the sandbox" in trap.title and "blocks the network" in trap.text


def test_tests_that_get_to_run_and_fail_are_past_the_trap():
    story = Story().user("Test").run("go test ./...", DENIED, code=1)
    story.run("GOCACHE=/tmp/c go test ./...", "--- FAIL: TestCart (0.00s)\n    cart_test.go:9: no total", code=1)
    assert "set GOCACHE" in learn(story).only("discovery").title
