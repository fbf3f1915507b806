"""What observer's OpenCode plugin sends and gets. OpenCode has no hook protocol, so this one is observer's own."""

from dataclasses import replace

from observer.agents.hooks import answer, event_of, read_common
from observer.agents.opencode.transcript import OpenCodeReader, ask, finish
from observer.agents.values import mapping, string
from observer.records.codec import Json
from observer.records.events import Kind
from observer.records.hooks import HookEvent, Moment

EVENTS = {
    "session.start": Moment.SESSION_START,
    "chat.message": Moment.PROMPT,
    "tool.execute.after": Moment.TOOL,
    "session.idle": Moment.TURN_END,
}
_IN_SUBAGENT = {Moment.SESSION_START: Moment.SUBAGENT_START, Moment.PROMPT: Moment.OTHER}


def read_hook(name: str, payload: Json) -> HookEvent | None:
    if name not in EVENTS:
        return None
    moment, parent = EVENTS[name], string(payload.get("parent_id"))
    hook = read_common(OpenCodeReader.agent, name, _IN_SUBAGENT.get(moment, moment) if parent else moment, payload)
    if parent:
        hook = replace(hook, session=parent, subagent=hook.session)
    if moment is not Moment.TOOL:
        return hook
    event = event_of(hook, Kind.CALL, string(payload.get("call_id")))
    call = ask(event, string(payload.get("tool")), mapping(payload.get("args")))
    return replace(
        hook, call=finish(call, string(payload.get("output")), mapping(payload.get("metadata")), failed=False)
    )


def answer_hook(hook: HookEvent, context: str, notice: str) -> str:
    return answer(context=context, notice=notice)
