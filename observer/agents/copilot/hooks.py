"""Copilot CLI's hook payloads. They carry no call id, and an answer has no line for the user."""

from dataclasses import replace

from observer.agents import calls
from observer.agents.copilot.transcript import CopilotReader, finish
from observer.agents.hooks import answer, event_of, read_common
from observer.agents.values import mapping, string
from observer.records.codec import Json
from observer.records.events import Kind
from observer.records.hooks import HookEvent, Moment

EVENTS = {
    "sessionStart": Moment.SESSION_START,
    "userPromptSubmitted": Moment.PROMPT,
    "postToolUse": Moment.TOOL,
    "postToolUseFailure": Moment.TOOL,
    "agentStop": Moment.TURN_END,
    "sessionEnd": Moment.SESSION_END,
}


def read_hook(name: str, payload: Json) -> HookEvent | None:
    if name not in EVENTS:
        return None
    hook = read_common(CopilotReader.agent, name, EVENTS[name], payload, notifies=False)
    if hook.moment is not Moment.TOOL:
        return hook
    call = calls.asked(event_of(hook, Kind.CALL, ""), string(payload.get("toolName")), payload.get("toolArgs"))
    result = mapping(payload.get("toolResult"))
    output = string(payload.get("error")) or string(result.get("textResultForLlm"))
    failed = name == "postToolUseFailure" or result.get("resultType") not in (None, "success")
    return replace(hook, call=finish(call, output, failed=failed))


def answer_hook(hook: HookEvent, context: str, notice: str) -> str:
    return answer(additionalContext=context)
