import pytest
from hypothesis import given
from hypothesis import strategies as st

from observer.agents import AGENTS
from observer.records.events import Action, Edit, Kind, Outcome
from observer.records.hooks import Moment
from tests.support import RECORDINGS
from tests.support.transcripts import claude, claude_call, events_in, recorded_hooks, texts

REFUSED = "The user doesn't want to proceed with this tool use. The tool use was rejected."
PYTEST_FAILURE = "FAILED tests/test_a.py::test_b - KeyError: 'x'\n===== 1 failed, 3 passed in 0.2s ====="


def test_only_typed_words_are_prompts(read):
    command = (
        "<command-message>plan</command-message>\n<command-name>/plan</command-name>\n<command-args>{}</command-args>"
    )
    events = read(
        claude("user", "Fix it<system-reminder>Be brief</system-reminder>"),
        claude("user", command.format("the export")),
        claude("user", command.format("")),
        claude("user", [{"type": "text", "text": "<ide_selection>a = 1</ide_selection>"}, {"text": "Why?"}]),
        claude("attachment", attachment={"type": "queued_command", "prompt": "No mocks", "commandMode": "prompt"}),
        claude("attachment", attachment={"type": "queued_command", "prompt": "x", "commandMode": "task-notification"}),
        claude("user", "Skill text", isMeta=True),
        claude("user", "What went before", isCompactSummary=True),
        claude("user", "<local-command-stdout>Bye</local-command-stdout>"),
        claude("user", "<task-notification>done</task-notification>"),
        claude("user", "A task", isSidechain=True, agentId="a1"),
    )
    assert texts(events, Kind.PROMPT) == ["Fix it", "/plan the export", "Why?", "No mocks"]
    assert [(event.kind, event.subagent) for event in events[4:]] == [(Kind.MESSAGE, "a1")]


@pytest.mark.parametrize(
    ("command", "output", "outcome"),
    [
        ("pytest | tail -3", PYTEST_FAILURE, Outcome.FAILED),
        ("cat ci.log", PYTEST_FAILURE, Outcome.OK),
        ("./deploy", "Exit code 3", Outcome.FAILED),
        ("grep -rn 'a && b' src", "Exit code 1", Outcome.OK),
        ("cd src && ls | grep -c x", "Exit code 1\n0", Outcome.OK),
        ("git diff --exit-code", "Exit code 1\n-a\n+b", Outcome.OK),
        ("cd gone && grep x y", "Exit code 1\n/bin/bash: line 1: cd: gone: No such file or directory", Outcome.FAILED),
        ("./build && grep x y", "Exit code 1\nno luck", Outcome.FAILED),
        ("grep x missing", "Exit code 2\ngrep: missing: No such file or directory", Outcome.FAILED),
        ("npm test -- --grep x", "Exit code 1", Outcome.FAILED),
        ("sleep 99", "Exit code 137\n[Request interrupted by user for tool use]", Outcome.REJECTED),
        ("ls", "<tool_use_error>Sibling tool call errored</tool_use_error>", Outcome.UNKNOWN),
    ],
)
def test_the_outcome_of_a_command(read, command, output, outcome):
    (call,) = read(*claude_call("Bash", {"command": command}, output, is_error=output != PYTEST_FAILURE))
    assert call.outcome is outcome


def test_a_refusal_keeps_the_users_words_and_changes_nothing(read):
    change = {"file_path": "a.py", "old_string": "a", "new_string": "b"}
    plain, reasoned, mismatched = read(
        *claude_call("Edit", change, REFUSED, is_error=True),
        *claude_call("Edit", change, f"{REFUSED} To tell you how to proceed, the user said:\nKeep a", is_error=True),
        *claude_call("Edit", change, "<tool_use_error>String to replace not found</tool_use_error>", is_error=True),
    )
    assert (plain.outcome, plain.text) == (Outcome.REJECTED, "")
    assert (reasoned.outcome, reasoned.text, reasoned.files, reasoned.edits) == (
        Outcome.REJECTED,
        "Keep a",
        ("a.py",),
        (),
    )
    assert (mismatched.outcome, mismatched.text, mismatched.edits) == (
        Outcome.FAILED,
        "String to replace not found",
        (),
    )


def test_an_edit_of_part_of_a_line_is_given_in_whole_lines_with_its_tabs(read):
    detail = {"originalFile": "1\n2\n3\n4\n\twait(5)\n6\n7\n8\n9\n", "oldString": "5", "newString": "50"}
    (call,) = read(*claude_call("Edit", {"file_path": "a.go", "old_string": "5", "new_string": "50"}, detail=detail))
    assert call.edits == (Edit("a.go", "\twait(5)", "\twait(50)", line=5, context="2\n3\n4\n6\n7\n8"),)


@given(*[st.lists(st.sampled_from(["alpha", "beta", "gamma", "delta", "}"]), min_size=1, max_size=14)] * 2)
def test_the_edits_of_an_overwritten_file_turn_the_old_text_into_the_new(read, before, after):
    detail = {"originalFile": "\n".join(before), "content": "\n".join(after)}
    (call,) = read(*claude_call("Write", {"file_path": "a.py", "content": detail["content"]}, detail=detail))
    lines = list(before)
    for edit in call.edits:
        span = slice(edit.line - 1, edit.line - 1 + len(edit.removed.splitlines()))
        assert edit.whole_file or lines[span] == edit.removed.splitlines()
        lines[slice(None) if edit.whole_file else span] = edit.added.splitlines()
    assert lines == after


def test_files_changed_by_other_tools_and_through_the_shell(read):
    several = [{"old_string": "keep\na", "new_string": "keep\nb"}, {"old_string": "c", "new_string": ""}]
    multiple, heredoc, sed, ranged = read(
        *claude_call("MultiEdit", {"file_path": "a.py", "edits": several}),
        *claude_call("Bash", {"command": "cd src && cat > b.py <<'EOF'\nx = 1\nEOF\npython b.py 2>/dev/null"}),
        *claude_call("Bash", {"command": "sed -i '' 's/a/b/' c.py", "description": "Rename a"}),
        *claude_call("Read", {"file_path": "d.py", "offset": 10, "limit": 5}),
    )
    assert multiple.edits == (Edit("a.py", "a", "b", context="keep"), Edit("a.py", "c", ""))
    assert heredoc.edits == (Edit("src/b.py", added="x = 1", line=1, whole_file=True),)
    assert (sed.files, sed.intent) == (("c.py",), "Rename a")
    assert (ranged.input, ranged.files) == ("d.py:10-14", ("d.py",))


@pytest.mark.parametrize(
    ("tool", "command", "is_ours"),
    [
        ("mcp__observer__search", "", True),
        ("mcp__plugin_observer_observer__timeline", "", True),
        ("mcp_observer_get_observations", "", True),
        ("observer-search", "", True),
        ("observer_remember", "", True),
        ("Bash", "cd shop && ~/.local/bin/observer search webhook | head", True),
        ("Bash", "python3 -m observer why a.py", True),
        ("Bash", "git commit -m 'observer search is faster'", False),
        ("Bash", "pytest tests/observer", False),
        ("mcp__weather_observer__search", "", False),
    ],
)
def test_what_observer_recalled_is_not_captured_again(read, tool, command, is_ours):
    (call,) = read(*claude_call(tool, {"command": command}, "a lesson"))
    assert (call.action is Action.MEMORY, call.text) == (is_ours, "" if is_ours else "a lesson")


def test_a_transcript_that_only_mentions_observers_request_is_read(read):
    events = read(claude("user", "Hello"), claude("user", "Rename the <observer-request> tag"))
    assert len(events) == 2


def test_a_turn_ends_once_after_its_last_words_and_lets_go_of_open_calls(read):
    def reply(block):
        return claude("assistant", message={"content": [block], "stop_reason": "end_turn"})

    events = read(
        claude_call("Bash", {"command": "make"})[0],
        reply({"type": "thinking", "thinking": "Done?"}),
        reply({"type": "text", "text": "Done."}),
        claude("system", subtype="stop_hook_summary"),
        claude("system", subtype="turn_duration"),
        final=False,
    )
    assert [event.kind for event in events] == [Kind.THOUGHT, Kind.MESSAGE, Kind.CALL, Kind.TURN_END]
    assert events[2].outcome is Outcome.UNKNOWN


def test_a_subagent_is_a_thread_of_its_parents_session():
    (path,) = RECORDINGS.glob("claude-code/subagent/**/agent-*.jsonl")
    events = events_in(path)
    hooks = [AGENTS["claude-code"].read_hook(*each) for each in recorded_hooks("claude-code", "subagent")]
    own = [hook for hook in hooks if hook and hook.subagent]

    assert [event.kind for event in events] == [Kind.MESSAGE, Kind.CALL, Kind.MESSAGE, Kind.TURN_END]
    assert {(each.session, each.subagent) for each in events + own} == {(path.parents[1].name, path.stem[6:])}
    assert [hook.moment for hook in own] == [Moment.SUBAGENT_START, Moment.TOOL, Moment.TURN_END]


def test_compaction_loses_what_was_injected_and_the_user_sees_the_notice():
    agent = AGENTS["claude-code"]
    starts = [
        agent.read_hook(*each) for each in recorded_hooks("claude-code", "edge_cases") if each[0] == "SessionStart"
    ]
    assert [hook.context_lost for hook in starts].count(True) == 1
    assert [hook.resumed for hook in starts[:2]] == [False, True]
    assert agent.answer_hook(starts[0], "", "2 lessons") == '{"systemMessage": "2 lessons"}'
