import json

import pytest

from observer.records.events import Action, Edit, Kind, Outcome
from tests.support.formats.codex import CHILD, FIRST_TURN, PARENT, SECOND_TURN, call, exited, message, opening, record
from tests.support.transcripts import Follower, calls_of, jsonl, texts

PATCH = (
    "*** Begin Patch\n*** Update File: a.py\n@@ def f():\n keep\n-old\n+new\n"
    "*** Add File: b.py\n+one\n*** Delete File: c.py\n*** End Patch"
)


@pytest.mark.parametrize(
    ("output", "outcome", "code", "text"),
    [
        ("Exit code: 2\nWall time: 1 seconds\nOutput:\nno", Outcome.FAILED, 2, "no"),
        ('{"output":"no","metadata":{"exit_code":3}}', Outcome.FAILED, 3, "no"),
        (exited(0, "Exit code: 9"), Outcome.OK, 0, "Exit code: 9"),
        ("exec_command failed: no such folder", Outcome.FAILED, None, "exec_command failed: no such folder"),
        ("exec command rejected by user", Outcome.REJECTED, None, ""),
        ("Wall time: 3 seconds\naborted by user", Outcome.REJECTED, None, ""),
    ],
)
def test_each_releases_wording_of_a_result(read, output, outcome, code, text):
    (event,) = read(*opening(), *call("c1", "shell", {"command": ["bash", "-lc", "./go"], "workdir": "api"}, output))
    assert (event.input, event.cwd) == ("./go", "/work/shop/api")
    assert (event.outcome, event.exit_code, event.text) == (outcome, code, text)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("apply_patch", PATCH),
        ("shell", {"command": ["apply_patch", PATCH]}),
        ("exec_command", {"cmd": f"apply_patch <<'EOF'\n{PATCH}\nEOF"}),
        ("exec", f"text(await tools.apply_patch({json.dumps(PATCH)}));"),
    ],
)
def test_a_patch_however_it_is_applied(read, name, arguments):
    (event,) = read(*opening(), *call("c1", name, arguments, exited(0)))
    assert (event.action, event.files) == (Action.EDIT, ("a.py", "b.py", "c.py"))
    assert event.edits == (
        Edit("a.py", "old", "new", context="keep"),
        Edit("b.py", added="one", line=1, whole_file=True),
        Edit("c.py", whole_file=True),
    )


def test_a_long_command_gets_the_result_that_a_later_poll_sees(tmp_path):
    running = "Chunk ID: 1\nProcess running with session ID 77\nOutput:\n"
    follower = Follower(tmp_path / "rollout.jsonl")
    follower.path.write_bytes(b"")
    for each in [
        *opening(),
        *call("c1", "exec_command", {"cmd": "go test ./..."}, running),
        *call("c2", "write_stdin", {"session_id": 77}, running + "--- FAIL: TestA"),
        *call("c3", "write_stdin", {"session_id": 77}, exited(1, "FAIL")),
    ]:
        follower.path.write_bytes(follower.path.read_bytes() + jsonl(each))
        follower.read()

    assert [event.outcome for event in follower.events] == [Outcome.OK, Outcome.OK, Outcome.FAILED]
    assert (follower.events[2].input, follower.events[2].text) == ("go test ./...", "--- FAIL: TestA\nFAIL")
    assert not follower.position.has_open_call


@pytest.mark.parametrize("order", [(0, 1, 2), (0, 2, 1)])
def test_what_is_stated_in_both_forms_counts_once(read, order):
    item = {"type": "CommandExecution", "id": "c1", "command": ["make"], "exit_code": 2, "status": "failed"}
    records = [*call("c1", "exec_command", {"cmd": "make"}, exited(2)), message("item_completed", item=item)]
    events = read(
        *opening(),
        message("user_message", message="Build it"),
        message("item_completed", item={"type": "UserMessage", "content": [{"text": "Build it"}]}),
        *(records[index] for index in order),
        message("item_completed", item={"type": "AgentMessage", "content": [{"text": "It broke"}]}),
        message("agent_message", message="It broke"),
        message("task_complete", turn_id=FIRST_TURN),
    )
    assert [event.kind for event in events] == [Kind.PROMPT, Kind.CALL, Kind.MESSAGE, Kind.TURN_END]


def test_a_script_counts_where_its_calls_are_not_listed_or_it_failed(read):
    script = 'text(await tools.exec_command({cmd: "make \\"all\\""}));'
    result = [{"text": "Script completed\nOutput:\n"}, {"text": '{"wall_time_seconds":1,"exit_code":2,"output":"no"}'}]
    listed = message("item_completed", item={"type": "UserMessage", "content": [{"text": "Go"}]})
    failure = call("c2", "exec", "oops(", "Script failed\nOutput:\nSyntaxError")

    (alone,) = read(*opening(), *call("c1", "exec", script, result))
    (failed,) = calls_of(read(*opening(), listed, *call("c1", "exec", script, result), *failure))

    assert (alone.action, alone.input, alone.exit_code, alone.text) == (Action.SHELL, 'make "all"', 2, "no")
    assert (failed.outcome, failed.text) == (Outcome.FAILED, "SyntaxError")


def test_a_subagent_joins_its_parents_session_and_repeats_none_of_it(read):
    history = [*opening(), message("user_message", message="Review it"), *call("c1", "exec_command", {"cmd": "ls"}, "")]
    source = {"subagent": {"thread_spawn": {"parent_thread_id": PARENT}}}
    parent = read(*history)
    child = read(
        record("session_meta", id=CHILD, forked_from_id=PARENT, source=source, cwd="/work/shop"),
        *({**each, "timestamp": "2026-12-02T00:00:00Z"} for each in history),
        message("task_started", turn_id=SECOND_TURN),
        message("user_message", message="Check the tests"),
        message("task_complete", turn_id=SECOND_TURN),
    )

    assert [(event.uid, event.subagent) for event in child[:2]] == [(event.uid, "") for event in parent]
    assert child[0].at == 0x019D00002000 / 1000
    assert [(event.kind, event.subagent) for event in child[2:]] == [(Kind.MESSAGE, CHILD), (Kind.TURN_END, CHILD)]
    assert {event.session for event in child} == {PARENT}


def test_the_same_words_in_another_turn_are_another_prompt(read):
    again = message("user_message", message="# Context from my IDE setup:\na.py\n## My request for Codex:\nGo on")
    events = read(*opening(), again, message("task_started", turn_id=SECOND_TURN), again)
    assert texts(events, Kind.PROMPT) == ["Go on", "Go on"]


def test_observers_own_tool_is_known_by_its_server(read):
    item = {"type": "McpToolCall", "id": "m1", "server": "observer", "tool": "search", "status": "completed"}
    (event,) = read(*opening(), message("item_completed", item=item | {"result": {"content": [{"text": "a lesson"}]}}))
    assert (event.action, event.text) == (Action.MEMORY, "")
