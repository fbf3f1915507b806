"""Claude Code's transcripts, from version 2.0 on. Only what the user typed becomes a prompt."""

import re
from typing import Any

from observer.agents import calls
from observer.agents.claude_code.results import finish
from observer.agents.reader import Reader
from observer.agents.values import mapping, mappings, prose, string, without_tag
from observer.records.codec import Json
from observer.records.events import Kind

_INTERRUPTED = "[Request interrupted"
_NOT_TYPED = (
    "<local-command-",
    "<task-notification",
    "<bash-",
    "<teammate-message",
    "<user-prompt-submit-hook",
    "Caveat:",
    "Stop hook feedback:",
    "This session is being continued",
    _INTERRUPTED,
)
_EDITOR_NOTE = re.compile(r"\A(?:\s*<(ide_\w+)>.*?</\1>)+", re.DOTALL)
_BOOKKEEPING = ("summary", "file-history-snapshot", "queue-operation")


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
        if kind == "assistant":
            self._assistant(key, mapping(record.get("message")))
        elif kind == "user":
            self._user(key, record)
        elif kind == "attachment":
            self._attachment(key, mapping(record.get("attachment")))
        elif record.get("subtype") in ("turn_duration", "stop_hook_summary"):
            self.end_turn(key)

    def _assistant(self, key: str, message: Json) -> None:
        if message.get("model") == "<synthetic>":  # an API error or a filler, not the model's words
            self.end_turn(key)
            return
        blocks = _blocks(message.get("content"))
        for index, block in enumerate(blocks):
            kind = block.get("type")
            if kind == "tool_use":
                call_id = string(block.get("id"))
                call = self.event(Kind.CALL, call_id)
                self.hold(call_id, calls.asked(call, string(block.get("name")), block.get("input")))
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
            if call := self.take(string(result.get("tool_use_id"))):
                self.emit(finish(call, prose(result.get("content")), detail, is_error=result.get("is_error") is True))
        if results or record.get("isMeta") or record.get("isCompactSummary") or not _from_human(record):
            return
        text = prose(blocks)
        if text.startswith(_INTERRUPTED):
            self.end_turn(key)
        elif words := typed(text):
            self.prompt(key, words)

    def _attachment(self, key: str, attachment: Json) -> None:
        queued = attachment.get("type") == "queued_command" and attachment.get("commandMode") in (None, "prompt")
        if queued and not attachment.get("isMeta") and _from_human(attachment):
            self.prompt(key, typed(prose(attachment.get("prompt"))))


def typed(text: str) -> str:
    """The part of a user message that the user typed. A slash command counts only if it has arguments."""
    text = _EDITOR_NOTE.sub("", without_tag(text, "system-reminder")).strip()
    if text.startswith(("<command-name>", "<command-message>")):
        arguments = _tagged(text, "command-args")
        return arguments and f"{_tagged(text, 'command-name')} {arguments}"
    return "" if text.startswith(_NOT_TYPED) else text


def _from_human(record: Json) -> bool:
    return mapping(record.get("origin")).get("kind") in (None, "human")


def _tagged(text: str, tag: str) -> str:
    return text.partition(f"<{tag}>")[2].partition(f"</{tag}>")[0].strip()


def _blocks(content: Any) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else mappings(content)
