"""Claude Code, from version 2.0 on. Only what the user typed becomes a prompt."""

import re
from dataclasses import replace
from html import unescape
from typing import Any, ClassVar

from observer.agents import calls, edits
from observer.agents.agent import Agent, event_of
from observer.agents.prompts import between_tags, without_tag
from observer.agents.reader import Reader
from observer.agents.values import integer, mapping, mappings, prose, string, strings
from observer.agents.wiring import PERMITTED_TOOLS, SERVER, Entry, Part, Site
from observer.records.codec import Json
from observer.records.events import Action, Edit, Event, Kind
from observer.records.hooks import HookEvent, Moment

_INTERRUPTED = "[Request interrupted"
_NOT_TYPED = (
    "<local-command-",
    "<task-notification",
    "<bash-",
    "<teammate-message",
    "<user-prompt-submit-hook",
    "Caveat:",
    "Stop hook feedback:",
    "Operation stopped by hook:",
    "<<autonomous-loop",
    "This session is being continued",
    _INTERRUPTED,
)
_EDITOR_NOTE = re.compile(r"\A(?:\s*<(ide_\w+)>.*?</\1>)+", re.DOTALL)
_USERS_COMMAND = "!"  # in place of a call id: its output follows in the next record
_BOOKKEEPING = ("summary", "file-history-snapshot", "queue-operation")
_EXIT = re.compile(r"(?:Error: )?Exit code (-?\d{1,10})\n?")
_REJECTIONS = (
    "The user doesn't want to",
    "[Request interrupted by user",
    "User rejected tool use",
)
_USER_WORDS = re.compile(
    r"(?:The user doesn't want to|Permission for this tool use was denied\.)[^\n]{0,300}?"
    r"(?:[Tt]he user said:|The user provided the following reason for the rejection:|(?=The user declined it))\s*"
)
_AFTER_WORDS = re.compile(r"\n\nNote: The user's next message|\AThe user (?:declined it|wants to clarify these)")
_NEVER_RAN = re.compile(
    r"(?:Error: )?(?:Sibling tool call errored|Cancelled: parallel tool call|Streaming fallback"
    r"|Permission (?:for this (?:tool use|action)|to use )|Claude requested permissions? to|PreToolUse:\S+ hook "
    r"|Hook PreToolUse:|This command requires approval)"
)


class ClaudeCodeReader(Reader):
    agent = "claude-code"

    @staticmethod
    def recognises(record: Json) -> bool:
        kind = record.get("type")
        return kind in _BOOKKEEPING or ("sessionId" in record and isinstance(kind, str))

    def read(self, record: Json) -> None:
        kind = record.get("type")
        if kind not in ("assistant", "user", "system", "attachment"):
            return
        state = self.state
        if (session := string(record.get("sessionId")) or state.session) != state.session:
            self.abandon_calls()
            state.session = session
        state.cwd = string(record.get("cwd")) or state.cwd
        state.branch = string(record.get("gitBranch"))
        state.subagent = (string(record.get("agentId")) or "sidechain") if record.get("isSidechain") is True else ""
        self.set_time(record.get("timestamp"))
        key = string(record.get("uuid"))
        if key and not state.subagent and "parentUuid" in record:
            self._follow_branch(key, record)
        if kind == "assistant":
            self._assistant(key, mapping(record.get("message")))
        elif kind == "user":
            self._user(key, record)
        elif kind == "attachment":
            self._attachment(key, mapping(record.get("attachment")))
        elif record.get("subtype") in ("turn_duration", "stop_hook_summary"):
            self.end_turn(key)

    def _follow_branch(self, key: str, record: Json) -> None:
        """Records form a tree. A prompt that hangs where an earlier one did replaces it, and all that followed it."""
        marks, parent = self.state.marks, string(record.get("parentUuid"))
        # Notes for the model may lie between a prompt and the place where its branch begins.
        fork = marks.get("fork", parent) if parent == marks.get("leaf") else parent
        marks["leaf"], marks["fork"] = key, fork
        blocks = _blocks(mapping(record.get("message")).get("content"))
        is_compaction = record.get("subtype") == "compact_boundary" or record.get("isCompactSummary")
        if record["type"] == "assistant" or is_compaction or any(each.get("type") == "tool_result" for each in blocks):
            marks["fork"] = key
        elif record["type"] == "user" and not record.get("isMeta"):
            marks["fork"] = key
            if self.turn_named(f"is {key}") is not None:  # history is sometimes stated again
                return
            text = prose(blocks)
            if _from_human(record) and (typed(text) or text.startswith(("<command-", "<bash-input"))):
                earlier = self.turn_named(parent)
                self.rewind(self.turn_named(fork) if earlier is None else earlier, self.state.at)
            self.begin_turn(f"is {key}", parent, fork)

    def _assistant(self, key: str, message: Json) -> None:
        if message.get("model") == "<synthetic>":  # an API error or a filler, not the model's words
            self.end_turn(key)
            return
        blocks = _blocks(message.get("content"))
        for index, block in enumerate(blocks):
            kind = block.get("type")
            if kind == "tool_use":
                call_id = string(block.get("id"))
                call = calls.asked(self.event(Kind.CALL, call_id), string(block.get("name")), block.get("input"))
                self.record_request(call_id, call.tool, block.get("input"))
                self.hold(call_id, call)
            elif kind == "text":
                self.say(Kind.MESSAGE, key and f"{key}:{index}", string(block.get("text")))
            elif kind == "thinking":
                self.say(Kind.THOUGHT, key and f"{key}:{index}", string(block.get("thinking")))
        # Each block of a reply is a record of its own, and all of them carry the stop reason.
        if message.get("stop_reason") == "end_turn" and blocks and blocks[-1].get("type") == "text":
            self.end_turn(key)

    def _user(self, key: str, record: Json) -> None:
        blocks = _blocks(mapping(record.get("message")).get("content"))
        results = [block for block in blocks if block.get("type") == "tool_result"]
        detail = mapping(record.get("toolUseResult")) if len(results) == 1 else {}
        for result in results:
            self._result(result, detail, string(record.get("toolDenialKind")))
        if results or record.get("isMeta") or record.get("isCompactSummary") or not _from_human(record):
            return
        text = prose(blocks)
        if text.startswith(_INTERRUPTED):
            self.end_turn(key)
        elif text.startswith("<bash-"):
            self._users_command(key, text)
        elif words := typed(text):
            self.prompt(key, words)

    def _result(self, result: Json, detail: Json, denial: str) -> None:
        call_id = string(result.get("tool_use_id"))
        if (call := self.take(call_id)) is None:
            return
        if not call.input:  # the plan was in a file, so only its approval states it
            self.record_request(call_id, call.tool, {"plan": detail.get("plan")})
        call = finish(
            call, prose(result.get("content")), detail, is_error=result.get("is_error") is True, denial=denial
        )
        self.emit(call)
        notes = [mapping(note).get("notes") for note in mapping(detail.get("annotations")).values()]
        self.record_answers(call, strings([*mapping(detail.get("answers")).values(), *notes]))

    def _users_command(self, key: str, text: str) -> None:
        if text.startswith("<bash-input>"):
            self.abandon_calls()
            self.hold(_USERS_COMMAND, self.users_command(key, between_tags(text, "bash-input")))
        if ("<bash-stdout>" in text or "<bash-stderr>" in text) and (call := self.take(_USERS_COMMAND)):
            streams = (between_tags(text, name) for name in ("bash-stdout", "bash-stderr"))
            self.emit(calls.answered(call, unescape("\n".join(filter(None, streams)))))

    def _attachment(self, key: str, attachment: Json) -> None:
        queued = attachment.get("type") == "queued_command" and attachment.get("commandMode") in (None, "prompt")
        if queued and not attachment.get("isMeta") and _from_human(attachment):
            self.prompt(key, typed(prose(attachment.get("prompt"))))


class ClaudeCode(Agent):
    name = ClaudeCodeReader.agent
    label = "Claude Code"
    folder_at = ("CLAUDE_CONFIG_DIR", ".claude")
    program = "claude"
    reader = ClaudeCodeReader
    transcripts_in = ("projects",)
    transcript_name = r"(?!journal\.)[^/]+\.jsonl"  # a workflow's journal only lists its subagents
    resume_command = "claude --resume"
    start_command = "claude"
    hooks: ClassVar = {
        "SessionStart": Moment.SESSION_START,
        "SubagentStart": Moment.SUBAGENT_START,
        "UserPromptSubmit": Moment.PROMPT,
        "PostToolUse": Moment.TOOL,
        "PostToolUseFailure": Moment.TOOL,
        "SubagentStop": Moment.TURN_END,
        "Stop": Moment.TURN_END,
        "SessionEnd": Moment.SESSION_END,
    }

    def entries(self, site: Site) -> list[Entry]:
        """The plugin brings all but the permissions."""
        server = f"plugin_observer_{SERVER}" if site.has_plugin else SERVER
        permissions = [
            site.entry(Part.PERMISSIONS, "settings.json", ("permissions", "allow"), name, in_list=True, permits=True)
            for name in (f"mcp__{server}__{tool}" for tool in PERMITTED_TOOLS)
        ]
        if site.has_plugin:
            return permissions
        state = (site.folder if site.environ.get("CLAUDE_CONFIG_DIR") else site.folder.parent) / ".claude.json"
        hooks = site.grouped_hooks("settings.json", self.hooks)
        return [*hooks, site.mcp_server(state, type="stdio"), site.skill_file(), *permissions]

    def _hook(self, name: str, moment: Moment, payload: Json) -> HookEvent:
        # Cursor runs Claude Code's hooks as well as its own. Its copies are no session of Claude Code's.
        hook = super()._hook(name, moment, {} if "cursor_version" in payload else payload)
        return replace(hook, prompt=typed(hook.prompt))

    def _call(self, hook: HookEvent, payload: Json) -> Event:
        event = event_of(hook, Kind.CALL, string(payload.get("tool_use_id")))
        call = calls.asked(event, string(payload.get("tool_name")), payload.get("tool_input"))
        if payload.get("is_interrupt") is True:
            return calls.rejected(call)
        response = payload.get("tool_response")
        output = string(payload.get("error")) or prose(response)
        return finish(call, output, mapping(response), is_error=hook.name == "PostToolUseFailure")


def typed(text: str) -> str:
    """The part of a user message that the user typed. A slash command counts only if it has arguments."""
    text = _EDITOR_NOTE.sub("", without_tag(text, "system-reminder")).strip()
    if text.startswith(("<command-name>", "<command-message>")):
        arguments = between_tags(text, "command-args")
        return arguments and f"{between_tags(text, 'command-name')} {arguments}"
    return "" if text.startswith(_NOT_TYPED) else text


def _from_human(record: Json) -> bool:
    return mapping(record.get("origin")).get("kind") in (None, "human")


def _blocks(content: Any) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else mappings(content)


def finish(call: Event, output: str, detail: Json, *, is_error: bool, denial: str = "") -> Event:
    """`output` is what the model was shown, and `detail` the tool's structured result.

    `denial` is who kept the call from running, which newer releases state.
    """
    output = without_tag(output, "system-reminder")
    if is_error:
        output = output.removeprefix("<tool_use_error>").removesuffix("</tool_use_error>")
        is_remote = call.tool.startswith("mcp__") or call.action is Action.FETCH  # a server may have worded the error
        if denial not in ("", "user-rejected", "interrupted"):
            return calls.cancelled(call)
        if (said := _USER_WORDS.match(output)) and (denial or not is_remote):
            return calls.rejected(call, _AFTER_WORDS.split(output[said.end() :])[0])
        if output.startswith(_REJECTIONS):
            return calls.rejected(call)
        if denial or _NEVER_RAN.match(output):
            return calls.cancelled(call)
        if exited := _EXIT.match(output):
            output = output[exited.end() :]
            if output.startswith(_REJECTIONS):
                return calls.rejected(call)
        return calls.answered(call, output, failed=True, exit_code=int(exited[1]) if exited else None)
    if call.action is Action.SHELL and output == f"({call.tool} completed with no output)":
        output = ""
    elif call.action is Action.SHELL and (not output or output.startswith("<persisted-output>")):
        output = "\n".join(filter(None, (string(detail.get("stdout")), string(detail.get("stderr"))))) or output
    elif call.action is Action.DELEGATE:
        output = prose(detail.get("content")) or output
    elif call.action is Action.EDIT and call.files:
        # The confirmation only quotes the file again.
        call, output = calls.with_edits(call, _edits(call.files[0], detail)), ""
    elif call.action is Action.READ:
        output = output or string(mapping(detail.get("file")).get("content"))
    if call.action is Action.SHELL and detail.get("backgroundTaskId"):
        return calls.started(call, output)
    return calls.answered(call, output, exited_ok=True)


def _edits(path: str, detail: Json) -> list[Edit]:
    # The patch shows tabs as spaces, so it is the last resort.
    if original := string(detail.get("originalFile")):
        if isinstance(detail.get("content"), str):
            return edits.between(path, original, detail["content"], 1)
        old, new = string(detail.get("oldString")), string(detail.get("newString"))
        if exact := edits.replaced(path, original, old, new, everywhere=detail.get("replaceAll") is True):
            return exact
    return [
        edit
        for hunk in mappings(detail.get("structuredPatch"))
        for edit in edits.from_hunk(path, strings(hunk.get("lines")), integer(hunk.get("newStart")))
    ]
