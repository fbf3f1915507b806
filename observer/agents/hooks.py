"""The parts of the hook protocol that several agents share. An answer only ever adds context."""

import json
import time

from observer.agents.reader import uid
from observer.agents.values import first, string
from observer.records.codec import Json, digest
from observer.records.events import Event, Kind
from observer.records.hooks import HookEvent, Moment

_INJECTING = (Moment.SESSION_START, Moment.SUBAGENT_START, Moment.PROMPT, Moment.TOOL)
_NOTIFYING = (Moment.SESSION_START, Moment.PROMPT, Moment.TOOL)


def read_common(agent: str, name: str, moment: Moment, payload: Json, *, notifies: bool = True) -> HookEvent:
    return HookEvent(
        agent=agent,
        name=name,
        moment=moment,
        session=first(payload, "session_id", "sessionId"),
        cwd=string(payload.get("cwd")),
        subagent=string(payload.get("agent_id")),
        transcript=first(payload, "agent_transcript_path", "transcript_path", "transcriptPath"),
        can_inject=moment in _INJECTING,
        context_lost=moment is Moment.SESSION_START and payload.get("source") in ("compact", "clear"),
        resumed=moment is Moment.SESSION_START and payload.get("source") in ("resume", "fork"),
        can_notify=notifies and moment in _NOTIFYING,
        planning=payload.get("permission_mode") == "plan",
        prompt=string(payload.get("prompt")) if moment is Moment.PROMPT else "",
    )


def event_of(hook: HookEvent, kind: Kind, key: str, text: str = "") -> Event:
    """An event that is happening now. Without the agent's id for it (`key`), it is like no other."""
    now = time.time()
    return Event(
        uid=uid(hook.agent, kind, key or digest(hook.session, now, text)),
        agent=hook.agent,
        session=hook.session,
        at=now,
        kind=kind,
        text=text,
        cwd=hook.cwd,
        subagent=hook.subagent,
    )


def answer_nested(hook: HookEvent, context: str, notice: str) -> str:
    nested = {"hookEventName": hook.name, "additionalContext": context} if context else None
    return answer(hookSpecificOutput=nested, systemMessage=notice)


def answer(**fields: object) -> str:
    """The fields that hold something, as JSON; nothing at all if none does."""
    present = {name: value for name, value in fields.items() if value}
    return json.dumps(present, ensure_ascii=False) if present else ""
