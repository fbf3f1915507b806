"""Gemini CLI. A session is JSON Lines in which a message is written again as it grows, or (older) one document.

A message that comes again yields only what is new in it. Nothing in the file marks the end of a turn or names the
project's folder: the first comes from a hook or the next prompt, the second from files beside the transcript.
"""

import glob
import hashlib
import json
import os
import re
import shlex
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

from observer.agents import calls, edits
from observer.agents.agent import Agent, Environ, event_of, user_folder
from observer.agents.prompts import without_tag
from observer.agents.reader import Reader
from observer.agents.values import embedded, first, mapping, mappings, prose, seconds, string
from observer.agents.wiring import PERMITTED_TOOLS, SERVER, SIGNATURE, TIMEOUT_SECONDS, Entry, Part, Site
from observer.records.codec import Json
from observer.records.events import Action, Event, Kind
from observer.records.hooks import HookEvent, Moment
from observer.records.problems import ObserverError
from observer.store.files import read_text

_NOT_TYPED = ("System: Please continue", "<session_context>", "<state_snapshot>")
_USERS_COMMAND = re.compile(
    r"I ran the following shell command:\n```sh\n(.*?)\n```\n\nThis produced the following result:\n```\n(.*)```",
    re.DOTALL,
)
_EXITED = re.compile(r"Command exited with code (-?\d{1,10})\.\n")
_EDITOR_NOTE = re.compile(
    r"\AHere is (?:a summary of changes in )?the user's editor context.*?\n```(?:\n|\Z)", re.DOTALL
)
_ATTACHED = "--- Content from referenced files ---"
_FIELDS = ("Exit Code", "Signal", "Error", "Background PIDs", "Process Group PGID")
_OUTPUT = re.compile(r"^Output: ", re.MULTILINE)
_DENIAL = re.compile(r"Tool execution (?:for \S+ )?(?:denied by policy|blocked|requires user confirmation)")
_CODE = re.compile(r"-?\d{1,10}")


class GeminiReader(Reader):
    agent = "gemini"
    repeats = True

    @staticmethod
    def recognises(record: Json) -> bool:
        return "sessionId" in record and "projectHash" in record

    @staticmethod
    def sidecar(path: Path) -> dict[str, str]:
        chats = next((folder for folder in path.absolute().parents[:2] if folder.name == "chats"), None)
        if chats is None:
            return {}
        # A subagent's file lies in a folder named after its parent's session.
        return {"cwd": _project_root(chats.parent), "parent": "" if path.parent.name == "chats" else path.parent.name}

    def read(self, record: Json) -> None:
        state = self.state
        state.cwd = state.marks.get("cwd", "")
        if session := string(record.get("sessionId")):
            is_subagent = record.get("kind") == "subagent"
            state.session = (state.marks.get("parent") if is_subagent else "") or session
            state.subagent = session if is_subagent else ""
            self.set_time(record.get("startTime"))
        if target := string(record.get("$rewindTo")):  # it has no time of its own
            self.rewind(self.turn_named(target), float(state.marks.get("latest", state.at)) + 0.0005)
        for message in mappings(record.get("messages") or mapping(record.get("$set")).get("messages")) or [record]:
            self._message(message)

    def _message(self, message: Json) -> None:
        kind, key = message.get("type"), string(message.get("id"))
        if kind not in ("user", "gemini"):
            return
        self.set_time(message.get("timestamp"))
        self.state.marks["latest"] = repr(max(self.state.at, float(self.state.marks.get("latest", 0))))
        content = message.get("content")
        if kind == "user":
            words = typed(prose(message.get("displayContent") or content))
            if words and not self.state.subagent and self.turn_named(key) is None:
                self.begin_turn(key)
            if ran := _USERS_COMMAND.match(words):
                exited = _EXITED.match(ran[2])
                output, code = (ran[2][exited.end() :], int(exited[1])) if exited else (ran[2], 0)
                self.emit(calls.answered(self.users_command(key, ran[1]), output, exit_code=code))
            elif words:
                self.abandon_calls()
                self.prompt(key, words)
            return
        for index, thought in enumerate(mappings(message.get("thoughts"))):
            text = ": ".join(filter(None, (string(thought.get("subject")), string(thought.get("description")))))
            self.say(Kind.THOUGHT, key and f"{key}:{index}", text)
        spoken = string(content) or prose([part for part in mappings(content) if not part.get("thought")])
        self.say(Kind.MESSAGE, key, spoken)
        for entry in mappings(message.get("toolCalls")):
            self._call(f"{key}:{string(entry.get('id'))}", entry)

    def _call(self, call_id: str, entry: Json) -> None:
        call = calls.asked(self.event(Kind.CALL, call_id), string(entry.get("name")), entry.get("args"))
        status = entry.get("status")
        if status not in ("success", "error", "cancelled"):
            self.hold(call_id, call)
            return
        self.take(call_id)
        call = replace(call, ended_at=seconds(entry.get("timestamp")) or 0)
        if status == "cancelled":
            self.emit(calls.rejected(call))
            return
        responses = (
            mapping(mapping(part.get("functionResponse")).get("response")) for part in mappings(entry.get("result"))
        )
        output = "\n".join(first(response, "output", "error") for response in responses)
        display = entry.get("resultDisplay")
        self.emit(call := finish(call, output or string(display), display, failed=status == "error"))
        if call.tool == "ask_user":
            self.record_request(call_id, call.tool, entry.get("args"))
            self.record_answers(call, map(string, mapping(embedded(output).get("answers")).values()))


class Gemini(Agent):
    name = GeminiReader.agent
    label = "Gemini CLI"
    program = "gemini"
    reader = GeminiReader
    transcript_name = r"chats/(?:[^/]+/)?[^/]+\.jsonl?"
    resume_command = "gemini --resume"
    start_command = "gemini --prompt-interactive"
    hooks: ClassVar = {
        "SessionStart": Moment.SESSION_START,
        "BeforeAgent": Moment.PROMPT,
        "AfterTool": Moment.TOOL,
        "AfterAgent": Moment.TURN_END,
        "SessionEnd": Moment.SESSION_END,
    }

    def folder(self, environ: Environ) -> Path:
        return user_folder(environ, "GEMINI_CLI_HOME", "") / ".gemini"

    def transcript_roots(self, environ: Environ) -> list[Path]:
        """The second is where it writes under the macOS sandbox."""
        return [self.folder(environ) / "tmp", self.folder(environ).parent / ".cache/.gemini/tmp"]

    def entries(self, site: Site) -> list[Entry]:
        command = _toml(description=site.skill_description, prompt=site.skill_body + "\n\nThe question: {{args}}")
        # A low priority, so that any rule of the user's outranks these.
        rules = [_toml(mcpName=SERVER, toolName=tool, decision="allow", priority=1) for tool in PERMITTED_TOOLS]
        policy = f"# {SIGNATURE}\n" + "".join(f"\n[[rule]]\n{rule}" for rule in rules)
        return [
            *site.grouped_hooks("settings.json", self.hooks, timeout=TIMEOUT_SECONDS * 1000),
            site.mcp_server("settings.json"),
            site.entry(Part.COMMAND, "commands/mem-search.toml", (), f"# {SIGNATURE}\n{command}"),
            site.entry(Part.PERMISSIONS, "policies/observer.toml", (), policy, permits=True),
        ]

    def _resume_moved(self, session: str, folder: str) -> str:
        """It looks for an id only among the sessions of the current folder."""
        pattern = f"*/chats/*-{glob.escape(session[:8])}.json*"
        found = [path for root in self.transcript_roots(os.environ) for path in root.glob(pattern)]
        return shlex.join(["gemini", "--session-file", str(max(found))]) if found else ""

    def _hook(self, name: str, moment: Moment, payload: Json) -> HookEvent:
        hook = super()._hook(name, moment, payload)
        # Gemini discards what a hook adds to a call that ended in an error.
        is_heard = hook.can_inject and not (hook.call and mapping(payload.get("tool_response")).get("error"))
        return replace(hook, prompt=typed(hook.prompt), can_inject=is_heard)

    def _call(self, hook: HookEvent, payload: Json) -> Event:
        call = calls.asked(event_of(hook, Kind.CALL), string(payload.get("tool_name")), payload.get("tool_input"))
        response = mapping(payload.get("tool_response"))
        output = first(mapping(response.get("error")), "message") or prose(response.get("llmContent"))
        return finish(call, output, response.get("returnDisplay"), failed=bool(response.get("error")))


def typed(text: str) -> str:
    """The part of a user message that the user typed."""
    text = _EDITOR_NOTE.sub("", without_tag(text, "hook_context").partition(_ATTACHED)[0].strip())
    return "" if text.startswith(_NOT_TYPED) else text


def finish(call: Event, output: str, display: Any, *, failed: bool) -> Event:
    """`display` is what the user was shown, with an edit's diff. Only a line of its output says if a command failed."""
    output = (
        without_tag(output, "hook_context").replace("<untrusted_context>\n", "").replace("\n</untrusted_context>", "")
    )
    if failed and _DENIAL.match(output):
        return calls.cancelled(call)
    if call.action is Action.EDIT and call.files and not failed:
        shown = mapping(display)
        if shown.get("originalContent"):
            call = calls.with_edits(call, edits.from_diff(call.files[0], string(shown.get("fileDiff"))))
        return calls.answered(call, "")
    if call.action is not Action.SHELL:
        return calls.answered(call, output, failed=failed)
    if output.startswith("Command was cancelled by user"):
        return calls.rejected(call)
    fields: dict[str, str] = {}
    while True:
        rest, _, last = output.rpartition("\n")
        name, _, value = last.partition(": ")
        if name not in _FIELDS or name in fields or (name == "Error" and value != "(none)"):
            break
        output, fields[name] = rest, value
    failed = failed or output.startswith("Command was automatically cancelled")
    if start := _OUTPUT.search(output):
        output = output[start.end() :]
    code = _CODE.fullmatch(fields.get("Exit Code", ""))
    return calls.answered(
        call,
        "" if output == "(empty)" else output,
        failed=failed,
        exit_code=int(code[0]) if code else None,
        exited_ok="Signal" not in fields,
    )


def _project_root(folder: Path) -> str:
    """Gemini names a project's folder by a short name, or in older releases by the hash of its path."""
    if root := _text(folder / ".project_root"):
        return root
    for root, name in mapping(embedded(_text(folder.parent.parent / "projects.json")).get("projects")).items():
        if folder.name in (name, hashlib.sha256(root.encode()).hexdigest()):
            return root
    return ""


def _text(path: Path) -> str:
    try:
        return read_text(path).strip()
    except ObserverError:
        return ""


def _toml(**values: str | int) -> str:
    return "".join(f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in values.items())
