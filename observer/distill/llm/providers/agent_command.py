"""A model through an agent's own headless command and login. It runs in the worker, whose folder it works beneath."""

import functools
import os
import re
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from observer import __version__
from observer.agents.agent import Environ
from observer.distill.llm import catalog
from observer.distill.llm.agents import COMMANDS
from observer.distill.llm.agents.command import Command, Site, settings, write
from observer.distill.llm.agents.rehearsal import rehearse
from observer.distill.llm.calls import SCRATCH, Call, Fault, Reply
from observer.records.times import MINUTE
from observer.store.config import ModelConfig

VERSION_HOLDS_SECONDS = 10 * MINUTE  # behind a launcher, a program changes while its file stays the same
_LOOKALIKES = {"@": "\uff20", "$": "\uff04"}
_NO_SUCH_MODEL = re.compile(r"model|deployment|UnknownError|HTTP 404", re.IGNORECASE)

_refused: set[tuple[str, str]] = set()  # small models that an agent's back end does not have


def ask(call: Call, key: str) -> Reply:
    command = COMMANDS[call.route.agent or "claude-code"]
    if (program := command.find(os.environ)) is None:
        return Reply(fault=Fault.SETUP, detail=f"the `{command.program}` command is not on the daemon's PATH")
    if call.model.provider == "claude-cli":
        return _ask_claude(command, call, key)
    if until := command.limited_until(os.environ):
        return Reply(fault=Fault.LIMIT, wait=until - time.time())
    version = _version(command, os.stat(program).st_mtime, time.time() // VERSION_HOLDS_SECONDS)
    if wrong := _check(command, call, version):
        return Reply(fault=Fault.UNSAFE, detail=wrong)
    reply = _ask_cheapest(command, call)
    if reply.fault is Fault.UNSAFE:
        _record(command, version, reply.detail)
    if command.agent == "opencode":  # it knows which of its providers bill, and says so
        return reply
    if not (reply.input_tokens and _is_billed(command)):
        return replace(reply, cost_usd=0.0)
    listed = catalog.price(ModelConfig("litellm", reply.model)).of(reply.input_tokens, reply.output_tokens)
    return replace(reply, cost_usd=reply.cost_usd or listed)


def _ask_claude(command: Command, call: Call, key: str) -> Reply:
    # A key that happens to be set would be billed in place of the subscription that the user chose.
    environ = {name: value for name, value in os.environ.items() if name != "ANTHROPIC_API_KEY"}
    chosen = {"ANTHROPIC_API_KEY": key, "ANTHROPIC_BASE_URL": call.model.base_url}
    environ |= {name: value for name, value in chosen.items() if value}
    reply = _attempt(command, call, environ, Path.cwd(), call.model.name)
    return reply if key else replace(reply, cost_usd=0.0)


def _ask_cheapest(command: Command, call: Call) -> Reply:
    """The model that the user named; else the small one; else, if the back end lacks that, the one that they use."""
    named = dict(entry.split("=", 1) for entry in call.model.agent_models).get(command.agent)
    small = command.small_model(call.route, os.environ)
    if not named and small and (call.route.back_end, small) not in _refused:
        reply = _attempt(command, call, os.environ, Path.cwd(), small)
        if reply.fault not in (Fault.SETUP, Fault.LOGIN) or not _NO_SUCH_MODEL.search(reply.detail):
            return reply
        reply = _attempt(command, call, os.environ, Path.cwd(), call.route.model)
        if reply.text:
            _refused.add((call.route.back_end, small))
        return reply
    return _attempt(command, call, os.environ, Path.cwd(), named or call.route.model)


def _attempt(command: Command, call: Call, environ: Environ, parent: Path, model: str | None = None) -> Reply:
    if model is None:
        model = command.small_model(call.route, environ) or call.route.model
    # Agents look for settings and instructions up to the root of a repository, so the search ends here.
    work = parent / command.agent
    for name in ("objects", "refs"):
        (work / ".git" / name).mkdir(parents=True, exist_ok=True)
    (work / ".git" / "HEAD").write_text("ref: refs/heads/main\n", encoding="ascii")
    text = call.user.translate({ord(sign): _LOOKALIKES[sign] for sign in command.syntax})
    with _scratch() as scratch:
        reply = command.ask(replace(call, user=text), model, Site(environ, Path(scratch), work))
    said = reply.text
    for sign in command.syntax:
        if (lookalike := _LOOKALIKES[sign]) not in call.user:
            said = re.sub(rf"{lookalike}|\\u{ord(lookalike):x}", sign, said, flags=re.IGNORECASE)
    if not (said or reply.fault):
        return replace(reply, fault=Fault.REPLY, detail="it was empty", model=model)
    return replace(reply, text=said, model=model)


def _check(command: Command, call: Call, version: str) -> str:
    """What this version has done wrong, if anything. One that has passed a rehearsal needs no other."""
    noted = settings(Path(f"{command.agent}.json"))
    if noted.get("versions") == [__version__, version] and (version or noted["wrong"]):
        return str(noted["wrong"])
    with _scratch() as folder:
        if wrong := rehearse(command, call, os.environ, Path(folder), _attempt):
            return f"in a rehearsal {wrong}"  # not noted: another costs nothing, and the cause may pass
    _record(command, version, "")
    return ""


def _record(command: Command, version: str, wrong: str) -> None:
    write(Path(f"{command.agent}.json"), {"versions": [__version__, version], "wrong": wrong})


@functools.cache
def _version(command: Command, *when: float) -> str:
    return command.tell(("--version",), os.environ)[0].strip().partition("\n")[0]


@functools.cache
def _is_billed(command: Command) -> bool:
    return command.login(os.environ).is_billed


def _scratch() -> TemporaryDirectory[str]:
    return TemporaryDirectory(prefix=f"{SCRATCH}{os.getpid()}-", dir=Path.cwd(), ignore_cleanup_errors=True)
