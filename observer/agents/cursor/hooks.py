"""Cursor's hook payloads, as documented. They are also the session's record; one that comes twice is one event.

Edits are the exception. They have no id, and an agent may well make one, take it back and make it again.
"""

import re
from dataclasses import replace

from observer.agents import calls, edits
from observer.agents.hooks import answer, event_of
from observer.agents.prompts import as_typed
from observer.agents.values import embedded, first, integer, string, strings
from observer.records.codec import Json, digest
from observer.records.events import Action, Event, Kind, Outcome
from observer.records.hooks import HookEvent, Moment

NAME = "cursor"
EVENTS = {
    "sessionStart": Moment.SESSION_START,
    "beforeSubmitPrompt": Moment.PROMPT,
    "postToolUse": Moment.TOOL,
    "postToolUseFailure": Moment.TOOL,
    "afterFileEdit": Moment.OTHER,
    "afterAgentThought": Moment.OTHER,
    "afterAgentResponse": Moment.OTHER,
    "preCompact": Moment.OTHER,
    "stop": Moment.TURN_END,
    "sessionEnd": Moment.SESSION_END,
}
_SPOOLED_AS = "observer_spooled"  # the name of its file in the spool, which may be read twice
_WORDS = {"beforeSubmitPrompt": Kind.PROMPT, "afterAgentThought": Kind.THOUGHT, "afterAgentResponse": Kind.MESSAGE}


def read_hook(name: str, payload: Json) -> HookEvent | None:
    if name not in EVENTS:
        return None
    hook = HookEvent(
        agent=NAME,
        name=name,
        moment=EVENTS[name],
        session=first(payload, "conversation_id", "session_id"),
        cwd=_workspace(payload),
        can_inject=name in ("sessionStart", "postToolUse"),
        context_lost=name == "preCompact",
        prompt=string(payload.get("prompt")),
    )
    said = [payload.get(field) for field in ("prompt", "text", "loop_count")]
    key = digest(hook.session, payload["generation_id"], *said) if payload.get("generation_id") else ""
    if name in _WORDS and (text := first(payload, "prompt", "text").strip()):
        text = as_typed(text) if _WORDS[name] is Kind.PROMPT else text
        return replace(hook, events=(event_of(hook, _WORDS[name], key, text),) if text else ())
    if name == "stop":
        return replace(hook, events=(event_of(hook, Kind.TURN_END, key),))
    if name == "afterFileEdit":
        event = event_of(hook, Kind.CALL, string(payload.get(_SPOOLED_AS)))
        return replace(hook, events=(calls.answered(calls.asked(event, "Edit", payload), ""),))
    if hook.moment is Moment.TOOL:
        call = _call(hook, payload)
        # afterFileEdit reports the same change, and says more exactly what it was.
        reported = call.action is Action.EDIT and call.outcome is Outcome.OK and call.tool != "Delete"
        return replace(hook, call=call, events=() if reported else (call,))
    return hook


def answer_hook(hook: HookEvent, context: str, notice: str) -> str:
    return answer(**{"continue": hook.moment is Moment.PROMPT, "additional_context": context})


def _workspace(payload: Json) -> str:
    """A user's hooks run in Cursor's own folder. Of several open folders, the one that the event touches counts."""
    roots = [re.sub(r"^/(?=[A-Za-z]:)", "", root) for root in strings(payload.get("workspace_roots"))]
    arguments = embedded(payload.get("tool_input"))
    touched = first(payload, "file_path") or first(arguments, "file_path", "path", "cwd", "working_directory")
    touched = (touched or string(payload.get("cwd"))).replace("\\", "/")
    around = (root for root in roots if f"{touched}/".startswith(f"{root.rstrip('/')}/"))
    return max(around, key=len, default=next(iter(roots), ""))


def _call(hook: HookEvent, payload: Json) -> Event:
    event = event_of(hook, Kind.CALL, string(payload.get("tool_use_id")))
    tool, arguments = string(payload.get("tool_name")), embedded(payload.get("tool_input"))
    call = calls.asked(event, tool, arguments)
    call = calls.run_in(call, first(arguments, "cwd", "working_directory"))
    if tool == "Delete":
        call = calls.with_edits(call, [edits.deleted(path) for path in call.files])
    if payload.get("is_interrupt") is True or payload.get("failure_type") == "permission_denied":
        return calls.rejected(call)
    if hook.name == "postToolUseFailure":
        return calls.answered(call, string(payload.get("error_message")), failed=True)
    result = embedded(payload.get("tool_output"))
    streams = [result[name] for name in ("output", "stdout", "stderr") if isinstance(result.get(name), str)]
    output = "\n".join(filter(None, streams)) if streams else string(payload.get("tool_output"))
    return calls.answered(call, output, exit_code=integer(result.get("exitCode")))
