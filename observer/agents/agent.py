"""All that the rest of observer needs to know about one make of agent. Hooks default to the shape that most share."""

import json
import re
import shlex
import shutil
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

from observer.agents.prompts import as_typed, is_for_a_memory_tool
from observer.agents.reader import Reader, uid
from observer.agents.values import first, is_too_deep, mend, string
from observer.agents.wiring import Entry, Site
from observer.records.codec import Json, digest
from observer.records.events import Event, Kind
from observer.records.hooks import HookEvent, Moment

Environ = Mapping[str, str]

_INJECTING = (Moment.SESSION_START, Moment.SUBAGENT_START, Moment.PROMPT, Moment.TOOL)
_NOTIFYING = (Moment.SESSION_START, Moment.PROMPT, Moment.TOOL)


class Client(ABC):
    """A program that observer can be wired into."""

    name: str
    label: str
    folder_at: tuple[str, str]  # the variable that moves its folder, and where that is in the user's home
    program = ""  # its command, if it has one
    next_step = ""  # what only the user can do, once it is wired

    def folder(self, environ: Environ) -> Path:
        """Where its settings are."""
        return user_folder(environ, *self.folder_at)

    @abstractmethod
    def entries(self, site: Site) -> list[Entry]:
        """What connects it to observer."""

    def find_program(self, environ: Environ) -> str | None:
        return shutil.which(self.program, path=environ.get("PATH")) if self.program else None

    def is_present(self, environ: Environ) -> bool:
        return self.folder(environ).is_dir() or self.find_program(environ) is not None


class Agent(Client):
    """A client whose sessions are observed, too."""

    reader: type[Reader]
    transcripts_in: tuple[str, ...] = ()  # within its folder
    transcript_name: str  # a regular expression for the end of a transcript's path
    uses_subfolders = True  # False where those of a root are large and hold no transcripts
    resume_command: str  # the session's id follows it
    start_command: str  # a first prompt follows it
    hooks: ClassVar[dict[str, Moment]]  # by its own name for each event

    def transcript_roots(self, environ: Environ) -> list[Path]:
        """Folders to watch, with their subfolders. They may not exist."""
        return [self.folder(environ) / name for name in self.transcripts_in]

    def other_transcripts(self, environ: Environ) -> list[Path]:
        """Files outside the roots, by any name."""
        return []

    def history_roots(self, environ: Environ) -> list[Path]:
        """Folders that `backfill` reads, and that are never followed."""
        return []

    def is_transcript(self, path: Path) -> bool:
        return bool(re.search(rf"(?:^|/)(?:{self.transcript_name})$", path.as_posix()))

    def resume(self, session_id: str, cwd: str, *, moved: bool = False) -> str:
        """The shell command that continues a session."""
        command = (moved and self._resume_moved(session_id, cwd)) or f"{self.resume_command} {shlex.quote(session_id)}"
        return f"cd {shlex.quote(cwd)} && {command}" if cwd else command

    def read_hook(self, name: str, payload: Json) -> HookEvent | None:
        """None for an event that is of no use, a payload that names no session, or a memory tool's request."""
        if name not in self.hooks or not isinstance(payload, dict) or is_too_deep(payload):
            return None
        hook = self._hook(name, self.hooks[name], mend(payload))
        if not hook.session or is_for_a_memory_tool(hook.prompt, hook.cwd):
            return None
        return replace(hook, prompt=as_typed(hook.prompt))

    def answer_hook(self, hook: HookEvent, context: str, notice: str) -> str:
        """What the hook prints: `context` for the model and `notice` for the user. It never blocks or decides."""
        fields = self._answer(hook, context if hook.can_inject else "", notice if hook.can_notify else "")
        present = {name: value for name, value in fields.items() if value}
        return json.dumps(present, ensure_ascii=False) if present else ""

    def _resume_moved(self, session: str, folder: str) -> str:
        """For an agent that ties a session to its folder: how to go on where that folder is now."""
        return ""

    def _hook(self, name: str, moment: Moment, payload: Json) -> HookEvent:
        hook = HookEvent(
            agent=self.name,
            name=name,
            moment=moment,
            session=first(payload, "session_id", "sessionId"),
            cwd=string(payload.get("cwd")),
            subagent=string(payload.get("agent_id")),
            transcript=first(payload, "agent_transcript_path", "transcript_path", "transcriptPath"),
            can_inject=moment in _INJECTING,
            context_lost=moment is Moment.SESSION_START and payload.get("source") in ("compact", "clear"),
            resumed=moment is Moment.SESSION_START and payload.get("source") in ("resume", "fork"),
            can_notify=moment in _NOTIFYING,
            planning=payload.get("permission_mode") == "plan",
            prompt=string(payload.get("prompt")) if moment is Moment.PROMPT else "",
        )
        return replace(hook, call=self._call(hook, payload)) if moment is Moment.TOOL else hook

    @abstractmethod
    def _call(self, hook: HookEvent, payload: Json) -> Event:
        """The finished call that a tool's hook reports."""

    def _answer(self, hook: HookEvent, context: str, notice: str) -> Json:
        nested = {"hookEventName": hook.name, "additionalContext": context}
        return {"hookSpecificOutput": context and nested, "systemMessage": notice}


def event_of(hook: HookEvent, kind: Kind, key: str = "", text: str = "") -> Event:
    """An event that is happening now. Without the agent's id for it (`key`), it is like no other."""
    now = time.time()
    return Event(
        uid=uid(hook.agent, kind, key or digest(hook.session, now, text)),
        agent=hook.agent,
        session=hook.session,
        at=now,
        kind=kind,
        text=text,
        cwd=hook.cwd,
        subagent=hook.subagent,
    )


def user_folder(environ: Environ, override: str, default: str) -> Path:
    """The folder that the variable `override` names, or else `default` in the user's home."""
    home = Path(environ.get("HOME") or Path.home())
    chosen = environ.get(override, "")
    if chosen == "~" or chosen.startswith("~/"):
        return home / chosen[2:]
    return Path(chosen) if chosen else home / default
