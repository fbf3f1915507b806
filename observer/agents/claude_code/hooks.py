"""Claude Code's hook payloads."""

from dataclasses import replace

from observer.agents import calls
from observer.agents.claude_code.results import finish
from observer.agents.claude_code.transcript import ClaudeCodeReader, typed
from observer.agents.hooks import event_of, read_common
from observer.agents.values import mapping, prose, string
from observer.records.codec import Json
from observer.records.events import Kind
from observer.records.hooks import HookEvent, Moment

EVENTS = {
    "SessionStart": Moment.SESSION_START,
    "SubagentStart": Moment.SUBAGENT_START,
    "UserPromptSubmit": Moment.PROMPT,
    "PostToolUse": Moment.TOOL,
    "PostToolUseFailure": Moment.TOOL,
    "SubagentStop": Moment.TURN_END,
    "Stop": Moment.TURN_END,
    "SessionEnd": Moment.SESSION_END,
}


def read_hook(name: str, payload: Json) -> HookEvent | None:
    # Cursor runs Claude Code's hooks as well as its own.
    if name not in EVENTS or "cursor_version" in payload:
        return None
    hook = read_common(ClaudeCodeReader.agent, name, EVENTS[name], payload)
    if hook.moment is not Moment.TOOL:
        return replace(hook, prompt=typed(hook.prompt))
    call = event_of(hook, Kind.CALL, string(payload.get("tool_use_id")))
    call = calls.asked(call, string(payload.get("tool_name")), payload.get("tool_input"))
    if payload.get("is_interrupt") is True:
        return replace(hook, call=calls.rejected(call))
    response = payload.get("tool_response")
    output = string(payload.get("error")) or prose(response)
    return replace(hook, call=finish(call, output, mapping(response), is_error=name == "PostToolUseFailure"))
