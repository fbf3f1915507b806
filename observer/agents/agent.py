"""All that the rest of observer needs to know about one make of agent."""

import re
import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from observer.agents.prompts import as_typed, is_for_a_memory_tool
from observer.agents.reader import Reader
from observer.agents.values import is_too_deep, mend
from observer.records.codec import Json
from observer.records.hooks import HookEvent

Environ = Mapping[str, str]


@dataclass(frozen=True, kw_only=True)
class Agent:
    name: str
    label: str
    folder: Callable[[Environ], Path]  # where its settings are
    transcript_roots: Callable[[Environ], list[Path]]  # folders to watch, with their subfolders; they may not exist
    transcript_name: str  # a regular expression for the end of a transcript's path
    resume_command: str  # the session's id follows it
    start_command: str  # a first prompt follows it
    # For an agent that ties a session to its folder: from its id and where that folder is now, how to go on there.
    resume_moved: Callable[[str, str], str] | None = None
    reader: type[Reader]
    hook_reader: Callable[[str, Json], HookEvent | None]
    hook_answer: Callable[[HookEvent, str, str], str]
    other_transcripts: Callable[[Environ], list[Path]] = lambda environ: []  # files outside the roots, by any name
    history_roots: Callable[[Environ], list[Path]] = lambda environ: []  # read by `backfill`, and never followed
    uses_subfolders: bool = True  # False where those of a root are large and hold no transcripts

    @property
    def reader_version(self) -> int:
        """Files that an earlier version read may hold events that it missed."""
        return self.reader.version

    def is_transcript(self, path: Path) -> bool:
        return bool(re.search(rf"(?:^|/)(?:{self.transcript_name})$", path.as_posix()))

    def resume(self, session_id: str, cwd: str, *, moved: bool = False) -> str:
        """The shell command that continues a session."""
        command = f"{self.resume_command} {shlex.quote(session_id)}"
        if moved and self.resume_moved:
            command = self.resume_moved(session_id, cwd) or command
        return f"cd {shlex.quote(cwd)} && {command}" if cwd else command

    def read_hook(self, name: str, payload: Json) -> HookEvent | None:
        """None for an event that is of no use, a payload that names no session, or a memory tool's request."""
        if not isinstance(payload, dict) or is_too_deep(payload):
            return None
        hook = self.hook_reader(name, mend(payload))
        if not hook or not hook.session or is_for_a_memory_tool(hook.prompt, hook.cwd):
            return None
        return replace(hook, prompt=as_typed(hook.prompt)) if hook.prompt else hook

    def answer_hook(self, hook: HookEvent, context: str, notice: str) -> str:
        """What the hook prints: `context` for the model and `notice` for the user. It never blocks or decides."""
        return self.hook_answer(hook, context if hook.can_inject else "", notice if hook.can_notify else "")


def user_folder(environ: Environ, override: str, default: str) -> Path:
    """The folder that the variable `override` names, or else `default` in the user's home."""
    home = Path(environ.get("HOME") or Path.home())
    chosen = environ.get(override, "")
    if chosen == "~" or chosen.startswith("~/"):
        return home / chosen[2:]
    return Path(chosen) if chosen else home / default
