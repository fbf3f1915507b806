"""GitHub Copilot CLI. Subagents write into the same event log, and a failed command is reported as a success."""

import re
from dataclasses import replace
from typing import ClassVar

from observer.agents import calls, edits
from observer.agents.agent import Agent, event_of
from observer.agents.reader import Reader
from observer.agents.values import first, integer, mapping, string
from observer.agents.wiring import TIMEOUT_SECONDS, Entry, Site
from observer.records.codec import Json
from observer.records.events import Action, Event, Kind
from observer.records.hooks import HookEvent, Moment

_TRAILER = re.compile(r"<(?:shellId: \S+ completed|exited) with exit code (-?\d{1,10})>")
_RUNNING = re.compile(r"<command (?:with \w+: \S+ is still running|started in (?:detached )?background)")
_HOOK_TEXT = re.compile(r'\n\nTool "[^"\n]*" \w+\. Additional guidance from ')
_USER_WORDS = re.compile(r"feedback: ", re.IGNORECASE)
_ANSWERED = "User responded: "
_UNATTENDED = f"{_ANSWERED}The user is not available"
_DENIALS = ("Permission denied and could not request", "Permission to run this tool was denied", "Denied by preToolUse")
_ENDINGS = ("abort", "session.shutdown", "session.error", "subagent.completed", "subagent.failed")


class CopilotReader(Reader):
    agent = "copilot"

    @staticmethod
    def recognises(record: Json) -> bool:
        return record.get("type") == "session.start" and "sessionId" in mapping(record.get("data"))

    def read(self, record: Json) -> None:
        kind, key, data = record.get("type"), string(record.get("id")), mapping(record.get("data"))
        state = self.state
        state.subagent = first(record, "agentId") or first(data, "parentToolCallId")
        self.set_time(record.get("timestamp"))
        if kind in ("session.start", "session.resume", "session.context_changed"):
            context = mapping(data.get("context")) or data
            state.session = first(data, "sessionId") or state.session
            state.cwd = first(context, "cwd") or state.cwd
            state.branch = first(context, "branch")
        elif kind == "user.message" and (state.subagent or data.get("source") in (None, "", "user")):
            self.prompt(key, string(data.get("content")))
        elif kind == "assistant.message":
            self.say(Kind.THOUGHT, key, string(data.get("reasoningText")))
            self.say(Kind.MESSAGE, key, string(data.get("content")))
            if not state.subagent:
                state.marks["answered"] = "" if data.get("toolRequests") else "yes"
        elif kind == "session.task_complete":
            self.say(Kind.MESSAGE, key, string(data.get("summary")))
            state.marks["answered"] = "yes"
        elif kind in ("tool.execution_start", "tool.user_requested"):
            call_id = string(data.get("toolCallId"))
            call = calls.asked(self.event(Kind.CALL, call_id), string(data.get("toolName")), data.get("arguments"))
            self.record_request(call_id, call.tool, data.get("arguments"))
            self.hold(call_id, call)
        elif kind == "tool.execution_complete":
            self._result(data)
        # Copilot's own "turn" is one request to the model.
        elif kind in _ENDINGS or (kind == "assistant.turn_end" and not state.subagent and state.marks.get("answered")):
            self.end_turn(key)

    def _result(self, data: Json) -> None:
        call = self.take(string(data.get("toolCallId")))
        if call is None:
            return
        result, error = mapping(data.get("result")), mapping(data.get("error"))
        if call.action is Action.EDIT and len(call.files) == 1 and not any(edit.whole_file for edit in call.edits):
            call = calls.with_edits(call, edits.from_diff(call.files[0], string(result.get("detailedContent"))))
        output = first(error, "message") or string(result.get("content"))
        exit_code = integer(mapping(data.get("shellExecution")).get("exitCode"))
        self.emit(call := finish(call, output, failed=data.get("success") is False, exit_code=exit_code))
        if output.startswith(_ANSWERED) and not output.startswith(_UNATTENDED):
            self.record_answers(call, [call.text.removeprefix(_ANSWERED)])


class Copilot(Agent):
    name = CopilotReader.agent
    label = "Copilot CLI"
    folder_at = ("COPILOT_HOME", ".copilot")
    program = "copilot"
    reader = CopilotReader
    transcripts_in = ("session-state",)
    transcript_name = r"events\.jsonl|session-state/[^/]+\.jsonl"
    resume_command = "copilot --resume"
    start_command = "copilot --interactive"
    hooks: ClassVar = {
        "sessionStart": Moment.SESSION_START,
        "userPromptSubmitted": Moment.PROMPT,
        "postToolUse": Moment.TOOL,
        "postToolUseFailure": Moment.TOOL,
        "agentStop": Moment.TURN_END,
        "sessionEnd": Moment.SESSION_END,
    }

    def entries(self, site: Site) -> list[Entry]:
        """It has no user-wide setting that permits a tool."""
        hooks = {on: {"type": "command", "bash": site.hook(on), "timeoutSec": TIMEOUT_SECONDS} for on in self.hooks}
        server = site.mcp_server("mcp-config.json", type="local", tools=["*"])
        return [*site.plain_hooks("hooks/observer.json", hooks), server, site.skill_file()]

    def _hook(self, name: str, moment: Moment, payload: Json) -> HookEvent:
        return replace(super()._hook(name, moment, payload), can_notify=False)

    def _call(self, hook: HookEvent, payload: Json) -> Event:
        call = calls.asked(event_of(hook, Kind.CALL), string(payload.get("toolName")), payload.get("toolArgs"))
        result = mapping(payload.get("toolResult"))
        output = string(payload.get("error")) or string(result.get("textResultForLlm"))
        failed = hook.name == "postToolUseFailure" or result.get("resultType") not in (None, "success")
        return finish(call, output, failed=failed)

    def _answer(self, hook: HookEvent, context: str, notice: str) -> Json:
        return {"additionalContext": context}


def finish(call: Event, output: str, *, failed: bool, exit_code: int | None = None) -> Event:
    output = _HOOK_TEXT.split(output, maxsplit=1)[0]
    if failed and output.startswith("The user rejected"):
        words = "".join(_USER_WORDS.split(output, maxsplit=1)[1:])
        return calls.rejected(call, "" if call.action in calls.REMOTE else words)
    if failed and output.startswith(_DENIALS):
        return calls.cancelled(call)
    if call.action is Action.SHELL:
        rest, _, last = output.rstrip().rpartition("\n")
        if trailer := _TRAILER.fullmatch(last):
            output, exit_code = rest, int(trailer[1])
        elif _RUNNING.match(last):
            return calls.started(call, rest)
    return calls.answered(call, output, failed=failed, exit_code=exit_code)
