"""Cursor. Its hooks, as documented, are the session's record; one that comes twice is one event.

Its transcripts have words and calls, with no times, ids, results or folder, so they serve only for history. Their
events are dated by the file, and known by their session and place in it. Their uids say that they came from there.
"""

import re
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

from observer.agents import calls, edits
from observer.agents.agent import Agent, Environ, event_of
from observer.agents.prompts import as_typed, between_tags
from observer.agents.reader import Reader
from observer.agents.values import embedded, first, integer, mapping, mappings, prose, string, strings
from observer.agents.wiring import TIMEOUT_SECONDS, Entry, Site
from observer.records.codec import Json, digest
from observer.records.events import Action, Event, Kind, Outcome
from observer.records.hooks import HookEvent, Moment

UID_MARK = "t"
_TICK = 1e-5  # seconds; keeps the events in order
_SPOOLED_AS = "observer_spooled"  # the name of its file in the spool, which may be read twice
_WORDS = {"beforeSubmitPrompt": Kind.PROMPT, "afterAgentThought": Kind.THOUGHT, "afterAgentResponse": Kind.MESSAGE}


class CursorReader(Reader):
    agent = "cursor"

    @staticmethod
    def recognises(record: Json) -> bool:
        return record.keys() == {"role", "message"} and "<user_query>" in prose(_blocks(record))

    @staticmethod
    def sidecar(path: Path) -> dict[str, str]:
        parents = path.absolute().parents
        folder = next((each for each in parents[:3] if each.name == "agent-transcripts"), None)
        cwd = _folder_named(folder.parent.name, Path("/")) if folder else ""
        name = path.name.partition(".")[0]
        return {"cwd": cwd, "id": name, "parent": parents[1].name if parents[0].name == "subagents" else ""}

    def read(self, record: Json) -> None:
        state, marks = self.state, self.state.marks
        state.cwd, state.session = marks["cwd"], marks["parent"] or marks["id"]
        state.subagent = marks["parent"] and marks["id"]
        marks["line"] = str(int(marks.get("line", "0")) + 1)
        key = f"{marks['id']}:{marks['line']}"
        if record.get("type") == "turn_ended":
            self.end_turn(key)
        elif record.get("role") == "user":
            self.prompt(key, between_tags(prose(_blocks(record)), "user_query"))
        elif record.get("role") == "assistant":
            self.say(Kind.MESSAGE, key, prose(_blocks(record)).replace("[REDACTED]", ""))
            for index, block in enumerate(_blocks(record)):
                if block.get("type") == "tool_use":
                    call_id, tool = f"{key}:{index}", string(block.get("name"))
                    self.record_request(call_id, tool, block.get("input"))
                    self.emit(calls.asked(self.event(Kind.CALL, call_id), tool, block.get("input")))

    def event(self, kind: Kind, key: str, text: str = "") -> Event:
        self.state.at += _TICK
        event = super().event(kind, key, text)
        return replace(event, uid=UID_MARK + event.uid[1:])


class Cursor(Agent):
    name = CursorReader.agent
    label = "Cursor"
    folder_at = ("", ".cursor")
    program = "cursor-agent"
    reader = CursorReader
    transcript_name = r"agent-transcripts/.+\.jsonl"
    resume_command = "cursor-agent --resume"
    start_command = "cursor-agent"
    hooks: ClassVar = {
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

    def history_roots(self, environ: Environ) -> list[Path]:
        return list(self.folder(environ).glob("projects/*/agent-transcripts"))

    def entries(self, site: Site) -> list[Entry]:
        hooks = {event: {"command": site.hook(event), "timeout": TIMEOUT_SECONDS} for event in self.hooks}
        command = site.markdown_command(site.skill_body)
        return [*site.plain_hooks("hooks.json", hooks), site.mcp_server("mcp.json"), command]

    def _hook(self, name: str, moment: Moment, payload: Json) -> HookEvent:
        hook = HookEvent(
            agent=self.name,
            name=name,
            moment=moment,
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
        if name == "afterFileEdit":  # it has no id, and an agent may well make an edit, take it back and make it again
            event = event_of(hook, Kind.CALL, string(payload.get(_SPOOLED_AS)))
            return replace(hook, events=(calls.answered(calls.asked(event, "Edit", payload), ""),))
        if moment is Moment.TOOL:
            call = self._call(hook, payload)
            # afterFileEdit reports the same change, and says more exactly what it was.
            reported = call.action is Action.EDIT and call.outcome is Outcome.OK and call.tool != "Delete"
            return replace(hook, call=call, events=() if reported else (call,))
        return hook

    def _call(self, hook: HookEvent, payload: Json) -> Event:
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

    def _answer(self, hook: HookEvent, context: str, notice: str) -> Json:
        return {"continue": hook.moment is Moment.PROMPT, "additional_context": context}


def _workspace(payload: Json) -> str:
    """A user's hooks run in Cursor's own folder. Of several open folders, the one that the event touches counts."""
    roots = [re.sub(r"^/(?=[A-Za-z]:)", "", root) for root in strings(payload.get("workspace_roots"))]
    arguments = embedded(payload.get("tool_input"))
    touched = first(payload, "file_path") or first(arguments, "file_path", "path", "cwd", "working_directory")
    touched = (touched or string(payload.get("cwd"))).replace("\\", "/")
    around = (root for root in roots if f"{touched}/".startswith(f"{root.rstrip('/')}/"))
    return max(around, key=len, default=next(iter(roots), ""))


def _blocks(record: Json) -> list[Json]:
    return mappings(mapping(record.get("message")).get("content"))


def _folder_named(slug: str, below: Path) -> str:
    """Cursor names a project by its path with dashes for all punctuation. Empty unless just one folder fits."""
    try:
        names = {child: re.sub(r"[^A-Za-z0-9]+", "-", child.name).strip("-") for child in below.iterdir()}
        found = {
            str(child) if slug == name else _folder_named(slug.removeprefix(f"{name}-"), child)
            for child, name in names.items()
            if name and f"{slug}-".startswith(f"{name}-") and child.is_dir()
        } - {""}
    except OSError:
        return ""
    return found.pop() if len(found) == 1 else ""
