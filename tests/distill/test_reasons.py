"""Which messages and causes are lessons, and how they are worded."""

import json
from dataclasses import replace

import pytest

from observer.capture.compact import MAX_INPUT, clean
from observer.records.events import Action
from tests.support.distilling import learn
from tests.support.stories import Story

CHECK = "pytest tests/test_login.py"
RED = "FAILED tests/test_login.py::test_expiry - AssertionError: token expired too early\n1 failed in 0.2s"
OLD, NEW = "    return datetime.now() > expires", "    return datetime.now(UTC) > expires"
SUBJECT = "fix: compare a token's expiry in UTC"
BODY = "Tokens ended hours early east of Greenwich, because the check didn't read the right clock."
ESCAPED = f"## Summary\\n- touch auth.py\\n\\n## Why\\n{BODY}".replace("'", "\\'")


def edited():
    return Story().user("People are logged out too early").edit("auth.py", OLD, NEW).run(CHECK, "1 passed")


def worded(story):
    return [(each.title, each.why) for each in learn(story).lessons.values()]


def committed(message):
    return edited().run(f"git commit -F - <<'EOF'\n{message}\nEOF", "[main 1a2b3c4] x")


@pytest.mark.parametrize(
    "command",
    [
        f"git add .; git commit -m @'\n{SUBJECT}\n\n{BODY}\n'@",
        f"$msg = @'\n{SUBJECT}\n\n{BODY}\n'@\ngit commit -m $msg",
        f"gh pr create --body $'{ESCAPED}' --title \"{SUBJECT}\"",
        f'gh pr create --title="{SUBJECT}" --body="{BODY}"',
        f'body=$(cat <<\'EOF\'\n{BODY}\nEOF\n)\ngh pr create -t "{SUBJECT}" -b "$body"',
        f'cat <<\'EOF\' > /tmp/pr.md\n{BODY}\nEOF\ngh pr create -t "{SUBJECT}" --body "$(cat /tmp/pr.md)"',
        f"gh pr create --title \"{SUBJECT}\" --body-file - <<'EOF'\n{BODY}\nEOF",
        f'glab mr create --title "{SUBJECT}" --description "{BODY}"',
        f'jj describe -m "{SUBJECT}\n\n{BODY}"',
    ],
)
def test_a_message_is_read_however_it_is_passed(command):
    assert worded(edited().run(command)) == [(SUBJECT, BODY)]


def test_a_pull_request_made_through_a_tool_is_read():
    *before, call = edited().run(json.dumps({"repo": "a/b", "title": SUBJECT, "body": BODY})).events
    call = replace(call, action=Action.OTHER, tool="mcp__github__create_pull_request")
    assert worded([*before, call]) == [(SUBJECT, BODY)]


def test_the_reason_in_the_middle_of_a_long_message_survives_capture():
    changes = "- update one more of the callers of the clock\n" * (MAX_INPUT // 45)
    story = committed(f"{SUBJECT}\n\n{changes}\n{BODY}\n\n## Testing\n{changes}")
    assert worded([clean(event) for event in story.events]) == [(SUBJECT, BODY)]


@pytest.mark.parametrize(
    "message",
    [
        "feat: add a clock\n\nAdd a clock helper to prevent drift, so that callers need not pass one.",
        "refactor: share the clock\n\nThree modules each had a copy of the clock. They now share the one in `auth`.",
        f"{SUBJECT}\n\n- clock: read UTC, not local time\n- callers: pass the clock instead of the hour, as tests do",
        f"{SUBJECT}\n\n## Summary\n- use UTC\n\n## Testing\nThe browser suite was not run, because it needs a display.",
        "fix: satisfy clippy\n\nThe job failed on the newest toolchain because a closure was found to be redundant.",
        "新增時鐘\n\n新增一個共用的時鐘，並更新所有呼叫它的模組，同時補上三個對應的單元測試。",
    ],
)
def test_a_message_that_only_tells_of_the_change_is_no_lesson(message):
    assert not worded(committed(message))


@pytest.mark.parametrize(
    ("subject", "body"),
    [
        ("以 UTC 比較到期時間", "到期檢查讀取的是本地時間，導致東八區的使用者提早八個小時被登出。"),
        (
            "fix: Ablauf in UTC vergleichen",
            "Die Prüfung las die lokale Uhr, deshalb endeten Sitzungen viel zu früh.",
        ),
    ],
)
def test_a_reason_in_another_language_is_kept(subject, body):
    assert worded(committed(f"{subject}\n\n{body}")) == [(subject, body)]


@pytest.mark.parametrize(
    ("subject", "title"),
    [(SUBJECT, SUBJECT), ("fix: stop the cart from rounding twice", "The expiry of a token was read in local time")],
)
def test_a_bare_subject_is_the_title_of_the_cause_that_it_tells_of(subject, title):
    cause = "The expiry of a token was read in local time, so everyone east of Greenwich got logged out hours early."
    assert worded(committed(subject).answer(f"Pushed. {cause}")) == [(title, cause)]


def test_the_title_is_the_part_that_says_what_is_wrong():
    fault = "`is_expired` never converts the clock that it reads from local time"
    cause = f"The issue is that `issue_token` already stores its expiry in UTC, but {fault}, so tokens end early."
    [(title, _)] = worded(edited().answer(cause))
    assert title.startswith(fault.replace("`", ""))


@pytest.mark.parametrize(
    "answer",
    [
        "The issue is that `is_expired` in the `auth` module only looks at the server's own clock.",
        "The issue is that we iterate in `created_at` order. After the merge, newer tokens come before older ones.",
        "The problem is in two functions:\n- `is_expired`\n- `issue_token`",
        "The cause was that the linter was flagging `datetime.now`, because the call had no time zone.",
        "根因是：這個寫法在上面提到的情況下不會生效，所以我改成了另一種 `is_expired` 寫法。",
    ],
)
def test_a_cause_that_makes_no_sense_alone_or_is_trivia_is_no_lesson(answer):
    assert not worded(edited().answer(answer))


def test_a_fix_with_neither_a_cause_nor_a_dead_end_is_no_lesson():
    story = Story().user("Fix the login test").run(CHECK, RED, code=1).edit("auth.py", OLD, NEW)
    assert not worded(story.run(CHECK, "1 passed").answer("Done."))
