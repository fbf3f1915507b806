"""What a tool call asked for and how it ended, judged the same way for every agent."""

import json
import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any
from urllib.parse import unquote

from observer.agents import commands, edits, prompts
from observer.agents.values import embedded, first, integer, mappings, string
from observer.records.codec import Json
from observer.records.events import Action, Edit, Event, Outcome
from observer.records.failures import looks_failed
from observer.records.shell import files_read

_TOOLS = {
    Action.SHELL: "bash powershell shell shell_command exec_command local_shell run_shell_command run_terminal_cmd",
    Action.READ: "read read_file read_many_files view view_image notebookread",
    Action.EDIT: "edit multiedit write notebookedit apply_patch patch replace write_file create delete"
    " str_replace strreplace",
    Action.SEARCH: "grep glob rg ls list list_dir list_directory grep_files grep_search search_file_content codesearch",
    Action.FETCH: "webfetch websearch web_fetch web_search google_web_search",
    Action.DELEGATE: "task agent spawn_agent followup_task invoke_agent delegate_to_agent codebase_investigator",
}
_ACTIONS = {tool: action for action, tools in _TOOLS.items() for tool in tools.split()}
# Calls whose errors a server may have worded, so that they prove nothing about what the user said.
REMOTE = (Action.OTHER, Action.FETCH)
_PATH = ("file_path", "filePath", "path", "absolute_path", "notebook_path")
_UNSANDBOXED = ("with_escalated_permissions", "dangerouslyDisableSandbox")
_OWN_TOOL = re.compile(
    r"mcp__(?:plugin_[\w-]+_)?observer__"
    r"|(?:mcp[_:])?observer[_.:-]+(?:search|timeline|get_observations|why|find_sessions|remember|invalidate)$",
    re.IGNORECASE,
)


def asked(event: Event, tool: str, arguments: Any, action: Action | None = None) -> Event:
    """`event` as a call of `tool` that has no result yet."""
    fields = embedded(arguments)
    action = Action.MEMORY if _OWN_TOOL.match(tool) else action or _ACTIONS.get(tool.lower(), Action.OTHER)
    path = first(fields, *_PATH)
    changes: list[Edit] = []
    files: Iterable[str] = ()
    if action is Action.SHELL:
        request = commands.command_line(fields.get("command") or fields.get("cmd") or arguments)
        if commands.asks_observer(request):
            action = Action.MEMORY
        elif changes := commands.patched(request):
            action = Action.EDIT
        else:
            changes = commands.created(request)
            files = dict.fromkeys([*files_read(request), *commands.files_written(request)])
    elif action is Action.EDIT:
        changes = _changes(path, fields) if path else _patch(fields, arguments)
        request, files = path, [path] if path else []
    elif action is Action.READ and path:
        request, files = path + _line_range(fields), [path]
    else:
        request = _request(action, fields) or string(arguments)
    if action is Action.EDIT:
        files = dict.fromkeys([*files, *(edit.path for edit in changes)])
        request = " ".join(files)
    private = action is Action.MEMORY
    return replace(
        event,
        tool=tool,
        action=action,
        input="" if private else request,
        intent="" if private else first(fields, "description", "instruction", "justification"),
        unsandboxed=fields.get("sandbox_permissions") == "require_escalated" or any(map(fields.get, _UNSANDBOXED)),
        outcome=Outcome.UNKNOWN,
        files=tuple(files),
        edits=tuple(changes),
    )


def answered(
    call: Event, output: str, *, failed: bool = False, exit_code: int | None = None, exited_ok: bool = False
) -> Event:
    """The call with its result. `failed` is the agent's own flag; an exit code outranks it.

    `exited_ok` is for an agent that states an exit code unless it is 0.
    """
    if exit_code:
        failed = not (exit_code == 1 and call.action is Action.SHELL and commands.only_says_no(call.input, output))
    if not failed and call.action is Action.SHELL:
        failed = looks_failed(call.input, output, exited_ok=exited_ok or exit_code == 0)
    return replace(
        call,
        text="" if call.action is Action.MEMORY else output,
        outcome=Outcome.FAILED if failed else Outcome.OK,
        exit_code=exit_code,
        edits=() if failed and call.action is Action.EDIT else call.edits,
    )


def started(call: Event, output: str) -> Event:
    """The command goes on in the background, so its output so far does not say how it ends."""
    return replace(call, text="" if call.action is Action.MEMORY else output, outcome=Outcome.UNKNOWN)


def rejected(call: Event, words: str = "") -> Event:
    return replace(call, text=prompts.as_typed(words), outcome=Outcome.REJECTED, edits=())


def cancelled(call: Event) -> Event:
    """The agent dropped the call, or a rule or a hook denied it. That says nothing of the work or of the user."""
    return replace(call, outcome=Outcome.UNKNOWN, edits=())


def with_edits(call: Event, changes: list[Edit]) -> Event:
    """The call with the more exact edits that its result states, if it states any."""
    if not changes:
        return call
    return replace(call, edits=tuple(changes), files=tuple(dict.fromkeys(edit.path for edit in changes)))


def run_in(call: Event, folder: str) -> Event:
    """The call in the folder that it names, which may be a file: URL or relative to the session's."""
    if folder.startswith("file://"):
        folder = re.sub(r"^/(?=[A-Za-z]:)", "", unquote(folder.removeprefix("file://")))
    if folder in ("", ".", call.cwd):
        return call
    is_absolute = re.match(r"[/\\]|[A-Za-z]:", folder)
    return replace(call, cwd=folder if is_absolute else call.cwd and f"{call.cwd}/{folder}")


def _changes(path: str, fields: Json) -> list[Edit]:
    for name in ("content", "file_text"):
        if isinstance(fields.get(name), str):
            return [edits.written(path, fields[name])]
    return [
        edit
        for change in mappings(fields.get("edits")) or [fields]
        for edit in edits.between(
            path,
            first(change, "old_string", "oldString", "old_str"),
            first(change, "new_string", "newString", "new_str", "new_source"),
        )
    ]


def _line_range(fields: Json) -> str:
    """`:FIRST-LAST` if only a part of the file was asked for."""
    listed = fields.get("view_range")
    start, end = map(integer, listed) if isinstance(listed, list) and len(listed) == 2 else (None, None)
    start = start or integer(fields.get("start_line")) or integer(fields.get("offset")) or 1
    count = integer(fields.get("limit"))
    end = end or integer(fields.get("end_line")) or (count and start + count - 1)
    return f":{start}-{end}" if end and end >= start > 0 else ""


def _patch(fields: Json, arguments: Any) -> list[Edit]:
    return edits.from_patch(first(fields, "input", "patch", "patchText", "command") or string(arguments))


def _request(action: Action, fields: Json) -> str:
    if action is Action.SEARCH:
        request = f"{first(fields, 'pattern', 'query')} {first(fields, *_PATH, 'dir_path')}".strip()
    elif action is Action.FETCH:
        request = first(fields, "url", "query", "prompt")
    elif action is Action.DELEGATE:
        request = first(fields, "prompt", "message", "objective")
    else:
        request = ""
    return request or (json.dumps(fields, ensure_ascii=False) if fields else "")
