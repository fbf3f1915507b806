"""A Claude Code tool result, as its transcript and its hooks both state it."""

import re

from observer.agents import calls, edits
from observer.agents.values import integer, mapping, mappings, prose, string, strings, without_tag
from observer.records.codec import Json
from observer.records.events import Action, Edit, Event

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
