"""Codex's tool calls and results, in the several wordings that its releases have used."""

import re
from dataclasses import dataclass, replace
from typing import Any

from observer.agents import calls, edits
from observer.agents.values import embedded, first, integer, mapping, mappings, parse, prose, string
from observer.records.events import Action, Edit, Event

_HEADERS = ("Exit code:", "Chunk ID:", "Command:", "Wall time", "Script ")
_EXIT = re.compile(r"^(?:Exit code:|Process exited with code) (-?\d{1,10})$", re.MULTILINE)
_RUNNING = re.compile(r"^(?:Process|Script) running with (?:session|cell) ID (\w+)", re.MULTILINE)
_FAILURES = (
    "apply_patch verification failed",
    "Script failed",
    "exec_command failed",
    "write_stdin failed",
    "execution error",
    "failed to parse function",
)
_REJECTION = re.compile(r"(?:Wall time: [^\n]*\n)?(?:aborted\b|[^\n]{0,200}rejected by user)")
_DENIAL = re.compile(
    r"[^\n]{0,200}(?:rejected due to unacceptable risk|[Aa]utomatic approval review|blocked by (?:policy|PreToolUse))"
)
_LITERAL = r'("(?:[^"\\\n]|\\.)*")'
_SCRIPT_COMMAND = re.compile(rf'\bcmd"?\s*:\s*{_LITERAL}')
_SCRIPT_PATCH = re.compile(rf'(?="\*\*\* Begin Patch){_LITERAL}')


@dataclass(frozen=True, slots=True)
class Result:
    output: str
    exit_code: int | None = None
    failed: bool = False
    rejected: bool = False
    process: str = ""  # the id to poll, while the command is still running


def read_result(content: Any) -> Result:
    blocks = [string(block.get("text")) for block in mappings(content)] or [string(content)]
    text = blocks[0]
    if text.startswith('{"output"') and (wrapped := embedded(text)):
        return Result(string(wrapped.get("output")), integer(mapping(wrapped.get("metadata")).get("exit_code")))
    header, found, output = text.partition("\nOutput:\n") if text.startswith(_HEADERS) else ("", "", "")
    if not found:
        return Result(prose(content), failed=text.startswith(_FAILURES), rejected=bool(_REJECTION.match(text)))
    exited, running = _EXIT.search(header), _RUNNING.search(header)
    exit_code, outputs = int(exited[1]) if exited else None, [output]
    for block in blocks[1:]:
        # A script often prints the whole result of a command.
        printed = embedded(block)
        whole = "wall_time_seconds" in printed
        outputs.append(string(printed.get("output")) if whole else block)
        if whole and not exit_code:
            exit_code = integer(printed.get("exit_code"))
    failed = header.startswith(_FAILURES)
    return Result("\n".join(filter(None, outputs)), exit_code, failed, process=running[1] if running else "")


def finish(call: Event, result: Result) -> Event:
    if not result.exit_code and _DENIAL.match(result.output):
        return calls.cancelled(call)
    if result.rejected:
        return calls.rejected(call)
    return calls.answered(call, result.output, failed=result.failed, exit_code=result.exit_code)


def script_call(event: Event, script: str) -> Event:
    """A code-mode script, described by the commands or the patch in it."""
    if "*** Begin Patch" in script and (patches := _literals(_SCRIPT_PATCH, script)):
        return calls.asked(event, "exec", patches[0], Action.EDIT)
    if commands := _literals(_SCRIPT_COMMAND, script):
        call = calls.asked(event, "exec", {"command": "\n".join(commands)}, Action.SHELL)
        return replace(call, unsandboxed="require_escalated" in script)
    return calls.asked(event, "exec", script, Action.MEMORY if "mcp__observer__" in script else None)


def read_changes(changes: Any) -> list[Edit]:
    found: list[Edit] = []
    for path, entry in mapping(changes).items():
        change = mapping(entry)
        if change.get("type") == "add":
            found.append(edits.written(path, string(change.get("content"))))
        elif change.get("type") == "delete":
            found.append(edits.deleted(path))
        else:
            found += edits.from_diff(first(change, "move_path") or path, string(change.get("unified_diff")))
    return found


def _literals(pattern: re.Pattern[str], script: str) -> list[str]:
    return [string(value) for literal in pattern.findall(script) for value in parse(literal)[0]]
