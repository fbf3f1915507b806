"""Codex's hook payloads. They carry no exit code, so a command's failure is read from its output."""

from dataclasses import replace

from observer.agents import calls
from observer.agents.codex.results import finish, read_result
from observer.agents.codex.transcript import CodexReader, typed
from observer.agents.hooks import event_of, read_common
from observer.agents.values import mapping, string
from observer.records.codec import Json
from observer.records.events import Kind
from observer.records.hooks import HookEvent, Moment

EVENTS = {
    "SessionStart": Moment.SESSION_START,
    "SubagentStart": Moment.SUBAGENT_START,
    "UserPromptSubmit": Moment.PROMPT,
    "PostToolUse": Moment.TOOL,
    "PostCompact": Moment.OTHER,
    "SubagentStop": Moment.TURN_END,
    "Stop": Moment.TURN_END,
    "SessionEnd": Moment.SESSION_END,
}


def read_hook(name: str, payload: Json) -> HookEvent | None:
    if name not in EVENTS:
        return None
    hook = read_common(CodexReader.agent, name, EVENTS[name], payload)
    if hook.moment is not Moment.TOOL:
        return replace(hook, prompt=typed(hook.prompt), context_lost=hook.context_lost or name == "PostCompact")
    call = event_of(hook, Kind.CALL, string(payload.get("tool_use_id")))
    call = calls.asked(call, string(payload.get("tool_name")), payload.get("tool_input"))
    response = payload.get("tool_response")
    return replace(hook, call=finish(call, read_result(mapping(response).get("content", response))))
