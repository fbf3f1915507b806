"""Payloads here follow Cursor's documentation; none was recorded."""

import json

from observer.agents import AGENTS
from observer.records.events import Edit, Kind, Outcome

CURSOR = AGENTS["cursor"]
COMMON = {"conversation_id": "k1", "generation_id": "g1", "cursor_version": "3.0", "workspace_roots": ["/work/shop"]}
SHELL = {"tool_name": "Shell", "tool_input": {"command": "./go", "cwd": ""}}
SESSION = [
    ("sessionStart", {}),
    ("beforeSubmitPrompt", {"prompt": "Fix it"}),
    ("afterAgentThought", {"text": "Run it first"}),
    ("postToolUse", SHELL | {"tool_use_id": "t1", "tool_output": '{"exitCode": 2, "stdout": "", "stderr": "no"}'}),
    ("afterFileEdit", {"file_path": "a.py", "edits": [{"old_string": "a", "new_string": "b"}]}),
    ("postToolUse", {"tool_use_id": "t2", "tool_name": "Write", "tool_input": {"file_path": "a.py", "content": "b"}}),
    ("postToolUseFailure", SHELL | {"tool_use_id": "t3", "failure_type": "permission_denied"}),
    ("postToolUseFailure", SHELL | {"tool_use_id": "t4", "failure_type": "timeout", "error_message": "Timed out"}),
    ("afterAgentResponse", {"text": "Fixed"}),
    ("stop", {"status": "completed"}),
]


def hooks():
    return [CURSOR.read_hook(name, COMMON | payload) for name, payload in SESSION]


def test_the_hooks_are_the_record_of_the_session():
    events = [event for hook in hooks() for event in hook.events]
    assert [(event.kind, event.outcome, event.text) for event in events] == [
        (Kind.PROMPT, None, "Fix it"),
        (Kind.THOUGHT, None, "Run it first"),
        (Kind.CALL, Outcome.FAILED, "no"),
        (Kind.CALL, Outcome.OK, ""),
        (Kind.CALL, Outcome.REJECTED, ""),
        (Kind.CALL, Outcome.FAILED, "Timed out"),
        (Kind.MESSAGE, None, "Fixed"),
        (Kind.TURN_END, None, ""),
    ]
    assert events[3].edits == (Edit("a.py", "a", "b"),)
    assert {(event.session, event.cwd) for event in events} == {("k1", "/work/shop")}
    again = {event.uid for hook in hooks() for event in hook.events}
    assert [event.uid in again for event in events if not event.edits] == [True] * 7


def test_an_edit_that_is_made_again_after_its_undoing_is_kept():
    def edit(**more):
        return CURSOR.read_hook("afterFileEdit", COMMON | dict(SESSION)["afterFileEdit"] | more).events[0].uid

    assert edit() != edit()
    assert edit(observer_spooled="1") == edit(observer_spooled="1") != edit(observer_spooled="2")


def test_of_several_open_folders_an_event_belongs_to_the_one_that_it_touches():
    both = COMMON | {"workspace_roots": ["/work/shop", "/work/shop-api"]}
    edit = dict(SESSION)["afterFileEdit"]
    assert CURSOR.read_hook("afterFileEdit", both | edit | {"file_path": "/work/shop-api/a.py"}).cwd == "/work/shop-api"
    assert CURSOR.read_hook("afterFileEdit", both | edit | {"file_path": "/etc/hosts"}).cwd == "/work/shop"
    run = {"tool_name": "Shell", "tool_input": {"command": "./go", "cwd": "/work/shop-api/src"}}
    assert CURSOR.read_hook("postToolUse", both | run).cwd == "/work/shop-api"


def test_answers_add_context_only_where_cursor_takes_it():
    answers = {hook.name: CURSOR.answer_hook(hook, "note", "notice") for hook in hooks()}
    assert {name: json.loads(answer) for name, answer in answers.items() if answer} == {
        "sessionStart": {"additional_context": "note"},
        "beforeSubmitPrompt": {"continue": True},
        "postToolUse": {"additional_context": "note"},
    }


def test_cursors_copy_of_a_claude_code_hook_is_ignored():
    assert AGENTS["claude-code"].read_hook("SessionStart", COMMON | {"session_id": "k1"}) is None


def test_fields_of_the_wrong_type_are_passed_over():
    for name, payload in SESSION:
        for field in (COMMON | payload).keys() - {"conversation_id"}:
            for value in (None, 1, "{", [[]], {"a": {}}):
                assert CURSOR.read_hook(name, COMMON | payload | {field: value}).session == "k1"
