"""Gemini CLI's hook payloads. They carry no call id."""

from dataclasses import replace

from observer.agents import calls
from observer.agents.gemini.results import finish
from observer.agents.gemini.transcript import GeminiReader, typed
from observer.agents.hooks import event_of, read_common
from observer.agents.values import first, mapping, prose, string
from observer.records.codec import Json
from observer.records.events import Kind
from observer.records.hooks import HookEvent, Moment

EVENTS = {
    "SessionStart": Moment.SESSION_START,
    "BeforeAgent": Moment.PROMPT,
    "AfterTool": Moment.TOOL,
    "AfterAgent": Moment.TURN_END,
    "SessionEnd": Moment.SESSION_END,
}


def read_hook(name: str, payload: Json) -> HookEvent | None:
    if name not in EVENTS:
        return None
    hook = read_common(GeminiReader.agent, name, EVENTS[name], payload)
    if hook.moment is not Moment.TOOL:
        return replace(hook, prompt=typed(hook.prompt))
    call = calls.asked(event_of(hook, Kind.CALL, ""), string(payload.get("tool_name")), payload.get("tool_input"))
    response = mapping(payload.get("tool_response"))
    error = response.get("error")
    output = first(mapping(error), "message") or prose(response.get("llmContent"))
    # Gemini discards what a hook adds to a call that ended in an error.
    return replace(
        hook, call=finish(call, output, response.get("returnDisplay"), failed=bool(error)), can_inject=not error
    )
