"""What is the user's and what is not, for every agent that has the kind."""

import json

import pytest

from observer.records.events import PLAN, Kind, Outcome
from tests.support.formats import codex, copilot, gemini
from tests.support.formats.prompts import PROMPTS, opencode
from tests.support.stories import REFUSAL
from tests.support.transcripts import calls_of, claude, claude_call, texts

RULE = "Never write tests for private helpers."
TRACE = 'Traceback (most recent call last):\n  File "a.py", line 1\nZeroDivisionError: division by zero'
QUESTION = {"questions": [{"question": "Which queue?", "options": [{"label": "Redis"}, {"label": "SQS, managed"}]}]}


def gemini_call(name, arguments, output, status="success"):
    result = [{"functionResponse": {"response": {"output": output}}}]
    call = {"id": "c1", "name": name, "args": arguments, "status": status, "result": result}
    return [gemini.HEADER, {"id": "m2", "type": "gemini", "toolCalls": [call]}]


def copilot_call(name, arguments, **result):
    asked = copilot.record("tool.execution_start", toolCallId="c1", toolName=name, arguments=arguments)
    return [copilot.START, asked, copilot.record("tool.execution_complete", toolCallId="c1", **result)]


def opencode_call(name, arguments, **state):
    return [opencode("assistant", type="tool", id="p1", tool=name, state={"input": arguments} | state)]


ANSWERS = {
    "claude-code": lambda answer: claude_call("AskUserQuestion", QUESTION, detail={"answers": {"q": answer}}),
    "codex": lambda answer: [
        *codex.opening(),
        *codex.call("c1", "request_user_input", QUESTION, json.dumps({"answers": {"q": {"answers": [answer]}}})),
    ],
    "gemini": lambda answer: gemini_call("ask_user", QUESTION, json.dumps({"answers": {"0": answer}})),
    "copilot": lambda answer: copilot_call(
        "ask_user", {"choices": ["Redis", "SQS, managed"]}, result={"content": f"User responded: {answer}"}
    ),
    "opencode": lambda answer: opencode_call(
        "question", QUESTION, status="completed", metadata={"answers": [[answer]]}
    ),
}


def words(events):
    return [event.users_words for event in events if event.users_words]


@pytest.mark.parametrize("agent", PROMPTS)
@pytest.mark.parametrize(
    ("sent", "typed"),
    [
        (f'<pasted_content id="7c">\n{RULE}\n</pasted_content id="7c">\nIs that strict?', ["Is that strict?"]),
        (f'Read <pasted_content id="7c">a</pasted_content>\n{RULE}</pasted_content id="7c">', ["Read"]),
        ("<heartbeat>\n<instructions>Always check the build.</instructions>\n</heartbeat>", []),
        (f"<skill>\n<name>review</name>\n{RULE}\n</skill>\nReview it", ["Review it"]),
        (f"Base directory for this skill: /skills/review\n\n{RULE}", []),
        (f"Implement the following plan:\n\n# Sync\n\n{RULE}", ["Implement the following plan:\n\n# Sync"]),
        ("Why does <heartbeat> show up in the log?", ["Why does <heartbeat> show up in the log?"]),
    ],
)
def test_only_what_was_typed_is_the_users(read, agent, sent, typed):
    assert words(read(*PROMPTS[agent](sent))) == typed


def test_a_paste_stays_as_a_quotation(read):
    (prompt,) = read(claude("user", f'<pasted_content id="1">\n{RULE}\n</pasted_content id="1">\nIs that strict?'))
    assert prompt.text == f"Is that strict?\n\n>> {RULE}"


@pytest.mark.parametrize("heading", ["## My request:", "## My request for Codex:"])
def test_an_editors_wrapper_is_dropped(read, heading):
    sent = f"# Files mentioned by the user:\n\n## a.png: /tmp/a.png\n\n{heading}\nExplain the layout\n"
    assert texts(read(*PROMPTS["codex"](sent)), Kind.PROMPT) == ["Explain the layout"]


@pytest.mark.parametrize("agent", PROMPTS)
def test_another_memory_tools_session_yields_nothing(read, agent):
    assert read(*PROMPTS[agent](f"You are a Claude-Mem, a tool that takes notes. {RULE}")) == []


def test_the_stock_words_of_a_review_are_not_the_users(read):
    target = {"type": "uncommittedChanges"}
    events = read(
        *codex.opening(),
        codex.message("entered_review_mode", target=target, user_facing_hint="current changes"),
        codex.message("user_message", message="Review the changes and list findings."),
        codex.message("task_complete"),
        codex.message("user_message", message="Fix them"),
    )
    assert words(events) == ["/review current changes", "Fix them"]


def test_the_stock_words_of_a_declined_question_are_not_the_users(read):
    output = f"{REFUSAL} To tell you how to proceed, the user said:\nThe user wants to clarify these questions."
    (call,) = read(*claude_call("AskUserQuestion", QUESTION, output, is_error=True))
    assert (call.outcome, call.text) == (Outcome.REJECTED, "")


def test_copilots_answer_for_an_absent_user_is_not_the_users(read):
    assert words(read(*ANSWERS["copilot"]("The user is not available to respond. Decide yourself."))) == []


def test_an_approval_review_is_no_session(read):
    opening = codex.record("session_meta", id=codex.CHILD, cwd="/work/shop", source={"subagent": {"other": "guardian"}})
    assert (
        read(opening, codex.message("user_message", message=RULE), codex.message("agent_message", message="Ok")) == []
    )


@pytest.mark.parametrize("agent", ANSWERS)
def test_a_typed_answer_is_a_prompt_and_a_picked_one_is_not(read, agent):
    assert words(read(*ANSWERS[agent]("Never add Redis, it costs too much"))) == ["Never add Redis, it costs too much"]
    assert words(read(*ANSWERS[agent]("SQS, managed"))) == []


@pytest.mark.parametrize(
    "records",
    [
        claude_call("Bash", {"command": "./go"}, f"Permission for this action was denied. {RULE}", is_error=True),
        claude_call("Bash", {"command": "./go"}, f"PreToolUse:Bash hook error: {RULE}", is_error=True),
        [*codex.opening(), *codex.call("c1", "exec_command", {"cmd": "./go"}, f"Automatic approval review: {RULE}")],
        gemini_call("run_shell_command", {"command": "./go"}, f"Tool execution denied by policy. {RULE}", "error"),
        copilot_call("bash", {}, success=False, error={"message": f"Denied by preToolUse hook: {RULE}"}),
        opencode_call("bash", {}, status="error", error=f"The user has specified a rule which prevents it. {RULE}"),
    ],
)
def test_an_automatic_denial_is_neither_a_refusal_nor_a_failure(read, records):
    (call,) = read(*records)
    assert (call.outcome, call.text) == (Outcome.UNKNOWN, "")


@pytest.mark.parametrize(
    "records",
    [
        claude_call("mcp__docs__get", {}, f"The user doesn't want to proceed, the user said:\n{RULE}", is_error=True),
        claude_call("Bash", {"command": "./go"}, f"Exit code 1\nUser rejected, the user said:\n{RULE}", is_error=True),
        copilot_call("docs-get", {}, success=False, error={"message": f"The user rejected it. feedback: {RULE}"}),
        opencode_call(
            "docs_get", {}, status="error", error=f"The user rejected permission to use this feedback: {RULE}"
        ),
    ],
)
def test_a_tools_error_cannot_speak_for_the_user(read, records):
    assert len(events := read(*records)) == 1 and words(events) == []


@pytest.mark.parametrize(
    "records",
    [
        [
            claude("user", "<bash-input>python a.py</bash-input>"),
            claude("user", f"<bash-stdout></bash-stdout><bash-stderr>{TRACE}</bash-stderr>"),
        ],
        [
            *codex.opening(),
            codex.record(
                "response_item",
                role="user",
                content="<user_shell_command>\n<command>\npython a.py\n</command>\n"
                f"<result>\nExit code: 1\nOutput:\n{TRACE}\n</result>\n</user_shell_command>",
            ),
        ],
        PROMPTS["gemini"](
            "I ran the following shell command:\n```sh\npython a.py\n```\n\n"
            f"This produced the following result:\n```\nCommand exited with code 1.\n{TRACE}\n```"
        ),
    ],
)
def test_a_command_that_the_user_ran_is_a_call(read, records):
    (call,) = read(*records)
    assert (call.input, call.outcome, call.text.strip()) == ("python a.py", Outcome.FAILED, TRACE)


@pytest.mark.parametrize(
    "records",
    [
        claude_call("ExitPlanMode", {"plan": "Queue writes offline"}),
        claude_call("ExitPlanMode", {}, detail={"plan": "Queue writes offline"}),
        [*codex.opening(), codex.message("item_completed", item={"type": "Plan", "text": "Queue writes offline"})],
        copilot_call("exit_plan_mode", {"summary": "Queue writes offline"}),
    ],
)
def test_a_plan_is_the_agents_message(read, records):
    assert [(e.kind, e.text) for e in read(*records) if e.tool == PLAN] == [(Kind.MESSAGE, "Queue writes offline")]


@pytest.mark.parametrize(("command", "outcome"), [("./deploy", Outcome.OK), ("./deploy | tail", Outcome.FAILED)])
def test_a_logged_error_counts_only_where_the_exit_code_may_be_hidden(read, command, outcome):
    output = "error: cache is cold, retrying\nDeployed."
    for records in (
        claude_call("Bash", {"command": command}, output),
        [*codex.opening(), *codex.call("c1", "exec_command", {"cmd": command}, codex.exited(0, output))],
        gemini_call("run_shell_command", {"command": command}, f"Output: {output}"),
        copilot_call("bash", {"command": command}, result={"content": f"{output}\n<exited with exit code 0>"}),
        opencode_call("bash", {"command": command}, status="completed", output=output, metadata={"exit": 0}),
    ):
        assert [call.outcome for call in calls_of(read(*records))] == [outcome]


def test_a_call_with_no_result_goes_before_the_answer(read):
    asked, _ = codex.call("c1", "exec_command", {"cmd": "./serve"}, "")
    answer = codex.message("agent_message", message="It runs.", phase="final_answer")
    events = read(*codex.opening(), asked, answer, codex.message("task_complete", turn_id=codex.FIRST_TURN))
    assert [event.kind for event in events] == [Kind.CALL, Kind.MESSAGE, Kind.TURN_END]
