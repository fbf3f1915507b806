"""OpenCode's message parts, from its database or from an export; both give the same events.

A part is updated in place while it streams or runs, so one that is unfinished is noted, to be read again. Uids do not
rest on the ids of parts, which a fork replaces.
"""

import re
from dataclasses import replace

from observer.agents import calls, edits
from observer.agents.reader import MAX_OPEN_CALLS, REWINDABLE, Reader
from observer.agents.values import first, integer, mapping, mappings, prose, seconds, string, strings
from observer.records.codec import Json, digest
from observer.records.events import Action, Edit, Event, Kind, Rewind
from observer.records.times import HOUR

_WAITING = "waiting "
_MAX_WAIT = 6 * HOUR  # a part still unfinished after that was left by a crash
_CLOCK_SLACK = 0.05  # seconds between the time in a message and that of its row
_SHORTEST_UNIQUE_ID = 20  # some providers number their calls from 0 in every reply
_USER_WORDS = re.compile(r"(?:Error: )?The user rejected permission to use this[^\n]*?feedback: ")
_REJECTIONS = ("The user rejected permission", "The user dismissed", "Tool execution aborted")


class OpenCodeReader(Reader):
    agent = "opencode"
    version = 2

    @staticmethod
    def recognises(record: Json) -> bool:
        return "messages" in record and "directory" in mapping(record.get("info"))

    def waiting(self) -> list[str]:
        """The ids of the parts that were unfinished when last read."""
        return [name.removeprefix(_WAITING) for name in self.state.marks if name.startswith(_WAITING)]

    def read(self, record: Json) -> None:
        if "part" in record:
            self._part(mapping(record.get("session")), mapping(record.get("message")), mapping(record["part"]))
        elif "session_message" in record:
            self._whole_message(
                mapping(record.get("session")), mapping(record.get("message")) | record["session_message"]
            )
        if "prompt_before" in record and not self.state.subagent:
            self._notice_undoing((integer(record["prompt_before"]) or 0) / 1000)
        for message in mappings(record.get("messages")):
            for part in mappings(message.get("parts")):
                self._part(mapping(record.get("info")), mapping(message.get("info")), part)

    def _notice_undoing(self, prompt_before: float) -> None:
        """A prompt after an undo deletes what was undone, so the one before it is not the last that was read."""
        state, name = self.state, digest(self.state.session)
        read = [float(turn.partition(" ")[0]) for turn in state.turns if turn.endswith(name)]
        if gone := [at for at in read if prompt_before + _CLOCK_SLACK < at < state.at]:
            self.rewinds.append(Rewind(self.agent, state.session, min(gone), state.at))
        if state.at not in read:
            state.turns = (*state.turns[1 - REWINDABLE :], f"{state.at!r} {name}")

    def _whole_message(self, session: Json, message: Json) -> None:
        """OpenCode 2's form, in terms of parts. It is read once it is complete."""
        role, row, times = message.get("role"), string(message.get("id")), mapping(message.get("time"))
        self.state.marks.pop(_WAITING + row, None)
        if role in ("assistant", "shell") and not times.get("completed"):
            self.set_time(times.get("created"))
            self._give_up_waiting()
            self._wait(row)
        elif role == "user":
            self._part(session, message, {"type": "text", "text": message.get("text")})
        elif role == "shell":
            output = message.get("output")
            output = first(mapping(output), "output") or string(output)
            ran = {"status": "completed", "input": {"command": message.get("command")}, "output": output}
            self._part(
                session, message, {"type": "tool", "id": row, "tool": "bash", "state": ran | {"metadata": message}}
            )
        elif role == "assistant":
            for index, block in enumerate(mappings(message.get("content"))):
                self._part(session, message, _as_part(block) | {"id": f"{row}:{index}"})
            self._part(session, message, {"type": "step-finish", "reason": message.get("finish")})

    def _part(self, session: Json, message: Json, part: Json) -> None:
        state, kind, part_id = self.state, part.get("type"), string(part.get("id"))
        parent = string(session.get("parentID"))
        state.session = parent or string(session.get("id"))
        state.subagent = parent and string(session.get("id"))
        state.cwd = first(mapping(message.get("path")), "cwd") or string(session.get("directory"))
        times, message_times = mapping(mapping(part.get("state") or part).get("time")), mapping(message.get("time"))
        self.set_time(times.get("start") or message_times.get("created"))
        state.marks.pop(_WAITING + part_id, None)
        text = string(part.get("text"))
        if kind == "tool":
            self._call(part_id, part, seconds(times.get("end") or message_times.get("completed")) or 0)
        elif kind == "step-start":
            self._give_up_waiting()
        elif kind == "step-finish" and part.get("reason") not in ("tool-calls", "unknown"):
            self.set_time(message_times.get("completed") or part.get("created"))
            self.end_turn(digest(message_times.get("created"), part.get("snapshot"), part.get("tokens")))
        elif kind not in ("text", "reasoning") or part.get("synthetic") or message.get("summary") is True:
            return
        elif message.get("role") == "user":
            self.prompt(digest(state.at, text), "" if part.get("ignored") else text)
        elif times and not times.get("end") and not message_times.get("completed"):
            self._wait(part_id)
        else:
            self.say(Kind.MESSAGE if kind == "text" else Kind.THOUGHT, digest(state.at, text), text)

    def _call(self, part_id: str, part: Json, ended_at: float) -> None:
        progress, call_id = mapping(part.get("state")), string(part.get("callID"))
        event = self.event(Kind.CALL, call_id if len(call_id) >= _SHORTEST_UNIQUE_ID else part_id)
        call = ask(event, string(part.get("tool")), mapping(progress.get("input")))
        if progress.get("status") not in ("completed", "error"):
            self._wait(part_id)
            self.hold(part_id, call)
            return
        self.take(part_id)
        call = replace(call, ended_at=ended_at)
        output = first(progress, "error", "output")
        metadata = mapping(progress.get("metadata"))
        self.emit(call := finish(call, output, metadata, failed=progress["status"] == "error"))
        if isinstance(answers := metadata.get("answers"), list):
            self.record_request(call_id, call.tool, progress.get("input"))
            self.record_answers(call, (answer for each in answers for answer in strings(each)))

    def _wait(self, part_id: str) -> None:
        self.state.marks[_WAITING + part_id] = str(self.state.at)

    def _give_up_waiting(self) -> None:
        for index, part_id in enumerate(reversed(self.waiting())):
            since = float(self.state.marks[_WAITING + part_id])
            if index >= MAX_OPEN_CALLS or self.state.at - since > _MAX_WAIT:
                del self.state.marks[_WAITING + part_id]
                if call := self.take(part_id):
                    self.emit(call)


def _as_part(block: Json) -> Json:
    if block.get("type") != "tool":
        return {"type": block.get("type"), "text": block.get("text")}
    progress = mapping(block.get("state"))
    result = {
        "status": "completed" if progress.get("status") == "completed" else "error",
        "output": prose(progress.get("content")),
        "error": mapping(progress.get("error")).get("message"),
        "metadata": progress.get("structured") or progress.get("metadata"),
    }
    return {"type": "tool", "tool": block.get("name"), "callID": block.get("id"), "state": progress | result}


def ask(event: Event, tool: str, arguments: Json) -> Event:
    return calls.run_in(calls.asked(event, tool, arguments), string(arguments.get("workdir")))


def finish(call: Event, output: str, metadata: Json, *, failed: bool) -> Event:
    if failed and output.removeprefix("Error: ").startswith(_REJECTIONS):
        said = _USER_WORDS.match(output)
        return calls.rejected(call, output[said.end() :] if said and call.action not in calls.REMOTE else "")
    if failed and output.removeprefix("Error: ").startswith("The user has specified a rule"):
        return calls.cancelled(call)
    if call.action is Action.SHELL and not failed:
        if "User aborted the command" in output[-200:]:
            return calls.rejected(call)
        # The metadata's copy is free of what plugins appended, but is cut sooner.
        plain = string(metadata.get("output"))
        output = "" if output.startswith("(no output)") else plain if plain and output.startswith(plain) else output
    elif call.action is Action.EDIT and not failed:
        call = calls.with_edits(call, _edits(call, metadata))
    return calls.answered(call, output, failed=failed, exit_code=integer(metadata.get("exit")))


def _edits(call: Event, metadata: Json) -> list[Edit]:
    """OpenCode's diffs have their indentation trimmed, so they only add line numbers to what the call itself says."""
    diffs = [first(file, "patch", "diff") for file in mappings(metadata.get("files"))] or [first(metadata, "diff")]
    lines = {
        (*edit.removed.split(), "", *edit.added.split()): edit.line
        for diff in diffs
        for edit in edits.from_diff("", diff)
    }
    return [
        replace(edit, line=edit.line or lines.get((*edit.removed.split(), "", *edit.added.split())))
        for edit in call.edits
    ]
