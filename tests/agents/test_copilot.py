from observer.records.events import Kind, Outcome
from tests.support.formats.copilot import START, record

RUN = {"toolCallId": "c1", "toolName": "powershell", "arguments": {"command": "./go"}}


def test_a_background_subagent_outlives_the_main_turn(read):
    events = read(
        START,
        record("user.message", content="A skill's text", source="skill-plan"),
        record("user.message", "a1", content="Check it", source="agent-p1"),
        record("tool.execution_start", "a1", **RUN),
        record("assistant.message", content="It is under way."),
        record("assistant.turn_end"),
        record("tool.execution_complete", "a1", toolCallId="c1", result={"content": "no\n<exited with exit code 5>"}),
        record("subagent.completed", "a1"),
    )
    assert [(event.kind, event.subagent) for event in events] == [
        (Kind.MESSAGE, "a1"),
        (Kind.MESSAGE, ""),
        (Kind.TURN_END, ""),
        (Kind.CALL, "a1"),
        (Kind.TURN_END, "a1"),
    ]
    assert (events[3].outcome, events[3].exit_code, events[3].text) == (Outcome.FAILED, 5, "no")


def test_a_refusal_keeps_the_users_words(read):
    error = {"message": "The user rejected this tool call. User feedback: use make"}
    done = record("tool.execution_complete", toolCallId="c1", success=False, error=error)
    (call,) = read(START, record("tool.execution_start", **RUN), done)
    assert (call.outcome, call.text) == (Outcome.REJECTED, "use make")
