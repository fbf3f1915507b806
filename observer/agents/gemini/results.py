"""A Gemini CLI tool result. A failed command counts as a success there; only a line of the output tells."""

import re
from typing import Any

from observer.agents import calls, edits
from observer.agents.values import mapping, string, without_tag
from observer.records.events import Action, Event

_FIELDS = ("Exit Code", "Signal", "Error", "Background PIDs", "Process Group PGID")
_OUTPUT = re.compile(r"^Output: ", re.MULTILINE)
_DENIAL = re.compile(r"Tool execution (?:for \S+ )?(?:denied by policy|blocked|requires user confirmation)")
_CODE = re.compile(r"-?\d{1,10}")


def finish(call: Event, output: str, display: Any, *, failed: bool) -> Event:
    """`display` is what the user was shown, which for an edit has the diff."""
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
