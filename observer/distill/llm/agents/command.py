"""What observer needs of an agent's headless command, and what the five have in common."""

import json
import re
import shutil
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from observer.agents import AGENTS
from observer.agents.agent import Environ
from observer.agents.settings.json_document import JsonDocument
from observer.agents.values import mapping
from observer.distill.llm.calls import Call, Fault, Reply, Route, blames_request, refusal
from observer.records.codec import Json
from observer.store.files import read_text

QUESTION_SECONDS = 60  # for a command that calls no model
DUMMY_KEY = "observer-rehearsal"
AWS = ("AWS_*",)
GOOGLE = ("GOOGLE_*", "GCLOUD_PROJECT", "CLOUDSDK_CONFIG", "CLOUD_ML_REGION")

_AT_LIMIT = re.compile(
    r"(?:hit|reached|exceeded) your .{0,30}(?:limit|quota)|limit reached|usage limit|exhausted your", re.IGNORECASE
)
_LOGGED_OUT = re.compile(
    r"not logged in|/login|invalid api key|api key not valid|token has expired|authenticat|auth method"
    r"|missing environment variable",
    re.IGNORECASE,
)
_UNREACHABLE = re.compile(r"connect|fetch failed|network|timed out|overloaded|high demand", re.IGNORECASE)
_STATUS = re.compile(r"(?:status|code|HTTP)\W{0,3}([45]\d\d)\b", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Login:
    words: str  # as in "it uses ..."
    is_billed: bool = False  # by the token, and not within a subscription


NO_LOGIN = Login("no login that observer can see")
KEY = Login("an API key, billed by use", is_billed=True)


@dataclass(frozen=True, slots=True)
class Site:
    """Where one call runs."""

    environ: Environ
    scratch: Path  # private, and deleted afterwards
    work: Path  # the working folder, which is the same for each call to this agent


@dataclass(frozen=True, slots=True)
class Bait:
    """What a rehearsal plants in an agent's settings. A restricted call takes none of it."""

    url: str  # of the server that stands in for the model
    command: list[str]  # for MCP servers and plugins
    hook: list[Json]  # that command, in the form of Claude Code's hooks
    text: str  # for instructions


class Command(ABC):
    agent: ClassVar[str]
    program: ClassVar[str]
    variables: ClassVar[tuple[str, ...]]  # patterns for those that choose its back end and log it in
    small: ClassVar[str] = ""
    harmless_tools: ClassVar[tuple[str, ...]] = ()
    syntax: ClassVar[str] = "@$"  # what it would expand in a request

    @abstractmethod
    def ask(self, call: Call, model: str, site: Site) -> Reply:
        """An empty `model` is the agent's default."""

    @abstractmethod
    def login(self, environ: Environ) -> Login: ...

    @abstractmethod
    def stage(self, home: Path, bait: Bait) -> dict[str, str]:
        """Writes a made-up user's settings, and returns the variables that make the agent use them."""

    def small_model(self, route: Route, environ: Environ) -> str:
        """Empty if none is known on this back end."""
        return self.small

    def route(self, environ: Environ, session: str) -> Route | None:
        """An agent that records which back end had a session is held to that one. None if it has to, and cannot."""
        return Route(self.agent)

    def limited_until(self, environ: Environ) -> float:
        """When a limit ends that the user's own sessions are near; 0 if none is known."""
        return 0.0

    def named_variables(self, environ: Environ) -> Iterable[str]:
        """Further patterns, by the user's settings. A cloud's keys are only for an agent that uses that cloud."""
        return ()

    def find(self, environ: Environ) -> str | None:
        return shutil.which(self.program, path=environ.get("PATH", ""))

    def folder(self, environ: Environ) -> Path:
        return AGENTS[self.agent].folder(environ)

    def run(self, arguments: Iterable[str], site: Site, text: str, **variables: str) -> tuple[str, str]:
        """Its output and its errors. The deadline is that of the worker, which is ended with all its children."""
        environ = {**site.environ, "TMPDIR": str(site.scratch), "PWD": str(site.work), **variables}
        return self._run(arguments, environ, site.work, text, None)

    def tell(self, arguments: Iterable[str], environ: Environ) -> tuple[str, str]:
        """What it says of itself."""
        try:
            return self._run(arguments, environ, Path("/"), "", QUESTION_SECONDS)
        except (OSError, subprocess.TimeoutExpired) as error:
            return "", str(error)

    def _run(
        self, arguments: Iterable[str], environ: Environ, folder: Path, text: str, seconds: float | None
    ) -> tuple[str, str]:
        with subprocess.Popen(
            [self.program, *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
            env=environ,
            cwd=folder,
        ) as process:
            try:
                return process.communicate(text, seconds)
            except subprocess.TimeoutExpired:
                process.kill()
                raise
            finally:
                process.wait()  # also as the worker ends: `subprocess.run` would kill it while it saves a login


def instructions(call: Call) -> str:
    """The schema goes into the prompt, which works on every back end."""
    schema = json.dumps(call.schema, separators=(",", ":"))
    request = "Reply with one JSON object that fits this schema, however long, and nothing else:"
    return f"{call.system}\n\n{request}\n{schema}"


def failure(said: str, status: object = None) -> Reply:
    """What an agent's complaint means."""
    said = said.strip() or "the command printed nothing"
    if _AT_LIMIT.search(said):
        return Reply(fault=Fault.LIMIT, detail=said)
    if _LOGGED_OUT.search(said):
        return Reply(fault=Fault.LOGIN, detail=said)
    if not (isinstance(status, int) and status >= 400):
        status = int(found[1]) if (found := _STATUS.search(said)) else None
    if status:
        return refusal(status, said)
    if _UNREACHABLE.search(said):
        return Reply(fault=Fault.OUTAGE, detail=said)
    return Reply(fault=Fault.REPLY if blames_request(said) else Fault.SETUP, detail=said)


def last_words(errors: str) -> str:
    return " ".join([line for line in errors.splitlines() if line.strip() and not line.startswith("WARNING")][-4:])


def decoded(text: str) -> Any:
    """None if it is not JSON."""
    try:
        return json.loads(text)
    except ValueError:
        return None


def records(output: str) -> list[Json]:
    return [record for line in output.split("\n") if (record := mapping(decoded(line)))]


def settings(path: Path) -> Json:
    """JSON that may have comments. Empty if it is missing or wrong, which the agent itself then reports."""
    try:
        return mapping(JsonDocument(read_text(path)).get(())) if path.is_file() else {}
    except ValueError:
        return {}


def write(path: Path, content: str | Json) -> str:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")
    return str(path)
