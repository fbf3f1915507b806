"""Codex's rollouts. Each thing is read once, though a rollout may state it up to three times.

- Words come from `event_msg` records, which are free of injected text. Their uids rest on the turn's id and the
  words, since a fork rewrites every timestamp.
- A call opens with its `response_item`, and ends with its `item_completed` or its output, whichever comes first.
- In code mode a script makes the calls. Where the rollout lists them as items, the script itself counts only if it
  failed; where it does not, the script is the call.
- A command that outlasts its first answer stays open, and gets the output and exit code that later polls see.
- A subagent's rollout belongs to its parent's session, and the turns that it inherited to the parent's thread.
"""

import re
from dataclasses import replace
from pathlib import Path

from observer.agents import calls
from observer.agents.codex.results import Result, finish, read_changes, read_result, script_call
from observer.agents.codex.reverts import reverted_since
from observer.agents.prompts import between_tags, with_quotation
from observer.agents.reader import Reader
from observer.agents.values import embedded, first, integer, mapping, mappings, parse, prose, seconds, string, strings
from observer.records.codec import Json
from observer.records.events import Action, Event, Kind, Outcome, Rewind

_WORDS = {"user_message": Kind.PROMPT, "agent_reasoning": Kind.THOUGHT}
_CALLS = ("function_call", "custom_tool_call", "tool_search_call", "local_shell_call")
_OUTPUTS = ("function_call_output", "custom_tool_call_output", "tool_search_output")
_SCRIPT_TOOLS = ("exec", "wait")
_POLL_TOOLS = ("write_stdin", "wait")
_TIMED_ID = re.compile(r"([0-9a-f]{8})-([0-9a-f]{4})-7")  # UUID version 7 starts with its time in milliseconds
_EDITOR_REQUEST = re.compile(r"^## My request(?: for \w+)?:[ \t\r]*$", re.MULTILINE)
_REMARKS = re.compile(r"^# [\w ]*(?:comments|findings):\n(.*?)(?=^# [\w ]+:$|\Z)", re.MULTILINE | re.DOTALL)
_ANSWER_TAG = "send_user_message_question_reply"
_NO_OPTION = "None of the above"
_EXIT = re.compile(r"Exit code: (-?\d{1,10})")
_HOUSEKEEPING = re.compile("guardian|memory_consolidation|auto_review")  # threads that Codex runs for itself


class CodexReader(Reader):
    agent = "codex"
    repeats = True

    @staticmethod
    def recognises(record: Json) -> bool:
        return record.get("type") in ("session_meta", "response_item", "event_msg") and "payload" in record

    @staticmethod
    def sidecar(path: Path) -> dict[str, str]:
        return {} if (since := reverted_since(path)) is None else {"reverted": repr(since)}

    def read(self, record: Json) -> None:
        kind, payload = record.get("type"), mapping(record.get("payload"))
        if "inherited" not in self.state.marks:
            self.set_time(record.get("timestamp"))
        if kind == "event_msg":
            self._message(string(payload.get("type")), payload)
        elif kind == "response_item":
            if payload.get("type") in _CALLS:
                self._call(payload)
            elif payload.get("type") in _OUTPUTS:
                self._output(string(payload.get("call_id")), read_result(payload.get("output")))
            elif payload.get("role") == "user" and "items" not in self.state.marks:
                self._users_command(prose(payload.get("content")))
        elif kind == "turn_context":
            self.state.cwd = string(payload.get("cwd")) or self.state.cwd
        elif kind == "session_meta":
            self._session(payload)

    def counts(self, event: Event) -> bool:
        is_listed_script = event.tool in _SCRIPT_TOOLS and "items" in self.state.marks
        return super().counts(event) and (not is_listed_script or event.outcome is Outcome.FAILED)

    def _session(self, payload: Json) -> None:
        state, thread = self.state, string(payload.get("id"))
        source = mapping(payload.get("source")).get("subagent")
        parent = first(mapping(mapping(source).get("thread_spawn")), "parent_thread_id") or first(
            payload, "parent_thread_id"
        )
        if state.marks.setdefault("thread", thread) == thread:
            state.cwd = string(payload.get("cwd")) or state.cwd
            state.branch = string(mapping(payload.get("git")).get("branch")) or state.branch
            if payload.get("forked_from_id"):
                state.marks["forked"] = "yes"
        if not state.session or (thread == state.session and parent):
            root = first(payload, "session_id")
            state.session = (root if root != thread else "") or parent or thread
        origin = mapping(payload.get("source"))
        purposes = [source, mapping(source).get("other"), origin.get("internal"), payload.get("thread_source")]
        if any(map(_HOUSEKEEPING.match, strings(purposes))):
            self.ignore_session()
        if source or parent:
            state.marks["subagents"] = " ".join(sorted({*state.marks.get("subagents", "").split(), thread}))
            state.subagent = state.subagent or thread
        if (since := state.marks.pop("reverted", "")) and not state.subagent:
            self.rewinds.append(Rewind(self.agent, state.session, float(since), state.at))

    def _start_turn(self, turn: str) -> None:
        self.abandon_calls()
        marks = {name: mark for name, mark in self.state.marks.items() if not name.startswith(("poll ", "process "))}
        self.state.marks = marks
        marks["turn"] = turn
        marks.pop("inherited", None)
        if "forked" in marks and 0 < _time_of(turn) < _time_of(marks["thread"]):
            marks["inherited"] = "yes"
            self.state.at = _time_of(turn)
        # A turn belongs to the youngest thread that existed when it began.
        subagents = marks.get("subagents", "").split()
        if "inherited" in marks:
            self.state.subagent = max((each for each in subagents if _time_of(each) <= _time_of(turn)), default="")
        elif subagents:
            self.state.subagent = marks["thread"]

    def _message(self, kind: str, payload: Json) -> None:
        if kind == "item_completed":
            self._item(mapping(payload.get("item")), seconds(payload.get("started_at_ms")) or self.state.at)
        elif kind == "agent_message":
            self._reply(string(payload.get("message")), payload.get("phase"))
        elif kind in _WORDS:
            self._words(_WORDS[kind], first(payload, "message", "text"))
        elif kind == "task_started":
            self._start_turn(string(payload.get("turn_id")))
        elif kind == "entered_review_mode":
            self._review(payload)
        elif kind in ("task_complete", "turn_aborted"):
            self.state.marks.pop("review", None)
            self.end_turn(string(payload.get("turn_id")))
        elif kind == "thread_rolled_back" and not self.state.subagent:
            self.rewind(max(len(self.state.turns) - (integer(payload.get("num_turns")) or 0), 0), self.state.at)
        elif kind == "patch_apply_end" and payload.get("success"):
            self._patched(string(payload.get("call_id")), payload)

    def _review(self, request: Json) -> None:
        """Unless the user wrote its instructions, the prompt that follows is Codex's own."""
        if mapping(request.get("target")).get("type") != "custom":
            self._words(Kind.PROMPT, f"/review {string(request.get('user_facing_hint'))}")
            self.state.marks["review"] = "yes"

    def _words(self, kind: Kind, text: str) -> None:
        turn = self.state.marks.get("turn")
        key = f"{turn}:{text.strip()}" if turn else ""
        if kind is not Kind.PROMPT:
            self.say(kind, key, text)
        elif "review" not in self.state.marks:
            if not key or self.turn_named(key) is None:  # a rollback counts the user's messages
                self.begin_turn(key)
            self.prompt(key, typed(text))

    def _reply(self, text: str, phase: object) -> None:
        """A call with no result goes before the answer, or the turn would seem to have been cut short in it."""
        if phase == "final_answer":
            self.abandon_calls()
        elif phase is None:  # it may be the answer, and the result may yet come
            for call in self.unfinished():
                self.emit(call)
        self._words(Kind.MESSAGE, text)

    def _users_command(self, text: str) -> None:
        if text.startswith("<user_shell_command>"):
            call = self.users_command(f"{self.state.marks.get('turn')}:{text}", between_tags(text, "command"))
            header, _, output = between_tags(text, "result").partition("\nOutput:")
            exited = _EXIT.match(header)
            self.emit(calls.answered(call, output.strip(), exit_code=int(exited[1]) if exited else None))

    def _item(self, item: Json, began: float) -> None:
        kind = item.get("type")
        if kind == "UserMessage":
            self.state.marks["items"] = "yes"
            self._words(Kind.PROMPT, prose(item.get("content")))
        elif kind == "AgentMessage":
            self._reply(prose(item.get("content")), item.get("phase"))
        elif kind == "EnteredReviewMode":
            self._review(item)
        elif kind == "Plan":
            self.abandon_calls()
            self.plan(f"{self.state.marks.get('turn')}:plan:{string(item.get('text'))}", string(item.get("text")))
        elif kind == "Reasoning":
            for text in strings(item.get("summary_text")):
                self._words(Kind.THOUGHT, text)
        elif kind in ("CommandExecution", "FileChange", "McpToolCall"):
            self.state.marks["items"] = "yes"
            self._call_item(item, began)

    def _call_item(self, item: Json, began: float) -> None:
        call_id = string(item.get("id"))
        call = self.take(call_id)
        event = replace(self.event(Kind.CALL, call_id), at=began, ended_at=self.state.at)
        if item["type"] == "CommandExecution":
            if call is None:
                call = calls.run_in(calls.asked(event, "exec_command", item), string(item.get("cwd")))
                call = replace(call, unsandboxed=bool(self.state.marks.get("unsandboxed")))
            output = string(item.get("aggregated_output"))
        elif item["type"] == "FileChange":
            call = calls.with_edits(call or calls.asked(event, "apply_patch", {}), read_changes(item.get("changes")))
            call, output = replace(call, input=" ".join(call.files)), first(item, "stderr", "stdout")
        else:
            tool = f"mcp__{string(item.get('server'))}__{string(item.get('tool'))}"
            call = calls.asked(call or event, tool, item.get("arguments"))
            output = prose(mapping(item.get("result")).get("content")) or first(mapping(item.get("error")), "message")
        status = item.get("status")
        self.emit(
            finish(call, Result(output, integer(item.get("exit_code")), status == "failed", status == "declined"))
        )

    def _call(self, payload: Json) -> None:
        call_id, namespace = string(payload.get("call_id")), string(payload.get("namespace"))
        tool = string(payload.get("name")) or payload["type"].removesuffix("_call")
        if namespace.startswith("mcp__"):
            tool = f"{namespace.rstrip('_')}__{tool.lstrip('_')}"
        arguments = payload.get("arguments") or payload.get("input") or payload.get("action")
        fields, event = embedded(arguments), self.event(Kind.CALL, call_id)
        if tool == "exec":
            self.hold(call_id, call := script_call(event, string(arguments)))
            self.state.marks["unsandboxed"] = "yes" * call.unsandboxed  # its commands' items do not say
            return
        self.record_request(call_id, tool, fields)
        if tool in _POLL_TOOLS:
            self.state.marks[f"poll {call_id}"] = str(integer(fields.get("session_id")) or first(fields, "cell_id"))
        self.hold(call_id, calls.run_in(calls.asked(event, tool, fields or arguments), string(fields.get("workdir"))))

    def _output(self, call_id: str, result: Result) -> None:
        marks = self.state.marks
        process = marks.pop(f"poll {call_id}", "")
        call = self.take(call_id)
        if call is None:
            return
        if process and f"process {process}" in marks:
            self.emit(calls.answered(call, ""))
            call_id = marks[f"process {process}"]
            if not result.process:
                del marks[f"process {process}"]
            if (call := self.take(call_id)) is None:  # its item has come first
                return
            result = replace(result, output="\n".join(filter(None, (call.text, result.output))))
        if result.process and call.tool not in _POLL_TOOLS:
            marks[f"process {result.process}"] = call_id
            # Cleaned at once, so that the output held is bounded, and the same wherever reading pauses.
            self.hold(call_id, self.clean(calls.started(call, result.output)))
        elif call.tool in _SCRIPT_TOOLS and "items" in marks and not result.failed:
            return  # its commands' failures are theirs
        else:
            self.emit(call := finish(call, result))
            if call.tool == "request_user_input":
                given = mapping(embedded(result.output).get("answers")).values()
                answers = (answer for each in given for answer in strings(mapping(each).get("answers")))
                self.record_answers(call, (each.removeprefix("user_note: ") for each in answers if each != _NO_OPTION))

    def _patched(self, call_id: str, payload: Json) -> None:
        open_calls = self.state.open_calls
        if call_id not in open_calls:  # a script made the patch
            scripts = [key for key, call in open_calls.items() if call.tool == "exec"]
            call_id = scripts[-1] if scripts else ""
        if call := open_calls.get(call_id):
            call = replace(call, action=Action.EDIT) if call.action is Action.OTHER else call
            open_calls[call_id] = calls.with_edits(call, read_changes(payload.get("changes")))


def typed(text: str) -> str:
    """The user's words, without what an editor put around them. Review comments that they refer to are quoted."""
    *wrapper, words = _EDITOR_REQUEST.split(text, maxsplit=1)
    if words.lstrip().startswith(f"<{_ANSWER_TAG}>"):
        replies = mappings(next(iter(parse(between_tags(words, _ANSWER_TAG))[0]), None))
        words = "\n".join(string(reply.get("answer")) for reply in replies)
    return with_quotation(words, "\n".join(_REMARKS.findall("".join(wrapper))))


def _time_of(identifier: str) -> float:
    timed = _TIMED_ID.match(identifier)
    return int(timed[1] + timed[2], 16) / 1000 if timed else 0.0
